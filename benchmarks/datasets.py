"""The data to time on: folders of NAME.train and NAME.test pairs."""

import lzma
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

SAMPLED_ROWS = 50_000
GIVEN, SUITE, PACKAGED, GENERATED = "given", "suite", "packaged", "generated"


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Path
    test: Path
    size: int  # Bytes of the training file.
    rows: int
    features: int  # This and the next are judged by the file's start.
    regression: bool  # Told by the targets, or by a name that ends in -r.
    table: bool = False  # CSV, with a header, and the class last. Its name ends in -csv.
    source: str = GIVEN


def find_pairs(folder: Path, unpacked: Path, source: str = GIVEN) -> dict[str, Dataset]:
    """Compressed pairs are unpacked once into `unpacked`, so that no timing includes that."""
    found = {}
    for path in sorted([*folder.glob("*.train"), *folder.glob("*.train.xz")]):
        name = path.name.rpartition(".train")[0]
        train, test = (_plain(folder / f"{name}.{part}", unpacked) for part in ("train", "test"))
        if train and test:
            found[name] = replace(_describe(name, train, test), source=source)
    return found


def _plain(path: Path, unpacked: Path) -> Path | None:
    packed, target = path.with_name(path.name + ".xz"), unpacked / path.name
    if path.exists():
        return path.absolute()
    if not packed.exists():
        return None
    if not target.exists() or target.stat().st_mtime < packed.stat().st_mtime:
        unpacked.mkdir(parents=True, exist_ok=True)
        partial = unpacked / "partial"
        with lzma.open(packed) as source, partial.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        partial.replace(target)
    return target


def rows_of(path: Path):
    """Each row's text, streamed: a child's peak memory reads no lower than this process's."""
    with path.open("rb") as file:
        for line in file:
            if row := line.partition(b"#")[0].strip():
                yield row


def _describe(name: str, train: Path, test: Path) -> Dataset:
    if name.endswith("-csv"):
        features, rows = next(rows_of(train)).count(b","), sum(1 for _ in rows_of(train)) - 1
        return Dataset(name, train, test, train.stat().st_size, rows, features, False, table=True)
    labels, features = Counter(), 0
    for row in islice(rows_of(train), SAMPLED_ROWS):
        labels[float(row.split(None, 1)[0])] += 1
        last_index, colon, _ = row.rsplit(None, 1)[-1].partition(b":")
        features = max(features, int(last_index) if colon and last_index.isdigit() else 0)
    # Whole-number targets give themselves away by their tails: many values, some seen only once.
    counted = len(labels) > 10 and min(labels.values()) == 1
    regression = name.endswith("-r") or counted or not all(label.is_integer() for label in labels)
    rows = sum(1 for _ in rows_of(train))
    return Dataset(name, train, test, train.stat().st_size, rows, features, regression)

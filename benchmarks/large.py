"""Write data that needs 20 times a memory limit into FOLDER, and time training on it.

Every number has a fixed width, so that NumPy can write the text as one matrix of bytes.
"""

import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.jobs import Job, csvm, python_for
from benchmarks.measure import DONE, measure

TEST_ROWS, ROWS_AT_ONCE = 200_000, 100_000
FIELDS, FEATURES = 30, 24
LIMIT = "--memory 250M"


def digits(numbers, width):
    """(..., width) bytes of whole numbers, with leading zeros."""
    places = [numbers // 10**place % 10 for place in range(width - 1, -1, -1)]
    return np.stack(places, axis=-1).astype(np.uint8) + ord("0")


def lines(positive, *pieces):
    """A label, and then an entry from each column of the pieces, which are bytes or text."""
    shape = next(piece.shape[:2] for piece in pieces if not isinstance(piece, bytes))
    pieces = [np.frombuffer(one, np.uint8) if isinstance(one, bytes) else one for one in pieces]
    entries = np.concatenate([np.broadcast_to(one, (*shape, one.shape[-1])) for one in pieces], 2)
    labels = np.where(positive[:, None], *np.frombuffer(b"+1-1", np.uint8).reshape(2, 2))
    return np.hstack([labels, entries.reshape(shape[0], -1), np.full((shape[0], 1), 10, np.uint8)])


def dense(rng, rows):
    """24 features, and a smooth, noisy boundary in a few mixtures of them."""
    fixed = np.random.default_rng(1)
    mixing, turns = fixed.normal(size=(8, FEATURES)) / 3, fixed.normal(size=(8, 12)) / 2
    hidden = rng.normal(size=(rows, 8))
    values = np.rint(1000 * (5 + hidden @ mixing + 0.2 * rng.normal(size=(rows, FEATURES))))
    values = values.clip(1, 9999).astype(np.int32)
    odds = 3 * np.sin(hidden @ turns + np.arange(12)) @ fixed.normal(size=12)
    names = np.broadcast_to(digits(np.arange(1, FEATURES + 1), 2), (rows, FEATURES, 2))
    entries = b" ", names, b":", digits(values // 1000, 1), b".", digits(values % 1000, 3)
    return lines(rng.logistic(size=rows) < odds, *entries)


def clicks(rng, rows):
    """30 one-hot fields with a million levels among them, of Zipf-like frequency."""
    sizes = np.geomspace(4, 320_000, FIELDS).astype(np.int32)
    effects = 0.35 * np.random.default_rng(1).normal(size=sizes.sum() + 1)
    levels = (sizes ** rng.random((rows, FIELDS))).astype(np.int32) + np.cumsum(sizes) - sizes
    odds = effects[levels].sum(axis=1) - 1
    return lines(rng.logistic(size=rows) < odds, b" ", digits(levels.astype(np.int32), 7), b":1")


def write(make, rows, stem):
    rng = np.random.default_rng(0)
    for part, count in (("train", rows), ("test", TEST_ROWS)):
        with stem.with_name("partial").open("wb") as file:
            for done in range(0, count, ROWS_AT_ONCE):
                make(rng, min(ROWS_AT_ONCE, count - done)).tofile(file)
        stem.with_name("partial").replace(f"{stem}.{part}")


def write_for_wabbit(stem):
    for part in ("train", "test"):
        with open(f"{stem}-vw.{part}", "wb") as file:
            command = ["sed", "s/ / | /; s/:1//g; s/^+//", f"{stem}.{part}"]
            subprocess.run(command, stdout=file, check=True, env={"LC_ALL": "C"})


def cases(scheduler):
    for name in ("dense", "clicks"):
        yield name, csvm()
        yield name, csvm(LIMIT)
    yield "clicks", csvm(f"--liblinear -c 0.02 -B 1 {LIMIT}")
    script = str(Path(__file__).with_name("programs") / "wabbit.py")
    for passes in "125":
        command = python_for("vowpalwabbit"), script, passes
        yield "clicks-vw", Job("vowpalwabbit", f"--passes {passes}", (command,))
    if scheduler:
        yield "dense", csvm(f"--scheduler {scheduler}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--scale", default=1.0, help="Multiplies the rows.")
@click.option("--scheduler", help="Also train on this Dask cluster.")
@click.option("-k", "pattern", default="", help="Run only the cases that match.")
def main(folder, scale, scheduler, pattern):
    folder.mkdir(parents=True, exist_ok=True)
    for make, rows in ((dense, 7_000_000), (clicks, 3_600_000)):
        if not (folder / f"{make.__name__}.test").exists():
            with ProcessPoolExecutor(1) as apart:  # Or each job's peak would start at this one's.
                apart.submit(write, make, int(scale * rows), folder / make.__name__).result()
    if not (folder / "clicks-vw.test").exists():
        write_for_wabbit(folder / "clicks")
    for name, job in cases(scheduler):
        if job.installed and re.search(pattern, label := f"{name}: {job.label}"):
            train, test = (folder.absolute() / f"{name}.{part}" for part in ("train", "test"))
            run = measure(job, Dataset(name, train, test, 0, 0, 0, False), 1800)
            figures = f"{run.fit or 0:.1f} s, {run.peak_mb:.0f} MB, {run.score or 0:.2%}"
            print(f"{label}: {figures if run.status == DONE else run.status}", flush=True)


if __name__ == "__main__":
    main()

"""Some rows of a table, under their header."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from csvm.base.errors import CsvmError, RowError, rows_numbered
from csvm.tables.cells import FILLER, Cells, Texts, Unreadable
from csvm.tables.spelling import folded, shown

HEADER_WITHIN = 50
"""How many lines a title and notes may take, with the header."""


@dataclass(eq=False)
class Header:
    source: str  # The file's name, for messages.
    names: list[str]
    separator: str = ""  # Empty unless the source is text.
    unit: str = "line"  # What the source's rows are counted in.
    exact: bool = False  # A data frame may have both "a" and "A".

    def key(self, name: str) -> str:
        return name if self.exact else folded(name)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(self.key(name), []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        found = self._positions.get(self.key(name), []) if name or self.exact else []
        if len(found) > 1:
            raise CsvmError(f"{self.source} has {len(found)} columns named {shown(name)}.")
        return found[0] if found else None

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where the named columns are. Any that are missing are refused."""
        found = [self.find(name) for name in names]
        if missing := [name for name, at in zip(names, found, strict=True) if at is None]:
            raise CsvmError(self.lacks(missing))
        return [at for at in found if at is not None]

    def lacks(self, names: Sequence[str]) -> str:
        return f"{self.source} has no column {listed(names)}. It has {listed(self.names)}."

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Name the place of a refused row whose number is its line."""
        try:
            yield
        except RowError as error:
            raise CsvmError(f"{self.source}, {self.unit} {error.row}: {error.cause}") from None


@dataclass(eq=False)
class Sheet:
    header: Header
    columns: list[Cells]
    lines: np.ndarray  # int64 (rows,)

    def __len__(self) -> int:
        return len(self.lines)

    def cell(self, row: int, position: int) -> str:
        cells = self.columns[position]
        return "" if isinstance(cells, Unreadable) else cells.take(np.array([row])).texts()[0]

    def without_empty_rows(self) -> Sheet:
        empty = np.ones(len(self), bool)
        for cells in self.columns:
            if not isinstance(cells, Unreadable) and not (empty := empty & cells.empty()).any():
                return self
        kept = np.flatnonzero(~empty)
        columns = [cells.take(kept) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept])

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        with self.header.naming_lines(), rows_numbered(self.lines):
            yield


def needs_case(names: Sequence[str]) -> bool:
    """Whether some of these differ only as "a" and "A" do."""
    return len(set(map(folded, names))) < len(set(names))


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def find_header(records: list[list[str]], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The record that is the header: how many `wanted` names and other cells it has, and where.

    It holds the most of those names. A title may hold one too, but leaves most columns empty.
    """
    keys = set(map(folded, wanted))
    matches = [len(keys.intersection(map(folded, record))) for record in records]
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    best = [at for at, count in enumerate(matches) if count == max(matches)]
    fullest = max(filled[at] for at in best)
    # A header may leave its first column, of row numbers, without a name.
    at = next(at for at in best if filled[at] >= max(fullest - 1, min(fullest, 2)))
    return (matches[at], filled[at]), at


def from_records(header: Header, records: list[list[str]], lines: list[int]) -> Sheet:
    """Empty records are dropped. Others may lack or add only cells that have no name or content."""
    width, kept, kept_lines = len(header.names), [], []
    for record, line in zip(records, lines, strict=True):
        if not "".join(record).strip(FILLER):
            continue
        if (count := len(record)) != width:
            if "".join(record[width:] + header.names[count:]).strip():
                hint = f" Quote any cell that holds {header.separator!r}." * (count > width)
                raise CsvmError(
                    f"{header.source}, {header.unit} {line}: the header has {width} cells, and "
                    f"this row, which starts {shown(record[0])}, has {count}.{hint}"
                )
            record = (record + [""] * width)[:width]
        kept.append(record)
        kept_lines.append(line)
    columns: list[Cells] = [Texts(list(cells)) for cells in zip(*kept, strict=True)]
    return Sheet(header, columns, np.array(kept_lines, np.int64))

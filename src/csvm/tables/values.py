"""From cells to numbers. Where a cell has two readings, the cells around it choose."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from csvm.base.errors import RowError
from csvm.base.parallel import thread_map
from csvm.tables.cells import Cells, Texts
from csvm.tables.encoding import DATE, FLAG, NUMBER, Field
from csvm.tables.spelling import INVALID, date_readings, flag_readings, number_readings, shown

READINGS = {NUMBER: number_readings, DATE: date_readings, FLAG: flag_readings}
_CONVENTIONS = {
    NUMBER: ("a decimal point", "a decimal comma"),
    DATE: ("the month first", "the day first"),
}
_WAYS_OUT = {
    NUMBER: "Save the table with decimal points, no thousands marks and commas between cells",
    DATE: "Write dates as 2024-01-31",
}
_ROWS_FOR_THREADS = 4096


class _Column(NamedTuple):
    first: np.ndarray  # (rows,): by each convention
    second: np.ndarray


def refuse_cell(name: str, cells: Cells, row: int, cause: str) -> NoReturn:
    (text,) = cells.take(np.array([row])).texts()
    raise RowError(row, f"column {shown(name)} has {shown(text)}, {cause}")


def _readings(kind: str, cells: Cells) -> _Column:
    texts, codes = cells.distinct
    readings = np.array(list(map(READINGS[kind], texts)), np.float64).reshape(-1, 2)
    return _Column(readings[:, 0][codes], readings[:, 1][codes])


def misfits(kind: str, cells: Cells) -> tuple[int, int, int]:
    """How many cells the first convention cannot read, the second cannot, and neither can."""
    if parsed := cells.parsed(kind):
        count = len(parsed.values)
        return count * (parsed.convention == 1), count * (parsed.convention == 0), 0
    first, second = (values == INVALID for values in _readings(kind, cells))
    return first.sum(), second.sum(), (first & second).sum()


class ValueReader:
    """Reads one table's numbers, dates and flags, block by block, and holds it to its conventions.

    A column's own cells settle its convention, or else the other columns, or else the field.
    """

    def __init__(self, fields: Sequence[Field], separator: str, advice: Sequence[str] = ()) -> None:
        """`advice` has, for each field, what to do about a cell of another type."""
        self.fields, self.separator = fields, separator
        self.advice = advice or [""] * len(fields)
        self.conventions: list[int | None] = [None] * len(fields)
        self._seen: dict[str, set[int]] = {kind: set() for kind in READINGS}
        self._borrowed: set[int] = set()  # Columns whose own cells have not shown theirs.

    def read(self, columns: Sequence[Cells], rows: int) -> list[np.ndarray]:
        """float64 (rows,) for each field, with NaN for a blank."""
        places = range(len(columns))
        if rows != 1:
            if rows and (
                numbers := [columns[at] for at in places if self.fields[at].kind == NUMBER]
            ):
                numbers[0].parse_together(numbers)
            return self._read(columns, places, rows)
        # A row being served: arrays would cost more than its cells do.
        values = np.array(list(map(self._plain_cell, places, columns, strict=True)))[:, None]
        if odd := np.flatnonzero(values == INVALID).tolist():
            values[odd] = self._read(columns, odd, rows)
        return list(values)

    def _read(self, columns: Sequence[Cells], places: Sequence[int], rows: int) -> list[np.ndarray]:
        if rows < _ROWS_FOR_THREADS:
            read = [self._both_ways(at, columns[at]) for at in places]
        else:
            read = thread_map(lambda at: self._both_ways(at, columns[at]), places)
        return [self._chosen(at, columns[at], one) for at, one in zip(places, read, strict=True)]

    def _plain_cell(self, at: int, cells: Cells) -> float:
        """The value of a lone cell, or `INVALID` if it has none or bears on the conventions."""
        if type(cells) is not Texts:
            return INVALID
        readings, known = READINGS[self.fields[at].kind](cells.texts()[0]), self.conventions[at]
        if known is not None:
            return readings[known]
        return INVALID if abs(readings[0] - readings[1]) > 0 else readings[0]

    def convention_of(self, at: int) -> int | None:
        if self.conventions[at] is not None:
            return self.conventions[at]
        others = self._seen[self.fields[at].kind]
        return min(others) if len(others) == 1 else self.fields[at].convention

    def has_second_thoughts(self) -> bool:
        """Whether later blocks put in doubt a convention that a column took from elsewhere."""
        return any(
            self._seen[self.fields[at].kind] - {self.conventions[at]} for at in self._borrowed
        )

    def settle(self, at: int, convention: int) -> int:
        self._borrowed.discard(at)
        self.conventions[at] = convention
        self._seen[self.fields[at].kind].add(convention)
        return convention

    def _both_ways(self, at: int, cells: Cells) -> _Column:
        field, known = self.fields[at], self.conventions[at]
        parsed = cells.parsed(field.kind)
        if parsed and (known is None or parsed.convention in (None, known)):
            if parsed.convention is not None:
                self.settle(at, parsed.convention)
            return _Column(parsed.values, parsed.values)
        first, second = _readings(field.kind, cells)
        invalid = first == INVALID, second == INVALID
        for row in np.flatnonzero(invalid[0] & invalid[1])[:1]:
            refuse_cell(field.name, cells, row, f"which is not a {field.kind}.{self.advice[at]}")
        if known is None and (invalid[0].any() or invalid[1].any()):
            known = self.settle(at, int(invalid[0].sum() > invalid[1].sum()))
        if known is None:
            return _Column(first, second)
        for row in np.flatnonzero(invalid[known])[:1]:
            usual, odd = _CONVENTIONS[field.kind][known], _CONVENTIONS[field.kind][1 - known]
            refuse_cell(field.name, cells, row, f"with {odd}, where other rows have {usual}.")
        if invalid[1 - known].any():
            self.settle(at, known)
        return _Column(*[second if known else first] * 2)

    def _chosen(self, at: int, cells: Cells, column: _Column) -> np.ndarray:
        first, second = column
        if first is second or not len(doubtful := np.flatnonzero(abs(first - second) > 0)):
            return first
        field, convention = self.fields[at], self.convention_of(at)
        if convention is None and field.kind == NUMBER and self.separator != ";":
            # 1.234 is what any program writes. It is 1,234 that depends on the country.
            doubtful = doubtful[abs(first[doubtful]) > abs(second[doubtful])]
            convention = None if len(doubtful) else 0
        if convention is None:
            ways = " or ".join(_CONVENTIONS[field.kind])
            cause = f"which may have {ways}, and no other cell tells. {_WAYS_OUT[field.kind]}."
            refuse_cell(field.name, cells, doubtful[0], cause)
        self.conventions[at] = convention
        self._borrowed.add(at)
        return second if convention else first

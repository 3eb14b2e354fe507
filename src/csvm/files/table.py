"""The rows of a data file, and how pieces of its text become them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, NoReturn

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError, RowError
from csvm.base.parallel import spans, thread_map
from csvm.files.faults import Explainer, explain, quoted
from csvm.rows import SparseRows, stack_sparse, starts_from
from csvm.tables.encoding import Encoding

ROW_BYTES, _ID_BYTES = 24, 72  # Beside a row's entries.

_loops = loops.load("scanner")


@dataclass(eq=False)
class Table:
    """Rows of a data file. `rows.width` counts written zeros too, though they are not stored."""

    name: str  # Empty for a matrix, whose `lines` are its row numbers.
    rows: SparseRows
    labels: np.ndarray  # float64; zeros if the file has none
    qids: np.ndarray  # int64; -1 where a row has none
    lines: np.ndarray  # int64, from 1
    unit: str = "line"  # What `lines` count.
    encoding: Encoding | None = None  # If the rows are a table's.
    ids: list[str] | None = None  # From a table's id column.

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, at: slice | np.ndarray) -> Table:
        per_row = self.labels[at], self.qids[at], self.lines[at]
        ids = self.ids and (
            self.ids[at] if isinstance(at, slice) else [self.ids[row] for row in at]
        )
        return Table(self.name, self.rows[at], *per_row, self.unit, self.encoding, ids)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + (ROW_BYTES + _ID_BYTES * bool(self.ids)) * len(self)

    def parts(self, most_rows: int | None) -> Iterator[Table]:
        if most_rows is None or len(self) <= most_rows:
            yield self
            return
        for at in spans(len(self), most_rows):
            yield self[at]

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Turn the refusal of a row into one that names its file and line."""
        try:
            yield
        except RowError as error:
            if not self.name:
                raise RowError(self.lines[error.row], error.cause) from None
            place = f"{place_in(self.name, self.unit)} {self.lines[error.row]}"
            names = self.encoding.feature_names() if self.encoding else {}
            cause = re.sub(
                r"feature (\d+)",
                lambda found: repr(names[int(found[1])]) if int(found[1]) in names else found[0],
                error.cause,
            )
            raise CsvmError(f"{place}: {cause}") from None


def place_in(name: str, unit: str) -> str:
    """What goes before a row's number in a refusal."""
    return f"{name}, {unit}" if name else "row"


def joined_tables(tables: list[Table]) -> Table:
    """One after another."""
    if len(tables) == 1:
        return tables[0]
    per_row = {
        name: np.concatenate([getattr(table, name) for table in tables])
        for name in ("labels", "qids", "lines")
    }
    ids = tables[0].ids and [one for table in tables for one in table.ids or ()]
    rows = stack_sparse([table.rows for table in tables])
    return replace(tables[0], rows=rows, ids=ids, **per_row)


class Piece(NamedTuple):
    """What some whole lines of text hold. Its lines count from 0."""

    rows: SparseRows
    labels: np.ndarray
    qids: np.ndarray
    lines: np.ndarray
    line_count: int
    fault: tuple[int, str] | None  # The first, as its line and its cause.


class TableBuilder:
    """Scans pieces on all cores, straight into the arrays that the table will hold.

    Touching new memory costs about as much as scanning, so entries are written only once.
    """

    def __init__(self, name: str, labelled: bool, explain: Explainer) -> None:
        self.name, self.labelled, self._explain = name, labelled, explain
        self.next_line, self.tables_taken = 1, 0
        self._clear()

    def _clear(self) -> None:
        self._indices, self._values = np.empty(0, np.int32), np.empty(0)
        self._filled = self._width = self._rows = 0
        self._per_row: list[tuple[np.ndarray, ...]] = []

    @property
    def has_rows(self) -> bool:
        return bool(self._per_row)

    @property
    def nbytes(self) -> int:
        """As the table's will be."""
        return 12 * self._filled + (8 + ROW_BYTES) * self._rows

    def refuse(self, lines_ahead: int, cause: str) -> NoReturn:
        raise CsvmError(f"{self.name}, line {self.next_line + lines_ahead}: {cause}")

    def add(self, texts: list[np.ndarray], share: float, most_bytes: float = math.inf) -> None:
        """`share` is how much of the table is in once these are, or 0 if that is unknown.

        The table will be taken once it has `most_bytes`.
        """
        most_rows, most_entries = zip(*thread_map(_loops.count_marks, texts), strict=True)
        places = self._filled + starts_from(np.array(most_entries))
        self._reserve(int(places[-1]), share, most_bytes / 12 + 2 * sum(most_entries))

        def scan(number: int) -> Piece:
            room = slice(places[number], places[number + 1])
            indices, values = self._indices[room], self._values[room]
            text, count = texts[number], most_rows[number]
            return _scan(text, self.labelled, count, indices, values, self._explain)

        for piece in thread_map(scan, range(len(texts))):
            if piece.fault:
                self.refuse(*piece.fault)
            if len(piece.rows):
                self._keep(piece)
            self.next_line += piece.line_count

    def _reserve(self, entries: int, share: float, most: float) -> None:
        if entries > len(self._values):
            # Room that is never written takes no memory. The cap is for a start unlike the rest.
            expected = entries * min(1.125 / share, 256) if share else entries * 4
            expected = min(max(expected, 1.25 * len(self._values)), most)
            size = entries if share == 1 else max(int(expected), entries)
            indices, values = np.empty(size, np.int32), np.empty(size)
            indices[: self._filled] = self._indices[: self._filled]
            values[: self._filled] = self._values[: self._filled]
            self._indices, self._values = indices, values

    def _keep(self, piece: Piece) -> None:
        rows = piece.rows
        # NumPy skips a copy onto itself. Entries move only after a qid, a zero or a comment.
        run = slice(self._filled, self._filled + len(rows.values))
        self._indices[run], self._values[run] = rows.indices, rows.values
        self._filled, self._width = run.stop, max(self._width, rows.width)
        self._rows += len(rows)
        ends, lines = rows.starts[1:], piece.lines
        ends += run.start
        lines += self.next_line
        self._per_row.append((ends, piece.labels, piece.qids, lines))

    def take(self) -> Table:
        """The rows added since the last call."""
        ends, *others = zip(*self._per_row, strict=True)
        starts, filled = np.concatenate([np.zeros(1, np.int64), *ends]), self._filled
        rows = SparseRows(starts, self._indices[:filled], self._values[:filled], self._width)
        self._clear()
        self.tables_taken += 1
        labels, qids, lines = map(np.concatenate, others)
        return Table(self.name, rows, labels, qids, lines)


@cache
def _powers_of_ten() -> np.ndarray:
    """10^-64 to 10^64, each as the nearest double and what that leaves over."""
    rows = []
    for exponent in range(-64, 65):
        top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
        near_top, near_bottom = (top / bottom).as_integer_ratio()
        rest = (top * near_bottom - near_top * bottom) / (bottom * near_bottom)
        rows.append((top / bottom, rest))
    return np.array(rows)


def scan_text(text: np.ndarray, labelled: bool = True) -> Piece:
    """Scan a few whole lines into arrays of their own."""
    most_rows, most_entries = _loops.count_marks(text)
    return _scan(
        text, labelled, most_rows, np.empty(most_entries, np.int32), np.empty(most_entries), explain
    )


def _scan(
    text: np.ndarray,
    labelled: bool,
    most_rows: int,
    indices: np.ndarray,
    values: np.ndarray,
    explain: Explainer,
) -> Piece:
    labels, starts = np.empty(most_rows), np.empty(most_rows + 1, np.int64)
    qids, lines = np.empty(most_rows, np.int64), np.empty(most_rows, np.int64)
    count, line_count, faulty_at, unordered, undecided = _loops.scan_rows(
        text, labelled, _powers_of_ten(), labels, qids, lines, starts, indices, values
    )
    entries = starts[count]
    width = int(indices[:entries].max(initial=-1)) + 1
    rows = SparseRows(starts[: count + 1], indices[:entries], values[:entries], width)

    faults = []
    if faulty_at >= 0:
        before = text[:faulty_at].tobytes().replace(b"\r", b"\n").rpartition(b"\n")[2]
        rest = text[faulty_at : faulty_at + 4096].tobytes()
        faults.append((line_count, explain(before, rest, labelled)))
    for slot, start, end in undecided:
        word = text[start:end].tobytes().decode()
        number = float(word)
        if slot < 0:
            labels[-1 - slot] = number + 0.0
        else:
            values[slot] = number
        if math.isinf(number):
            row = -1 - slot if slot < 0 else rows.row_of_entry(slot)
            line = lines[row] if row < count else line_count
            faults.append((line, f"{quoted(word)} overflows a double-precision number"))
            break
    if unordered:
        keys = rows.per_entry(np.arange(count) << 31) + rows.indices
        order = np.argsort(keys, kind="stable")
        rows.indices, rows.values = rows.indices[order], rows.values[order]
        for entry in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
            cause = f"index {rows.indices[entry]} is repeated in the row"
            faults.append((lines[rows.row_of_entry(entry)], cause))
    if not (stored := rows.values != 0).all():
        rows = rows.keep_entries(stored)
    fault = min(faults, default=None)
    return Piece(rows, labels[:count], qids[:count], lines[:count], line_count, fault)

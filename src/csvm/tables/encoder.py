"""Applying an encoding: from a table's cells to raw rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import spans, thread_map
from csvm.rows import SparseRows, stack_sparse
from csvm.tables.cells import Cells
from csvm.tables.encoding import CATEGORY, DATE, Encoding, Field
from csvm.tables.sheet import Header, Sheet, listed
from csvm.tables.spelling import level_of
from csvm.tables.values import ValueReader

_BLOCK_CELLS = 1 << 17
_LEAST_STRANGE = 20  # Fewer rows may all be new by chance.
_DAYS_A_YEAR = 365.2425


class Encoder:
    """Encodes the blocks of one table, whose columns are found by name."""

    def __init__(self, encoding: Encoding, header: Header, target: Field | None = None) -> None:
        """`target` is a column of numbers to read by the same conventions."""
        self.layout, fields = Layout.of(encoding), encoding.fields
        self._positions = header.positions([field.name for field in fields])
        if len(set(self._positions)) < len(fields):
            raise CsvmError(f"{header.source} lacks one of two columns whose names differ in case.")
        self._valued = [at for at, field in enumerate(fields) if field.kind != CATEGORY]
        valued = [fields[at] for at in self._valued]
        self._read_from = [self._positions[at] for at in self._valued]
        advice = [" Correct it, or leave the cell blank."] * len(valued)
        if target:
            valued.append(target)
            advice.append(" The model's labels are numbers: correct it, or leave the cell blank.")
            self._read_from += header.positions([target.name])
        if header.separator != encoding.separator:  # Another program wrote it, perhaps abroad.
            valued = [one if one.kind == DATE else replace(one, convention=None) for one in valued]
        self._reader = ValueReader(valued, header.separator, advice)
        # The fields that no cell has yet given anything that training saw.
        self._strange = {at for at, field in enumerate(fields) if not field.marks_blanks}
        self._source, self._rows = header.source, 0

    def knows(self, position: int, text: str) -> bool:
        """Whether a cell of the table's column at `position` is a level that training saw."""
        levels = self.layout.index_of.items()
        return any(
            self._positions[at] == position and level_of(text) in seen for at, seen in levels
        )

    def encode(self, sheet: Sheet) -> tuple[SparseRows, np.ndarray | None]:
        """The raw rows, and the target's values if there is one."""
        read = self._reader.read([sheet.columns[at] for at in self._read_from], len(sheet))
        values = dict(zip(self._valued, read, strict=False))
        columns = [sheet.columns[at] for at in self._positions]
        self._rows += len(sheet)
        self._strange = {
            at
            for at in self._strange
            if (
                np.isnan(values[at]) if at in values else self.layout.levels(at, columns[at]) == 0
            ).all()
        }
        rows = self.layout.rows(columns, values, len(sheet))
        return rows, read[-1] if len(read) > len(values) else None

    def warn_of_strangers(self) -> None:
        """One blank or new level is harmless, but a whole column of them was lost or recoded."""
        if self._strange and self._rows >= _LEAST_STRANGE:
            names = listed([self.layout.fields[at].name for at in sorted(self._strange)])
            warn(
                f"{self._source} has only blanks, or words that training never saw, in column "
                f"{names}. The model predicts without it."
            )


class Layout:
    """Each row has the same slots, in order of index. A category's one slot varies in its index."""

    def __init__(self, encoding: Encoding) -> None:
        self.fields = encoding.fields
        self.index_of: dict[int, dict[str, int]] = {}  # By field, and then by level.
        indices: list[int] = []
        self._slots = []
        for at, (field, run) in enumerate(
            zip(self.fields, encoding.features().values(), strict=True)
        ):
            self._slots.append(len(indices))
            if field.kind == CATEGORY:
                self.index_of[at] = dict(zip(field.levels.split("\n"), run, strict=True))
            indices += run[:1] if field.kind == CATEGORY else run
        self.width, self._indices = run.stop, np.array(indices, np.int32)
        self._valued = [at for at in range(len(self.fields)) if at not in self.index_of]
        valued = [self.fields[at] for at in self._valued]
        self._medians = np.array([field.median for field in valued])[:, None]
        self._value_slots = np.array([self._slots[at] for at in self._valued], np.intp)
        self._marked = np.flatnonzero([field.marks_blanks for field in valued])
        widths = np.array([field.width for field in valued], np.intp)
        self._mark_slots = (self._value_slots + widths - 1)[self._marked]
        self._date_slots = [self._slots[at] for at in self._valued if self.fields[at].kind == DATE]

    @classmethod
    def of(cls, encoding: Encoding) -> Layout:
        """Made once, as a category may have very many levels."""
        if "_layout" not in vars(encoding):
            vars(encoding)["_layout"] = cls(encoding)
        return vars(encoding)["_layout"]

    def rows(
        self, columns: Sequence[Cells], values: dict[int, np.ndarray], count: int
    ) -> SparseRows:
        """`columns` has each field's cells, and `values` the numbers of all but the categories."""
        levels = {at: self.levels(at, columns[at]) for at in self.index_of}
        if count * len(self._indices) <= _BLOCK_CELLS:
            return self._block(values, levels, slice(0, count))
        blocks = spans(count, _BLOCK_CELLS // len(self._indices))
        return stack_sparse(thread_map(lambda span: self._block(values, levels, span), blocks))

    def levels(self, at: int, cells: Cells) -> np.ndarray:
        """0 for a level that training never saw, which then sets no feature."""
        (texts, codes), index_of = cells.distinct, self.index_of[at]
        found = [index_of.get(text) or index_of.get(level_of(text), 0) for text in texts]
        return np.array(found, np.int32)[codes]

    def _block(
        self, values: dict[int, np.ndarray], levels: dict[int, np.ndarray], span: slice
    ) -> SparseRows:
        shape = len(self._indices), span.stop - span.start
        slots, indices = np.empty(shape), np.empty(shape, np.int32)
        indices[:] = self._indices[:, None]
        if self._valued:
            numbers = np.array([values[at][span] for at in self._valued])
            blank = np.isnan(numbers)
            slots[self._value_slots] = np.where(blank, self._medians, numbers)
            slots[self._mark_slots] = blank[self._marked]
        for slot in self._date_slots:
            slots[slot + 1 : slot + 5] = _calendar(slots[slot])
        for at, found in levels.items():
            indices[self._slots[at]] = found[span]
            slots[self._slots[at]] = found[span] > 0
        values_by_row = slots.T.ravel()
        stored = np.flatnonzero(values_by_row != 0)
        starts = stored.searchsorted(np.arange(0, values_by_row.size + 1, len(slots)))
        return SparseRows(starts, indices.T.ravel()[stored], values_by_row[stored], self.width)


def _calendar(days: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rest of `DATE_PARTS`. None is negative, which some kernels need. Monday is 0."""
    whole = np.floor(days)
    angle = whole * (2 * np.pi / _DAYS_A_YEAR)
    return 1 + np.cos(angle), 1 + np.sin(angle), (whole + 3) % 7, 24 * (days - whole)

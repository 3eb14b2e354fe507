"""Passes over a table's blocks, which settle each column's type and summarise its cells.

The first block suggests the types and conventions, and one pass usually bears them out. If a later
block does not, they are decided on all the rows, and the pass is made again.
A `RowError` from here has the row's line for its number.
"""

import math
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm.base.errors import RowError, rows_numbered
from csvm.base.parallel import thread_map
from csvm.tables import kinds
from csvm.tables.cells import Cells
from csvm.tables.encoding import CATEGORY, FLAG, NUMBER, Field
from csvm.tables.sheet import Sheet
from csvm.tables.spelling import ERRORS, folded, level_of
from csvm.tables.summaries import Numbers, TextCounts, add_sums, refuse_sums, scattered
from csvm.tables.values import ValueReader, misfits, refuse_cell

SAMPLED_ROWS, _SAMPLED_CELLS, _LEAST_SAMPLED = 20_000, 1 << 19, 100


class Source(NamedTuple):
    """A table that can be gone through again."""

    blocks: Callable[[], Generator[Sheet]]
    whole: bool = False  # It is one block, in memory.
    room: float = math.inf  # Bytes for the distinct texts of all columns.

    @classmethod
    def of(cls, sheet: Sheet) -> Source:
        return cls(lambda: (one for one in [sheet]), whole=True)


@dataclass(eq=False)
class Column:
    field: Field
    is_label: bool = False
    fixed: bool = False  # The user or the source has given its type.
    advice: str = ""  # What to do about a cell of another type.
    texts: TextCounts | None = None  # Unless it has plainly been numbers or dates.
    numbers: Numbers | None = None  # Unless it is a category.
    currency: str = ""

    def guess(self, cells: Cells, whole: bool) -> None:
        if not self.fixed:
            kind = kinds.kind_of(cells)
            if not (whole or cells.kind) and cells.empty().all():
                kind = CATEGORY
            self._take(kind, cells.distinct.texts if self.is_label else [])
            self.fixed = whole or bool(cells.kind)
        if self.field.kind == CATEGORY or (
            not self.fixed and (self.is_label or self.field.kind == FLAG)
        ):
            self.texts = TextCounts()

    def revise(self) -> bool:
        """Take the type that all its texts have. Returns whether that is another."""
        before = self.field.kind
        if self.texts and not self.fixed:
            texts = self.texts.texts
            self._take(kinds.kind_among(texts, self.texts.counts), texts)
        return self.field.kind != before

    def _take(self, kind: str, texts: list[str]) -> None:
        named = self.is_label and (kind != NUMBER or _has_leading_zeros(texts))
        self.field.kind = CATEGORY if named else kind


def _has_leading_zeros(texts: list[str]) -> bool:
    """Such labels are codes, and must come back as they were written."""
    return all(map(str.isdecimal, texts)) and any(re.match(r"0\d", text) for text in texts)


class Survey:
    """`columns` are by position, with any label last."""

    def __init__(
        self, source: Source, first: Sheet, columns: dict[int, Column], from_file: bool
    ) -> None:
        self.source, self.header, self.columns = source, first.header, columns
        self.from_file = from_file
        self.rows, self._unlabelled = 0, list[RowError]()
        self._values: dict[int, np.ndarray] = {}
        self._parse_together(first, [at for at, one in columns.items() if not one.fixed])
        thread_map(lambda at: columns[at].guess(first.columns[at], source.whole), columns)
        self._start({})

    def run(self) -> None:
        doubted = self._pass(may_doubt=not self.source.whole)
        revised = [] if doubted else [one.revise() for one in self.columns.values()]
        if doubted or any(revised) or self._reader.has_second_thoughts():
            self._start(self._decide(doubted))
            if doubted and self._misfits(doubted)[:, 2].any():
                self.values(doubted)  # Refuses the cell, with no pass to find it again.
            self._pass(may_doubt=False)
        for place, at in enumerate(self._valued):
            self.columns[at].field.convention = self._reader.convention_of(place)

    def refuse_rows(self) -> None:
        """Refuse a row of sums, or one with no label."""
        if self.from_file:
            refuse_sums(list(self._of_numbers().values()))
        for error in self._unlabelled:
            raise error

    def values(self, sheet: Sheet) -> dict[int, np.ndarray]:
        """The numbers of all but the categories, by position."""
        if not (self.source.whole and self._values):
            with rows_numbered(sheet.lines):
                read = self._reader.read([sheet.columns[at] for at in self._valued], len(sheet))
            self._values = dict(zip(self._valued, read, strict=True))
        return self._values

    def line_of(self, at: int, text: str) -> int:
        with self._blocks() as blocks:
            for sheet, _ in blocks:
                texts, codes = sheet.columns[at].distinct
                if text in texts:
                    return int(sheet.lines[(codes == texts.index(text)).argmax()])
        return 0

    def _start(self, conventions: dict[int, int]) -> None:
        """Forget all but the types."""
        columns, self.rows, self._unlabelled = self.columns, 0, []
        self._valued = [at for at, one in columns.items() if one.field.kind != CATEGORY]
        fields = [columns[at].field for at in self._valued]
        advice = [columns[at].advice for at in self._valued]
        self._reader = ValueReader(fields, self.header.separator, advice)
        for place, at in enumerate(self._valued):
            if at in conventions:
                self._reader.settle(place, conventions[at])
        most = min(max(_SAMPLED_CELLS // max(len(fields), 1), _LEAST_SAMPLED), SAMPLED_ROWS)
        for one in columns.values():
            one.texts, one.currency = one.texts and TextCounts(), ""
            one.numbers = None if one.field.kind == CATEGORY else Numbers(most)

    @contextmanager
    def _blocks(self) -> Iterator[Iterator[tuple[Sheet, bool]]]:
        """Each block, and whether it is the last."""

        def marked() -> Iterator[tuple[Sheet, bool]]:
            sheet = next(blocks)
            for following in blocks:
                yield sheet, False
                sheet = following
            yield sheet, True

        with closing(self.source.blocks()) as blocks:
            yield marked()

    def _pass(self, may_doubt: bool) -> Sheet | None:
        """Returns the block, if any, that the types or conventions so far cannot read."""
        with self._blocks() as blocks:
            for sheet, is_last in blocks:
                self._count_texts(sheet, is_last)
                try:
                    values = self.values(sheet)
                except RowError:
                    if may_doubt:
                        return sheet
                    raise
                self._summarise(sheet, values)
        return None

    def _decide(self, doubted: Sheet | None) -> dict[int, int]:
        """Settle the types on all the rows. Returns the conventions that the cells show."""
        columns = self.columns

        def suspect(counts: np.ndarray) -> bool:
            """Count the texts of the columns that have cells of another type."""
            odd = [columns[self._valued[place]] for place in np.flatnonzero(counts[:, 2])]
            odd = [one for one in odd if not (one.texts or one.fixed)]
            for one in odd:
                one.texts = TextCounts()
            return bool(odd)

        if doubted:
            suspect(self._misfits(doubted))
        while True:
            self._start({})
            counts = np.zeros((len(self._valued), 3), np.int64)
            with self._blocks() as blocks:
                for sheet, is_last in blocks:
                    self._count_texts(sheet, is_last)
                    counts += self._misfits(sheet)
            revised = [one.revise() for one in columns.values()]
            if not suspect(counts) and not any(revised):
                pairs = zip(self._valued, counts.tolist(), strict=True)
                return {at: int(one > other) for at, (one, other, _) in pairs if one or other}

    def _misfits(self, sheet: Sheet) -> np.ndarray:
        self._parse_together(sheet, self._valued)
        found = thread_map(
            lambda at: misfits(self.columns[at].field.kind, sheet.columns[at]), self._valued
        )
        return np.array(found, np.int64).reshape(-1, 3)

    @staticmethod
    def _parse_together(sheet: Sheet, positions: list[int]) -> None:
        sheet.columns[0].parse_together([sheet.columns[at] for at in positions])

    def _count_texts(self, sheet: Sheet, is_last: bool) -> None:
        counted = {at: one.texts for at, one in self.columns.items() if one.texts}

        def repeats(at: int, text: str) -> bool:
            texts, codes = sheet.columns[at].distinct
            earlier = at in counted and text in counted[at].texts
            return earlier or bool(np.count_nonzero(codes == texts.index(text)) > 1)

        if is_last and self.from_file:
            with rows_numbered(sheet.lines):
                kinds.refuse_total(sheet, repeats)
        thread_map(lambda at: counted[at].add(sheet.columns[at]), counted)
        while sum(one.size for one in counted.values()) > self.source.room:
            max(counted.values(), key=lambda one: one.size).thin()

    def _of_numbers(self) -> dict[int, Numbers]:
        columns = self.columns.items()
        return {at: one.numbers for at, one in columns if one.numbers and one.field.kind == NUMBER}

    def _summarise(self, sheet: Sheet, values: dict[int, np.ndarray]) -> None:
        self.rows += len(sheet)
        keys = None if self.source.whole else scattered(sheet.lines)
        for at, one in self.columns.items():
            cells = sheet.columns[at]
            if one.numbers:
                one.numbers.add(values[at], keys)
            if one.field.kind == NUMBER and not cells.parsed(NUMBER):
                with rows_numbered(sheet.lines):
                    one.currency = kinds.currency_of(one.field.name, cells, one.currency)
            if one.is_label and not self._unlabelled:
                try:
                    with rows_numbered(sheet.lines):
                        _check_labels(sheet, at, values.get(at))
                except RowError as error:  # A row of sums has no label either, and is told first.
                    self._unlabelled.append(RowError(error.row, error.cause))
        if self.from_file:
            numbers = self._of_numbers()
            add_sums(list(numbers.values()), [values[at] for at in numbers], sheet.lines)


def _check_labels(sheet: Sheet, at: int, values: np.ndarray | None) -> None:
    name, cells = sheet.header.names[at], sheet.columns[at]
    if values is None:
        texts, codes = cells.distinct
        levels, own = list(map(level_of, texts)), level_of(name)
        blank = np.array([not level for level in levels])[codes]
        if not ERRORS.isdisjoint(levels):
            row = int(np.array([level in ERRORS for level in levels])[codes].argmax())
            refuse_cell(name, cells, row, "a formula's error. Correct it, or remove the row.")
        if own in levels:
            row = int(np.array([level == own for level in levels])[codes].argmax())
            names = enumerate(sheet.header.names)
            if all(folded(sheet.cell(row, place)) == folded(one) for place, one in names):
                raise RowError(row, "the header is repeated here. Remove it.")
    else:
        blank = np.isnan(values)
    for row in np.flatnonzero(blank)[:1]:
        cause = "so the row has no label. If it holds units, totals or notes, remove it."
        refuse_cell(name, cells, row, cause)

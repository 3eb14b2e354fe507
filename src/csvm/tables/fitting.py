"""Learning an encoding from a table's training rows."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from csvm.base.errors import CsvmError, RowError, warn
from csvm.base.parallel import thread_map
from csvm.rows import SparseRows
from csvm.tables import kinds
from csvm.tables.classes import Classes
from csvm.tables.encoder import Layout
from csvm.tables.encoding import CATEGORY, NUMBER, Encoding, Field
from csvm.tables.sheet import Sheet
from csvm.tables.spelling import level_of, shown
from csvm.tables.survey import Column, Source, Survey

_ADVICE = " Correct it, or name the column in --categories or --ignore."
_FRAME_ADVICE = ' Correct it, or convert the column with astype("category").'
_TARGET_ADVICE = " A regression predicts numbers: correct it, remove the row, or leave out -s."
_CLASS_ADVICE = " Correct it, remove the row, or if it is a class, add the label to --categories."
_DISTINCT_IN_IDS = 0.95


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    label: str = ""
    id: str = ""
    ignored: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    regression: bool = False

    @property
    def names(self) -> list[str]:
        return [name for name in (self.label, self.id, *self.ignored, *self.categories) if name]


@dataclass(eq=False)
class Fitted:
    encoding: Encoding
    row_count: int
    classes: Classes | None  # If the labels are not numbers.
    blanks: dict[str, int]  # How many each field has.
    # About how many levels each category has whose levels did not fit. It holds only a sample.
    crowded: dict[str, int]


class Fitting:
    """Fits an encoding to all of a table's blocks, and then encodes each of them.

    Fields are in order of name, so that the order of the columns cannot change a model.
    A `RowError` has the row's line for its number.
    """

    def __init__(self, source: Source, roles: Roles, from_file: bool = True) -> None:
        with closing(source.blocks()) as blocks:
            first = next(blocks)
        header, label, used = first.header, *_positions(first, roles)
        if from_file and kinds.is_row(header.names):
            warn(
                f"the header of {header.source} is mostly numbers. If it is a row, add names above."
            )
        self._label, self._forced = label, set(header.positions(roles.categories))
        advice = _ADVICE if from_file else _FRAME_ADVICE
        columns = {
            at: Column(Field(header.names[at], CATEGORY), at == label, at in self._forced, advice)
            for at in (used if label is None else [*used, label])
        }
        if label is not None:
            columns[label].advice = _TARGET_ADVICE if roles.regression else _CLASS_ADVICE
            if roles.regression:
                columns[label].field.kind, columns[label].fixed = NUMBER, True
        self._plain = {at for at in columns if not (at in self._forced or first.columns[at].kind)}
        self._survey = survey = Survey(source, first, columns, from_file)
        del first
        survey.run()
        for at in columns:
            self._refuse_units(at)
        survey.refuse_rows()

        blanks = dict(zip(used, thread_map(self._settle, used), strict=True))
        self._kept = kept = [at for at in used if blanks[at] < survey.rows]
        for at in used:
            _warn_of_look_alikes(columns[at], survey.rows, blanks[at] > survey.rows, from_file)
        if not kept:
            raise CsvmError(f"{header.source} has no column to learn from.")
        label_name = "" if label is None else header.names[label]
        id_name = header.names[header.positions([roles.id])[0]] if roles.id else ""
        fields = tuple(columns[at].field for at in kept)
        encoding = Encoding(fields, label_name, id_name, header.separator)
        by_name = {header.names[at]: blanks[at] for at in kept}
        self.fitted = Fitted(encoding, survey.rows, None, by_name, {})
        for at, column in columns.items():
            if (texts := column.texts) and column.field.kind == CATEGORY:
                if not texts.is_whole and (at == label or at in kept):
                    self.fitted.crowded[column.field.name] = texts.distinct()
                if at == label:
                    self.fitted.classes = Classes.fit(texts.texts, texts.counts.tolist())
            column.texts = column.numbers = None

    def encode(self, sheet: Sheet) -> tuple[SparseRows, np.ndarray | None]:
        """A block's raw rows, and its labels if there are any."""
        values, label = self._survey.values(sheet), self._label
        by_field = {place: values[at] for place, at in enumerate(self._kept) if at in values}
        cells = [sheet.columns[at] for at in self._kept]
        rows = Layout.of(self.fitted.encoding).rows(cells, by_field, len(sheet))
        if label is None:
            return rows, None
        classes = self.fitted.classes
        return rows, classes.numbers(sheet.columns[label]) if classes else values[label] + 0.0

    def _refuse_units(self, at: int) -> None:
        column = self._survey.columns[at]
        if column.texts and at in self._plain and (found := kinds.with_unit(column.texts.texts)):
            text, unit = found
            raise RowError(
                self._survey.line_of(at, text),
                f"column {shown(column.field.name)} has {shown(text)}, a number with a unit. "
                f"Take {shown(unit)} out of the cells.{column.advice}",
            )

    def _settle(self, at: int) -> int:
        """Returns the number of blanks, or more than there are rows if the cells are ids."""
        column, rows = self._survey.columns[at], self._survey.rows
        if numbers := column.numbers:
            column.field.median, column.field.marks_blanks = numbers.median(), numbers.blanks > 0
            return numbers.blanks
        assert column.texts
        may_be_ids = at in self._plain and rows >= kinds.LEAST_IDS
        if may_be_ids and column.texts.distinct() > _DISTINCT_IN_IDS * rows:
            return rows + 1
        levels = list(map(level_of, column.texts.texts))
        column.field.levels = "\n".join(sorted(set(levels)))
        return int(column.texts.counts[[not level for level in levels]].sum())


def _positions(sheet: Sheet, roles: Roles) -> tuple[int | None, list[int]]:
    """Of the label, and of the features."""
    header = sheet.header
    header.positions(roles.names)
    label = header.find(roles.label) if roles.label else None
    aside = set(header.positions([name for name in (roles.id, *roles.ignored) if name]))
    if label in aside:
        raise CsvmError(f"{shown(roles.label)} is the label, so --id and --ignore cannot name it.")
    used = []
    for at, name in enumerate(header.names):
        if not header.key(name) and not header.exact:
            if not sheet.columns[at].empty().all():
                warn(f"column {at + 1} of {header.source} has no name, and is left out.")
        elif header.find(name) not in (label, *aside):
            used.append(at)
    return label, sorted(used, key=lambda at: header.key(header.names[at]))


def _warn_of_look_alikes(column: Column, rows: int, left_out: bool, from_file: bool) -> None:
    field, numbers, name = column.field, column.numbers, shown(column.field.name)
    way_out = "Name it in --id or --ignore." if from_file else "Drop it, or make it the index."
    if left_out:
        warn(f"column {name} differs in nearly every row, like an id, and is left out. {way_out}")
    elif kinds.has_totals(field.levels):
        warn(f"column {name} marks some rows as totals, and they are used like any other.")
    elif field.kind != NUMBER or numbers is None:
        return
    elif kinds.are_serial_dates(numbers.head):
        warn(
            f"column {name} is used as a number, but may be a spreadsheet's dates, saved as counts "
            "of days. If so, format it as dates."
        )
    elif kinds.numbers_rows(field.name, numbers, rows):
        warn(f"column {name} looks like row ids, and is used as a number. {way_out}")

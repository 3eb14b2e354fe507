"""Learning an encoding from a table's training rows."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, RowError, warn
from csvm.base.parallel import thread_map
from csvm.rows import SparseRows
from csvm.tables import kinds
from csvm.tables.cells import Cells
from csvm.tables.classes import Classes
from csvm.tables.encoder import Layout
from csvm.tables.encoding import CATEGORY, NUMBER, Encoding, Field
from csvm.tables.sheet import Sheet
from csvm.tables.spelling import folded, level_of, shown
from csvm.tables.values import ValueReader, refuse_cell

_ADVICE = " Correct it, or name the column in --categories or --ignore."
_FRAME_ADVICE = ' Correct it, or convert the column with astype("category").'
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


class Fitted(NamedTuple):
    encoding: Encoding
    rows: SparseRows
    labels: np.ndarray | None  # float64 (rows,)
    classes: Classes | None  # If the labels are not numbers.
    blanks: dict[str, int]  # How many each field has.


def fit_encoding(sheet: Sheet, roles: Roles, from_file: bool = True) -> Fitted:
    """Fields are in order of name, so that the order of the columns cannot change a model."""
    header, columns = sheet.header, sheet.columns
    advice = _ADVICE if from_file else _FRAME_ADVICE
    label, used = _positions(sheet, roles)
    if from_file:
        kinds.refuse_total(sheet, lambda at, text: _repeats(columns[at], text))
    forced = set(header.positions(roles.categories))

    def field_at(at: int) -> Field:
        name = header.names[at]
        if at == label and roles.regression:
            return Field(name, NUMBER)
        kind = CATEGORY if at in forced else kinds.kind_of(name, columns[at], advice)
        named = at == label and (kind != NUMBER or _has_leading_zeros(columns[at]))
        return Field(name, CATEGORY if named else kind)

    places = used if label is None else [*used, label]
    columns[0].parse_together([columns[at] for at in places if at not in forced])
    fields = dict(zip(places, thread_map(field_at, places), strict=True))
    valued = [at for at in places if fields[at].kind != CATEGORY]
    reader = ValueReader([fields[at] for at in valued], header.separator, advice)
    values = dict(zip(valued, reader.read([columns[at] for at in valued], len(sheet)), strict=True))
    for place, at in enumerate(valued):
        fields[at].convention = reader.convention_of(place)
    if from_file:
        kinds.refuse_sums([values[at] for at in valued if fields[at].kind == NUMBER])
    labels, classes = (None, None) if label is None else _labels(sheet, label, values.get(label))

    def settle(at: int) -> int:
        if at in values:
            return _settle_values(fields[at], values[at])
        return _settle_levels(fields[at], columns[at], may_be_ids=at not in forced)

    blanks = dict(zip(used, thread_map(settle, used), strict=True))
    kept = [at for at in used if blanks[at] < len(sheet)]
    for at in used:
        _warn_of_look_alikes(fields[at], values.get(at), blanks[at] > len(sheet), from_file)
    if not kept:
        raise CsvmError(f"{header.source} has no column to learn from.")
    label_name = "" if label is None else header.names[label]
    id_name = header.names[header.positions([roles.id])[0]] if roles.id else ""
    encoding = Encoding(tuple(fields[at] for at in kept), label_name, id_name, header.separator)
    by_field = {place: values[at] for place, at in enumerate(kept) if at in values}
    rows = Layout(encoding).rows([columns[at] for at in kept], by_field, len(sheet))
    return Fitted(encoding, rows, labels, classes, {fields[at].name: blanks[at] for at in kept})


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


def _repeats(cells: Cells, text: str) -> bool:
    texts, codes = cells.distinct
    return bool(np.count_nonzero(codes == texts.index(text)) > 1)


def _has_leading_zeros(cells: Cells) -> bool:
    """Such labels are codes, and must come back as they were written."""
    texts = cells.distinct.texts
    return all(map(str.isdecimal, texts)) and any(re.match(r"0\d", text) for text in texts)


def _labels(sheet: Sheet, at: int, values: np.ndarray | None) -> tuple[np.ndarray, Classes | None]:
    name, cells, classes = sheet.header.names[at], sheet.columns[at], None
    if values is None:
        classes = Classes.fit(cells)
        values = classes.numbers(cells)
        header = list(map(folded, sheet.header.names))
        for row in np.flatnonzero(values == classes.find(name))[:1]:
            if all(folded(sheet.cell(row, at)) == name for at, name in enumerate(header)):
                raise RowError(row, "the header is repeated here. Remove it.")
    for row in np.flatnonzero(np.isnan(values))[:1]:
        cause = "so the row has no label. If it holds units, totals or notes, remove it."
        refuse_cell(name, cells, row, cause)
    return values + 0.0, classes


def _settle_values(field: Field, values: np.ndarray) -> int:
    """Returns the number of blanks."""
    present = values[~np.isnan(values)]
    if len(present):  # The lower median is a value that occurs: a flag stays 0 or 1.
        middle = (len(present) - 1) // 2
        field.median = float(np.partition(present, middle)[middle]) + 0.0
    field.marks_blanks = len(present) < len(values)
    return len(values) - len(present)


def _settle_levels(field: Field, cells: Cells, may_be_ids: bool) -> int:
    """Returns the number of blanks, or more than there are rows if the cells are ids."""
    texts, codes = cells.distinct
    counts = np.bincount(codes, minlength=len(texts))
    enough = may_be_ids and not cells.kind and len(codes) >= kinds.LEAST_IDS
    if enough and np.count_nonzero(counts) > _DISTINCT_IN_IDS * len(codes):
        return len(codes) + 1
    occurring = np.flatnonzero(counts)
    levels = [level_of(texts[at]) for at in occurring.tolist()]
    field.levels = "\n".join(sorted(set(levels)))
    return int(counts[occurring][[not level for level in levels]].sum())


def _warn_of_look_alikes(
    field: Field, values: np.ndarray | None, left_out: bool, from_file: bool
) -> None:
    name = shown(field.name)
    way_out = "Name it in --id or --ignore." if from_file else "Drop it, or make it the index."
    if left_out:
        warn(f"column {name} differs in nearly every row, like an id, and is left out. {way_out}")
    elif kinds.has_totals(field.levels):
        warn(f"column {name} marks some rows as totals, and they are used like any other.")
    elif field.kind != NUMBER or values is None:
        return
    elif kinds.are_serial_dates(values):
        warn(
            f"column {name} is used as a number, but may be a spreadsheet's dates, saved as counts "
            "of days. If so, format it as dates."
        )
    elif kinds.numbers_rows(field.name, values):
        warn(f"column {name} looks like row ids, and is used as a number. {way_out}")

"""Deciding what a column holds, and noticing columns and rows that are not data."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from csvm.base.errors import RowError
from csvm.tables.cells import Cells
from csvm.tables.encoding import CATEGORY, DATE, FLAG, NUMBER
from csvm.tables.sheet import Sheet
from csvm.tables.spelling import CURRENCY, INVALID, are_flags, folded, level_of, shown
from csvm.tables.summaries import Numbers
from csvm.tables.values import READINGS, refuse_cell

LEAST_IDS = 50
"""Fewer rows may all differ by chance."""
_SAMPLE = 2000
_MOST_WITH_UNITS = 20  # So few, such as "36 months" and "60 months", do well as categories.
_SERIAL_DATES = (25_569, 51_136)  # 1970 to 2040
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\d\s.,][^\d]{0,11})|([a-z]{1,3}\W{0,2})[\d,]+[.,]\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr)\.?$|^unnamed)|[a-z]I[Dd]$")
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|sum|summe|gesamt|average|mean):?")


def kind_of(cells: Cells) -> str:
    """Numbers, if half of the cells or of the distinct values are; and likewise dates.

    So a word among numbers is refused when they are read, and does not make a category.
    """
    if cells.kind:
        return cells.kind
    for kind in (NUMBER, DATE):
        if cells.parsed(kind):
            return kind
    texts, codes = cells.distinct
    return kind_among(texts, np.bincount(codes, minlength=len(texts)))


def kind_among(texts: list[str], counts: np.ndarray) -> str:
    levels = {level_of(text) for text in texts[:_SAMPLE]} - {""}
    if len(texts) <= _SAMPLE and are_flags(levels):
        return FLAG
    # The commonest texts stand for the cells, and a spread of them all for the distinct values.
    common = np.argsort(-counts, kind="stable")[:_SAMPLE]
    spread = np.arange(0, len(texts), len(texts) // _SAMPLE + 1)
    for kind in (NUMBER, DATE):
        for sample, weights in ((common, counts[common]), (spread, counts[spread] > 0)):
            if _mostly(READINGS[kind], [texts[at] for at in sample], weights):
                return kind
    return CATEGORY


def _mostly(readings: Callable, texts: list[str], weights: np.ndarray) -> bool:
    best = np.array([min(readings(text)) for text in texts])
    valid, invalid = weights[np.isfinite(best)].sum(), weights[best == INVALID].sum()
    return bool(valid and valid >= invalid)


def currency_of(name: str, cells: Cells, earlier: str) -> str:
    """The column's sign, which `earlier` blocks may have shown. A second is refused."""
    texts, codes = cells.distinct
    signs = list(dict.fromkeys(CURRENCY.findall("".join([earlier, *texts]))))
    for sign in signs[1:2]:
        row = np.array([sign in text for text in texts])[codes].argmax()
        refuse_cell(name, cells, int(row), f"and other rows are in {signs[0]}. Use one currency.")
    return "".join(signs)


def with_unit(texts: list[str]) -> tuple[str, str] | None:
    """If most distinct texts are numbers with one unit, such a text and the unit."""
    sample = texts[:: len(texts) // _SAMPLE + 1]
    matches = {text: _WITH_UNIT.fullmatch(folded(text)) for text in sample}
    units = Counter(match[1] or match[2] for match in matches.values() if match)
    for unit, count in units.most_common(1):
        if count > max(_MOST_WITH_UNITS, len(sample) / 2):
            return next(text for text, match in matches.items() if match), unit.strip()
    return None


def numbers_rows(name: str, numbers: Numbers, rows: int) -> bool:
    """Whether these are whole numbers that all differ, and are named or spaced as ids are."""
    head, values = numbers.head, numbers.sample
    if rows < LEAST_IDS or numbers.blanks or (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    gaps = np.diff(np.sort(values))
    in_order, consecutive = (np.diff(values) > 0).all(), np.median(gaps) <= rows / len(values)
    return bool(gaps.min() >= 1 and (_ID_NAME.search(name) or in_order or consecutive))


def are_serial_dates(values: np.ndarray) -> bool:
    """Whether these look like a spreadsheet's dates that have lost their format."""
    sample = values[:_SAMPLE][~np.isnan(values[:_SAMPLE])]
    within = (sample >= _SERIAL_DATES[0]) & (sample <= _SERIAL_DATES[1]) & (sample % 1 == 0)
    # Round sums of money lie in that range too.
    return bool(within.all() and len(np.unique(sample[sample % 10 != 0])) > _MOST_WITH_UNITS)


def is_row(names: list[str]) -> bool:
    """Whether a header is mostly numbers, and not in order, as years or wavelengths would be."""
    values = np.array([min(READINGS[NUMBER](name)) for name in names])
    steps = np.diff(values := values[np.isfinite(values)])
    in_order = (steps == 1).all() or (len(steps) > 1 and (steps == steps[0]).all() and steps[0])
    in_order = in_order or (len(steps) > 4 and abs(np.sign(steps).sum()) == len(steps))
    return 2 * len(values) > len(names) and not in_order


def refuse_total(sheet: Sheet, is_usual: Callable[[int, str], bool]) -> None:
    """Refuse a last row that opens with a word such as Total, unless its column often does."""
    last = len(sheet) - 1
    for position in range(len(sheet.columns)):
        if (text := sheet.cell(last, position)).strip():
            if _TOTAL.fullmatch(folded(text)) and not is_usual(position, text):
                raise RowError(last, f"{shown(text)} marks a row of totals. Remove it.")
            return


def has_totals(levels: str) -> bool:
    return bool(re.search(r"^(grand |sub[ -]?)?totals?:?$", levels, re.MULTILINE))

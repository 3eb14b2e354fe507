"""Writing columns as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

_FORMULA = re.compile(
    r"(?![+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\Z)(\s*[=+@-].|[\t\r])", re.S
)
# A spreadsheet may split on a semicolon or a tab, whatever the file's separator is.
_SPECIAL = re.compile('[",;\t\r\n]')
_ANY_TO_CHANGE = re.compile(r'[",;\t\r\n]|\0\s*[=+@-]')


class Column(NamedTuple):
    name: str
    values: np.ndarray | list[str]  # (rows,): numbers, or the user's own text
    form: str = "%g"  # Of numbers.


def cell(text: str) -> str:
    """An apostrophe keeps a formula from running. A signed number is left as it is."""
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _SPECIAL.search(text) else text


def _cells(texts: list[str]) -> list[str]:
    if not _ANY_TO_CHANGE.search("\0" + "\0".join(texts)):
        return texts
    changed = {text: cell(text) for text in set(texts)}
    return [changed[text] for text in texts]


def header_line(columns: Sequence[Column], separator: str) -> bytes:
    return (separator.join(cell(column.name) for column in columns) + "\n").encode(errors="replace")


def lines(columns: Sequence[Column], separator: str) -> bytes:
    forms = ["%s" if isinstance(column.values, list) else column.form for column in columns]
    cells = [
        _cells(values) if isinstance(values, list) else values.tolist() for _, values, _ in columns
    ]
    template = (separator.join(forms) + "\n") * len(cells[0])
    return (template % tuple(chain.from_iterable(zip(*cells, strict=True)))).encode(
        errors="replace"
    )

"""Refusals and warnings. Their text is one line, written for the user."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np


class CsvmError(ValueError):
    """Input or options that csvm cannot work with."""


class RowError(CsvmError):
    """A refusal of one row, counted from 0. Whoever knows the file turns it into a line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(int(row), cause)
        self.row = int(row)
        self.cause = cause

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


class TooLarge(CsvmError):
    """A refusal for lack of memory. A command that lacks the options in `way_out` rewords it."""

    def __init__(self, cause: str, way_out: str) -> None:
        super().__init__(cause, way_out)
        self.cause, self.way_out = cause, way_out

    def __str__(self) -> str:
        return f"{self.cause} {self.way_out}"


class CsvmWarning(UserWarning):
    """The result is usable, but may not be what was wanted."""


_muted = ContextVar("muted", default=False)


def warn(message: str) -> None:
    if not _muted.get():
        warnings.warn(message, CsvmWarning, stacklevel=2)


@contextmanager
def muted() -> Iterator[None]:
    """Drop the warnings of a fit that the user will never get, such as a search's trial."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def rows_numbered(numbers: np.ndarray | range) -> Iterator[None]:
    """Report a refused row of a subset under its number in the whole."""
    try:
        yield
    except RowError as error:
        raise RowError(numbers[error.row], error.cause) from None

"""One column's cells, as a reader found them. No reader decides what text means."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from csvm.base.errors import CsvmError
from csvm.tables.encoding import CATEGORY, DATE, FLAG
from csvm.tables.spelling import text_of

MICROSECONDS_A_DAY = 86_400_000_000
FILLER = " \t\n\xa0-"  # A row of only these is empty.


class Distinct(NamedTuple):
    texts: list[str]
    codes: np.ndarray  # (rows,): positions in `texts`


class Parsed(NamedTuple):
    values: np.ndarray  # float64 (rows,), NaN for a blank
    convention: int | None = None  # The only reading that some cell allows.


class Cells(ABC):
    kind: str | None = None
    """The type that the source declares, if it has types."""

    @abstractmethod
    def texts(self) -> list[str]:
        """Each cell as written."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Cells: ...

    @cached_property
    def distinct(self) -> Distinct:
        code_of: dict[str, int] = {}
        codes = [code_of.setdefault(text, len(code_of)) for text in self.texts()]
        return Distinct(list(code_of), np.array(codes, np.intp))

    def parsed(self, kind: str) -> Parsed | None:
        """The values, if they can be had at once. Otherwise each distinct text is read."""
        return None

    @staticmethod
    def parse_together(columns: Sequence[Cells]) -> None:
        """Prepare `parsed` for columns that are likely to be numbers, if that saves time."""
        return None

    def text_bytes(self) -> int:
        """How much text is held."""
        return 0

    def empty(self) -> np.ndarray:
        """Which cells hold nothing but white space and dashes."""
        return np.array([not text.strip(FILLER) for text in self.texts()], bool)


class Texts(Cells):
    def __init__(self, texts: list[str]) -> None:
        self._texts = texts

    def texts(self) -> list[str]:
        return self._texts

    def text_bytes(self) -> int:
        return sum(map(len, self._texts))

    def take(self, rows: np.ndarray) -> Texts:
        return Texts([self._texts[row] for row in rows.tolist()])


class Coded(Cells):
    """Text whose source has already found the distinct values."""

    def __init__(self, distinct: Distinct, categorical: bool = False) -> None:
        self.distinct, self.kind = distinct, CATEGORY if categorical else None

    def texts(self) -> list[str]:
        return [self.distinct.texts[code] for code in self.distinct.codes.tolist()]

    def take(self, rows: np.ndarray) -> Coded:
        return Coded(Distinct(self.distinct.texts, self.distinct.codes[rows]), bool(self.kind))


class Typed(Coded):
    """Numbers, flags or days since 1970, with NaN for a blank."""

    def __init__(self, values: np.ndarray, kind: str) -> None:
        self.values, self.kind = values, kind

    @cached_property
    def distinct(self) -> Distinct:
        values, codes = np.unique(self.values, return_inverse=True)
        if self.kind == DATE:
            moments = np.rint(values * MICROSECONDS_A_DAY).astype("M8[us]")
            texts = np.datetime_as_string(moments, "auto").tolist()
            return Distinct(["" if text == "NaT" else text for text in texts], codes)
        if self.kind == FLAG:
            return Distinct(
                [{0: "False", 1: "True"}.get(one, "") for one in values.tolist()], codes
            )
        return Distinct(list(map(text_of, values.tolist())), codes)

    def take(self, rows: np.ndarray) -> Typed:
        return Typed(self.values[rows], str(self.kind))

    def parsed(self, kind: str) -> Parsed | None:
        if (kind == DATE) != (self.kind == DATE) or (kind == FLAG and self.kind != FLAG):
            return None
        values = self.values.astype(np.float64, copy=False)
        return None if np.isinf(values).any() else Parsed(values)

    def empty(self) -> np.ndarray:
        return np.isnan(self.values)


class Unreadable(Cells):
    """A column of lists, say, which is refused only if it is used."""

    def __init__(self, cause: str) -> None:
        self.cause = cause

    def texts(self) -> list[str]:
        raise CsvmError(self.cause)

    def take(self, rows: np.ndarray) -> Cells:
        return self

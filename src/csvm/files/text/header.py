"""The keyword lines that open LIBSVM's and LIBLINEAR's text models, in any order."""

from collections.abc import Collection
from typing import Any, BinaryIO

import numpy as np

from csvm.base.errors import CsvmError
from csvm.files.faults import quoted
from csvm.files.printing import exact_lines
from csvm.files.text.numbers import NumberLines, words_of
from csvm.rows import SparseRows

_KEYWORDS = (
    "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB "
    "prob_density_marks nr_sv solver_type nr_feature bias"
)
_MARKERS = ("SV", "w")
_SATURATED = {"inf": "1e300", "-inf": "-1e300", "infinity": "1e300", "-infinity": "-1e300"}


class Header:
    """Counts in it are only ever compared with what the file holds, and never size an array."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._text = NumberLines(stream, name)
        self._lines: dict[str, tuple[int, bytes]] = {}  # As words, a long rho is six times larger.
        while True:
            first, *words = self._text.take().split(maxsplit=1) or [b""]
            keyword = first.decode("latin-1")
            if keyword == "w" and words:  # The weights start on the marker's own line.
                self._text.put_back(words[0])
                return
            if keyword in _MARKERS and not words:
                return
            if keyword == "coef":  # ThunderSVM's weights, which the support vectors imply.
                if not words:
                    self._text.take()
                continue
            if keyword in self._lines:
                raise self._text.fault(f"{keyword} is repeated")
            if keyword and keyword not in _KEYWORDS.split():
                raise self._text.fault(f"unknown text in model file: {quoted(keyword)}")
            if keyword:
                self._lines[keyword] = self._text.line, b"".join(words)

    def __contains__(self, keyword: str) -> bool:
        return keyword in self._lines

    def fault(self, keyword: str, cause: str) -> CsvmError:
        return self._text.fault(f"{keyword} {cause}", self._line(keyword)[0])

    def _line(self, keyword: str) -> tuple[int, list[str]]:
        if keyword not in self:
            raise self._text.fault(f"the model's header ends without a {keyword} line")
        line, text = self._lines[keyword]
        return line, words_of(text)

    def choice(self, keyword: str, choices: Collection[str]) -> str:
        word = " ".join(self._line(keyword)[1])
        if word not in choices:
            raise self.fault(keyword, f"{quoted(word)} is unknown")
        return word

    def numbers(self, keyword: str, count: int, saturating: bool = False) -> np.ndarray:
        """`saturating` reads an infinity as a number that outweighs every other."""
        line, words = self._line(keyword)
        if saturating:
            words = [_SATURATED.get(word.lower(), word) for word in words]
        if len(words) != count:
            raise self.fault(keyword, f"should have {count} values, and has {len(words)}")
        return self._text.numbers(words, count, line)

    def number(self, keyword: str) -> float:
        return float(self.numbers(keyword, 1)[0])

    def wholes(self, keyword: str, count: int, lowest: int = 0) -> np.ndarray:
        values = self.numbers(keyword, count)
        if ((values != np.rint(values)) | (values < lowest) | (values >= 2**31)).any():
            raise self.fault(keyword, f"takes whole numbers from {lowest} to {2**31 - 1}")
        return values.astype(np.int64)

    def whole(self, keyword: str, lowest: int = 0) -> int:
        return int(self.wholes(keyword, 1, lowest)[0])

    def labels(self) -> np.ndarray:
        return self.wholes("label", self.whole("nr_class", 1), -(2**31)).astype(float)

    def weights(self, keyword: str, rows: int, columns: int) -> np.ndarray:
        """The table that follows the header and that `keyword` promises, on lines of any length."""
        numbers = self._text.all_numbers()
        self._check_count(keyword, rows * columns, len(numbers), "weights")
        return numbers.reshape(rows, columns)

    def vectors(self, keyword: str, rows: int, columns: int) -> tuple[np.ndarray, SparseRows]:
        """Likewise, lines of `columns` coefficients and then a support vector."""
        numbers, sparse = self._text.rest(columns, entries=True)
        self._check_count(keyword, rows, len(numbers), "rows")
        return numbers, sparse

    def _check_count(self, keyword: str, promised: int, found: int, what: str) -> None:
        if found != promised:
            cause = f"calls for {promised} {what}, and the model has {found}: it is damaged"
            raise self.fault(keyword, cause + (" or cut short" if found < promised else ""))


def header_text(lines: dict[str, Any], marker: str) -> bytes:
    """Each keyword with its word or numbers, except those whose value is None."""
    text = b""
    for keyword, value in lines.items():
        if isinstance(value, str):
            text += f"{keyword} {value}\n".encode()
        elif value is not None:
            text += f"{keyword} ".encode() + exact_lines(np.reshape(value, (1, -1)))
    return text.replace(b" \n", b"\n") + f"{marker}\n".encode()

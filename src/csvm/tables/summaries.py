"""What is remembered of a column whose cells pass by a block at a time."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count

import numpy as np

from csvm.base.errors import RowError
from csvm.tables.cells import Cells
from csvm.tables.spelling import BLANKS

_HEAD = 2000
_COMMONEST, _SAMPLED_TEXTS = 1000, 1 << 14
_BYTES_A_TEXT = 150  # Its place in a dictionary, as a count and later as a level.


class TextCounts:
    """How often each text occurs, in order of first appearance.

    Once thinned, it follows only the commonest texts, and a sample of the others by their hash
    (Gibbons 2001, "Distinct sampling for highly-accurate answers to distinct values queries").
    """

    def __init__(self) -> None:
        self.texts, self.counts = list[str](), np.zeros(0, np.int64)
        self.size = 0  # In bytes, until it is thinned.
        self._places: dict[str, int] = {}  # Not made for the first block, which may be the last.
        self._share, self._followed = 1.0, set[str]()

    @property
    def is_whole(self) -> bool:
        return not self._followed

    def add(self, cells: Cells) -> None:
        texts, codes = cells.distinct
        counts, before = np.bincount(codes, minlength=len(texts)), len(self.texts)
        if not (
            kept := counts > 0 if self.is_whole else (counts > 0) & self._in_sample(texts)
        ).all():
            texts, counts = list(compress(texts, kept)), counts[kept]
        if not before:
            self.texts, self.counts = list(texts), counts
        else:
            places = self._places = self._places or dict(zip(self.texts, count()))
            found = np.array([places.setdefault(text, len(places)) for text in texts], np.intp)
            self.texts += compress(texts, found >= before)
            self.counts = np.append(self.counts, np.zeros(len(places) - before, np.int64))
            self.counts[found] += counts
        self.size += sum(map(len, self.texts[before:])) * 2 + _BYTES_A_TEXT * (
            len(self.texts) - before
        )
        if not self.is_whole:
            self.thin()

    def thin(self) -> None:
        if self.is_whole:
            commonest = np.argsort(-self.counts, kind="stable")[:_COMMONEST]
            self._followed = {self.texts[at] for at in commonest.tolist()}
            self._followed.update(BLANKS, map(str.upper, BLANKS), ["NaN"])
        while len(self.texts) > _SAMPLED_TEXTS:
            self._share /= 2
            kept, self._places = self._in_sample(self.texts), {}
            self.texts, self.counts = list(compress(self.texts, kept)), self.counts[kept]
        self.size = 0

    def _in_sample(self, texts: list[str]) -> np.ndarray:
        hashes = np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.int64, len(texts))
        followed = np.fromiter(map(self._followed.__contains__, texts), bool, len(texts))
        return followed | (scattered(hashes) < self._share)

    def distinct(self) -> int:
        """How many texts there are, or an estimate to about 1% once thinned."""
        followed = len(self._followed.intersection(self.texts)) if self._followed else 0
        return followed + round((len(self.texts) - followed) / self._share)


def scattered(numbers: np.ndarray) -> np.ndarray:
    """A fixed random number in [0, 1) for each whole number, by SplitMix64's multipliers."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits >> np.uint64(11)) / 2.0**53


class Numbers:
    """A column's blanks, sum and largest value, and `most` of its values, or all, in file order."""

    def __init__(self, most: int | None) -> None:
        self.most, self.blanks, self.nonzero, self.total = most, 0, 0, 0.0
        self.head, self.sample = np.zeros(0), np.zeros(0)
        self._keys, self._cut = np.zeros(0), 1.0
        self.largest, self.largest_line = 0.0, 0
        self.beside_largest = 0  # How many numbers in that line are above a half.

    def add(self, values: np.ndarray, keys: np.ndarray | None) -> None:
        """`keys` rank the rows for the sample. Without them, this is the only block."""
        self.head = np.concatenate([self.head, values[: _HEAD - len(self.head)]])
        present = ~np.isnan(values)
        self.blanks += len(values) - int(np.count_nonzero(present))
        if keys is None:
            self.sample = values[present] if self.blanks else values
            return
        kept = np.flatnonzero(present & (keys < self._cut))
        self.sample = np.concatenate([self.sample, values[kept]])
        self._keys = np.concatenate([self._keys, keys[kept]])
        if self.most and len(self.sample) > self.most:
            self._cut = np.partition(self._keys, self.most)[self.most]
            stays = self._keys < self._cut
            self.sample, self._keys = self.sample[stays], self._keys[stays]

    def median(self) -> float:
        """The lower one, which is a value that occurs: a flag stays 0 or 1."""
        middle = (len(self.sample) - 1) // 2
        return float(np.partition(self.sample, middle)[middle]) + 0.0 if len(self.sample) else 0.0


def add_sums(columns: Sequence[Numbers], values: Sequence[np.ndarray], lines: np.ndarray) -> None:
    large, risen = np.zeros(len(lines), np.int32), []
    for column, one in zip(columns, values, strict=True):
        present = np.where(np.isnan(one), 0, one) if column.blanks else one
        sizes = abs(present)
        large += sizes > 0.5
        column.nonzero += int(np.count_nonzero(sizes > 0))
        with np.errstate(all="ignore"):
            column.total += float(present.sum())
        if sizes[row := sizes.argmax()] > abs(column.largest):
            column.largest, column.largest_line = float(present[row]), int(lines[row])
            risen.append((column, row))
    for column, row in risen:
        column.beside_largest = int(large[row])


def refuse_sums(columns: Sequence[Numbers]) -> None:
    """Refuse a line in which most numbers are the sum of the others, whatever it is called."""
    sums = Counter(
        (one.largest_line, one.beside_largest)
        for one in columns
        if abs(one.largest) > 0.5
        and one.nonzero > 10
        and math.isclose(one.largest, one.total - one.largest, rel_tol=1e-9, abs_tol=0.0051)
    )
    for (line, large), found in sums.most_common(1):
        if 2 * found >= large:
            raise RowError(line, "this is a row of totals of the other rows. Remove it.")

"""Classes that have names, and the numbers that stand for them."""

from collections import Counter, defaultdict

import numpy as np

from csvm.tables.cells import Cells
from csvm.tables.spelling import FLAGS, are_flags, level_of


class Classes:
    """A name that training never saw gets the next number."""

    def __init__(self, names: dict[float, str]) -> None:
        self.names, self._next = names, max(names, default=-1) + 1
        self.sizes: list[int] = []  # Each one's rows, if it was fitted.
        self._exact = {name: number for number, name in names.items()}
        self._number_of = {level_of(name): number for number, name in names.items()}
        if sorted(FLAGS.get(level, -1) for level in self._number_of) in ([0], [1], [0, 1]):
            by_truth = {FLAGS[level]: number for level, number in self._number_of.items()}
            self._number_of = {level: by_truth[it] for level, it in FLAGS.items() if it in by_truth}

    @classmethod
    def fit(cls, texts: list[str], counts: list[int]) -> Classes:
        """Numbered from 0 in sorted order, and each named by its commonest spelling."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        levels = list(map(level_of, texts))
        flags = are_flags(set(levels) - {""})
        for text, level, count in zip(texts, levels, counts, strict=True):
            if level:
                spellings[str(FLAGS[level]) if flags else level][text.strip()] += count
        names = (spellings[level].most_common(1)[0][0] for level in sorted(spellings))
        classes = cls({float(number): name for number, name in enumerate(names)})
        classes.sizes = [spellings[level].total() for level in sorted(spellings)]
        return classes

    def find(self, text: str) -> float | None:
        return self._exact.get(text, self._number_of.get(level_of(text)))

    def numbers(self, cells: Cells) -> np.ndarray:
        """float64 (rows,), with NaN for a blank."""
        texts, codes = cells.distinct
        return np.array([self._number(text) for text in texts], np.float64)[codes]

    def _number(self, text: str) -> float:
        if (number := self.find(text)) is None:
            if not (level := level_of(text)):
                return np.nan
            number = self._number_of[level] = self._next
            self.names[number], self._next = text.strip(), number + 1
        return number

"""What each cut of a ranking would get right and wrong: ROC and precision-recall curves."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """For each distinct score, from the highest down, the rows that score at least that."""

    scores: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None
    ) -> Curve:
        """Each argument is (rows,). The figures below need weight on both sides."""
        distinct, ranks = np.unique(-scores, return_inverse=True)
        weights = np.ones(len(scores)) if weights is None else weights
        sums = (np.bincount(ranks, weights * side).cumsum() for side in (positive, ~positive))
        return cls(-distinct, *sums)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_positives / self.false_positives[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / (self.true_positives + self.false_positives)

    def score(self, name: str) -> float:
        """auc or average-precision."""
        if name == "average-precision":
            return float(np.diff(self.recall, prepend=0) @ self.precision)
        heights = self.recall - np.diff(self.recall, prepend=0) / 2
        return float(np.diff(self.false_positive_rate, prepend=0) @ heights)

    def at_each_cut(self, name: str) -> np.ndarray:
        """f1 or balanced-accuracy."""
        if name == "f1":
            claimed = self.true_positives + self.false_positives
            return 2 * self.true_positives / (claimed + self.true_positives[-1])
        return (self.recall + 1 - self.false_positive_rate) / 2

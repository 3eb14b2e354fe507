"""Scores of predictions against the truth, gathered block by block."""

import math
import sys
from collections import Counter

import numpy as np

from csvm.base.errors import CsvmError

LOWER_IS_BETTER = ("log-loss", "mse", "mae")
_SMALLEST_PROBABILITY = 1e-15


def check_score(name: str, regression: bool) -> None:
    """Refuse a --score that is for the other task."""
    if (name in ("mse", "mae", "r2")) != regression:
        choices = (
            "mse, mae or r2" if regression else "accuracy, balanced-accuracy, f1, auc or log-loss"
        )
        task = "regression" if regression else "classification"
        raise CsvmError(f"--score {name} does not apply to {task}. Use {choices}.")


def accuracy(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The share of the rows, or of their weight, whose label is predicted. Labels may be text."""
    return float(np.average(truth == predicted, weights=weights))


class RegressionTally:
    """Sums about the first row's values and in the largest's unit, so that no digits are lost."""

    def __init__(self) -> None:
        self.count, self._weight = 0, 0.0
        self._origin, self._unit = np.zeros((2, 1)), sys.float_info.min
        self._sums, self._products, self._errors = np.zeros(2), np.zeros((2, 2)), np.zeros(2)

    def add(self, truth: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Take in a block. Each argument is (rows,)."""
        weights = np.ones(len(truth)) if weights is None else weights
        pairs = np.stack([truth, values])
        if not self.count:
            self._origin = pairs[:, :1].copy()
        self._widen_unit(float(abs(pairs).max()))
        pairs = pairs / self._unit
        errors = pairs[0] - pairs[1]
        pairs -= self._origin / self._unit
        self.count += len(truth)
        self._weight += float(weights.sum())
        self._sums += pairs @ weights
        self._products += (pairs * weights) @ pairs.T
        self._errors += abs(errors) @ weights, np.square(errors) @ weights

    def _widen_unit(self, size: float) -> None:
        """Units are powers of two, so dividing by them is exact."""
        if size > 2 * self._unit:
            unit = math.ldexp(0.5, math.frexp(size)[1])
            ratio, self._unit = self._unit / unit, unit
            self._sums *= ratio
            self._products *= ratio**2
            self._errors *= ratio, ratio**2

    @property
    def _scatter(self) -> np.ndarray:
        return self._products - np.outer(self._sums, self._sums) / self._weight

    @property
    def squared_correlation(self) -> float:
        """Pearson's r^2, as LIBSVM prints it; 0 if either side is constant."""
        (truth, shared), (_, predicted) = self._scatter
        return float(shared / truth * shared / predicted) if truth > 0 and predicted > 0 else 0.0

    def score(self, name: str) -> float:
        """mse, mae, or r2: the share of the targets' variance that is explained."""
        absolute, squared = self._errors.tolist()
        if name == "r2":
            variation = float(self._scatter[0, 0])
            return 1 - squared / variation if variation > 0 else float(squared == 0)
        return (squared * self._unit if name == "mse" else absolute) / self._weight * self._unit


class ClassTally:
    """The confusion matrix, and what auc and log-loss need besides."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.confusion: Counter[tuple[float, float]] = Counter()  # (truth, prediction): rows
        self.count = self.correct = 0
        self._log_loss = 0.0
        self._ranked: list[tuple[np.ndarray, np.ndarray]] = []

    def add(
        self,
        truth: np.ndarray,
        values: np.ndarray,
        class_scores: np.ndarray | None = None,
        probabilities: np.ndarray | None = None,
    ) -> None:
        """`class_scores` are kept, for auc; columns follow `labels`."""
        right = truth == values
        self.count += len(truth)
        self.correct += int(np.count_nonzero(right))
        labels, counts = np.unique(truth[right], return_counts=True)
        self.confusion.update(
            {(it, it): n for it, n in zip(labels.tolist(), counts.tolist(), strict=True)}
        )
        self.confusion.update(zip(truth[~right].tolist(), values[~right].tolist(), strict=True))
        if class_scores is not None:
            self._ranked.append((truth, class_scores))
        if probabilities is not None:
            of_truth = (probabilities * (truth[:, None] == self.labels)).sum(axis=1)
            self._log_loss -= np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)).sum()

    def per_class(self) -> dict[float, dict[str, float]]:
        """Precision, recall, f1 and rows of each label that is true or predicted somewhere."""
        rows: Counter[float] = Counter()
        claimed: Counter[float] = Counter()
        for (truth, value), count in self.confusion.items():
            rows[truth] += count
            claimed[value] += count
        return {
            label: {
                "precision": self.confusion[label, label] / max(claimed[label], 1),
                "recall": self.confusion[label, label] / max(rows[label], 1),
                "f1": 2 * self.confusion[label, label] / (rows[label] + claimed[label]),
                "rows": rows[label],
            }
            for label in sorted({*rows, *claimed})
        }

    def score(self, name: str) -> float:
        """f1 is the larger label's if there are two, and otherwise the mean over classes."""
        if name == "accuracy":
            truth, predicted = np.array(list(self.confusion)).T
            return accuracy(truth, predicted, np.array(list(self.confusion.values())))
        if name == "log-loss":
            return float(self._log_loss / self.count)
        if name == "auc":
            return self._auc()
        classes = self.per_class()
        if name == "balanced-accuracy":
            return float(np.mean([one["recall"] for one in classes.values() if one["rows"]]))
        if len(self.labels) == 2:
            return classes.get(float(self.labels.max()), {"f1": 0.0})["f1"]
        return float(np.mean([one["f1"] for one in classes.values()]))

    def _auc(self) -> float:
        """The mean over classes of the chance that a member outscores a non-member."""
        truth, scores = (np.concatenate(part) for part in zip(*self._ranked, strict=True))
        areas = []
        for label, column in zip(self.labels, scores.T, strict=True):
            members, rest = column[truth == label], np.sort(column[truth != label])
            if len(members) and len(rest):
                below = np.searchsorted(rest, members) + np.searchsorted(rest, members, "right")
                areas.append(below.mean() / (2 * len(rest)))
        if not areas:
            raise CsvmError("--score auc needs rows of at least two classes.")
        return math.fsum(areas) / len(areas)

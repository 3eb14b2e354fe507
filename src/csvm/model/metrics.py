"""Scores of predictions against the truth, gathered block by block."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.model.curves import Curve

CLASS_SCORES = (
    "accuracy", "balanced-accuracy", "f1", "auc", "average-precision", "log-loss", "brier",
)  # fmt: skip
REGRESSION_SCORES = ("mse", "mae", "r2")
OF_RANKS = frozenset({"auc", "average-precision"})  # These need decision values,
OF_PROBABILITIES = frozenset({"log-loss", "brier"})  # and these probabilities.
LOWER_IS_BETTER = ("log-loss", "brier", "mse", "mae")
_SMALLEST_PROBABILITY = 1e-15
_FEW_ROWS = 64  # So few are quicker counted one by one than sorted.


def check_score(name: str, regression: bool) -> None:
    """Refuse a --score that is for the other task."""
    *some, last = choices = REGRESSION_SCORES if regression else CLASS_SCORES
    if name not in choices:
        task = "regression" if regression else "classification"
        raise CsvmError(
            f"--score {name} does not apply to {task}. Use {', '.join(some)} or {last}."
        )


def accuracy(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The share of the rows, or of their weight, whose label is predicted. Labels may be text."""
    return float(np.average(truth == predicted, weights=weights))


def warn_of_other_labels(rows: Mapping[Any, int], classes: Sequence[Any]) -> None:
    """If the true labels, with these numbers of rows, seem to be coded unlike the model's.

    One label throughout is only a placeholder.
    """
    total, known = sum(rows.values()), set(classes)
    strange = {label: count for label, count in rows.items() if label not in known}
    absent = [label for label in classes if label not in rows]
    if len(rows) > 1 and absent and total >= 20 and 4 * (count := sum(strange.values())) > total:
        warn(
            f"{count} of {total} rows have a label that the model lacks, such as "
            f"{max(strange, key=strange.__getitem__)!r}, and none has {absent[0]!r}. "
            "They count as wrong. Are the labels coded as in training?"
        )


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


class Coverage:
    """How many targets lie within their intervals."""

    def __init__(self) -> None:
        self.count = self.inside = 0

    def add(self, truth: np.ndarray, ends: np.ndarray) -> None:
        """`ends` is (rows, 2). A target of NaN is not counted."""
        self.count += int(np.count_nonzero(~np.isnan(truth)))
        self.inside += int(np.count_nonzero((ends[:, 0] <= truth) & (truth <= ends[:, 1])))

    @property
    def share(self) -> float:
        return self.inside / self.count


class ClassTally:
    """The confusion matrix, and what the scores of ranks and of probabilities need besides."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.confusion: Counter[tuple[float, float]] = Counter()  # (truth, prediction): rows
        self.count = self.correct = 0
        self._losses = dict.fromkeys(OF_PROBABILITIES, 0.0)
        self._ranked: list[tuple[np.ndarray, np.ndarray]] = []

    def add(
        self,
        truth: np.ndarray,
        values: np.ndarray,
        class_scores: np.ndarray | None = None,
        probabilities: np.ndarray | None = None,
    ) -> None:
        """`class_scores` are kept, to be ranked; columns follow `labels`."""
        right = truth == values
        self.count += len(truth)
        self.correct += int(np.count_nonzero(right))
        singly = slice(None) if len(truth) < _FEW_ROWS else ~right
        if len(truth) >= _FEW_ROWS:
            labels, counts = np.unique(truth[right], return_counts=True)
            for label, count in zip(labels.tolist(), counts.tolist(), strict=True):
                self.confusion[label, label] += count
        self.confusion.update(zip(truth[singly].tolist(), values[singly].tolist(), strict=True))
        if class_scores is not None:
            self._ranked.append((truth, class_scores))
        if probabilities is not None:
            of_truth = (probabilities * (truth[:, None] == self.labels)).sum(axis=1)
            self._losses["log-loss"] -= np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)).sum()
            squares = (np.square(probabilities).sum(axis=1) - 2 * of_truth + 1).clip(0)
            self._losses["brier"] += squares.sum() / (2 if len(self.labels) == 2 else 1)

    def matrix(self, labels: list[float]) -> list[list[int]]:
        """A row for each true label, and a column for each predicted one."""
        return [[self.confusion.get((truth, value), 0) for value in labels] for truth in labels]

    def confusions(self) -> list[tuple[float, float, int]]:
        """Each mistake's true label, predicted label and rows, the commonest first."""
        wrong = [(*pair, count) for pair, count in self.confusion.items() if pair[0] != pair[1]]
        return sorted(wrong, key=lambda one: (-one[2], one))

    def true_rows(self) -> Counter[float]:
        """How many rows have each true label."""
        rows: Counter[float] = Counter()
        for (truth, _), count in self.confusion.items():
            rows[truth] += count
        return rows

    def per_class(self) -> dict[float, dict[str, float]]:
        """Precision, recall, f1 and rows of each label that is true or predicted somewhere."""
        rows, claimed = self.true_rows(), Counter[float]()
        for (_, value), count in self.confusion.items():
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
        if name in OF_PROBABILITIES:
            return float(self._losses[name] / self.count)
        if name in OF_RANKS:
            return self._area(name)
        classes = self.per_class()
        if name == "balanced-accuracy":
            return float(np.mean([one["recall"] for one in classes.values() if one["rows"]]))
        if len(self.labels) == 2:
            return classes.get(float(self.labels.max()), {"f1": 0.0})["f1"]
        return float(np.mean([one["f1"] for one in classes.values()]))

    def curves(self) -> Iterator[tuple[float, Curve]]:
        """Each class against the rest, if both have rows. Of two classes, only the larger label."""
        truth, scores = (np.concatenate(part) for part in zip(*self._ranked, strict=True))
        for label, column in zip(self.labels.tolist(), scores.T, strict=True):
            wanted = len(self.labels) != 2 or label == self.labels.max()
            if wanted and 0 < np.count_nonzero(members := truth == label) < len(truth):
                yield label, Curve.of(column, members)

    def _area(self, name: str) -> float:
        if not (areas := [curve.score(name) for _, curve in self.curves()]):
            raise CsvmError(f"--score {name} needs rows of at least two classes.")
        return math.fsum(areas) / len(areas)

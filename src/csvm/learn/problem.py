"""What a learner is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from csvm.base.errors import warn
from csvm.features.scaling.dense import tail_length
from csvm.model.model import CLASSIFY
from csvm.rows import Rows

_OUTLIER_SPANS = 1000


@dataclass(eq=False)
class Problem:
    """Rows with their targets. Rows are raw until a learner maps them."""

    task: str
    rows: Rows
    targets: np.ndarray  # float64 (rows,): labels as written, or values to regress
    row_weights: np.ndarray  # float64 (rows,)
    labels: np.ndarray  # as in `Model`
    classes: np.ndarray  # int64 (rows,): positions in `labels`; zeros unless classifying
    class_weights: np.ndarray  # float64, one for each label; a single 1 unless classifying
    groups: np.ndarray | None = None  # int64 (rows,): rows that validation keeps together

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def has_one_class(self) -> bool:
        return self.task == CLASSIFY and len(self.labels) == 1

    @property
    def weighted_classes(self) -> np.ndarray:
        """For each class, whether any of its rows has weight."""
        return np.bincount(self.classes, self.weights, len(self.class_weights)) > 0

    @property
    def has_weightless_class(self) -> bool:
        return self.task == CLASSIFY and not self.weighted_classes.all()

    @property
    def weights(self) -> np.ndarray:
        """What multiplies C for each row."""
        return self.row_weights * self.class_weights[self.classes]

    @cached_property
    def winsorised_targets(self) -> np.ndarray:
        """With outliers moved to the usual range's end. They would swamp a squared loss."""
        counted = self.targets[self.row_weights > 0]
        if not (tail := tail_length(len(counted))):
            return self.targets
        low, high = np.partition(counted, [tail, -1 - tail])[[tail, -1 - tail]].tolist()
        reach = _OUTLIER_SPANS * (high - low) or np.inf
        outliers = (self.targets < low - reach) | (self.targets > high + reach)
        return np.where(outliers, self.targets.clip(low, high), self.targets)

    @cached_property
    def target_moments(self) -> tuple[float, float]:
        """The winsorised targets' mean and standard deviation."""
        return moments(self.winsorised_targets, self.row_weights)

    @property
    def outliers(self) -> np.ndarray:
        """The rows with a weight whose targets winsorising moves."""
        return np.flatnonzero((self.winsorised_targets != self.targets) & (self.row_weights > 0))

    def warn_of_outliers(self) -> None:
        for row in (outliers := self.outliers)[:1]:
            others = f", and {len(outliers) - 1} more likewise" if len(outliers) > 1 else ""
            warn(
                f"the target {self.targets[row]:g} is far beyond nearly all others, and is fitted "
                f"as {self.winsorised_targets[row]:g}{others}. If it is real, take logarithms."
            )

    @property
    def target_deviation(self) -> float:
        return self.target_moments[1]

    def part(self, chosen: slice | np.ndarray) -> "Problem":
        """The chosen rows, with all the labels whether or not they still occur."""
        return Problem(
            self.task, self.rows[chosen], self.targets[chosen], self.row_weights[chosen],
            self.labels, self.classes[chosen], self.class_weights,
            None if self.groups is None else self.groups[chosen],
        )  # fmt: skip

    def subset(self, chosen: np.ndarray) -> "Problem":
        """The chosen rows. Classes that remain keep their order."""
        part = self.part(chosen)
        if self.task == CLASSIFY:
            present = np.bincount(part.classes, minlength=len(self.labels)) > 0
            part.classes = (np.cumsum(present) - 1)[part.classes]
            part.labels, part.class_weights = self.labels[present], self.class_weights[present]
        return part


def moments(targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation; if that is nil, the targets' size."""
    size = float(abs(targets).max()) or 1.0  # Their squares could overflow.
    targets = targets / size
    mean = np.average(targets, weights=weights)
    deviation = np.sqrt(np.average(np.square(targets - mean), weights=weights))
    return float(mean * size), float(deviation * size if deviation > 1e-15 else size)


class HeldOutScores(NamedTuple):
    """Some of a problem's rows, with all its labels, scored by fits that never saw them."""

    problem: Problem
    scores: np.ndarray  # (rows, outputs), as the model would give them

"""What a learner is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from csvm.base.errors import warn
from csvm.features.columns import Columns
from csvm.features.scaling.dense import tail_length
from csvm.model.model import CLASSIFY
from csvm.rows import Rows

if TYPE_CHECKING:
    from csvm.base.blocks.lazy import Blocks

_OUTLIER_SPANS = 1000


class Winsoriser(NamedTuple):
    """Moves targets that are far outside the usual range to its end."""

    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def fit(cls, targets: np.ndarray) -> Winsoriser:
        if not (tail := tail_length(len(targets))):
            return cls()
        return cls(*np.partition(targets, [tail, -1 - tail])[[tail, -1 - tail]].tolist())

    def __call__(self, targets: np.ndarray) -> np.ndarray:
        reach = _OUTLIER_SPANS * (self.high - self.low) or np.inf
        outliers = (targets < self.low - reach) | (targets > self.high + reach)
        return np.where(outliers, targets.clip(self.low, self.high), targets)


@dataclass(eq=False)
class Problem:
    """Rows with their targets. Rows are raw until a learner maps them.

    Rows that do not fit in memory are the `whole`, and the other fields are then a sample of it.
    Steps are fitted to the sample, and the solver takes the whole.
    """

    task: str
    rows: Rows
    targets: np.ndarray  # float64 (rows,): labels as written, or values to regress
    row_weights: np.ndarray  # float64 (rows,)
    labels: np.ndarray  # as in `Model`
    classes: np.ndarray  # int64 (rows,): positions in `labels`; zeros unless classifying
    class_weights: np.ndarray  # float64, one for each label; a single 1 unless classifying
    groups: np.ndarray | None = None  # int64 (rows,): rows that validation keeps together
    whole: Blocks[Problem] | None = None
    raw_columns: Columns | None = None  # The whole's, until it is mapped.

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def size(self) -> int:
        """The number of rows, in memory or not."""
        return self.whole.rows if self.whole else len(self)

    @property
    def share(self) -> float:
        """Of the rows, those in memory."""
        return len(self) / self.size

    @property
    def nbytes(self) -> int:
        """Of the rows in memory, with their targets, classes, weights and lines."""
        return self.rows.nbytes + 40 * len(self)

    def columns(self) -> Columns:
        """Those that any row uses, in memory or not."""
        if not self.whole:
            return Columns.fit(self.rows)
        return self.raw_columns or reduce(Columns.joined, self.whole.map(Problem.columns))

    def each(self, change: Callable[[Problem], Problem]) -> Problem:
        """With the same change to the rows in memory and to each block. It must pickle."""
        changed = change(replace(self, whole=None, raw_columns=None))
        return replace(changed, whole=self.whole and self.whole.map(change))

    def then(self, apply: Callable[[Rows], Rows]) -> Problem:
        """With all the rows mapped."""
        return self.each(partial(mapped, apply))

    def retargeted(self, change: Callable[[np.ndarray], np.ndarray]) -> Problem:
        """With all the targets changed."""
        return replace(self.each(partial(_retargeted, change)), raw_columns=self.raw_columns)

    def as_sample_of(self, whole: Blocks[Problem] | None, columns: Columns | None) -> Problem:
        """The blocks take this problem's classes, and their rows of any other get no weight."""
        if whole and self.task == CLASSIFY:
            whole = whole.map(partial(_classed, self.labels, self.class_weights))
        return replace(self, whole=whole, raw_columns=columns)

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
    def winsoriser(self) -> Winsoriser:
        return Winsoriser.fit(self.targets[self.row_weights > 0])

    @cached_property
    def winsorised_targets(self) -> np.ndarray:
        """With outliers moved to the usual range's end. They would swamp a squared loss."""
        return self.winsoriser(self.targets)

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
            others = ", and any others likewise" if self.whole else others
            warn(
                f"the target {self.targets[row]:g} is far beyond nearly all others, and is fitted "
                f"as {self.winsorised_targets[row]:g}{others}. If it is real, take logarithms."
            )

    @property
    def target_deviation(self) -> float:
        return self.target_moments[1]

    def part(self, chosen: slice | np.ndarray) -> Problem:
        """The chosen rows alone, with all the labels whether or not they still occur."""
        return Problem(
            self.task, self.rows[chosen], self.targets[chosen], self.row_weights[chosen],
            self.labels, self.classes[chosen], self.class_weights,
            None if self.groups is None else self.groups[chosen],
        )  # fmt: skip

    def subset(self, chosen: slice | np.ndarray) -> Problem:
        """The chosen rows alone. Classes that remain keep their order."""
        part = self.part(chosen)
        if self.task == CLASSIFY:
            present = np.bincount(part.classes, minlength=len(self.labels)) > 0
            part.classes = (np.cumsum(present) - 1)[part.classes]
            part.labels, part.class_weights = self.labels[present], self.class_weights[present]
        return part


def mapped(apply: Callable[[Rows], Rows], problem: Problem) -> Problem:
    return replace(problem, rows=apply(problem.rows))


def reweighted(weigh: Callable[[Rows], np.ndarray], problem: Problem) -> Problem:
    return replace(problem, row_weights=weigh(problem.rows) * problem.row_weights)


def _retargeted(change: Callable[[np.ndarray], np.ndarray], problem: Problem) -> Problem:
    return replace(problem, targets=change(problem.targets))


def _classed(labels: np.ndarray, class_weights: np.ndarray, block: Problem) -> Problem:
    order = np.argsort(labels)
    classes = order[labels[order].searchsorted(block.targets).clip(max=len(labels) - 1)]
    weights = block.row_weights * (labels[classes] == block.targets)
    return replace(
        block, row_weights=weights, labels=labels, classes=classes, class_weights=class_weights
    )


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

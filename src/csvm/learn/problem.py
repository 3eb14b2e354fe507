"""What a learner is given, and what it hands back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from csvm.base.errors import CsvmError, RowError, warn
from csvm.features.scaling.dense import tail_length
from csvm.features.step import Step
from csvm.learn.options import DEFAULT, MAP, PAPER, Options, mode_of, spell
from csvm.model.calibration import Calibration
from csvm.model.machine import Machine
from csvm.model.metrics import check_score
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS
from csvm.rows import Rows

MOST_CLASSES = 100_000
_SUSPICIOUS_CLASSES, _SUSPICIOUS_ROWS_EACH = 1000, 10
_WILD_SPANS = 1000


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
    def weights(self) -> np.ndarray:
        """What multiplies C for each row."""
        return self.row_weights * self.class_weights[self.classes]

    @cached_property
    def tame_targets(self) -> np.ndarray:
        """With wild ones moved to the usual range's end. They would swamp a squared loss."""
        counted = self.targets[self.row_weights > 0]
        if not (tail := tail_length(len(counted))):
            return self.targets
        low, high = np.partition(counted, [tail, -1 - tail])[[tail, -1 - tail]].tolist()
        reach = _WILD_SPANS * (high - low) or np.inf
        wild = (self.targets < low - reach) | (self.targets > high + reach)
        return np.where(wild, self.targets.clip(low, high), self.targets)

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


@dataclass(eq=False)
class Fit:
    """A learner's result. `options` has every choice filled in, and reproduces it."""

    steps: tuple[Step, ...]
    machine: Machine
    options: Options
    log: list[str] = field(default_factory=list)  # The lines that the original program prints.
    calibration: Calibration | None = None  # If the learner has its own way to -b 1.


def task_of(options: Options) -> str:
    if options.liblinear:
        return REGRESS if options.svm_type in (11, 12, 13) else CLASSIFY
    return {2: ONE_CLASS, 3: REGRESS, 4: REGRESS}.get(options.svm_type or 0, CLASSIFY)


def pose(
    rows: Rows,
    targets: np.ndarray,
    options: Options,
    row_weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Problem:
    """Check the labels against the task, order the classes and weight them."""
    task = task_of(options)
    if options.metric:
        check_score(options.metric, task == REGRESS)
        if options.metric == "log-loss" and not options.probability:
            raise CsvmError("--score log-loss needs probabilities. Add -b 1.")
    row_weights = np.ones(len(targets)) if row_weights is None else row_weights
    if task == CLASSIFY:
        labels, classes = _ordered_classes(targets, options)
        class_weights = _class_weights(labels, np.bincount(classes, row_weights), options)
        if len(labels) == 1:
            warn(f"training data in only one class: the model always predicts {labels[0]:.0f}.")
    else:
        if options.balanced:
            raise CsvmError(f"--balanced weights classes, and {task} has none.")
        labels = np.array([1.0, -1.0] if task == ONE_CLASS else [])
        classes, class_weights = np.zeros(len(targets), np.int64), np.ones(1)
    problem = Problem(task, rows, targets, row_weights, labels, classes, class_weights, groups)
    with np.errstate(all="ignore"):
        total, row_total = problem.weights.sum(), row_weights.sum()
    if not np.isfinite([total, row_total]).all():
        raise CsvmError("the weights are too large to add up. Lower those of -W or -w.")
    if total == 0:
        raise CsvmError("every row has weight zero, so there is nothing to learn from.")
    if task == REGRESS and mode_of(options) in (DEFAULT, PAPER, MAP):
        _warn_of_wild_targets(problem)
    return problem


def _warn_of_wild_targets(problem: Problem) -> None:
    wild = np.flatnonzero((problem.tame_targets != problem.targets) & (problem.row_weights > 0))
    for row in wild[:1]:
        others = f", and {len(wild) - 1} more likewise" if len(wild) > 1 else ""
        warn(
            f"the target {problem.targets[row]:g} is far beyond nearly all others, and is fitted "
            f"as {problem.tame_targets[row]:g}{others}. If it is real, take logarithms."
        )


def look_like_targets(labels: int, rows: int) -> bool:
    """Whole-number labels that are many, and mostly rare, are a regression's."""
    return labels > _SUSPICIOUS_CLASSES and rows < _SUSPICIOUS_ROWS_EACH * labels


def _ordered_classes(targets: np.ndarray, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """LIBSVM's order: by first appearance, but 1 before -1 when those are the only two."""
    regression = f"For regression, use -s {11 if options.liblinear else 3}."
    for row in np.flatnonzero((targets != np.rint(targets)) | (abs(targets + 0.5) > 2**31))[:1]:
        cause = f"the class label {spell(targets[row])} is not a 32-bit whole number. {regression}"
        raise RowError(row, cause)
    lowest = targets.min()
    if targets.max() - lowest < 1 << 16:  # The usual case needs no sort.
        codes = (targets - lowest).astype(np.int64)
        values = lowest + np.arange(codes.max() + 1)
    else:
        values, codes = np.unique(targets, return_inverse=True)
    first_rows = np.full(len(values), len(targets))
    np.minimum.at(first_rows, codes, np.arange(len(targets)))
    order = np.argsort(first_rows)[: np.count_nonzero(first_rows < len(targets))]
    if values[order].tolist() == [-1, 1]:
        order = order[::-1]
    count = len(order)
    if count > MOST_CLASSES:
        raise CsvmError(f"{count} classes are over the limit of {MOST_CLASSES}. {regression}")
    if look_like_targets(count, len(targets)) and options.svm_type is None:
        raise CsvmError(
            f"{count} distinct labels in {len(targets)} rows look like a regression target. "
            f"{regression} To classify anyway, write -s {int(options.liblinear)}."
        )
    positions = np.zeros(len(values), np.int64)
    positions[order] = np.arange(count)
    return values[order], positions[codes]


def _class_weights(labels: np.ndarray, sizes: np.ndarray, options: Options) -> np.ndarray:
    weights = np.ones(len(labels))
    if options.balanced:
        np.divide(sizes.sum() / np.count_nonzero(sizes), sizes, out=weights, where=sizes > 0)
    for label, weight in (options.class_weight or {}).items():
        if label not in labels:
            warn(f"class label {spell(label)} specified in weight is not found.")
        weights[labels == label] *= weight
    return weights

"""From rows, targets and options to a problem."""

from collections.abc import Mapping

import numpy as np

from csvm.base.errors import CsvmError, RowError, warn
from csvm.learn.learner import Learner
from csvm.learn.modes import learner_for
from csvm.learn.options import Options, spell
from csvm.learn.problem import Problem
from csvm.learn.quantity import FEWEST_LEVELS, is_quantity
from csvm.model.metrics import OF_PROBABILITIES, check_score
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS
from csvm.rows import Rows

MOST_CLASSES = 100_000


def check_metric(options: Options) -> None:
    """Refuse a --score or a --threshold that these options' models cannot be given."""
    learner = learner_for(options)
    if options.metric:
        check_score(options.metric, learner.task(options) == REGRESS)
    if options.metric in OF_PROBABILITIES and not learner.gives_probabilities(options):
        raise CsvmError(f"--score {options.metric} needs probabilities. Add -b 1.")
    if options.threshold and (task := learner.task(options)) != CLASSIFY:
        raise CsvmError(f"--threshold chooses between two classes, and {task} has none.")


def pose(
    rows: Rows,
    targets: np.ndarray,
    options: Options,
    row_weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    class_sizes: Mapping[float, float] | None = None,
) -> Problem:
    """Check the labels against the task, order the classes and weight them.

    If the rows are a sample, `class_sizes` has each label's weight among all the rows.
    """
    learner = learner_for(options)
    task = learner.task(options)
    check_metric(options)
    row_weights = np.ones(len(targets)) if row_weights is None else row_weights
    if task == CLASSIFY:
        labels, classes = _ordered_classes(rows, targets, options, learner, bool(class_sizes))
        sizes = np.bincount(classes, row_weights)
        if class_sizes:
            sizes = np.array([class_sizes[label] for label in labels.tolist()])
        class_weights = _class_weights(labels, sizes, options)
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
    if options.threshold and (count := np.count_nonzero(problem.weighted_classes)) != 2:
        raise CsvmError(f"--threshold needs two classes, and the rows have {count}.")
    if task == CLASSIFY and len(left := labels[problem.weighted_classes]) == 1:
        warn(f"training data in only one class: the model always predicts {left[0]:.0f}.")
    learner.check_problem(problem, options)
    return problem


def check_labels(targets: np.ndarray, options: Options, classes: int = 0) -> None:
    """Refuse what cannot be a class, or too many `classes`."""
    regression = f"For regression, use -s {learner_for(options).usual_svm_type(REGRESS)}."
    for row in np.flatnonzero((targets != np.rint(targets)) | (abs(targets + 0.5) > 2**31))[:1]:
        cause = f"the class label {spell(targets[row])} is not a 32-bit whole number. {regression}"
        raise RowError(row, cause)
    if classes > MOST_CLASSES:
        raise CsvmError(f"{classes} classes are over the limit of {MOST_CLASSES}. {regression}")


def _ordered_classes(
    rows: Rows, targets: np.ndarray, options: Options, learner: Learner, sampled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """LIBSVM's order: by first appearance, but 1 before -1 when those are the only two."""
    check_labels(targets, options)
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
    check_labels(targets[:0], options, count)
    if count >= FEWEST_LEVELS and options.svm_type is None and is_quantity(rows, targets):
        among = "" if sampled else f" in {len(targets)} rows"
        raise CsvmError(
            f"{count} distinct labels{among} look like a regression target. "
            f"For regression, use -s {learner.usual_svm_type(REGRESS)}. "
            f"To classify anyway, write -s {learner.usual_svm_type(CLASSIFY)}."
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

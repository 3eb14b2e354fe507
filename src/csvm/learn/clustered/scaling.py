"""The rows as the Clustered SVM takes them."""

from dataclasses import replace
from functools import partial

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.learn.distinct import distinct_rows
from csvm.learn.preprocess import for_a_line, holds_densely
from csvm.learn.problem import Problem, mapped, reweighted
from csvm.model.model import REGRESS
from csvm.rows import Rows

_OUTLIER_SPANS, _OUTLIER_WEIGHT = 1000, 0.01


def scaled(problem: Problem, seed: int, linear: bool = False) -> tuple[Step, Problem]:
    """The scaling, and the problem's distinct rows, scaled and in random order.

    `linear` says that the model will have no clusters.
    """
    chosen, row_weights = distinct_rows(problem, np.random.default_rng([seed, 1]))
    columns, whole = problem.columns(), problem.whole
    line = linear and problem.task == REGRESS
    step: DenseScaling | SparseScaling
    rows: Rows
    if holds_densely(problem.rows, len(columns)):
        require_memory(4 * len(chosen) * len(columns), "the scaled rows", "Use --liblinear.")
        regressed = problem.winsorised_targets if problem.task == REGRESS else None
        step = DenseScaling.fit(problem.rows, chosen, columns, True, regressed)
        rows = step.apply_to(problem.rows, chosen)
        if problem.task == REGRESS and not line:
            # Squashed, an outlier still sits in a far corner, where it would steer a squared loss.
            outliers = step.farthest(problem.rows)[chosen] > _OUTLIER_SPANS
            if outliers.mean() < 0.01:
                row_weights[outliers] *= _OUTLIER_WEIGHT
                whole = whole and whole.map(partial(reweighted, partial(_outlier_weights, step)))
    else:
        step, rows = SparseScaling.fit(
            problem.rows[chosen], columns, problem.task != REGRESS, problem.share
        )
    if line:
        step, trust = for_a_line(step, raw := problem.rows[chosen], warps=True)
        rows, row_weights = step.apply_all(raw), trust(raw) * row_weights
        whole = whole and whole.map(partial(reweighted, trust))
    groups = None if problem.groups is None else problem.groups[chosen]
    targets, classes = problem.targets[chosen], problem.classes[chosen]
    return step, replace(
        problem, rows=rows, targets=targets, row_weights=row_weights, classes=classes,
        groups=groups, whole=whole and whole.map(partial(mapped, step.apply_all)), raw_columns=None,
    )  # fmt: skip


def _outlier_weights(step: DenseScaling, rows: Rows) -> np.ndarray:
    return np.where(step.farthest(rows) > _OUTLIER_SPANS, _OUTLIER_WEIGHT, 1.0)

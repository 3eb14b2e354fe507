"""The rows as the Clustered SVM takes them."""

from dataclasses import replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.columns import Columns
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.learn.distinct import distinct_rows
from csvm.learn.preprocess import for_a_line, holds_densely
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
from csvm.rows import Rows

_OUTLIER_SPANS, _OUTLIER_WEIGHT = 1000, 0.01


def scaled(problem: Problem, seed: int, linear: bool = False) -> tuple[Step, Problem]:
    """The scaling, and the problem's distinct rows, scaled and in random order.

    `linear` says that the model will have no clusters.
    """
    chosen, row_weights = distinct_rows(problem, np.random.default_rng([seed, 1]))
    columns = Columns.fit(problem.rows)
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
            row_weights[outliers] *= _OUTLIER_WEIGHT if outliers.mean() < 0.01 else 1
    else:
        step, rows = SparseScaling.fit(problem.rows[chosen], columns, problem.task != REGRESS)
    if line:
        step, trust = for_a_line(step, raw := problem.rows[chosen], warps=True)
        rows, row_weights = step.apply_all(raw), trust * row_weights
    groups = None if problem.groups is None else problem.groups[chosen]
    targets, classes = problem.targets[chosen], problem.classes[chosen]
    return step, replace(
        problem, rows=rows, targets=targets, row_weights=row_weights, classes=classes, groups=groups
    )

"""The default model's scaling, which --scale also puts in front of any other."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.columns import Columns
from csvm.features.scaling import DenseScaling
from csvm.features.sparse_scaling import SparseScaling
from csvm.features.step import Step
from csvm.learn.distinct import distinct_rows
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
from csvm.rows import Rows

_ALWAYS_DENSE_WIDTH, _LEAST_DENSITY, _WIDE_DENSITY, _WIDE = 256, 0.02, 0.1, 2000


def holds_densely(rows: Rows, features: int) -> bool:
    """Whether centring, which fills in the zeros, is affordable."""
    if features <= _ALWAYS_DENSE_WIDTH:
        return True
    density = rows.count_nonzero() / (len(rows) * features)
    return density >= (_WIDE_DENSITY if features > _WIDE else _LEAST_DENSITY)


def scaled(problem: Problem, seed: int | None, unit: bool = True) -> tuple[Step, Problem]:
    """The scaling, and the problem's distinct rows, scaled and in random order.

    Dense rows get a mean squared norm of 1 if `unit`, and otherwise features from -1 to 1.
    """
    chosen, row_weights = distinct_rows(problem, np.random.default_rng([seed or 0, 1]))
    columns, regress = Columns.fit(problem.rows), problem.task == REGRESS
    step: Step
    rows: Rows
    if holds_densely(problem.rows, len(columns)):
        require_memory(4 * len(chosen) * len(columns), "the scaled rows", "Use --liblinear.")
        step = DenseScaling.fit(problem.rows, chosen, columns, regress, unit)
        rows = step.apply_to(problem.rows, chosen)
    else:
        step, rows = SparseScaling.fit(problem.rows[chosen], columns, not regress)
    groups = None if problem.groups is None else problem.groups[chosen]
    targets, classes = problem.targets[chosen], problem.classes[chosen]
    return step, replace(
        problem, rows=rows, targets=targets, row_weights=row_weights, classes=classes, groups=groups
    )

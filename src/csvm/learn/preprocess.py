"""The steps that come before a learner: hashing and scaling."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csvm.features.columns import Columns
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.learn.options import Options, seed_of
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
from csvm.rows import Rows

_ALWAYS_DENSE_WIDTH, _LEAST_DENSITY, _WIDE_DENSITY, _WIDE = 256, 0.02, 0.1, 2000


class Prepared(NamedTuple):
    """Fitted steps, the problem after them, and the options with what they decided."""

    steps: tuple[Step, ...]
    problem: Problem
    options: Options

    def then(self, step: Step) -> "Prepared":
        problem = replace(self.problem, rows=step.apply_all(self.problem.rows))
        return Prepared((*self.steps, step), problem, self.options)


def hashed_if_asked(prepared: Prepared) -> Prepared:
    if not prepared.options.hash_bits:
        return prepared
    from csvm.features.maps.hashing import Hashing

    return prepared.then(Hashing(prepared.options.hash_bits))


def scaled_if_asked(prepared: Prepared, keep_zeros_and_signs: bool = False) -> Prepared:
    """What --scale means: features from -1 to 1, or rows of length 1 if they are wide."""
    _, problem, options = prepared
    if not options.scale:
        return prepared
    rows, columns = problem.rows, Columns.fit(problem.rows)
    if keep_zeros_and_signs:
        return prepared.then(SparseScaling.to_unit_range(rows, columns))
    if not holds_densely(rows, len(columns)):
        return prepared.then(SparseScaling.fit(rows, columns, problem.task != REGRESS)[0])
    shuffled = np.random.default_rng([seed_of(options), 1]).permutation(len(rows))
    targets = problem.winsorised_targets if problem.task == REGRESS else None
    return prepared.then(DenseScaling.fit(rows, shuffled, columns, False, targets))


def holds_densely(rows: Rows, features: int) -> bool:
    """Whether centring, which fills in the zeros, is affordable."""
    if features <= _ALWAYS_DENSE_WIDTH:
        return True
    density = rows.count_nonzero() / (len(rows) * features)
    return density >= (_WIDE_DENSITY if features > _WIDE else _LEAST_DENSITY)

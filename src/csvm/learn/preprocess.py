"""The steps that come before a learner: hashing and scaling."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from csvm.features.columns import Columns
from csvm.features.scaling.dense import DenseScaling, usual_ranges
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.learn.options import Options, seed_of
from csvm.learn.problem import Problem, reweighted
from csvm.model.model import ONE_CLASS, REGRESS
from csvm.rows import Rows
lazy from csvm.features.maps.hashing import Hashing
lazy from csvm.features.scaling.affine import AffineScaling, about_zero, widened

_ALWAYS_DENSE_WIDTH, _LEAST_DENSITY, _WIDE_DENSITY, _WIDE = 256, 0.02, 0.1, 2000
_FAR_SPANS = 4.0


class Prepared(NamedTuple):
    """Fitted steps, the problem after them, and the options with what they decided."""

    steps: tuple[Step, ...]
    problem: Problem
    options: Options

    def then(self, step: Step) -> Prepared:
        return Prepared((*self.steps, step), self.problem.then(step.apply_all), self.options)


def hashed_if_asked(prepared: Prepared) -> Prepared:
    if not prepared.options.hash_bits:
        return prepared
    return prepared.then(Hashing(prepared.options.hash_bits))


def scaled_if_asked(
    prepared: Prepared, keep_zeros_and_signs: bool = False, linear: bool = False
) -> Prepared:
    """What --scale means: features from -1 to 1, or rows of length 1 if they are wide.

    `linear` says that the model will be linear in the scaled rows.
    """
    steps, problem, options = prepared
    if not options.scale:
        return prepared
    rows, columns = problem.rows, problem.columns()
    shuffled = np.random.default_rng([seed_of(options), 1]).permutation(len(rows))
    if problem.task == ONE_CLASS:
        centred = not (keep_zeros_and_signs or linear)
        return prepared.then(_showing_anomalies(rows, shuffled, columns, centred))
    if keep_zeros_and_signs:
        return prepared.then(SparseScaling.to_unit_range(rows, columns))
    step: DenseScaling | SparseScaling
    if holds_densely(rows, len(columns)):
        targets = problem.winsorised_targets if problem.task == REGRESS and not linear else None
        step = DenseScaling.fit(rows, shuffled, columns, False, targets)
    else:
        step = SparseScaling.fit(rows, columns, problem.task != REGRESS, problem.share)[0]
    if linear and problem.task == REGRESS:
        step, trust = for_a_line(step, rows, warps=False)
        problem = problem.each(partial(reweighted, trust))
    return Prepared(steps, problem, options).then(step)


def for_a_line(
    step: DenseScaling | SparseScaling, rows: Rows, warps: bool
) -> tuple[DenseScaling | SparseScaling, Callable[[Rows], np.ndarray]]:
    """A scaling under which a linear regression continues its line, and a weight for each row.

    Unsquashed, one far row could steer the fit. Its leverage grows with the square of its
    distance, so its weight falls faster than that. With `warps`, dense features keep theirs.
    """
    if isinstance(step, DenseScaling):
        straight = step.unsquashed(warps)
        return straight, partial(_trust, straight)
    return step.unsquashed(rows), partial(_trust, step)


def _trust(step: DenseScaling | SparseScaling, rows: Rows) -> np.ndarray:
    return np.clip(np.nan_to_num(step.farthest(rows)) / _FAR_SPANS, 1, 1e6) ** -4


def _showing_anomalies(rows: Rows, shuffled: np.ndarray, columns: Columns, centred: bool) -> Step:
    if not holds_densely(rows, len(columns)):
        usual = SparseScaling.fit(rows, columns, False)[0].unsquashed(rows)
        offsets = usual.offsets if centred and len(usual.offsets) else np.zeros(len(columns))
        return AffineScaling(columns, offsets, usual.gain * usual.factors)
    ranges = (widened if centred else about_zero)(*usual_ranges(rows, shuffled, columns))
    return AffineScaling.between(columns, *ranges)


def holds_densely(rows: Rows, features: int) -> bool:
    """Whether centring, which fills in the zeros, is affordable."""
    if features <= _ALWAYS_DENSE_WIDTH:
        return True
    density = rows.count_nonzero() / (len(rows) * features)
    return density >= (_WIDE_DENSITY if features > _WIDE else _LEAST_DENSITY)

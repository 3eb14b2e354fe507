"""Newton's method for Crammer and Singer's SVM, where the weights are few and descent crawls.

In the terms of `csvm.solvers.linear.crammer_singer`, let m_ic = [c != y_i] + w_c.x_i and
p_i = b_i / C_i. As in `csvm.solvers.linear.newton`, an augmented Lagrangian smooths the loss:

    max_c m_ic   becomes   the maximum, over the simplex, of  p.m_i - |p - p_i|^2 / (2 sharpness)

Once that is nearly minimised, p_i moves to the maximiser and the sharpness grows.
"""

import numpy as np

from csvm.base.parallel import checkpoint, spans
from csvm.features.step import rows_per_block
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.newton import MAX_STEPS, ROUNDING, Primal, exact_direction

_SHARPENING, _SHARPEST = 3.0, 1e5
_SMALLEST_GAP = 1e-9  # The sharpness magnifies rounding in the scores.
_SUFFICIENT, _HALVINGS = 0.1, 60  # Of Armijo's line search.


def finish_by_newton(
    design: Design,
    classes: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    duals: np.ndarray,
    tolerance: float,
) -> Primal:
    """Go on to a relative gap from `weights`, (classes, width + 1), and b, (rows, classes)."""
    own = classes[:, None] == np.arange(len(weights))
    centres, sharpness = duals / np.maximum(costs, 1e-300)[:, None], 1.0

    def smoothed(w: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
        margins = scores + ~own - scores[own][:, None]
        shares = _on_simplex(centres + sharpness * margins)
        losses = np.vecdot(shares, margins) - np.square(shares - centres).sum(1) / (2 * sharpness)
        return np.vdot(w, w) / 2 + costs @ losses, shares

    scores, stalled, converged, steps = design.dot(weights).T, False, False, 0
    while steps < MAX_STEPS:
        checkpoint()
        steps += 1
        value, shares = smoothed(weights, scores)
        gradient = weights - design.transposed_dot((costs[:, None] * (own - shares)).T)
        highest = (scores + ~own).max(axis=1)
        objective = np.vdot(weights, weights) / 2 + costs @ (highest - scores[own])
        smoothing_gap = costs @ (highest - np.vecdot(shares, scores + ~own))
        gap = 0.0 if stalled else np.vdot(gradient, gradient) / 2
        if converged := bool(gap + smoothing_gap <= max(tolerance, _SMALLEST_GAP) * objective):
            break
        if gap <= smoothing_gap:
            centres, sharpness, stalled = shares, min(_SHARPENING * sharpness, _SHARPEST), False
            continue
        gram = _gram(design, shares > 0, sharpness * costs)
        direction = exact_direction(gram, np.ones(len(gram)), gradient.ravel())
        slope, direction = direction @ gradient.ravel(), direction.reshape(weights.shape)
        changes, stalled = design.dot(direction).T, True
        for length in 0.5 ** np.arange(_HALVINGS if -slope > ROUNDING * objective else 0):
            moved = weights + length * direction, scores + length * changes
            if smoothed(*moved)[0] < value + _SUFFICIENT * length * slope:
                (weights, scores), stalled = moved, False
                break
    support = int(np.count_nonzero((shares * ~own).any(axis=1) * costs))
    return Primal(weights, objective, steps, support, converged)


def _on_simplex(points: np.ndarray) -> np.ndarray:
    """Each row's nearest point that is not negative and sums to 1 (Held et al., 1974)."""
    points = points - points.max(axis=1, keepdims=True)
    sums = np.cumsum(np.sort(points, axis=1)[:, ::-1], axis=1)
    thresholds = ((sums - 1) / np.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(points - thresholds, 0)


def _gram(design: Design, used: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """sum_i factors_i (diag(s) - s s' / |s|) (x) x_i x_i', where s marks row i's `used` classes."""
    count, width, sizes = used.shape[1], design.width, used.sum(axis=1)
    gram, curved = np.zeros((count * width, count * width)), np.flatnonzero((sizes > 1) * factors)
    for span in spans(len(curved), rows_per_block(count * width)):
        checkpoint()
        some = curved[span]
        rows = np.c_[design.rows[some].to_array(float), np.full(len(some), design.bias)]
        rows *= np.sqrt(factors[some])[:, None]
        means = (used[some] / np.sqrt(sizes[some, None]))[:, :, None] * rows[:, None]
        means = means.reshape(len(some), -1)
        gram -= means.T @ means
        for one in range(count):
            at, its = slice(one * width, (one + 1) * width), rows[used[some, one]]
            gram[at, at] += its.T @ its
    return gram

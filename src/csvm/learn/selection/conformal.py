"""Fitting a regression's intervals to its held-out residuals.

No residual is divided by a scale that was fitted to it: each fold of them has a forest grown on
the others, and the model keeps the mean of those forests (Vovk's cross-conformal method, 2015).
"""

import numpy as np

from csvm.features.columns import Columns
from csvm.features.trees import Grower, Shape, Trees
from csvm.learn.problem import HeldOutScores, Problem
from csvm.learn.selection.folds import choose_folds, others
from csvm.model.calibration.conformal import ConformalIntervals, tree_points

_FOLDS, _TREES = 4, 16
_MOST_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 20_000, 63, 2000
_LEAST_IN_LEAF, _MOST_LEAVES, _ROW_SHARE = 12.0, 96, 0.7
_PRIOR_ROWS = 0.3  # A leaf's scales are pulled to the overall ones, as if by so many rows.
_FARTHEST = 1e30  # In deviations of the target. The scales are float32.
_EXTREME_MISSES = 1.4  # The most that an extreme fifth is missed, in times the overall rate.
_LEAST_TAIL = (
    0.7  # The share of an end's misses that must stay, so that coverage stays near the level.
)
_SYMMETRY = 0.25  # The share of a residual that also counts towards the other side's scale.


def fit_intervals(
    evidence: HeldOutScores, seed: int, by_features: bool
) -> ConformalIntervals | None:
    """None if there are too few rows. Without `by_features`, only the prediction sets a width."""
    rng = np.random.default_rng([seed, 5])
    kept = rng.permutation(np.flatnonzero(evidence.problem.row_weights > 0))[:_MOST_ROWS]
    problem, (centre, unit) = evidence.problem.part(kept), evidence.problem.target_moments
    weights = problem.row_weights / problem.row_weights.max(initial=0)
    weights *= weights.sum() / (weights @ weights or 1)  # They add up to Kish's effective size.
    if weights.sum() < _FOLDS:
        return None
    if problem.groups is not None and not np.ptp(problem.groups):  # The held-out rows may be one.
        problem.groups = None
    with np.errstate(over="ignore"):
        pairs = np.array([evidence.scores[kept, 0], problem.targets]) / unit - centre / unit
    predictions, targets = pairs.clip(-_FARTHEST, _FARTHEST)
    residuals = targets - predictions
    columns = _commonest_columns(problem, _MOST_COLUMNS if by_features else 0)
    forests = _Forests(tree_points(columns, problem.rows, predictions), residuals, weights)

    folds, ratios, grown = choose_folds(problem, _FOLDS, seed), np.empty(len(kept)), []
    for number, fold in enumerate(folds):
        trees, scales = forests.grow(others(folds, number), rng)
        below, above = scales[trees.leaves(forests.points[fold])].mean(axis=1).T
        ratios[fold] = residuals[fold] / np.where(residuals[fold] < 0, below, above)
        grown.append((trees, scales))
    trees = Trees.joined([trees for trees, _ in grown])
    scales = np.vstack([scales for _, scales in grown])
    return ConformalIntervals(
        columns, centre, unit, trees, scales, *_quantiles(ratios, targets, weights)
    )


def _commonest_columns(problem: Problem, most: int) -> Columns:
    used, counts = np.unique(problem.rows[:2048].to_sparse().indices, return_counts=True)
    return Columns(np.sort(used[np.argsort(-counts, kind="stable")[:most]]))


def _quantiles(
    ratios: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Levels, and for each the ratios that leave equal tails out. No end passes the prediction.

    A new row is beyond the kth most extreme of n ratios with probability k / (n + 1). Where misses
    crowd into the top or bottom fifth of the targets, as a weak model's do, that end moves out.
    """
    count = int(weights.sum() + 1e-9)
    tails = np.arange(1, count // 2 + 1, count // _MOST_LEVELS // 2 + 1)[::-1]
    ends = []
    for sign in (-1, 1):
        order = np.argsort(-sign * ratios, kind="stable")
        beyond = weights[order].cumsum()
        extreme = sign * targets[order] >= np.quantile(sign * targets, 0.8)
        missed = (weights[order] * extreme).cumsum()
        usual, earliest = beyond.searchsorted([tails - 1e-6, _LEAST_TAIL * tails])
        fair = missed.searchsorted(_EXTREME_MISSES * 2 * tails / count * missed[-1])
        ends.append(sign * ratios[order[np.minimum(usual, np.maximum(fair, earliest))]])
    return (count + 1 - 2 * tails) / (count + 1), np.column_stack(ends).clip(0)


class _Forests:
    """Grows trees on the points' ranks, so that their random thresholds suit any distribution."""

    def __init__(self, points: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
        self.points, self.weights, self.ordered = points, weights, np.sort(points.T, axis=1)
        ranks = np.array(
            list(map(np.searchsorted, self.ordered, points.T, strict=False)), np.float32
        )
        # The prediction says the most, so it is tried more often.
        self.tried = np.r_[np.zeros(len(ranks) // 4, int), np.arange(len(ranks))]
        self.grower = Grower(ranks.T.copy())
        sizes = np.minimum(abs(residuals), np.quantile(abs(residuals), 0.99, method="lower"))
        shares = np.where([residuals < 0, residuals > 0], 1 - _SYMMETRY, _SYMMETRY)
        self.sizes = shares * sizes  # (2, rows): below and above
        roots = np.sqrt(sizes / (sizes.mean() or 1))  # Or a few large ones would set every split.
        self.channels = np.array([weights, weights * (roots - roots.mean())], np.float32)

    def grow(self, pool: np.ndarray, rng: np.random.Generator) -> tuple[Trees, np.ndarray]:
        """Trees fitted to the rows in `pool`, and each leaf's two scales."""
        shapes = [Shape(_MOST_LEAVES, True)] * _TREES
        channels, rows = [self.channels.take(pool, axis=1)] * _TREES, pool.astype(np.uint32)
        trees = self.grower.grow(
            shapes, channels, rows, self.tried, _ROW_SHARE, _LEAST_IN_LEAF, rng
        )
        ranks = trees.thresholds.clip(0, len(self.points) - 1).astype(int)
        trees.thresholds = self.ordered[trees.columns, ranks]
        leaves, weights = trees.leaves(self.points[pool]).ravel(), self.weights[pool]

        def by_leaf(values: np.ndarray) -> np.ndarray:
            return np.bincount(leaves, values.repeat(_TREES), trees.leaf_count)

        usual = self.sizes[:, pool] @ weights / weights.sum() + 1e-12
        sums = np.column_stack([by_leaf(weights * side) for side in self.sizes[:, pool]])
        scales = (sums + _PRIOR_ROWS * usual) / (by_leaf(weights) + _PRIOR_ROWS)[:, None]
        return trees, scales.astype(np.float32)

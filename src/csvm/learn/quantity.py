"""Telling whole-number labels that measure something, such as prices, from labels of classes.

Neither their count nor their rarity tells, as real classes can be many and long-tailed. But the
order of classes' numbers is arbitrary, and a quantity's shows in its histogram or in the features.
"""

import numpy as np

from csvm.features.columns import Columns
from csvm.rows import Rows

FEWEST_LEVELS = 20  # With fewer, ordered classes such as grades cannot be told from a quantity.
_MANY_LEVELS, _FEW_ROWS_EACH = 1000, 10
_SAMPLE_ROWS, _SAMPLE_VALUES, _FEATURES = (300, 1500), 1 << 17, 64
_BANDS, _RIDGE = 8, 0.05
_LEAST_CORRELATION, _STANDARD_ERRORS = 0.55, 4.0
_APART = 0.85  # The mean vote for a row's own label over the next. An exact quantity gets 0.75.


def is_quantity(rows: Rows, targets: np.ndarray) -> bool:
    values, sizes = np.unique(targets, return_counts=True)
    if len(values) < FEWEST_LEVELS:
        return False
    if _bell_shaped(values, sizes):
        return True
    rng = np.random.default_rng(0)
    order, starts = np.argsort(targets, kind="stable"), sizes.cumsum() - sizes
    count = int(np.clip(_SAMPLE_VALUES * len(rows) // (rows.values.size + 1), *_SAMPLE_ROWS))
    # Every label counts alike, or a few large classes could line up by chance.
    levels = np.arange(count) * len(values) // count
    places, once = np.unique(starts[levels] + rng.integers(sizes[levels]), return_index=True)
    # Some rows that are followed, in `order`, by another of their label.
    paired = rng.permutation(np.flatnonzero(np.diff(targets[order]) == 0))[:count]

    def votes(rivals: np.ndarray) -> np.ndarray:
        return _likeness(rows[order[np.concatenate([paired, paired + 1, rivals])]])

    if _follows_features(_ranked(rows[order[places]]), levels[once]):
        # Classes may be numbered in a meaningful order, but they stand apart from the next one.
        beside = abs(starts.searchsorted(paired, side="right") - 2)
        rivals = starts[beside] + rng.integers(sizes[beside])
        return len(paired) < FEWEST_LEVELS or bool(votes(rivals).mean(axis=1).max() < _APART)
    if len(values) <= _MANY_LEVELS or len(targets) >= _FEW_ROWS_EACH * len(values):
        return False
    if len(paired) < FEWEST_LEVELS:
        return True
    # Labels that are many and rare must show that they are classes.
    found = votes(rng.integers(len(order), size=len(paired)))
    return bool((found.sum(axis=1) <= _STANDARD_ERRORS * np.sqrt(abs(found).sum(axis=1))).all())


def _bell_shaped(values: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether sizes rise and fall smoothly. Those of classes jump, or if sorted go only one way."""
    logs, edge = np.log(sizes), max(len(sizes) // 20, 2)
    smooth = np.square(np.diff(logs)).mean() < 0.3 * logs.var()
    ends = max(sizes[:edge].mean(), sizes[-edge:].mean())
    return bool(smooth and np.median(np.diff(values)) == 1 and 10 * ends < sizes.max())


def _follows_features(features: np.ndarray, levels: np.ndarray) -> bool:
    """Whether ridge regression places each band of the ascending labels, having seen only others.

    Holding out whole bands keeps it from learning single classes, or families numbered together.
    """
    design = np.column_stack([features, np.ones(len(levels))])
    ridge = np.diag(np.r_[np.full(features.shape[1], _RIDGE * len(levels)), 0])
    gram, moments = design.T @ design + ridge, design.T @ levels
    bands, predicted = levels * _BANDS // (levels[-1] + 1), np.empty(len(levels))
    for band in range(_BANDS):
        part, own = design[bands == band], levels[bands == band]
        predicted[bands == band] = part @ np.linalg.solve(
            gram - part.T @ part, moments - own @ part
        )
    least = max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(len(np.unique(levels))))
    return bool(np.corrcoef(predicted, levels)[0, 1] > least)


def _likeness(thirds: Rows) -> np.ndarray:
    """By two measures, the sign of how much more each first-third row is like the second's row."""
    first, *others = np.split(_ranked(thirds), 3)
    closeness = [-np.square(first - other).sum(axis=1) for other in others]
    # In wide rows, such as text, likeness lies in which of the rarer features they share.
    sparse, count = thirds.to_sparse(), len(first)
    third, row = np.divmod(sparse.per_entry(np.arange(3 * count)), count)
    keys, *others = ((row << 32 | sparse.indices)[third == one] for one in range(3))
    shared = [np.bincount(np.intersect1d(keys, other) >> 32, minlength=count) for other in others]
    return np.sign([np.subtract(*closeness), np.subtract(*shared)])


def _ranked(rows: Rows) -> np.ndarray:
    """The commonest features as standardised ranks, which no unit or outlier can upset."""
    indices, counts = np.unique(rows.to_sparse().indices, return_counts=True)
    used = np.sort(indices[np.argsort(-counts, kind="stable")[:_FEATURES]])
    ranks = np.array(Columns(used).to_array(rows, np.float64).T, order="C")
    for column in ranks:
        _, places, ties = np.unique(column, return_inverse=True, return_counts=True)
        column[:] = (ties.cumsum() - ties / 2)[places] - len(column) / 2
        column /= column.std() or 1
    return ranks.T

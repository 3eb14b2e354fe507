"""Scaling for rows narrow enough to hold densely, which no outlier, offset or unit can upset.

A feature's span from its 1st to its 99th percentile becomes -1/2 to 1/2, and what lies outside
is squashed. A heavy-tailed feature, whose bulk would vanish in that span, is instead warped so
that its quantiles fall where a normal distribution's do.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from csvm import loops
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.step import Step, fill_by_blocks, rows_per_block
from csvm.rows import DenseRows, Rows

SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 1 << 20
_TAIL = 0.01
_HEAVY = 7.0  # Span over interquartile range: 3.4 if normal, 4.2 if exponential.
_SKEWED = 8.0  # One side of the median over the other: 5.7 if exponential.
_REACH, _LONG_REACH, _ENDLESS_REACH = 0.5, 4.0, 1e30
_KNOTS = 17
_DEVIATIONS = np.linspace(-3, 3, _KNOTS - 2)  # Where the inner knots lie in a normal distribution,
_NORMAL_SPAN = 4.65  # and its span.
_STEP_BEYOND = 0.2  # In deviations: from one knot to the next, beyond the inner ones.
_OUTLIER_SPANS = 100

_loops = loops.load("scaling")


@dataclass(eq=False)
class DenseScaling(Step):
    columns: Columns
    middles: np.ndarray  # float64 (features,)
    inverse_spans: np.ndarray  # float64 (features,)
    softness: np.ndarray  # float32 (features,): 1 / how many spans beyond its own a value can get
    warped: np.ndarray  # int64: the features that are warped instead
    knots: np.ndarray  # float64 (warped, knots): values, ascending
    levels: np.ndarray  # float64 (warped, knots): what they become
    means: np.ndarray  # float32 (features,), subtracted last
    gain: float

    @classmethod
    def fit(
        cls,
        rows: Rows,
        shuffled: np.ndarray,
        columns: Columns,
        unit: bool,
        targets: np.ndarray | None = None,
    ) -> DenseScaling:
        """Bring spans to [-1, 1]; or with `unit`, centre and bring the mean squared norm to 1.

        The sample is the first rows in `shuffled`. If a regression's `targets` follow a feature
        far into its heavy tail, that feature is left straight.
        """
        sample, ordered, low, high = _survey(rows, shuffled, columns)
        inverses = np.divide(0.25, high - low, out=np.zeros(len(low)), where=high - low > 1e-300)
        heavy = np.flatnonzero(_heavy_tailed(ordered))
        knots, levels = _knots(ordered[heavy], Columns(columns.used[heavy]), rows, shuffled)
        softness = np.full(len(columns), 1 / _REACH, np.float32)
        softness[heavy] = 1 / _LONG_REACH
        means = np.zeros(len(columns), np.float32)
        step = cls(
            columns, 2 * (low + high), inverses, softness, heavy, 4 * knots, levels, means, 2.0
        )
        if targets is not None and len(heavy):
            step = step._warping(step._better_warped(sample, targets[shuffled[: len(sample)]]))
        if unit:
            scaled = step.apply(sample).values / 2
            step.means = scaled.mean(axis=0, dtype=np.float64).astype(np.float32)
            scaled -= step.means
            step.gain = float(1 / (np.sqrt(DenseRows(scaled).squared_norms().mean()) or 1))
        return step

    def unsquashed(self, warps: bool) -> DenseScaling:
        """The same, but straight beyond each span; and without `warps`, in every feature."""
        step = self if warps else self._warping(slice(0))
        return replace(step, softness=np.full_like(self.softness, 1 / _ENDLESS_REACH))

    @property
    def straight(self) -> bool:
        """Whether it only shifts and stretches."""
        return not len(self.warped) and bool((self.softness < 2 / _ENDLESS_REACH).all())

    def straightened(self, extremes: np.ndarray) -> DenseScaling:
        """With no squash of a tail that the target follows, unless its end is an outlier."""
        tame = (abs(extremes / 2 - self.middles / 2) * self.inverse_spans < _OUTLIER_SPANS / 2).all(
            axis=0
        )
        followed = tame & (self.softness == np.float32(1 / _LONG_REACH))
        return replace(
            self, softness=np.where(followed, np.float32(0.1 / _OUTLIER_SPANS), self.softness)
        )

    def _warping(self, kept: np.ndarray | slice) -> DenseScaling:
        return replace(
            self, warped=self.warped[kept], knots=self.knots[kept], levels=self.levels[kept]
        )

    def _better_warped(self, sample: Rows, targets: np.ndarray) -> np.ndarray:
        """Which heavy-tailed features a linear fit on both their forms mostly uses warped."""
        forms = (self, self._warping(slice(0)))
        both = np.hstack([form.apply(sample).values[:, self.warped] for form in forms], dtype=float)
        both -= both.mean(axis=0)
        both /= np.maximum(np.linalg.norm(both, axis=0), 1e-30)
        gram = both.T @ both + 1e-3 * np.eye(both.shape[1])
        shares = np.linalg.solve(gram, both.T @ (targets / (abs(targets).max() or 1)))
        warped, straight = abs(shares).reshape(2, -1)
        return 3 * warped >= straight

    def farthest(self, rows: Rows) -> np.ndarray:
        """For each row, how many spans from the middle its farthest unwarped feature lies."""
        inverses = self.inverse_spans.copy()
        inverses[self.warped] = 0

        def of_block(block: Rows) -> np.ndarray:
            offsets = abs(self.columns.to_array(block, np.float64) - self.middles)
            return (offsets * inverses).max(axis=1, initial=0, keepdims=True)

        return fill_by_blocks(
            of_block, rows, 1, np.float64, rows_per_block(4 * len(inverses))
        ).ravel()

    @property
    def block_rows(self) -> int:
        return 8 * rows_per_block(len(self.means))

    def apply(self, rows: Rows) -> DenseRows:
        if len(rows) == 1:
            return DenseRows(self._scale(rows, np.empty((1, len(self.means)), np.float32)))
        return self.apply_to(rows, None)

    def apply_all(self, rows: Rows) -> DenseRows:
        return self.apply(rows)

    def apply_to(self, rows: Rows, chosen: np.ndarray | None) -> DenseRows:
        """The `chosen` rows or all, scaled a few at a time so that the doubles stay in cache."""
        out = np.empty((len(rows if chosen is None else chosen), len(self.means)), np.float32)
        thread_map(
            lambda span: self._scale(rows[span if chosen is None else chosen[span]], out[span]),
            spans(len(out), rows_per_block(4 * len(self.means))),
        )
        return DenseRows(out)

    def _scale(self, rows: Rows, out: np.ndarray) -> np.ndarray:
        _loops.scale_dense(
            self.columns.to_array(rows, np.float64), self.middles, self.inverse_spans,
            self.softness, self.warped, self.knots, self.levels, self.means, self.gain, out,
        )  # fmt: skip
        return out

    def check(self, width: int) -> int:
        features = self.columns.check(width)
        for array in (self.middles, self.inverse_spans):
            require_array(array, np.float64, features)
        for array in (self.softness, self.means):
            require_array(array, np.float32, features)
        require_array(self.warped, np.int64, None, below=features)
        for array in (self.knots, self.levels):
            require_array(array, np.float64, len(self.warped), _KNOTS)
        require(
            (np.diff(self.knots) >= 0).all() and (self.softness > 0).all(),
            "its scaling is impossible",
        )
        return features


def usual_ranges(rows: Rows, shuffled: np.ndarray, columns: Columns) -> np.ndarray:
    """The ends of each feature's span, as (2, columns). They are equal only if it is constant."""
    return 4 * np.array(_survey(rows, shuffled, columns)[2:])


def sample_size(width: int) -> int:
    """How many rows show the columns' distributions."""
    return min(SAMPLE_ROWS, max(512, _SAMPLE_VALUES // max(width, 1)))


def _survey(
    rows: Rows, shuffled: np.ndarray, columns: Columns
) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
    """A sample; and in quarters, against overflow, each feature's sorted values and span's ends."""
    size = sample_size(len(columns))
    sample = rows[shuffled[:size]]
    ordered = np.divide(columns.to_array(sample, np.float64).T, 4, order="C")
    ordered.sort(axis=1)
    low, high = _spans(ordered)
    if size < len(shuffled) and (unvaried := low == high).any():
        low[unvaried], high[unvaried] = Columns(columns.used[unvaried]).extremes(rows) / 4
    return sample, ordered, low, high


def _at(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From each row of `ordered`, the value at that row's own place."""
    return ordered[np.arange(len(ordered)), np.clip(places, 0, ordered.shape[1] - 1).astype(int)]


def tail_length(count: int) -> int:
    """How many of `count` sorted values lie beyond each end of their usual range."""
    return max(int(_TAIL * count), min(count // 20, 3))


def _spans(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's usual range, from a row of its sorted values."""
    count = ordered.shape[1]
    tail = tail_length(count)
    low, high = ordered[:, tail].copy(), ordered[:, count - 1 - tail].copy()
    # A feature that nearly always has one value reaches to the middle one of its others.
    below, above = (ordered < low[:, None]).sum(axis=1), (ordered > high[:, None]).sum(axis=1)
    flat = low == high
    low[flat] = _at(ordered, below // 2)[flat]
    high[flat] = _at(ordered, count - 1 - above // 2)[flat]
    return low, high


def _heavy_tailed(ordered: np.ndarray) -> np.ndarray:
    """Judged above each feature's least value, since many are mostly zero."""
    first = (ordered == ordered[:, :1]).sum(axis=1)
    others = ordered.shape[1] - first
    tail = np.maximum(_TAIL * others, 3)
    places = (tail, 0.25 * others, 0.5 * others, 0.75 * others, others - 1 - tail)
    low, lower, median, upper, high = (_at(ordered, first + place) for place in places)
    heavy = (high - low > _HEAVY * (upper - lower)) | (high - median > _SKEWED * (median - low))
    return heavy & (others >= 50) & (upper > lower)


def _knots(
    ordered: np.ndarray, columns: Columns, rows: Rows, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Knots and levels of warps that rise from the least value of the chosen rows to the greatest.

    The inner knots are quantiles of the sample, where a repeated least value counts as one row.
    """
    if not len(columns):
        return np.zeros((0, _KNOTS)), np.zeros((0, _KNOTS))
    last = ordered.shape[1] - 1
    shares = np.array([math.erfc(-deviation / math.sqrt(2)) / 2 for deviation in _DEVIATIONS])
    first = (ordered == ordered[:, :1]).sum(axis=1, keepdims=True) - 1
    places = np.clip(first + shares * (last - first), 3, last - 3)
    inner = np.take_along_axis(ordered, places.astype(int), axis=1)
    reach = _OUTLIER_SPANS * np.minimum(inner[:, -3] - inner[:, 2], 1e300)
    least, low, high, most = _ends(columns, rows, chosen, inner[:, 0] - reach, inner[:, -1] + reach)
    knots = np.column_stack([least, low, inner, high, most])
    beyond = _DEVIATIONS[-1] + _STEP_BEYOND * np.array([1, 2])
    levels = np.broadcast_to(np.r_[-beyond[::-1], _DEVIATIONS, beyond] / _NORMAL_SPAN, knots.shape)
    # A line to an outlier is all but level, so it starts only at the last ordinary value. An inner
    # knot makes room for it.
    kept, features = np.ones(knots.shape, bool), np.arange(len(knots))
    kept[features, np.where(least < low, 3, 0)] = False
    kept[features, np.where(most > high, -4, -1)] = False
    knots, levels = (array[kept].reshape(-1, _KNOTS) for array in (knots, levels))
    # Equal knots share the mean of their levels.
    equal = knots[:, :, None] == knots[:, None, :]
    return knots, (equal * levels[:, None]).sum(axis=2) / equal.sum(axis=2)


def _ends(
    columns: Columns, rows: Rows, chosen: np.ndarray, floors: np.ndarray, ceilings: np.ndarray
) -> np.ndarray:
    """In quarters: the least value, the least and greatest within the bounds, and the greatest."""
    counted = np.zeros(len(rows), bool)
    counted[chosen] = True

    def of_block(span: slice) -> np.ndarray:
        values = columns.to_array(rows[span], np.float64)
        values = values if counted[span].all() else values[counted[span]]
        least, most = values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)
        ends = np.array([least, least, most, most]) / 4
        if len(odd := np.flatnonzero((ends[0] < floors) | (ends[3] > ceilings))):
            values = values[:, odd] / 4
            ends[1, odd] = values.min(axis=0, initial=np.inf, where=values >= floors[odd])
            ends[2, odd] = values.max(axis=0, initial=-np.inf, where=values <= ceilings[odd])
        return ends

    found = np.array(thread_map(of_block, spans(len(rows), rows_per_block(4 * len(columns)))))
    return np.vstack([found[:, :2].min(axis=0), found[:, 2:].max(axis=0)])

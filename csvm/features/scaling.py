"""Scaling for rows narrow enough to hold densely, which no outlier, offset or unit can upset.

A feature's span from its 1st to its 99th percentile becomes -1/2 to 1/2, and what lies outside
is squashed. A heavy-tailed feature, whose bulk would vanish in that span, is instead warped so
that its quantiles fall where a normal distribution's do.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csvm import loops
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows

_SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 1 << 20
_TAIL = 0.01
_HEAVY = 7.0  # Span over interquartile range: 3.4 if normal, 4.2 if exponential.
# Shares of a normal distribution below evenly spaced points, from its 1st to its 99th percentile.
_KNOT_SHARES = np.array([10, 26, 60, 122, 219, 349, 500, 651, 781, 878, 940, 974, 990]) / 1000

_loops = loops.load("scaling")


@dataclass(eq=False)
class DenseScaling(Step):
    columns: Columns
    middles: np.ndarray  # float64 (features,)
    inverse_spans: np.ndarray  # float64 (features,)
    reach: float  # How many spans beyond its own a feature can get.
    warps: np.ndarray  # int64 (warped, 2): the feature, and the output column it is written to
    knots: np.ndarray  # float64 (warped, knots): values, ascending
    levels: np.ndarray  # float64 (warped, knots): what they become
    means: np.ndarray  # float32 (outputs,), subtracted last
    gain: float

    @classmethod
    def fit(
        cls, rows: Rows, shuffled: np.ndarray, columns: Columns, keep_tails: bool, unit: bool
    ) -> DenseScaling:
        """Bring spans to [-1, 1]; or with `unit`, centre and bring the mean squared norm to 1.

        The sample is the first rows in `shuffled`. A regression target may follow a feature far into its tail. For that, `keep_tails`
        squashes less, and keeps a heavy-tailed feature beside its warped copy.
        """
        size = min(_SAMPLE_ROWS, max(512, _SAMPLE_VALUES // max(len(columns), 1)))
        sample = rows[shuffled[:size]]
        ordered = np.sort(np.ascontiguousarray(columns.to_array(sample, np.float64).T), axis=1)
        ordered /= 4  # So that no difference overflows.
        low, high = _spans(ordered)
        if size < len(shuffled) and (unvaried := (low == 0) & (high == 0)).any():
            high[unvaried] = Columns(columns.used[unvaried]).largest(rows) / 4
        inverse_spans = np.divide(
            0.25, high - low, out=np.zeros(len(low)), where=high - low > 1e-300
        )
        heavy = np.flatnonzero(_heavy_tailed(ordered))
        knots, levels = _knots(ordered[heavy])
        outputs = len(columns) + np.arange(len(heavy)) if keep_tails else heavy
        step = cls(
            columns, 2 * (low + high), inverse_spans, 4.0 if keep_tails else 0.5,
            np.column_stack([heavy, outputs]), 4 * knots, levels,
            np.zeros(len(columns) + keep_tails * len(heavy), np.float32), 2.0,
        )  # fmt: skip
        if unit:
            scaled = step.apply(sample).values / 2
            step.means = scaled.mean(axis=0, dtype=np.float64).astype(np.float32)
            scaled -= step.means
            step.gain = float(1 / (np.sqrt(DenseRows(scaled).squared_norms().mean()) or 1))
        return step

    @property
    def block_rows(self) -> int:
        return 8 * rows_per_block(len(self.means))

    def apply(self, rows: Rows) -> DenseRows:
        if len(rows) <= rows_per_block(4 * len(self.means)):
            return DenseRows(self._scaled(rows, np.empty((len(rows), len(self.means)), np.float32)))
        return self.apply_to(rows, None)

    def apply_to(self, rows: Rows, chosen: np.ndarray | None) -> DenseRows:
        """The `chosen` rows or all, scaled a few at a time so that the doubles stay in cache."""
        out = np.empty((len(rows if chosen is None else chosen), len(self.means)), np.float32)
        thread_map(
            lambda span: self._scaled(rows[span if chosen is None else chosen[span]], out[span]),
            spans(len(out), rows_per_block(4 * len(self.means))),
        )
        return DenseRows(out)

    def _scaled(self, rows: Rows, out: np.ndarray) -> np.ndarray:
        _loops.scale_dense(
            self.columns.to_array(rows, np.float64), self.middles, self.inverse_spans, self.reach,
            self.warps, self.knots, self.levels, self.means, self.gain, out,
        )  # fmt: skip
        return out

    def check(self, width: int) -> int:
        features, outputs = self.columns.check(width), len(self.means)
        require_array(self.middles, np.float64, features)
        require_array(self.inverse_spans, np.float64, features)
        require_array(self.means, np.float32, outputs)
        require_array(self.warps, np.int64, None, 2, below=outputs)
        require_array(self.warps[:, 0], np.int64, None, below=features)
        require_array(self.knots, np.float64, len(self.warps), len(_KNOT_SHARES))
        require_array(self.levels, np.float64, *self.knots.shape)
        written = {*range(features), *self.warps[:, 1].tolist()}
        require(len(written) == outputs >= features and self.reach > 0, "its scaling is impossible")
        return outputs


def _at(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From each row of `ordered`, the value at that row's own place."""
    return ordered[np.arange(len(ordered)), np.clip(places, 0, ordered.shape[1] - 1).astype(int)]


def _spans(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's usual range, from a row of its sorted values."""
    count = ordered.shape[1]
    tail = max(int(_TAIL * count), min(count // 20, 3))
    low, high = ordered[:, tail].copy(), ordered[:, count - 1 - tail].copy()
    # A feature that nearly always has one value reaches to the middle one of its others.
    below, above = (ordered < low[:, None]).sum(axis=1), (ordered > high[:, None]).sum(axis=1)
    flat = low == high
    low[flat] = _at(ordered, below // 2)[flat]
    high[flat] = _at(ordered, count - 1 - above // 2)[flat]
    return low, high


def _heavy_tailed(ordered: np.ndarray) -> np.ndarray:
    """Judged above each feature's least value, since many are mostly zero."""
    count = ordered.shape[1]
    first = (ordered == ordered[:, :1]).sum(axis=1)
    others = count - first
    tail = np.maximum(_TAIL * others, 3)
    span = _at(ordered, count - 1 - tail) - _at(ordered, first + tail)
    middle = _at(ordered, first + 0.75 * others) - _at(ordered, first + 0.25 * others)
    return (others >= 50) & (middle > 0) & (span > _HEAVY * middle)


def _knots(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles of each feature, of which its least value takes at most the first."""
    count = ordered.shape[1]
    first = (ordered == ordered[:, :1]).sum(axis=1, keepdims=True) - 1
    places = first + _KNOT_SHARES * (count - 1 - first)
    places[:, 0] = np.where(first[:, 0] > _TAIL * count, 0, places[:, 0])
    places = np.minimum(places, count - 4)
    knots = np.take_along_axis(ordered, places.astype(int), axis=1)
    # Equal knots share the mean of their levels.
    equal = knots[:, :, None] == knots[:, None, :]
    return knots, equal @ np.linspace(-0.5, 0.5, len(_KNOT_SHARES)) / equal.sum(axis=2)

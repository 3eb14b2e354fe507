"""Scaling that keeps zeros as they are, for wide sparse rows such as text.

Sizes within a row usually carry meaning (tf-idf), so features are left alone unless one is out
of all proportion to the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from csvm import loops
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.step import Step
from csvm.rows import Rows, SparseRows

_SAMPLE_VALUES = 20_000
_LARGE, _SMALL = 32.0, 1 / 40  # Beside the median value, a feature is out of proportion.
_LIMIT = 64.0  # In median values: where an outlier is cut off.
_HEAVY_SPREAD, _USUAL_SPREAD = 1.2, 0.6  # Of the values' logarithms: the one becomes the other.
_NEARLY_ALL = 0.99
_FAR_LIMIT = 1e8  # Only keeps squares within single precision.

_loops = loops.load("scaling")


@dataclass(eq=False)
class SparseScaling(Step):
    """v = (x - offset) factor, cut off at the limit, then |v|^power, then rows of length 1."""

    columns: Columns
    offsets: np.ndarray  # float64 (features,), or none. Only stored values are shifted.
    factors: np.ndarray  # float64 (features,)
    limit: float
    power: float = 1.0
    normalise: bool = False
    gain: float = 1.0

    @classmethod
    def fit(
        cls, rows: Rows, columns: Columns, normalise: bool, share: float = 1.0
    ) -> tuple[SparseScaling, SparseRows]:
        """The step and the scaled rows. Unless each is normalised, their mean squared norm is 1.

        The rows are this `share` of all that will be trained on.
        """
        sparse = columns.apply(rows).to_sparse()
        sample = abs(sparse.values[:: max(len(sparse.values) // _SAMPLE_VALUES, 1)])
        typical = max(float(np.median(sample)), 1e-300) if len(sample) else 1.0
        counts = np.bincount(sparse.indices, minlength=len(columns))
        logs = np.log(sample) - np.log(typical)
        spread = float(np.ptp(np.quantile(logs, [0.16, 0.84]))) / 2 if len(sample) else 0.0
        power = _USUAL_SPREAD / spread if spread > _HEAVY_SPREAD else 1.0
        power = max(power, 0.1)
        offsets, sizes = _proportions(sparse, counts, typical, power)
        factors = 1 / sizes
        if share * len(columns) > len(rows) and np.mean(sample == np.rint(sample)) > 0.9:
            # Word counts or marks: common words would dwarf the rest.
            factors *= (1 + np.log((len(rows) + 1) / (counts + 1))) ** (1 / power) / 4
        step = cls(columns, offsets, factors, _LIMIT ** (1 / power), power, normalise)
        scaled = step._scaled(sparse)
        if not normalise:
            # With no division by the row's length, outliers at the limit would still steer the fit.
            sizes = abs(scaled.values)
            if (cut_off := sizes > 0.999 * _LIMIT).any():
                reach = 2 * float(sizes.max(where=~cut_off, initial=1))
                step.limit = min(reach, _LIMIT) ** (1 / power)
                scaled = step._scaled(sparse)
            step.gain = float(1 / (np.sqrt(scaled.squared_norms().mean()) or 1))
            scaled.values *= np.float32(step.gain)
        return step, scaled

    @classmethod
    def to_unit_range(cls, rows: Rows, columns: Columns) -> SparseScaling:
        """Divide each feature by its greatest size, which keeps signs and 0/1 values too."""
        largest = abs(columns.extremes(rows)).max(axis=0)
        largest[largest == 0] = largest.max(initial=0)  # A sample may lack some columns.
        return cls(columns, np.zeros(0), 1 / np.maximum(largest, 1e-300), _LIMIT)

    def unsquashed(self, rows: Rows) -> SparseScaling:
        """The same, but with no cut and no power. In `rows`, each feature keeps its mean square."""
        factors = self.factors
        if self.power != 1:
            bent, plain = (
                np.bincount(one.indices, np.square(one.values, dtype=float), len(factors))
                for one in (replace(self, power=p, gain=1.0).apply(rows) for p in (self.power, 1))
            )
            factors = factors * np.sqrt(
                np.divide(bent, plain, out=np.ones(len(bent)), where=plain > 0)
            )
        return replace(self, factors=factors, limit=_FAR_LIMIT, power=1.0)

    @property
    def straight(self) -> bool:
        """Whether it only stretches. An offset spares zeros, so it is no mere shift."""
        bends = self.power != 1 or self.normalise or self.offsets.any()
        return self.limit >= _FAR_LIMIT and not bends

    def farthest(self, rows: Rows) -> np.ndarray:
        """For each row, its largest value in limits, before any is cut off."""
        sizes = replace(self, limit=_FAR_LIMIT * self.limit, gain=1.0).apply(rows)
        largest = np.zeros(len(rows))
        np.maximum.at(largest, sizes.per_entry(np.arange(len(rows))), abs(sizes.values))
        return largest / self.limit**self.power

    def apply(self, rows: Rows) -> SparseRows:
        return self._scaled(self.columns.apply(rows).to_sparse())

    def _scaled(self, rows: SparseRows) -> SparseRows:
        values, plain = np.empty(len(rows.values), np.float32), self.power == 1
        _loops.scale_sparse(
            rows.starts, rows.indices, rows.values, self.offsets, self.factors, self.limit,
            self.normalise and plain, values,
        )  # fmt: skip
        scaled = rows.with_values(values)
        if not plain:
            scaled.values = np.copysign(abs(values) ** np.float32(self.power), values)
            if self.normalise:
                scaled = scaled.scaled(1 / np.sqrt(np.maximum(scaled.squared_norms(), 1e-60)))
        if self.gain != 1:
            scaled.values *= np.float32(self.gain)
        return scaled

    def check(self, width: int) -> int:
        features = self.columns.check(width)
        require_array(self.factors, np.float64, features)
        require_array(self.offsets, np.float64, features if len(self.offsets) else 0)
        require(self.limit > 0 and 0 < self.power <= 1, "its scaling is impossible")
        return features


def _proportions(
    rows: SparseRows, counts: np.ndarray, typical: float, power: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's offset and size: 0 and `typical`, unless most of its values are far off."""
    magnitudes, sizes = abs(rows.values), np.full(len(counts), typical)
    large, small = typical * _LARGE ** (1 / power), typical * _SMALL ** (1 / power)
    far = np.flatnonzero((magnitudes > large) | (magnitudes < small))
    if not len(far):
        return np.zeros(0), sizes
    owners = rows.indices[far]
    far_counts = np.bincount(owners, minlength=len(counts))
    odd = 2 * far_counts > counts
    logs = np.bincount(owners, np.log(magnitudes[far]), len(counts))
    sizes[odd] = np.maximum(np.exp(logs[odd] / far_counts[odd]), 1e-300)
    # A timestamp is in every row, and varies little beside its size.
    offsets = np.zeros(len(counts))
    for feature in np.flatnonzero(odd & (counts >= _NEARLY_ALL * len(rows))):
        values = rows.values[far[owners == feature]]
        low = np.quantile(values, 0.01, method="lower")
        above = values[values > low] - low
        if len(above) and np.median(above) < abs(low):
            offsets[feature], sizes[feature] = low, np.median(above)
    return offsets if offsets.any() else np.zeros(0), sizes

"""Where the training rows lay, so that test rows in other units can be noticed."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require, require_array
from csvm.features.columns import Columns
from csvm.rows import RAW_WIDTH, Rows

MOST_FEATURES = 64
FAR = 2
"""A value is far if it lies outside its feature's range by this many times the range's width."""
# A row like the sample's n rows is outside one feature's range with probability 2 / (n + 1) at
# most. So with this many rows for each feature, most such rows are inside every range.
_ROWS_PER_FEATURE = 4
_SAMPLE_ROWS, _SAMPLE_VALUES = (64, 1024), 1 << 15
_GOLDEN = 0.6180339887498949


def _sample(rows: Rows) -> Rows:
    """Rows from all over, at places that no period in their order can match."""
    count = int(np.clip(_SAMPLE_VALUES * len(rows) // (rows.values.size + 1), *_SAMPLE_ROWS))
    if len(rows) <= count:
        return rows
    return rows[(np.arange(count) * _GOLDEN % 1 * len(rows)).astype(np.int64)]


@dataclass(eq=False)
class TrainingRange(Stored):
    """The extremes, in a sample of the raw rows, of the features that are most often non-zero."""

    columns: Columns
    lows: np.ndarray  # float64 (columns,)
    highs: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, first: int = 0) -> TrainingRange | None:
        """Of the features from `first` on. None if none varies, or the rows are too few."""
        sample = _sample(rows).to_sparse()
        indices, counts = np.unique(sample.indices[sample.indices >= first], return_counts=True)
        most = min(MOST_FEATURES, len(sample) // _ROWS_PER_FEATURE)
        used = np.sort(indices[np.argsort(-counts, kind="stable")[:most]])
        values = Columns(used).to_array(sample, np.float64)
        lows, highs = values.min(axis=0), values.max(axis=0)
        varies = lows < highs
        return cls(Columns(used[varies]), lows[varies], highs[varies]) if varies.any() else None

    def far_shares(self, rows: Rows) -> tuple[float, np.ndarray]:
        """Estimates of the share of raw rows that are far in any feature, and in each."""
        values = self.columns.to_array(_sample(rows), np.float64)
        with np.errstate(over="ignore"):
            margins = FAR * (self.highs - self.lows)
            far = (values < self.lows - margins) | (values > self.highs + margins)
        return float(far.any(axis=1).mean()), far.mean(axis=0)

    def check(self) -> None:
        count = self.columns.check(RAW_WIDTH)
        require_array(self.lows, np.float64, count)
        require_array(self.highs, np.float64, count)
        require(count and (self.lows < self.highs).all(), "its training range is empty")

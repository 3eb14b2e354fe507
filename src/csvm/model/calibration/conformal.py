"""A regression's prediction intervals, by normalised conformal prediction.

Trees estimate how far above and below its prediction a row's target tends to lie. The interval is
those two scales times quantiles of the held-out residuals, each divided by its own row's scale
(Papadopoulos et al., 2008; Lei et al., 2018, section 5.2).
"""

from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.step import BLOCK_ROWS
from csvm.features.trees import Trees
from csvm.model.calibration.intervals import Intervals
from csvm.rows import Rows

_LARGEST = float(np.finfo(np.float32).max)


def tree_points(columns: Columns, rows: Rows, predictions: np.ndarray) -> np.ndarray:
    """float32 (rows, 1 + columns): each prediction, and then some of its row's raw features."""
    points = np.column_stack([predictions, columns.to_array(rows, np.float64)])
    return points.clip(-_LARGEST, _LARGEST).astype(np.float32, order="C")


@dataclass(eq=False)
class ConformalIntervals(Intervals):
    columns: Columns
    centre: float  # The trees see (prediction - centre) / unit,
    unit: float  # and their scales are in this unit.
    trees: Trees
    scales: np.ndarray  # float32 (leaves, 2): below and above. A row takes the mean of its leaves'.
    levels: np.ndarray  # float64, ascending: the share of new rows that lie within
    quantiles: np.ndarray  # float64 (levels, 2): so many scales below and above their predictions

    @property
    def highest_level(self) -> float:
        return float(self.levels[-1])

    def around(self, rows: Rows, predictions: np.ndarray, level: float) -> np.ndarray:
        reach = self.quantiles[self.levels.searchsorted(level)] * self.unit * np.array([-1, 1])
        ends = np.empty((len(rows), 2))

        def fill(span: slice) -> None:
            standard = predictions[span] / self.unit - self.centre / self.unit
            leaves = self.trees.leaves(tree_points(self.columns, rows[span], standard))
            ends[span] = predictions[span, None] + reach * self.scales[leaves].mean(axis=1)

        thread_map(fill, spans(len(rows), BLOCK_ROWS))
        return ends

    def check(self, width: int) -> None:
        leaves = self.trees.check(1 + self.columns.check(width))
        require_array(self.scales, np.float32, leaves, 2)
        require_array(self.levels, np.float64, None)
        require_array(self.quantiles, np.float64, len(self.levels), 2)
        require(len(self.levels) and self.unit > 0, "its intervals are empty")

"""Scaling for rows narrow enough to hold densely."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csvm import loops
from csvm.base.stored import require_array
from csvm.features.columns import Columns
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows

_loops = loops.load("scaling")


@dataclass(eq=False)
class DenseScaling(Step):
    columns: Columns
    middles: np.ndarray
    inverse_spans: np.ndarray
    means: np.ndarray
    gains: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, rng: np.random.Generator) -> DenseScaling:
        columns = Columns.fit(rows)
        sample = columns.to_array(rows[rng.permutation(len(rows))[:4000]], np.float64)
        low, high = np.quantile(sample, [0.01, 0.99], axis=0)
        flat = high == low
        low[flat], high[flat] = sample.min(axis=0)[flat], sample.max(axis=0)[flat]
        ones = np.ones(len(columns), np.float32)
        step = cls(
            columns, (low + high) / 2, 1 / np.where(high > low, high - low, 1), 0 * ones, ones
        )
        scaled = step.apply(rows[:4000])
        step.means = scaled.values.mean(axis=0)
        step.gains = ones / np.float32(np.sqrt(scaled.values.var(axis=0).sum()) or 1)
        return step

    @property
    def block_rows(self) -> int:
        return 8 * rows_per_block(len(self.columns))

    def apply(self, rows: Rows) -> DenseRows:
        values = self.columns.to_array(rows, np.float64)
        out = np.empty(values.shape, np.float32)
        _loops.squash(values, self.middles, self.inverse_spans, self.means, self.gains, out)
        return DenseRows(out)

    def check(self, width: int) -> int:
        width = self.columns.check(width)
        require_array(self.middles, np.float64, width)
        require_array(self.inverse_spans, np.float64, width)
        require_array(self.means, np.float32, width)
        require_array(self.gains, np.float32, width)
        return width

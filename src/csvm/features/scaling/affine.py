"""Scaling that squashes nothing and drops nothing, so that an anomaly stays one."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import require_array
from csvm.features.columns import Columns
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows

_CONSTANT_SHARE = 0.1


@dataclass(eq=False)
class AffineScaling(Step):
    """x becomes (x - offset) factor, under its own index. Other features pass as they are."""

    columns: Columns
    offsets: np.ndarray  # float64 (features,)
    factors: np.ndarray  # float64 (features,)

    @classmethod
    def between(cls, columns: Columns, lows: np.ndarray, highs: np.ndarray) -> AffineScaling:
        """Bring each range to [-1, 1]. One with no width becomes 0."""
        halves = highs / 2 - lows / 2
        factors = np.divide(1, halves, out=np.zeros(len(halves)), where=halves > 1e-300)
        return cls(columns, lows / 2 + highs / 2, factors)

    @property
    def block_rows(self) -> int:
        return 8 * rows_per_block(int(np.count_nonzero(self.offsets)))

    def apply(self, rows: Rows) -> SparseRows:
        moved = self.offsets != 0  # These features' zeros are filled in.
        filled = Columns(self.columns.used[moved])
        values = (filled.to_array(rows, np.float64) - self.offsets[moved]) * self.factors[moved]
        dense, rest = DenseRows(values).to_sparse(), filled.unseen(rows)
        width = max(rows.width, int(filled.used.max(initial=0)) + 1)
        scaled = SparseRows(dense.starts, filled.used[dense.indices], dense.values, width)
        if not len(rest.values):
            return scaled
        positions, _ = self.columns.positions(rest.indices)
        rest = rest.with_values(rest.values * np.append(self.factors, 1.0)[positions])
        return _merged(scaled, rest.keep_entries(rest.values != 0))

    def check(self, width: int) -> int:
        features = self.columns.check(width)
        require_array(self.offsets, np.float64, features)
        require_array(self.factors, np.float64, features)
        return width


def widened(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges in which a constant has a tenth of its size for a width, so that a change shows."""
    margins = np.where(lows == highs, _CONSTANT_SHARE / 2 * abs(lows), 0)
    return lows - margins, highs + margins


def about_zero(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges whose scaling keeps zeros and signs."""
    sizes = np.maximum(abs(lows), abs(highs))
    return -sizes, sizes


def _merged(first: SparseRows, second: SparseRows) -> SparseRows:
    """Each row's entries from both, which have no index in common."""
    numbers = np.arange(len(first))
    indices = np.concatenate([first.indices, second.indices])
    owners = np.concatenate([first.per_entry(numbers), second.per_entry(numbers)])
    order = np.argsort(owners << 32 | indices, kind="stable")
    values = np.concatenate([first.values, second.values])
    return SparseRows(first.starts + second.starts, indices[order], values[order], first.width)

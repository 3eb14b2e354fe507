"""Renumber the features that training saw from 0, so that no cost follows the largest index."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from csvm import loops
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.step import BLOCK_ROWS, Step
from csvm.rows import DenseRows, Rows, SparseRows, stack_sparse

_loops = loops.load("rows")


def _table_limit(entries: int) -> int:
    """The longest table indexed by column that is cheap beside so many entries."""
    return (1 << 16) + 32 * entries


@dataclass(eq=False)
class Columns(Step):
    """Keeps the columns `used`, in order, and drops the rest. Rows stay sparse or dense."""

    used: np.ndarray  # int32, ascending

    @classmethod
    def fit(cls, rows: Rows) -> Columns:
        """The columns that hold a value other than zero."""
        if isinstance(rows, DenseRows):
            used = np.flatnonzero(rows.values.any(axis=0)) + rows.first
        elif rows.width <= _table_limit(len(rows.indices)):
            seen = np.zeros(rows.width, bool)
            _loops.mark(rows.indices, seen)
            used = np.flatnonzero(seen)
        else:
            used = np.unique(rows.indices)
        return cls(used.astype(np.int32))

    def __len__(self) -> int:
        return len(self.used)

    def joined(self, other: Columns) -> Columns:
        """The columns of either."""
        fresh = other.used[self.positions(other.used)[0] < 0]
        return (
            Columns(np.insert(self.used, self.used.searchsorted(fresh), fresh))
            if len(fresh)
            else self
        )

    @cached_property
    def _table(self) -> np.ndarray:
        low = self.used[self.used < _table_limit(len(self))]
        table = np.full(low[-1] + 1 if len(low) else 0, -1, np.int32)
        table[low] = np.arange(len(low))
        return table

    def positions(self, indices: np.ndarray) -> tuple[np.ndarray, int]:
        """Each index's new number, or -1 if it is dropped; and how many are dropped."""
        positions, table = np.empty(len(indices), np.int32), self._table
        dropped = thread_map(
            lambda span: _loops.locate(indices[span], table, self.used, positions[span]),
            spans(len(indices), 1 << 20),
        )
        return positions, sum(dropped)

    def apply(self, rows: Rows) -> Rows:
        if isinstance(rows, DenseRows):
            return DenseRows(self.to_array(rows, rows.values.dtype))
        positions, dropped = self.positions(rows.indices)
        renumbered = SparseRows(rows.starts, positions, rows.values, len(self))
        return renumbered.keep_entries(positions >= 0) if dropped else renumbered

    def apply_all(self, rows: Rows) -> Rows:
        return self.apply(rows)  # Shares the values with `rows` where blocks would copy them.

    def to_array(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        """The kept columns as a matrix, which may be the one that `rows` holds."""
        if isinstance(rows, SparseRows):
            positions, _ = self.positions(rows.indices)
            return SparseRows(rows.starts, positions, rows.values, len(self)).to_array(dtype)
        if len(self) and rows.first <= self.used[0] and self.used[-1] < rows.width:
            if len(self) == rows.values.shape[1]:
                return rows.to_array(dtype)
            return rows.values.take(self.used - rows.first, axis=1).astype(dtype, copy=False)
        return self.to_array(rows.to_sparse(), dtype)

    def extremes(self, rows: Rows) -> np.ndarray:
        """Each kept column's least and greatest value, as (2, columns)."""
        blocks = thread_map(
            lambda at: self.apply(rows[at]).to_sparse(), spans(len(rows), BLOCK_ROWS)
        )
        kept = stack_sparse(blocks)
        has_zeros = np.bincount(kept.indices, minlength=len(self)) < len(rows)
        extremes = np.where(has_zeros, 0, [[np.inf], [-np.inf]])
        np.minimum.at(extremes[0], kept.indices, kept.values)
        np.maximum.at(extremes[1], kept.indices, kept.values)
        return extremes

    def unseen(self, rows: Rows) -> SparseRows:
        """The entries that `apply` drops, under their own indices. Distances must count them."""
        if isinstance(rows, DenseRows):
            positions, _ = self.positions(np.arange(rows.first, rows.width, dtype=np.int32))
            others = np.flatnonzero(positions < 0)
            rest = DenseRows(rows.values.take(others, axis=1)).to_sparse()
            indices = (others[rest.indices] + rows.first).astype(np.int32)
            return SparseRows(rest.starts, indices, rest.values, rows.width)
        positions, _ = self.positions(rows.indices)
        entries = np.flatnonzero(positions < 0)
        starts = np.searchsorted(entries, rows.starts)
        return SparseRows(starts, rows.indices[entries], rows.values[entries], rows.width)

    def check(self, width: int) -> int:
        require_array(self.used, np.int32, None, below=width)
        require((np.diff(self.used) > 0).all(), "its features are out of order")
        return len(self)

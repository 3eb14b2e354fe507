"""The two row containers. They offer the same operations, so most code needs no twin.

*Raw* rows come from a user, and their columns are feature indices as a data file writes them,
up to 2^31 - 1. A model's first step renumbers those from 0 (`csvm.features.columns`); only then
may anything be sized by `width`, or `dot`, `transposed_dot` and `to_array` be called.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from csvm import loops
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import Stored, require, require_array

RAW_WIDTH = 2**31
_FINGERPRINTED_VALUES = 1 << 19  # In one thread's block.

_loops = loops.load("rows")


@dataclass(eq=False)
class SparseRows(Stored):
    """Compressed rows. Within a row, indices ascend; no stored value is zero in raw rows."""

    starts: np.ndarray  # int64 (rows + 1,), from 0
    indices: np.ndarray  # int32 (entries,)
    values: np.ndarray  # float32 or float64 (entries,)
    width: int

    @classmethod
    def empty(cls, rows: int, dtype: DTypeLike) -> SparseRows:
        """Rows with no columns."""
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, dtype), 0)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, chosen: slice | np.ndarray) -> SparseRows:
        """A view of a run of rows, or a copy of the rows with the given numbers."""
        if isinstance(chosen, slice):
            first, stop, _ = chosen.indices(len(self))
            starts = self.starts[first : stop + 1]
            run = slice(starts[0], starts[-1])
            return SparseRows(starts - starts[0], self.indices[run], self.values[run], self.width)
        chosen = np.ascontiguousarray(chosen, np.int64)
        starts = starts_from(self.starts[chosen + 1] - self.starts[chosen])
        indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], self.values.dtype)
        _loops.gather(self.starts, self.indices, self.values, chosen, indices, values)
        return SparseRows(starts, indices, values, self.width)

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.indices.nbytes + self.values.nbytes

    def count_nonzero(self) -> int:
        return len(self.values)

    def astype(self, dtype: DTypeLike) -> SparseRows:
        return self.with_values(self.values.astype(dtype, copy=False))

    def with_values(self, values: np.ndarray) -> SparseRows:
        """The same entries, holding other values."""
        return SparseRows(self.starts, self.indices, values, self.width)

    def keep_entries(self, kept: np.ndarray) -> SparseRows:
        """The rows without the entries where the mask `kept` is false."""
        entries = np.flatnonzero(kept)
        starts = np.searchsorted(entries, self.starts)
        return SparseRows(starts, self.indices[entries], self.values[entries], self.width)

    def row_of_entry(self, entry: int) -> int:
        """The number of the row that holds an entry."""
        return int(np.searchsorted(self.starts, entry, side="right")) - 1

    def per_entry(self, per_row: np.ndarray) -> np.ndarray:
        """Repeat each row's number once for each of its entries."""
        return np.repeat(per_row, np.diff(self.starts))

    def scaled(self, factors: np.ndarray) -> SparseRows:
        """Each row times its own factor."""
        return self.with_values(self.values * self.per_entry(factors.astype(self.values.dtype)))

    def squared_norms(self) -> np.ndarray:
        """Each row's squared length, as float64."""
        norms = np.empty(len(self))
        _loops.squared_norms(self.starts, self.values, norms)
        return norms

    def fingerprints(self) -> np.ndarray:
        """A uint64 for each row. Equal rows, dense or sparse, have equal ones; others rarely."""
        out, bits = np.empty(len(self), np.uint64), self.astype(np.float64).values.view(np.uint64)
        _loops.fingerprint_sparse(self.starts, self.indices, bits, out)
        return out

    def dot(self, matrix: np.ndarray) -> np.ndarray:
        """rows @ matrix, in the precision of `matrix`, which is (width, any)."""
        return self._product(_loops.multiply, matrix, self.width, len(self))

    def transposed_dot(self, matrix: np.ndarray) -> np.ndarray:
        """rows.T @ matrix, in the precision of `matrix`, which is (rows, any)."""
        return self._product(_loops.multiply_transposed, matrix, len(self), self.width)

    def _product(self, loop: Callable, matrix: np.ndarray, inner: int, outer: int) -> np.ndarray:
        assert len(matrix) == inner
        out = np.zeros((outer, matrix.shape[1]), matrix.dtype)
        if out.size and matrix.size:
            loop(self.starts, self.indices, self.values, np.ascontiguousarray(matrix), out)
        return out

    def to_array(self, dtype: DTypeLike) -> np.ndarray:
        array = np.zeros((len(self), self.width), dtype)
        if array.size:
            _loops.scatter(self.starts, self.indices, self.values, array)
        return array

    def transposed(self) -> SparseRows:
        """A copy with a row for each column."""
        starts = starts_from(np.bincount(self.indices, minlength=self.width))
        indices, values = np.empty_like(self.indices), np.empty_like(self.values)
        _loops.transpose(self.starts, self.indices, self.values, starts.copy(), indices, values)
        return SparseRows(starts, indices, values, len(self))

    def to_sparse(self) -> SparseRows:
        return self

    def check(self) -> None:
        require(self.values.dtype in (np.float32, np.float64), "its rows have the wrong type")
        require(0 <= self.width <= RAW_WIDTH, "its rows have an impossible width")
        require_array(self.indices, np.int32, None, below=self.width)
        require_array(self.values, self.values.dtype, len(self.indices))
        require_array(self.starts, np.int64, None, below=len(self.indices) + 1)
        ends_match = self.starts[0] == 0 and self.starts[-1] == len(self.indices)
        require(ends_match and (np.diff(self.starts) >= 0).all(), "its rows overlap")


@dataclass(eq=False)
class DenseRows(Stored):
    """A matrix. In raw rows from Python, its columns are the features from `first` on."""

    values: np.ndarray  # float32 or float64 (rows, columns), C order
    first: int = 0

    @property
    def width(self) -> int:
        return self.first + self.values.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: slice | np.ndarray) -> DenseRows:
        if isinstance(chosen, slice):
            return DenseRows(self.values[chosen], self.first)
        return DenseRows(self.values.take(chosen, axis=0), self.first)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def count_nonzero(self) -> int:
        return int(np.count_nonzero(self.values != 0))

    def astype(self, dtype: DTypeLike) -> DenseRows:
        return DenseRows(self.values.astype(dtype, copy=False), self.first)

    def scaled(self, factors: np.ndarray) -> DenseRows:
        return DenseRows(self.values * factors.astype(self.values.dtype)[:, None], self.first)

    def squared_norms(self) -> np.ndarray:
        norms = np.empty(len(self))
        starts = np.arange(len(self) + 1) * self.values.shape[1]
        _loops.squared_norms(starts, self.values.ravel(), norms)
        return norms

    def fingerprints(self) -> np.ndarray:
        out = np.empty(len(self), np.uint64)
        _loops.fingerprint_dense(self.to_array(np.float64).view(np.uint64), self.first, out)
        return out

    def dot(self, matrix: np.ndarray) -> np.ndarray:
        return self.to_array(matrix.dtype) @ matrix

    def transposed_dot(self, matrix: np.ndarray) -> np.ndarray:
        return self.to_array(matrix.dtype).T @ matrix

    def to_array(self, dtype: DTypeLike) -> np.ndarray:
        return self.values.astype(dtype, copy=False)

    def to_sparse(self) -> SparseRows:
        stored = self.values != 0
        columns = np.arange(self.first, self.width, dtype=np.int32)
        indices = np.broadcast_to(columns, stored.shape)[stored]
        return SparseRows(starts_from(stored.sum(axis=1)), indices, self.values[stored], self.width)

    def check(self) -> None:
        require(self.values.dtype in (np.float32, np.float64), "its rows have the wrong type")
        require(self.values.ndim == 2 and self.first == 0, "its rows have the wrong shape")


Rows = SparseRows | DenseRows


def first_equal(rows: Rows) -> np.ndarray:
    """For each row, the number of the first row equal to it, which may be its own, as int64.

    Fingerprints propose the candidates, and a comparison of the values decides.
    """
    blocks = spans(len(rows), _FINGERPRINTED_VALUES * len(rows) // (rows.values.size + 1))
    keys = thread_map(lambda block: rows[block].fingerprints(), blocks)
    if isinstance(rows, DenseRows):
        starts = np.arange(len(rows) + 1) * rows.values.shape[1]
        entries = starts, np.zeros(0, np.int32), rows.values.ravel()
    else:
        rows = rows if rows.values.all() else rows.keep_entries(rows.values != 0)
        entries = rows.starts, rows.indices, rows.values
    table, firsts = np.full(2 << len(rows).bit_length(), -1), np.empty(len(rows), np.int64)
    if len(rows):
        _loops.first_equal(*entries, np.concatenate(keys).view(np.int64), table, firsts)
    return firsts


def starts_from(lengths: np.ndarray) -> np.ndarray:
    """Where each row starts, and the last ends, given the rows' lengths."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def stack_sparse(parts: Sequence[SparseRows]) -> SparseRows:
    """The parts, one under another."""
    if len(parts) == 1:
        return parts[0]
    starts = starts_from(np.concatenate([np.diff(part.starts) for part in parts]))
    offsets = starts_from(np.array([len(part.values) for part in parts]))
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], parts[0].values.dtype)

    def copy(numbers: slice) -> None:
        run = slice(offsets[numbers.start], offsets[numbers.stop])
        np.concatenate([part.indices for part in parts[numbers]], out=indices[run])
        np.concatenate([part.values for part in parts[numbers]], out=values[run])

    thread_map(copy, spans(len(parts), 8))
    return SparseRows(starts, indices, values, max(part.width for part in parts))


def stack_rows(parts: Sequence[Rows]) -> Rows:
    """Parts of one kind and width, one under another."""
    if isinstance(first := parts[0], DenseRows):
        return DenseRows(np.concatenate([part.values for part in parts]), first.first)
    return stack_sparse([part.to_sparse() for part in parts])

"""The signed hash kernel (Shi et al., 2009; Weinberger et al., 2009).

Feature j adds s(j) x_j to bucket h(j). The signs make dot products unbiased.
"""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import require
from csvm.features.step import Step
from csvm.rows import Rows, SparseRows

MOST_BITS = 30


def mix(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output for each key. Saved models depend on it, so it must never change."""
    mixed = keys.astype(np.uint64)
    mixed += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hashed(keys: np.ndarray, values: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Each key's bucket among 2^bits, and its value with its sign."""
    mixed = mix(keys)
    signs = 1 - 2 * (mixed.astype(np.int8) & 1)
    return (mixed >> np.uint64(64 - bits)).astype(np.int32), values * signs


def into_buckets(
    rows: int, owners: np.ndarray, keys: np.ndarray, values: np.ndarray, bits: int
) -> SparseRows:
    """Hash entries, given in any order by their row's number, their key and their value."""
    buckets, signed = hashed(keys, values, bits)
    cells = owners << bits | buckets
    order = np.argsort(cells)
    cells, buckets, signed = cells.take(order), buckets.take(order), signed.take(order)
    starts = np.searchsorted(cells, np.arange(rows + 1) << bits)
    repeats = np.flatnonzero(cells[1:] == cells[:-1]) + 1
    # A run of equal cells is summed into its first, which is the last entry that is no repeat.
    opens_run = np.diff(repeats, prepend=-1) > 1
    np.add.at(signed, np.maximum.accumulate((repeats - 1) * opens_run), signed[repeats])
    signed[repeats] = 0
    return SparseRows(starts, buckets, signed, 1 << bits).keep_entries(signed != 0)


@dataclass(eq=False)
class Hashing(Step):
    """Raw rows to raw rows of width 2^bits. `Columns` then keeps the buckets in use."""

    bits: int

    @property
    def block_rows(self) -> int:
        return 1024  # The sort is quickest within the cache.

    def apply(self, rows: Rows) -> SparseRows:
        sparse = rows.to_sparse()
        owners = sparse.per_entry(np.arange(len(rows)))
        return into_buckets(len(rows), owners, sparse.indices, sparse.values, self.bits)

    def check(self, width: int) -> int:
        require(1 <= self.bits <= MOST_BITS, "its hash has an impossible number of bits")
        return 1 << self.bits

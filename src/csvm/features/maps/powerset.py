"""The power set map of 0/1 rows (Kudo & Matsumoto, 2003).

A row is the set X of its features. A kernel of the overlap m = |X n Y| is sum_r c_r binom(m, r),
so each subset S of X is a column that holds sqrt(c_|S|). For poly, c_r is zero beyond the degree
and the map is exact. For rbf, c_r = (exp(2 gamma) - 1)^r, the row is scaled by exp(-gamma |X|),
and subsets larger than the degree are left out. Up to degree 2, poly takes real values too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm.base.errors import CsvmError, RowError, warn
from csvm.base.memory import require_memory
from csvm.base.parallel import thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.common import require_room
from csvm.features.maps.hashing import Hashing
from csvm.features.maps.subsets import (
    ENTRY_BYTES,
    WAY_OUT,
    even_runs,
    grow_trie,
    hash_subsets,
    subset_counts,
    walk_trie,
)
from csvm.features.step import BLOCK_ROWS, Step
from csvm.rows import Rows, SparseRows, stack_sparse

KERNELS = ("poly", "rbf")
LEAST_SHARE = 0.5
"""Of the rbf kernel, that the subsets up to the degree must keep."""
_HIGHEST_DEGREE = 1000
_BLOCK_ENTRIES, _HASHED_ENTRIES = 1 << 19, 1 << 16
_HASHING_BYTES = 100  # For each subset of a row while it is hashed.


def takes_reals(kernel: Kernel) -> bool:
    """Whether the map is exact for values other than 0 and 1."""
    return kernel.name == "poly" and kernel.degree <= 2


def _has_squares(kernel: Kernel) -> bool:
    return kernel.name == "poly" and kernel.degree == 2


def log_coefficients(kernel: Kernel) -> np.ndarray:
    """log c_r for r = 0..degree. Without logarithms, a high degree would overflow."""
    gamma, coef0, sizes = kernel.gamma, kernel.coef0, np.arange(kernel.degree + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if kernel.name == "rbf":
            return sizes * (2 * gamma + np.log(-np.expm1(-2 * gamma)))
        if _has_squares(kernel):  # The squares have their own columns, and take g^2 from c_1.
            return np.log([coef0 * coef0, 2 * gamma * coef0, 2 * gamma * gamma])
        # m binom(m, r) = r binom(m, r) + (r + 1) binom(m, r + 1), so no term is ever subtracted.
        logs = np.log(sizes == 0, dtype=float)
        stays, rises = np.log(gamma * sizes + coef0), np.log(gamma * sizes)
        for _ in range(kernel.degree):
            logs = np.logaddexp(stays + logs, rises + np.roll(logs, 1))
    return logs


def shares_kept(gamma: float, lengths: np.ndarray) -> np.ndarray:
    """For each degree, the mean share of the rbf kernel's K(x, x) in the subsets up to it.

    For a row of m features it is Prob[Binomial(m, 1 - exp(-2 gamma)) <= degree].
    """
    sizes, counts = np.unique(lengths, return_counts=True)
    degrees = np.arange(_HIGHEST_DEGREE)
    with np.errstate(divide="ignore"):
        ratios = np.log(np.maximum(sizes[:, None] - degrees, 0) / (degrees + 1))
    binomials = np.column_stack([np.zeros(len(sizes)), np.cumsum(ratios, axis=1)])
    logs = binomials + log_coefficients(Kernel("rbf", gamma, _HIGHEST_DEGREE))
    return np.cumsum(counts @ np.exp(logs - 2 * gamma * sizes[:, None])) / len(lengths)


def entries_per_row(kernel: Kernel, rows: SparseRows) -> np.ndarray:
    """How many values each row's map holds if no subset is pruned."""
    lengths = np.diff(rows.starts)
    depth = min(kernel.degree, int(lengths.max(initial=0)) + 1)
    return subset_counts(lengths, depth, _has_squares(kernel))


def check_kernel(kernel: Kernel, rows: SparseRows) -> None:
    """Refuse a kernel, or rows, that the power set cannot stand for."""
    _check_values(kernel, rows)
    if kernel.name == "poly" and kernel.coef0 < 0:
        raise CsvmError("--map powerset needs -r of 0 or more. For less, use --map exact.")
    if kernel.name == "rbf":
        shares = shares_kept(kernel.gamma, np.diff(rows.starts))
        if not shares[kernel.degree] >= LEAST_SHARE:
            enough = np.flatnonzero(shares >= LEAST_SHARE)
            higher = f", raise -d to {enough[0]}" if len(enough) else ""
            raise CsvmError(
                f"subsets up to -d {kernel.degree} keep only {shares[kernel.degree]:.2%} of the "
                f"rbf kernel at -g {kernel.gamma:g}. Use --map fourier{higher} or lower -g."
            )


def _check_values(kernel: Kernel, rows: SparseRows) -> None:
    if not takes_reals(kernel):
        for entry in np.flatnonzero(rows.values != 1)[:1]:
            other = "fourier" if kernel.name == "rbf" else "nystroem, or -d 2"
            raise RowError(
                rows.row_of_entry(entry),
                f"feature {rows.indices[entry]} is {rows.values[entry]:.9g}, but the power set "
                f"needs binary values, 0 or 1. For real values, train with --map {other}",
            )


@dataclass(eq=False)
class PowerSet(Step):
    """A column for each subset in a trie; or with `hashing` and no trie, for each bucket."""

    kernel: Kernel  # Its degree is the size of the largest subset.
    row_entries: float  # The most that a typical row's map holds.
    columns: Columns
    child_starts: np.ndarray  # int64: as in `csvm.loops.powerset`, for the nodes before the leaves
    features: np.ndarray  # int32 (nodes,)
    hashing: Hashing | None = None

    @classmethod
    def fit(
        cls, kernel: Kernel, rows: Rows, min_support: int = 1, hashing: Hashing | None = None
    ) -> PowerSet:
        """Find the subsets of raw rows. With `hashing` every subset counts, and none is stored."""
        rows = rows.to_sparse()
        check_kernel(kernel, rows)
        entries = entries_per_row(kernel, rows)
        if hashing:
            # Blocks are held twice while they are joined, and then the buckets are renumbered.
            size = 3 * ENTRY_BYTES * np.minimum(entries, 2**hashing.bits).sum()
            require_room(len(rows), size, WAY_OUT)
            none = np.zeros(0, np.int32)
            return cls(kernel, entries.mean(), Columns(none), np.ones(1, np.int64), none, hashing)
        if min_support == 1:
            require_room(len(rows), ENTRY_BYTES * entries.sum(), WAY_OUT)
        columns = Columns.fit(rows)
        if min_support > 1:
            supports = np.bincount(columns.positions(rows.indices)[0], minlength=len(columns))
            columns = Columns(columns.used[supports >= min_support])
            if not len(columns):
                warn(f"no feature is found in {min_support} rows. Lower --min-support.")
        seen = columns.apply(rows).to_sparse()
        child_starts, features = grow_trie(seen, kernel.degree, _has_squares(kernel), min_support)
        return cls(kernel, min(entries.mean(), len(features)), columns, child_starts, features)

    @property
    def block_rows(self) -> int:
        return int(min(max(_BLOCK_ENTRIES / self.row_entries, 64), BLOCK_ROWS))

    @cached_property
    def _log_weights(self) -> np.ndarray:
        return log_coefficients(self.kernel) / 2

    def apply(self, rows: Rows) -> SparseRows:
        rows = rows.to_sparse()
        _check_values(self.kernel, rows)
        lengths = np.diff(rows.starts)  # Features that training never saw count too.
        decay = self.kernel.gamma * (self.kernel.name == "rbf")
        weights = np.exp(self._log_weights[: lengths.max(initial=0) + 2] - decay * lengths[:, None])
        if self.hashing is None:
            seen = self.columns.apply(rows).to_sparse()
            return walk_trie(seen, self.child_starts, self.features, weights)
        entries, bits = entries_per_row(self.kernel, rows), self.hashing.bits
        require_memory(_HASHING_BYTES * entries.max(initial=0), "the subsets of one row", WAY_OUT)
        blocks = thread_map(
            lambda run: hash_subsets(rows[run], weights[run], _has_squares(self.kernel), bits),
            even_runs(entries, _HASHED_ENTRIES),
        )
        return stack_sparse(blocks)

    def apply_all(self, rows: Rows) -> SparseRows:
        return self.apply(rows)  # It makes its own blocks, and joins them without a copy.

    def check(self, width: int) -> int:
        self.kernel.check()
        known = self.kernel.name in KERNELS and self.kernel.degree <= _HIGHEST_DEGREE
        require(known and self.row_entries >= 1, "its power set is impossible")
        if self.hashing:
            return self.hashing.check(width)
        nodes = len(self.features)
        require_array(self.features, np.int32, None)
        require_array(self.features[1:], np.int32, None, below=self.columns.check(width))
        require_array(self.child_starts, np.int64, None, below=nodes + 1)
        # No node is then a child twice, and the root never, so a walk meets each at most once.
        rising = (np.diff(self.child_starts, prepend=1) >= 0).all()
        require(0 < nodes < 2**31 and rising, "its subsets do not form a tree")
        return nodes

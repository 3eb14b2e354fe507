"""The subsets of a row's features: kept in a trie, or named by a hash.

With `repeats`, a subset may hold a feature twice, which is the square that real values need.
"""

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError
from csvm.base.memory import require_memory
from csvm.base.parallel import thread_map
from csvm.features.maps.hashing import into_buckets, mix
from csvm.rows import SparseRows, starts_from

WAY_OUT = "Lower -d, raise --min-support, or use --map nystroem."
ENTRY_BYTES = 8
_WORK_AT_ONCE = 1 << 21

_loops = loops.load("powerset")


def subset_counts(lengths: np.ndarray, depth: int, repeats: bool) -> np.ndarray:
    """How many subsets of up to `depth` features rows of these lengths have, as floats."""
    total, level = np.ones(len(lengths)), np.ones(len(lengths))
    for size in range(depth):
        level *= np.maximum(lengths + (size if repeats else -size), 0) / (size + 1)
        total += np.minimum(level, 1e100, out=level)
    return total


def even_runs(work: np.ndarray, at_once: float = _WORK_AT_ONCE) -> list[slice]:
    """Cut items into runs of about so much work."""
    before = np.cumsum(work) - work
    cuts = [0, *(np.flatnonzero(np.diff(before // at_once)) + 1).tolist(), len(work)]
    return list(map(slice, cuts, cuts[1:], strict=False))


def grow_trie(
    rows: SparseRows, depth: int, repeats: bool, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """The subsets found in `least` rows or more, as `csvm.loops.powerset` lays them out.

    A subset is never commoner than its parts, so only survivors are extended (Pei et al., 2001).
    """
    tails = np.column_stack([rows.starts[:-1], rows.starts[1:]])
    bounds = np.array([0, len(rows)])
    families, features = [np.ones(1, np.int64)], [np.zeros(1, np.int32)]
    held = len(rows)
    for level in range(1, depth + 1):
        work = np.add.reduceat(tails[:, 1] - tails[:, 0], bounds[:-1])
        runs = even_runs(work)
        sizes, added, supports = _children(rows, bounds, tails, work, runs, least, held)
        if not len(added):
            break
        families.append(sizes)
        features.append(added)
        held += int(supports.sum())
        if level < depth:
            require_memory(48 * int(supports.sum()), f"the subsets of {level} features", WAY_OUT)
            child_starts, child_bounds = starts_from(sizes), starts_from(supports)
            child_tails = np.empty((child_bounds[-1], 2), np.int64)
            for run in runs:
                ends = slice(run.start, run.stop + 1)
                _loops.split_tails(
                    bounds[ends], tails, rows.indices, rows.width, int(not repeats),
                    child_starts[ends], added, child_bounds, child_tails,
                )  # fmt: skip
            bounds, tails = child_bounds, child_tails
    if sum(map(len, features)) >= 2**31:
        raise CsvmError(f"the rows have over 2^31 subsets. {WAY_OUT}")
    return np.cumsum(np.concatenate(families)), np.concatenate(features)


def _children(
    rows: SparseRows,
    bounds: np.ndarray,
    tails: np.ndarray,
    work: np.ndarray,
    runs: list[slice],
    least: int,
    held: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many children each subset has, and their features and supports."""
    entries = [held]

    def extend(run: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = np.empty((np.minimum(work[run] // least, rows.width).sum(), 3), np.int64)
        ends = bounds[run.start : run.stop + 1]
        count = _loops.find_children(ends, tails, rows.indices, rows.width, least, found)
        parents, features, supports = found[:count].T
        entries.append(int(supports.sum()))
        require_memory(ENTRY_BYTES * sum(entries), "the subsets found so far", WAY_OUT)
        order = np.argsort(parents << 31 | features)
        sizes = np.bincount(parents, minlength=len(ends) - 1)
        return sizes, features[order].astype(np.int32), supports[order]

    parts = thread_map(extend, runs, "Finding subsets")
    sizes, features, supports = map(np.concatenate, zip(*parts, strict=True))
    return sizes, features, supports


def walk_trie(
    rows: SparseRows, child_starts: np.ndarray, features: np.ndarray, weights: np.ndarray
) -> SparseRows:
    """A column for each node. Those in a row hold weights[row, size] times their values."""
    rows, lengths = rows.astype(np.float64), np.empty(len(rows), np.int64)
    most = subset_counts(np.diff(rows.starts), weights.shape[1] - 1, repeats=True)
    runs = even_runs(np.minimum(most, len(features)))

    def walk(run: slice, indices: np.ndarray, values: np.ndarray) -> None:
        room = len(features) + 1
        _loops.walk(
            rows.starts[run.start : run.stop + 1], rows.indices, rows.values,
            child_starts, features, weights[run],
            np.zeros(rows.width), np.empty(room, np.int32), np.empty(room),
            lengths[run], indices, values,
        )  # fmt: skip

    thread_map(lambda run: walk(run, np.empty(0, np.int32), np.empty(0, np.float32)), runs)
    starts = starts_from(lengths)
    require_memory(ENTRY_BYTES * int(starts[-1]), f"the subsets of {len(rows):,} rows", WAY_OUT)
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    thread_map(
        lambda run: walk(run, indices[starts[run.start] :], values[starts[run.start] :]), runs
    )
    return SparseRows(starts, indices, values, len(features))


def hash_subsets(rows: SparseRows, weights: np.ndarray, repeats: bool, bits: int) -> SparseRows:
    """As `walk_trie` for every subset of raw rows, but with each in the bucket of its hash."""
    owners, firsts = np.arange(len(rows)), rows.starts[:-1]
    keys, products = np.zeros(len(rows), np.uint64), np.ones(len(rows))
    levels = [(owners, keys, weights[:, 0])]
    for size in range(1, weights.shape[1]):
        children = rows.starts[owners + 1] - firsts
        places = starts_from(children)
        entries = np.arange(places[-1]) + np.repeat(firsts - places[:-1], children)
        owners = np.repeat(owners, children)
        keys = np.repeat(mix(keys), children) + rows.indices.take(entries).astype(np.uint64)
        products = np.repeat(products, children) * rows.values.take(entries)
        if repeats and size > 1:
            products[places[:-1]] *= np.sqrt(0.5)
        firsts = entries + (not repeats)
        levels.append((owners, keys, products * weights[:, size].take(owners)))
    owners, keys, values = map(np.concatenate, zip(*levels, strict=True))
    return into_buckets(len(rows), owners, keys, values.astype(np.float32), bits)

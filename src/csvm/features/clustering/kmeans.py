"""Lloyd's k-means, and nearest-centre search on narrow float32 points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm import loops
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.base.stored import Stored, require, require_array
from csvm.rows import DenseRows, Rows, SparseRows

FLAT_LIMIT = 512
"""Up to this many centres, every one is tried."""
SAMPLE_PER_CENTRE = 24
ROUNDS = 3
_DISTANCES_AT_ONCE = 1 << 16

_loops = loops.load("clusters")


@dataclass(eq=False)
class Centres(Stored):
    """Centres, and when they are many, coarse ones that each list the centres near them."""

    centres: np.ndarray  # float32 (k, width)
    coarse: np.ndarray  # float32 (lists, width); none for a flat search
    lists: np.ndarray  # uint32 (lists, candidates)

    @classmethod
    def indexed(cls, centres: np.ndarray, rng: np.random.Generator, wanted: int = 1) -> Centres:
        """Prepare to find the `wanted` nearest of `centres`."""
        flat = cls(centres, centres[:0], np.zeros((0, 0), np.uint32))
        root = math.isqrt(len(centres))
        candidates = max(5 * root, 8 * wanted)
        if len(centres) <= max(FLAT_LIMIT, 2 * candidates):
            return flat
        coarse, _ = kmeans(centres, min(root, FLAT_LIMIT), rng)
        distances = _squared_norms(centres) - 2 * coarse @ centres.T
        lists = [np.sort(np.argpartition(line, candidates)[:candidates]) for line in distances]
        return cls(centres, coarse, np.array(lists, np.uint32))

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def most_found(self) -> int:
        return self.lists.shape[1] if len(self.coarse) else len(self)

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For the first level and then each list: lifted centres, and their numbers."""
        first = self.coarse if len(self.coarse) else self.centres
        lifted = _lifted(self.centres) if len(self.coarse) else first
        top = np.ascontiguousarray(_lifted(first).T), np.arange(len(first), dtype=np.uint32)
        return [top, *((lifted.take(names, axis=0).T, names) for names in self.lists)]

    def nearest(self, points: np.ndarray, count: int) -> np.ndarray:
        """The `count` nearest centres of each point, nearest first, as uint32 (points, count).

        Columns of `points` beyond the centres' are ignored.
        """
        assert count <= self.most_found and points.shape[1] >= self.centres.shape[1]
        found = np.empty((len(points), count), np.uint32)
        top, *tables = self._tables
        if not tables:
            _search(points, np.arange(len(points)), *top, found)
            return found
        homes = np.empty((len(points), 1), np.uint32)
        _search(points, np.arange(len(points)), *top, homes)
        order = np.argsort(homes.ravel().astype(np.uint16), kind="stable")
        sizes = np.bincount(homes.ravel())
        ends = np.cumsum(sizes)

        def search_list(home: int) -> None:
            _search(points, order[ends[home] - sizes[home] : ends[home]], *tables[home], found)

        thread_map(search_list, np.flatnonzero(sizes).tolist())
        return found

    def check(self, width: int) -> None:
        require_array(self.centres, np.float32, None, width)
        require_array(self.coarse, np.float32, None, width)
        require_array(self.lists, np.uint32, len(self.coarse), None, below=len(self))
        require(self.most_found > 0 and len(self.coarse) <= FLAT_LIMIT, "its centres are missing")


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def _lifted(centres: np.ndarray) -> np.ndarray:
    ones = np.ones(len(centres), np.float32)
    return np.column_stack([-2 * centres, _squared_norms(centres), ones])


def _search(
    points: np.ndarray, chosen: np.ndarray, table: np.ndarray, names: np.ndarray, found: np.ndarray
) -> None:
    step = max(_DISTANCES_AT_ONCE // len(names), 64)

    def search_run(run: np.ndarray) -> None:
        for start in range(0, len(run), step):
            some = run[start : start + step]
            lifted = np.empty((len(some), len(table)), np.float32)
            _loops.lift(points, some, lifted)
            _loops.select((lifted @ table).view(np.int32), names, some, found)

    if len(chosen) <= 8 * step:
        search_run(chosen)
    else:
        thread_map(search_run, [chosen[span] for span in spans(len(chosen), 8 * step)])


def kmeans(
    points: np.ndarray,
    count: int,
    rng: np.random.Generator,
    rounds: int = ROUNDS,
    sample_per_centre: int = SAMPLE_PER_CENTRE,
) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` centres, and each cluster's mean squared radius, from a sample of points.

    There are fewer centres when the sample has fewer distinct points. A radius is shrunk
    towards the overall one by two pseudo-rows, so that a tiny cluster gets a sensible one.
    """
    size = min(len(points), max(count * sample_per_centre, 2000))
    sample = np.ascontiguousarray(points[rng.choice(len(points), size, replace=False)])
    # Equal points have equal projections, and others almost never do.
    keys = np.einsum("ij,j->i", sample, rng.random(sample.shape[1]))
    centres = sample[np.sort(np.unique(keys, return_index=True)[1])[:count]]

    def nearest(means: np.ndarray) -> np.ndarray:
        return Centres.indexed(means.astype(np.float32), rng).nearest(sample, 1).ravel()

    means, owners = lloyd(DenseRows(sample), centres, nearest, rounds)
    sizes, norms = np.bincount(owners), np.bincount(owners, DenseRows(sample).squared_norms())
    sizes, norms = sizes[sizes > 0], norms[sizes > 0]
    scatter = np.maximum(norms - sizes * _squared_norms(means), 0)
    return means.astype(np.float32), (scatter + 2 * scatter.sum() / size) / (sizes + 2)


def lloyd(
    rows: Rows,
    centres: np.ndarray,
    nearest: Callable[[np.ndarray], np.ndarray],
    rounds: int,
    keep_empty: bool = False,
    tolerance: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's algorithm from `centres`, (k, width). Returns the means, and each row's cluster.

    `nearest` gives each row's cluster under some centres. It ends when no row changes cluster, or
    the centres move less than `tolerance` on average. An empty cluster is dropped from the means,
    unless it is to keep its centre. Dense rows are float32.
    """
    owners = np.zeros(0, np.uint32)
    for _ in range(rounds):
        checkpoint()
        previous, owners = owners, nearest(centres)
        sizes = np.bincount(owners, minlength=len(centres))[:, None]
        sums = _cluster_sums(rows, owners, len(centres))
        means = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
        settled = tolerance and np.linalg.norm(means - centres, axis=1).mean() <= tolerance
        centres = means if keep_empty else means[sizes.ravel() > 0]
        if settled or np.array_equal(previous, owners):
            break
    return centres, owners


def _cluster_sums(rows: Rows, owners: np.ndarray, count: int) -> np.ndarray:
    if isinstance(rows, SparseRows):
        cells = rows.per_entry(owners * np.int64(rows.width)) + rows.indices
        return np.bincount(cells, rows.values, count * rows.width).reshape(count, rows.width)
    sums = np.zeros((count, rows.width))
    _loops.accumulate(rows.values, owners, sums)
    return sums

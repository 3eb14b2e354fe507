"""Rows that are copies of each other but for a little noise. They too must share a fold."""

import math
from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.features.clustering.kmeans import FLAT_LIMIT, Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.features.step import BLOCK_ROWS
from csvm.learn.blend.task import median
from csvm.rows import DenseRows, starts_from

_NEIGHBOURHOOD = 256
_NEAR = 0.02, 0.05, 0.1  # Of the median distance within a neighbourhood.


def near_copies(rows: DenseRows, rng: np.random.Generator) -> np.ndarray:
    """For each scaled row, the first of the tight clump that it is in, if clumps are common."""
    alone = np.arange(len(rows))
    if len(rows) <= 2 * _NEIGHBOURHOOD:
        return _clumps(rows.values) if len(rows) > 1 else alone
    if _some_copies(rows) is None:
        return alone
    points, count = Space.fit(rows, rng).points(rows), len(rows) // _NEIGHBOURHOOD
    # The cost of k-means goes with the square of the rows, and any centres will do.
    means = kmeans(points, count, rng)[0] if count <= _NEIGHBOURHOOD else points[:count]
    centres = Centres.indexed(means, rng)
    homes = centres.nearest(points, 1).ravel()
    cells = np.split(np.argsort(homes, kind="stable"), starts_from(np.bincount(homes))[1:-1])
    cells = [part for cell in cells for part in np.array_split(cell, len(cell) // 1024 + 1)]

    def link(cell: np.ndarray) -> None:
        alone[cell] = cell[_clumps(points[cell])]

    thread_map(link, [cell for cell in cells if len(cell) > 1])
    return alone


@dataclass(eq=False)
class Surroundings:
    """What lies as near to some rows as copies usually do. Far quicker than all the clumps."""

    space: Space
    centres: Centres
    reach: float  # Squared.

    @classmethod
    def of(
        cls, rows: DenseRows, chosen: np.ndarray, rng: np.random.Generator
    ) -> Surroundings | None:
        """Of the `chosen` rows, if clumps are common."""
        if len(rows) <= _NEIGHBOURHOOD or not rows.width or not len(chosen):
            return None
        if (pairs := _some_copies(rows)) is None:
            return None
        space = Space.fit(rows, rng)
        apart = DenseRows(space.points(rows[pairs[0]]) - space.points(rows[pairs[1]]))
        centres = _by_cell(space.points(rows[chosen]), rng)
        return cls(space, centres, 9 * median(apart.squared_norms()))

    def owners(self, rows: DenseRows) -> np.ndarray:
        """For each row, the place among the chosen of the one that it is a copy of, or -1."""

        def find(span: slice) -> np.ndarray:
            points = self.space.points(rows[span])
            homes = self.centres.nearest(points, 1).ravel().astype(np.int32)
            points -= self.centres.centres[homes]
            return np.where(DenseRows(points).squared_norms() <= self.reach, homes, -1)

        return np.concatenate(thread_map(find, spans(len(rows) or 1, 8 * BLOCK_ROWS)))


def _by_cell(points: np.ndarray, rng: np.random.Generator) -> Centres:
    """A copy falls in its original's cell, so each cell lists its own points and no others."""
    coarse = kmeans(points, min(math.isqrt(len(points)), FLAT_LIMIT), rng)[0]
    homes = Centres.indexed(coarse, rng).nearest(points, 1).ravel()
    longest = np.bincount(homes).max()
    lists = [np.resize(np.flatnonzero(homes == cell), longest) for cell in range(len(coarse))]
    return Centres(points, coarse, np.array(lists, np.uint32))


def _some_copies(rows: DenseRows) -> np.ndarray | None:
    """(2, pairs) of copies in two rows' neighbourhoods, or None if they are not common there."""
    norms, some = np.einsum("ij,ij->i", rows.values, rows.values), rows.values[:2]
    probes = np.argpartition(norms - 2 * some @ rows.values.T, _NEIGHBOURHOOD)[:, :_NEIGHBOURHOOD]
    firsts = np.array([near[_clumps(rows.values[near])] for near in probes])
    linked = firsts != probes
    return np.stack([probes[linked], firsts[linked]]) if linked.mean() >= 0.1 else None


def _clumps(points: np.ndarray) -> np.ndarray:
    """Points are linked only if empty space surrounds them, which is rare by chance."""
    points = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", points, points)
    squares = norms[:, None] + norms - 2 * points @ points.T
    firsts = np.arange(len(points))
    # Looser clumps show only as a jump in most points' distances, to twice the one before.
    ordered = np.sort(squares, axis=1)[:, 1 : len(points) // 8 + 1].clip(1e-12)
    jumps = ordered[:, 1:] > 4 * ordered[:, :-1]
    if points.shape[1] > 2 and (jumped := jumps.any(axis=1)).mean() > 0.5:
        edges = ordered[firsts, jumps.shape[1] - 1 - jumps[:, ::-1].argmax(axis=1)]
        tight = edges <= 4 * median(edges[jumped])
        firsts = np.where(jumped & tight, (squares <= edges[:, None]).argmax(axis=1), firsts)
    for reach in median(squares[:16]) * np.square(_NEAR, dtype=np.float32):
        near = squares <= reach  # A tighter clump needs less room around it.
        isolated = near.sum(axis=1) == (squares <= 9 * reach).sum(axis=1)
        firsts = np.where(
            isolated & near.any(axis=1), np.minimum(firsts, near.argmax(axis=1)), firsts
        )
    return firsts

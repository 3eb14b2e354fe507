"""Rows that are copies of each other but for a little noise. They too must share a fold."""

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.learn.blend.task import median
from csvm.rows import DenseRows, starts_from

_NEIGHBOURHOOD = 256
_NEAR = 0.02, 0.05, 0.1  # Of the median distance within a neighbourhood.


def near_copies(rows: DenseRows, rng: np.random.Generator) -> np.ndarray:
    """For each scaled row, the first of the tight clump that it is in, if clumps are common."""
    alone, norms = np.arange(len(rows)), np.einsum("ij,ij->i", rows.values, rows.values)
    if len(rows) <= 2 * _NEIGHBOURHOOD:
        return _clumps(rows.values) if len(rows) > 1 else alone
    some = rows.values[:2]
    probes = np.argpartition(norms - 2 * some @ rows.values.T, _NEIGHBOURHOOD)[:, :_NEIGHBOURHOOD]
    if np.mean([_clumps(rows.values[near]) != alone[: len(near)] for near in probes]) < 0.1:
        return alone
    points = Space.fit(rows, rng).points(rows)
    centres = Centres.indexed(kmeans(points, len(rows) // _NEIGHBOURHOOD, rng)[0], rng)
    homes = centres.nearest(points, 1).ravel()
    cells = np.split(np.argsort(homes, kind="stable"), starts_from(np.bincount(homes))[1:-1])
    cells = [part for cell in cells for part in np.array_split(cell, len(cell) // 1024 + 1)]

    def link(cell: np.ndarray) -> None:
        alone[cell] = cell[_clumps(points[cell])]

    thread_map(link, [cell for cell in cells if len(cell) > 1])
    return alone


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

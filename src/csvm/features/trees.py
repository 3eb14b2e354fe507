"""Trees as a feature map: a row has one indicator for its leaf in each tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm import loops
from csvm.base.memory import aligned_zeros
from csvm.base.parallel import spans
from csvm.base.stored import Stored, require, require_array
from csvm.features.step import rows_per_block
from csvm.loops.trees import BINS, COLUMNS
from csvm.rows import SparseRows

RELATED = 0.5  # The correlation from which two columns' difference is worth a column.

_loops = loops.load("trees")


@dataclass(eq=False)
class Trees(Stored):
    """A row goes to a node's second child if its value in the column is above the threshold."""

    roots: np.ndarray  # int32 (trees,)
    columns: np.ndarray  # int32 (nodes,)
    thresholds: np.ndarray  # float32 (nodes,)
    children: np.ndarray  # int32 (nodes,): the first child, which the second follows; or ~leaf
    projection: np.ndarray | None = None  # float32 (features, columns), unless they are the same

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        """The trees of all the parts, which share a projection, with the leaves in order."""
        sizes = [len(part.children) for part in parts]
        firsts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        children = np.concatenate([part.children for part in parts])
        is_leaf = children < 0
        children += firsts.repeat(sizes)
        children[is_leaf] = ~np.arange(np.count_nonzero(is_leaf))
        return cls(
            np.concatenate([part.roots + first for part, first in zip(parts, firsts, strict=True)]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.thresholds for part in parts]),
            children,
            parts[0].projection,
        )

    @property
    def leaf_count(self) -> int:
        return (len(self.children) + len(self.roots)) // 2

    def leaves(self, points: np.ndarray) -> np.ndarray:
        """int32 (points, trees): the leaf of each float32 point in each tree."""
        found = np.empty((len(points), len(self.roots)), np.int32)
        for span in spans(len(points), rows_per_block(4 * points.shape[1])):
            some = _projected(points[span], self.projection)
            _loops.route(
                some, self.roots, self.columns, self.thresholds, self.children, found[span]
            )
        return found

    def check(self, width: int) -> int:
        nodes = len(self.children)
        if self.projection is not None:
            require_array(self.projection, np.float32, width, None)
            width = self.projection.shape[1]
        require_array(self.roots, np.int32, None, below=nodes)
        require_array(self.columns, np.int32, nodes, below=width)
        require_array(self.thresholds, np.float32, nodes)
        require_array(self.children, np.int32, nodes)
        inner = (self.children > np.arange(nodes)) & (self.children < nodes - 1)
        outer = (self.children < 0) & (~self.children < self.leaf_count)
        require(len(self.roots) and (inner | outer).all(), "a tree has a loop or a loose end")
        return self.leaf_count


def indicators(leaves: np.ndarray, leaf_count: int) -> SparseRows:
    """The map itself, from each row's leaves."""
    starts = np.arange(len(leaves) + 1) * leaves.shape[1]
    return SparseRows(starts, leaves.ravel(), np.ones(leaves.size, np.float32), leaf_count)


def with_differences(points: np.ndarray) -> np.ndarray | None:
    """A projection on the columns, and on each one's difference from the one most like it.

    Cuts in single columns need a staircase to follow such a difference. None if there is none.
    """
    centred = points - points.mean(axis=0, dtype=float)
    graded = ((points > points.min(axis=0)) & (points < points.max(axis=0))).any(axis=0)
    inverses = graded / (np.linalg.norm(centred, axis=0) + 1e-30)
    own = np.arange(points.shape[1])
    correlations = (centred * inverses).T @ (centred * inverses)
    correlations[abs(correlations) > 1 - 1e-6] = 0  # Twins differ only by rounding.
    other = abs(correlations).argmax(axis=1)
    repeated = (other[other] == own) & (other < own)
    kept = (abs(correlations[own, other]) > RELATED) & ~repeated
    if not kept.any():
        return None
    ratios = np.sign(correlations[own, other])[kept] * inverses[other[kept]] / inverses[kept]
    columns = np.eye(len(own))
    return np.hstack([columns, columns[:, kept] - ratios * columns[:, other[kept]]], dtype="f")


def _projected(points: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    return points if projection is None else points @ projection


class Shape(NamedTuple):
    leaves: int
    searched: bool  # Whether a node finds its column's best threshold, or keeps a random one.


class Grower:
    """Grows trees on float32 points that are in random order."""

    def __init__(self, points: np.ndarray, projection: np.ndarray | None = None) -> None:
        self.points, self.projection = points, projection
        first, top, low = (
            _projected(points[:1024], projection),
            points.max(axis=0),
            points.min(axis=0),
        )
        sizes = np.maximum(top, -low)
        if projection is not None:  # Its further columns need only bounds.
            sizes = sizes @ abs(projection)
            top, low = np.r_[top, sizes[len(top) :]], np.r_[low, -sizes[len(top) :]]
        # Each column's greatest value but one, as far as the first rows show.
        self.ceilings = np.where(first < top, first, low).max(axis=0)
        # A threshold may equal a value, which another CPU's scaling may round a little higher.
        self.margins = np.float32(2e-6) * sizes

    def grow(
        self,
        shapes: Sequence[Shape],
        channels: Sequence[np.ndarray],
        rows: np.ndarray,
        columns: np.ndarray,
        share: float,
        least: float,
        rng: np.random.Generator,
    ) -> Trees:
        """A tree of each shape in some `columns`, each on its own `share` of the uint32 `rows`.

        Each has its `channels` for those rows, as in `csvm.loops.trees`. A leaf weighs at least
        `least`.
        """
        # Columns are repeated to fill whole vectors, and so get more thresholds at no cost.
        columns = np.resize(columns, -(-len(columns) // COLUMNS) * COLUMNS).astype(np.int32)
        most, depth = 2 * max(shape.leaves for shape in shapes), len(channels[0])
        width, real = len(columns), np.float32
        points, ceilings = aligned_zeros((len(rows), width), real), self.ceilings[columns]
        if self.projection is None:
            _loops.gather(self.points, rows, columns, points)
        else:
            np.matmul(self.points.take(rows, axis=0), self.projection[:, columns], out=points)
        sizes = (most, width), (most, depth, width), (most, depth), width, (2, BINS), (depth, BINS)
        room = (
            *(np.empty(size, real) for size in (*sizes, len(rows))),
            np.empty((2, len(rows)), np.uint32),
            np.empty((most, 3), np.int64), np.empty(most, real),
        )  # fmt: skip
        trees, root, seeds = [], np.zeros(1, np.int32), rng.integers(2**31, size=len(shapes))
        for shape, fitted, seed in zip(shapes, channels, seeds.tolist(), strict=True):
            nodes = [np.zeros(2 * shape.leaves - 1, kind) for kind in (np.int32, real, np.int32)]
            count = _loops.grow(
                points, ceilings, fitted, share, least, shape.searched, seed, *nodes, *room
            )
            trees.append(Trees(root, *(array[:count] for array in nodes)))
        grown = Trees.joined(trees)
        grown.columns, grown.projection = columns[grown.columns], self.projection
        grown.thresholds += self.margins[grown.columns]
        return grown

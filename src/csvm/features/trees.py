"""Trees as a feature map: a row has one indicator for its leaf in each tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm import loops
from csvm.base.memory import aligned_zeros
from csvm.base.stored import Stored, require, require_array
from csvm.loops.trees import BINS, COLUMNS
from csvm.rows import SparseRows

_loops = loops.load("trees")


@dataclass(eq=False)
class Trees(Stored):
    """A row goes to a node's second child if its value in the column is above the threshold."""

    roots: np.ndarray  # int32 (trees,)
    columns: np.ndarray  # int32 (nodes,)
    thresholds: np.ndarray  # float32 (nodes,)
    children: np.ndarray  # int32 (nodes,): the first child, which the second follows; or ~leaf

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        """The trees of all the parts, with the leaves numbered in order."""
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
        )

    @property
    def leaf_count(self) -> int:
        return (len(self.children) + len(self.roots)) // 2

    def leaves(self, points: np.ndarray) -> np.ndarray:
        """int32 (points, trees): the leaf of each float32 point in each tree."""
        found = np.empty((len(points), len(self.roots)), np.int32)
        _loops.route(points, self.roots, self.columns, self.thresholds, self.children, found)
        return found

    def check(self, width: int) -> int:
        nodes = len(self.children)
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


class Shape(NamedTuple):
    leaves: int
    searched: bool  # Whether a node finds its column's best threshold, or keeps a random one.


class Grower:
    """Grows trees on float32 points that are in random order."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, top, low = points, points.max(axis=0), points.min(axis=0)
        # Each column's greatest value but one, as far as the first rows show.
        self.ceilings = np.where(points[:1024] < top, points[:1024], low).max(axis=0)
        # A threshold may equal a value, which another CPU's scaling may round a little higher.
        self.margins = np.float32(2e-6) * np.maximum(top, -low)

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
        _loops.gather(self.points, rows, columns, points)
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
        grown.columns = columns[grown.columns]
        grown.thresholds += self.margins[grown.columns]
        return grown

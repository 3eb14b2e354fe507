"""The Clustered SVM's local blocks (Gu & Han, 2013), centred and overlapping.

A row at z in the clustering space has a_l ((z - c_l) / r_l, 1) in the block of each of its m
nearest centres c_l, and zeros in all others. The blocks are described here and never stored.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm import loops
from csvm.base.memory import aligned_zeros
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import Stored, require, require_array
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.features.step import BLOCK_ROWS
from csvm.loops.linear import VECTOR
from csvm.rows import Rows

_SMALLEST_RADIUS = 1e-3  # Of the data's own, which is 1.
_MOST_WEIGHTS, _MOST_CLUSTERS, _MANY_ROWS = 1 << 24, 1 << 14, 150_000
_ROUGH = (2, 10)  # Rounds of k-means, and rows for each centre.

_loops = loops.load("clusters")


@dataclass(eq=False)
class LocalBlocks:
    """Row i holds scales[i, l] (points[i] - anchors[c]) in the block of c = nearest[i, l]."""

    points: np.ndarray  # float32 (rows, block width): z, then zeros
    anchors: np.ndarray  # float32 (k, block width): c_l, then -r_l, then zeros
    nearest: np.ndarray  # uint32 (rows, m)
    scales: np.ndarray  # float32 (rows, m): a_l / r_l
    norms: np.ndarray  # float64 (rows,): the squared norm of a row's blocks

    @classmethod
    def none(cls, rows: int) -> LocalBlocks:
        return cls(
            np.zeros((rows, 0), np.float32),
            np.zeros((0, 0), np.float32),
            np.zeros((rows, 0), np.uint32),
            np.zeros((rows, 0), np.float32),
            np.zeros(rows),
        )

    def __getitem__(self, chosen: slice | np.ndarray) -> LocalBlocks:
        return LocalBlocks(
            self.points[chosen],
            self.anchors,
            self.nearest[chosen],
            self.scales[chosen],
            self.norms[chosen],
        )

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """As the loops take them."""
        return self.points, self.anchors, self.nearest, self.scales


def cluster_count(rows: int, problems: int, space_width: int) -> int:
    """Dozens of rows to a cluster, within bounds on the model's size and the search's cost."""
    affordable = _MOST_WEIGHTS // (problems * block_width(space_width))
    return max(
        2, min(int(max(3 * math.sqrt(rows), rows / 64)), rows // 4, affordable, _MOST_CLUSTERS)
    )


def usual_overlap(rows: int, count: int) -> int:
    """More overlap smooths the boundary, which matters less the more rows there are."""
    return min(16 if rows < _MANY_ROWS else 8, max(count // 3, min(count - 1, 3), 1))


def block_width(space_width: int) -> int:
    """A block's weights: the space's columns and a bias, rounded up to whole vectors."""
    return (space_width // VECTOR + 1) * VECTOR


@dataclass(eq=False)
class Clusters(Stored):
    space: Space
    centres: Centres
    radii: np.ndarray  # float32 (k,)
    overlap: int

    @classmethod
    def fit(
        cls,
        space: Space,
        rows: Rows,
        count: int,
        overlap: int,
        rng: np.random.Generator,
        rough: bool = False,
        others: np.ndarray | None = None,
    ) -> tuple[Clusters, LocalBlocks] | None:
        """Up to `count` clusters and the rows' blocks; None if the rows make but one cluster.

        `others` are points of the space, to be clustered in the rows' place.
        """
        if space.width == 0 or count < 2:
            return None
        points = space.padded(block_width(space.width)).points(rows)
        centres, variances = kmeans(
            points[:, : space.width] if others is None else others,
            count,
            rng,
            *(_ROUGH if rough else ()),
        )
        if len(centres) < 2:
            return None
        if variances.max() < _SMALLEST_RADIUS**2:  # Every distinct row is a centre.
            variances[:] = 1 / len(centres)
        radii = np.maximum(np.sqrt(variances), _SMALLEST_RADIUS).astype(np.float32)
        overlap = min(overlap, len(centres) - 1)
        clusters = cls(space, Centres.indexed(centres, rng, overlap + 1), radii, overlap)
        return clusters, clusters._blocks_at(points)

    def __len__(self) -> int:
        return len(self.radii)

    @cached_property
    def _padded_space(self) -> Space:
        return self.space.padded(block_width(self.space.width))

    @cached_property
    def _anchors(self) -> np.ndarray:
        anchors = aligned_zeros((len(self), self._padded_space.width), np.float32)
        anchors[:, : self.space.width] = self.centres.centres
        anchors[:, self.space.width] = -self.radii
        return anchors

    def blocks(self, rows: Rows) -> LocalBlocks:
        """The local blocks of scaled rows."""
        return self._blocks_at(self._padded_space.points(rows))

    def _blocks_at(self, points: np.ndarray) -> LocalBlocks:
        count, anchors = len(points), self._anchors
        ranked = self.centres.nearest(points, self.overlap + 1)
        nearest = np.empty((count, self.overlap), np.uint32)
        scales, norms = np.empty((count, self.overlap), np.float32), np.empty(count)

        def weigh(at: slice) -> None:
            _loops.overlap_weights(
                points[at], anchors, self.radii, ranked[at], nearest[at], scales[at], norms[at]
            )

        thread_map(weigh, spans(count, BLOCK_ROWS))
        return LocalBlocks(points, anchors, nearest, scales, norms)

    def check(self, features: int) -> None:
        self.centres.check(self.space.check(features))
        require_array(self.radii, np.float32, len(self.centres))
        require((self.radii > 0).all(), "a cluster has no radius")
        require(0 < self.overlap < self.centres.most_found, "its overlap exceeds its clusters")

"""Clusters of Matern kernel machines: a row is scored by those of its two nearest centres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm.base.parallel import spans
from csvm.base.stored import require, require_array
from csvm.features.clustering.kmeans import Centres
from csvm.features.clustering.space import Space
from csvm.features.kernels.matern import half_squares, matern_sums
from csvm.features.step import BLOCK_ROWS, rows_per_block
from csvm.model.machine import Machine
from csvm.rows import Rows, starts_from


@dataclass(eq=False)
class MaternMachine(Machine):
    """Cluster c has the entries starts[c] to starts[c + 1] of `members` and `coefficients`."""

    space: Space
    centres: Centres
    points: np.ndarray  # float32 (points, the space's width)
    starts: np.ndarray  # int64 (clusters + 1,)
    members: np.ndarray  # int32 (entries,): numbers of points
    coefficients: np.ndarray  # float32 (entries, outputs)
    intercepts: np.ndarray  # float32 (clusters, outputs)

    can_blend = True

    @property
    def block_rows(self) -> int:
        return min(max(BLOCK_ROWS // 4, 64 * len(self.centres)), 2 * BLOCK_ROWS)

    @cached_property
    def _halves(self) -> np.ndarray:
        """For each entry."""
        return half_squares(self.points)[self.members]

    def scores(self, rows: Rows) -> np.ndarray:
        # For a small model, double precision costs little and keeps a row's digits in any batch.
        real = np.float64 if len(self.centres) == 1 else np.float32
        points = (rows.to_array(real) @ self.space.projection - self.space.offset).astype(
            np.float32
        )
        nearest, shares = self._nearest(points)
        homes = nearest.ravel()
        order, firsts = np.argsort(homes, kind="stable"), starts_from(np.bincount(homes))
        scores, closeness = self.intercepts[homes].astype(real), np.ones(len(homes), np.float32)
        for home in np.flatnonzero(np.diff(firsts)).tolist():
            own = slice(self.starts[home], self.starts[home + 1])
            vectors, halves = self.points.take(self.members[own], axis=0), self._halves[own]
            chosen = order[firsts[home] : firsts[home + 1]]
            coefficients = self.coefficients[own].astype(real, copy=False)
            for span in spans(len(chosen), rows_per_block(4 * len(vectors))):
                some = chosen[span]
                asked = points.take(some // nearest.shape[1], axis=0)
                sums, closeness[some] = matern_sums(asked, vectors, halves, coefficients)
                scores[some] += sums
        # A cluster that trained on no row near the point is only guessing. 1 - K bounds its doubt.
        shares /= 1.0001 - closeness.reshape(nearest.shape)
        shares /= shares.sum(axis=1, keepdims=True)
        return np.einsum("ij,ijk->ik", shares, scores.reshape(*nearest.shape, -1))

    def _nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's clusters, and shares that fall to 0 at the third nearest centre."""
        if self.centres.most_found < 3:
            return self.centres.nearest(points, 1), np.ones((len(points), 1), np.float32)
        nearest = self.centres.nearest(points, 3)
        squares = np.square(points[:, None] - self.centres.centres.take(nearest, axis=0)).sum(
            axis=2
        )
        shares = np.maximum(squares[:, 2:] - squares[:, :2], 0) + 1e-12
        return nearest[:, :2], shares

    def check(self, width: int) -> int:
        self.centres.check(self.space.check(width))
        require_array(self.points, np.float32, None, self.space.width)
        require_array(self.members, np.int32, None, below=len(self.points))
        require_array(self.starts, np.int64, len(self.centres) + 1, below=len(self.members) + 1)
        require((np.diff(self.starts) >= 0).all(), "its clusters overlap")
        require_array(self.intercepts, np.float32, len(self.centres), None)
        require_array(self.coefficients, np.float32, len(self.members), self.intercepts.shape[1])
        return self.intercepts.shape[1]

"""The narrow space in which rows are clustered: principal components, stretched by a metric."""

from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.base.stored import Stored, require_array
from csvm.features.step import BLOCK_ROWS, fill_by_blocks
from csvm.loops.linear import VECTOR
from csvm.rows import DenseRows, Rows

COMPONENTS = 63
"""With its bias, a cluster then costs 64 weights for each class."""
SAMPLE_ROWS = 8192
EXACT_WIDTH = 320
_POWER_ROUNDS = 2
_NEGLIGIBLE = 0.005


@dataclass(eq=False)
class Space(Stored):
    """z = x projection - offset. Training rows have mean 0 and mean squared norm 1 there."""

    projection: np.ndarray  # float32 (features, width)
    offset: np.ndarray  # float32 (width,)

    @classmethod
    def fit(
        cls,
        rows: Rows,
        rng: np.random.Generator,
        metric: np.ndarray | None = None,
        components: int = COMPONENTS,
        trim: bool = False,
    ) -> Space:
        """Keep the leading `components` of rows @ metric, or of the rows themselves.

        `trim` also drops those that carry next to nothing, as a learned metric makes many do.
        """
        rows = _sample(rows, rng).astype(np.float32)
        if metric is None:
            narrow = rows.width <= components
            metric = (
                np.eye(rows.width, dtype=np.float32)
                if narrow
                else principal_axes(rows, components, rng)
            )
        projection = metric
        if metric.shape[1] > components or (trim and metric.shape[1] >= VECTOR):
            stretched = DenseRows(rows.dot(metric))
            projection = metric @ principal_axes(stretched, components, rng, _NEGLIGIBLE * trim)
        points = rows.dot(projection)
        offset = points.mean(axis=0, dtype=np.float64)
        points -= offset.astype(np.float32)
        radius = np.sqrt(DenseRows(points).squared_norms().mean()) or 1.0
        return cls(
            np.ascontiguousarray((projection / radius).astype(np.float32)),
            (offset / radius).astype(np.float32),
        )

    @property
    def width(self) -> int:
        return len(self.offset)

    def padded(self, width: int) -> Space:
        """The same space, with columns of zeros up to `width`."""
        extra = width - self.width
        return Space(np.pad(self.projection, ((0, 0), (0, extra))), np.pad(self.offset, (0, extra)))

    def points(self, rows: Rows) -> np.ndarray:
        """z of each row, as float32 (rows, width)."""
        if len(rows) > BLOCK_ROWS:
            return fill_by_blocks(self.points, rows, self.width, np.float32, BLOCK_ROWS)
        points = rows.dot(self.projection)
        points -= self.offset
        return points

    def check(self, features: int) -> int:
        require_array(self.offset, np.float32, None)
        require_array(self.projection, np.float32, features, self.width)
        return self.width


def _sample(rows: Rows, rng: np.random.Generator) -> Rows:
    many = len(rows) > SAMPLE_ROWS
    return rows[rng.choice(len(rows), SAMPLE_ROWS, replace=False)] if many else rows


def principal_axes(
    rows: Rows, count: int, rng: np.random.Generator, dropped: float = 0
) -> np.ndarray:
    """The leading eigenvectors of the covariance: of wide rows, within a randomised subspace.

    Fewer than `count` are kept if the rest hold at most the share `dropped` of the variance.
    """
    rows = _sample(rows, rng)
    mean = rows.transposed_dot(np.full((len(rows), 1), 1 / len(rows), np.float32)).T
    blocks = [rows[span] for span in spans(len(rows), SAMPLE_ROWS // 4)]

    def covariance_times(basis: np.ndarray) -> np.ndarray:
        shift = mean @ basis
        return np.sum(
            thread_map(lambda block: block.transposed_dot(block.dot(basis) - shift), blocks), axis=0
        )

    if rows.width <= max(EXACT_WIDTH, count):
        basis = np.eye(rows.width, dtype=np.float32)
    else:
        basis = rng.standard_normal((rows.width, count + 16), np.float32)
        for _ in range(_POWER_ROUNDS):  # Halko, Martinsson and Tropp (2011), Algorithm 4.4
            basis = _orthonormal(covariance_times(basis))
    values, vectors = np.linalg.eigh(basis.T @ covariance_times(basis))
    if dropped:
        needed = np.count_nonzero(np.cumsum(values) > dropped * values.sum())
        count = min(count, int(needed) | (VECTOR - 1))  # Up to the end of a vector, they are free.
    return basis @ vectors[:, ::-1][:, :count]


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    """By the Gram matrix, which is far quicker than QR for tall input. Drops null directions."""
    wide = basis.astype(np.float64)
    values, vectors = np.linalg.eigh(wide.T @ wide)
    kept = values > 1e-13 * values.max(initial=0)
    return (wide @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)

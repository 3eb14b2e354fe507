"""The Nystroem map (Williams & Seeger, 2000), on landmarks Z from k-means.

With K(Z, Z) = V diag(e) V^T, the map is K(x, Z) V diag(e)^(-1/2). The step computes K(x, Z) alone.
The rest, its `basis`, is needed only in training, and is then folded into the weights.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.memory import require_memory
from csvm.base.parallel import interruptible
from csvm.base.stored import require
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.features.columns import Columns
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.features.maps.common import require_room, seen_part, share_filled
from csvm.features.step import Step, fill_by_blocks, rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows
lazy from csvm.features.kernels.blocks import Panel

_SAMPLE_PER_LANDMARK = 10
_AVERAGED_SHARE = 0.03  # Sparser rows stand for their clusters themselves: means would fill in.
_WIDEST_CENTRED = 256
_WAY_OUT = "Lower --components."


@dataclass(eq=False)
class Nystroem(Step):
    kernel: Kernel
    columns: Columns
    landmarks: SparseRows | DenseRows  # Renumbered.

    @classmethod
    def fit(cls, kernel: Kernel, rows: Rows, count: int, rng: np.random.Generator) -> Nystroem:
        """Up to `count` landmarks for raw rows."""
        count = min(count, len(rows))
        require_room(len(rows), 4 * len(rows) * count, _WAY_OUT)
        require_memory(40 * count**2, f"factoring the kernel of {count:,} landmarks", _WAY_OUT)
        if count < len(rows):
            size = min(len(rows), _SAMPLE_PER_LANDMARK * count)
            rows = rows[rng.choice(len(rows), size, replace=False)]
        columns = Columns.fit(rows)
        seen = columns.apply(rows)
        return cls(kernel, columns, _centres(seen, count, rng) if count < len(rows) else seen)

    @cached_property
    def _panel(self) -> Panel:
        return Panel.of(self.kernel, self.landmarks)

    @property
    def block_rows(self) -> int:
        return max(rows_per_block(len(self.landmarks)), 256)

    def apply(self, rows: Rows) -> DenseRows:
        seen, factors = seen_part(self.kernel, self.columns, rows)
        values = DenseRows(self._panel.block(seen))
        return values.scaled(factors) if (factors != 1).any() else values

    def basis(self) -> np.ndarray:
        """V diag(e)^(-1/2), in the step's precision, without the directions that it would blur."""
        matrix = Panel.of(self.kernel, self.landmarks, np.float64).block(self.landmarks)
        if not np.isfinite(matrix).all():
            raise CsvmError("the kernel's values overflow. Scale the data (--scale) or lower -g.")
        values, vectors = interruptible(lambda: np.linalg.eigh(matrix))
        values = abs(values)  # The sigmoid kernel's negative directions tell classes apart too.
        dtype = self._panel.points.dtype
        kept = values > (1e-9 if dtype == np.float32 else 1e-13) * values.max()
        return (vectors[:, kept] / np.sqrt(values[kept])).astype(dtype)

    def features(self, rows: Rows, basis: np.ndarray) -> DenseRows:
        """The whole map of any number of rows, in single precision."""

        def project(block: Rows) -> np.ndarray:
            return self.apply(block).dot(basis)

        return DenseRows(fill_by_blocks(project, rows, basis.shape[1], np.float32, self.block_rows))

    def check(self, width: int) -> int:
        self.kernel.check()
        self.landmarks.check()
        require(self.kernel.name != PRECOMPUTED and len(self.landmarks), "it has no landmarks")
        require(self.landmarks.width == self.columns.check(width), "its arrays disagree in shape")
        return len(self.landmarks)


def _points(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """The rows in the clustering space. Single precision cannot hold any offset or unit."""
    if rows.width <= _WIDEST_CENTRED:
        matrix = rows.to_array(np.float64) / 4  # No overflow.
        rows = DenseRows(matrix - np.median(matrix[:99], axis=0))
    rows = rows.scaled(np.full(len(rows), 1 / abs(rows.values).max(initial=1e-30)))
    return Space.fit(rows, rng).points(rows)


def _centres(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """The means of up to `count` clusters, or of very sparse rows, each one's most central row."""
    if not rows.width:
        return rows[:1]
    points = _points(rows, rng)
    centres, _ = kmeans(points, count, rng)
    owners = Centres.indexed(centres, rng).nearest(points, 1).ravel().astype(np.int64)
    if share_filled(rows, rows.width) < _AVERAGED_SHARE:
        order = np.argsort(np.square(points - centres[owners]).sum(axis=1), kind="stable")
        return rows[order[np.unique(owners[order], return_index=True)[1]]].to_sparse()
    _, owners, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    sparse = rows.to_sparse()
    cells = sparse.per_entry(owners * rows.width) + sparse.indices
    shares = sparse.values / sparse.per_entry(sizes[owners])  # The plain sums could overflow.
    return DenseRows(np.bincount(cells, shares, len(sizes) * rows.width).reshape(len(sizes), -1))

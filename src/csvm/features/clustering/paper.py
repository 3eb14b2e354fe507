"""Gu & Han's feature map as Rumale::SVM builds it, on rows as they are.

    x~ = [ (x, 1) / sqrt(lambda) ;  (x, 1) in the block of the nearest centre ]

so that x~_i . x~_j = (1 / lambda + [same cluster]) (x_i . x_j + 1). The result is sparse.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.memory import require_memory
from csvm.base.stored import require, require_array
from csvm.features.clustering.kmeans import lloyd
from csvm.features.step import Step, fill_by_blocks, rows_per_block
from csvm.rows import RAW_WIDTH, DenseRows, Rows, SparseRows

ROUNDS = 100
SETTLED_SHIFT = 1e-6


@dataclass(eq=False)
class PaperBlocks(Step):
    centres: np.ndarray  # float64 (features, k)
    lam: float

    @classmethod
    def fit(cls, rows: Rows, count: int, lam: float, rng: np.random.Generator) -> PaperBlocks:
        """Lloyd's k-means from rows drawn with replacement. An empty cluster keeps its centre."""
        if (count + 1) * (rows.width + 1) > RAW_WIDTH:
            raise CsvmError(f"{count} clusters of {rows.width} features are too many. Lower -k.")
        require_memory(32 * count * rows.width, f"{count} cluster centres", "Lower -k.")
        centres = rows[rng.integers(len(rows), size=count)].to_array(np.float64)
        sparse = rows.to_sparse()
        if 4 * len(sparse.values) > len(rows) * rows.width:
            rows = DenseRows(rows.to_array(np.float64))

        def step(means: np.ndarray) -> PaperBlocks:
            return cls(np.ascontiguousarray(means.T), lam)

        def nearest(means: np.ndarray) -> np.ndarray:
            return step(means).nearest(rows)

        means, _ = lloyd(sparse, centres, nearest, ROUNDS, keep_empty=True, tolerance=SETTLED_SHIFT)
        return step(means)

    @cached_property
    def _half_norms(self) -> np.ndarray:
        return np.square(self.centres).sum(axis=0) / 2

    def nearest(self, rows: Rows) -> np.ndarray:
        """The number of each row's nearest centre."""

        def closest(block: Rows) -> np.ndarray:
            closeness = block.dot(self.centres)
            closeness -= self._half_norms
            return closeness.argmax(axis=1)[:, None]

        block_rows = rows_per_block(8 * self.centres.shape[1])
        return fill_by_blocks(closest, rows, 1, np.int64, block_rows).ravel()

    def apply(self, rows: Rows) -> SparseRows:
        owners, sparse, block = self.nearest(rows), rows.to_sparse(), rows.width + 1
        ends = sparse.starts[1:]
        padded = SparseRows(
            sparse.starts + np.arange(len(rows) + 1),
            np.insert(sparse.indices, ends, rows.width),
            np.insert(sparse.values.astype(np.float64), ends, 1.0),
            block,
        )
        shared = np.arange(len(padded.values)) + padded.per_entry(padded.starts[:-1])
        local = shared + padded.per_entry(np.diff(padded.starts))
        indices, values = np.empty(2 * len(shared), np.int32), np.empty(2 * len(shared))
        indices[shared], values[shared] = padded.indices, padded.values / math.sqrt(self.lam)
        indices[local] = padded.indices + padded.per_entry((owners + 1) * block)
        values[local] = padded.values
        return SparseRows(2 * padded.starts, indices, values, (self.centres.shape[1] + 1) * block)

    def check(self, width: int) -> int:
        require_array(self.centres, np.float64, width, None)
        expanded = (self.centres.shape[1] + 1) * (width + 1)
        require(self.lam > 0 and width + 1 < expanded <= RAW_WIDTH, "its clusters are impossible")
        return expanded

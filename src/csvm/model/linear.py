"""Scores from shared weights, plus those of the nearest clusters."""

from dataclasses import dataclass

import numpy as np

from csvm import loops
from csvm.base.stored import require, require_array
from csvm.features.clustering.clusters import Clusters, LocalBlocks, block_width
from csvm.features.step import BLOCK_ROWS, rows_per_block
from csvm.model.machine import Machine
from csvm.rows import Rows

_loops = loops.load("linear")


@dataclass(eq=False)
class LinearMachine(Machine):
    weights: np.ndarray  # float32, or float64 without clusters: (width, outputs)
    intercepts: np.ndarray  # float64 (outputs,)
    clusters: Clusters | None = None
    local: np.ndarray | None = None  # float32 (outputs, k, block)
    unit: float = 1.0  # Multiplies all but the intercepts: a target's standard deviation.

    can_blend = True

    @property
    def block_rows(self) -> int:
        if self.clusters is None:
            return max(BLOCK_ROWS // 4, rows_per_block(len(self.weights)))
        # A two-level search wants enough rows for each coarse centre's product.
        return max(BLOCK_ROWS // 4, 256 * len(self.clusters.centres.coarse))

    def scores(self, rows: Rows) -> np.ndarray:
        return self.scores_with(rows, self.clusters.blocks(rows) if self.clusters else None)

    def scores_with(self, rows: Rows, blocks: LocalBlocks | None) -> np.ndarray:
        """The scores of rows whose blocks are already known."""
        scores = rows.dot(self.weights)
        if blocks:
            _loops.add_local_scores(*blocks.arrays, self.local, scores)
        return (scores if self.unit == 1 else scores * np.float64(self.unit)) + self.intercepts

    def check(self, width: int) -> int:
        outputs = len(self.intercepts)
        require_array(self.intercepts, np.float64, outputs)
        single = self.clusters is not None or self.weights.dtype == np.float32
        require_array(self.weights, np.float32 if single else np.float64, width, outputs)
        require((self.clusters is None) == (self.local is None), "its clusters have no weights")
        if self.clusters is not None and self.local is not None:
            self.clusters.check(width)
            block = block_width(self.clusters.space.width)
            require_array(self.local, np.float32, outputs, len(self.clusters), block)
        return outputs

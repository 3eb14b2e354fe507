"""Scores from the leaves of trees."""

from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import spans
from csvm.base.stored import require_array
from csvm.features.step import rows_per_block
from csvm.features.trees import Trees, indicators
from csvm.model.machine import Machine
from csvm.rows import Rows


@dataclass(eq=False)
class LeafMachine(Machine):
    """A linear SVM on float32 rows and on an indicator for each leaf."""

    trees: Trees
    values: np.ndarray  # float32 (leaves, outputs)
    weights: np.ndarray  # float32 (width + 1, outputs), with the intercepts last

    can_blend = True

    @property
    def block_rows(self) -> int:
        return rows_per_block(len(self.trees.roots))

    def scores(self, rows: Rows) -> np.ndarray:
        points = rows.to_array(np.float32)
        scores = points @ self.weights[:-1] + self.weights[-1]
        for span in spans(len(points), self.block_rows):
            leaves = indicators(self.trees.leaves(points[span]), len(self.values))
            scores[span] += leaves.dot(self.values)
        return scores

    def check(self, width: int) -> int:
        require_array(self.weights, np.float32, width + 1, None)
        require_array(self.values, np.float32, self.trees.check(width), self.weights.shape[1])
        return self.weights.shape[1]

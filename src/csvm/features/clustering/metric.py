"""A learned distance: stretch the directions in which a fitted model's scores change."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import require
from csvm.features.clustering.space import Space
from csvm.features.step import Step
from csvm.rows import DenseRows, Rows

POWER = 0.45
"""1/2 would stretch each direction by its mean slope. A little less is safer under noise."""
_FLOOR = 1e-9


def diagonal_factor(squares: np.ndarray) -> np.ndarray:
    """What each feature is multiplied by, from the sums of the squares of the slopes."""
    return ((squares / (squares.sum() or 1) + _FLOOR) ** POWER).astype(np.float32)


def metric_factor(moments: np.ndarray, distance: str) -> np.ndarray:
    """The matrix that rows are multiplied by, from M, the sum of the slopes' outer products.

    diagonal is diag(M)^p, and full is ((M + diag M) / 2)^p.
    """
    if distance == "diagonal":
        return np.diag(diagonal_factor(np.diag(moments)))
    diagonal = np.diag(moments) / (np.trace(moments) or 1) + _FLOOR
    values, vectors = np.linalg.eigh(moments / (np.trace(moments) or 1) + np.diag(diagonal))
    return (vectors * np.maximum(values, 0) ** POWER).astype(np.float32)


@dataclass(eq=False)
class Stretch(Step):
    """Rows as points in a space, so that a kernel measures the learned distance."""

    space: Space

    def apply(self, rows: Rows) -> DenseRows:
        return DenseRows(self.space.points(rows))

    def check(self, width: int) -> int:
        require(self.space.check(width) > 0, "its distance has no dimensions")
        return self.space.width

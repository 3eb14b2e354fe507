"""What a fit needs of memory. It decides whether the rows are held or go in blocks."""

from typing import NamedTuple

from csvm.features.clustering.clusters import block_width, cluster_count
from csvm.features.clustering.space import COMPONENTS
from csvm.learn.preprocess import holds_densely
from csvm.learn.problem import Problem

WORKING_BYTES = 24 << 20


class Footprint(NamedTuple):
    """An upper estimate of a fit's memory in bytes, with its raw rows."""

    fixed: float
    per_row: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        copies: float,
        clustered: bool = False,
        dense: bool = False,
        width: int = 0,
    ) -> Footprint:
        """For a linear solver on so many `copies` of the raw rows, and on `width` weights.

        With `dense`, zeros are filled in where that is affordable.
        """
        outputs, columns = len(problem.labels) if len(problem.labels) > 2 else 1, problem.columns()
        per_row = copies * problem.nbytes / len(problem) + 100 + 10 * outputs
        if dense and holds_densely(problem.rows, len(columns)):
            per_row += 4 * len(columns)
        # Two groups of classes, each with its proximal arrays; and the finished weights.
        lanes = 1 if outputs == 1 else 32
        fixed = WORKING_BYTES + 8 * (width or len(columns)) * (7 * lanes + 2 * outputs)
        if clustered:
            block = 4 * block_width(min(width or len(columns), COMPONENTS))
            per_row += block + 200
            fixed += 7 * min(outputs, 32) * block * cluster_count(problem.size, outputs, block // 4)
        return cls(fixed, per_row)

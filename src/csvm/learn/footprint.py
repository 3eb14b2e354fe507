"""What a fit needs of memory. It decides whether the rows are held or go in blocks."""

from typing import NamedTuple

from csvm.features.clustering.clusters import block_width, cluster_count
from csvm.features.clustering.space import COMPONENTS
from csvm.learn.preprocess import holds_densely
from csvm.learn.problem import Problem

WORKING_BYTES = 24 << 20
_COLUMN_BYTES = 48  # For numbering and scaling one.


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
        itemsize: int = 4,
    ) -> Footprint:
        """For a linear solver on so many `copies` of the raw rows, and on `width` weights.

        With `dense`, zeros are filled in where that is affordable.
        """
        outputs, columns = len(problem.labels) if len(problem.labels) > 2 else 1, problem.columns()
        per_row = copies * problem.nbytes / len(problem) + 100 + 10 * outputs
        if dense and holds_densely(problem.rows, len(columns)):
            per_row += 4 * len(columns)
        # Two groups of classes, with proximal arrays unless rows are wide; and finished weights.
        width, lanes = width or len(columns), 1 if outputs == 1 else 32
        arrays = (7 if width <= problem.size else 1) * lanes + 4 * outputs
        fixed = WORKING_BYTES + width * (itemsize * arrays + _COLUMN_BYTES)
        if clustered:
            block = 4 * block_width(min(width, COMPONENTS))
            per_row += block + 200
            fixed += 7 * min(outputs, 32) * block * cluster_count(problem.size, outputs, block // 4)
        return cls(fixed, per_row)

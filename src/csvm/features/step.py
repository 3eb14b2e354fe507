"""The shape that every step shares, and how one is applied to many rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from csvm.base.errors import rows_numbered
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import Stored
from csvm.rows import DenseRows, Rows, stack_sparse

BLOCK_ROWS = 8192
BLOCK_VALUES = 1 << 19


class Step(Stored, ABC):
    """A fitted map from rows to rows. By custom, a `fit` class method makes one."""

    @abstractmethod
    def apply(self, rows: Rows) -> Rows:
        """Map one block. A row that the step cannot take is a `RowError`."""

    @abstractmethod
    def check(self, width: int) -> int:
        """Verify state read from a file against the input's width, and return the output's."""

    @property
    def block_rows(self) -> int:
        """The most rows to map at a time. A step that makes rows much wider lowers it."""
        return 8 * BLOCK_ROWS

    def apply_all(self, rows: Rows) -> Rows:
        """Map any number of rows, block by block on all cores."""
        block_rows = min(self.block_rows, BLOCK_ROWS)
        if len(rows) <= block_rows:
            return self.apply(rows)
        sample = self.apply(rows[:1])
        if isinstance(sample, DenseRows):
            dtype = sample.values.dtype
            array = fill_by_blocks(
                lambda block: self.apply(block).values, rows, sample.width, dtype, block_rows
            )
            return DenseRows(array)

        def apply_to(span: slice) -> Rows:
            with rows_numbered(range(span.start, span.stop)):
                return self.apply(rows[span])

        blocks = thread_map(apply_to, spans(len(rows), block_rows))
        return stack_sparse([block.to_sparse() for block in blocks])


def rows_per_block(width: int) -> int:
    """Enough dense rows of this width for efficient products, and few enough to stay in cache."""
    return max(16, min(BLOCK_ROWS, BLOCK_VALUES // max(width, 1)))


def fill_by_blocks(
    compute: Callable[[Rows], np.ndarray], rows: Rows, width: int, dtype: DTypeLike, block_rows: int
) -> np.ndarray:
    """`compute` of each block of rows, written into one (rows, width) array."""
    out = np.empty((len(rows), width), dtype)

    def fill(span: slice) -> None:
        with rows_numbered(range(span.start, span.stop)):
            out[span] = compute(rows[span])

    thread_map(fill, spans(len(rows), block_rows))
    return out

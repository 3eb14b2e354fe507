"""The products that Newton's method takes with the rows, by blocks on all cores."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from csvm.base.memory import aligned_zeros
from csvm.base.parallel import spans, thread_map
from csvm.features.step import rows_per_block
from csvm.rows import Rows

_BLOCK_VALUES = 1 << 18
_NARROW = 1500
"""BLAS forms the Hessian faster than CG inverts it, up to this width^2 for each value in a row."""
_WIDEST_NARROW, _SMALL_WORK = 1024, 1 << 27


def in_lanes(array: np.ndarray) -> np.ndarray:
    """The transpose, filled up with zero columns to whole vectors, which the loops take faster."""
    count = len(array)
    lanes = aligned_zeros(
        (array.shape[1], count if count == 1 else -(-count // 8) * 8), array.dtype
    )
    lanes[:, :count] = array.T
    return lanes


class Design:
    """The matrix X = [rows, bias]. Its arguments and results have a row for each problem."""

    def __init__(self, rows: Rows, bias: float, free_bias: bool = False) -> None:
        self.rows, self.bias, self.width = rows, float(bias), rows.width + 1
        self.penalised = np.append(np.ones(rows.width), float(not free_bias))
        values, hessian_work = rows.values.size, max(len(rows), self.width) * self.width**2
        cheap = hessian_work <= max(_NARROW * values, _SMALL_WORK)
        self.narrow = cheap and self.width <= _WIDEST_NARROW
        # Each block yields a vector as long as w, which must cost little beside its products.
        count = max(1, values // max(_BLOCK_VALUES, 8 * self.width))
        cuts = spans(len(rows), -(-len(rows) // count)) or [slice(0, 0)]
        self._blocks = [(at, rows[at]) for at in cuts]

    @cached_property
    def norms(self) -> np.ndarray:
        """Each row's squared length."""
        return self.rows.squared_norms() + self.bias**2

    def of_rows(self, chosen: np.ndarray) -> "Design":
        """The design of the rows with these numbers."""
        return Design(self.rows[chosen], self.bias, not self.penalised[-1])

    def _forward(self, block: Rows, columns: np.ndarray) -> np.ndarray:
        scores = block.dot(columns[:-1])
        return scores + self.bias * columns[-1] if self.bias else scores

    def _back(self, block: Rows, columns: np.ndarray, power: int = 1) -> np.ndarray:
        last = self.bias**power * (columns if self.bias else columns[:0]).sum(axis=0)
        return np.vstack([block.transposed_dot(columns), last])

    def _sum(self, term: Callable[[slice, Rows], np.ndarray]) -> np.ndarray:
        total: list[np.ndarray] = []
        for batch in spans(len(self._blocks), 64):  # Bounds the terms that wait to be added.
            terms = thread_map(lambda block: term(*block), self._blocks[batch])
            total = [reduce(operator.iadd, total + terms)]
        return np.ascontiguousarray(total[0].T)

    def dot(self, weights: np.ndarray) -> np.ndarray:
        """X w."""
        columns = np.ascontiguousarray(weights.T)
        parts = thread_map(lambda block: self._forward(block[1], columns).T, self._blocks)
        return np.ascontiguousarray(np.hstack(parts))

    def transposed_dot(self, per_row: np.ndarray) -> np.ndarray:
        """X' v."""
        return self._sum(lambda at, block: self._back(block, per_row[:, at].T))

    def diagonal(self, curvatures: np.ndarray) -> np.ndarray:
        """The diagonal of X' D X."""

        def term(at: slice, block: Rows) -> np.ndarray:
            squares = replace(block, values=np.square(block.values, dtype=float))
            return self._back(squares, curvatures[:, at].T, 2)

        return self._sum(term)

    def gram_dot(self, curvatures: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """X' D X w. Here alone, `curvatures` has been through `in_lanes`."""
        columns = in_lanes(weights)
        return self._sum(
            lambda at, block: self._back(block, curvatures[at] * self._forward(block, columns))
        )[: len(weights)]

    def gram(self, curvatures: np.ndarray) -> np.ndarray:
        """X' D X for one problem, from just the rows that have curvature, which is not negative."""

        def term(at: slice, block: Rows) -> np.ndarray:
            total, curved = np.zeros((self.width, self.width)), np.flatnonzero(curvatures[at])
            for span in spans(len(curved), rows_per_block(4 * self.width)):
                roots = np.sqrt(curvatures[at][curved[span]])
                part = block[curved[span]].astype(float).scaled(roots).to_array(float)
                total[:-1, :-1] += part.T @ part
                if self.bias:
                    total[-1] += self.bias * np.append(roots @ part, self.bias * roots @ roots)
            total[:, -1] = total[-1]
            return total

        return self._sum(term)

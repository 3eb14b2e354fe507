"""The products that Newton's method takes with the rows, by blocks on all cores."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from csvm.base.memory import aligned_zeros
from csvm.base.parallel import spans, thread_map
from csvm.features.step import fill_by_blocks, rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows

_BLOCK_VALUES, _WAITING_VALUES = 1 << 18, 1 << 24
_CACHED_VALUES, _FEWEST_IN_TILE = 1 << 16, 256
_NARROW = 1500
"""BLAS forms the Hessian faster than CG inverts it, up to this width^2 for each value in a row."""
_WIDEST_NARROW, _SMALL_WORK = 1024, 1 << 27
_ALWAYS_NARROW, _WELL_CONDITIONED = 200, 3000
"""Wider rows than this take few passes, which all classes share, up to this value of C |x|^2."""
_WIDEST_HESSIAN, _LONG_RUN = 2560, 10 * _NARROW
_DENSE_SHARE = 0.6


def dense_if_full(rows: Rows) -> Rows:
    """The rows as a matrix if that is no larger, as BLAS then takes them several times faster."""
    if isinstance(rows, SparseRows) and len(rows.values) >= _DENSE_SHARE * len(rows) * rows.width:
        dtype = rows.values.dtype
        return DenseRows(
            fill_by_blocks(
                lambda block: block.to_array(dtype),
                rows,
                rows.width,
                dtype,
                rows_per_block(rows.width),
            )
        )
    return rows


def in_lanes(array: np.ndarray) -> np.ndarray:
    """The transpose, filled up with zero columns to whole vectors, which the loops take faster."""
    count = len(array)
    if count == 1:
        return np.ascontiguousarray(array).reshape(-1, 1)
    vector = 32 // array.itemsize
    lanes = aligned_zeros((array.shape[1], -(-count // vector) * vector), array.dtype)
    lanes[:, :count] = array.T
    return lanes


class Design:
    """The matrix X = [rows, bias]. Its arguments and results have a row for each problem.

    It is `narrow` if problems with C up to `cost` are best solved with the Hessian itself.
    """

    def __init__(
        self, rows: Rows, bias: float, free_bias: bool = False, cost: float = np.inf
    ) -> None:
        self.rows, self.bias, self.width = rows, float(bias), rows.width + 1
        self.free_bias = bool(free_bias)
        self.penalised = np.append(np.ones(rows.width), float(not free_bias))
        values, self.cost = rows.values.size, cost
        # Each block yields a vector as long as w, which must cost little beside its products.
        count = max(
            1,
            values
            // max(_BLOCK_VALUES * (1 if isinstance(rows, SparseRows) else 4), 8 * self.width),
        )
        cuts = spans(len(rows), -(-len(rows) // count)) or [slice(0, 0)]
        self._blocks = [(at, rows[at]) for at in cuts]

    @cached_property
    def narrow(self) -> bool:
        work = max(len(self.rows), self.width) * self.width**2
        if work <= _SMALL_WORK:
            return True
        if work > _NARROW * self.rows.values.size or self.width > _WIDEST_NARROW:
            return False
        return self.width <= _ALWAYS_NARROW or self.cost * self.norms.mean() > _WELL_CONDITIONED

    @property
    def affords_hessian(self) -> bool:
        """Whether it costs less than a long run of CG, for problems on which short ones fail."""
        work = max(len(self.rows), self.width) * self.width**2
        return self.width <= _WIDEST_HESSIAN and work <= _LONG_RUN * self.rows.values.size

    @cached_property
    def norms(self) -> np.ndarray:
        """Each row's squared length."""
        return self.rows.squared_norms() + self.bias**2

    @cached_property
    def single(self) -> Design:
        """For products in single precision, which would convert a matrix every time."""
        rows = self.rows if isinstance(self.rows, SparseRows) else self.rows.astype(np.float32)
        return Design(rows, self.bias, self.free_bias)

    def of_rows(self, chosen: np.ndarray) -> Design:
        """The design of the rows with these numbers."""
        return Design(self.rows[chosen], self.bias, self.free_bias)

    def _forward(self, block: Rows, columns: np.ndarray) -> np.ndarray:
        scores = block.dot(columns[:-1])
        return scores + self.bias * columns[-1] if self.bias else scores

    def _back(self, block: Rows, columns: np.ndarray, power: int = 1) -> np.ndarray:
        last = self.bias**power * (columns if self.bias else columns[:0]).sum(axis=0)
        return np.vstack([block.transposed_dot(columns), last])

    def _sum(self, term: Callable[[slice, Rows], np.ndarray], at_once: int = 64) -> np.ndarray:
        if len(self._blocks) == 1:
            return np.ascontiguousarray(term(*self._blocks[0]).T)
        total: list[np.ndarray] = []
        for batch in spans(len(self._blocks), at_once):  # Bounds the terms that wait to be added.
            terms = thread_map(lambda block: term(*block), self._blocks[batch])
            total = [reduce(operator.iadd, total + terms)]
        return np.ascontiguousarray(total[0].T)

    def dot(self, weights: np.ndarray) -> np.ndarray:
        """X w."""
        columns, out = in_lanes(weights), np.empty((len(weights), len(self.rows)))

        def fill(block: tuple[slice, Rows]) -> None:
            out[:, block[0]] = self._forward(block[1], columns).T[: len(weights)]

        thread_map(fill, self._blocks)
        return out

    def transposed_dot(self, per_row: np.ndarray) -> np.ndarray:
        """X' v."""
        return self._sum(lambda at, block: self._back(block, in_lanes(per_row[:, at])))[
            : len(per_row)
        ]

    def diagonal(self, curvatures: np.ndarray) -> np.ndarray:
        """The diagonal of X' D X."""

        def part(rows: Rows, per_row: np.ndarray) -> np.ndarray:
            squares = replace(rows, values=np.square(rows.values, dtype=float))
            return self._back(squares, in_lanes(per_row), 2)

        def term(at: slice, block: Rows) -> np.ndarray:
            size = max(_CACHED_VALUES // self.width, _FEWEST_IN_TILE)
            if isinstance(block, SparseRows) or len(block) <= size:
                return part(block, curvatures[:, at])
            tiles = (
                part(block[some], curvatures[:, at][:, some]) for some in spans(len(block), size)
            )
            return reduce(operator.iadd, tiles)

        return self._sum(term)[: len(curvatures)]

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

        return self._sum(term, min(_WAITING_VALUES // self.width**2 + 1, 64))

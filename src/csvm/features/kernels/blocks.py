"""Blocks of a kernel matrix, made a cache-sized tile at a time.

Columns that many rows use are *common* and go through matrix products. The *rare* ones go
through an inverted index, so sparse data stays sparse and memory follows the stored values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import DTypeLike

from csvm import loops
from csvm.base.memory import aligned_empty, aligned_zeros
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.step import rows_per_block
from csvm.loops.kernels import CAUCHY, JENSEN_SHANNON, PRODUCT
from csvm.rows import DenseRows, Rows, SparseRows, stack_sparse

SINGLE_ROUNDING = 2.0**-24
# Smaller tiles would suit the cache, but their many short calls keep threads waiting for the GIL.
_TILE_COLUMNS, _TILE_BYTES, _KEPT_TILE_BYTES = 512, 1 << 21, 1 << 22
# Nanoseconds that a column adds to one kernel value: in a dense product; in a sparse row's
# product with a dense tile, if every row used it; and in an inverted index, likewise.
_DENSE_COST, _SPARSE_COST, _INDEX_COST = 0.015, 0.025, 0.7
_SIGN_COST = 0.01  # Takes the place of the second if all values have one size.
_TERM_COSTS = {PRODUCT: 1, JENSEN_SHANNON: 300}  # Beside a product's. Logarithms are dear.
_WORTH_MIRRORING = 1.0
_LONGEST_TILE = 1e8  # Nanoseconds, for Ctrl-C.
_SAMPLE_ROWS = 2048
_FEW_VALUES = 1 << 14  # Choosing a layout for so few would take longer than any layout saves.
_TILES_AT_ONCE, _ALL = 4, slice(None)

_loops, _row_loops = loops.load("kernels"), loops.load("rows")


@dataclass(eq=False)
class Layout:
    """How rows like the ones it was made from are best held for a kernel."""

    kernel: Kernel
    common: Columns
    rare: Columns
    dense: bool  # Whether the common part is a matrix.
    centre: np.ndarray | None  # Of the common part: |x|^2 + |y|^2 - 2 x.y cancels without it.
    cost: float  # Nanoseconds for one kernel value, roughly.
    single_error: float = np.inf  # Of a value in single precision; infinite if that is unusable.

    @classmethod
    def of(cls, kernel: Kernel, rows: Rows, double: bool = False) -> Layout:
        """The cheapest layout for these renumbered rows, judged by a sample.

        If it is for `double` precision alone, single precision is marked as unusable.
        """
        form = kernel.form
        if double and form.term == PRODUCT and 0 < len(rows) * rows.width <= _FEW_VALUES:
            every, none = (Columns(np.arange(count, dtype=np.int32)) for count in (rows.width, 0))
            centre = every.to_array(rows, np.float64).mean(axis=0) if form.distance else None
            return cls(kernel, every, none, True, centre, 0.2 + _DENSE_COST * rows.width)
        sample = rows[np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS + 1)]
        if isinstance(sample, DenseRows):
            shares = np.count_nonzero(sample.values, axis=0) / max(len(sample), 1)
        else:
            shares = np.bincount(sample.indices, minlength=rows.width) / max(len(sample), 1)
        sparse_cost = (
            _SIGN_COST if _shared_size(sample.values[sample.values != 0]) else _SPARSE_COST
        )
        in_index = _INDEX_COST * shares**2 + _SPARSE_COST / 2 * shares
        movable = form.term == PRODUCT and form.distance and len(rows) > 0
        medians = np.zeros(rows.width)
        if movable and len(usual := np.flatnonzero(shares > 0.5).astype(np.int32)):
            # Distances ignore a shift, and a column that is mostly one value turns sparse.
            values = Columns(usual).to_array(
                sample[np.arange(0, len(sample), len(sample) // 128 + 1)], np.float64
            )
            medians[usual] = np.sort(values, axis=0)[len(values) // 2]
            shares[usual] = (values != medians[usual]).mean(axis=0)
        as_dense, as_sparse = np.full(rows.width, _DENSE_COST), sparse_cost * shares
        totals = [np.minimum(costs, in_index).sum() for costs in (as_dense, as_sparse)]
        dense = bool(form.term != PRODUCT or totals[0] < 1.2 * totals[1] + 0.05)
        costs = as_dense if dense else as_sparse
        common = costs < in_index
        saving = (costs - in_index)[~common].sum() if dense else rows.width * 1e-4
        if saving < max(0.05, costs.sum() / 5):
            common[:] = True  # Two parts are not worth their upkeep.
        cost = 0.2 + np.where(common, costs, in_index).sum() * _TERM_COSTS.get(form.term, 4)
        parts = (Columns(np.flatnonzero(mask).astype(np.int32)) for mask in (common, ~common))
        layout = cls(kernel, next(parts), next(parts), dense, None, float(cost))
        if movable and dense:
            layout.centre = layout.common.to_array(sample, np.float64).mean(axis=0)
        elif medians.any():
            layout.centre = medians[common]
        if not double:
            layout.single_error = layout._single_error(rows, sample)
        return layout

    def _single_error(self, rows: Rows, sample: Rows) -> float:
        kernel, prepared = self.kernel, self.kernel.prepared(rows)
        sizes = (
            prepared.squared_norms() if kernel.form.term == CAUCHY else kernel.own_sums(prepared)
        )
        largest = sizes.max(initial=0)
        if not 1e-12 < largest < 1e24 or (kernel.gamma and not 1e-12 < kernel.gamma < 1e12):
            return np.inf
        if not kernel.form.distance:
            ends = np.array([largest, -largest, largest * (1 - SINGLE_ROUNDING)])
            if kernel.form.link:
                kernel.form.link(kernel, ends)
            size = abs(ends).max()
            return SINGLE_ROUNDING * size + abs(ends[0] - ends[2]) if size < 1e12 else np.inf
        if self.centre is not None:
            exact = kernel.rate * largest > 250  # Otherwise no row can be far from the centre.
            sizes = 2 * self.points(rows if exact else sample, np.float32).halves
        if kernel.rate * sizes.max() > 2e3:
            return np.inf
        return SINGLE_ROUNDING * (1 + kernel.rate * float(sizes.mean()))

    def points(self, rows: Rows, dtype: DTypeLike) -> Points:
        """Renumbered rows in this layout and precision."""
        kernel, rare, sums = self.kernel, None, np.zeros(len(rows))
        rows = kernel.prepared(rows)
        if len(self.rare):
            rare = self.rare.apply(rows).to_sparse().astype(dtype)
            sums += kernel.own_sums(rare)
        common: Rows
        if self.dense:
            common = DenseRows(self._matrix(rows, dtype))
        elif self.centre is None or not len(rows):
            common = self.common.apply(rows).to_sparse().astype(dtype)
        else:
            common = self._shifted(rows, dtype)
        if kernel.form.term != CAUCHY:  # Its dense loop takes the differences themselves.
            sums += kernel.own_sums(common)
        unit = 0.0 if self.dense else _shared_size(common.values)
        return Points(self, common, rare, (sums / 2).astype(dtype), unit)

    def _matrix(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        matrix = np.empty((len(rows), len(self.common)), dtype)
        centre = 0.0 if self.centre is None else self.centre

        def fill(span: slice) -> None:
            np.subtract(self.common.to_array(rows[span], np.float64), centre, out=matrix[span])

        thread_map(fill, spans(len(rows), rows_per_block(4 * len(self.common))))
        return matrix

    def _shifted(self, rows: Rows, dtype: DTypeLike) -> SparseRows:
        blocks = spans(len(rows), rows_per_block(4 * len(self.common)))
        return stack_sparse(
            thread_map(lambda span: DenseRows(self._matrix(rows[span], dtype)).to_sparse(), blocks)
        )


def _shared_size(values: np.ndarray) -> float:
    """The absolute value that all of them have, as indicators do, or else 0."""
    size = abs(values.flat[0]) if values.size else 1
    return float(size) if (abs(values) == size).all() else 0.0


@dataclass(eq=False)
class Points:
    """Rows in a layout, in one precision."""

    layout: Layout
    common: Rows
    rare: SparseRows | None
    halves: np.ndarray  # S(x, x) / 2
    unit: float  # If not 0, the common part is sparse and its values are this or its negative.

    def __len__(self) -> int:
        return len(self.halves)

    def __getitem__(self, chosen: slice | np.ndarray) -> Points:
        rare = None if self.rare is None else self.rare[chosen]
        return Points(self.layout, self.common[chosen], rare, self.halves[chosen], self.unit)

    @property
    def dtype(self) -> np.dtype:
        return self.halves.dtype


class Panel:
    """Points prepared as the second side of many blocks.

    If the blocks are to be `kept` and are cheap, one tile spans them and is computed in place.
    """

    def __init__(self, points: Points, kept: bool = False) -> None:
        self.points, self.kernel = points, points.layout.kernel
        whole = kept and points.layout.cost < _WORTH_MIRRORING
        whole = whole and (points.layout.dense or points.unit > 0)
        columns = max(len(points), 1) if whole else _TILE_COLUMNS * (2 if points.unit else 1)
        if points.rare is not None:  # A tile's index has a list for every rare column.
            per_row = len(points.rare.values) / max(len(points), 1)
            columns *= int(min(points.rare.width / (per_row + 0.1) / columns + 1, 64))
        self._spans = [
            slice(start, min(start + columns, len(points)))
            for start in range(0, len(points), columns)
        ]
        tile_row = min(columns, len(points) + 1) * points.dtype.itemsize
        self.block_rows = min(
            max((_KEPT_TILE_BYTES if whole else _TILE_BYTES) // tile_row, 16), 4096
        )
        if points.layout.dense:  # A long product must pay for packing its operands.
            self.block_rows = max(self.block_rows, min(2 * points.common.width, 768))
        self.block_rows = min(
            self.block_rows, int(_LONGEST_TILE / points.layout.cost / columns) + 1
        )
        self._tiles = [self._transposed(points[span]) for span in self._spans]

    @classmethod
    def of(cls, kernel: Kernel, others: Rows, dtype: DTypeLike | None = None) -> Panel:
        """Prepare renumbered rows as the second side: `.block(rows)` is then K(rows, others).

        With no `dtype`, blocks are in single precision unless that would spoil them.
        """
        layout = Layout.of(kernel, others)
        if dtype is None:
            dtype = np.float32 if layout.single_error < np.inf else np.float64
        return cls(layout.points(others, dtype), kept=True)

    def __len__(self) -> int:
        return len(self.points)

    def _transposed(self, points: Points) -> tuple[np.ndarray, SparseRows | None]:
        """The common part with a row for each feature, and the rare part's inverted index.

        Points with a unit leave just their signs, in bytes, which add up four times as fast.
        """
        common, rare = points.common, points.rare
        if isinstance(common, SparseRows) and points.unit:
            columns = aligned_zeros((2 * common.width + 1, len(points)), np.int8)
            _loops.write_signs(common.starts, common.indices, common.values, columns)
        elif points.layout.dense and self.kernel.form.term == PRODUCT:
            columns = common.to_array(points.dtype).T
        else:
            columns = aligned_zeros((common.width, len(points)), points.dtype)
            columns[...] = common.to_array(points.dtype).T
        return columns, None if rare is None else rare.transposed()

    def _sums(
        self, points: Points, which: slice = _ALL, buffer: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each tile of S(points, the panel's points), in a buffer that the next overwrites."""
        term, common, rare = self.kernel.form.term, points.common, points.rare
        widest = self._spans[0].stop if self._spans else 0
        if buffer is None:
            buffer = aligned_empty((len(points) * widest,), points.dtype)
        for span, (columns, index) in zip(self._spans[which], self._tiles[which], strict=True):
            checkpoint()
            sums = buffer[: len(points) * columns.shape[1]].reshape(-1, columns.shape[1])
            if isinstance(common, DenseRows) and term == PRODUCT:
                np.matmul(common.values, columns, out=sums)
            elif isinstance(common, SparseRows) and (unit := points.unit * self.points.unit):
                entries = common.starts, common.indices, common.values
                counts = aligned_empty(columns.shape[1:], np.int8)
                _loops.sign_sums(*entries, columns, unit, counts, sums)
            else:
                sums.fill(0)
                if self.points.unit:
                    columns = columns[1::2] * points.dtype.type(self.points.unit)
                if columns.size and isinstance(common, DenseRows):
                    _loops.dense_sums(term, common.values, columns, sums)
                elif columns.size and isinstance(common, SparseRows):
                    _row_loops.multiply(common.starts, common.indices, common.values, columns, sums)
            if rare is not None and index is not None:
                lists = index.starts, index.indices, index.values
                _loops.sparse_sums(term, rare.starts, rare.indices, rare.values, *lists, sums)
            yield span, sums

    def tiles(
        self, points: Points, which: slice = _ALL, buffer: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Likewise the tiles of K, for up to about `block_rows` points."""
        kernel, form = self.kernel, self.kernel.form
        for span, sums in self._sums(points, which, buffer):
            if form.distance and sums.dtype == np.float32:
                _loops.decay(sums, points.halves, self.points.halves[span], kernel.rate)
            elif form.distance:
                _loops.exponents(sums, points.halves, self.points.halves[span], kernel.rate)
                np.exp(sums, out=sums)
            elif form.link:
                form.link(kernel, sums)
            yield span, sums

    def distances(self, points: Points) -> np.ndarray:
        """S(x, x) + S(y, y) - 2 S(x, y) for a few points."""
        sums = np.hstack([tile.copy() for _, tile in self._sums(points)])
        return 2 * np.maximum(points.halves[:, None] + self.points.halves - sums, 0)

    def block(self, rows: Rows) -> np.ndarray:
        """K(rows, the panel's rows), for rows renumbered as those were."""
        return self.matrix(self.points.layout.points(rows, self.points.dtype))

    def own_matrix(self) -> np.ndarray:
        """K among the panel's own points. Dear values are computed once and mirrored."""
        if self.points.layout.cost < _WORTH_MIRRORING or len(self._spans) < 2:
            return self.matrix(self.points)
        out = np.empty((len(self), len(self)), self.points.dtype)

        def fill(first: int) -> None:
            own = self._spans[first]
            for some in spans(own.stop - own.start, self.block_rows):
                rows = slice(own.start + some.start, own.start + some.stop)
                for span, tile in self.tiles(self.points[rows], slice(first, None)):
                    out[rows, span] = tile
                    if span != own:
                        _loops.mirror(tile, out, span.start, rows.start)

        thread_map(fill, range(len(self._spans)))
        return out

    def matrix(self, points: Points, out: np.ndarray | None = None) -> np.ndarray:
        """K(points, the panel's points)."""
        if out is None:
            out = np.empty((len(points), len(self)), points.dtype)

        def fill(block: tuple[slice, slice]) -> None:
            rows, which = block
            if len(self._spans) == 1:
                next(self.tiles(points[rows], buffer=out[rows].ravel()))
                return
            for span, tile in self.tiles(points[rows], which):
                out[rows, span] = tile

        groups = spans(len(self._spans), _TILES_AT_ONCE)
        thread_map(fill, product(spans(len(points), self.block_rows), groups))
        return out

    def times(self, points: Points, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """K(points[chosen], the panel's points) @ weights.T, summed in double precision."""
        out = np.zeros((len(chosen), len(weights)))
        weights = np.ascontiguousarray(weights, points.dtype)

        def fill(rows: slice) -> None:
            for span, tile in self.tiles(points[chosen[rows]]):
                _loops.add_weighted(tile, weights, span.start, out[rows])

        thread_map(fill, spans(len(chosen), self.block_rows))
        return out

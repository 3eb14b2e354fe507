"""Random Fourier features (Rahimi & Recht, 2007).

A kernel K(x - y) is the mean of cos(w.(x - y)) over its spectrum, so D draws of w give the map

    sqrt(1 / D) [cos(w_1.x), ..., cos(w_D.x), sin(w_1.x), ..., sin(w_D.x)]

exp-chi2 is the Gaussian kernel of chi2's additive map (Vempati et al., 2010).
Frequencies are stored as w / (2 pi), which gives phases in cycles.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from csvm import loops
from csvm.base.errors import rows_numbered
from csvm.base.memory import aligned_zeros, require_memory
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.additive import FINE_CHI2, Additive
from csvm.features.maps.common import require_room, seen_part, share_filled
from csvm.features.maps.hashing import hashed
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows

POOL_BITS = 17
_LARGEST_SPARSE_MATRIX = 1 << 21  # Values. Beyond it, sparse rows take hashed frequencies.
_DENSE_SHARE = 0.15  # From here, a dense product is quicker than a sparse one.
_WIDEST_ORTHOGONAL = 2048  # Beyond it, independent draws are nearly orthogonal already.
_SINGLE_PHASE = 1000  # Single precision holds a phase of this size to 1e-4 of a cycle.
_WAY_OUT = "Lower --components."

_loops = loops.load("fourier")


def _gaussian(rng: np.random.Generator, gamma: float, shape: tuple[int, ...]) -> np.ndarray:
    return rng.normal(0, np.sqrt(2 * gamma), shape)


SPECTRA: dict[str, Callable[[np.random.Generator, float, tuple[int, ...]], np.ndarray]] = {
    "rbf": _gaussian,
    "laplacian": lambda rng, gamma, shape: gamma * rng.standard_cauchy(shape),
    "cauchy": lambda rng, gamma, shape: rng.laplace(0, np.sqrt(gamma), shape),
    "exp-chi2": _gaussian,
}


@dataclass(eq=False)
class FourierFeatures(Step):
    """The map, given a way to get the phases."""

    kernel: Kernel
    columns: Columns
    additive: Additive | None  # Takes the renumbered rows.
    components: int
    frequencies: np.ndarray  # float32, or float64 where phases are large

    @abstractmethod
    def _phases(self, rows: Rows) -> np.ndarray:
        """w.x / (2 pi), as (rows, frequency_count)."""

    @property
    def frequency_count(self) -> int:
        return (self.components + 1) // 2

    @property
    def block_rows(self) -> int:
        return rows_per_block(max(self.components, min(len(self.columns), 8192)))

    def apply(self, rows: Rows) -> DenseRows:
        out = np.empty((len(rows), self.components), np.float32)
        self._fill(rows, out)
        return DenseRows(out)

    def apply_all(self, rows: Rows) -> DenseRows:
        require_room(len(rows), 4 * len(rows) * self.components, _WAY_OUT)
        out = aligned_zeros((len(rows), self.components), np.float32)

        def fill(span: slice) -> None:
            with rows_numbered(range(span.start, span.stop)):
                self._fill(rows[span], out[span])

        thread_map(fill, spans(len(rows), self.block_rows), "Mapping")
        return DenseRows(out)

    def _fill(self, rows: Rows, out: np.ndarray) -> None:
        seen, factors = seen_part(self.kernel, self.columns, rows)
        phases = self._phases(self.additive.of_seen(seen) if self.additive else seen)
        scales = (factors * np.sqrt(2 / self.components)).astype(np.float32)
        _loops.cos_sin(phases, scales, out)
        if self.components % 2:  # cos + sin of one frequency is unbiased too, as w is symmetric.
            out[:, -1] = scales * np.sin(2 * np.pi * (phases[:, -1] % 1) + np.pi / 4)

    def _check_input(self, width: int) -> int:
        """The width of the rows that `_phases` is given."""
        self.kernel.check()
        require(self.components > 0, "its Fourier map has no columns")
        require(self.frequencies.dtype in (np.float32, np.float64), "an array has the wrong type")
        width = self.columns.check(width)
        if self.additive is None:
            return width
        require(len(self.additive.columns) == width, "its arrays disagree in shape")
        return self.additive.check(width)


@dataclass(eq=False)
class Fourier(FourierFeatures):
    """`frequencies` is a matrix with a row for each feature."""

    def _phases(self, rows: Rows) -> np.ndarray:
        if isinstance(rows, SparseRows) and share_filled(rows, rows.width) > _DENSE_SHARE:
            rows = DenseRows(rows.to_array(self.frequencies.dtype))
        return rows.dot(self.frequencies)

    def check(self, width: int) -> int:
        shape = self._check_input(width), self.frequency_count
        require_array(self.frequencies, self.frequencies.dtype, *shape)
        return self.components


@dataclass(eq=False)
class HashedFourier(FourierFeatures):
    """For wide sparse rows. A feature's row of the matrix is a window of one pool of draws.

    Its place and sign come from the feature's hash. So the coordinates of each w are still
    independent draws, and the pool stays in the cache.
    """

    def _phases(self, rows: Rows) -> np.ndarray:
        sparse = rows.to_sparse().astype(self.frequencies.dtype)
        offsets, values = hashed(sparse.indices, sparse.values, POOL_BITS)
        phases = aligned_zeros((len(rows), self.frequency_count), self.frequencies.dtype)
        _loops.add_windows(sparse.starts, offsets, values, self.frequencies, phases)
        return phases

    def check(self, width: int) -> int:
        self._check_input(width)
        require_array(self.frequencies, self.frequencies.dtype, 2**POOL_BITS + self.frequency_count)
        return self.components


def fit_fourier(
    kernel: Kernel, rows: Rows, components: int, rng: np.random.Generator
) -> FourierFeatures:
    """Draw the frequencies for raw rows. `components` counts columns."""
    require_room(len(rows), 4 * len(rows) * components, _WAY_OUT)
    columns, additive = Columns.fit(rows), None
    width, count = len(columns), (components + 1) // 2
    largest = float(max(rows.values.max(initial=0), -rows.values.min(initial=0)))
    if kernel.name == "exp-chi2":
        additive = Additive.fit(Kernel("chi2"), columns.apply(rows), FINE_CHI2)
        width, largest = additive.width, largest**0.5

    draw = SPECTRA[kernel.name]
    kind: type[FourierFeatures] = Fourier
    if width * count > _LARGEST_SPARSE_MATRIX and share_filled(rows, len(columns)) < _DENSE_SHARE:
        kind, draws = HashedFourier, draw(rng, kernel.gamma, (2**POOL_BITS + count,))
    else:
        require_memory(32 * width * count, f"{count:,} frequencies of {width:,} features", _WAY_OUT)
        if draw is _gaussian and 0 < width <= _WIDEST_ORTHOGONAL:
            draws = np.sqrt(2 * kernel.gamma) * orthogonal_normals(width, count, rng)
        else:
            draws = draw(rng, kernel.gamma, (width, count))
    typical = np.median(abs(draws.flat[:999])) if draws.size else 0
    dtype = np.float32 if largest * typical < _SINGLE_PHASE and largest < 1e30 else np.float64
    frequencies = np.ascontiguousarray(draws / (2 * np.pi), dtype)
    return kind(kernel, columns, additive, components, frequencies)


def orthogonal_normals(width: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` standard normal columns, each block of `width` orthogonal (Yu et al., 2016)."""

    def blocks(number: int, size: int) -> np.ndarray:
        q, r = np.linalg.qr(rng.standard_normal((number, width, size)))
        q *= np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]  # LAPACK's signs are not uniform.
        return q.transpose(1, 0, 2).reshape(width, number * size)

    directions = np.hstack([blocks(count // width, width), blocks(1, count % width)])
    return directions * np.sqrt(rng.chisquare(width, count))

"""Maps of the additive homogeneous kernels (Vedaldi & Zisserman, 2012).

Each is a sum over the features of sqrt(x y) * integral of kappa(w) cos(w log(y / x)) dw. Sampling
the spectrum kappa at 0, L, ..., n L turns a feature into 2 n + 1 columns, and a zero into zeros:

    sqrt(x L kappa(0)),   sqrt(2 x L kappa(j L)) (cos(j L log x), sin(j L log x)) for j = 1..n
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.common import require_room, share_filled
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows

_DENSE_SHARE = 0.5  # Above it, a matrix is both smaller and quicker.


class Spectrum(NamedTuple):
    kappa: Callable[[np.ndarray], np.ndarray]
    order: int  # n
    step: float  # L


def _sech(w: np.ndarray) -> np.ndarray:
    return 1 / np.cosh(np.pi * w)


# The steps keep the worst error low for values from 1/255 to 1.
SPECTRA = {
    "chi2": Spectrum(_sech, 1, 0.66),
    "intersection": Spectrum(lambda w: 2 / np.pi / (1 + 4 * w**2), 3, 0.83),
    "js": Spectrum(lambda w: _sech(w) / np.log(2) / (1 + 4 * w**2), 1, 0.453),
    "hellinger": Spectrum(np.ones_like, 0, 1.0),
}
FINE_CHI2 = Spectrum(_sech, 2, 0.526)
"""For exp-chi2. A distance is a difference of kernel values, which magnifies their errors."""


@dataclass(eq=False)
class Additive(Step):
    kernel: Kernel
    columns: Columns
    step: float
    amplitudes: np.ndarray  # float32 (n + 1,): what multiplies sqrt(x) at each frequency
    dense: bool

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        rows: Rows,
        spectrum: Spectrum | None = None,
        columns: Columns | None = None,
    ) -> Additive:
        """The map for raw rows, with the kernel's own spectrum unless one is given."""
        kappa, order, step = spectrum or SPECTRA[kernel.name]
        masses = 2 * step * kappa(step * np.arange(order + 1.0))
        masses[0] /= 2
        columns = columns or Columns.fit(rows)
        dense = share_filled(rows, len(columns)) > _DENSE_SHARE
        return cls(kernel, columns, step, np.sqrt(masses).astype(np.float32), dense)

    @property
    def growth(self) -> int:
        return 2 * len(self.amplitudes) - 1

    @property
    def width(self) -> int:
        return self.growth * len(self.columns)

    @property
    def block_rows(self) -> int:
        return rows_per_block(self.width) if self.dense else 512

    def apply(self, rows: Rows) -> Rows:
        self.kernel.check_rows(rows)
        return self.of_seen(self.columns.apply(rows))

    def of_seen(self, rows: Rows) -> Rows:
        """The map of rows that are already checked and renumbered."""
        if self.dense:
            values = self._expanded(rows.to_array(np.float64).ravel())
            return DenseRows(values.reshape(len(rows), self.width))
        sparse, growth = rows.to_sparse(), self.growth
        indices = np.empty((len(sparse.indices), growth), np.int32)
        firsts = sparse.indices * growth
        for place in range(growth):
            np.add(firsts, place, out=indices[:, place])
        values = self._expanded(sparse.values)
        return SparseRows(sparse.starts * growth, indices.ravel(), values.ravel(), self.width)

    def apply_all(self, rows: Rows) -> Rows:
        # Sparse blocks hold an index for each value, and are held twice while they are joined.
        size = 4 * len(rows) * len(self.columns) if self.dense else 16 * rows.count_nonzero()
        require_room(len(rows), size * self.growth, "--kernel hellinger has the smallest map.")
        return super().apply_all(rows)

    def _expanded(self, values: np.ndarray) -> np.ndarray:
        roots = np.sqrt(values).astype(np.float32)
        # A zero has no logarithm, and needs none: its root is zero.
        logs = 2 * np.log(np.maximum(roots, np.finfo(np.float32).tiny))
        out = np.empty((len(values), self.growth), np.float32)
        out[:, 0] = self.amplitudes[0] * roots
        for frequency in range(1, len(self.amplitudes)):
            angles, sizes = logs * (frequency * self.step), self.amplitudes[frequency] * roots
            np.multiply(np.cos(angles), sizes, out=out[:, 2 * frequency - 1])
            np.multiply(np.sin(angles), sizes, out=out[:, 2 * frequency])
        return out

    def check(self, width: int) -> int:
        self.kernel.check()
        self.columns.check(width)
        require_array(self.amplitudes, np.float32, None)
        require(0 < len(self.amplitudes) <= 16, "its additive map has an impossible order")
        require(self.width < 2**31, "its additive map is too wide")
        return self.width

"""The degree-2 polynomial kernel's map of dense rows (Chang et al., 2010).

    [c,  sqrt(2 g c) x_i,  g x_i^2,  sqrt(2) g x_i x_j for i < j]   gives   (g x.y + c)^2

`PowerSet` has the same columns for sparse rows.
"""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import require
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.common import require_room
from csvm.features.step import Step, rows_per_block
from csvm.rows import DenseRows, Rows


@dataclass(eq=False)
class Quadratic(Step):
    kernel: Kernel
    columns: Columns

    @property
    def width(self) -> int:
        return (len(self.columns) + 1) * (len(self.columns) + 2) // 2

    @property
    def block_rows(self) -> int:
        return max(rows_per_block(self.width), min(len(self.columns), 128))

    def apply(self, rows: Rows) -> DenseRows:
        # The kernel is (z.z')^2 for z = (sqrt(c), sqrt(g) x), so the map is the triangle of z z^T.
        z = np.empty((len(rows), len(self.columns) + 1), np.float32)
        z[:, 0] = np.sqrt(self.kernel.coef0)
        z[:, 1:] = np.sqrt(self.kernel.gamma) * self.columns.to_array(rows, np.float64)
        side, scaled = z.shape[1], z * np.float32(np.sqrt(2))
        out = np.empty((len(rows), self.width), np.float32)
        np.square(z, out=out[:, :side])
        filled = side
        for later in range(1, side):
            np.multiply(z[:, :later], scaled[:, later, None], out=out[:, filled : filled + later])
            filled += later
        return DenseRows(out)

    def apply_all(self, rows: Rows) -> Rows:
        require_room(len(rows), 4 * len(rows) * self.width, "Use --map nystroem.")
        return super().apply_all(rows)

    def check(self, width: int) -> int:
        self.kernel.check()
        self.columns.check(width)
        require(self.kernel.coef0 >= 0, "its kernel is impossible")
        return self.width

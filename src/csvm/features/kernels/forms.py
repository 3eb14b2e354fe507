"""The kernels. Each is a function of S(x, y), the sum over the features of one term.

A *distance* kernel is exp(-gamma [S(x, x) + S(y, y) - 2 S(x, y)]), and any other is a link
applied to S. `csvm.features.kernels.blocks` computes them; a new kernel is an entry in `FORMS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from csvm import loops
from csvm.base.errors import CsvmError, RowError
from csvm.base.stored import Stored, require
from csvm.features.columns import Columns
from csvm.loops.kernels import CAUCHY, CHI2, JENSEN_SHANNON, OVERLAP, PRODUCT
from csvm.rows import DenseRows, Rows, SparseRows

if TYPE_CHECKING:
    from csvm.features.kernels.blocks import Panel

PRECOMPUTED = "precomputed"
_GAMMA_SAMPLE = 256
_LARGEST_SQUARED = 1e150  # Squares of larger values, summed, overflow.

_loops = loops.load("kernels")


def _polynomial(kernel: Kernel, sums: np.ndarray) -> None:
    base = sums * kernel.gamma
    base += kernel.coef0
    sums[...] = base if kernel.degree else 1
    for bit in f"{kernel.degree:b}"[1:]:  # Repeated squaring is many times quicker than pow.
        sums *= sums
        if bit == "1":
            sums *= base


def _sigmoid(kernel: Kernel, sums: np.ndarray) -> None:
    sums *= kernel.gamma
    sums += kernel.coef0
    np.tanh(sums, out=sums)


class Form(NamedTuple):
    term: int = PRODUCT  # One of those in `csvm.loops.kernels`.
    parameters: tuple[str, ...] = ()
    link: Callable[[Kernel, np.ndarray], None] | None = None  # In place.
    distance: bool = False
    histograms: bool = False  # Whether it needs values of 0 or more.
    prepare: Callable[[Kernel, np.ndarray], np.ndarray] | None = None  # Of values; keeps zeros.
    gamma_from: str | None = None  # The kernel whose mean distance is 1 / gamma by default.


FORMS = {
    "linear": Form(),
    "poly": Form(parameters=("gamma", "degree", "coef0"), link=_polynomial),
    "rbf": Form(parameters=("gamma",), distance=True),
    "sigmoid": Form(parameters=("gamma", "coef0"), link=_sigmoid),
    PRECOMPUTED: Form(),
    "laplacian": Form(OVERLAP, ("gamma",), distance=True, gamma_from="laplacian"),
    "cauchy": Form(
        CAUCHY,
        ("gamma",),
        distance=True,
        prepare=lambda kernel, values: values * np.sqrt(kernel.gamma),
        gamma_from="rbf",
    ),
    "chi2": Form(CHI2, histograms=True),
    "intersection": Form(OVERLAP, histograms=True),
    "js": Form(JENSEN_SHANNON, histograms=True),
    "hellinger": Form(histograms=True, prepare=lambda kernel, values: np.sqrt(values)),
    "exp-chi2": Form(CHI2, ("gamma",), distance=True, histograms=True, gamma_from="exp-chi2"),
}


@dataclass(eq=False)
class Kernel(Stored):
    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def form(self) -> Form:
        return FORMS[self.name]

    @property
    def parameters(self) -> dict:
        """Those that this kernel uses, under their names in the options."""
        return {name: getattr(self, name) for name in self.form.parameters}

    @property
    def rate(self) -> float:
        """A distance kernel is exp(rate [S(x, y) - S(x, x) / 2 - S(y, y) / 2])."""
        return 2.0 if self.form.term == CAUCHY else 2.0 * self.gamma

    def check_rows(self, rows: Rows) -> None:
        """Refuse the first row with a negative value, if the kernel is one for histograms."""
        if self.form.histograms and rows.values.min(initial=0) < 0:
            sparse = rows.to_sparse()
            entry = int((sparse.values < 0).argmax())
            raise RowError(
                sparse.row_of_entry(entry),
                f"feature {sparse.indices[entry]} is {sparse.values[entry]:g}, but the "
                f"{self.name} kernel needs values of 0 or more. Scale the features to [0, 1] "
                "(csvm-scale -l 0) or choose another kernel",
            )

    def against(self, others: Rows, dtype: DTypeLike | None = None) -> Panel:
        """Prepare renumbered rows as the second side: `.block(rows)` is then K(rows, others).

        With no `dtype`, blocks are in single precision unless that would spoil them.
        """
        from csvm.features.kernels.blocks import Layout, Panel

        layout = Layout.of(self, others)
        if dtype is None:
            dtype = np.float32 if layout.single_error < np.inf else np.float64
        return Panel(layout.points(others, dtype), kept=True)

    def prepared(self, rows: Rows) -> Rows:
        """The rows as the term takes them."""
        if self.form.prepare is None:
            return rows
        values = self.form.prepare(self, rows.values.astype(np.float64, copy=False))
        return DenseRows(values) if isinstance(rows, DenseRows) else rows.with_values(values)

    def own_sums(self, prepared: Rows) -> np.ndarray:
        """S(x, x) of each prepared row."""
        if self.form.term == PRODUCT:
            return prepared.squared_norms()
        sparse, sums = prepared.to_sparse(), np.zeros(len(prepared))
        _loops.own_sums(self.form.term, sparse.starts, sparse.values, sums)
        return sums

    def unseen_factors(self, unseen: SparseRows) -> np.ndarray:
        """What each row's kernel values are multiplied by for features that `others` lack."""
        if not self.form.distance or not self.rate:
            return np.ones(len(unseen))
        return np.exp(-self.rate / 2 * self.own_sums(self.prepared(unseen)))

    def check(self) -> None:
        require(self.name in FORMS, "its kernel is unknown")
        require(self.gamma >= 0 and 0 <= self.degree < 2**31, "its kernel is impossible")


def settle_kernel(
    rows: Rows,
    name: str | None = None,
    gamma: float | None = None,
    degree: int | None = None,
    coef0: float | None = None,
) -> Kernel:
    """The kernel for these raw rows, which it checks, with defaults for whatever is unset.

    LIBSVM's kernels get its gamma, 1 / the largest index. As there, a gamma of 0 is unset.
    """
    degree = 3 if degree is None else int(degree)
    kernel = Kernel(name or "rbf", float(gamma or 0), degree, float(coef0 or 0))
    kernel.check_rows(rows)
    squares = kernel.form.distance and kernel.form.term == PRODUCT
    if squares and max(rows.values.max(initial=0), -rows.values.min(initial=0)) > _LARGEST_SQUARED:
        raise CsvmError("the kernel's values overflow. Scale the data (--scale or csvm-scale).")
    if not gamma and "gamma" in kernel.form.parameters:
        source = kernel.form.gamma_from
        kernel.gamma = gamma_from_distances(rows, source) if source else 1 / max(rows.width - 1, 1)
    return kernel


def gamma_from_distances(rows: Rows, name: str) -> float:
    """1 / the mean distance between rows, as the distance kernel `name` measures it."""
    count = min(len(rows), _GAMMA_SAMPLE)
    sample = rows[np.arange(count) * len(rows) // count]
    panel = Kernel(name, 1.0).against(Columns.fit(sample).apply(sample), np.float64)
    with np.errstate(all="ignore"):
        mean = panel.distances(panel.points).sum() / max(count * (count - 1), 1)
    return float(f"{1 / mean:.3g}") if 1e-300 < mean < 1e300 else 1.0

"""The kernels. Each is a function of S(x, y), the sum over the features of one term.

A *distance* kernel is exp(-gamma [S(x, x) + S(y, y) - 2 S(x, y)]), and any other is a link
applied to S. `csvm.features.kernels.blocks` computes them; a new kernel is an entry in `FORMS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csvm import loops
from csvm.base.errors import RowError
from csvm.base.stored import Stored, require
from csvm.loops.kernels import CAUCHY, CHI2, JENSEN_SHANNON, OVERLAP, PRODUCT
from csvm.rows import DenseRows, Rows, SparseRows

PRECOMPUTED = "precomputed"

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

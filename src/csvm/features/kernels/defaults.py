"""A kernel's parameters, where the user gave none."""

import numpy as np

from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.rows import DenseRows, Rows
lazy from csvm.features.kernels.blocks import Panel

_GAMMA_SAMPLE = 256


def settle_kernel(
    rows: Rows,
    name: str | None = None,
    gamma: float | str | None = None,
    degree: int | None = None,
    coef0: float | None = None,
) -> Kernel:
    """The kernel for these raw rows, which it checks, with defaults for whatever is unset.

    LIBSVM's kernels get its gamma, 1 / the largest index. As there, a gamma of 0 is unset.
    """
    if gamma == "scale":
        gamma = gamma_from_variance(rows)
    degree = 3 if degree is None else int(degree)
    kernel = Kernel(name or "rbf", float(gamma or 0), degree, float(coef0 or 0))
    kernel.check_rows(rows)
    if not gamma and "gamma" in kernel.form.parameters:
        source = kernel.form.gamma_from
        kernel.gamma = gamma_from_distances(rows, source) if source else 1 / max(rows.width - 1, 1)
    return kernel


def gamma_from_variance(rows: Rows) -> float:
    """scikit-learn's "scale": 1 / (features x the variance of all the values, zeros too)."""
    values = rows.values.astype(np.float64, copy=False)
    first = rows.first if isinstance(rows, DenseRows) else int(rows.indices.min(initial=1))
    features = max(rows.width - first, 1)
    cells = len(rows) * features
    mean = values.sum() / cells
    squares = np.square(values - mean).sum() + (cells - values.size) * mean**2
    return float(len(rows) / squares) if 1e-300 < squares < 1e300 else 1.0


def gamma_from_distances(rows: Rows, name: str) -> float:
    """1 / the mean distance between rows, as the distance kernel `name` measures it."""
    count = min(len(rows), _GAMMA_SAMPLE)
    sample = rows[np.arange(count) * len(rows) // count]
    panel = Panel.of(Kernel(name, 1.0), Columns.fit(sample).apply(sample), np.float64)
    with np.errstate(all="ignore"):
        mean = panel.distances(panel.points).sum() / max(count * (count - 1), 1)
    return float(f"{1 / mean:.3g}") if 1e-300 < mean < 1e300 else 1.0

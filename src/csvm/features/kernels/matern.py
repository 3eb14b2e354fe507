"""The Matern 3/2 kernel, (1 + d) exp(-d) at distance d, on float32 points."""

from collections.abc import Callable

import numpy as np

from csvm import loops

_loops = loops.load("kernels")


def matern(points: np.ndarray, others: np.ndarray, derivative: bool = False) -> np.ndarray:
    """K(points, others); or with `derivative`, exp(-d). K's slope is that times other - point."""
    return _of(points @ others.T, half_squares(points), half_squares(others), derivative)


def matern_sums(
    points: np.ndarray, others: np.ndarray, halves: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """K(points, others) @ coefficients, summed in their precision; and each point's largest K.

    `halves` is `half_squares` of the others.
    """
    real = coefficients.dtype
    products = points.astype(real, copy=False) @ others.T.astype(real, copy=False)
    kernel = _of(products.astype(np.float32, copy=False), half_squares(points), halves, False)
    return kernel @ coefficients, kernel.max(axis=1, initial=0)


def matern_panels(points: np.ndarray) -> Callable[[int, int], np.ndarray]:
    """A function from `start` and `stop` to K[start:stop, start:] among the points."""
    halves, turned = half_squares(points), np.ascontiguousarray(points.T)
    return lambda a, b: _of(points[a:b] @ turned[:, a:], halves[a:b], halves[a:], False)


def half_squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points) / 2


def _of(products: np.ndarray, halves: np.ndarray, others: np.ndarray, slope: bool) -> np.ndarray:
    if products.size:
        _loops.matern(products, halves, others, float(not slope))
    return products

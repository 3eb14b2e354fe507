"""The least-squares SVM (Suykens & Vandewalle, 1999), with its held-out scores.

    (K + diag(ridges)) alpha = targets

NumPy has no triangular solver and SciPy's takes long to import, so the Cholesky factor U, with
U' U = K + diag(ridges), is made here by blocks of rows. Only K's upper half is ever computed.
"""

from collections.abc import Callable

import numpy as np

from csvm import loops
from csvm.base.parallel import checkpoint

_BLOCK = 64

_loops = loops.load("cholesky")


class Ridge:
    """All in float32. `panel(start, stop)` gives K[start:stop, start:]."""

    def __init__(
        self, panel: Callable[[int, int], np.ndarray], ridges: np.ndarray, targets: np.ndarray
    ) -> None:
        size, self._floor, self._targets = len(targets), float(ridges.min()), targets
        # The targets ride along as further columns, and so end as U'^-1 targets.
        self._factor = factor = np.empty((size, size + targets.shape[1]), np.float32)
        inverses = []
        for start in range(0, size, _BLOCK):
            checkpoint()
            count = (stop := min(start + _BLOCK, size)) - start
            block = np.concatenate([panel(start, stop), targets[start:stop]], axis=1)
            block.reshape(-1)[:: block.shape[1] + 1] += ridges[start:stop]
            block -= factor[:start, start:stop].T @ factor[:start, start:]
            inverse = np.zeros((count, count), np.float32)
            _loops.invert_factor(block[:, :count].copy(), self._floor, inverse)
            np.matmul(inverse, block, out=factor[start:stop, start:])
            inverses.append((start, stop, inverse))
        self.coefficients = alpha = factor[:, size:].copy()
        for start, stop, inverse in reversed(inverses):
            rest = alpha[start:stop] - factor[start:stop, stop:size] @ alpha[stop:]
            alpha[start:stop] = inverse.T @ rest

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        """The scores of the last rows, each from a fit without its fold. `folds` ascend.

        The factor's corner holds those rows' residuals under a fit of the earlier ones, and the
        kernel that is left among them. So each fold needs only a small fit of the other folds.
        """
        size = len(self._targets)
        first = size - len(folds)
        corner = np.triu(self._factor[first:, first:size])
        residuals = corner.T @ self._factor[first:, size:]
        if folds[0] == folds[-1]:
            return self._targets[first:] - residuals
        left, scores = corner.T @ corner, self._targets[first:] - residuals
        for fold in sorted(set(folds.tolist())):
            own, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            columns = left.take(others, axis=1)
            ridges = np.full(len(others), self._floor, np.float32)
            among = columns[others] - np.diag(ridges)
            fit = Ridge(lambda a, b: among[a:b, a:], ridges, residuals[others])  # noqa: B023
            scores[own] += columns[own] @ fit.coefficients
        return scores

"""The dual that all five kinds of SVM share, in signed coefficients:

    minimise    1/2 beta' K beta - targets' beta + tube sum_i |beta_i|
    subject to  low <= beta <= high, and the sum of beta over each group stays as it starts.

There is one group, or two for the nu types. Several duals may share one K, as folds do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError
from csvm.base.memory import aligned_empty, aligned_zeros
from csvm.features.kernels.blocks import Points

_loops = loops.load("smo")


class Kkt(NamedTuple):
    """How far some duals are from the Karush-Kuhn-Tucker conditions."""

    gaps: np.ndarray  # (duals,): the largest violation, which LIBSVM's -e bounds
    multipliers: np.ndarray  # (groups, duals): the multiplier of each group's equality
    pairs: np.ndarray  # (groups, duals, 2): the most violating pair


@dataclass(eq=False)
class Duals:
    """The arrays are float64 (duals, variables) in C order."""

    beta: np.ndarray
    neg_grad: np.ndarray  # The negative gradient, targets - K beta
    low: np.ndarray
    high: np.ndarray
    tube: float
    split: int  # Where the second group starts: at the end if there is none.
    steps: np.ndarray  # int64 (duals,): pair updates so far, shared with every part

    def __len__(self) -> int:
        return len(self.beta)

    @property
    def size(self) -> int:
        return self.beta.shape[1]

    @property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.neg_grad, self.beta, self.low, self.high

    @property
    def _groups(self) -> list[tuple[int, int]]:
        return [(0, self.split), (self.split, self.size)][: 1 + (self.split < self.size)]

    def one(self, dual: int) -> Duals:
        """A view of one dual."""
        neg_grad, beta, low, high = (array[dual : dual + 1] for array in self._arrays)
        return Duals(beta, neg_grad, low, high, self.tube, self.split, self.steps[dual : dual + 1])

    def restricted(self, chosen: np.ndarray) -> Duals:
        """A copy in which only the `chosen` variables, in ascending order, remain."""
        neg_grad, beta, low, high = (array.take(chosen, axis=1) for array in self._arrays)
        return Duals(
            beta, neg_grad, low, high, self.tube, int(chosen.searchsorted(self.split)), self.steps
        )

    def check_kkt(self) -> Kkt:
        """Measure each dual against its optimality conditions."""
        if not np.isfinite(self.neg_grad).all():
            raise overflow()
        shape = (len(self._groups), len(self))
        gaps, multipliers, pairs = np.empty(shape), np.empty(shape), np.zeros((*shape, 2), np.int64)
        for at, group in enumerate(self._groups):
            _loops.check_kkt(*self._arrays, self.tube, *group, gaps[at], multipliers[at], pairs[at])
        return Kkt(gaps.max(axis=0), multipliers, pairs)

    def violations(self, kkt: Kkt) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's worst violation upward and downward, (2, variables), and a free mask."""
        violations, free = np.full((2, self.size), -np.inf), np.zeros(self.size, bool)
        for group, multipliers in zip(self._groups, kkt.multipliers, strict=True):
            _loops.violations(*self._arrays, self.tube, *group, multipliers, violations, free)
        return violations, free

    def descend(self, matrices: np.ndarray, kkt: Kkt, tolerance: float, most: int) -> None:
        """Take up to `most` pair steps on each dual. They use the (any, n, n) matrices in turn."""
        self._descend(partial(_loops.descend, matrices), matrices.dtype, kkt, tolerance, most)

    def descend_on_points(
        self, points: Points, places: np.ndarray, tolerance: float, most: int
    ) -> None:
        """Likewise with the Gaussian kernel among each dual's line of `places` in dense points."""
        lines = points.common.width + 1, self.size
        loop = partial(
            _loops.descend_on_points, points.common.values, points.halves,
            points.layout.kernel.rate, places,
            *(aligned_empty((count, self.size), points.dtype) for count in lines),
        )  # fmt: skip
        self._descend(loop, points.dtype, self.check_kkt(), tolerance, most)

    def _descend(
        self, loop: Callable, dtype: np.dtype, kkt: Kkt, tolerance: float, most: int
    ) -> None:
        # Gradients measured from the multiplier keep the digits that matter in single precision.
        multipliers = np.repeat(
            kkt.multipliers.T, [stop - first for first, stop in self._groups], axis=1
        )
        neg_grad = aligned_zeros(self.neg_grad.shape, dtype)
        np.subtract(self.neg_grad, multipliers, out=neg_grad)
        work = aligned_zeros((6, -(-self.size // 16) * 16), dtype)
        keys = work[0, : self.size].view(f"i{work.itemsize}")
        loop(
            neg_grad, self.beta, self.low, self.high, self.tube, self.split,
            0.98 * tolerance, most, work, keys, -(1 << 8 * work.itemsize - 1), self.steps,
        )  # fmt: skip
        np.add(neg_grad, multipliers, out=self.neg_grad)


def overflow() -> CsvmError:
    """The refusal of a kernel matrix that is not finite."""
    return CsvmError(
        "the kernel's values overflow. Scale the data (--scale or csvm-scale), "
        "or lower -g, -d or -c."
    )

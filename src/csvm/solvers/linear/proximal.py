"""Accelerated proximal steps around dual descent (Shalev-Shwartz & Zhang, 2014).

Plain dual descent needs passes in proportion to C |x|^2, so it crawls at large C or on unscaled
data. Adding (1 / t - 1) / 2 |w - y|^2 to the objective, for a damping t below 1, gives an easy
problem with w = y + t (v - y), where v = sum_i b_i x_i. Whenever that is nearly solved, which is
after most passes, the centre y moves to w and, with Nesterov's momentum, past it. Passes then grow
with the square root of C |x|^2 at worst.
"""

import numpy as np


class Proximal:
    """Moves the centres of several problems. Each array of `weights` has a row per problem."""

    def __init__(self, weights: list[np.ndarray], problems: int, damping: float) -> None:
        self.weights, self.problems, self.damping = weights, problems, damping
        kept = weights if damping < 1 else []
        self.centres = [np.zeros_like(array) for array in kept]
        self.previous = [np.zeros_like(array) for array in kept]
        self.ages = np.zeros(problems)  # Passes since the momentum was last dropped.
        self.speeds = np.zeros(problems)  # How far w went between the last two moves of y.

    def _dot(self, left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
        """Each problem's product, summed in an order that does not depend on the others."""
        total = np.zeros(self.problems)
        for a, b in zip(left, right, strict=True):
            products = np.vecdot(a, b) if a.flags.c_contiguous else np.einsum("ij,ij->i", a, b)
            total += products[: self.problems]
        return total

    def centre_here(self) -> None:
        """Begin from the present weights, which must equal v."""
        for w, y, old in zip(self.weights, self.centres, self.previous, strict=False):
            y[:] = old[:] = w

    def set_damping(self, damping: float) -> None:
        """Go on with another damping below 1. The centres move so that w and v stay as they are."""
        if self.damping == 1:
            self.centres = [w.copy() for w in self.weights]
            self.previous = [w.copy() for w in self.weights]
        ratio = (1 / self.damping - 1) / (1 / damping - 1)
        for w, y in zip(self.weights, self.centres, strict=True):
            y[:] = w - ratio * (w - y)
        self.damping = damping

    def measure(self) -> tuple[np.ndarray, np.ndarray]:
        """|v|^2 and |w - v|^2 of each problem."""
        squared = self._dot(self.weights, self.weights)
        if self.damping == 1:
            return squared, np.zeros(self.problems)
        self.moves = [w - y for w, y in zip(self.weights, self.centres, strict=True)]
        stretch = 1 / self.damping - 1  # v = w + stretch (w - y)
        apart = stretch**2 * self._dot(self.moves, self.moves)
        return squared + 2 * stretch * self._dot(self.weights, self.moves) + apart, apart

    def exact_squares(self) -> np.ndarray:
        """|v|^2 summed in double precision, which is slower. Long single sums lose four digits."""
        stretch, total = 1 / self.damping - 1, np.zeros(self.problems)
        for at, w in enumerate(self.weights):
            v = w + stretch * (w - self.centres[at]) if stretch else w
            total += np.einsum("ij,ij->i", v, v, dtype=float)[: self.problems]
        return total

    def advance(self, live: np.ndarray) -> None:
        """Move the centres of the `live` problems. Call after `measure`."""
        if self.damping == 1 or not len(live):
            return
        trends = [w - old for w, old in zip(self.weights, self.previous, strict=True)]
        # Momentum is dropped when the pass pulled against it (O'Donoghue & Candes, 2015).
        self.ages[live] = np.where(self._dot(self.moves, trends) < 0, 0, self.ages + 1)[live]
        self.speeds[live] = np.sqrt(self._dot(trends, trends))[live]
        root = np.sqrt(self.damping)
        momentum = np.minimum(
            np.maximum(self.ages - 1, 0) / (self.ages + 2), (1 - root) / (1 + root)
        )
        for w, y, old, move, trend in zip(
            self.weights, self.centres, self.previous, self.moves, trends, strict=True
        ):
            factors = np.zeros((2, len(w), 1), w.dtype)
            factors[0, live, 0], factors[1, live, 0] = 1, momentum[live]
            shift = factors[0] * move + factors[1] * trend
            old += factors[0] * trend
            y += shift
            w += (1 - self.damping) * shift

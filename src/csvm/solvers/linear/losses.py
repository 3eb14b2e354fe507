"""The smooth losses of classification, as functions of the margins m = t w.x."""

from typing import Protocol

import numpy as np

from csvm import loops


class MarginLoss(Protocol):
    def values(self, margins: np.ndarray) -> np.ndarray:
        """Each row's loss."""

    def derivatives(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the first derivatives, which are the dual variables a, and the second."""

    def dual_values(self, alphas: np.ndarray) -> np.ndarray:
        """The least of loss(m) + a m over all m."""

    def least_gap(self, costs: np.ndarray, alphas: np.ndarray, share: float) -> float:
        """A cheap lower bound on the duality gap, where only this share of a is feasible."""


class Logistic:
    """log(1 + exp(-m))."""

    def values(self, margins: np.ndarray) -> np.ndarray:
        out = np.empty(len(margins))
        loops.load("logistic").values(np.ascontiguousarray(margins), out)
        return out

    def derivatives(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        alphas, curvatures = np.empty(len(margins)), np.empty(len(margins))
        loops.load("logistic").derivatives(np.ascontiguousarray(margins), alphas, curvatures)
        return alphas, curvatures

    def dual_values(self, alphas: np.ndarray) -> np.ndarray:
        return -alphas * np.log(alphas + 1e-300) - (1 - alphas) * np.log(1 - alphas + 1e-300)

    def least_gap(self, costs: np.ndarray, alphas: np.ndarray, share: float) -> float:
        # One of the two terms, neither negative, in the divergence of share * a from a.
        return float(costs @ alphas * (1 - share + share * np.log(share + 1e-300)))


class SquaredHinge:
    """max(0, 1 - m)^2."""

    def values(self, margins: np.ndarray) -> np.ndarray:
        return np.square(np.maximum(1 - margins, 0))

    def derivatives(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 2 * np.maximum(1 - margins, 0), 2.0 * (margins <= 1)

    def dual_values(self, alphas: np.ndarray) -> np.ndarray:
        return alphas - np.square(alphas) / 4

    def least_gap(self, costs: np.ndarray, alphas: np.ndarray, share: float) -> float:
        return float(costs @ np.square(alphas) * (1 - share) ** 2 / 4)

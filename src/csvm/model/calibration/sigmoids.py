"""From scores to probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require_array


class Calibration(Stored, ABC):
    @abstractmethod
    def probabilities(self, scores: np.ndarray, classes: int) -> np.ndarray:
        """float64 (rows, classes) in the model's class order. Each row sums to 1."""

    @abstractmethod
    def check(self, outputs: int) -> None:
        """Verify state read from a file against the machine's number of scores."""


@dataclass(eq=False)
class Sigmoids(Calibration):
    """p = 1 / (1 + exp(A f + B)) for each class against the rest, divided by their sum."""

    slopes: np.ndarray  # A: float64 (outputs,)
    offsets: np.ndarray  # B

    def probabilities(self, scores: np.ndarray, classes: int) -> np.ndarray:
        exponents = scores * self.slopes + self.offsets
        if exponents.shape[1] == 1:
            exponents = np.hstack([exponents, -exponents])
        logs = -np.logaddexp(0, exponents)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def check(self, outputs: int) -> None:
        require_array(self.slopes, np.float64, outputs)
        require_array(self.offsets, np.float64, outputs)

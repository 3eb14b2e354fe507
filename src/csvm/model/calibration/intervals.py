"""What a regression's intervals offer. A model without any need not load their trees."""

from abc import ABC, abstractmethod

import numpy as np

from csvm.base.stored import Stored
from csvm.rows import Rows


class Intervals(Stored, ABC):
    @property
    @abstractmethod
    def highest_level(self) -> float:
        """That the held-out rows can vouch for."""

    @abstractmethod
    def around(self, rows: Rows, predictions: np.ndarray, level: float) -> np.ndarray:
        """(rows, 2): the ends of the interval that holds the target with probability `level`."""

    @abstractmethod
    def check(self, width: int) -> None:
        """Verify state read from a file against the raw rows' width."""

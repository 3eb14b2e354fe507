"""The last stage of a model, which turns mapped rows into decision values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored
from csvm.features.step import BLOCK_ROWS
from csvm.rows import Rows


class Machine(Stored, ABC):
    """Scores rows. Two classes, regression and one-class have a single score.

    More classes have one score each, or if `pairwise`, one for each pair in the order (0, 1),
    (0, 2), ..., (1, 2), ... A positive score favours the earlier class.
    """

    pairwise = False
    can_blend = False  # Whether it takes scaled dense rows, and has a score for each class.

    @abstractmethod
    def scores(self, rows: Rows) -> np.ndarray:
        """float32 or float64 (rows, outputs), for one block of rows."""

    @abstractmethod
    def check(self, width: int) -> int:
        """Verify state read from a file against the input's width, and return the outputs."""

    @property
    def block_rows(self) -> int:
        """How many rows to score at a time."""
        return BLOCK_ROWS

    @property
    def finds_winners(self) -> bool:
        """Whether `winners` is there, and quicker than the scores."""
        return False

    def winners(self, rows: Rows) -> np.ndarray:
        """For one block, the position of each row's class, or -1 if its scores overflow."""
        raise NotImplementedError

    @property
    def last_kernel_column(self) -> int:
        """The highest index that a precomputed kernel's rows must reach, and otherwise 0."""
        return 0


@dataclass(eq=False)
class NoChoice(Machine):
    """What training on a single class gives: there is nothing to score."""

    pairwise = True

    def scores(self, rows: Rows) -> np.ndarray:
        return np.zeros((len(rows), 0))

    def check(self, width: int) -> int:
        return 0

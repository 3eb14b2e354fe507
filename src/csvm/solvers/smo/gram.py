"""Where the solver gets kernel values: computed from rows, or read from a stored matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from csvm import loops
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.features.kernels.blocks import Layout, Panel, Points
from csvm.rows import Rows

READING_COST = 0.5
"""Nanoseconds to pick a value out of a stored matrix."""
_VALUES_AT_ONCE = 1 << 22
_NARROW = 256  # Features. At twice as many, single rows take up to twice as long.

_loops = loops.load("kernels")


class Gram(ABC):
    """The kernel matrix of the rows `members`. Row numbers given to it are positions there."""

    members: np.ndarray

    def __len__(self) -> int:
        return len(self.members)

    @abstractmethod
    def __getitem__(self, chosen: np.ndarray) -> Gram: ...

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """All of K, as (members, members)."""

    @abstractmethod
    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """weights @ K[columns, rows], in double precision."""

    @abstractmethod
    def precise(self) -> Gram:
        """The same in double precision."""

    @property
    @abstractmethod
    def error(self) -> float:
        """The rounding error of a value in single precision, or 0 in double."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Nanoseconds for a value, roughly."""

    def stored(self) -> StoredGram:
        """The same, with every value computed now and kept."""
        return StoredGram(self.matrix(), np.arange(len(self)), self if self.error else None)


@dataclass(eq=False)
class ComputedGram(Gram):
    layout: Layout
    rows: Rows  # Renumbered.
    members: np.ndarray
    single: bool
    _converted: dict[bool, Points] = field(default_factory=dict)  # Shared with every part.

    @property
    def is_linear(self) -> bool:
        """Whether products go through the weight vector, and need no kernel values."""
        return self.layout.kernel.name == "linear"

    @property
    def has_cheap_rows(self) -> bool:
        """Whether single rows of K come about as fast as a matrix product would give them."""
        layout = self.layout
        narrow = layout.dense and not len(layout.rare) and len(layout.common) <= _NARROW
        return self.single and layout.kernel.name == "rbf" and narrow

    def convert(self) -> Points:
        """All the rows in the layout. Call it before threads start, or each would do the work."""
        if self.single not in self._converted:
            dtype = np.float32 if self.single else np.float64
            self._converted[self.single] = self.layout.points(self.rows, dtype)
        return self._converted[self.single]

    def __getitem__(self, chosen: np.ndarray) -> Gram:
        return replace(self, members=self.members[chosen])

    def matrix(self) -> np.ndarray:
        return Panel(self.convert()[self.members], kept=True).own_matrix()

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.is_linear:
            w = self.rows[self.members[columns]].transposed_dot(np.ascontiguousarray(weights.T))
            if 2 * len(rows) > len(self.rows):  # Quicker than copying them out.
                return self.rows.dot(w)[self.members[rows]].T
            return self.rows[self.members[rows]].dot(w).T
        panel = Panel(self.convert()[self.members[columns]])
        return panel.times(self.convert(), self.members[rows], weights).T

    def precise(self) -> Gram:
        return replace(self, single=False)

    @property
    def error(self) -> float:
        return self.layout.single_error if self.single else 0.0

    @property
    def cost(self) -> float:
        return self.layout.cost * (1 if self.single else 3)


@dataclass(eq=False)
class StoredGram(Gram):
    values: np.ndarray
    members: np.ndarray
    origin: Gram | None = None  # What `values` are the rounded matrix of.

    def __getitem__(self, chosen: np.ndarray) -> Gram:
        return replace(self, members=self.members[chosen])

    @property
    def whole(self) -> bool:
        return np.array_equal(self.members, np.arange(len(self.values)))

    def matrix(self) -> np.ndarray:
        if self.whole:
            return self.values
        return stacked(self.values, self.members[None])[0]

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return combination(self.values, self.members[columns], weights)[:, self.members[rows]]

    def precise(self) -> Gram:
        return self.origin[self.members].precise() if self.origin else self

    @property
    def error(self) -> float:
        return self.origin.error if self.origin else 0.0

    @property
    def cost(self) -> float:
        return 0.0 if self.whole else READING_COST


def stacked(matrix: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each line of `places`, those rows and columns of `matrix`."""
    out = np.empty((*places.shape, places.shape[1]), matrix.dtype)
    _loops.pick(matrix, np.ascontiguousarray(places), out)
    return out


def combination(matrix: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """weights @ matrix[chosen], with no copy of those rows, summed in double precision."""

    def part(span: slice) -> np.ndarray:
        checkpoint()
        out = np.zeros((len(weights), matrix.shape[1]))
        _loops.add_rows(matrix, chosen[span], np.ascontiguousarray(weights[:, span]), out)
        return out

    parts = thread_map(part, spans(len(chosen), _VALUES_AT_ONCE // matrix.shape[1]))
    return sum(parts, np.zeros((len(weights), matrix.shape[1])))

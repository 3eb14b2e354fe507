"""Rows of a kernel matrix that are kept from round to round, and the memory that they may take."""

import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from csvm import loops
from csvm.base.parallel import checkpoint, lending_core, spans, thread_map
from csvm.features.kernels.blocks import Panel
from csvm.solvers.smo.gram import ComputedGram, Gram, combination

_CACHE_SHARE, _MATRIX_SHARE = 0.33, 0.16  # Of the budget, so that two problems fit at once.
_WORTH_CACHING = 3.0  # Nanoseconds for a value. Cheaper ones are computed as fast as fetched.
_LEAST_KEPT = 1 / 6  # With room for a smaller share of the rows, few would be met again.
_PICKED_ROWS = 512  # In one thread's block.

_loops = loops.load("kernels")


@dataclass(eq=False)
class CachedGram(Gram):
    """Keeps each row that `times` needs until there is no more room. For one thread at a time."""

    origin: ComputedGram
    panel: Panel  # All of the origin's points.
    values: np.ndarray  # (room, len(origin)), filled from the top.
    slots: np.ndarray  # Where each of the origin's rows is in `values`, or -1.
    members: np.ndarray

    @classmethod
    def of(cls, origin: ComputedGram, room: int) -> CachedGram:
        points, size = origin.convert()[origin.members], len(origin)
        values = np.empty((room, size), points.dtype)
        return cls(origin, Panel(points), values, np.full(size, -1), np.arange(size))

    def __getitem__(self, chosen: np.ndarray) -> Gram:
        return replace(self, members=self.members[chosen])

    def matrix(self) -> np.ndarray:
        slots = self.slots[self.members]
        kept, new = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        among_new = self.origin[self.members[new]].matrix()
        if not len(kept):
            return among_new
        out = np.empty((len(self), len(self)), self.values.dtype)
        thread_map(
            lambda at: _loops.pick_rows(self.values, slots, self.members, kept[at], out),
            spans(len(kept), _PICKED_ROWS),
        )
        thread_map(
            lambda at: _loops.complete_rows(among_new[at], new[at], new, kept, out),
            spans(len(new), _PICKED_ROWS),
        )
        return out

    def times(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows, columns, used = self.members[rows], self.members[columns], self.slots.max() + 1
        new = columns[self.slots[columns] < 0][: len(self.values) - used]
        self.panel.matrix(self.panel.points[new], out=self.values[used : used + len(new)])
        self.slots[new] = np.arange(used, used + len(new))
        kept = self.slots[columns] >= 0
        out = combination(self.values, self.slots[columns[kept]], weights[:, kept])[:, rows]
        if not kept.all():
            out += self.origin.times(rows, columns[~kept], weights[:, ~kept])
        return out

    def precise(self) -> Gram:
        return self.origin[self.members].precise()

    @property
    def error(self) -> float:
        return self.origin.error

    @property
    def cost(self) -> float:
        return self.origin.cost


class CacheBudget:
    """The kernel cache's size in bytes, shared by all threads.

    One matrix may take nearly all, whatever the number of threads, so that results do not
    depend on it. A thread whose matrix does not fit beside the others' waits for them.
    """

    _OVERHEAD = 1.5  # A stored matrix has shrunken copies: a quarter, a sixteenth and so on.

    def __init__(self, size: float) -> None:
        self.size = size
        self._held: list[float] = []
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple:
        return CacheBudget, (self.size,)

    def most_rows(self, gram: Gram) -> int:
        """The side of the largest block of `gram` that fits."""
        return max(int(math.sqrt(self.size / self._bytes(gram, 1))), 32)

    def _bytes(self, gram: Gram, rows: int) -> float:
        return self._OVERHEAD * rows**2 * _item_size(gram)

    def storing(self, gram: Gram) -> AbstractContextManager[None]:
        """Hold room for the matrix of `gram`, waiting for it if need be."""
        return self._holding(self._bytes(gram, len(gram)))

    @contextmanager
    def caching(self, gram: Gram) -> Iterator[tuple[Gram, CacheBudget]]:
        """`gram` with a cache if one would help, and the budget that its blocks then draw on.

        Both are taken at once, or threads that hold a cache could wait for each other for ever.
        """
        row_bytes = len(gram) * _item_size(gram)
        room = min(int(_CACHE_SHARE * self.size / row_bytes), len(gram))
        helps = gram.cost > _WORTH_CACHING and room >= _LEAST_KEPT * len(gram)
        if not (helps and isinstance(gram, ComputedGram)) or gram.is_linear:
            yield gram, self
            return
        for_blocks = _MATRIX_SHARE * self.size
        with self._holding(room * row_bytes + min(for_blocks, self._bytes(gram, len(gram)))):
            yield CachedGram.of(gram, room), CacheBudget(for_blocks)

    @contextmanager
    def _holding(self, size: float) -> Iterator[None]:
        with self._changed:
            while self._held and sum(self._held) + size > self.size:
                with lending_core():
                    self._changed.wait(0.2)
                checkpoint()
            self._held.append(size)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(size)
                self._changed.notify_all()


def _item_size(gram: Gram) -> int:
    return 4 if gram.error else 8

"""How much memory a run may take, and how it is shared out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from csvm.base.memory import available_memory, bounded
from csvm.base.parallel import narrowed, scheduler_in_use
from csvm.learn.options import LEAST_MEMORY, Options, bytes_in

PYTHON, TABLES, DASK = 56 << 20, 64 << 20, 64 << 20
"""What a command takes before any row: itself, and each optional library that it has loaded."""
_SAFE_SHARE = 0.8  # Of what is free, as needs are only estimates.
_LEAST_ROOM = 96 << 20
_THREAD_BYTES = 64 << 20  # A thread's own arrays and heap.


@dataclass(frozen=True)
class Bound:
    size: int
    asked: bool  # By --memory. Otherwise it is what the machine has free.
    overhead: int

    @property
    def room(self) -> int:
        """For rows and the work on them."""
        return max(self.size - self.overhead, _LEAST_ROOM)

    @property
    def held_bytes(self) -> int:
        """Raw rows beyond this leave no room to train on them."""
        return self.room // 3

    @property
    def table_room(self) -> int:
        """For reading a table, its library included. Held rows take the rest."""
        return TABLES + self.room - self.held_bytes

    def threads(self, each: float = 0) -> int:
        """How many there is room for, if `each` takes so many bytes."""
        return max(int(self.room // max(each, _THREAD_BYTES)), 1)

    def steady(self) -> Bound:
        """What blocks are planned by: a round figure, so that each run gives the same model."""
        size = self.size if self.asked else max(1 << self.size.bit_length() - 1, LEAST_MEMORY)
        return Bound(size, self.asked, self.overhead)

    @property
    def run_bytes(self) -> int:
        """The rows that are sorted at once. Longer runs make fewer and longer reads."""
        return min(self.room // 12, 256 << 20)

    @property
    def block_bytes(self) -> int:
        """What a block would need if it were trained on alone."""
        return min(self.room // 16, 64 << 20)


@contextmanager
def bound_of(options: Options, tables: bool = False) -> Iterator[Bound]:
    """Enter it once any scheduler is connected: its workers' memory counts too."""
    overhead, size = PYTHON + TABLES * tables + DASK * bool(options.scheduler), None
    if options.memory is not None:
        size = bytes_in(options.memory)
    free = int(_SAFE_SHARE * available_memory()) + overhead
    if size is None and (scheduler := scheduler_in_use()):
        free = int(min(free, scheduler.least_memory()))
    bound = Bound(min(size or free, free), size is not None and size <= free, overhead)
    with bounded(size and max(size - overhead, _LEAST_ROOM)), narrowed(bound.threads()):
        yield bound

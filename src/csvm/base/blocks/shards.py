"""Blocks on Dask workers. Each shard stays on one worker, in that worker's scratch file.

This process keeps every call that it has made. If a worker dies, its shards are sent to another,
and the calls are repeated there.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from typing import Any

from csvm.base.blocks.scratch import DiskList
from csvm.base.parallel import checkpoint, local_jobs
from csvm.base.progress import stage
from csvm.base.scheduler import Resident, Scheduler, WorkerLost
from csvm.base.shipping import Holder

MOST_SHARDS = 64
_BLOCKS_TO_A_SHARD = 32  # Smaller shards differ more from each other, and take more rounds.
_MOST_LOSSES = 3  # Of one shard. More, and it is the shard that kills its workers.


class Shards:
    """A `Kept` that serves one `start` at a time."""

    def __init__(self, count: int, load: Callable, recipe: Callable, scheduler: Scheduler) -> None:
        usual = 1 << max(count // _BLOCKS_TO_A_SHARD, 4).bit_length() - 1
        self.shards = min(count, usual, MOST_SHARDS)
        self._count, self._load, self._recipe, self._scheduler = count, load, recipe, scheduler
        self._homes: list[Resident | None] = [None] * self.shards
        self._losses = [0] * self.shards
        self._calls: DiskList[Callable] = DiskList()
        self._loading = threading.Semaphore(local_jobs())  # Bounds the blocks in this process.
        with stage("Sending") as advance:
            for _ in self._each(_nothing):
                advance(1 / self.shards)

    def start(self, make: Callable[[Sequence, int], Any]) -> Callable[..., Iterator]:
        self._calls = DiskList()
        list(self._each(partial(_start, make)))
        return lambda name, *arguments: self._each(partial(_call, name, arguments))

    def _each(self, call: Callable) -> Iterator:
        """Every worker has a call running and one waiting. Few answers are held here at once."""
        with ThreadPoolExecutor(window := 2 * sum(self._scheduler.threads())) as pool:
            waiting: deque[Future] = deque()
            stop = threading.Event()
            try:
                for shard in range(self.shards + window):
                    if shard < self.shards:
                        waiting.append(pool.submit(copy_context().run, self._on, shard, call, stop))
                    if shard >= window:
                        while not wait([waiting[0]], 0.1).done:
                            checkpoint()
                        yield waiting.popleft().result()
            finally:
                stop.set()
        self._calls.append(call)

    def _on(self, shard: int, call: Callable, stop: threading.Event) -> Any:
        while True:
            try:
                home = self._homes[shard] or self._settle(shard, stop)
                return home.run(call, stop)
            except WorkerLost:
                self._homes[shard] = None
                self._losses[shard] += 1
                if self._losses[shard] > _MOST_LOSSES:
                    raise

    def _settle(self, shard: int, stop: threading.Event) -> Resident:
        """Send a shard to a worker, and bring it up to date."""
        home = self._scheduler.resident(shard)
        home.run(partial(_open, shard, self._recipe), stop)
        for number in range(shard, self._count, self.shards):
            with self._loading:
                sent = home.send(partial(_add, self._load(number)))
            home.finish(sent, stop)
        for call in self._calls:
            home.run(call, stop)
        self._homes[shard] = home
        return home


# These run on a worker.


def _open(shard: int, recipe: Callable, held: Holder) -> None:
    held.update(shard=shard, recipe=recipe, blocks=DiskList())


def _add(loaded: Any, held: Holder) -> None:
    held["blocks"].append(held["recipe"](loaded))


def _nothing(held: Holder) -> None:
    pass


def _start(make: Callable, held: Holder) -> None:
    held["worker"] = make(held["blocks"], held["shard"])


def _call(name: str, arguments: tuple, held: Holder) -> Any:
    return getattr(held["worker"], name)(*arguments)

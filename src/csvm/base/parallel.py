"""Threads that share one budget of cores, however deeply their work is nested.

Callers cut their work in ways that do not depend on the number of cores, so results do not
either. Plain threads stand in for joblib's, whose import and polling outlast a small job.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor, wait

from csvm.base import cgroups
from csvm.base.context import abandonment, helper_setup
from csvm.base.extras import require_extra
from csvm.base.memory import address_room, reserve_blas_buffer
from csvm.base.progress import Advance, stage
lazy from csvm.base.scheduler import Scheduler, connected
lazy from csvm.base.shipping import pack

SMALLEST_SHIPMENT = 16 << 10
"""Work on fewer bytes than this ends sooner than a Dask worker could answer."""
# Under ulimit -v: a thread's stack, heap and BLAS buffer should leave most of the room to the data.
_ROOM_PER_THREAD = 512 << 20


class _Team:
    def __init__(self, jobs: int, scheduler: Scheduler | None = None) -> None:
        self.jobs = jobs
        self.scheduler = scheduler
        self.idle = jobs - 1
        self.interrupted = False
        self.lock = threading.Lock()

    def claim_core(self) -> bool:
        with self.lock:
            claimed = self.idle > 0
            self.idle -= claimed
        return claimed

    def add_idle(self, count: int) -> None:
        with self.lock:
            self.idle += count


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota.

    `joblib.cpu_count` misses nested groups, and its import would slow every prediction.
    """
    return math.ceil(min(os.process_cpu_count() or 1, cgroups.cpu_quota()))


@contextmanager
def using_cores(jobs: int | None, scheduler: str | None = None) -> Iterator[None]:
    """Let the work inside use `jobs` threads, or every core. Outside, work takes one.

    With the address of a Dask `scheduler`, `distributed_map` sends its work there.
    """
    if (room := address_room()) < math.inf:
        reserve_blas_buffer()
        jobs = jobs or max(min(usable_cores(), int(room // _ROOM_PER_THREAD)), 1)
    with ExitStack() as stack:
        connection = None
        if scheduler is not None:
            require_extra("dask", "distributed", "--scheduler")
            connection = stack.enter_context(connected(scheduler))
        stack.callback(_team.reset, _team.set(_Team(jobs or usable_cores(), connection)))
        yield


def job_count() -> int:
    """How many items of `distributed_map` can run at once, here or on Dask workers."""
    team = _team.get()
    if team and team.scheduler:
        return max(team.jobs, sum(team.scheduler.threads()))
    return team.jobs if team else 1


def local_jobs() -> int:
    """How many threads may run at once in this process."""
    team = _team.get()
    return team.jobs if team else 1


def scheduler_in_use() -> Scheduler | None:
    team = _team.get()
    return team.scheduler if team else None


@contextmanager
def narrowed(jobs: int, with_scheduler: bool = True) -> Iterator[None]:
    """Let the work inside take no more than `jobs` threads."""
    team = _Team(min(local_jobs(), jobs), scheduler_in_use() if with_scheduler else None)
    token = _team.set(team)
    try:
        yield
    finally:
        _team.reset(token)


def checkpoint() -> None:
    """Call between slices of long work: only the main thread hears Ctrl-C by itself."""
    team, abandoned = _team.get(), abandonment.get()
    if (team and team.interrupted) or (abandoned and abandoned()):
        raise KeyboardInterrupt


@contextmanager
def lending_core() -> Iterator[None]:
    """While this thread waits inside, other work may have its core."""
    team = _team.get() or _Team(1)
    team.add_idle(1)
    try:
        yield
    finally:
        team.add_idle(-1)


def interruptible[Result](call: Callable[[], Result]) -> Result:
    """Wait for one long library call, which has no checkpoints, and leave it if interrupted."""

    def work() -> Result:
        with helper_setup.get()():
            return call()

    if address_room() < math.inf:  # Another thread would need a BLAS buffer of its own.
        return call()
    pool = ThreadPoolExecutor(1)
    future = pool.submit(copy_context().run, work)
    pool.shutdown(wait=False)
    while not wait([future], 0.1).done:
        checkpoint()
    return future.result()


def thread_map[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
) -> list[Result]:
    """`task` of each item, in order. If several fail, the earliest item's error is raised."""
    listed = list(items)
    if len(listed) == 1:
        return [task(listed[0])]
    with stage(label) as advance:
        return _Batch(task, listed, advance).run()


class _Batch:
    """Items that the calling thread works through, joined by another whenever a core is idle."""

    def __init__(self, task: Callable, items: list, advance: Advance) -> None:
        self.task, self.advance, self.team = task, advance, _team.get() or _Team(1)
        self.waiting = list(enumerate(items))[::-1]
        self.results: list[Any] = [None] * len(items)
        self.errors: dict[int, BaseException] = {}
        self.helpers: list[threading.Thread] = []

    def run(self) -> list:
        try:
            self._work()
            if self.helpers:
                with lending_core():
                    for helper in self.helpers:
                        helper.join()
        except KeyboardInterrupt:
            self.team.interrupted = True
            raise
        if self.errors:
            raise self.errors[min(self.errors)]
        return self.results

    def _work(self) -> None:
        while not self.errors:
            with self.team.lock:
                if not self.waiting:
                    return
                position, item = self.waiting.pop()
            try:
                if self.waiting and self.team.claim_core():
                    self._recruit()
                checkpoint()
                self.results[position] = self.task(item)
                self.advance(1 / len(self.results))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self.errors[position] = error

    def _recruit(self) -> None:
        helper = threading.Thread(target=copy_context().run, args=(self._help,))
        # With no room for a thread, the core stays claimed and unused.
        with suppress(RuntimeError):
            helper.start()
            self.helpers.append(helper)

    def _help(self) -> None:
        try:
            with helper_setup.get()():
                self._work()
        except KeyboardInterrupt as interrupt:
            self.errors[-1] = interrupt
        self.team.add_idle(1)


def distributed_map[Shared, Item, Result](
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    label: str | None = None,
) -> list[Result]:
    """Like `thread_map`, for coarse work that may run on another machine.

    `task` is a module-level function that changes nothing in `shared`, which holds the data.
    """
    listed, team = list(items), _team.get()
    if team and team.scheduler and len(listed) > 1:
        parcels = pack(shared)
        if sum(len(parcel.content) for parcel in parcels + pack(listed)) >= SMALLEST_SHIPMENT:
            threads = team.scheduler.threads()
            # Threads that no item would occupy go to the work nested in each.
            jobs = max(1, min(*threads, sum(threads) // len(listed)))
            with stage(label) as advance:

                def count_one() -> None:
                    checkpoint()
                    advance(1 / len(listed))

                return team.scheduler.run(
                    partial(_on_worker, task, jobs), parcels, listed, count_one
                )
    return thread_map(lambda item: task(shared, item), listed, label)


def _on_worker[Shared, Item, Result](
    task: Callable[[Shared, Item], Result], jobs: int, shared: Shared, item: Item
) -> Result:
    with using_cores(jobs):
        return task(shared, item)


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into the fewest near-equal slices of at most `size`."""
    pieces = -(-count // max(size, 1))
    return [slice(count * at // pieces, count * (at + 1) // pieces) for at in range(pieces)]

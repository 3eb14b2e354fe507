"""Running coarse tasks on a Dask cluster."""

import logging
import operator
import pickle
import threading
from asyncio import run_coroutine_threadsafe
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, KilledWorker, Reschedule, get_worker

from csvm.base.context import stopping_when
from csvm.base.errors import CsvmError, warn
from csvm.base.shipping import Holder, Outcome, Parcel, pack, perform

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
_CALLS_REMEMBERED = 8
_LOOK_SECONDS = 0.5  # Between looks at whether a worker is still there.


class WorkerLost(CsvmError):
    """A worker went, and what it held with it."""


class Scheduler:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._lock = threading.Lock()
        # Dask futures by digest, for recent calls. Workers drop what no future refers to.
        self._sent: deque[dict[str, Any]] = deque(maxlen=_CALLS_REMEMBERED)

    def threads(self) -> list[int]:
        """How many each worker has."""
        with self._reporting():
            try:
                self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                if self._client.nthreads():
                    raise CsvmError(
                        f"the workers of the Dask scheduler at {self._address} are paused, as they "
                        "are short of memory. Restart them with a higher --memory-limit."
                    ) from None
                raise CsvmError(
                    f"the Dask scheduler at {self._address} has no workers. "
                    f"Start one with: dask worker {self._address}"
                ) from None
            return list(self._client.nthreads().values())

    def least_memory(self) -> float:
        """The smallest --memory-limit of any worker, for each of its threads."""
        self.threads()
        with self._reporting():
            limits = self._client.run(_memory_for_a_thread)
        return min(limits.values())

    def resident(self, number: int) -> Resident:
        """On the worker that has the number's turn."""
        self.threads()
        with self._reporting():
            counts = sorted(self._client.nthreads().items()) or [("", 1)]
        slots = sorted((slot, address) for address, count in counts for slot in range(count))
        return Resident(self, slots[number % len(slots)][1])

    def run(
        self, task: Callable, parcels: list[Parcel], items: list, on_each: Callable[[], None]
    ) -> list:
        """`task(shared, item)` of each item in order, where `parcels` is `shared`, packed."""
        orders = [pickle.dumps((task, item, np.geterr()), 5) for item in items]
        results = []
        with self._reporting():
            held = self._send(parcels)
            futures = [self._client.submit(_perform, order, *held, pure=False) for order in orders]
            try:
                for future in futures:
                    results.append(_unwrapped(pickle.loads(future.result())))
                    on_each()
            finally:
                for future in futures:
                    future.release()  # Dask cancels a task that nobody waits for.
        return results

    def _send(self, parcels: list[Parcel]) -> list[Any]:
        """Futures for the parcels. Every worker gets those it lacks, so any worker may die."""
        digests = [parcel.digest() for parcel in parcels]
        with self._lock:
            held = {
                digest: future
                for call in self._sent
                for digest, future in call.items()
                if digest in digests and future.status == "finished"
            }
            for digest, parcel in zip(digests, parcels, strict=True):
                if digest not in held:
                    named = {f"csvm-{uuid4().hex}": parcel}
                    [held[digest]] = self._client.scatter(named, broadcast=True).values()
            self._sent.append(held)
        return [held[digest] for digest in digests]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        name = f"the Dask cluster at {self._address}"
        try:
            yield
        except CsvmError, MemoryError, Warning:
            raise
        except (KilledWorker, CancelledError, OSError) as error:
            raise self._lost() from error
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise CsvmError(
                f"{name} failed ({cause}). "
                "Its scheduler and workers need the same csvm and Dask as this machine."
            ) from error

    def _lost(self) -> WorkerLost:
        return WorkerLost(
            f"the Dask cluster at {self._address} lost its scheduler or its workers. See their "
            "logs: a worker dies if a task needs more than its --memory-limit."
        )


class Resident:
    """A `Holder` on one worker, which drops it once this object or this process is gone."""

    def __init__(self, scheduler: Scheduler, worker: str) -> None:
        self._scheduler, self._worker, self._calls = scheduler, worker, 0
        self._holder = self._submit(Holder)

    def _submit(self, *call: Any) -> Any:
        with self._scheduler._reporting():
            return self._scheduler._client.submit(*call, workers=[self._worker], pure=False)

    def run(self, call: Callable[[Holder], Any], stop: threading.Event) -> Any:
        """`call` of the holder, on its worker. Raises `WorkerLost` if the holder is gone."""
        return self.finish(self.send(call), stop)

    def send(self, call: Callable[[Holder], Any]) -> Any:
        """The first half of `run`, after which this process holds none of the call's arrays."""
        named = {f"csvm-{uuid4().hex}": parcel for parcel in pack(call)}
        try:
            client = self._scheduler._client
            sent = client.scatter(named, workers=[self._worker], timeout=_LOOK_SECONDS)
        except Exception as error:  # Dask has many ways to say that a worker is gone.
            raise self._scheduler._lost() from error
        order, self._calls = pickle.dumps((operator.call, None, np.geterr()), 5), self._calls + 1
        parcels = [sent[name] for name in named]
        return self._submit(_perform_in_turn, self._holder, self._calls, order, *parcels)

    def finish(self, future: Any, stop: threading.Event) -> Any:
        client = self._scheduler._client
        with self._scheduler._reporting():
            # A timeout given to Dask would also cancel what other threads are fetching.
            fetching = client.gather(future, asynchronous=True)
            fetched = run_coroutine_threadsafe(fetching, client.loop.asyncio_loop)
            while not wait([fetched], _LOOK_SECONDS).done:
                if stop.is_set() or self._worker not in client.nthreads():
                    break
            else:
                if answer := fetched.result():
                    return _unwrapped(pickle.loads(answer))
        if stop.is_set():
            raise KeyboardInterrupt
        raise self._scheduler._lost()


def _memory_for_a_thread(dask_worker: Any) -> float:
    return (dask_worker.memory_manager.memory_limit or np.inf) / dask_worker.state.nthreads


def _perform_in_turn(held: Holder, turn: int, order: bytes, *parcels: Parcel) -> bytes | None:
    """None unless the holder has had each earlier call just once."""
    held.calls += 1
    return _perform(order, *parcels, held=held) if held.calls == turn else None


def _perform(order: bytes, *parcels: Parcel, held: Holder | None = None) -> bytes:
    """On a worker. Dask only marks a running task as cancelled, so the task must look."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        with stopping_when(lambda: task.state == "cancelled"):
            return perform(order, *parcels, held=held)
    except KeyboardInterrupt:
        raise Reschedule from None  # It runs again only if it is wanted after all.


def _unwrapped(outcome: Outcome) -> Any:
    for message in outcome.warnings:
        warn(message)
    if outcome.error:
        raise outcome.error
    return outcome.result


@contextmanager
def connected(address: str) -> Iterator[Scheduler]:
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL + 1)  # It logs tracebacks of what is reported here in one line.
    try:
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise CsvmError(
                f"can't reach a Dask scheduler at {address}. "
                "Check the address, such as tcp://host:8786, or leave out --scheduler."
            ) from error
        try:
            yield Scheduler(client, address)
        finally:
            with suppress(OSError):
                client.close(timeout=CONNECT_SECONDS)
    finally:
        log.setLevel(level)

"""Running coarse tasks on a Dask cluster."""

import logging
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, KilledWorker, Reschedule, get_worker

from csvm.base.context import stopping_when
from csvm.base.errors import CsvmError, warn
from csvm.base.shipping import Outcome, Parcel, perform

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
_CALLS_REMEMBERED = 8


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
        except (CsvmError, MemoryError, Warning):
            raise
        except (KilledWorker, CancelledError, OSError) as error:
            raise CsvmError(
                f"{name} lost its scheduler or its workers. See their logs: "
                "a worker dies if a task needs more than its --memory-limit."
            ) from error
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise CsvmError(
                f"{name} failed ({cause}). "
                "Its scheduler and workers need the same csvm and Dask as this machine."
            ) from error


def _perform(order: bytes, *parcels: Parcel) -> bytes:
    """On a worker. Dask only marks a running task as cancelled, so the task must look."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        with stopping_when(lambda: task.state == "cancelled"):
            return perform(order, *parcels)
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

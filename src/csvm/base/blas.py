"""Hold BLAS to one thread in a process that csvm did not start.

BLAS's threads would compete with csvm's own, and make the rounding depend on their number.
MKL and OpenMP builds have a limit for each thread. Others have one for the whole process, which
the first thread in sets and the last out lifts.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from csvm.base.context import helper_setup

Limits = list[tuple[Any, int]]
"""Libraries, each with a number of threads."""

_lock = threading.Lock()
_holders = 0
_process_limits: Limits = []  # As they were before the first holder came.


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only once SciPy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


def _is_per_thread(library: Any) -> bool:
    kind = library.internal_api
    return kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")


def _set(limits: Limits, controller: ThreadpoolController) -> None:
    for library, threads in limits:
        library.set_num_threads(threads)
    if limits:
        # threadpoolctl ignores every other thread until this one has left a `with` block.
        with controller.select(user_api=[]).limit():
            pass


@contextmanager
def _held_here() -> Iterator[None]:
    global _holders
    controller = _libraries("scipy.linalg" in sys.modules)
    with _lock:
        found = [
            (one, count) for one in controller.lib_controllers if (count := one.num_threads) != 1
        ]
        own = [limit for limit in found if _is_per_thread(limit[0])]
        _process_limits.extend(limit for limit in found if limit not in own)
        _set([(library, 1) for library, _ in found], controller)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _process_limits and not _holders:
                own.append(_process_limits.pop())
            _set(own, controller)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For the calling thread and the helpers that it starts."""
    token = helper_setup.set(_held_here)
    try:
        with _held_here():
            yield
    finally:
        helper_setup.reset(token)

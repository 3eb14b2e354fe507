"""Hold BLAS to one thread in a process that csvm did not start.

BLAS's threads would compete with csvm's own, and make the rounding depend on their number.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from csvm.base.parallel import helper_setup

_lock = threading.Lock()
_limits: list[Any] = []  # The process's, while it is held.
_holders = 0


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only once SciPy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


def _in_passing_thread(action: Callable[[], object]) -> None:
    """threadpoolctl lets no other thread change a process-wide limit while its setter lives."""
    thread = threading.Thread(target=action)
    try:
        thread.start()
    except RuntimeError:  # There is no room for a thread.
        action()
    else:
        thread.join()


@contextmanager
def _held_here() -> Iterator[None]:
    """Some builds have one limit for the process, which the first thread in sets and the last out
    lifts. MKL and OpenMP builds have one for each thread, so each also sets its own."""
    global _holders
    libraries = _libraries("scipy.linalg" in sys.modules)
    with _lock:
        if not _holders and any(one.num_threads != 1 for one in libraries.lib_controllers):
            _in_passing_thread(lambda: _limits.append(libraries.limit(limits=1)))
        own = ExitStack()
        own.enter_context(libraries.limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            own.close()
            if not _holders and _limits:
                _in_passing_thread(_limits.pop().restore_original_limits)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For the calling thread and the helpers that it starts."""
    token = helper_setup.set(_held_here)
    try:
        with _held_here():
            yield
    finally:
        helper_setup.reset(token)

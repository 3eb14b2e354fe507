"""Hold BLAS to one thread in a process that csvm did not start.

BLAS's threads would compete with csvm's own, and make the rounding depend on their number.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits = ExitStack()
_holders = 0


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only once SciPy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's: the first thread in sets it, and the last out lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limits.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limits.close()

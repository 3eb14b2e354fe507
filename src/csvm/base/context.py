"""What a caller sets for the threads of `csvm.base.parallel` that work on its behalf."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

abandonment: ContextVar[Callable[[], bool] | None] = ContextVar("abandonment", default=None)
helper_setup: ContextVar[Callable[[], AbstractContextManager]] = ContextVar(
    "helper_setup", default=nullcontext
)
"""What each helper thread enters first, for settings that threads do not inherit."""


@contextmanager
def stopping_when(abandoned: Callable[[], bool]) -> Iterator[None]:
    """Interrupt the work inside at its first checkpoint after `abandoned` turns true."""
    token = abandonment.set(abandoned)
    try:
        yield
    finally:
        abandonment.reset(token)

"""What must be undone if a signal ends the process, from whichever thread hears it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

undisturbed = threading.RLock()
"""Held over steps that a signal must not come between."""
_actions: list[Callable[[], object]] = []


@contextmanager
def on_signal(undo: Callable[[], object]) -> Iterator[None]:
    with undisturbed:
        _actions.append(undo)
    try:
        yield
    finally:
        with undisturbed:
            _actions.remove(undo)


def clean_up() -> None:
    """Undo everything, and let nothing new begin: the process is about to end."""
    undisturbed.acquire()
    for undo in reversed(_actions):
        with suppress(OSError):
            undo()

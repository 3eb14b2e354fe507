"""Long work announces its stages here, and a front end may watch the outermost one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
"""Takes the share of the stage just done. Any thread may call it."""
Watcher = Callable[[str], AbstractContextManager[Advance]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    outer = _watcher.get()
    _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.set(outer)


@contextmanager
def remarks_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def remark(text: str) -> None:
    """Words to show beside the progress, until the next remark. Any thread may make one."""
    if listener := _listener.get():
        listener(text)


@contextmanager
def stage(label: str | None) -> Iterator[Advance]:
    watcher = _watcher.get()
    if watcher is None or label is None:
        yield lambda share: None
    else:
        with watcher(label) as advance, watched_by(None):
            yield advance

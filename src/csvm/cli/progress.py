"""Progress bars on standard error: only on a terminal, and only once a command has run a while."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import click

from csvm.base.cleanup import on_signal
from csvm.base.progress import Advance, watched_by

QUIET_SECONDS = 1.0
_STEPS = 1000


def progress_bars(quiet: bool) -> AbstractContextManager[None]:
    started, lock = time.monotonic(), threading.Lock()

    @contextmanager
    def bar_for(label: str) -> Iterator[Advance]:
        bar: Any = None
        done = 0.0

        def advance(share: float) -> None:
            nonlocal bar, done
            with lock:
                done = min(done + share, 1.0)
                if bar is None and done < 1 and time.monotonic() - started > QUIET_SECONDS:
                    made: Any = click.progressbar(length=_STEPS, label=label, file=sys.stderr)
                    opened.enter_context(on_signal(made.render_finish))  # Shows the cursor again.
                    bar = opened.enter_context(made)
                if bar is not None:
                    bar.update(int(done * _STEPS) - bar.pos)

        with ExitStack() as opened:
            yield advance
            advance(1.0)

    return watched_by(None if quiet or not sys.stderr.isatty() else bar_for)

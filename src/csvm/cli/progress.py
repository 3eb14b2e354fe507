"""Progress bars on standard error: only on a terminal, and only once a command has run a while."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from csvm.base.cleanup import on_signal
from csvm.base.progress import Advance, remarks_to, watched_by

QUIET_SECONDS = 1.0
_STEPS, _WIDTH = 1000, 16  # Narrow, so that a remark fits on the line.


@contextmanager
def progress_bars(quiet: bool) -> Iterator[None]:
    started, lock = time.monotonic(), threading.Lock()
    remark, open_bars = "", list[Advance]()

    def show(text: str) -> None:
        nonlocal remark
        remark = text
        for advance in open_bars[:]:
            advance(0.0)

    @contextmanager
    def bar_for(label: str) -> Iterator[Advance]:
        bar: Any = None
        done = 0.0

        def advance(share: float) -> None:
            nonlocal bar, done
            with lock:
                done = min(done + share, 1.0)
                if bar is None and done < 1 and time.monotonic() - started > QUIET_SECONDS:
                    made: Any = click.progressbar(
                        length=_STEPS,
                        label=label,
                        file=sys.stderr,
                        width=_WIDTH,
                        item_show_func=lambda _: remark or None,
                    )
                    opened.enter_context(on_signal(made.render_finish))  # Shows the cursor again.
                    bar = opened.enter_context(made)
                if bar is not None:
                    bar.update(int(done * _STEPS) - bar.pos)
                    bar.render_progress()  # Only the remark may have changed.

        with ExitStack() as opened:
            open_bars.append(advance)
            opened.callback(open_bars.remove, advance)
            yield advance
            advance(1.0)

    if quiet or not sys.stderr.isatty():
        with watched_by(None):
            yield
    else:
        with watched_by(bar_for), remarks_to(show):
            yield

"""Tasks for the cluster tests, in a module that the workers can import."""

import os
import signal
import time

from threadpoolctl import threadpool_info

from csvm.base.errors import RowError, warn
from csvm.base.parallel import checkpoint, distributed_map


def where(shared, item):
    time.sleep(0.02)  # Long enough that no worker takes every item.
    return os.getpid()


def surroundings(shared, item):
    blas = {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}
    return os.getpid(), distributed_map(where, shared, range(2)), blas


def complain(shared, item):
    warn(f"item {item} is odd")
    if item == 2:
        time.sleep(0.2)
    if item >= 2:
        raise RowError(item, "it is refused")


def kill_once(shared, item):
    """The process that first meets item 3 dies, leaving its number in the marker file."""
    values, marker = shared
    if item == 3 and not marker.exists():
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return values[item::8].sum()


def kill(shared, victim):
    os.kill(victim or os.getpid(), signal.SIGKILL)


def refuse_or_run_on(shared, item):
    """Item 0 fails once item 1 has begun, and item 1 records that it was stopped."""
    folder, deadline = shared[1], time.monotonic() + 60
    try:
        while time.monotonic() < deadline:
            if item:
                (folder / "begun").touch()
            elif (folder / "begun").exists():
                raise RowError(0, "it is refused")
            checkpoint()
            time.sleep(0.01)
    except KeyboardInterrupt:
        (folder / "stopped").touch()
        raise

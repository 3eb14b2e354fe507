"""Refuse work that cannot fit before it starts, and not by the kernel's killing it."""

import math
import os
import resource
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from csvm.base.errors import CsvmError

CACHE_LINE = 64
_ALWAYS_FITS = 32 << 20


def available_memory() -> int:
    """Bytes that this process may still take: the least of RAM, its container's and ulimit -v."""
    page = os.sysconf("SC_PAGE_SIZE")
    mapped = resident = 0
    with suppress(OSError), open("/proc/self/statm") as usage:
        mapped, resident = (int(pages) * page for pages in usage.read().split()[:2])
    room = [page * os.sysconf("SC_PHYS_PAGES") - resident]
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container:
        room.append(int(container.read()) - resident)
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - mapped)
    return max(min(room), 0)


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse `what`, of `size` bytes, unless it fits. `way_out` names the option to change."""
    if size > _ALWAYS_FITS and size > (room := available_memory()):
        raise CsvmError(
            f"{what} would take {size / 1e9:,.2f} GB of memory, and {room / 1e9:,.2f} GB "
            f"is available. {way_out}"
        )


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)

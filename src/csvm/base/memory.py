"""Refuse work that cannot fit before it starts, and not by the kernel's killing it."""

import math
import os
import resource
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from csvm.base.errors import CsvmError

CACHE_LINE = 64
_ALWAYS_FITS, _BLAS_BUFFER = 32 << 20, 36 << 20


def _mapped_and_resident() -> list[int]:
    with suppress(OSError), open("/proc/self/statm") as usage:
        return [int(pages) * resource.getpagesize() for pages in usage.read().split()[:2]]
    return [0, 0]


def address_room() -> float:
    """Bytes that ulimit -v still allows."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit - _mapped_and_resident()[0]


def available_memory() -> int:
    """Bytes that this process may still take: the least of RAM, its container's and ulimit -v."""
    resident = _mapped_and_resident()[1]
    room = [resource.getpagesize() * os.sysconf("SC_PHYS_PAGES") - resident, address_room()]
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as container:
        room.append(int(container.read()) - resident)
    return int(max(min(room), 0))


@cache
def reserve_blas_buffer() -> None:
    """OpenBLAS maps a buffer at its first product, and ends the process if that fails."""
    require_memory(_BLAS_BUFFER, "matrix products", "Raise ulimit -v.")
    np.ones((128, 128)) @ np.ones((128, 128))


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse `what`, of `size` bytes, unless it fits. `way_out` names the option to change."""
    if size > _ALWAYS_FITS and size > (room := available_memory()):
        raise CsvmError(
            f"{what} would take {size / 1e9:,.3f} GB of memory, and {room / 1e9:,.3f} GB "
            f"is available. {way_out}"
        )


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)

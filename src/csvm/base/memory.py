"""Refuse work that cannot fit before it starts, and not by the kernel's killing it."""

import math
import mmap
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
lazy import ctypes

import numpy as np
from numpy.typing import DTypeLike

from csvm.base import cgroups
from csvm.base.errors import TooLarge

try:
    import resource
except ImportError:  # Only Unix has it.
    resource = None  # type: ignore[assignment]

CACHE_LINE = 64
MEMINFO = "/proc/meminfo"
_ALWAYS_FITS, _BLAS_BUFFER = 32 << 20, 36 << 20
_MAPPED, _RESIDENT = 0, 1

_ceiling = ContextVar("ceiling", default=math.inf)


def _usage(kind: int) -> int:
    with suppress(OSError), open("/proc/self/statm") as usage:
        return int(usage.read().split()[kind]) * mmap.PAGESIZE
    return 0


def address_room() -> float:
    """Bytes that ulimit -v still allows."""
    if resource is None:
        return math.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit - _usage(_MAPPED)


def _machine_room() -> int:
    """The RAM that no process holds, or all of it where the system does not say."""
    with suppress(OSError), open(MEMINFO) as figures:
        for line in figures:
            if line.startswith("MemAvailable:"):
                return int(line.split()[1]) << 10
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if hasattr(os, "sysconf") else sys.maxsize


@contextmanager
def bounded(room: int | None) -> Iterator[None]:
    """Let the work inside add no more than this to the process, as far as it asks."""
    token = _ceiling.set(math.inf if room is None else _usage(_RESIDENT) + room)
    try:
        yield
    finally:
        _ceiling.reset(token)


def return_freed_memory() -> None:
    """glibc keeps what each thread frees for that thread, and it counts as resident."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def available_memory() -> int:
    """Bytes that this process may still take: by RAM, its container, ulimit -v and --memory."""
    allowed = _ceiling.get() - _usage(_RESIDENT)
    return int(max(min(_machine_room(), cgroups.memory_room(), address_room(), allowed), 0))


@cache
def reserve_blas_buffer() -> None:
    """OpenBLAS maps a buffer at its first product, and ends the process if that fails."""
    require_memory(_BLAS_BUFFER, "matrix products", "Raise ulimit -v.")
    np.ones((128, 128)) @ np.ones((128, 128))


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse `what`, of `size` bytes, unless it fits. `way_out` names the option to change."""
    if size > _ALWAYS_FITS and size > (room := available_memory()):
        raise TooLarge(
            f"{what} would take {size / 1e9:,.3f} GB of memory, and {room / 1e9:,.3f} GB "
            "is available.",
            way_out,
        )


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Likewise, with whatever the memory held."""
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)

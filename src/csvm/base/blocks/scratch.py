"""Scratch files under TMPDIR. They have no name, so not even SIGKILL leaves one behind."""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.memory import CACHE_LINE


class Scratch:
    """Bytes that any thread may write or read. The file goes when this object does."""

    def __init__(self) -> None:
        self._end, self._lock = 0, threading.Lock()
        # tempfile would pass over a TMPDIR that is full, and fill some other disk.
        self._folder = os.environ.get("TMPDIR") or tempfile.gettempdir()
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                self._descriptor = os.dup(file.fileno())
        except OSError as error:
            raise self._refusal(error) from None
        weakref.finalize(self, os.close, self._descriptor)

    def _refusal(self, error: OSError) -> CsvmError:
        return CsvmError(
            f"the rows do not fit in memory, and can't be kept in {self._folder}: "
            f"{error.strerror}. Set TMPDIR to a folder with room."
        )

    def reserve(self, size: int) -> int:
        """A place for so many bytes, which starts on a cache line."""
        with self._lock:
            place, self._end = self._end, self._end + _padded(size)
        return place

    def write(self, array: np.ndarray, place: int | None = None) -> int:
        """Write a contiguous array, in a new place unless one is given. Returns the place."""
        left = array.reshape(-1).view(np.uint8).data
        place = self.reserve(len(left)) if place is None else place
        try:
            while left:
                left = left[os.pwrite(self._descriptor, left, place + array.nbytes - len(left)) :]
        except OSError as error:
            raise self._refusal(error) from None
        return place

    def read(self, place: int, out: np.ndarray) -> np.ndarray:
        """Fill a contiguous array."""
        left = out.reshape(-1).view(np.uint8).data
        while left:
            left = left[os.preadv(self._descriptor, [left], place + out.nbytes - len(left)) :]
        return out

    def view(self, place: int, size: int) -> memoryview:
        """Bytes that take memory only once they are read, and until the view is dropped."""
        if not size:
            return memoryview(b"")
        before = place % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(
            self._descriptor, before + size, prot=mmap.PROT_READ, offset=place - before
        )
        return memoryview(pages)[before:]


class _Entry(NamedTuple):
    outline: bytes = pickle.dumps(None)
    place: int = 0
    extents: tuple[slice, ...] = ()  # Of its arrays, from its place.


class DiskList[Item](Sequence[Item]):
    """A list whose items' arrays are read-only views of a scratch file. It starts as all None."""

    def __init__(self, count: int = 0) -> None:
        self._scratch, self._entries = Scratch(), [_Entry()] * count

    def __len__(self) -> int:
        return len(self._entries)

    def append(self, item: Item) -> None:
        self._entries.append(_Entry())
        self[-1] = item

    def __setitem__(self, number: int, item: Item) -> None:
        """Arrays of the same sizes as before are written in the same place."""
        buffers: list[pickle.PickleBuffer] = []
        outline, end, extents = pickle.dumps(item, 5, buffer_callback=buffers.append), 0, []
        for buffer in buffers:
            start = _padded(end) if buffer.raw() else end
            extents.append(slice(start, end := start + len(buffer.raw())))
        earlier = self._entries[number]
        place = earlier.place if earlier.extents == (*extents,) else self._scratch.reserve(end)
        for buffer, extent in zip(buffers, extents, strict=True):
            self._scratch.write(np.frombuffer(buffer.raw(), np.uint8), place + extent.start)
        self._entries[number] = _Entry(outline, place, (*extents,))

    def __getitem__(self, number: Any) -> Any:
        outline, place, extents = self._entries[number]
        view = self._scratch.view(place, extents[-1].stop if extents else 0)
        return pickle.loads(outline, buffers=[view[extent] for extent in extents])


def pickled_bytes(item: Any) -> int:
    """About what an item holds, found without a copy of its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(item, 5, buffer_callback=buffers.append)
    return len(outline) + sum(len(buffer.raw()) for buffer in buffers)


def _padded(size: int) -> int:
    return size + -size % CACHE_LINE

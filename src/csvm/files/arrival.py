"""Text in chunks whose lines end in a line feed: large ones, or whatever a pipe has so far."""

import fcntl
import io
import os
import select
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

_PIPE_BYTES = 1 << 20
# A writer that sends so much at once is no one waiting for an answer, and more is on its way.
_BURST_BYTES, _BURST_SECONDS = 32 << 10, 0.02


def can_wait(stream: BinaryIO) -> bool:
    """Whether this is an uncompressed pipe, socket or terminal."""
    plain = isinstance(getattr(stream, "raw", None), io.FileIO)
    return plain and not stat.S_ISREG(os.fstat(stream.fileno()).st_mode)


def chunks(stream: BinaryIO, size: int, promptly: bool, head: bytes = b"") -> Iterator[bytes]:
    """Of about `size` bytes, or if `promptly`, as soon as the writer pauses.

    `head` was read already. Prompt reading passes by the stream's buffer, which must be empty.
    """
    rest = _as_they_come(stream, size) if promptly else iter(lambda: stream.read(size), b"")
    after_return = False
    for chunk in chain([head if promptly else head + next(rest, b"")], rest):
        text = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _as_they_come(stream: BinaryIO, size: int) -> Iterator[bytes]:
    descriptor = stream.fileno()
    with suppress(OSError, AttributeError):  # The writer can then work on while csvm does.
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    room = memoryview(bytearray(size))
    while filled := os.readv(descriptor, [room]):
        deadline = time.monotonic() + _BURST_SECONDS
        while _BURST_BYTES <= filled < size:
            if not select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
                break
            if not (count := os.readv(descriptor, [room[filled:]])):
                break
            filled += count
        yield bytes(room[:filled])

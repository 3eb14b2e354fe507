"""A copy of a stream that can be read only once, such as a pipe."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from csvm.base.errors import CsvmError
from csvm.files.streams import STANDARD_STREAM

_CHUNK_BYTES = 1 << 20


def can_reread(path: str) -> bool:
    # On macOS, opening /dev/stdin again does not go back to its start.
    is_descriptor = path == STANDARD_STREAM or path.startswith(("/dev/fd/", "/dev/stdin"))
    return not is_descriptor and os.path.isfile(path)


@contextmanager
def spooled(stream: BinaryIO, name: str, in_memory: float, head: bytes = b"") -> Iterator[BinaryIO]:
    """`head` and the rest of `stream`. Past `in_memory` bytes, they go to a file under TMPDIR.

    That file has no name, so it ends with the process, however the process ends.
    """
    copy: BinaryIO = io.BytesIO()
    try:
        copy.write(head)
        while chunk := stream.read1(_CHUNK_BYTES):  # type: ignore[attr-defined]
            try:
                if isinstance(copy, io.BytesIO) and copy.tell() + len(chunk) > in_memory:
                    held, copy = copy, tempfile.TemporaryFile()  # noqa: SIM115
                    with held:
                        copy.write(held.getvalue())
                copy.write(chunk)
                copy.flush()
            except OSError as error:
                raise CsvmError(
                    f"can't keep a copy of {name} in {tempfile.tempdir or 'TMPDIR'}: "
                    f"{error.strerror}. Set TMPDIR to a folder with more room."
                ) from None
        copy.seek(0)
        yield copy
    finally:
        with suppress(OSError):  # What could not be written is tried once more.
            copy.close()

"""A copy of what can be read only once, such as a pipe."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO

from csvm.base.errors import CsvmError
from csvm.files.streams import STANDARD_STREAM

_CHUNK_BYTES = 1 << 20


def can_reread(path: str) -> bool:
    # On macOS, opening /dev/stdin again does not go back to its start.
    is_descriptor = path == STANDARD_STREAM or path.startswith(("/dev/fd/", "/dev/stdin"))
    return not is_descriptor and os.path.isfile(path)


class Spool:
    """Bytes from the input `name`. Past `in_memory` of them, they go to a file under TMPDIR.

    That file has no name, so it ends with the process, however the process ends.
    """

    def __init__(self, name: str, in_memory: float) -> None:
        self._name, self._in_memory = name, in_memory
        self._copy: BinaryIO = io.BytesIO()

    def write(self, chunk: bytes) -> None:
        try:
            held = self._copy
            if isinstance(held, io.BytesIO) and held.tell() + len(chunk) > self._in_memory:
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                self._copy.write(held.getvalue())
            self._copy.write(chunk)
            self._copy.flush()
        except OSError as error:
            raise CsvmError(
                f"can't keep a copy of {self._name} in {tempfile.tempdir or 'TMPDIR'}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None

    def rewound(self) -> BinaryIO:
        self._copy.seek(0)
        return self._copy

    def close(self) -> None:
        with suppress(OSError):  # What could not be written is tried once more.
            self._copy.close()


@contextmanager
def spooled(stream: BinaryIO, name: str, in_memory: float, head: bytes = b"") -> Iterator[BinaryIO]:
    """`head` and the rest of `stream`, in a `Spool`."""
    with closing(Spool(name, in_memory)) as spool:
        spool.write(head)
        while chunk := stream.read1(_CHUNK_BYTES):  # type: ignore[attr-defined]
            spool.write(chunk)
        yield spool.rewound()

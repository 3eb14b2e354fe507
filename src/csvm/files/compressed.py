"""Files whose names end in .gz, .bz2 or .xz."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import Any

FAILURES = (EOFError, zlib.error, lzma.LZMAError)
_CHUNK = 1 << 16


def decompressing(file: Any, suffix: str) -> Any:
    if suffix == ".gz":
        return gzip.open(file)
    new_part = bz2.BZ2Decompressor if suffix == ".bz2" else lzma.LZMADecompressor
    return io.BufferedReader(_Parts(file, new_part))


def compressing(file: Any, suffix: str) -> Any:
    if suffix == ".gz":  # Without a name and a time, equal contents make equal files.
        return gzip.GzipFile("", "wb", 6, file, mtime=0)
    return (bz2 if suffix == ".bz2" else lzma).open(file, "wb")


class _Parts(io.RawIOBase):
    """`bz2.open` and `lzma.open` take a damaged or padded part for the end, and lose its rows."""

    def __init__(self, file: Any, new_part: Callable[[], Any]) -> None:
        self.file, self.new_part, self.part = file, new_part, new_part()

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.file.fileno()

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self.part.eof:
                packed = self.part.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self.file.read1(_CHUNK)):
                        return 0
                self.part = self.new_part()
            elif self.part.needs_input and not (packed := self.file.read1(_CHUNK)):
                raise EOFError
            if text := self.part.decompress(packed, len(buffer)):
                buffer[: len(text)] = text
                return len(text)

"""Opening what commands read and write, so that a failure never damages an existing file."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from csvm.base.errors import CsvmError

STANDARD_STREAM = "-"
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")


def input_name(path: str) -> str:
    return "standard input" if path == STANDARD_STREAM else path


def _cause(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)


def _compression(path: str) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return suffix if suffix in (".gz", ".bz2", ".xz") else None


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    """The bytes of a file, decompressed if its name says so, or of standard input."""
    failures: tuple[type[Exception], ...] = (OSError,)
    if suffix := _compression(path):
        from csvm.files import compressed

        failures += compressed.FAILURES
    try:
        with open(os.dup(0) if path == STANDARD_STREAM else path, "rb") as stream:
            yield compressed.decompressing(stream, suffix) if suffix else stream
    except failures as error:
        cause = "the compressed stream is cut short" if type(error) is EOFError else _cause(error)
        raise CsvmError(f"can't read {input_name(path)}: {cause}") from None


def _descriptor(path: str) -> int | None:
    """The open descriptor that a path such as /dev/stdout stands for."""
    if path == STANDARD_STREAM:
        return 1
    folders = {os.path.realpath(folder) for folder in _DESCRIPTOR_FOLDERS}
    for _ in range(40):  # The kernel's own limit on links in a chain.
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in folders:
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def is_standard_output(path: str) -> bool:
    return _descriptor(path) == 1


def _is_special(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _create_beside(target: str) -> tuple[str, BinaryIO]:
    if os.path.islink(target):  # Only a loop is still a link once resolved.
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    temporary = os.path.join(os.path.dirname(target), f".csvm-{os.urandom(8).hex()}.tmp")
    return temporary, open(temporary, "xb")


@contextmanager
def _reported(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STANDARD_STREAM else path
        raise CsvmError(f"can't write {name}: {_cause(error)}") from None


def _same_file(one: str, other: str) -> bool:
    """Whether writing `one` would change the regular file that `other` names."""
    try:
        status = os.stat(1 if one == STANDARD_STREAM else one)
        other_status = os.stat(0 if other == STANDARD_STREAM else other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
    return stat.S_ISREG(status.st_mode) and os.path.samestat(status, other_status)


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Refuse, before any work is done, an output that is unwritable or that is in other use."""
    written = [path for path in outputs if path is not None]
    for position, path in enumerate(written):
        if any(other is not None and _same_file(path, other) for other in inputs):
            raise CsvmError(f"{path} is both an input and an output. Choose another output name.")
        for other in written[:position]:
            if path == other == STANDARD_STREAM or (
                other != STANDARD_STREAM and _same_file(path, other)
            ):
                raise CsvmError(f"{path} is named for two outputs. Give each its own name.")
        with _reported(path):
            if (descriptor := _descriptor(path)) is not None:
                os.fstat(descriptor)
                continue
            if os.path.isdir(path) or not os.path.basename(path):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            with suppress(FileNotFoundError):
                os.stat(path)
                if not os.access(path, os.W_OK):
                    raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            if not _is_special(path):
                temporary, stream = _create_beside(os.path.realpath(path))
                os.unlink(temporary)
                stream.close()


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """Like `_replacing`, but compressed if the name says so, which is how it will be read."""
    with _replacing(path) as stream:
        if suffix := _compression(path):
            from csvm.files.compressed import compressing

            with compressing(stream, suffix) as packing:
                yield packing
        else:
            yield stream


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` in one step, and only if the block ends well.

    Links are followed. Devices, pipes and open descriptors are written directly.
    """
    with _reported(path):
        descriptor = _descriptor(path)
        if descriptor is not None or _is_special(path):
            sys.stdout.flush()
            with open(path if descriptor is None else os.dup(descriptor), "wb") as direct:
                yield direct
            return
        target = os.path.realpath(path)
        temporary, stream = _create_beside(target)
        try:
            with stream:
                with suppress(FileNotFoundError):
                    os.fchmod(stream.fileno(), stat.S_IMODE(os.stat(target).st_mode))
                yield stream
            os.replace(temporary, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise

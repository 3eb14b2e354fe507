"""Opening what commands read and write, so that a failure never damages an existing file."""

import codecs
import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from typing import BinaryIO

from csvm.base.cleanup import undisturbed
from csvm.base.errors import CsvmError
from csvm.files.replacement import Replacement
lazy from csvm.files import compressed
lazy from csvm.files.compressed import compressing

STANDARD_STREAM = "-"
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")
_NUMBERS_AND_BLANKS = b"+-.0123456789eE \t\r\n"
PARQUET_START, WORKBOOK_STARTS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OWN_HEADER = re.compile(
    rb"(.*[,\t])?prediction([,\t]\"?(probability_|decision|low).*)?\n|trial,round,"
)

_waiting: ContextVar[list[tuple[str, Replacement]] | None] = ContextVar("waiting", default=None)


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


def is_stream(path: str) -> bool:
    """Whether someone may be reading what is written there, as it is written."""
    return not _compression(path) and (_descriptor(path) is not None or _is_special(path))


def _is_special(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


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


def _holds_rows(path: str) -> bool:
    """Whether the first thing that is neither a number nor a comment is an entry's colon."""
    rest = comment = b""
    with suppress(CsvmError), reading(path) as stream:
        text = stream.read(1 << 16).removeprefix(codecs.BOM_UTF8)
        while text and len(rest) < len(b"qid:"):
            text = comment + text
            comment = b"#" if text.rfind(b"#") > max(text.rfind(b"\n"), text.rfind(b"\r")) else b""
            rest += re.sub(rb"#[^\r\n]*", b"", text).translate(None, _NUMBERS_AND_BLANKS)
            text = stream.read(1 << 16)
    return rest.startswith((b":", b"qid:"))


def table_suffix(path: str) -> str:
    """The end of a name that promises a table, before any of compression, or else nothing."""
    suffix = os.path.splitext(os.path.splitext(path)[0] if _compression(path) else path)[1].lower()
    return suffix if suffix in (".csv", ".tsv", ".parquet", ".xlsx", ".xls") else ""


def _head(path: str) -> bytes:
    if path != STANDARD_STREAM and os.path.isfile(path):  # A pipe cannot be read twice.
        with suppress(CsvmError), reading(path) as stream:
            return stream.read(1 << 16).removeprefix(codecs.BOM_UTF8)
    return b""


def holds_table(path: str) -> bool:
    """Whether a file is Parquet, a workbook, or text that opens with cells between separators."""
    head = _head(path)
    if head.startswith((PARQUET_START, *WORKBOOK_STARTS)):
        return True
    if head.startswith((b"\x80", b"\x89PNG", b"%PDF", b"<?xml")) or _opens_like_rows(head):
        return False
    # Only a name that promises a table is searched below a title.
    lines = [line for line in head.splitlines() if not line.startswith(b"#")]
    cells = rb"[,;|]|[A-Za-z].*\t"
    return any(re.search(cells, line) for line in lines[: 50 if table_suffix(path) else 1])


def opens_like_rows(path: str) -> bool:
    """Whether a file's first line is a row in LIBSVM's format. A header may open with 00:00."""
    first = re.sub(rb"#[^\r\n]*", b"", _head(path)).lstrip()
    return bool(re.match(rb"[-+.\deE]+([ \t]+(\d+|qid): ?[-+.\deE]*)++[ \t]*([\r\n]|$)", first))


def _opens_like_rows(head: bytes) -> bool:
    first = re.sub(rb"#[^\r\n]*", b"", head).lstrip()
    return bool(re.match(rb"([-+.,\deE]+\s+)?(\d+|qid):", first))


def _is_data(path: str) -> bool:
    return _holds_rows(path) or (holds_table(path) and not _OWN_HEADER.match(_head(path)))


def _check_output(path: str, rows: bool) -> None:
    if (descriptor := _descriptor(path)) is not None:
        os.write(descriptor, b"")
        return
    if os.path.isdir(path) or not os.path.basename(path):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    with suppress(FileNotFoundError):
        os.stat(path)
        if not os.access(path, os.W_OK):
            os.close(os.open(path, os.O_WRONLY))  # Fails, with the true cause.
    if not rows and os.path.isfile(path) and _is_data(path):  # A slip is likelier than a wish.
        raise CsvmError(
            f"{path} is a data file, and would be overwritten. Check the order of the arguments."
        )


def check_inputs(inputs: list[str | None]) -> None:
    """Refuse, before any is read, an input that is missing or shares standard input."""
    if inputs.count(STANDARD_STREAM) > 1:
        raise CsvmError("standard input is named for two inputs. Put one of them in a file.")
    for path in inputs:
        # Opening a pipe would wait for its writer.
        if path and path != STANDARD_STREAM and (os.path.isdir(path) or not _is_special(path)):
            with reading(path):
                pass


def check_outputs(
    outputs: list[str | None], inputs: list[str | None], for_rows: str | None = None
) -> None:
    """Refuse, before any work is done, an output that is unwritable, in other use or a data file.

    Only the output `for_rows`, which is itself a data file, may replace one.
    """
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
            _check_output(path, path == for_rows)
            if _descriptor(path) is None and not _is_special(path):
                Replacement(path, sync=False).close()


@contextmanager
def writing(path: str, rows: bool = False, sync: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` in one step, and only if the block ends well.

    Links are followed. Devices, pipes and open descriptors are written directly. The bytes are
    compressed if the name says so. Only `rows` may replace a data file. Without `sync`, which suits
    what is quick to make again, they need not have reached the disk.
    """
    with _reported(path), ExitStack() as stack:
        _check_output(path, rows)
        descriptor = _descriptor(path)
        if descriptor is None and not _is_special(path):
            stream = stack.enter_context(_replacing(path, sync))
        else:
            if sys.stdout:
                sys.stdout.flush()
            direct = path if descriptor is None else os.dup(descriptor)
            stream = stack.enter_context(open(direct, "wb"))
        if suffix := _compression(path):
            stream = stack.enter_context(compressing(stream, suffix))
        yield stream


@contextmanager
def _replacing(path: str, sync: bool) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        replacement = stack.enter_context(closing(Replacement(path, sync)))
        yield replacement.stream
        replacement.finish()
        if (waiting := _waiting.get()) is None:
            replacement.commit()
        else:
            waiting.append((path, replacement))
            stack.pop_all()


@contextmanager
def together() -> Iterator[None]:
    """Files that are written inside replace their old selves only once all of them are whole."""
    waiting: list[tuple[str, Replacement]] = []
    token = _waiting.set(waiting)
    try:
        yield
        with undisturbed:
            for path, replacement in waiting:
                with _reported(path):
                    replacement.commit()
    finally:
        _waiting.reset(token)
        for _, replacement in waiting:
            replacement.close()

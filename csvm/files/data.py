"""The one reader of LIBSVM data files. It works in blocks, each scanned on all cores."""

import codecs
import math
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError, RowError
from csvm.base.parallel import spans, thread_map
from csvm.base.progress import stage
from csvm.files.faults import explain, quoted
from csvm.files.streams import STANDARD_STREAM, input_name, reading
from csvm.rows import SparseRows, stack_sparse

BLOCK_BYTES = 8 << 20
PIECE_BYTES = 512 << 10
LONGEST_LINE = 256 << 20

_loops = loops.load("scanner")


@dataclass(eq=False)
class Table:
    """Rows of a data file. `rows.width` counts written zeros too, though they are not stored."""

    name: str
    rows: SparseRows
    labels: np.ndarray  # float64; zeros if the file has none
    qids: np.ndarray  # int64; -1 where a row has none
    lines: np.ndarray  # int64, from 1

    def __len__(self) -> int:
        return len(self.labels)

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Turn the refusal of a row into one that names its file and line."""
        try:
            yield
        except RowError as error:
            raise CsvmError(f"{self.name}, line {self.lines[error.row]}: {error.cause}") from None


def read_table(path: str, labelled: bool = True) -> Table:
    return _join([piece for pieces in _pieces(path, labelled, "Reading") for piece in pieces])


def read_blocks(
    path: str, labelled: bool = True, most_rows: int | None = None, label: str = "Reading"
) -> Iterator[Table]:
    """The file's rows, a bounded number at a time. `label` names the progress bar."""
    for table in map(_join, _pieces(path, labelled, label)):
        for at in spans(len(table), most_rows or len(table)):
            yield Table(
                table.name, table.rows[at], table.labels[at], table.qids[at], table.lines[at]
            )


def _pieces(path: str, labelled: bool, label: str) -> Iterator[list[Table]]:
    with reading(path) as stream, stage(label) as advance:
        status, done = os.fstat(stream.fileno()), 0
        for pieces in _scan_blocks(stream, input_name(path), labelled):
            yield pieces
            if stat.S_ISREG(status.st_mode) and status.st_size:  # Compressed or not.
                earlier, done = done, os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                advance((done - earlier) / status.st_size)


def read_weights(path: str, count: int) -> np.ndarray:
    """One weight for each of `count` rows: a data file whose rows are a label alone."""
    table = read_table(path)
    with table.naming_lines():
        for row in np.flatnonzero(np.diff(table.rows.starts) | (table.qids >= 0))[:1]:
            raise RowError(row, "a weight file holds one number on each line")
        for row in np.flatnonzero(table.labels < 0)[:1]:
            raise RowError(row, f"the weight {table.labels[row]:g} is negative")
    if len(table) != count:
        raise CsvmError(f"{table.name} has {len(table)} weights, but there are {count} rows.")
    return table.labels


def refuse_to_replace_data(path: str | None) -> None:
    """An output name that holds rows is far more likely a slip than a wish."""
    if path is None or path == STANDARD_STREAM or not os.path.isfile(path):
        return
    head = b""
    with suppress(CsvmError), reading(path) as stream:
        head = stream.read(1 << 16).removeprefix(codecs.BOM_UTF8)
    uncommented = re.sub(rb"#[^\r\n]*", b"", head)
    if re.match(rb"[-+.\deE\s]*(qid)?(?<=\w):", uncommented):
        raise CsvmError(
            f"{path} is a data file, and would be overwritten. Check the order of the arguments."
        )


def _join(pieces: list[Table]) -> Table:
    return Table(
        pieces[0].name,
        stack_sparse([piece.rows for piece in pieces]),
        np.concatenate([piece.labels for piece in pieces]),
        np.concatenate([piece.qids for piece in pieces]),
        np.concatenate([piece.lines for piece in pieces]),
    )


def _scan_blocks(stream: BinaryIO, name: str, labelled: bool) -> Iterator[list[Table]]:
    next_line, any_rows = 1, False
    for texts in _cut_at_line_ends(stream):
        if not texts:
            limit = LONGEST_LINE >> 20
            raise CsvmError(f"{name}, line {next_line}: the line is longer than {limit} MiB")
        pieces = []
        for piece, lines, fault in thread_map(lambda text: _scan(text, name, labelled), texts):
            if fault:
                raise CsvmError(f"{name}, line {next_line + fault[0]}: {fault[1]}")
            piece.lines += next_line
            next_line += lines
            if len(piece):
                pieces.append(piece)
        if pieces:
            any_rows = True
            yield pieces
    if not any_rows:
        raise CsvmError(f"{name}: the file has no rows")


def _cut_at_line_ends(stream: BinaryIO) -> Iterator[list[np.ndarray]]:
    """Each block as pieces of whole lines, valid until the next. No pieces: a line is too long."""
    head = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    buffer = bytearray(head) + bytearray(min(PIECE_BYTES, BLOCK_BYTES))
    filled = len(head)
    while True:
        filled += stream.readinto(memoryview(buffer)[filled:])  # type: ignore[attr-defined]
        at_end = filled < len(buffer)
        if at_end and filled and buffer[filled - 1] != ord("\n"):
            buffer[filled] = ord("\n")
            filled += 1
        text, texts, start = np.frombuffer(buffer, np.uint8), [], 0
        # A last CR may be half of a CRLF, so it waits for the next block.
        usable = filled - (buffer[filled - 1] == ord("\r"))
        while end := _last_line_end(buffer, start, usable):
            texts.append(text[start:end])
            start = end
        if texts or filled > LONGEST_LINE:
            yield texts
        if at_end:
            return
        rest = buffer[start:filled]
        filled = len(rest)
        if len(buffer) < BLOCK_BYTES or not texts:
            buffer = bytearray(min(4 * len(buffer), max(BLOCK_BYTES, LONGEST_LINE + 1)))
        buffer[:filled] = rest


def _last_line_end(buffer: bytearray, start: int, usable: int) -> int:
    """Where a piece that begins at `start` ends, or 0 if no whole line is left."""
    for stop in (min(start + PIECE_BYTES, usable), usable):
        end = buffer.rfind(b"\n", start, stop) + 1 or buffer.rfind(b"\r", start, stop) + 1
        if end:
            return end + (end < usable and buffer[end - 1 : end + 1] == b"\r\n")
    return 0


@cache
def _powers_of_ten() -> np.ndarray:
    """10^-64 to 10^64, each as the nearest double and what that leaves over."""
    rows = []
    for exponent in range(-64, 65):
        top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
        near_top, near_bottom = (top / bottom).as_integer_ratio()
        rest = (top * near_bottom - near_top * bottom) / (bottom * near_bottom)
        rows.append((top / bottom, rest))
    return np.array(rows)


def _scan(text: np.ndarray, name: str, labelled: bool) -> tuple[Table, int, tuple[int, str] | None]:
    """A piece's rows, its number of lines, and its first fault as (line, cause), from line 0."""
    most_rows, most_entries = _loops.count_marks(text)
    labels, values = np.empty(most_rows), np.empty(most_entries)
    qids, lines = np.empty(most_rows, np.int64), np.empty(most_rows, np.int64)
    starts, indices = np.empty(most_rows + 1, np.int64), np.empty(most_entries, np.int32)
    count, line_count, faulty_at, unordered, undecided = _loops.scan_rows(
        text, labelled, _powers_of_ten(), labels, qids, lines, starts, indices, values
    )
    entries = starts[count]
    width = int(indices[:entries].max(initial=-1)) + 1
    rows = SparseRows(starts[: count + 1], indices[:entries], values[:entries], width)

    faults = []
    if faulty_at >= 0:
        before = text[:faulty_at].tobytes().replace(b"\r", b"\n").rpartition(b"\n")[2]
        rest = text[faulty_at : faulty_at + 4096].tobytes()
        faults.append((line_count, explain(before, rest, labelled)))
    for slot, start, end in undecided:
        word = text[start:end].tobytes().decode()
        number = float(word)
        if slot < 0:
            labels[-1 - slot] = number + 0.0
        else:
            values[slot] = number
        if math.isinf(number):
            row = -1 - slot if slot < 0 else rows.row_of_entry(slot)
            line = lines[row] if row < count else line_count
            faults.append((line, f"{quoted(word)} overflows a double-precision number"))
            break
    if unordered:
        keys = rows.per_entry(np.arange(count) << 31) + rows.indices
        order = np.argsort(keys, kind="stable")
        rows.indices, rows.values = rows.indices[order], rows.values[order]
        for entry in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
            cause = f"index {rows.indices[entry]} is repeated in the row"
            faults.append((lines[rows.row_of_entry(entry)], cause))
    if not (stored := rows.values != 0).all():
        rows = rows.keep_entries(stored)
    table = Table(name, rows, labels[:count], qids[:count], lines[:count])
    return table, line_count, min(faults, default=None)

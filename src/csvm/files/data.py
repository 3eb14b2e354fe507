"""The one reader of LIBSVM data files. It works in blocks, each scanned on all cores."""

import codecs
import math
import os
import stat
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.base.progress import stage
from csvm.files.arrival import can_wait, chunks
from csvm.files.faults import WEIGHT_FORM, Explainer, explain, explain_weight
from csvm.files.streams import input_name, reading
from csvm.files.table import Table, TableBuilder

BLOCK_BYTES = 8 << 20
PIECE_BYTES = 512 << 10
LONGEST_LINE = 256 << 20


def read_table(path: str, labelled: bool = True) -> Table:
    (table,) = read_tables(path, labelled, math.inf)
    return table


def read_tables(path: str, labelled: bool, most_bytes: float) -> Iterator[Table]:
    """The whole file as one table, or its first `most_bytes` and then the rest in blocks."""
    return _tables(path, labelled, "Reading", most_bytes)


def read_blocks(
    path: str,
    labelled: bool = True,
    most_rows: int | None = None,
    label: str = "Reading",
    promptly: bool = False,
) -> Iterator[Table]:
    """The file's rows, a bounded number at a time. `label` names the progress bar.

    If `promptly`, a pipe's rows are passed on as soon as its writer pauses.
    """
    for table in _tables(path, labelled, label, 0, promptly):
        yield from table.parts(most_rows)


def _tables(
    path: str,
    labelled: bool,
    label: str | None,
    most_bytes: float,
    promptly: bool = False,
    explain: Explainer = explain,
) -> Iterator[Table]:
    with reading(path) as stream, stage(label) as advance:
        status, done = os.fstat(stream.fileno()), 0.0
        builder = TableBuilder(input_name(path), labelled, explain)
        cut = _cut_as_it_comes if promptly and can_wait(stream) else _cut_at_line_ends
        for texts in cut(stream):
            if not texts:
                builder.refuse(0, f"the line is longer than {LONGEST_LINE >> 20} MiB")
            earlier = done
            if stat.S_ISREG(status.st_mode) and status.st_size:  # Compressed or not.
                done = os.lseek(stream.fileno(), 0, os.SEEK_CUR) / status.st_size
            builder.add(texts, done if most_bytes else 1.0, most_bytes)
            if builder.nbytes > most_bytes:
                most_bytes = 0
                yield builder.take()
            advance(done - earlier)
        if builder.has_rows:
            yield builder.take()
        if not builder.tables_taken:
            raise CsvmError(f"{builder.name}: the file has no rows")


class WeightFile:
    """One weight for each row, read as the rows are: a data file whose rows are a label alone."""

    def __init__(self, path: str) -> None:
        self._name, self._blocks = input_name(path), self._checked(path)
        self._left, self._wanted, self._read = np.zeros(0), 0, 0
        if os.path.isfile(path):  # A fault is then told before the rows are read. A pipe may wait.
            self._blocks = chain([next(self._blocks)], self._blocks)

    @staticmethod
    def _checked(path: str) -> Iterator[Table]:
        for table in _tables(path, True, None, 0, explain=explain_weight):
            with table.naming_lines():
                for row in np.flatnonzero(np.diff(table.rows.starts) | (table.qids >= 0))[:1]:
                    raise RowError(row, WEIGHT_FORM)
                for row in np.flatnonzero(table.labels < 0)[:1]:
                    raise RowError(row, f"the weight {table.labels[row]:g} is negative")
            yield table

    def __call__(self, count: int) -> np.ndarray:
        """The next weights. A count of 0 says that the rows have ended."""
        self._wanted += count
        parts = [self._left]
        while (self._read < self._wanted or not count) and (table := next(self._blocks, None)):
            parts += [table.labels] if count else []
            self._read += len(table)
        if not count and self._read != self._wanted:
            raise CsvmError(
                f"{self._name} has {self._read} weights, but there are {self._wanted} rows."
            )
        parts.append(np.ones(max(count - sum(map(len, parts)), 0)))  # Refused at the end.
        weights, self._left = np.split(np.concatenate(parts), [count])
        return weights


def _cut_at_line_ends(stream: BinaryIO) -> Iterator[list[np.ndarray]]:
    """Each block as pieces of whole lines, valid until the next. No pieces: a line is too long."""
    head = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    buffer = bytearray(head) + bytearray(min(PIECE_BYTES, BLOCK_BYTES))
    filled = len(head)
    while True:
        # One read at a time: `readinto` would wait on an idle pipe with a Ctrl-C unheard.
        while filled < len(buffer) and (count := stream.readinto1(memoryview(buffer)[filled:])):  # type: ignore[attr-defined]
            filled += count
        at_end = filled < len(buffer)
        if at_end and filled and buffer[filled - 1] != ord("\n"):
            buffer[filled] = ord("\n")
            filled += 1
        # A last CR may be half of a CRLF, so it waits for the next block.
        usable = filled - (buffer[filled - 1] == ord("\r"))
        texts, start = _pieces(buffer, usable)
        if texts or filled > LONGEST_LINE:
            yield texts
        if at_end:
            return
        rest = buffer[start:filled]
        filled = len(rest)
        if len(buffer) < BLOCK_BYTES or not texts:
            buffer = bytearray(min(4 * len(buffer), max(BLOCK_BYTES, LONGEST_LINE + 1)))
        buffer[:filled] = rest


def _cut_as_it_comes(stream: BinaryIO) -> Iterator[list[np.ndarray]]:
    """Likewise, but a block is whatever has arrived."""
    waiting: list[bytes] = []
    mark = codecs.BOM_UTF8
    for chunk in chain(chunks(stream, BLOCK_BYTES, promptly=True), [None]):
        if chunk is None:
            chunk = b"\n" * any(waiting)
        waiting.append(chunk)
        if b"\n" in chunk:
            text, mark = bytearray().join(waiting).removeprefix(mark), b""
            texts, end = _pieces(text, len(text))
            waiting = [bytes(text[end:])]
            yield texts
        elif sum(map(len, waiting)) > LONGEST_LINE:
            yield []


def _pieces(buffer: bytearray, usable: int) -> tuple[list[np.ndarray], int]:
    """The whole lines, and where they end."""
    text, texts, start = np.frombuffer(buffer, np.uint8), [], 0
    while end := _last_line_end(buffer, start, usable):
        texts.append(text[start:end])
        start = end
    return texts, start


def _last_line_end(buffer: bytearray, start: int, usable: int) -> int:
    """Where a piece that begins at `start` ends, or 0 if no whole line is left."""
    for stop in (min(start + PIECE_BYTES, usable), usable):
        end = buffer.rfind(b"\n", start, stop) + 1 or buffer.rfind(b"\r", start, stop) + 1
        if end:
            return end + (end < usable and buffer[end - 1 : end + 1] == b"\r\n")
    return 0

"""Table files, as rows like a data file's. Only this module and those below it need the extra."""

import io
import math
import os
import stat
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.extras import require_extra
from csvm.base.memory import available_memory
from csvm.base.progress import stage
from csvm.files.arrival import can_wait, chunks
from csvm.files.spool import can_reread, spooled
from csvm.files.streams import PARQUET_START, WORKBOOK_STARTS, input_name, reading
from csvm.files.table import Table
from csvm.rows import SparseRows
from csvm.tables.classes import Classes
from csvm.tables.encoder import Encoder
from csvm.tables.encoding import NUMBER, Encoding, Field
from csvm.tables.kinds import refuse_total
from csvm.tables.sheet import Header, Sheet
from csvm.tables.spelling import shown
lazy from csvm.tables.fitting import Fitted, Fitting, Roles
lazy from csvm.tables.readers import arrow, delimited
lazy from csvm.tables.readers.arrow import joined
lazy from csvm.tables.readers.workbook import memory_for, read_workbook
lazy from csvm.tables.survey import Source

BLOCK_BYTES = 8 << 20
_LIBRARY_BYTES = 60 << 20  # What Arrow takes before it holds any cell.
_LEAST_BLOCK_BYTES, _BLOCKS_IN_ROOM = 512 << 10, 80
_BYTES_A_CELL = 52  # Besides its text, on the way to being an entry of a row.
_ENTRIES_AT_ONCE = 1 << 18


def _left_of(room: float) -> float:
    return max(room - _LIBRARY_BYTES, room / 4)


class TrainingTable:
    """A file with an encoding that is fitted to all its rows, within `room` bytes of memory.

    A table that fits is read once, as one block. Without a label, every row's is 1.
    Unless `strict`, a file that cannot be read in `room` takes what it needs.
    """

    def __init__(
        self, path: str, roles: Roles, room: float = math.inf, strict: bool = True
    ) -> None:
        self._path, self._roles, self._copy = path, roles, None
        self._room = _left_of(room)
        self._limit = self._room if strict else math.inf
        with ExitStack() as stack:
            if not can_reread(path) and room < math.inf:
                with reading(path) as stream:
                    copy = spooled(stream, input_name(path), min(self._room / 16, BLOCK_BYTES))
                    self._copy = stack.enter_context(copy)
            header, self._whole = self._if_it_fits()
            source = (
                Source.of(self._whole) if self._whole else Source(self._sheets, room=self._room / 2)
            )
            with header.naming_lines():
                self._fitting = Fitting(source, roles)
            self._open = stack.pop_all()
        self.fitted: Fitted = self._fitting.fitted

    def refuse_crowded(self) -> None:
        for name, count in self.fitted.crowded.items():
            self._open.close()
            raise CsvmError(
                f"column {shown(name)} has about {count:,} levels, and the table's levels do not "
                "fit in memory. Raise --memory, or name the column in --ignore."
            )

    def blocks(self, with_ids: bool = False) -> Iterator[Table]:
        """The rows, a few megabytes at a time. They can be gone through once."""
        count = 0
        with self._open:
            for sheet in [self._whole] if self._whole else self._sheets():
                table = self._encoded(sheet, with_ids)
                count += len(table)
                entries = len(table.rows.values) + 3 * len(table)
                yield from table.parts(_ENTRIES_AT_ONCE * len(table) // entries + 1)
        if count != self.fitted.row_count:
            raise CsvmError(f"{input_name(self._path)} changed while it was being read.")

    def _sheets(self) -> Generator[Sheet]:
        return _sheets(
            self._path, self._roles.names, "Reading", False, self._room, self._limit, self._copy
        )

    def _if_it_fits(self) -> tuple[Header, Sheet | None]:
        sheets, size = [], 0
        with closing(self._sheets()) as blocks:
            for sheet in blocks:
                sheets.append(sheet)
                if self._room < math.inf:
                    size += _BYTES_A_CELL * len(sheet) * (len(sheet.columns) + 1)
                    size += 3 * sum(cells.text_bytes() for cells in sheet.columns)
                if size > self._room and len(sheets) > 1:
                    return sheet.header, None
        if len(sheets) > 1:
            parts = zip(*(one.columns for one in sheets), strict=True)
            lines = np.concatenate([one.lines for one in sheets])
            sheet = replace(sheet, columns=[joined(list(cells)) for cells in parts], lines=lines)
        return sheet.header, sheet

    def _encoded(self, sheet: Sheet, with_ids: bool) -> Table:
        with sheet.header.naming_lines():
            rows, labels = self._fitting.encode(sheet)
        labels = np.ones(len(sheet)) if labels is None else labels
        table = _table(sheet, self.fitted.encoding, rows, labels)
        if with_ids and (at := sheet.header.find(self._roles.id)) is not None:
            table.ids = sheet.columns[at].texts()
        return table


def read_table_blocks(
    path: str,
    encoding: Encoding,
    classes: Classes | None,
    promptly: bool = False,
    room: float = math.inf,
    doing: str = "Predicting",
    needs_label: bool = False,
) -> Iterator[Table]:
    """New rows for a model, a block at a time. A label that is blank or absent is NaN."""
    wanted = [field.name for field in encoding.fields] + [encoding.label] * needs_label
    encoder = None
    for sheet in _sheets(path, wanted, doing, promptly, _left_of(room)):
        header = sheet.header
        if not encoder:
            label, id_at = header.find(encoding.label), header.find(encoding.id)
            if encoding.id and id_at is None:
                raise CsvmError(
                    f"{header.lacks([encoding.id])} Name the ids in --id, or give --id '' for none."
                )
            numeric = label is not None and not classes
            encoder = Encoder(encoding, header, Field(encoding.label, NUMBER) if numeric else None)
        with sheet.naming_lines():
            refuse_total(sheet, encoder.knows)
            rows, labels = encoder.encode(sheet)
        if classes and label is not None:
            labels = classes.numbers(sheet.columns[label])
        table = _table(
            sheet, encoding, rows, np.full(len(sheet), np.nan) if labels is None else labels
        )
        table.ids = None if id_at is None else sheet.columns[id_at].texts()
        yield table
    if encoder:
        encoder.warn_of_strangers()


def column_names(path: str) -> list[str]:
    return next(_sheets(path, (), "Reading", promptly=False)).header.names


def _table(sheet: Sheet, encoding: Encoding, rows: SparseRows, labels: np.ndarray) -> Table:
    header = sheet.header
    return Table(
        header.source, rows, labels, np.full(len(sheet), -1), sheet.lines, header.unit, encoding
    )


def _sheets(
    path: str,
    wanted: Sequence[str],
    label: str,
    promptly: bool,
    room: float = math.inf,
    limit: float = math.inf,
    copy: BinaryIO | None = None,
) -> Generator[Sheet]:
    """Blocks suit `room`, and a file that needs over `limit` is refused. `copy` replaces it."""
    require_extra("tables", "pyarrow", "reading a table")
    name, count, done = input_name(path), 0, 0.0
    if copy:
        copy.seek(0)
    with nullcontext(copy) if copy else reading(path) as stream, stage(label) as advance:
        size = _file_size(stream)
        for sheet in _by_format(
            stream, name, wanted, promptly and can_wait(stream), room, limit, bool(copy)
        ):
            count += 1
            yield sheet
            if size:
                earlier, done = done, os.lseek(stream.fileno(), 0, os.SEEK_CUR) / size
                advance(max(done - earlier, 0))
    if not count:
        raise CsvmError(f"{name}: the file has no rows")


def _file_size(stream: BinaryIO) -> int:
    """0 unless there is a regular file beneath it."""
    with suppress(io.UnsupportedOperation):
        status = os.fstat(stream.fileno())
        return status.st_size * stat.S_ISREG(status.st_mode)
    return 0


def _by_format(
    stream: BinaryIO,
    name: str,
    wanted: Sequence[str],
    promptly: bool,
    room: float,
    limit: float,
    is_copy: bool,
) -> Iterator[Sheet]:
    size = int(min(max(room / _BLOCKS_IN_ROOM, _LEAST_BLOCK_BYTES), BLOCK_BYTES))
    head = os.read(stream.fileno(), 4) if promptly else stream.read(4)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head:
        raise CsvmError(f"{name} is UTF-16 or binary data. Save it as CSV UTF-8.")
    if head not in (PARQUET_START, *WORKBOOK_STARTS):
        yield from delimited.read_delimited(chunks(stream, size, promptly, head), name, wanted)
        return
    plain = isinstance(getattr(stream, "raw", None), io.FileIO) and not can_wait(stream)
    # Both formats keep their index at the end.
    with nullcontext(stream) if plain or is_copy else spooled(stream, name, size, head) as file:
        file.seek(0)
        limit = min(limit, available_memory())
        if head == PARQUET_START:
            yield from arrow.read_parquet(file, name, size, limit)
            return
        require_extra("tables", "python_calamine", "reading a workbook")
        if (need := memory_for(file)) > limit:
            raise CsvmError(
                f"{name} is a workbook, which is read whole, and would take about "
                f"{need / 1e6:,.0f} MB of memory. Save it as CSV, which is read a block at a time."
            )
        yield from read_workbook(file, name, wanted)

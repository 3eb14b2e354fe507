"""Table files, as rows like a data file's. Only this module and those below it need the extra."""

import io
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.extras import require_extra
from csvm.base.progress import stage
from csvm.files.arrival import can_wait, chunks
from csvm.files.streams import PARQUET_START, WORKBOOK_STARTS, input_name, reading
from csvm.files.table import Table
from csvm.rows import SparseRows
from csvm.tables.classes import Classes
from csvm.tables.encoder import Encoder
from csvm.tables.encoding import NUMBER, Encoding, Field
from csvm.tables.kinds import refuse_total
from csvm.tables.sheet import Sheet

if TYPE_CHECKING:
    from csvm.tables.fitting import Fitted, Roles

BLOCK_BYTES = 8 << 20


def read_training_table(
    path: str, roles: "Roles", with_ids: bool = False
) -> "tuple[Table, Fitted]":
    """The whole file, by an encoding that is fitted to it. Without a label, every row's is 1."""
    from csvm.tables.fitting import fit_encoding

    sheet, *more = sheets = list(_sheets(path, roles.names, "Reading", promptly=False))
    if more:
        from csvm.tables.readers.arrow import joined

        parts = zip(*(one.columns for one in sheets), strict=True)
        lines = np.concatenate([one.lines for one in sheets])
        sheet = replace(sheet, columns=[joined(list(cells)) for cells in parts], lines=lines)
    with sheet.naming_lines():
        fitted = fit_encoding(sheet, roles)
    labels = np.ones(len(sheet)) if fitted.labels is None else fitted.labels
    table = _table(sheet, fitted.encoding, fitted.rows, labels)
    if with_ids and (at := sheet.header.find(roles.id)) is not None:
        table.ids = sheet.columns[at].texts()
    return table, fitted


def read_table_blocks(
    path: str, encoding: Encoding, classes: Classes | None, promptly: bool = False
) -> Iterator[Table]:
    """New rows for a model, a block at a time. A label that is blank or absent is NaN."""
    wanted = [field.name for field in encoding.fields] + [encoding.id] * bool(encoding.id)
    encoder = None
    for sheet in _sheets(path, wanted, "Predicting", promptly):
        header = sheet.header
        if not encoder:
            label, id_at = header.find(encoding.label), header.find(encoding.id)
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


def column_names(path: str) -> list[str]:
    return next(_sheets(path, (), "Reading", promptly=False)).header.names


def _table(sheet: Sheet, encoding: Encoding, rows: SparseRows, labels: np.ndarray) -> Table:
    header = sheet.header
    return Table(
        header.source, rows, labels, np.full(len(sheet), -1), sheet.lines, header.unit, encoding
    )


def _sheets(path: str, wanted: Sequence[str], label: str, promptly: bool) -> Iterator[Sheet]:
    require_extra("tables", "pyarrow", "reading a table")
    name, count, done = input_name(path), 0, 0.0
    with reading(path) as stream, stage(label) as advance:
        status = os.fstat(stream.fileno())
        for sheet in _by_format(stream, name, wanted, promptly and can_wait(stream)):
            count += 1
            yield sheet
            if stat.S_ISREG(status.st_mode):
                earlier, done = done, os.lseek(stream.fileno(), 0, os.SEEK_CUR) / status.st_size
                advance(max(done - earlier, 0))
    if not count:
        raise CsvmError(f"{name}: the file has no rows")


def _by_format(
    stream: BinaryIO, name: str, wanted: Sequence[str], promptly: bool
) -> Iterator[Sheet]:
    from csvm.tables.readers import arrow, delimited

    head = os.read(stream.fileno(), 4) if promptly else stream.read(4)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head:
        raise CsvmError(f"{name} is UTF-16 or binary data. Save it as CSV UTF-8.")
    if head not in (PARQUET_START, *WORKBOOK_STARTS):
        yield from delimited.read_delimited(
            chunks(stream, BLOCK_BYTES, promptly, head), name, wanted
        )
        return
    if can_wait(stream) or not isinstance(getattr(stream, "raw", None), io.FileIO):
        stream = io.BytesIO(head + stream.read())  # Both formats keep their index at the end.
    stream.seek(0)
    if head != PARQUET_START:
        require_extra("tables", "python_calamine", "reading a workbook")
        from csvm.tables.readers.workbook import read_workbook

        yield from read_workbook(stream, name, wanted)
    else:
        yield from arrow.read_parquet(stream, name)

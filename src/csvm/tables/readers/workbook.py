"""Excel workbooks, through calamine."""

import os
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, CellError

from csvm.base.errors import CsvmError
from csvm.tables.sheet import HEADER_WITHIN, Header, Sheet, find_header, from_records
from csvm.tables.spelling import text_of

# The memory that reading takes, for each byte of an xlsx file's XML and of an xls file.
_PER_XML_BYTE, _PER_BINARY_BYTE = 5, 20


def memory_for(file: BinaryIO) -> int:
    """A workbook can only be read whole."""
    size = _PER_BINARY_BYTE * file.seek(0, os.SEEK_END)
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(file) as parts,
    ):
        size = _PER_XML_BYTE * sum(part.file_size for part in parts.infolist())
    file.seek(0)
    return size


def _text(cell: object) -> str:
    """An error such as #DIV/0! is written out, as it is in a CSV file."""
    return cell.value if isinstance(cell, CellError) else text_of(cell)


def read_workbook(file: BinaryIO, name: str, wanted: Sequence[str]) -> list[Sheet]:
    """The worksheet whose header has the `wanted` names, unless it has no rows."""
    found = []
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            book = CalamineWorkbook.from_filelike(file)
            for title in book.sheet_names:
                cells = book.get_sheet_by_name(title)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                if records := [list(map(_text, row)) for row in rows]:
                    found.append((*find_header(records[:HEADER_WITHIN], wanted), title, records))
    except CalamineError as error:
        raise CsvmError(f"can't read {name} as a workbook: {error}") from None
    if not found:
        return []
    merit, at, title, records = max(found, key=lambda one: one[0])
    header = Header(name, [cell.strip() for cell in records[at]], unit="row")
    header.positions(wanted)
    for other_merit, _, other, _ in found:
        if other_merit == merit and other != title:
            raise CsvmError(
                f"{name}: the sheets {title!r} and {other!r} both have the columns. "
                "Save the one to use by itself."
            )
    sheet = from_records(header, records[at + 1 :], list(range(at + 2, len(records) + 1)))
    return [sheet] if len(sheet) else []

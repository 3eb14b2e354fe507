"""CSV and its relatives, as the bytes arrive.

Arrow splits large pieces that are regular. Python's csv module takes the others: it answers a
single row sooner, and can say on which line a fault is.
"""

import codecs
import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import thread_map
from csvm.tables.readers import arrow
from csvm.tables.sheet import HEADER_WITHIN, Header, Sheet, find_header, from_records, needs_case

SEPARATORS = ",;\t|"
LONGEST_RECORD = 16 << 20
LEAST_FOR_ARROW = 16 << 10
PIECE_BYTES = 2 << 20
_COLUMNS_A_PIECE = 100  # Each column of each piece has a fixed cost, so wider pieces are larger.
_QUOTE, _LINE_END = ord('"'), ord("\n")

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_RECORD))


def read_delimited(chunks: Iterable[bytes], name: str, wanted: Sequence[str]) -> Iterator[Sheet]:
    """The records that each chunk completes. Lines end in a line feed alone.

    The header is the line that has the `wanted` names.
    """
    reader, waiting = None, b""
    for chunk in chain(chunks, [None]):
        at_end = chunk is None
        waiting += b"\n" * bool(waiting and waiting[-1] != _LINE_END) if chunk is None else chunk
        end = waiting.rfind(b"\n") + 1
        if not reader and (found := _open(waiting[:end], name, wanted, at_end)):
            reader, start = found
            waiting, end = waiting[start:], end - start
        if reader and end:
            sheets, used = reader.read(waiting[:end], at_end)
            waiting = waiting[used:]
            yield from filter(len, sheets)
        if len(waiting) > LONGEST_RECORD:
            raise CsvmError(
                f"{name}, line {reader.line if reader else 1}: the row is longer than "
                f"{LONGEST_RECORD >> 20} MiB. Is a quote left open?"
            )


def _decoded(text: bytes, name: str, line: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        line += text.count(b"\n", 0, error.start)
        raise CsvmError(f"{name}, line {line}: this is not UTF-8. Save it as CSV UTF-8.") from None


def _open(
    text: bytes, name: str, wanted: Sequence[str], at_end: bool
) -> tuple[_Reader, int] | None:
    """A reader and where its first row starts, or None if the header may be still to come."""
    mark = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)
    raw = [line + b"\n" for line in text[mark:].split(b"\n", HEADER_WITHIN)[:-1]]
    lines = [_decoded(line, name, number) for number, line in enumerate(raw, 1)]
    candidates = []
    for separator in SEPARATORS:
        reader, records, ends = (
            csv.reader(lines, delimiter=separator, skipinitialspace=True),
            [],
            [0],
        )
        with suppress(csv.Error):
            for record in islice(reader, HEADER_WITHIN):
                records.append(record)
                ends.append(reader.line_num)
        if records:
            merit, at = find_header(records, wanted)
            candidates.append((merit, separator, records[at], ends[at], ends[at + 1]))
    if not candidates:
        return None
    (matches, filled), separator, names, first, end = max(candidates, key=lambda one: one[0])
    title = not matches and filled < max(len(wanted), 2)
    unfinished = end == len(lines) and "".join(lines[first:end]).count('"') % 2
    if not filled or ((title or unfinished) and not at_end and len(lines) < HEADER_WITHIN):
        return None
    header = Header(
        name,
        [cell.strip() for cell in names],
        separator,
        exact=needs_case(wanted) and set(wanted) <= set(names),
    )
    header.positions(wanted)
    padded = separator + " " in lines[first]
    return _Reader(header, padded, end + 1), mark + sum(map(len, raw[:end]))


class _Reader:
    def __init__(self, header: Header, padded: bool, line: int) -> None:
        self.header, self.padded, self.line = header, padded, line

    def read(self, text: bytes, at_end: bool) -> tuple[list[Sheet], int]:
        """The whole records in some whole lines, and how many bytes they took."""
        records = self._regular_records(text) if len(text) >= LEAST_FOR_ARROW else None
        if records is None:
            sheet, used, self.line = self._by_record(text, self.line, at_end)
            return [sheet], used
        starts, lines = records
        size = max(PIECE_BYTES, PIECE_BYTES * len(self.header.names) // _COLUMNS_A_PIECE)
        cuts = np.unique(starts.searchsorted([*range(0, starts[-1], size), starts[-1]]))

        def split(at: int) -> Sheet:
            first, stop = cuts[at : at + 2]
            return self._at_once(memoryview(text)[starts[first] : starts[stop]], lines[first:stop])

        self.line = int(lines[-1])
        return thread_map(split, range(len(cuts) - 1)), int(starts[-1])

    def _regular_records(self, text: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """The offset and line at which each record, and the next, starts.

        Counting quotes tells which line ends are inside a cell, if quotes only enclose cells.
        """
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == _LINE_END)
        outside = np.arange(len(ends))
        if b'"' in text:
            quotes = np.flatnonzero(codes == _QUOTE)
            borders = np.zeros(256, bool)
            borders[[_QUOTE, _LINE_END, ord(self.header.separator)]] = True
            # Before the first byte is the last, which ends a line.
            if not (
                borders[codes[quotes[::2] - 1]].all() and borders[codes[quotes[1::2] + 1]].all()
            ):
                return None
            outside = np.flatnonzero(quotes.searchsorted(ends) % 2 == 0)
        if not len(outside):
            return None
        return np.append(0, ends[outside] + 1), self.line + np.append(0, outside + 1)

    def _at_once(self, text: memoryview, lines: np.ndarray) -> Sheet:
        header = self.header
        columns = arrow.split(text, header.separator, len(header.names), self.padded)
        if columns is None:
            return self._by_record(bytes(text), int(lines[0]), True)[0]
        return Sheet(header, columns, lines).without_empty_rows()

    def _by_record(self, text: bytes, line: int, at_end: bool) -> tuple[Sheet, int, int]:
        """The whole records, the bytes that they took, and the next one's line."""
        header = self.header
        lines = [one + "\n" for one in _decoded(text, header.source, line).split("\n")[:-1]]
        reader = csv.reader(
            lines, delimiter=header.separator, skipinitialspace=self.padded, strict=True
        )
        records, numbers, done, used = [], [], 0, len(text)
        try:
            for record in reader:
                records.append(record)
                numbers.append(line + done)
                done = reader.line_num
        except csv.Error as error:
            left_open = "end of data" in str(error)
            if at_end or not left_open:
                cause = "a quote is left open" if left_open else "text follows a closing quote"
                raise CsvmError(
                    f"{header.source}, line {line + done}: {cause}. "
                    "Within a quoted cell, write a quote twice."
                ) from None
            used -= len("".join(lines[done:]).encode())
        return from_records(header, records, numbers), used, line + done

"""Many cells at once, through PyArrow. Text stays text until csvm has decided its type."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
lazy from pyarrow.parquet import ParquetFile

from csvm.base.errors import CsvmError
from csvm.base.parallel import spans, thread_map
from csvm.tables.cells import FILLER, MICROSECONDS_A_DAY, Cells, Distinct, Parsed, Typed, Unreadable
from csvm.tables.encoding import DATE, NUMBER
from csvm.tables.sheet import Header, Sheet
from csvm.tables.spelling import GROUPED_ONCE, shown

_USUAL_BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?"]
_TRIED_FIRST = 64  # A cast that fails is slow, so it is tried on so many cells.
_LEAST_TOGETHER, _COLUMNS_TOGETHER, _MOST_ROWS_TOGETHER = 16, 64, 1 << 16
_NUMBER_START = re.compile(r"-?[\d.,]*([eE][+-]?\d+)?$")
_MOST_PARQUET_ROWS, _PARQUET_BUFFER, _USUAL_PAGE = 1 << 16, 64 << 10, 1 << 20

pa.enable_signal_handlers(False)


class Strings(Cells):
    def __init__(self, array: pa.ChunkedArray) -> None:
        self.array = array
        self._parsed: dict[str, Parsed | None] = {}

    def texts(self) -> list[str]:
        return self.array.to_numpy().tolist()

    def take(self, rows: np.ndarray) -> Strings:
        if len(rows) == 1:  # `take` would join the chunks first.
            return Strings(self.array.slice(rows[0], 1))
        return Strings(self.array.take(rows))

    @cached_property
    def distinct(self) -> Distinct:
        coded = self.array.dictionary_encode().combine_chunks()
        texts = coded.dictionary.to_numpy(zero_copy_only=False).tolist()
        return Distinct(texts, coded.indices.to_numpy())

    def text_bytes(self) -> int:
        return self.array.get_total_buffer_size()

    def empty(self) -> np.ndarray:
        return pc.equal(pc.binary_length(pc.utf8_trim(self.array, FILLER)), 0).to_numpy()

    @staticmethod
    def parse_together(columns: Sequence[Cells]) -> None:
        """In a wide table the calls would cost more than the cells do."""
        waiting = [one for one in columns if isinstance(one, Strings) and NUMBER not in one._parsed]
        if len(waiting) < _LEAST_TOGETHER or not 0 < len(waiting[0].array) <= _MOST_ROWS_TOGETHER:
            return

        def parse(span: slice) -> None:
            group = [one for one in waiting[span] if _NUMBER_START.match(one.array[0].as_py())]
            chunks = [chunk for one in group for chunk in one.array.chunks]
            if group and (parsed := _numbers(pa.chunked_array([pa.concat_arrays(chunks)]))):
                for one, values in zip(group, parsed.values.reshape(len(group), -1), strict=True):
                    one._parsed[NUMBER] = Parsed(values, parsed.convention)

        thread_map(parse, spans(len(waiting), _COLUMNS_TOGETHER))

    def parsed(self, kind: str) -> Parsed | None:
        if kind not in self._parsed:
            parse = {NUMBER: _numbers, DATE: _dates}.get(kind)
            possible = parse and parse(self.array[:_TRIED_FIRST]) is not None
            self._parsed[kind] = parse(self.array) if parse and possible else None
        return self._parsed[kind]


def _cast(array: Any, kind: Any) -> Any:
    blank = pc.is_in(array, pa.array(_USUAL_BLANKS))
    try:
        return (pc.if_else(blank, None, array) if pc.any(blank).as_py() else array).cast(kind)
    except pa.ArrowInvalid:
        return None


def _numbers(array: Any) -> Parsed | None:
    """Only plain numbers whose decimal mark is beyond doubt."""
    convention = int(_any_holds(array, ","))
    pointed = pc.replace_substring(array, ",", ".") if convention else array
    if (convention and _any_holds(array, ".")) or (numbers := _cast(pointed, "float64")) is None:
        return None
    values = numbers.to_numpy()
    if np.count_nonzero(np.isfinite(values)) != len(values) - numbers.null_count:
        return None
    if not _any_holds(pointed, "."):
        return Parsed(values)
    for part in (pointed[:_TRIED_FIRST], pointed):
        if not pc.all(
            pc.match_substring_regex(part, f"^({GROUPED_ONCE}|[^.]*)$"), min_count=0
        ).as_py():
            return Parsed(values, convention)
    return None


def _any_holds(array: Any, mark: str) -> bool:
    for chunk in array.chunks:
        if len(chunk):
            _, ends, text = chunk.buffers()
            start, stop = np.frombuffer(ends, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
            if mark.encode() in text[start:stop].to_pybytes():
                return True
    return False


def _dates(array: Any) -> Parsed | None:
    # Arrow also takes an hour without minutes, and the year 0.
    odd = pc.match_substring_regex(array[:_TRIED_FIRST], r"^0000|^.{13}$")
    moments = None if pc.any(odd).as_py() else _cast(array, pa.timestamp("us"))
    return None if moments is None else Parsed(_days(moments))


def _days(moments: Any) -> np.ndarray:
    return moments.cast("int64").to_numpy() / MICROSECONDS_A_DAY


def split(text: memoryview, separator: str, width: int, padded: bool) -> list[Cells] | None:
    """The columns of whole records, or None if one is not UTF-8 or has another `width`."""
    names = list(map(str, range(width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [Strings(pc.ascii_ltrim(one, " ") if padded else one) for one in table.columns]


def joined(parts: list[Cells]) -> Cells:
    """One column's cells, from several blocks."""
    if isinstance(parts[0], Unreadable):
        return parts[0]
    if isinstance(parts[0], Typed):
        values = [part.values for part in parts if isinstance(part, Typed)]
        return Typed(np.concatenate(values), str(parts[0].kind))
    chunks: list[Any] = []
    for part in parts:
        chunks += part.array.chunks if isinstance(part, Strings) else [part.texts()]
    return Strings(pa.chunked_array(chunks, pa.string()))


def cells_of(array: Any, name: str) -> Cells:
    """A typed column. Whole numbers become text, which keeps every digit of an id."""
    kind = array.type
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale):
        if kind != pa.float64():  # 0.1 is then 0.1 in any precision, as it is in a CSV file.
            array = array.cast("string").cast("float64")
        return Typed(array.to_numpy(), NUMBER)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return Typed(_days(moments), DATE)
    try:
        return Strings(array.cast("string").fill_null(""))
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return Unreadable(f"column {shown(name)} holds {kind}, not one value a row. Use --ignore.")


def _page_bytes(group: Any) -> int:
    sizes = (group.column(at).total_uncompressed_size for at in range(group.num_columns))
    return sum(min(size, _USUAL_PAGE) for size in sizes)


def read_parquet(file: BinaryIO, name: str, block_bytes: int, limit: float) -> Iterator[Sheet]:
    try:
        # Without a buffer, each group of rows is read whole, and it may be all of the file.
        parquet, first = ParquetFile(file, buffer_size=_PARQUET_BUFFER, pre_buffer=False), 1
        names = parquet.schema_arrow.names
        # pandas stores its index under such a name.
        header = Header(
            name, [one for one in names if not one.startswith("__index_level_")], unit="row"
        )
        kept = set(header.names)
        about = parquet.metadata
        groups = list(map(about.row_group, range(about.num_row_groups)))
        stored = sum(group.total_byte_size for group in groups)
        if stored > limit and (need := max(map(_page_bytes, groups))) > limit:
            raise CsvmError(
                f"{name} is read a page of every column at a time, which would take about "
                f"{need / 1e6:,.0f} MB of memory. Save it with smaller row groups, or as CSV."
            )
        row_bytes = max(stored // max(about.num_rows, 1), 8 * len(names), 1)
        count = min(block_bytes // row_bytes + 1, _MOST_PARQUET_ROWS)
        for batch in parquet.iter_batches(count, use_threads=False):
            batch.validate(full=True)
            pairs = zip(pa.Table.from_batches([batch]).columns, names, strict=True)
            columns = [cells_of(array, one) for array, one in pairs if one in kept]
            rows = np.arange(first, first := first + len(batch))
            if len(sheet := Sheet(header, columns, rows).without_empty_rows()):
                yield sheet
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = "".join(filter(str.isprintable, str(error).partition("\n")[0]))
        raise CsvmError(f"can't read {name} as Parquet: {cause}") from None

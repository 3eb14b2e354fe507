"""Lines of numbers, as text models and range files hold them, read by the data scanner."""

import io
from collections.abc import Iterator
from itertools import batched, chain, islice
from typing import BinaryIO

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import local_jobs, thread_map
from csvm.files.data import PIECE_BYTES
from csvm.files.faults import quoted
from csvm.files.table import scan_text
from csvm.loops.scanner import COLON, LF, SPACE, TAB
from csvm.rows import SparseRows, stack_sparse

_PIECES_A_JOB = 8


class NumberLines:
    """A seekable stream's text, taken from the top. Each refusal names the file and the line.

    It is read twice, first for its size, so that neither it nor its numbers are held twice.
    """

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name, self.line = name, 0  # `line` is the last one taken, from 1.
        start, lines, ending = stream.tell(), 0, b""
        self._last_line = 0  # That is not blank.
        for piece in _pieces(stream):
            lines += piece.count(b"\n")
            if filled := len(piece.rstrip(b" \t\n")):
                self._last_line = lines + 1 - piece.count(b"\n", filled)
            ending = ending[-2:] + piece
        # The originals end each line of a model's body with a space. Nothing else shows a cut.
        if not ending.endswith((b"\n", b" ")) and ending.rpartition(b"\n")[0].endswith(b" "):
            cause = "the file is cut short. If its last line is whole, add a line break"
            raise self.fault(cause, lines + 1)
        self._size = stream.tell() - start
        stream.seek(start)
        self._waiting = (it if it.endswith(b"\n") else it + b"\n" for it in _pieces(stream))
        self._piece = io.BytesIO()

    def fault(self, cause: str, line: int | None = None) -> CsvmError:
        return CsvmError(f"{self.name}, line {line or self.line}: {cause}")

    def take(self) -> bytes:
        """The next line."""
        self.line += 1
        while not (text := self._piece.readline()):
            if not (piece := next(self._waiting, b"")):
                raise self.fault("the file is cut short")
            self._piece = io.BytesIO(piece)
        return text

    def put_back(self, text: bytes) -> None:
        """Have the last line taken again, as `text`."""
        self._piece, self.line = io.BytesIO(text + self._piece.read()), self.line - 1

    def words(self) -> list[str]:
        """The next line's."""
        return words_of(self.take())

    def numbers(self, words: list[str], count: int, line: int | None = None) -> np.ndarray:
        """Words of the given line, or of the last one, as `count` numbers."""
        text = " ".join(words).encode("latin-1") + b"\n"
        return self._table(text, count, False, line or self.line)[0].ravel()

    def all_numbers(self) -> np.ndarray:
        """Those of the remaining lines, which may be of any length."""
        return np.concatenate([part for part, _ in self._tables(None, False)])

    def rest(self, count: int, entries: bool = False) -> tuple[np.ndarray, SparseRows]:
        """Each remaining line's `count` numbers, and the index:value `entries` that follow.

        The numbers lie column by column, which is how voting reads a model's coefficients.
        """
        rows = min(max(self._last_line - self.line, 0), self._size // count)
        numbers, vectors, filled = np.empty((rows, count), order="F"), [], 0
        for part, sparse in self._tables(count, entries):
            numbers[filled : filled + len(part)] = part
            filled += len(part)
            vectors.append(sparse)
        return numbers[:filled], stack_sparse(vectors)

    def _tables(self, count: int | None, entries: bool) -> Iterator[tuple[np.ndarray, SparseRows]]:
        for batch in batched(self._remaining(), _PIECES_A_JOB * local_jobs(), strict=False):
            yield from thread_map(lambda its: self._table(its[0], count, entries, its[1]), batch)

    def _remaining(self) -> Iterator[tuple[bytes, int]]:
        """At least one piece, each with the number of its first line. Blank last lines are left."""
        for piece in chain([self._piece.read()], self._waiting):
            wanted, lines = max(self._last_line - self.line, 0), piece.count(b"\n")
            if lines > wanted:
                piece, lines = b"".join(islice(io.BytesIO(piece), wanted)), wanted
            yield piece, self.line + 1
            self.line += lines

    def _table(
        self, piece: bytes, count: int | None, entries: bool, first_line: int
    ) -> tuple[np.ndarray, SparseRows]:
        text, origins = _one_number_a_line(piece)
        table = scan_text(text)
        if fault := table.fault:
            words = text.tobytes().splitlines()[fault[0]].decode("latin-1").split() or [""]
            cause = fault[1] if len(words) > 1 else f"{quoted(words[0])} is not a finite number"
            raise self.fault(cause, first_line + origins[min(fault[0], len(origins) - 1)])
        lines = origins[np.minimum(table.lines, len(origins) - 1)]
        found = np.bincount(lines, minlength=piece.count(b"\n"))
        if count is None:
            count, found = 1, np.ones(len(lines), np.int64)
        for line in np.flatnonzero(found != count)[:1]:
            raise self.fault(f"expected {count} numbers, found {found[line]}", first_line + line)
        rows = table.rows
        misplaced = np.diff(rows.starts) > 0
        if entries:
            misplaced[count - 1 :: count] = False
        for number in np.flatnonzero(misplaced | (table.qids >= 0))[:1]:
            raise self.fault("an index:value pair is out of place", first_line + lines[number])
        starts = rows.starts[:: max(count, 1)].copy()
        numbers = table.labels.reshape(len(found), count)
        return numbers, SparseRows(starts, rows.indices, rows.values, rows.width)


def words_of(text: bytes) -> list[str]:
    return [word.decode("latin-1") for word in text.split()]


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    """Runs of whole lines, with any kind of line break as a line feed."""
    while piece := stream.read(PIECE_BYTES) + stream.readline():
        yield piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in piece else piece


def _one_number_a_line(piece: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Break before each word that has no colon, so that the scanner takes it for a row's label.

    Also returns the line of `piece` that each new line comes from.
    """
    text = np.frombuffer(piece, np.uint8).copy()
    blanks = np.flatnonzero((text == SPACE) | (text == TAB) | (text == LF))
    breaking = text[np.minimum(blanks + 1, len(text) - 1)] > SPACE
    breaking[np.searchsorted(blanks, np.flatnonzero(text == COLON)) - 1] = False
    breaks = blanks[breaking | (text[blanks] == LF)]
    origins = np.append(0, np.cumsum(text[breaks] == LF)[:-1])
    text[breaks] = LF
    return text, origins

"""Lines of numbers, as text models and range files hold them, read by the data scanner."""

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import thread_map
from csvm.files.data import PIECE_BYTES
from csvm.files.faults import quoted
from csvm.files.table import scan_text
from csvm.loops.scanner import COLON, LF, SPACE, TAB
from csvm.rows import SparseRows, stack_sparse


class NumberLines:
    """A file's text, taken from the top. Each refusal names the file and the line."""

    def __init__(self, content: bytes, name: str) -> None:
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self.name, self.at, self.line = name, 0, 0  # `line` is the last one taken, from 1.
        if not content.endswith(b"\n"):
            # The originals end each line of a model's body with a space. Nothing else shows a cut.
            if content.rpartition(b"\n")[0].endswith(b" ") and not content.endswith(b" "):
                cause = "the file is cut short. If its last line is whole, add a line break"
                raise self.fault(cause, content.count(b"\n") + 1)
            content += b"\n"
        self.content = content

    def fault(self, cause: str, line: int | None = None) -> CsvmError:
        return CsvmError(f"{self.name}, line {line or self.line}: {cause}")

    def words(self) -> list[str]:
        """The next line."""
        start, self.at = self.at, self.content.find(b"\n", self.at) + 1
        self.line += 1
        if not self.at:
            raise self.fault("the file is cut short")
        return [word.decode("latin-1") for word in self.content[start : self.at].split()]

    def numbers(self, words: list[str], count: int, line: int | None = None) -> np.ndarray:
        """Words of the given line, or of the last one, as `count` numbers."""
        text = " ".join(words).encode("latin-1") + b"\n"
        return self._table(text, count, False, line or self.line)[0].ravel()

    def rest(self, count: int | None, entries: bool = False) -> tuple[np.ndarray, SparseRows]:
        """Each remaining line's `count` numbers, and the index:value `entries` that follow.

        With no `count`, lines hold any number of numbers, and each becomes a row.
        """
        pieces: list[tuple[slice, int]] = []
        end = len(self.content)
        while end > self.at and self.content[end - 1] in b" \t\n":
            end -= 1
        end = self.content.find(b"\n", end) + 1 if end > self.at else end
        while self.at < end or not pieces:
            stop = self.content.find(b"\n", self.at + PIECE_BYTES, end) + 1 or end
            pieces.append((slice(self.at, stop), self.line + 1))
            self.at, self.line = stop, self.line + self.content.count(b"\n", self.at, stop)
        parts = thread_map(
            lambda piece: self._table(self.content[piece[0]], count, entries, piece[1]), pieces
        )
        return np.concatenate([part[0] for part in parts]), stack_sparse([p[1] for p in parts])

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

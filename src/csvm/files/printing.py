"""Writing rows as LIBSVM text."""

from collections.abc import Callable
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from csvm import loops
from csvm.base.parallel import job_count, spans, thread_map
from csvm.loops.printer import UNDECIDED
from csvm.loops.scanner import EXACT_POWERS
from csvm.rows import SparseRows, starts_from

ENTRY_BYTES = 28  # At most, as in "2147483647:-1.2345678e-100 ".
_PIECE_BYTES = 2 << 20
_POWERS = np.array([float(10**exponent) for exponent in range(EXACT_POWERS + 1)])

_loops = loops.load("printer")


class RowPrinter:
    """Prints column c as "names[c]:value ", to at most 8 `digits`, and leaves out zeros.

    A row that stores nothing for a column gets its value in `absent`.
    """

    def __init__(self, names: np.ndarray, digits: int, absent: np.ndarray | None = None) -> None:
        self.names, self.digits = names, digits
        self._absent, self._starts = np.zeros(0, np.uint8), np.zeros(len(names) + 1, np.int64)
        if absent is not None:  # Printed once, and then copied into each row.
            columns = np.arange(len(names), dtype=np.int32)
            row = SparseRows(np.array([0, len(names)]), columns, absent, len(names))
            text = self.text(b"\n", row)[1:-1]
            ends = np.append(0, np.flatnonzero(text == ord(" ")) + 1)
            self._absent, self._starts = text.copy(), ends[starts_from(absent != 0)]

    def sizes(self, rows: SparseRows) -> np.ndarray:
        """The most bytes that each row can take, apart from its head."""
        return ENTRY_BYTES * np.diff(rows.starts) + len(self._absent) + 1

    def text(self, heads: bytes, rows: SparseRows) -> np.ndarray:
        """The rows' lines. `heads` has a line for each, with what comes before its entries."""
        mantissas, exponents = np.empty((2, len(rows.values)), np.int64)
        _loops.round_decimal(rows.values, self.digits, _POWERS, mantissas, exponents)
        for entry in np.flatnonzero(exponents == UNDECIDED):
            mantissa, exponent = f"{rows.values[entry]:.{self.digits - 1}e}".split("e")
            mantissas[entry], exponents[entry] = int(mantissa.replace(".", "")), int(exponent)
        out = np.empty(len(heads) + self.sizes(rows).sum(), np.uint8)
        length = _loops.print_rows(
            np.frombuffer(heads, np.uint8), rows.starts, rows.indices, mantissas, exponents,
            self.digits, self.names, self._absent, self._starts, out,
        )  # fmt: skip
        return out[:length]


def write_pieces(
    stream: BinaryIO, sizes: np.ndarray, text_of: Callable[[slice], np.ndarray]
) -> None:
    """Write the text of every row, made on all cores a few megabytes at a time."""
    cuts = [0, *(np.flatnonzero(np.diff(sizes.cumsum() // _PIECE_BYTES)) + 1).tolist(), len(sizes)]
    pieces = [slice(*ends) for ends in pairwise(cuts)]
    for batch in spans(len(pieces), 4 * job_count()):
        for text in thread_map(text_of, pieces[batch]):
            stream.write(text.data)


def exact_lines(table: np.ndarray, end: bytes = b"\n") -> bytes:
    """A line for each row of numbers, with the 17 digits that read back exactly."""
    line = b" ".join([b"%.17g"] * table.shape[1]) + end
    return line * len(table) % tuple(table.ravel().tolist())

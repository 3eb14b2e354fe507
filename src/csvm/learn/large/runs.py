"""An external sort of rows: runs in a scratch file, from which a range of keys is gathered."""

from typing import NamedTuple

import numpy as np

from csvm.base.blocks.scratch import Scratch
from csvm.rows import SparseRows, starts_from


class _Run(NamedTuple):
    rows: int
    places: tuple[int, ...]  # Of its records, indices and values.
    ones: bool  # Whether every value is 1, and so not written.


class Runs:
    """Each row has a record of `fields` numbers, of which the first is its key."""

    def __init__(self, fields: int) -> None:
        self.rows = self.width = 0
        self._fields, self._scratch = fields + 1, Scratch()  # The last is the row's length.
        self._runs: list[_Run] = []
        self._cuts = np.zeros((0, 0, 2), np.int64)  # (runs, edges): rows and entries before each.

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, rows: SparseRows, records: np.ndarray) -> None:
        order = np.argsort(records[:, 0])
        records = np.column_stack([records, np.diff(rows.starts)]).take(order, axis=0)
        rows = rows.astype(np.float64)[order]
        ones = bool((rows.values[:64] == 1).all() and (rows.values == 1).all())
        arrays = records, rows.indices, rows.values[: 0 if ones else None]
        self._runs.append(_Run(len(rows), tuple(map(self._scratch.write, arrays)), ones))
        self.rows, self.width = self.rows + len(rows), max(self.width, rows.width)

    def cut(self, edges: np.ndarray) -> np.ndarray:
        """Set the keys that `gather` starts and stops at. Returns the rows between each pair."""
        self._cuts = np.empty((len(self), len(edges), 2), np.int64)
        for run, cuts in zip(self._runs, self._cuts, strict=True):
            records = self._records(run)
            cuts[:, 0] = np.searchsorted(records[:, 0], edges)
            cuts[:, 1] = starts_from(records[:, -1].astype(np.int64))[cuts[:, 0]]
        return np.diff(self._cuts[:, :, 0].sum(axis=0))

    def gather(self, first: int, stop: int, by: int = 0) -> tuple[SparseRows, np.ndarray]:
        """The rows between two edges and their records, in order of the field `by`."""
        return self._read(self._runs, self._cuts[:, first], self._cuts[:, stop], by)

    def run(self, number: int, by: int) -> tuple[SparseRows, np.ndarray]:
        """Likewise, the rows of one call of `add`, if the edges take in every key."""
        cuts = self._cuts[number : number + 1]
        return self._read(self._runs[number : number + 1], cuts[:, 0], cuts[:, -1], by)

    def _records(self, run: _Run) -> np.ndarray:
        return self._scratch.read(run.places[0], np.empty((run.rows, self._fields)))

    def _read(
        self, runs: list[_Run], firsts: np.ndarray, stops: np.ndarray, by: int
    ) -> tuple[SparseRows, np.ndarray]:
        count, size = (stops - firsts).sum(axis=0)
        records = np.empty((count, self._fields))
        indices, values = np.empty(size, np.int32), np.empty(size)
        read, row, entry = self._scratch.read, 0, 0
        for run, first, (rows, entries) in zip(
            runs, firsts.tolist(), (stops - firsts).tolist(), strict=True
        ):
            read(run.places[0] + 8 * self._fields * first[0], records[row : row + rows])
            read(run.places[1] + 4 * first[1], indices[entry : entry + entries])
            if run.ones:
                values[entry : entry + entries] = 1
            else:
                read(run.places[2] + 8 * first[1], values[entry : entry + entries])
            row, entry = row + rows, entry + entries
        starts, order = starts_from(records[:, -1].astype(np.int64)), np.argsort(records[:, by])
        gathered = SparseRows(starts, indices, values, self.width)
        return gathered[order], records.take(order, axis=0)[:, :-1]

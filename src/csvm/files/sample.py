"""What can be known of a file's rows in bounded memory, as its blocks pass by."""

import numpy as np

from csvm.files.table import Table, joined_tables
from csvm.tables.summaries import scattered

SAMPLED_VALUES = 1 << 20
MOST_DISTINCT = 1 << 18


class RowSample:
    """All the rows if they fit in `SAMPLED_VALUES`, or else a random sample that does.

    A row counts as its non-zero values and `per_row` more. How the file was cut does not matter.
    """

    def __init__(self, per_row: int = 0) -> None:
        self.seen, self._per_row = 0, per_row + 3
        self._parts: list[Table] = []
        self._size, self._cut = 0, 1.0

    def add(self, table: Table) -> None:
        self.seen += len(table)
        if self._cut < 1:
            table = table[np.flatnonzero(scattered(table.lines) < self._cut)]
        self._parts.append(table)
        self._size += len(table.rows.values) + self._per_row * len(table)
        if self._size > 1.5 * SAMPLED_VALUES:
            self._thin()

    def table(self) -> Table:
        """In file order."""
        self._thin()
        return joined_tables(self._parts)

    def _thin(self) -> None:
        keys = [scattered(part.lines) for part in self._parts]
        sizes = np.concatenate([np.diff(part.rows.starts) + self._per_row for part in self._parts])
        order = (every := np.concatenate(keys)).argsort()
        totals = sizes[order].cumsum()
        if (count := max(int(totals.searchsorted(SAMPLED_VALUES, "right")), 1)) < len(order):
            self._cut, self._size = every[order[count]], totals[count - 1]
            pairs = zip(self._parts, keys, strict=True)
            self._parts = [
                joined_tables([one[np.flatnonzero(key < self._cut)] for one, key in pairs])
            ]


class NumberCounts:
    """Each distinct number with its count. Past `MOST_DISTINCT`, a sample of them by their hash."""

    def __init__(self) -> None:
        self.values, self.counts = np.zeros(0), np.zeros(0, np.int64)
        self.least, self.most, self.share = np.inf, -np.inf, 1.0

    def add(self, numbers: np.ndarray) -> None:
        """They are float64 or int64."""
        if not len(numbers):
            return
        self.least, self.most = min(self.least, numbers.min()), max(self.most, numbers.max())
        values, counts = np.unique(numbers[self._in_sample(numbers)], return_counts=True)
        known = self.values.astype(numbers.dtype, copy=False)
        places = known.searchsorted(values)
        fresh = places == known.searchsorted(values, "right")
        self.counts[places[~fresh]] += counts[~fresh]
        self.values = np.insert(known, places[fresh], values[fresh])
        self.counts = np.insert(self.counts, places[fresh], counts[fresh])
        while len(self.values) > MOST_DISTINCT:
            self.share /= 2
            kept = self._in_sample(self.values)
            self.values, self.counts = self.values[kept], self.counts[kept]

    def _in_sample(self, numbers: np.ndarray) -> np.ndarray | slice:
        return slice(None) if self.share == 1 else scattered(numbers.view(np.int64)) < self.share

    def distinct(self) -> int:
        return round(len(self.values) / self.share)

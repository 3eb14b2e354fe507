"""Codes for a missing value, such as -9999, which are marks and not magnitudes."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require_array

_MOST_CODES = 3  # At each end of a column. Surveys have several: refused, unknown, not asked.


@dataclass(eq=False)
class Marks(Stored):
    """A marked value becomes its column's median, and sets an indicator in a further column."""

    columns: np.ndarray  # int64 (marks,)
    limits: np.ndarray  # float64 (marks,): values from here on are marked,
    signs: np.ndarray  # float64 (marks,): upwards if this is 1, and downwards if -1
    medians: np.ndarray  # float64 (marks,)

    @classmethod
    def fit(cls, sample: np.ndarray) -> Marks:
        """Repeated values that lie farther from a column's others than those do from each other."""
        ordered = np.divide(sample.T, 4, order="C")  # No overflow.
        ordered.sort(axis=1)
        gaps = np.diff(ordered, axis=1)
        wide = 4 * gaps.max(axis=1, initial=0) > ordered[:, -1] - ordered[:, 0]
        found = [
            (column, *mark)
            for column in np.flatnonzero(wide & (np.count_nonzero(gaps, axis=1) > 2)).tolist()
            for mark in _marks_of(ordered[column])
        ]
        columns, limits, signs, medians = np.array(found).reshape(-1, 4).T.copy()
        return cls(columns.astype(np.int64), 4 * limits, signs, 4 * medians)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, columns + marks), from a float64 matrix that is left as it is."""
        if not len(self.columns):
            return matrix
        marked = matrix[:, self.columns] * self.signs >= self.limits * self.signs
        matrix = np.ascontiguousarray(np.hstack([matrix, marked]))
        rows, marks = np.nonzero(marked)
        matrix[rows, self.columns[marks]] = self.medians[marks]
        return matrix

    def check(self, width: int) -> int:
        require_array(self.columns, np.int64, None, below=width)
        for array in (self.limits, self.signs, self.medians):
            require_array(array, np.float64, len(self.columns))
        return width + len(self.columns)


def _marks_of(ordered: np.ndarray) -> list[tuple[float, float, float]]:
    """The limit, sign and median for each end of a sorted column that has codes."""
    values, counts = np.unique(ordered, return_counts=True)
    if counts[0] == counts[-1] == 1:
        return []
    last = len(values) - 1
    trims = [(low, high) for low in range(_MOST_CODES + 1) for high in range(_MOST_CODES + 1)]
    for low, high in sorted(trims[1:], key=lambda trim: -sum(trim)):
        if low + 2 > last - high:
            continue
        span = values[last - high] - values[low]
        ends = [(low - 1, low, -1.0)] * bool(low) + [(-high, -high - 1, 1.0)] * bool(high)
        if all(abs(values[code] - values[edge]) > 2 * span for code, edge, _ in ends):
            first, stop = counts[:low].sum(), counts[: last - high + 1].sum()
            median = ordered[(first + stop) // 2]
            return [((values[code] + values[edge]) / 2, sign, median) for code, edge, sign in ends]
    return []

"""svm-scale's arithmetic: each feature's range, mapped linearly onto common limits."""

from dataclasses import dataclass, field

import numpy as np

from csvm.base.errors import RowError
from csvm.features.columns import Columns
from csvm.rows import SparseRows


@dataclass(eq=False)
class Ranges:
    """Column c is the feature indices[c], and goes from (minima[c], maxima[c]) to `limits`."""

    limits: tuple[float, float]
    indices: np.ndarray  # int32, ascending
    minima: np.ndarray
    maxima: np.ndarray

    @classmethod
    def of_labels(cls, limits: tuple[float, float], least: float, most: float) -> Ranges:
        return cls(limits, np.zeros(1, np.int32), np.array([least]), np.array([most]))

    def varying(self) -> Ranges:
        kept = self.minima != self.maxima
        return Ranges(self.limits, self.indices[kept], self.minima[kept], self.maxima[kept])

    def scale(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Every operation is in svm-scale's order, since the last bit can change a digit."""
        (lower, upper), least, most = self.limits, self.minima[columns], self.maxima[columns]
        with np.errstate(all="ignore"):
            spans = most - least
            scaled = lower + (upper - lower) * (values - least) / spans
        scaled[np.isinf(spans)] = np.nan
        scaled[values == most] = upper
        scaled[values == least] = lower
        return scaled

    def scale_rows(self, rows: SparseRows) -> SparseRows:
        """The stored entries of rows whose indices are this object's columns."""
        scaled = self.scale(rows.values, rows.indices.astype(np.intp))
        for entry in np.flatnonzero(~np.isfinite(scaled))[:1]:
            index = self.indices[rows.indices[entry]]
            raise RowError(rows.row_of_entry(entry), f"scaling feature {index} overflows")
        return rows.with_values(scaled)

    def scale_labels(self, labels: np.ndarray) -> np.ndarray:
        scaled = self.scale(labels, np.zeros(len(labels), np.intp))
        for row in np.flatnonzero(~np.isfinite(scaled))[:1]:
            raise RowError(row, f"the label {labels[row]:g} has no finite scaled value")
        return scaled


@dataclass(eq=False)
class Extremes:
    """The least and greatest stored value of each feature, gathered block by block."""

    rows: int = 0
    indices: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    minima: np.ndarray = field(default_factory=lambda: np.zeros(0))
    maxima: np.ndarray = field(default_factory=lambda: np.zeros(0))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def add(self, rows: SparseRows) -> None:
        self.rows += len(rows)
        positions, unknown = Columns(self.indices).positions(rows.indices)
        if unknown:
            fresh = Columns.fit(rows.keep_entries(positions < 0)).used
            places = np.searchsorted(self.indices, fresh)
            self.indices = np.insert(self.indices, places, fresh)
            self.minima = np.insert(self.minima, places, np.inf)
            self.maxima = np.insert(self.maxima, places, -np.inf)
            self.counts = np.insert(self.counts, places, 0)
            positions, _ = Columns(self.indices).positions(rows.indices)
        columns = positions.astype(np.intp)
        np.minimum.at(self.minima, columns, rows.values)
        np.maximum.at(self.maxima, columns, rows.values)
        self.counts += np.bincount(columns, minlength=len(self.counts))

    def with_absent_zeros(self) -> tuple[np.ndarray, np.ndarray]:
        """The minima and maxima, given that a row which lacks a feature holds 0 there."""
        gaps = self.counts < self.rows
        minima = np.where(gaps, np.minimum(self.minima, 0), self.minima)
        maxima = np.where(gaps, np.maximum(self.maxima, 0), self.maxima)
        return minima, maxima

    def ranges(self, limits: tuple[float, float]) -> Ranges:
        """The features that vary."""
        return Ranges(limits, self.indices, *self.with_absent_zeros()).varying()

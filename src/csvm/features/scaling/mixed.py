"""Columns that are often non-zero are scaled and held densely, and the rare ones stay sparse.

A clean table has no rare columns, and text has no dense ones.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from csvm.base.memory import require_memory
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import Stored, require
from csvm.features.columns import Columns
from csvm.features.scaling.dense import SAMPLE_ROWS, DenseScaling, sample_size
from csvm.features.scaling.marks import Marks
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.scaling.trend import Trend
from csvm.features.step import rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows

USUAL_WIDTH = 128  # So many dense columns are always affordable,
_FILL = 4  # and more if they take at most this many times a row's entries.
_RAREST = 0.002  # A column in a smaller share of the rows says too little about distances.


class MixedRows(NamedTuple):
    dense: DenseRows  # float32
    rare: SparseRows  # float32
    trend: np.ndarray | float = 0.0  # For each row, what `Trend` adds to its score.


@dataclass(eq=False)
class MixedScaling(Stored):
    columns: Columns  # The dense ones.
    marks: Marks
    dense: DenseScaling  # Of the marks' output.
    rare: SparseScaling | None
    trend: Trend | None = None

    @classmethod
    def fit(
        cls,
        rows: Rows,
        chosen: np.ndarray,
        weights: np.ndarray,
        targets: np.ndarray | None,
        used: Columns | None = None,
        share: float = 1.0,
    ) -> tuple[MixedScaling, MixedRows]:
        """The scaling of the `chosen` raw rows, which are in random order, and those rows.

        `weights` are theirs, and so are a regression's standardised `targets`. If the rows are
        only a `share` of all that will be trained on, `used` gives the columns of all.
        """
        used = used or Columns.fit(rows)
        dense, is_text = _dense_columns(used.apply(rows[chosen[:SAMPLE_ROWS]]))
        columns, rare_columns = Columns(used.used[dense]), Columns(used.used[~dense])
        require_memory(4 * len(chosen) * len(columns), "the scaled rows", "Use --liblinear.")
        marks, scaling, trend, scaled = _fit_dense(rows, chosen, columns, weights, targets)
        rare, rare_rows = None, SparseRows.empty(len(chosen), np.float32)
        # Some columns may be in rows of no weight alone.
        if len(rare_columns) and (part := rare_columns.apply(rows).to_sparse()[chosen]).values.size:
            normalise = targets is None and (is_text or not len(columns))
            rare, rare_rows = SparseScaling.fit(part, _first_columns(part.width), normalise, share)
            rare = replace(rare, columns=rare_columns)
            if rare.gain > 1 and len(columns):  # Seldom present is no reason to be large.
                rare_rows.values /= np.float32(rare.gain)
                rare = replace(rare, gain=1.0)
        return cls(columns, marks, scaling, rare, trend), MixedRows(scaled, rare_rows)

    def apply(self, rows: Rows) -> MixedRows:
        rare = self.rare.apply(rows) if self.rare else SparseRows.empty(len(rows), np.float32)
        if not len(self.columns):
            return MixedRows(_no_columns(len(rows)), rare)
        matrix = self.marks.apply(self.columns.to_array(rows, np.float64))
        matrix, trend = self.trend.apply(matrix) if self.trend else (matrix, 0.0)
        return MixedRows(self.dense.apply(DenseRows(matrix)), rare, trend)

    def check(self, width: int) -> tuple[int, int]:
        """The dense and the rare width."""
        marked = self.marks.check(self.columns.check(width))
        require(self.dense.check(marked) == marked, "its arrays disagree in shape")
        if self.trend:
            self.trend.check(marked)
        return marked, self.rare.check(width) if self.rare else 0


def _fit_dense(
    rows: Rows,
    chosen: np.ndarray,
    columns: Columns,
    weights: np.ndarray,
    targets: np.ndarray | None,
) -> tuple[Marks, DenseScaling, Trend | None, DenseRows]:
    """The parts for the dense columns, and the chosen rows after them."""
    size = sample_size(len(columns))
    sample = columns.to_array(rows[chosen[:size]], np.float64)
    marks = Marks.fit(sample)
    sample = marks.apply(sample)
    every, trend = _first_columns(sample.shape[1]), None
    blocks = spans(len(chosen), rows_per_block(4 * len(every))) if len(every) else []

    def matrix(numbers: np.ndarray) -> np.ndarray:
        return marks.apply(columns.to_array(rows[numbers], np.float64))

    # The scaling looks past its sample only for extremes, so these stand in for the other rows.
    ordered, unseen = np.sort(chosen), blocks if size < len(chosen) else []
    ends = thread_map(lambda block: _extremes(matrix(ordered[block])), unseen)
    seen = DenseRows(np.vstack([sample, *ends]))
    if targets is not None:
        targets, totals = targets[:size], np.cumsum(weights[:size], dtype=float)
        drawn = totals.searchsorted((np.arange(len(totals)) + 0.5) / len(totals) * totals[-1])
        trend = Trend.fit(sample[drawn], targets[drawn], _extremes(seen.values))
    scaling = DenseScaling.fit(seen, np.arange(len(seen)), every, True, targets)
    scaling = scaling.straightened(_extremes(seen.values))
    scaled = np.empty((len(chosen), len(every)), np.float32)

    def scale(block: slice) -> None:
        scaled[block] = scaling.apply(DenseRows(matrix(chosen[block]))).values

    thread_map(scale, blocks)
    return marks, scaling, trend, DenseRows(scaled)


def _first_columns(count: int) -> Columns:
    return Columns(np.arange(count, dtype=np.int32))


def _no_columns(rows: int) -> DenseRows:
    return DenseRows(np.zeros((rows, 0), np.float32))


def _extremes(matrix: np.ndarray) -> np.ndarray:
    return np.stack([matrix.min(axis=0), matrix.max(axis=0)])


def _dense_columns(sample: Rows) -> tuple[np.ndarray, bool]:
    """Which columns of some renumbered rows to hold densely, and whether the rows are text."""
    if sample.width <= USUAL_WIDTH:
        return np.ones(sample.width, bool), False
    sample = sample.to_sparse()
    counts, lengths = np.bincount(sample.indices, minlength=sample.width), np.diff(sample.starts)
    short, usual, long = np.sort(lengths)[np.arange(1, 4) * len(lengths) // 4]
    dense = np.zeros(sample.width, bool)
    frequent = np.flatnonzero(counts > _RAREST * len(sample))
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    most = max(USUAL_WIDTH, _FILL * int(lengths.mean()))
    dense[frequent[:most]] = True
    # Unlike one-hot fields, documents differ in length, and the common words are a small part.
    if 5 * (long - short) <= usual or 4 * counts[dense].sum() > 3 * min(
        len(sample.values), long * len(sample)
    ):
        return dense, False
    dense &= 2 * counts > len(sample)
    dense[dense] = _are_numbers(sample, Columns(np.flatnonzero(dense).astype(np.int32)), lengths)
    return dense, True


def _are_numbers(sample: SparseRows, common: Columns, lengths: np.ndarray) -> np.ndarray:
    """Beside words, a number shows by its sign, its size, or owing nothing to the text's length."""
    values = common.to_array(sample, np.float64)
    sizes, others = np.sort(abs(values), axis=0), np.sort(abs(sample.values[:SAMPLE_ROWS]))
    tenth, half = sizes[len(sizes) // 10], sizes[len(sizes) // 2]
    ranks = (
        np.column_stack([values, lengths]).argsort(axis=0).argsort(axis=0) - (len(values) - 1) / 2
    )
    correlations = ranks[:, -1] @ ranks[:, :-1] / (ranks[:, -1] @ ranks[:, -1])
    varied = (tenth > 0) & (sizes[len(sizes) // 4] < sizes[3 * len(sizes) // 4])
    unrelated = abs(correlations) < 3 / np.sqrt(len(values))
    signed = (values < 0).any(axis=0) & (np.mean(sample.values < 0) < 0.25)  # Hashed words are too.
    return signed | (half > 32 * others[len(others) // 2]) | (varied & unrelated)

"""Scores from support vectors, held as LIBSVM holds them."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from csvm import loops
from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.features.columns import Columns
from csvm.features.kernels.blocks import Layout, Panel
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.model.machine import Machine
from csvm.rows import RAW_WIDTH, Rows, SparseRows, starts_from

FEW_VECTORS = 512
"""Up to this many, double precision costs nothing that anyone would notice."""
MANY_CLASSES = 64
"""With fewer, matrix products score all the pairs sooner than a loop does some."""
_SCORE_ERROR = 2e-3  # The bound is pessimistic: real errors are ten times smaller or more.
_MOST_WEIGHTS = 1 << 24
_VALUES_AT_ONCE = 1 << 20


@dataclass(eq=False)
class KernelMachine(Machine):
    """f(x) = sum_i coefficient_i K(vector_i, x) - rho for each pair of classes, on raw rows.

    The fields are those of a LIBSVM text model. A vector of class c has its coefficient against
    class o in column o if o < c, and else o - 1. A precomputed kernel's vector is its serial
    number as feature 0.
    """

    kernel: Kernel
    vectors: SparseRows  # Grouped by class, under their raw indices.
    coefficients: np.ndarray  # float64 (vectors, classes - 1)
    rho: np.ndarray  # float64 (pairs,)
    counts: np.ndarray  # int64 (classes,); regression and one-class have (vectors, 0)
    svm_type: int = 0  # As -s numbers them. Scoring does not need it.
    double_precision: bool = False  # Always, so that a text model gives svm-predict's digits.

    pairwise = True

    @property
    def block_rows(self) -> int:
        return 2048

    def scores(self, rows: Rows) -> np.ndarray:
        self.kernel.check_rows(rows)
        if self.kernel.name == PRECOMPUTED:
            columns, places = self._serial_columns
            sums = self._no_sums(len(rows))
            for span in spans(len(rows), _MOST_WEIGHTS // 8 // (len(places) + 1)):
                values = columns.to_array(rows[span], np.float64)[:, places]
                self._add_sums(sums[:, span], 0, values, self.coefficients)
            return _by_pair(sums) - self.rho
        known = self.columns.apply(rows)
        if self._weights is not None:
            return known.dot(self._weights) - self.rho
        scores = _by_pair(self._class_sums(known))
        if self.kernel.form.distance and known.values is not rows.values:
            scores *= self.kernel.unseen_factors(self.columns.unseen(rows))[:, None]
        scores -= self.rho
        return scores

    @property
    def finds_winners(self) -> bool:
        return len(self.counts) >= MANY_CLASSES and self.kernel.name != PRECOMPUTED

    def winners(self, rows: Rows) -> np.ndarray:
        self.kernel.check_rows(rows)
        panel, out = self._panel, np.empty(len(rows), np.int64)
        points = panel.points.layout.points(self.columns.apply(rows), panel.points.dtype)
        factors = self.kernel.unseen_factors(self.columns.unseen(rows))
        arrays = self._coefficients_by_class, self.rho, starts_from(self.counts)

        def fill(some: slice) -> None:
            values = panel.matrix(points[some])
            values *= factors[some, None]
            loops.load("votes").winners(values, *arrays, out[some])
            out[some][~np.isfinite(values).all(axis=1)] = -1

        thread_map(fill, spans(len(rows), _VALUES_AT_ONCE // (len(panel) + 1)))
        return out

    @property
    def last_kernel_column(self) -> int:
        return int(self.vectors.values.max(initial=0)) if self.kernel.name == PRECOMPUTED else 0

    def _class_sums(self, rows: Rows) -> np.ndarray:
        """(classes, rows, classes - 1): what each class's vectors add against each other class."""
        panel, coefficients = self._panel, self._rounded_coefficients
        points = panel.points.layout.points(rows, panel.points.dtype)
        sums = self._no_sums(len(rows))

        def fill(some: slice) -> None:
            for span, tile in panel.tiles(points[some]):
                self._add_sums(sums[:, some], span.start, tile, coefficients)

        thread_map(fill, spans(len(rows), panel.block_rows))
        return sums

    def _no_sums(self, rows: int) -> np.ndarray:
        return np.zeros((len(self.counts), rows, len(self.counts) - 1))

    def _add_sums(
        self, sums: np.ndarray, first: int, values: np.ndarray, coefficients: np.ndarray
    ) -> None:
        """Add the part of the vectors from `first` on, whose kernel values are given."""
        starts, stop = self._starts, first + values.shape[1]
        for owner in range(bisect_right(starts, first) - 1, bisect_left(starts, stop)):
            low, high = max(starts[owner], first), min(starts[owner + 1], stop)
            sums[owner] += values[:, low - first : high - first] @ coefficients[low:high]

    @cached_property
    def _starts(self) -> list[int]:
        return starts_from(self.counts).tolist()

    @cached_property
    def columns(self) -> Columns:
        return Columns.fit(self.vectors)

    @cached_property
    def _serial_columns(self) -> tuple[Columns, np.ndarray]:
        serials, places = np.unique(self.vectors.values.astype(np.int32), return_inverse=True)
        return Columns(serials), places

    @cached_property
    def _weights(self) -> np.ndarray | None:
        """A linear kernel's weight vector for each pair, unless they are too many."""
        few = len(self.columns) * len(self.counts) ** 2 <= _MOST_WEIGHTS
        return self.linear_weights() if self.kernel.name == "linear" and few else None

    def linear_weights(self) -> np.ndarray:
        """(columns, pairs): each pair's sum of its vectors times their coefficients."""
        vectors, sums = self.columns.apply(self.vectors), self._no_sums(len(self.columns))
        for owner, (low, high) in enumerate(pairwise(self._starts)):
            sums[owner] = vectors[low:high].transposed_dot(self.coefficients[low:high])
        return _by_pair(sums)

    @cached_property
    def _rounded_coefficients(self) -> np.ndarray:
        return self.coefficients.astype(self._panel.points.dtype, copy=False)

    @cached_property
    def _coefficients_by_class(self) -> np.ndarray:
        return np.ascontiguousarray(self.coefficients.T, self._panel.points.dtype)

    @cached_property
    def _panel(self) -> Panel:
        """The vectors, in single precision if the scores can bear it."""
        vectors = self.columns.apply(self.vectors)
        double = self.double_precision or len(vectors) <= FEW_VECTORS
        layout = Layout.of(self.kernel, vectors, double)
        squares = np.einsum("vc,vc->c", self.coefficients, self.coefficients)
        size = np.sqrt(squares.max() * 2 / len(self.counts))
        single = size > 1e-12 and layout.single_error * size < _SCORE_ERROR
        return Panel(layout.points(vectors, np.float32 if single else np.float64))

    def check(self, width: int) -> int:
        self.kernel.check()
        self.vectors.check()
        vectors, classes = self.vectors, self.counts.size
        require(classes >= 2 and 0 <= self.svm_type <= 4, "its kind of SVM is impossible")
        require_array(self.counts, np.int64, classes, below=len(vectors) + 1)
        require(self.counts.sum() == len(vectors), "its support vectors are miscounted")
        require_array(self.coefficients, np.float64, len(vectors), classes - 1)
        require_array(self.rho, np.float64, classes * (classes - 1) // 2)
        if self.kernel.name == PRECOMPUTED:
            serials = vectors.values
            numbered = (np.diff(vectors.starts) == 1).all() and not vectors.indices.any()
            in_range = ((serials >= 1) & (serials < RAW_WIDTH)).all()
            require(numbered and in_range, "a serial number is missing or out of range")
        negative = self.kernel.form.histograms and (vectors.values < 0).any()
        require(not negative, "a support vector is outside its kernel's domain")
        return len(self.rho)


def _by_pair(sums: np.ndarray) -> np.ndarray:
    """(rows, pairs) from the sums of each class against each other."""
    classes, rows, _ = sums.shape
    out, start = np.empty((rows, classes * (classes - 1) // 2)), 0
    for first in range(classes - 1):
        stop = start + classes - 1 - first
        np.add(sums[first, :, first:], sums[first + 1 :, :, first].T, out=out[:, start:stop])
        start = stop
    return out

"""The quadratic model that a proximal Newton step minimises, by coordinate descent.

    minimise  g.d + 1/2 d' X' D X d + sum_j penalties_j |w_j + d_j|

Few or dense features get the Hessian X' D X itself, so that a pass costs nothing for each row (the
"covariance updates" of Friedman, Hastie & Tibshirani, 2010). Where passes crawl, as they do on
correlated features, it also gives the exact minimum for the weights' present signs.
"""

from dataclasses import dataclass

import numpy as np

from csvm import loops
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.features.step import rows_per_block
from csvm.rows import DenseRows, Rows, SparseRows
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import overflow

_FORCING = 0.1  # The share of the KKT violations that may be left.
_BLAS_SPEED = 240  # Products in the Hessian that cost as much as one value in a pass.
_CHEAP, _DEAR = 12, 100  # Costs of the Hessian, in passes.
_WIDEST_HESSIAN = 2048
_PASSES_AT_ONCE, _MOST_PASSES, _MOST_SOLVES = 3, 200, 20

_loops = loops.load("lasso")


def root_of_hessian(design: Design, curvatures: np.ndarray, chosen: np.ndarray) -> Rows:
    """sqrt(D) X, for the rows that have curvature and the `chosen` columns, which ascend."""
    rows, curved = design.rows, np.flatnonzero(curvatures)
    roots, features = np.sqrt(curvatures[curved]), chosen[chosen < rows.width]
    if isinstance(rows, DenseRows):
        matrix = np.empty((len(curved), len(chosen)))
        _loops.dense_submatrix(rows.values, curved, roots, features, design.bias, matrix)
        return DenseRows(matrix)
    root = submatrix(rows, curved, roots, features)
    if len(features) == len(chosen):
        return root
    indices = np.insert(root.indices, root.starts[1:], len(features))
    values = np.insert(root.values, root.starts[1:], design.bias * roots)
    return SparseRows(root.starts + np.arange(len(root) + 1), indices, values, len(chosen))


def submatrix(
    rows: SparseRows, chosen: np.ndarray, factors: np.ndarray, features: np.ndarray
) -> SparseRows:
    """The `chosen` rows times `factors`, with just the `features`, which ascend."""
    places = np.full(rows.width, -1, np.int32)
    places[features] = np.arange(len(features))
    room = (rows.starts[chosen + 1] - rows.starts[chosen]).sum()
    starts = np.zeros(len(chosen) + 1, np.int64)
    indices, values = np.empty(room, np.int32), np.empty(room)
    _loops.submatrix(
        rows.starts, rows.indices, rows.values, chosen, factors, places, starts, indices, values
    )
    return SparseRows(starts, indices[: starts[-1]], values[: starts[-1]], len(features))


@dataclass(eq=False)
class Lasso:
    """The arrays have an element for each feature of the working set."""

    curvature: Rows | np.ndarray  # sqrt(D) X, or else X' D X, which is overwritten.
    least_diagonal: np.ndarray | float  # The Hessian's is raised to this.
    gradient: np.ndarray
    w: np.ndarray
    penalties: np.ndarray
    rough: bool  # Whether single precision will do for the Hessian.
    rng: np.random.Generator

    def solve(self) -> np.ndarray:
        """w + d, in which unused weights are exactly zero."""
        root, count, new = self.curvature, len(self.w), self.w.copy()
        if isinstance(root, np.ndarray):
            return self._on_hessian(root, new)
        price = (len(root) + count) * count**2 / _BLAS_SPEED / (root.values.size + 20 * count)
        wide = count > _WIDEST_HESSIAN or price > _DEAR
        if wide or price > _CHEAP:  # Plain passes go on until they have cost as much.
            features = root.to_sparse().transposed()
            passes = _MOST_PASSES if wide else min(int(price), _MOST_PASSES)
            if self._descend(features, self.gradient.copy(), new, passes) or wide:
                return new
        return self._on_hessian(self._gram(root), new)

    def _on_hessian(self, hessian: np.ndarray, new: np.ndarray) -> np.ndarray:
        np.fill_diagonal(hessian, self._regularised(hessian.diagonal()))
        for _ in range(_MOST_SOLVES):
            slopes = self.gradient + hessian @ (new - self.w)
            if self._descend(hessian, slopes, new, 10 + len(new) // 8):
                break
            _solve_on_support(hessian, slopes, new, self.penalties)
        return new

    def _regularised(self, diagonal: np.ndarray) -> np.ndarray:
        """Enough to outweigh rounding, so that repeated features leave the Hessian definite."""
        raised = diagonal * (1 + (1e-5 if self.rough else 1e-11)) + 1e-12
        return np.maximum(raised, self.least_diagonal)

    def _descend(
        self, matrix: SparseRows | np.ndarray, slopes: np.ndarray, new: np.ndarray, passes: int
    ) -> bool:
        """Passes on the Hessian, or on the transposed root. Returns whether they sufficed."""
        if isinstance(matrix, SparseRows):
            features, hessian, own = matrix, np.zeros((0, 0)), matrix.squared_norms()
            diagonal = self._regularised(own)
        else:
            features, hessian = SparseRows.empty(0, np.float64), matrix
            own = diagonal = matrix.diagonal().copy()
        # Each weight's violation is the size of its least subgradient.
        at_zero = np.maximum(abs(self.gradient) - self.penalties, 0)
        elsewhere = abs(self.gradient + self.penalties * np.sign(self.w))
        tolerance = _FORCING * np.where(self.w == 0, at_zero, elsewhere).sum()
        orders = np.tile(np.arange(len(new)), (_PASSES_AT_ONCE, 1))
        scores, last, age = np.zeros(features.width), new.copy(), 0
        for done in range(_PASSES_AT_ONCE, passes + _PASSES_AT_ONCE, _PASSES_AT_ONCE):
            checkpoint()
            start = new.copy()
            left = _loops.descend(
                self.rng.permuted(orders, axis=1), features.starts, features.indices,
                features.values, hessian, diagonal, diagonal - own, self.penalties,
                slopes, new, scores, tolerance,
            )  # fmt: skip
            if left <= tolerance:
                return True
            # Nesterov's momentum, dropped when the passes pull against it, and stopped at zero.
            trend, last = new - last, new.copy()
            age = age + 1 if (new - start) @ (diagonal * trend) > 0 else 1
            if age > 1 and done < passes and not len(hessian):
                shift = (age - 1) / age * trend
                shift = np.where(new * (new + shift) > 0, shift, -new)
                new += shift
                slopes += (diagonal - own) * shift
                scores += features.transposed_dot(shift[:, None]).ravel()
        return False

    def _gram(self, root: Rows) -> np.ndarray:
        dtype = np.float32 if self.rough else np.float64

        def term(run: slice) -> np.ndarray:
            total, rows = np.zeros((root.width, root.width)), root[run]
            for span in spans(len(rows), max(rows_per_block(4 * root.width), 1024)):
                checkpoint()
                tile = rows[span].to_array(dtype)
                total += tile.T @ tile
            return total

        runs = spans(len(root), max(4 * rows_per_block(root.width), len(root) // 8))
        gram = sum(thread_map(term, runs), np.zeros((root.width, root.width)))
        if np.isfinite(gram).all():
            return gram
        if not self.rough:
            raise overflow()
        self.rough = False
        return self._gram(root)


def _solve_on_support(
    hessian: np.ndarray, slopes: np.ndarray, w: np.ndarray, penalties: np.ndarray
) -> None:
    """Move w to the minimum for its present signs. Each weight that meets zero stays there.

    That takes one weight out of the inverse at a time, by a step of Gaussian elimination.
    """
    used = np.flatnonzero(w)
    units = 1 / np.sqrt(hessian.diagonal()[used])
    block, old = hessian[np.ix_(used, used)] * units * units[:, None], w[used] / units
    slopes = units * (slopes[used] + penalties[used] * np.sign(old))
    # Rounding leaves the inverse far from symmetric, and only its columns solve the system well.
    inverse, (left, right) = np.linalg.inv(block), np.empty((2, *block.shape))
    new, direction, held = old.copy(), -inverse @ slopes, np.zeros(len(used), bool)
    signs = np.sign(old) * (penalties[used] > 0)
    for taken in range(len(used)):
        rates = -signs * direction / np.maximum(abs(new), 1e-300)
        first = rates.argmax()
        length = 1 / max(rates[first], 1)
        new += length * direction
        column = inverse[:, first] - right[:taken, first] @ left[:taken]
        if length == 1 or not column[first] > 0:
            break
        right[taken] = inverse[first] - left[:taken, first] @ right[:taken]
        left[taken], held[first], new[first] = column / column[first], True, 0
        direction = (1 - length) * (direction - direction[first] * left[taken])
        direction[held] = 0
    if (new - old) @ (slopes + block @ (new - old) / 2) < 0:  # Rounding could have misled it.
        w[used] = units * new

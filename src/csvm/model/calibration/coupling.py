"""LIBSVM's probabilities: from a sigmoid for each pair of classes, and for one class."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.base.stored import require, require_array
from csvm.model.calibration.sigmoids import Calibration

MARKS = 10
_LEAST_PROBABILITY = 1e-7
_VALUES_AT_ONCE = 1 << 20


@dataclass(eq=False)
class PairwiseSigmoids(Calibration):
    """P(the earlier class of a pair) = 1 / (1 + exp(A f + B)), coupled over all the pairs."""

    slopes: np.ndarray  # A, LIBSVM's probA: float64 (pairs,)
    offsets: np.ndarray  # B

    def probabilities(self, scores: np.ndarray, classes: int) -> np.ndarray:
        out = np.empty((len(scores), classes))

        def fill(span: slice) -> None:
            with np.errstate(over="ignore"):
                pairwise = 1 / (1 + np.exp(scores[span] * self.slopes + self.offsets))
            pairwise = pairwise.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            out[span] = couple(pairwise) if classes > 2 else np.hstack([pairwise, 1 - pairwise])

        thread_map(fill, spans(len(scores), _VALUES_AT_ONCE // classes**2))
        return out

    def check(self, outputs: int) -> None:
        require_array(self.slopes, np.float64, outputs)
        require_array(self.offsets, np.float64, outputs)


def couple(pairwise: np.ndarray) -> np.ndarray:
    """Class probabilities from (rows, pairs) pairwise ones: Wu, Lin & Weng (2004), method 2.

    Minimises p' M p with sum p = 1. The sweeps stop as early as LIBSVM's, to give its digits.
    """
    classes = isqrt(2 * pairwise.shape[1]) + 1
    earlier, later = np.triu_indices(classes, 1)
    wins = np.zeros((classes, classes, len(pairwise)))
    wins[earlier, later], wins[later, earlier] = pairwise.T, 1 - pairwise.T
    matrix = -wins * wins.transpose(1, 0, 2)
    matrix[np.diag_indices(classes)] = np.square(wins).sum(axis=0)
    p = np.full((classes, len(pairwise)), 1 / classes)
    out, rows = np.empty_like(p), np.arange(len(pairwise))
    for _ in range(max(100, classes)):
        pulls = np.einsum("ijr,jr->ir", matrix, p)
        value = (p * pulls).sum(axis=0)
        moving = abs(pulls - value).max(axis=0) >= 0.005 / classes
        if not moving.all():
            out[:, rows] = p
            rows, value, matrix = rows[moving], value[moving], matrix.compress(moving, axis=2)
            p, pulls = p.compress(moving, axis=1), pulls.compress(moving, axis=1)
            if not len(rows):
                break
        for one in range(classes):
            step = (value - pulls[one]) / matrix[one, one]
            value = (value + step * (step * matrix[one, one] + 2 * pulls[one])) / (1 + step) ** 2
            pulls += step * matrix[one]
            p[one] += step
            pulls /= 1 + step
            p /= 1 + step
    out[:, rows] = p
    return out.T


@dataclass(eq=False)
class DensityMarks(Calibration):
    """One class: P(normal) rises by a tenth at each of ten marks among the training scores."""

    marks: np.ndarray  # float64 (10,), ascending

    @classmethod
    def fit(cls, scores: np.ndarray) -> DensityMarks | None:
        """None if fewer than five training scores lie on either side of zero."""
        ordered, half = np.sort(scores), MARKS // 2
        outside = int(np.count_nonzero(ordered < 0))
        inside = len(ordered) - outside
        if min(outside, inside) < half:
            return None
        below = ordered[np.arange(half) * outside // half]
        above = ordered[outside - 1 + np.arange(1, half + 1) * inside // half]
        edges = np.concatenate([below, [0], above])
        return cls((edges[:-1] + edges[1:]) / 2)

    def probabilities(self, scores: np.ndarray, classes: int) -> np.ndarray:
        passed = np.searchsorted(self.marks, scores[:, :1], side="right")
        normal = (passed / MARKS).clip(0.001, 0.999)
        return np.hstack([normal, 1 - normal])

    def check(self, outputs: int) -> None:
        require_array(self.marks, np.float64, MARKS)
        require(outputs == 1, "it has density marks and several classes")

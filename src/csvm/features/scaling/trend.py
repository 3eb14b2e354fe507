"""A regression's straight lines, continued past the training range, where trees go flat."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require_array

_LEAST_SHARE = 0.01  # Of the target's variance, explained by one column and by no other.
_TWIN = 0.98  # The correlation from which two columns say the same.
_STEEPEST = 5  # A line's deviation over the target's. More is cancelled by like columns' lines.
_FARTHEST = 20  # In training ranges. A value beyond is more likely an error than a trend.


@dataclass(eq=False)
class Trend(Stored):
    """Values are held to the training range, and what lies beyond adds its slope to the score."""

    columns: np.ndarray  # int64 (trends,)
    lows: np.ndarray  # float64 (trends,)
    highs: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, targets: np.ndarray, extremes: np.ndarray) -> Trend:
        """From float64 rows, their standardised targets, and each column's (2, columns) range."""
        halves = extremes / 2  # No overflow.
        spans = halves[1] - halves[0]
        units = (sample / 2 - halves[0]) / np.where(spans > 0, spans, 1)
        # Past a range that outliers have stretched, or two values make, no line is to be trusted.
        even = (units.std(axis=0) > 0.1) & ((units > 0) & (units < 1)).any(axis=0)
        if len(sample) < 4 * sample.shape[1] or not even.any():
            return cls(np.zeros(0, np.int64), *np.zeros((3, 0)))
        units -= units.mean(axis=0)
        gram, products = units.T @ units, units.T @ targets
        slopes, clear = _lines(gram, products, targets)
        # Twins, such as a date and a row number, hide each other. The better one takes the line.
        doubted, lengths = np.flatnonzero(even & ~clear), np.sqrt(gram.diagonal())
        doubted = doubted[np.argsort(-abs(products[doubted]) / lengths[doubted], kind="stable")]
        twins = abs(gram[np.ix_(doubted, doubted)]) > _TWIN * np.outer(*[lengths[doubted]] * 2)
        leaders = doubted[twins.argmax(axis=1)] if len(doubted) else doubted
        if (led := leaders != doubted).any():
            gram[doubted[led]] = gram[:, doubted[led]] = products[doubted[led]] = 0
            slopes, clear = _lines(gram, products, targets)
            clear[doubted[led]] = clear[leaders[led]]  # Held to the range, with no slope.
        # Steep lines go on only if they cancel each other, as a start's and an end's do.
        most = _STEEPEST * targets.std()
        if (units @ (slopes * (even & clear))).std() > most:
            clear &= abs(slopes) * units.std(axis=0) < most
        with np.errstate(all="ignore"):
            slopes = slopes / 2 / spans
        kept = np.flatnonzero(even & clear & np.isfinite(slopes))
        return cls(kept, extremes[0, kept], extremes[1, kept], slopes[kept])

    def apply(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix within the range, as a copy if that changes it, and each row's addition."""
        values = matrix[:, self.columns]
        held = values.clip(self.lows, self.highs)
        beyond = values - held
        if beyond.any():
            matrix = matrix.copy()
            matrix[:, self.columns] = held
            beyond[~(abs(beyond) / _FARTHEST < self.highs - self.lows)] = 0
        return matrix, beyond @ self.slopes

    def check(self, width: int) -> None:
        require_array(self.columns, np.int64, None, below=width)
        for array in (self.lows, self.highs, self.slopes):
            require_array(array, np.float64, len(self.columns))


def _lines(
    gram: np.ndarray, products: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares slopes of centred columns, and which explain what no other does."""
    inverse = np.linalg.inv(gram + np.diag(1e-6 * gram.diagonal() + 1e-9))
    slopes, count = inverse @ products, len(targets)
    residual = targets.var() - slopes @ (2 * products - gram @ slopes) / count
    explained = slopes**2 / inverse.diagonal()
    return slopes, explained > max(_LEAST_SHARE * count * targets.var(), 9 * residual)

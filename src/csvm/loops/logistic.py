"""The logistic loss in double precision, by series that vectorise. libm's functions do not."""

import numpy as np

FARTHEST = 340.0  # Its exponential, and the square of that, are still normal numbers.
# The high part ends in zeros, so that its multiples are exact.
LOG2_HIGH = 6.93147180369123816490e-01
LOG2_LOW = 1.90821492927058770002e-10


def halved(times: np.int32) -> float:
    """2^-times, from 0 to 30."""
    return float(np.int32(np.int32(1 << 30) >> times)) * 2.0**-30


def decay(size: float) -> float:
    """exp(-size), from 0 to FARTHEST."""
    whole = np.int32(size * (1 / LOG2_HIGH) + 0.5)
    # The two parts are kept apart by a maximum, or the compiler would add them first.
    part: float = max(float(whole) * LOG2_HIGH - size, -1.0) + float(whole) * LOG2_LOW
    series: float = 1.0
    for power in range(13):
        series = 1.0 + series * (part * (1.0 / (13 - power)))
    scale: float = halved(np.int32(whole >> 4))
    for _ in range(4):
        scale *= scale
    return series * scale * halved(np.int32(whole & 15))


def log_one_plus(odds: float) -> float:
    """From 0 to 1, as 2 atanh(odds / (2 + odds))."""
    ratio: float = odds / (2.0 + odds)
    series: float = 1.0 / 31
    for power in range(15):
        series = 1.0 / (29 - 2 * power) + series * (ratio * ratio)
    return 2.0 * ratio * series


def fill_odds(margins: np.ndarray, out: np.ndarray) -> None:
    """Those of the less likely side. Short chains of steps overlap better than a long one."""
    for at in range(len(out)):
        out[at] = abs(margins[at]) if abs(margins[at]) < FARTHEST else FARTHEST
    for at in range(len(out)):
        out[at] = decay(out[at])


# pythran export values(float64[], float64[])
def values(margins: np.ndarray, out: np.ndarray) -> None:
    """log(1 + exp(-m)). NaN stays NaN."""
    fill_odds(margins, out)
    for at in range(len(out)):
        out[at] = log_one_plus(out[at]) - (0.0 if margins[at] > 0 else margins[at])


# pythran export derivatives(float64[], float64[], float64[])
def derivatives(margins: np.ndarray, alphas: np.ndarray, curvatures: np.ndarray) -> None:
    """Minus the first derivatives, and the second."""
    fill_odds(margins, alphas)
    for at in range(len(alphas)):
        odds: float = alphas[at]
        likelier: float = 1.0 / (1.0 + odds)
        alphas[at] = (odds if margins[at] > 0 else 1.0) * likelier
        curvatures[at] = odds * likelier * likelier

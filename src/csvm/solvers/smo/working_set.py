"""Which variables a round of the kernel solver works on."""

import numpy as np

from csvm.solvers.smo.duals import Duals, Kkt

_BLOCK = 2048
_FEWEST_NEW, _MOST_NEW = 512, 2048
_GROWTH = 1.5
_WORTH_NESTING = 0.7  # The largest share of a problem that is solved as a part of it.
_SAMPLED = 7  # One value in so many.
_GOLDEN, _PLASTIC = 0.6180339887498949, 0.7548776662466927  # Their multiples spread evenly.


def working_set(
    duals: Duals, kkt: Kkt, tolerance: float, most_rows: int
) -> tuple[np.ndarray, float]:
    """The variables, ascending, and the tolerance to solve their part to.

    They are the free variables and as many violators as keep the round's cost in proportion.
    If that is most of the problem, they are a block that fits in `most_rows`.
    """
    violations, chosen = duals.violations(kkt)
    free, gap = np.count_nonzero(chosen), kkt.gaps.max()
    violating = np.count_nonzero((violations.max(axis=0) > tolerance / 2) & ~chosen)
    vectors = np.count_nonzero(duals.beta) / len(duals)
    affordable = min(_GROWTH * vectors, max(_MOST_NEW, _GROWTH * free))
    fewest = min(_FEWEST_NEW, max(duals.size // 6, 128))
    new = int(max(fewest, min(1.5 * violating + 0.2 * free, affordable)))
    worst = kkt.pairs[:, kkt.gaps > tolerance].ravel()
    if free + new + len(worst) > max(_WORTH_NESTING * duals.size, most_rows):
        np.maximum(violations, tolerance, out=violations, where=chosen)
        chosen[:], new, loose = False, min(_BLOCK, most_rows) - len(worst), gap / 10
        _shuffle_violators(violations, tolerance, new // 4, duals.steps.sum())
    else:
        # While violators are left out, the part's own optimum is not worth pinning down. At
        # the end, a part solved just to the tolerance would tip others over it.
        loose = max(gap / (4 if violating > new else 30), 0.7 * tolerance)
        violations[:, chosen] = -np.inf
        if violating > new // 2:
            _shuffle_violators(violations, tolerance, new // 14, duals.steps.sum())
    for side in violations:
        side[chosen] = -np.inf
        best = _largest(side, new // 2)
        chosen[best[side[best] > -np.inf]] = True
    chosen[worst] = True
    return np.flatnonzero(chosen), loose


def _shuffle_violators(violations: np.ndarray, tolerance: float, kept: int, seed: int) -> None:
    """Put the violators in a random order, behind the `kept` worst on either side.

    The worst are outliers and each other's neighbours, and a part made of them alone pulls the
    solution astray. A fair sample needs a third of the rounds on noisy data.
    """
    draws = np.arange(violations.shape[1]) * (_GOLDEN + _PLASTIC * (seed % 9973))
    draws -= np.floor(draws)
    for side in violations:
        worst = _largest(side + draws * (tolerance * 1e-3), kept)
        np.copyto(side, tolerance * (1 + draws), where=side > tolerance / 2)
        side[worst] += tolerance


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    count = min(max(count, 1), len(values))
    if len(values) > _SAMPLED * count:  # A sample's threshold leaves few to partition.
        sample = np.sort(values[::_SAMPLED])
        threshold = sample[max(len(sample) - 2 * count // _SAMPLED - 8, 0)]
        if len(above := np.flatnonzero(values > threshold)) >= count:
            return above[np.argpartition(values[above], -count)[-count:]]
    return np.argpartition(values, -count)[-count:]

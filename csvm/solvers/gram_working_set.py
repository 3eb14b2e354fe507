"""Which variables a round of the kernel solver works on."""

import numpy as np

from csvm.solvers.gram_duals import Duals, Survey

_BLOCK = 3072
_FEWEST_NEW, _MOST_NEW = 512, 2048
_PER_VECTOR, _PER_FREE = 1.5, 1.5
_WORST_SHARE = 0.15
_LOOSE, _TIGHT, _IN_BLOCK = 0.25, 0.03, 0.2
_FLOOR = 0.7
_WORTH_NESTING = 0.7
_GOLDEN, _PLASTIC = 0.6180339887498949, 0.7548776662466927


def working_set(
    duals: Duals, survey: Survey, tolerance: float, most_rows: int
) -> tuple[np.ndarray, float]:
    """The variables, ascending, and the tolerance to solve their part to.

    They are the free variables and as many violators as keep the round's cost in proportion.
    If that is most of the problem, they are a block of the worst, which fits in `most_rows`.
    """
    urges, chosen = duals.urges(survey)
    free = np.count_nonzero(chosen)
    violating = np.count_nonzero((urges.max(axis=0) > tolerance / 2) & ~chosen)
    vectors = np.count_nonzero(duals.beta) / len(duals)
    affordable = min(_PER_VECTOR * vectors, max(_MOST_NEW, _PER_FREE * free))
    new = int(max(_FEWEST_NEW, min(1.5 * violating + 0.2 * free, affordable)))
    block, worst = min(_BLOCK, most_rows), survey.worst[:, survey.gaps > tolerance].ravel()
    if free + new > max(_WORTH_NESTING * duals.size, most_rows) or block < _FEWEST_NEW:
        chosen[:], new, looseness = False, block - len(worst), _IN_BLOCK
    else:
        looseness = _LOOSE if violating > new else _TIGHT
        urges[:, chosen] = -np.inf
    if not vectors or (looseness != _IN_BLOCK and violating > new // 2):
        _shuffle_violators(urges, tolerance, int(_WORST_SHARE * new / 2), duals.steps.sum())
    for side in urges:
        best = _largest(side, new // 2)
        chosen[best[side[best] > -np.inf]] = True
    chosen[worst] = True
    # A part solved just to the tolerance tips others over it, for round after round.
    floor = 0 if looseness == _IN_BLOCK else _FLOOR * tolerance
    return np.flatnonzero(chosen), max(looseness * survey.gaps.max(), floor)


def _shuffle_violators(urges: np.ndarray, tolerance: float, kept: int, seed: int) -> None:
    """Rank all violators but the worst few by lot.

    The worst are outliers and each other's neighbours, and a part made of them alone pulls the
    solution far astray. A fair sample needs a third of the rounds on noisy data.
    """
    lots = np.arange(urges.shape[1]) * (_GOLDEN + _PLASTIC * (seed % 9973))
    lots -= np.floor(lots)
    for side in urges:
        worst = _largest(side + lots * (tolerance * 1e-3), kept)
        np.copyto(side, tolerance * (1 + lots), where=side > tolerance / 2)
        side[worst] += tolerance


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    count = min(max(count, 1), len(values))
    return np.argpartition(values, -count)[-count:]

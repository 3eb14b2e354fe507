"""The members' weights, from their held-out scores (Wolpert, 1992; Breiman, 1996).

Weights are not negative. They minimise the squared error of a regression, or the log-loss of the
softmax of the class scores, with a pull towards equal weights that decides when rows are few.
"""

from collections.abc import Callable

import numpy as np

from csvm.learn.blend.task import Task

PULL = 0.3  # In log-likelihood, for a unit difference in the weights.
LEAST_WEIGHT = 0.06
FEW_POSITIVES = 30
_MOST_SCORES = 200_000
_STEPS = 12

Derivatives = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


def stack(task: Task, scores: list[np.ndarray]) -> np.ndarray:
    """A weight for each member's held-out scores. They add up to 1, and small ones are 0."""
    count = len(scores)
    if count == 1 or not len(task.held_out):
        return np.full(count, 1 / count)
    some = slice(None, None, scores[0].size // _MOST_SCORES + 1)
    rows, stacked = task.held_out[some], np.stack([one[some] for one in scores], -1, dtype=float)
    weights, spread = task.weights[rows].astype(float), np.eye(count) - 1 / count
    if task.classes is None:
        errors = stacked[:, 0] - task.targets[rows]
        gram = (errors.T * weights) @ errors
        gram *= len(rows) / (gram.diagonal().min() or 1)
        gram += 15 * PULL * np.eye(count)
        found = _non_negative(gram, np.ones(count))  # Once scaled, the best that adds up to 1.
    else:
        penalty = 2 * PULL * spread + 0.02 * np.eye(count)
        found = _minimise(_log_loss(stacked, task.classes[rows], weights), penalty)
    found = found if found.any() else np.ones(count)
    found[found < LEAST_WEIGHT * min(found.sum(), found.max() / LEAST_WEIGHT)] = 0
    return np.round(found / found.sum(), 3)


def linear_will_do(task: Task, linear: np.ndarray, blend: np.ndarray) -> bool:
    """Whether a rare class has too few rows to show that the blend's scores rank it better.

    A handful of rows cannot set weights, so the blend must then win by two standard errors.
    """
    if task.classes is None or task.outputs > 1 or not len(task.held_out):
        return False
    signs = task.targets[task.held_out, 0]
    sign = -np.sign(signs.sum())
    rare = signs == sign
    if not 2 <= (count := np.count_nonzero(rare)) <= min(FEW_POSITIVES, len(rare) // 20):
        return False
    sides = (sign * scores[:, 0] for scores in (blend, linear))
    ours, its = (np.sort(scores[~rare]).searchsorted(scores[rare]) for scores in sides)
    gains = ours - its
    return bool(gains.mean() < 2 * gains.std() / np.sqrt(count - 1))


def _log_loss(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Derivatives:
    """Of (rows, outputs, members) scores, as a function of the members' weights."""
    if scores.shape[1] == 1:
        scores = np.concatenate([scores, -scores], axis=1) / 2
    scores = scores - scores[np.arange(len(scores)), classes][:, None]
    flat = scores.reshape(-1, scores.shape[2])

    def derivatives(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logits = (flat @ point).reshape(len(scores), -1)
        top = logits.max(axis=1)
        odds = np.exp(logits - top[:, None])
        totals = odds.sum(axis=1)
        odds /= totals[:, None]
        means = np.einsum("ik,ikm->im", odds, scores)
        odds *= weights[:, None]
        hessian = (flat.T * odds.ravel()) @ flat - (means.T * weights) @ means
        return float(weights @ (top + np.log(totals))), weights @ means, hessian

    return derivatives


def _minimise(derivatives: Derivatives, penalty: np.ndarray) -> np.ndarray:
    """Newton's method within the non-negative weights, with a step halved if it overshoots."""
    point = best = np.full(len(penalty), 3 / len(penalty))
    least = np.inf
    for _ in range(_STEPS):
        value, gradient, hessian = derivatives(point)
        if (value := value + point @ penalty @ point / 2) > least:
            point = (point + best) / 2
            continue
        best, least = point, value
        point = _non_negative(hessian + penalty, hessian @ point - gradient)
        if abs(point - best).sum() < 0.01 * best.sum():
            return point
    return best


def _non_negative(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The x >= 0 that minimises x' matrix x / 2 - vector' x, by Murty's pivoting."""
    free, point = np.ones(len(vector), bool), np.zeros(len(vector))
    for _ in range(20 * len(vector)):
        point[:] = 0
        point[free] = np.linalg.solve(matrix[np.ix_(free, free)], vector[free])
        wrong = np.flatnonzero(np.where(free, point, matrix @ point - vector) < 0)
        if not len(wrong):
            break
        free[wrong[-1]] ^= True
    return np.maximum(point, 0)

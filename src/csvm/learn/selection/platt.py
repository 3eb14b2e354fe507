"""Platt scaling, by the Newton method of Lin, Lin & Weng (2007)."""

import numpy as np


def fit_sigmoid(
    scores: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray | None = None,
    guess: tuple[float, float] | None = None,
    class_weights: np.ndarray | None = None,
) -> tuple[float, float]:
    """A and B of P(positive) = 1 / (1 + exp(A f + B)), from held-out scores f.

    A `guess`, such as a similar problem's answer, saves steps. Each row's `class_weights` multiply
    its loss, but unlike `weights` they are no further evidence, so Platt's targets ignore them.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    positives, negatives = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    if class_weights is not None and (costs := weights * class_weights).any():
        weights = costs / costs.sum() * weights.sum()
    design = np.stack([scores, np.ones(len(scores))])

    def cross_entropy(point: np.ndarray) -> tuple[float, np.ndarray]:
        exponents = point @ design
        small = np.exp(-abs(exponents))
        losses = np.maximum(exponents, 0) + np.log1p(small) - (1 - targets) * exponents
        return float(weights @ losses), np.where(exponents > 0, small, 1) / (1 + small)

    point = np.array([0, np.log((negatives + 1) / (positives + 1))])
    value, probabilities = cross_entropy(point)
    if guess and (guessed := cross_entropy(np.array(guess)))[0] < value:
        point, (value, probabilities) = np.array(guess), guessed
    for _ in range(100):
        gradient = design @ (weights * (targets - probabilities))
        if abs(gradient).max() < 1e-5:
            break
        hessian = (
            design * (weights * probabilities * (1 - probabilities))
        ) @ design.T + 1e-12 * np.eye(2)
        step = -np.linalg.lstsq(hessian, gradient)[0]
        for _ in range(34):
            new_value, probabilities = cross_entropy(point + step)
            if new_value < value + 1e-4 * (gradient @ step):
                break
            step /= 2
        else:
            break
        point, value = point + step, new_value
    return float(point[0]), float(point[1])

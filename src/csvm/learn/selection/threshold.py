"""--threshold: the probability from which a two-class model predicts its larger label."""

import numpy as np

from csvm.learn.problem import HeldOutScores
from csvm.model.curves import Curve
from csvm.model.model import Model


def best_threshold(model: Model, evidence: HeldOutScores, metric: str) -> float:
    """The cut with the best held-out score, halfway between two rows' probabilities."""
    problem, scores = evidence
    counted = problem.row_weights > 0
    chances = model.probabilities(scores[counted])[:, model.positive]
    curve = Curve.of(
        chances, problem.classes[counted] == model.positive, problem.row_weights[counted]
    )
    best = int(curve.at_each_cut(metric).argmax())
    return float(np.append(curve.scores, 0)[best : best + 2].mean())

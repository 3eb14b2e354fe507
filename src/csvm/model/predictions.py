"""A model's predictions for some rows, in a form that can be scored and written."""

from dataclasses import dataclass

import numpy as np

from csvm.model.model import CLASSIFY, REGRESS, Model
from csvm.rows import Rows


@dataclass(eq=False)
class Predictions:
    values: np.ndarray  # (rows,): labels, or a regression's values
    scores: np.ndarray | None = None  # (rows, outputs), if asked for
    probabilities: np.ndarray | None = None  # (rows, classes), if asked for


def predict(model: Model, rows: Rows, scores: bool, probabilities: bool) -> Predictions:
    """With probabilities, the label is the likeliest class, which may not be the top score's."""
    if not scores and not (probabilities and model.task != REGRESS):
        return Predictions(model.predict(rows))
    return from_scores(model, model.scores(rows), probabilities)


def from_scores(model: Model, scores: np.ndarray, probabilities: bool) -> Predictions:
    """The predictions that (rows, outputs) decision values make."""
    if not probabilities or model.task == REGRESS:
        return Predictions(model.decide(scores), scores)
    by_class = model.probabilities(scores)
    if model.task == CLASSIFY:
        return Predictions(model.labels[by_class.argmax(axis=1)], scores, by_class)
    return Predictions(model.decide(scores), scores, by_class)

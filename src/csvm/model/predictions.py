"""A model's predictions for some rows, in a form that can be scored and written."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.model.calibration.intervals import Intervals
from csvm.model.model import CLASSIFY, REGRESS, Model
from csvm.rows import Rows


@dataclass(eq=False)
class Predictions:
    values: np.ndarray  # (rows,): labels, or a regression's values
    scores: np.ndarray | None = None  # (rows, outputs), if asked for
    probabilities: np.ndarray | None = None  # (rows, classes), if asked for
    intervals: np.ndarray | None = None  # (rows, 2): low and high, if asked for


def predict(model: Model, rows: Rows, scores: bool, probabilities: bool) -> Predictions:
    """With probabilities, the label is the likeliest class, unless the model has a threshold."""
    if not scores and not (probabilities and model.task != REGRESS):
        return Predictions(model.predict(rows))
    return from_scores(model, model.scores(rows), probabilities)


def from_scores(model: Model, scores: np.ndarray, probabilities: bool) -> Predictions:
    """The predictions that (rows, outputs) decision values make."""
    if not probabilities or model.task == REGRESS:
        return Predictions(model.decide(scores), scores)
    by_class = model.probabilities(scores)
    if model.task == CLASSIFY and model.threshold is None:
        return Predictions(model.labels[by_class.argmax(axis=1)], scores, by_class)
    return Predictions(model.decide(scores), scores, by_class)


def with_threshold(model: Model, threshold: float) -> Model:
    """The model, cut at another probability."""
    if model.task != CLASSIFY or len(model.labels) != 2:
        raise CsvmError("--threshold needs a model of two classes.")
    if not model.has_probabilities:
        raise CsvmError(
            "--threshold cuts a probability, and the model has none. Train it with -b 1."
        )
    return replace(model, threshold=threshold)


def intervals_of(model: Model, level: float) -> Intervals:
    """The model's intervals, if they can be given at that level."""
    if model.task != REGRESS:
        raise CsvmError("--interval needs a regression model.")
    if model.intervals is None:
        raise CsvmError(
            "the model has no intervals. Train it with -b 1, on more than a few rows, "
            "and not as a text model."
        )
    if level > (most := model.intervals.highest_level):
        raise CsvmError(
            f"too few rows were held out for an interval of {level:g}. "
            f"Ask for at most {np.floor(1e4 * most) / 1e4:g}, or train on more rows."
        )
    return model.intervals

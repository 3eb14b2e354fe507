"""Held-out predictions in the whole problem's columns, pooled over folds and scored."""

from dataclasses import dataclass

import numpy as np

from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.model.metrics import OF_PROBABILITIES, OF_RANKS, ClassTally, RegressionTally
from csvm.model.model import CLASSIFY, REGRESS, Model
from csvm.model.predictions import predict
from csvm.rows import Rows


@dataclass(eq=False)
class OutOfFold:
    """Each row's prediction by a model that never saw it. Columns follow the problem's labels."""

    values: np.ndarray  # (rows,)
    class_scores: np.ndarray | None = None  # (rows, classes), if a score ranks them
    probabilities: np.ndarray | None = None  # (rows, classes), under -b 1

    def tally(self, truth: np.ndarray, problem: Problem | Model) -> ClassTally | RegressionTally:
        """What any score of these predictions is read from."""
        self.add_to(tally := empty_tally(problem), truth)
        return tally

    def add_to(self, tally: ClassTally | RegressionTally, truth: np.ndarray) -> None:
        if isinstance(tally, RegressionTally):
            tally.add(truth, self.values)
        else:
            tally.add(truth, self.values, self.class_scores, self.probabilities)


def empty_tally(problem: Problem | Model) -> ClassTally | RegressionTally:
    return RegressionTally() if problem.task == REGRESS else ClassTally(problem.labels)


@dataclass(eq=False)
class Predictor:
    """A `predict` for the held-out loop, which gives what the options' score needs."""

    labels: np.ndarray
    class_scores: bool
    probabilities: bool

    @classmethod
    def of(cls, problem: Problem, options: Options, *metrics: str) -> Predictor:
        wanted = {options.metric, *metrics}
        probabilities = bool(options.probability or wanted & OF_PROBABILITIES)
        return cls(problem.labels, bool(wanted & OF_RANKS), probabilities)

    def __call__(self, model: Model, rows: Rows) -> OutOfFold:
        predicted = predict(model, rows, self.class_scores, self.probabilities)
        result = OutOfFold(predicted.values)
        if predicted.scores is not None and self.class_scores:
            scores = model.class_scores(predicted.scores)
            result.class_scores = widened(scores, model, self.labels, -np.inf)
        if predicted.probabilities is not None:
            result.probabilities = widened(predicted.probabilities, model, self.labels, 0.0)
        return result


def usual_metric(problem: Problem, options: Options, balanced: bool = False) -> str:
    """What --tune goes by."""
    usual = "balanced-accuracy" if options.balanced or balanced else "accuracy"
    usual = options.threshold if isinstance(options.threshold, str) else usual
    return options.metric or ("mse" if problem.task == REGRESS else usual)


def widened(columns: np.ndarray, model: Model, labels: np.ndarray, absent: float) -> np.ndarray:
    """(rows, labels) from a column for each of the model's classes, which may be fewer."""
    out = np.full((len(columns), len(labels)), absent)
    out[:, np.isin(labels, model.labels) if model.task == CLASSIFY else slice(None)] = columns
    return out


def pooled(parts: list[OutOfFold], folds: list[np.ndarray]) -> OutOfFold:
    """The folds' predictions in the rows' own order."""
    back = np.argsort(np.concatenate(folds))

    def join(name: str) -> np.ndarray | None:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)[back]

    values = np.concatenate([part.values for part in parts])[back]
    return OutOfFold(values, join("class_scores"), join("probabilities"))

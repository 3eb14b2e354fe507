"""Cross-validation. Each fold has a model of its own, which owes nothing to its held-out labels."""

from dataclasses import dataclass

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered, warn
from csvm.base.parallel import distributed_map
from csvm.learn.options import KERNEL, Options, mode_of
from csvm.learn.problem import Problem
from csvm.learn.train import make_folds, train_without
from csvm.model.metrics import ClassTally, RegressionTally
from csvm.model.model import CLASSIFY, REGRESS, Model
from csvm.model.predictions import Predictions, predict

_FEW_ROWS = 2000


@dataclass(eq=False)
class OutOfFold:
    """Each row's prediction by a model that never saw it. Columns follow the problem's labels."""

    values: np.ndarray  # (rows,)
    class_scores: np.ndarray | None = None  # (rows, classes), if --score auc needs them
    probabilities: np.ndarray | None = None  # (rows, classes), under -b 1

    def tally(self, truth: np.ndarray, problem: Problem) -> ClassTally | RegressionTally:
        if problem.task == REGRESS:
            errors = RegressionTally()
            errors.add(truth, self.values)
            return errors
        counts = ClassTally(problem.labels)
        counts.add(truth, self.values, self.class_scores, self.probabilities)
        return counts


def cross_validate(problem: Problem, options: Options, count: int) -> OutOfFold:
    if len(problem) < 2:
        raise CsvmError("cross-validation needs at least two rows.")
    if count > len(problem):
        warn(f"# folds ({count}) > # data ({len(problem)}), so one row is left out at a time.")
    folds = make_folds(problem, options, count)
    if _shares_kernel_values(problem, options):
        from csvm.learn.exact_validation import fold_models

        models = zip(fold_models(problem, options, folds), folds, strict=True)
        parts = [_predict_rows(model, problem, options, fold) for model, fold in models]
    else:
        parts = distributed_map(
            _predict_fold, (problem, options, folds), range(len(folds)), "Validating"
        )
    return pooled(parts, folds)


def _shares_kernel_values(problem: Problem, options: Options) -> bool:
    """Whether all folds have one kernel matrix: nothing is fitted before the exact solver."""
    plain = not (options.scale or options.distance) and options.clusters in (None, 1)
    # The sigmoid's dual has local optima. With its row order, a small one ends in LIBSVM's.
    order_matters = options.kernel == "sigmoid" and len(problem) <= _FEW_ROWS
    return mode_of(options) == KERNEL and plain and len(problem.labels) != 1 and not order_matters


def pooled(parts: list[OutOfFold], folds: list[np.ndarray]) -> OutOfFold:
    """The folds' predictions in the rows' own order."""
    back = np.argsort(np.concatenate(folds))

    def join(name: str) -> np.ndarray | None:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)[back]

    values = np.concatenate([part.values for part in parts])[back]
    return OutOfFold(values, join("class_scores"), join("probabilities"))


def _predict_fold(job: tuple[Problem, Options, list[np.ndarray]], fold: int) -> OutOfFold:
    problem, options, folds = job
    return _predict_rows(
        train_without(problem, options, folds, fold), problem, options, folds[fold]
    )


def _predict_rows(model: Model, problem: Problem, options: Options, fold: np.ndarray) -> OutOfFold:
    with rows_numbered(fold):
        rows = problem.rows[fold]
        said = predict(model, rows, options.metric == "auc", bool(options.probability))
    return aligned(said, model, problem, options)


def aligned(said: Predictions, model: Model, problem: Problem, options: Options) -> OutOfFold:
    """A fold's predictions in the whole problem's columns: its model may lack a class."""
    known = np.isin(problem.labels, model.labels) if problem.task == CLASSIFY else slice(None)

    def widened(columns: np.ndarray, absent: float) -> np.ndarray:
        out = np.full((len(columns), len(problem.labels)), absent)
        out[:, known] = columns
        return out

    result = OutOfFold(said.values)
    if said.scores is not None and options.metric == "auc":
        result.class_scores = widened(model.class_scores(said.scores), -np.inf)
    if said.probabilities is not None:
        result.probabilities = widened(said.probabilities, 0.0)
    return result

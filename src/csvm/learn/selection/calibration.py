"""What -b 1 and --threshold fit to held-out scores: sigmoids and a cut, or intervals."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from csvm.base.errors import rows_numbered
from csvm.base.parallel import thread_map
from csvm.learn.options import Options, seed_of
from csvm.learn.problem import HeldOutScores, Problem
from csvm.learn.selection.folds import of_classes_in_one_fold, others
from csvm.learn.selection.held_out import hiding, predict_rows
from csvm.learn.selection.platt import fit_sigmoid
from csvm.learn.selection.scoring import widened
from csvm.learn.selection.threshold import best_threshold
from csvm.model.calibration.sigmoids import Sigmoids
from csvm.model.model import REGRESS, Model
from csvm.rows import Rows
lazy from csvm.learn.selection.conformal import fit_intervals


def complete(model: Model, options: Options, held_out: Callable[[], HeldOutScores]) -> None:
    """Add what the model lacks. `held_out` may cost five fits, so it is called once at most."""
    evidence = cache(held_out)
    if not model.has_probabilities:
        calibrate(model, evidence())
    if model.task == REGRESS:
        # A precomputed kernel's new rows need only hold the support vectors' columns.
        model.intervals = fit_intervals(
            evidence(), seed_of(options), options.kernel != "precomputed"
        )
    elif options.threshold and len(model.labels) == 2:  # A fold may have only one.
        cut = options.threshold
        model.threshold = (
            best_threshold(model, evidence(), cut) if isinstance(cut, str) else float(cut)
        )


def calibrate(model: Model, evidence: HeldOutScores) -> None:
    """Give the model its probabilities, under the weights that it was trained with."""
    problem, scores = evidence
    if problem.task == REGRESS:  # As in LIBSVM, residuals beyond five deviations are left out.
        sizes, weights = abs(problem.targets - scores[:, 0]), problem.row_weights
        usual = sizes <= 5 * np.sqrt(2) * np.average(sizes, weights=weights)
        model.laplace_scale = float(np.average(sizes[usual], weights=weights[usual]))
        return
    class_weights = problem.class_weights[problem.classes]

    def sigmoid(one: int) -> tuple[float, float]:
        positive = problem.classes == one
        return fit_sigmoid(scores[:, one], positive, problem.row_weights, None, class_weights)

    sigmoids = thread_map(sigmoid, range(model.outputs))
    model.calibration = Sigmoids(*np.array(sigmoids).T.copy())


def held_out_scores(
    validate: Callable[[Callable[[Model, Rows], np.ndarray]], list[np.ndarray]],
    final: Model,
    problem: Problem,
    folds: list[np.ndarray],
) -> HeldOutScores:
    """Scores like the `final` model's. `validate` runs a `predict` on each of the folds."""
    scores = np.empty((len(problem), final.outputs))
    scores[np.concatenate(folds)] = np.concatenate(validate(partial(_scores, problem.labels)))
    # No fold can score a class that it holds out whole. Taking those rows for misses would turn
    # the class's sigmoid upside down, so the final model scores them.
    if problem.task != REGRESS and len(unseen := of_classes_in_one_fold(problem, folds)):
        scores[unseen] = predict_rows(Model.scores, problem, final, unseen)
    return HeldOutScores(problem, scores)


def scores_of_one_fold(
    fit: Callable[[Problem], Model], problem: Problem, folds: list[np.ndarray]
) -> HeldOutScores:
    """For a sample's first fold, by a fit to the rest of the whole. It has rows of every class."""
    assert problem.whole
    tested = folds[0]
    kept = others(folds, 0) if len(folds) > 1 else tested
    if problem.task != REGRESS:  # As in `held_out_scores`, a class is better seen than absent.
        lone = of_classes_in_one_fold(problem, folds)
        kept, tested = np.union1d(kept, lone), np.union1d(tested, lone)
    whole = problem.whole.map(hiding(problem, np.setdiff1d(tested, kept), kept))
    with rows_numbered(kept):
        model = fit(problem.subset(kept).as_sample_of(whole, problem.raw_columns))
    scores = predict_rows(partial(_scores, problem.labels), problem, model, tested)
    return HeldOutScores(problem.part(tested), scores)


def _scores(labels: np.ndarray, model: Model, rows: Rows) -> np.ndarray:
    """A fold's scores in the whole problem's columns. A class not trained on scores -1."""
    scores = model.scores(rows)
    if model.task == REGRESS:
        return scores
    by_class = model.class_scores(scores) if model.outputs else np.ones((len(rows), 1))
    return widened(by_class, model, labels, -1.0)[:, : 1 if len(labels) == 2 else None]

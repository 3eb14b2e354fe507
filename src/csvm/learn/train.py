"""Options and a problem to a whole model: the mode's learner, then probabilities."""

from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.base.parallel import distributed_map, thread_map
from csvm.features.step import Step
from csvm.learn.folds import Shuffler, grouped_folds, others, plain_folds, stratified_folds
from csvm.learn.options import DEFAULT, KERNEL, LINEAR, MAP, PAPER, Options, command_line, mode_of
from csvm.learn.platt import fit_sigmoid
from csvm.learn.preparation import prepare
from csvm.learn.problem import Fit, Problem
from csvm.model.calibration import Sigmoids
from csvm.model.machine import NoChoice
from csvm.model.model import CLASSIFY, REGRESS, Model, Origin
from csvm.rows import DenseRows

LEARNERS = {DEFAULT: "default", PAPER: "paper", KERNEL: "exact", MAP: "maps", LINEAR: "liblinear"}
"""Each mode's module in this package. It has `fit(problem, options) -> Fit`."""
CALIBRATION_FOLDS = 5
NOT_IN_MODEL = ("jobs", "scheduler", "folds", "metric", "tune", "time_limit")


@dataclass(eq=False)
class Trained:
    model: Model
    options: Options  # With every choice filled in.
    log: list[str]


def learner(options: Options) -> ModuleType:
    return import_module(f"csvm.learn.{LEARNERS[mode_of(options)]}")


def train(problem: Problem, options: Options) -> Trained:
    steps: tuple[Step, ...] = ()
    if problem.task == CLASSIFY and len(problem.labels) == 1:
        fit = Fit((), NoChoice(), options)
    else:
        with np.errstate(all="ignore"):
            steps, prepared, options = prepare(problem, options)
            fit = learner(options).fit(prepared, options)
    model = assemble(problem, replace(fit, steps=steps + fit.steps))
    if options.probability and not model.has_probabilities:
        calibrate(model, problem, fit.options)
    return Trained(model, fit.options, fit.log)


def assemble(problem: Problem, fit: Fit) -> Model:
    rows = problem.rows
    first_index = rows.first if isinstance(rows, DenseRows) else int(rows.indices.min(initial=1))
    typed = command_line(fit.options, NOT_IN_MODEL)
    origin = Origin(mode_of(fit.options), typed, len(rows), first_index, max(rows.width - 1, 0))
    return Model(problem.task, problem.labels, fit.steps, fit.machine, origin, fit.calibration)


def make_folds(problem: Problem, options: Options, count: int) -> list[np.ndarray]:
    """The non-empty folds that svm-train or liblinear-train would use."""
    folds, weights = _cut_into_folds(problem, options, count), problem.weights
    if len(folds) > 1 and sum(weights[fold].any() for fold in folds) < 2:
        raise CsvmError(
            "all rows with a weight above zero fall in one fold, so the others have nothing to "
            "learn from. Change -W or -w, or leave out -v, -b 1 and --tune."
        )
    return folds


def _cut_into_folds(problem: Problem, options: Options, count: int) -> list[np.ndarray]:
    shuffler = Shuffler(options.seed)
    if problem.groups is not None:
        return grouped_folds(problem.groups, count, shuffler)
    if problem.task == CLASSIFY and count < len(problem) and not options.liblinear:
        folds = [fold for fold in stratified_folds(problem.classes, count, shuffler) if len(fold)]
        if len(folds) > 1:
            return folds
    return plain_folds(len(problem), min(count, len(problem)), shuffler)


def train_without(problem: Problem, options: Options, folds: list[np.ndarray], fold: int) -> Model:
    chosen = others(folds, fold)
    with rows_numbered(chosen):
        return train(problem.subset(chosen), options).model


def calibrate(model: Model, problem: Problem, options: Options) -> None:
    """Fit a sigmoid for each class, or the residuals' Laplace scale, on held-out scores."""
    options = replace(options, probability=None, metric=None)
    if problem.task == REGRESS:
        model.laplace_scale = _laplace_scale(problem, options) if len(problem) > 1 else 0.0
        return
    folds = make_folds(problem, options, CALIBRATION_FOLDS)
    parts = distributed_map(
        _held_out_scores, (problem, options, folds), range(len(folds)), "Calibrating"
    )
    scores = np.empty((len(problem), model.outputs))
    scores[np.concatenate(folds)] = np.concatenate(parts)
    # No fold can score a class that it holds out whole. Taking those rows for misses would turn
    # the class's sigmoid upside down, so the final model scores them.
    if len(unseen := of_classes_in_one_fold(problem, folds)):
        with rows_numbered(unseen):
            scores[unseen] = model.scores(problem.rows[unseen])
    sigmoids = thread_map(
        lambda one: fit_sigmoid(scores[:, one], problem.classes == one, problem.row_weights),
        range(model.outputs),
    )
    model.calibration = Sigmoids(*np.array(sigmoids).T.copy())


def of_classes_in_one_fold(problem: Problem, folds: list[np.ndarray]) -> np.ndarray:
    """The rows whose class has no weight outside one fold."""
    homes = np.zeros(len(problem.labels), int)
    for fold in folds:
        homes += np.bincount(problem.classes[fold], problem.row_weights[fold], len(homes)) > 0
    return np.flatnonzero(homes[problem.classes] == 1)


def _laplace_scale(problem: Problem, options: Options) -> float:
    """The mean size of the held-out residuals, leaving out those beyond five deviations."""
    from csvm.learn.validation import cross_validate  # Which trains through this module.

    said = cross_validate(problem, options, min(CALIBRATION_FOLDS, len(problem)))
    sizes = abs(problem.targets - said.values)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def _held_out_scores(job: tuple[Problem, Options, list[np.ndarray]], fold: int) -> np.ndarray:
    """One fold's scores in the whole problem's columns. A class not trained on scores -1."""
    problem, options, folds = job
    model = train_without(problem, options, folds, fold)
    with rows_numbered(folds[fold]):
        scores = model.scores(problem.rows[folds[fold]])
    spread_out = np.full((len(scores), len(problem.labels)), -1.0)
    known = np.isin(problem.labels, model.labels)
    spread_out[:, known] = model.class_scores(scores) if model.outputs else 1.0
    return spread_out[:, :1] if len(problem.labels) == 2 else spread_out

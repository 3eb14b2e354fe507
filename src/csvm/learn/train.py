"""What the commands and the estimators call: train, cross-validate and tune, in any mode."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.progress import remark
from csvm.learn.learner import Learner
from csvm.learn.modes import check_options, learner_for, mode_of
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.learn.trained import Trained
from csvm.model.model import REGRESS, Model
from csvm.model.training_range import TrainingRange
lazy from csvm.learn.selection.folds import make_folds
lazy from csvm.learn.selection.scoring import OutOfFold, Predictor, pooled
lazy from csvm.learn.selection.trials import Search


def resolve(problem: Problem, options: Options) -> tuple[Learner, Options]:
    """The learner that will fit the raw rows, and its options, once `auto` is decided."""
    mode = mode_of(options)
    if not problem.has_one_class:
        with np.errstate(all="ignore"):
            options = mode.learner().resolve(problem, options)
        if mode_of(options) is not mode:
            check_options(options)
    return learner_for(options), options


def _warn_of_outliers(problem: Problem, options: Options) -> None:
    """If the learner that ends up with the problem winsorises its targets."""
    if problem.task == REGRESS and learner_for(options).winsorises:
        problem.warn_of_outliers()


def train(problem: Problem, options: Options, search: Search | None = None) -> Trained:
    """A model of the problem, the options that reproduce it, and the lines to print.

    The `search` that chose the options may have trained that model already.
    """
    learner, options = resolve(problem, options)
    _warn_of_outliers(problem, options)
    trained = (search and search.trained) or learner.train(problem, options)
    first = int(options.kernel == "precomputed")  # Its feature 0 only numbers the rows.
    trained.model.training_range = TrainingRange.fit(problem.rows, first)
    return trained


def cross_validate(
    problem: Problem, options: Options, count: int, metrics: tuple[str, ...] = ()
) -> OutOfFold:
    """Each row's prediction by a model that owes nothing to its fold, one of `count`.

    It holds what the options' score needs, and what the further `metrics` do.
    """
    if len(problem) < 2:
        raise CsvmError("cross-validation needs at least two rows.")
    if count > len(problem):
        warn(f"# folds ({count}) > # data ({len(problem)}), so one row is left out at a time.")
    warn_before_folds(problem, options)
    learner, predict = learner_for(options), Predictor.of(problem, options, *metrics)
    folds = make_folds(problem, count, options.seed, learner.stratifies)
    return pooled(
        learner.validate(problem, options, folds, predict, fold_model, "Validating"), folds
    )


def warn_before_folds(problem: Problem, options: Options) -> None:
    """Once, of what each fold's training would say in its own figures."""
    if problem.task == REGRESS:
        _warn_of_outliers(problem, resolve(problem, options)[1])


def fold_model(options: Options, problem: Problem) -> Model:
    """Each fold resolves `auto` for itself."""
    learner, options = resolve(problem, options)
    return learner.train(problem, options).model


def tune(problem: Problem, options: Options, scaled: bool = False) -> Search:
    """Choose the unset options by validation on `problem`. The caller trains with the best.

    Trials scale their rows, unless those are `scaled` already.
    """
    needs_scaling = not (
        scaled or learner_for(options).always_scales or options.kernel == "precomputed"
    )
    options = replace(options, tune=True, scale=options.scale or needs_scaling)
    search = Search(options, [])
    if len(problem) > 1 and not problem.has_one_class:
        learner, resolved = resolve(problem, options)
        with np.errstate(all="ignore"):
            search = learner.tune(problem, resolved)
        remark("")
    best = search.best if search.winner else options
    return replace(search, best=replace(best, tune=False, time_limit=None))

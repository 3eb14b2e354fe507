"""--tune for the blend: the same fit with the most effort that there is time for."""

import time
from collections.abc import Callable
from dataclasses import replace

from csvm.base.errors import warn
from csvm.learn.blend.fitting import BlendFit
from csvm.learn.learner import Learner
from csvm.learn.options import MOST_EFFORT, Options, model_line
from csvm.learn.problem import HeldOutScores, Problem
from csvm.learn.selection.calibration import complete
from csvm.learn.selection.folds import choose_folds
from csvm.learn.selection.scoring import OutOfFold, Predictor, pooled, usual_metric
from csvm.learn.selection.trials import Search, Trial, announce
from csvm.model.machine import Machine
from csvm.model.metrics import LOWER_IS_BETTER, OF_PROBABILITIES, OF_RANKS
from csvm.model.model import Model, Origin

_SLOWDOWN = 1.5  # A fit's time over the usual one's, for each unit of effort, at worst.


def tune(
    learner: Learner, fit_at: Callable[..., BlendFit], problem: Problem, options: Options
) -> Search:
    """Each member is a trial, and so is their blend. With -v, its folds choose among efforts."""
    metric, search = usual_metric(problem, options), Search(options, [])
    limit, started = options.time_limit, time.monotonic()
    efforts = [options.effort or MOST_EFFORT]
    if not options.effort and (limit or options.folds):
        efforts.insert(0, 1)  # It shows how long the other may take.
    seen: list[float] = []

    def show(score: float) -> None:
        seen.append(score)
        announce(len(seen), metric, min(seen) if metric in LOWER_IS_BETTER else max(seen))

    def on_tested(machine: Machine, held_out: HeldOutScores) -> None:
        model = Model(problem.task, problem.labels, (), machine, Origin(learner.mode))
        show(_score(model, held_out, options, metric))

    for number, effort in enumerate(efforts, 1):
        if limit:
            spent = time.monotonic() - started
            if spent >= limit and number == 1:
                warn("--time ran out before any trial, so the options are the defaults.")
                break
            if number > 1 and (effort := min(effort, int((limit / spent - 1) / _SLOWDOWN))) < 2:
                break
        begun, tried = time.monotonic(), replace(options, effort=effort)
        fit = fit_at(tried, None if options.folds else on_tested)
        model, line = learner.assemble(problem, fit), model_line(fit.options)
        results = [
            (name, _score(model, held, options, metric), took) for name, held, took in fit.tested
        ]
        if options.folds:
            results = [("blend", _validated(learner, problem, tried, metric), 0.0)]
        for name, score, took in results:
            seconds = round(took or time.monotonic() - begun, 4)
            search.trials.append(Trial(number, name, len(problem), score, seconds, metric, line))
        if results:
            show(results[-1][1])
        if results and not (options.folds and _beats(search.winner, search.trials[-1])):
            search.best, search.winner = fit.options, search.trials[-1]
            search.trained = learner.completed(problem, fit, tried)
    return search


def _beats(earlier: Trial | None, later: Trial) -> bool:
    sign = -1 if later.metric in LOWER_IS_BETTER else 1
    return earlier is not None and sign * earlier.score > sign * later.score


def _score(model: Model, held_out: HeldOutScores, options: Options, metric: str) -> float:
    problem, scores = held_out
    if options.threshold or metric in OF_PROBABILITIES:
        complete(model := replace(model), options, lambda: held_out)
    predicted = OutOfFold(model.decide(scores))
    if metric in OF_RANKS:
        predicted.class_scores = model.class_scores(scores)
    if metric in OF_PROBABILITIES:
        predicted.probabilities = model.probabilities(scores)
    return predicted.tally(problem.targets, problem).score(metric)


def _validated(learner: Learner, problem: Problem, options: Options, metric: str) -> float:
    folds = choose_folds(problem, options.folds or 0, options.seed)
    parts = learner.validate(problem, options, folds, Predictor.of(problem, options, metric))
    return pooled(parts, folds).tally(problem.targets, problem).score(metric)

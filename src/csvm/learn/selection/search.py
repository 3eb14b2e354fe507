"""--tune: a local search on growing samples.

The first round scans a coarse grid on a small sample. Each later one has four times the rows, and
moves the best options a step at a time while that helps. A trial is a whole fit of its options.
"""

import itertools
import math
import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, muted, warn
from csvm.base.parallel import distributed_map, job_count
from csvm.base.progress import stage
from csvm.learn.options import Options, model_line, seed_of
from csvm.learn.problem import Problem
from csvm.learn.selection.background import lacks_outliers, with_background
from csvm.learn.selection.folds import FOLDS, choose_folds, others
from csvm.learn.selection.held_out import ModelPath, Split, held_out_path
from csvm.learn.selection.scoring import OutOfFold, Predictor, pooled, usual_metric
from csvm.learn.selection.space import Point, SearchSpace
from csvm.learn.selection.trials import Search, Trial, announce
from csvm.model.metrics import LOWER_IS_BETTER, OF_PROBABILITIES, OF_RANKS
from csvm.model.model import REGRESS

_GROWTH, _FEWEST_ROWS = 4, 600
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 1500, 5000, 50_000
_LEAST_GAIN = 0.15  # In standard errors: a smaller gain is not worth another step.
_STEPS = 3  # Of the local search, in one round.

_Outcome = tuple[OutOfFold, float] | CsvmError  # Predictions and seconds, or a refusal.


def search(
    models: ModelPath,
    path_options: Collection[str],
    problem: Problem,
    space: SearchSpace,
    stratify: bool = True,
) -> Search:
    """The best point of `space` on held-out rows. One call of `models` may vary `path_options`."""
    if problem.task == REGRESS:  # A held-out outlier would decide every comparison.
        problem = replace(problem, targets=problem.winsorised_targets)
    return _Searcher(models, path_options, problem, space, stratify).run()


class _Task(NamedTuple):
    path: list[Options]
    split: int
    seconds: float  # After this long, no further fit starts.


def _run_task(job: tuple[ModelPath, Problem, list[Split]], task: _Task) -> list[_Outcome]:
    """The outcome of each of the path's options that there was time for."""
    models, problem, splits = job
    predict, outcomes = Predictor.of(problem, task.path[0]), list[_Outcome]()
    path = held_out_path(lambda part: models(part, task.path), predict, problem, splits[task.split])
    started = earlier = time.monotonic()
    with muted():
        try:
            for predicted in path:
                now = time.monotonic()
                outcomes.append((predicted, now - earlier))
                earlier = now
                if now - started > task.seconds:
                    break
        except CsvmError as refusal:  # Such as an infeasible nu. Other candidates may do.
            outcomes.append(refusal)
    return outcomes


class _Searcher:
    def __init__(
        self,
        models: ModelPath,
        path_options: Collection[str],
        problem: Problem,
        space: SearchSpace,
        stratify: bool,
    ) -> None:
        options = space.options
        self.models, self.problem, self.space = models, problem, space
        self.shares_work = bool(space.axes) and space.axes[-1].name in path_options
        self.rows = len(problem)
        self.deadline = time.monotonic() + (options.time_limit or math.inf)
        unlabelled = lacks_outliers(problem)
        if unlabelled and options.kernel == "precomputed":
            raise CsvmError("with -t 4, one-class --tune needs rows labelled 1 and -1.")
        self.metric = usual_metric(problem, options, unlabelled)
        self.best: Point = tuple(axis.start for axis in space.axes)
        self.trials: list[Trial] = []
        self.refusal: CsvmError | None = None
        # For each fold in use: its training rows, a random rank for each, and its shuffled rows.
        self.folds: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        folds = choose_folds(problem, options.folds or FOLDS, options.seed, stratify)
        rng = np.random.default_rng([seed_of(options), 4])
        if unlabelled:
            self.problem = with_background(problem, rng)
        for number, fold in enumerate(folds):
            if options.folds or sum(len(test) for *_, test in self.folds) < _ENOUGH_HELD_OUT:
                train = others(folds, number)
                ranks = rng.permutation(len(train)).argsort()
                test = np.r_[fold, len(problem) + fold] if unlabelled else fold
                self.folds.append((train, ranks, rng.permutation(test)))

    def run(self) -> Search:
        sizes = [max(len(train) for train, *_ in self.folds)]
        while sizes[0] // _GROWTH >= _FEWEST_ROWS:
            sizes.insert(0, sizes[0] // _GROWTH)
        found = Search(self.space.options, self.trials)
        with stage("Searching") as advance:
            for self.round, self.size in enumerate(sizes, 1):
                first, last = self.round == 1, self.size == sizes[-1]
                self.splits, self.scored = self._splits(last), dict[Point, Trial | None]()
                self._evaluate(self._grid() if first else self._resumed())
                for _ in range(_STEPS):
                    self._evaluate(self._neighbours(thorough=first or not last))
                if winner := self.scored.get(self.best):
                    found.best, found.winner = self.space.at(self.best, self.rows), winner
                if time.monotonic() > self.deadline:
                    if not found.winner:
                        warn("--time ran out before any trial, so the options are the defaults.")
                    break
                if not found.winner and self.refusal:
                    raise self.refusal
                advance(self.size / sum(sizes))
        return found

    def _splits(self, last: bool) -> list[Split]:
        """This round's samples. Small ones make do with few held-out rows."""
        wanted = _MOST_HELD_OUT if last else min(max(self.size, _FEWEST_HELD_OUT), _MOST_HELD_OUT)
        splits: list[Split] = []
        for train, ranks, test in self.folds:
            if last or sum(len(split.test) for split in splits) < wanted / 1.2:
                splits.append(Split(train[ranks < self.size], test[:wanted]))
        return splits

    def _grid(self) -> list[Point]:
        return list(itertools.product(*(axis.scan or [axis.start] for axis in self.space.axes)))

    def _steps(self, point: Point, axis: int) -> list[Point]:
        near = range(len(self.space.axes[axis].values))[max(point[axis] - 1, 0) : point[axis] + 2]
        return [(*point[:axis], at, *point[axis + 1 :]) for at in near]

    def _gamma_steps(self) -> list[Point]:
        axes = self.space.axes
        return self._steps(self.best, 0) if axes and axes[0].name == "gamma" else []

    def _resumed(self) -> list[Point]:
        """The last round's best, and the same with the narrower kernel that more rows call for."""
        return [self.best, *self._gamma_steps()[-1:]]

    def _neighbours(self, thorough: bool) -> list[Point]:
        """A step along each axis. `thorough` pairs gamma's steps with C's, as the two trade off."""
        last = len(self.best) - 1
        points = [point for axis in range(last + 1) for point in self._steps(self.best, axis)]
        if thorough and last > 0:
            points += [point for near in self._gamma_steps() for point in self._steps(near, last)]
        return points

    def _trial_options(self, point: Point) -> Options:
        options = self.space.at(point, self.size)
        # Probabilities cost five more fits, so trials have them only to be scored by them.
        probability = options.probability if self.metric in OF_PROBABILITIES else None
        tol = self.space.trial_tol or options.tol
        cut = None if self.metric in OF_RANKS else options.threshold
        return replace(options, probability=probability, threshold=cut, metric=self.metric, tol=tol)

    def _evaluate(self, points: list[Point]) -> None:
        """Score the points that are new in this round."""
        fresh = sorted(set(points) - self.scored.keys())
        groups = itertools.groupby(fresh, lambda point: point[:-1] if self.shares_work else point)
        runs, count = [list(run) for _, run in groups], len(self.splits)
        # Under --time the work goes out a little at a time, so that it can stop.
        batch = max(job_count() // count, 1) if self.deadline < math.inf else len(runs) or 1
        for first in range(0, len(runs), batch):
            if (left := self.deadline - time.monotonic()) <= 0:
                return
            some = runs[first : first + batch]
            paths = [[self._trial_options(point) for point in run] for run in some]
            tasks = [_Task(path, split, left) for path in paths for split in range(count)]
            results = distributed_map(_run_task, (self.models, self.problem, self.splits), tasks)
            for at, run in enumerate(some):
                self._record(run, results[at * count : (at + 1) * count])

    def _record(self, run: list[Point], by_split: list[list[_Outcome]]) -> None:
        tests = [split.test for split in self.splits]
        truth = self.problem.targets[np.sort(np.concatenate(tests))]
        self.scored.update(dict.fromkeys(run))
        for point, outcomes in zip(run, zip(*by_split, strict=False), strict=False):
            if refusals := [outcome for outcome in outcomes if isinstance(outcome, CsvmError)]:
                self.refusal = refusals[0]
                break
            predicted = pooled([outcome[0] for outcome in outcomes], tests)
            score = predicted.tally(truth, self.problem).score(self.metric)
            seconds = round(sum(outcome[1] for outcome in outcomes), 4)
            typed = model_line(self._trial_options(point))
            trial = Trial(
                self.round, self.space.name, self.size, score, seconds, self.metric, typed
            )
            self.trials.append(trial)
            self.scored[point] = trial
            if self._loss(point, _LEAST_GAIN) < self._loss(self.best):
                self.best = point
            if leader := self.scored.get(self.best):
                announce(len(self.trials), self.metric, leader.score)

    def _loss(self, point: Point, standard_errors: float = 0) -> float:
        """How far a point's score is from perfect, plus so many rough standard errors."""
        if (trial := self.scored.get(point)) is None:
            return math.inf
        loss = trial.score if self.metric in LOWER_IS_BETTER else 1 - trial.score
        counted = self.metric not in (*LOWER_IS_BETTER, "r2")  # Noisier: it counts mistakes.
        rows = sum(len(split.test) for split in self.splits)
        return loss + standard_errors * math.sqrt(loss ** (1 if counted else 2) / rows)

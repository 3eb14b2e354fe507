"""--tune: successive halving on growing samples, with a local search at each size.

The first round scans a coarse grid on a small sample. Each later one has four times the rows,
drops the families that trail, and moves the leaders' options a step at a time while that helps.
"""

import csv
import io
import itertools
import math
import time
from dataclasses import astuple, dataclass, fields, replace

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import distributed_map, job_count
from csvm.base.progress import stage
from csvm.learn.families import CLUSTERED, Family, Point, families_for, rbf_options
from csvm.learn.folds import others
from csvm.learn.options import DEFAULT, DISTANCES, KERNEL, Options, command_line, mode_of
from csvm.learn.preparation import prepare, scaled
from csvm.learn.problem import Problem
from csvm.learn.train import NOT_IN_MODEL, make_folds
from csvm.learn.trials import Arena, Path, learn_spaces, run_path, with_cluster_count
from csvm.learn.validation import OutOfFold, pooled
from csvm.model.metrics import LOWER_IS_BETTER
from csvm.model.model import REGRESS

FOLDS = 5
_GROWTH, _FEWEST_ROWS = 4, 600
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 1500, 5000, 50_000
_MOVE_DOUBT = 0.15  # In standard errors: a smaller gain is not worth another step.
_STEPS = 3  # Of the local search, in one round.


@dataclass(eq=False)
class Trial:
    round: int
    family: str
    rows: int
    score: float
    seconds: float
    metric: str
    options: str


@dataclass(eq=False)
class Search:
    best: Options
    trials: list[Trial]
    winner: Trial | None = None

    @property
    def summary(self) -> str:
        if self.winner is None:
            return "No trial was made, so the options are the defaults."
        return (
            f"Best of {len(self.trials)} trials: {self.winner.family}, held-out "
            f"{self.winner.metric} {self.winner.score:g} from {self.winner.rows} rows."
        )

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["trial", *(column.name for column in fields(Trial))])
        writer.writerows([number, *astuple(trial)] for number, trial in enumerate(self.trials, 1))
        return text.getvalue()


def tune(problem: Problem, options: Options) -> Search:
    """Choose the unset options by validation on `problem`. The caller fits the best."""
    scale = mode_of(options) != DEFAULT and options.kernel != "precomputed"
    deadline = time.monotonic() + (options.time_limit or math.inf)
    options = replace(options, tune=False, time_limit=None, scale=options.scale or scale)
    if len(problem) < 2 or len(problem.labels) == 1:
        return Search(options, [])
    if problem.task == REGRESS:  # A wild held-out target would decide every comparison.
        problem = replace(problem, targets=problem.tame_targets)
    return _Tuner(problem, options, deadline).run()


class _Tuner:
    def __init__(self, problem: Problem, options: Options, deadline: float) -> None:
        self.options, self.deadline, self.trials = options, deadline, list[Trial]()
        usual = "balanced-accuracy" if options.balanced else "accuracy"
        self.metric = options.metric or ("mse" if problem.task == REGRESS else usual)
        self.refusal: CsvmError | None = None
        # Probabilities cost five more fits, so trials have them only to be scored by them.
        probability = options.probability if self.metric == "log-loss" else None
        trying = replace(options, probability=probability, metric=self.metric)
        self.arena = _arena(problem, trying)
        self.most_rows = max(len(fitted) for fitted, _ in self.arena.splits)
        self.families = families_for(problem, trying, self.arena.problem.rows, self.arena.rbf_rows)
        learned = {family.options.distance for family in self.families} - {None, "plain"}
        if self.families[0].name == CLUSTERED:
            learned |= {options.distance} if options.distance else set(DISTANCES)
        learn_spaces(self.arena, sorted(map(str, learned)), options.seed)

    def run(self) -> Search:
        sizes = [self.most_rows]
        while sizes[0] // _GROWTH >= _FEWEST_ROWS:
            sizes.insert(0, sizes[0] // _GROWTH)
        search = Search(self.options, self.trials)
        with stage("Searching") as advance:
            for self.round, self.size in enumerate(sizes, 1):
                self.scores: dict[Family, dict[Point, Trial | None]] = {
                    f: {} for f in self.families
                }
                self._play(last=self.size == sizes[-1])
                leader = self.families[0]
                if winner := self.scores[leader].get(leader.best):
                    search.best, search.winner = self._final_options(leader), winner
                if time.monotonic() > self.deadline:
                    if not search.winner:
                        warn("--time ran out before any trial, so the options are the defaults.")
                    break
                if not search.winner and self.refusal:
                    raise self.refusal
                advance(self.size / sum(sizes))
        return search

    def _play(self, last: bool) -> None:
        """One round. It leaves the surviving families in order of merit."""
        first = self.round == 1
        self._evaluate({f: _scan(f) if first else _resumed(f) for f in self.families})
        for _ in range(_STEPS):
            self.families.sort(key=self._rank)
            climbing = self.families[:1] if last and not first else self.families
            if not self._evaluate({f: _around(f, thorough=first or not last) for f in climbing}):
                break
        self.families.sort(key=self._rank)
        # The default model stays in: it gains more than the others from more rows, and is cheap.
        kept = max(2, len(self.families) - 1 - (not first))
        self.families[kept:] = [f for f in self.families[kept:] if f.name == CLUSTERED]

    def _loss(self, family: Family, point: Point, doubt: float = 0) -> float:
        """How far a point's score is from perfect, plus `doubt` rough standard errors."""
        if (trial := self.scores[family].get(point)) is None:
            return math.inf
        loss = trial.score if self.metric in LOWER_IS_BETTER else 1 - trial.score
        counted = self.metric not in (*LOWER_IS_BETTER, "r2")  # Noisier: it counts mistakes.
        return loss + doubt * math.sqrt(
            loss ** (1 if counted else 2) / sum(self._held_out_quotas())
        )

    def _rank(self, family: Family) -> float:
        """The plain RBF machine has the least room to fit the held-out rows by luck."""
        return self._loss(family, family.best, doubt=family.name != "rbf")

    def _evaluate(self, wanted: dict[Family, list[Point]]) -> bool:
        """Score the points that are new at this size, and say whether there were any."""
        runs = []
        for family, points in wanted.items():
            fresh = sorted({point for point in points if point not in self.scores[family]})
            runs += [(family, list(run)) for _, run in itertools.groupby(fresh, lambda p: p[:-1])]
        quotas = self._held_out_quotas()
        # Under --time the work goes out a little at a time, so that it can stop.
        timed = self.deadline < math.inf
        batch = max(job_count() // len(quotas), 1) if timed else len(runs) or 1
        for first in range(0, len(runs), batch):
            if (left := self.deadline - time.monotonic()) <= 0:
                return False
            paths = [
                Path(
                    [family.at(p)[0] for p in run],
                    family.at(run[0])[1],
                    fold,
                    self.size,
                    rows,
                    left,
                )
                for family, run in runs[first : first + batch]
                for fold, rows in enumerate(quotas)
            ]
            results = iter(distributed_map(run_path, self.arena, paths))
            for family, run in runs[first : first + batch]:
                self._record(family, run, list(itertools.islice(results, len(quotas))), quotas)
        return bool(runs)

    def _held_out_quotas(self) -> list[int]:
        """How many held-out rows each fold scores. Small samples make do with few."""
        sizes = [len(held_out) for _, held_out in self.arena.splits]
        if self.size == self.most_rows:
            return [min(size, _MOST_HELD_OUT) for size in sizes]
        wanted, quotas = min(max(self.size, _FEWEST_HELD_OUT), _MOST_HELD_OUT), list[int]()
        for size in sizes:
            if sum(quotas) < wanted / 1.2:
                quotas.append(min(size, wanted))
        return quotas

    def _record(
        self, family: Family, run: list[Point], folds: list[list], quotas: list[int]
    ) -> None:
        chosen = [split[1][:rows] for split, rows in zip(self.arena.splits, quotas, strict=False)]
        truth = self.arena.problem.targets[np.sort(np.concatenate(chosen))]
        self.scores[family].update(dict.fromkeys(run))
        for point, outcomes in zip(run, zip(*folds, strict=False), strict=False):
            if refusals := [outcome for outcome in outcomes if isinstance(outcome, CsvmError)]:
                self.refusal = refusals[0]
                break
            said: OutOfFold = pooled([outcome[0] for outcome in outcomes], chosen)
            score = said.tally(truth, self.arena.problem).score(self.metric)
            seconds = round(sum(outcome[1] for outcome in outcomes), 4)
            typed = command_line(self._final_options(family, point), NOT_IN_MODEL)
            trial = Trial(self.round, family.name, self.size, score, seconds, self.metric, typed)
            self.trials.append(trial)
            self.scores[family][point] = trial
            if self._loss(family, point, _MOVE_DOUBT) < self._loss(family, family.best):
                family.best = point

    def _final_options(self, family: Family, point: Point | None = None) -> Options:
        """A point as the options of a fit on all the rows."""
        options, share = family.at(family.best if point is None else point)
        if family.name == CLUSTERED:
            space = self.arena.spaces[0][options.distance or "plain"]
            options = with_cluster_count(options, share, self.arena.problem, space)
        return replace(options, probability=self.options.probability, metric=self.options.metric)


def _arena(problem: Problem, options: Options) -> Arena:
    """Scaling sees no class labels, so it is fitted once for all folds."""
    folds = make_folds(problem, options, options.folds or FOLDS)
    rng = np.random.default_rng([options.seed or 0, 4])
    splits: list[tuple[np.ndarray, np.ndarray]] = []
    for number, fold in enumerate(folds):
        if options.folds or sum(len(held_out) for _, held_out in splits) < _ENOUGH_HELD_OUT:
            splits.append((rng.permutation(others(folds, number)), rng.permutation(fold)))
    mode, rbf_rows = mode_of(options), None
    if mode == DEFAULT and (rbf := rbf_options(problem, options)):
        rbf_rows = prepare(problem, rbf)[1].rows
    if mode == DEFAULT or (mode == KERNEL and options.distance in ("diagonal", "full")):
        if mode == DEFAULT:
            problem = prepare(problem, options)[1]
        problem = replace(problem, rows=scaled(problem, options.seed)[0].apply_all(problem.rows))
    else:
        problem = prepare(problem, options)[1]
    return Arena(problem, rbf_rows, splits, [])


def _scan(family: Family) -> list[Point]:
    return list(itertools.product(*(axis.scan or [axis.start] for axis in family.axes)))


def _steps(family: Family, point: Point, axis: int) -> list[Point]:
    places = range(max(point[axis] - 1, 0), min(point[axis] + 2, len(family.axes[axis].values)))
    return [(*point[:axis], place, *point[axis + 1 :]) for place in places]


def _resumed(family: Family) -> list[Point]:
    """The last round's best, and the same with the narrower kernel that more rows call for."""
    names = [axis.name for axis in family.axes]
    narrower = _steps(family, family.best, names.index("gamma"))[-1:] if "gamma" in names else []
    return [family.best, *narrower]


def _around(family: Family, thorough: bool) -> list[Point]:
    """A step along each axis. `thorough` pairs gamma's steps with C's, as the two trade off."""
    best, last = family.best, len(family.axes) - 1
    points = [point for axis in range(last + 1) for point in _steps(family, best, axis)]
    if thorough and last > 0 and family.axes[0].name == "gamma":
        points += [
            point for near in _steps(family, best, 0) for point in _steps(family, near, last)
        ]
    return points

"""-C: LIBLINEAR's search for C, and in regression for p (Chu et al., 2015; Hsia & Lin, 2020)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import thread_map
from csvm.base.progress import stage
from csvm.learn.learner import Learner
from csvm.learn.linear.learner import solver_number
from csvm.learn.linear.solvers import LOGISTIC, SOLVERS
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import FOLDS, make_folds
from csvm.learn.selection.held_out import Split, held_out_path
from csvm.model.linear import LinearMachine
from csvm.model.metrics import RegressionTally, accuracy
from csvm.model.model import REGRESS, Model
from csvm.rows import Rows

EPSILONS = 20
_USUAL_SOLVER = 2
_SETTLED, _SETTLED_STEPS = 0.01, 5  # The search ends once w has moved so little, so many times.


@dataclass(eq=False)
class GridPoint:
    cost: float
    epsilon: float | None
    score: float  # The accuracy, or the mean squared error.


def search_options(options: Options) -> Options:
    """Settle the solver, and refuse what -C cannot search, before any row is read."""
    if options.tune:
        raise CsvmError("-C and --tune are both searches. Leave one out.")
    if options.scale or options.hash_bits:
        raise CsvmError("-C does not go with --scale or --hash-bits. Use --tune in its place.")
    if options.svm_type is None:
        warn(f"Solver not specified. Using -s {_USUAL_SOLVER}")
        options = replace(options, svm_type=_USUAL_SOLVER)
    if (solver := SOLVERS.get(solver_number(options))) and not solver.searchable:
        raise CsvmError("-C searches only with -s 0, 2 or 11. Use one of those, or --tune.")
    return options


def search(
    learner: Learner, problem: Problem, options: Options
) -> tuple[GridPoint, list[GridPoint]]:
    """The first of the best points, and all of them in order. -c and -p say where to start."""
    if len(problem) < 2 or problem.has_one_class:
        raise CsvmError("-C needs at least two rows, and two classes to tell apart.")
    folds = make_folds(problem, options.folds or FOLDS, options.seed, learner.stratifies)
    epsilons, points = _epsilons(problem, options), list[GridPoint]()
    with stage("Searching") as advance:
        for epsilon in epsilons:
            points += _climb(
                learner, problem, replace(options, epsilon=epsilon, probability=None), folds
            )
            advance(1 / len(epsilons))
    best = (min if problem.task == REGRESS else max)(points, key=lambda point: point.score)
    if best.cost * 2 > _highest_cost(problem):
        warn("maximum C reached.")
    return best, points


def _epsilons(problem: Problem, options: Options) -> list[float | None]:
    if problem.task != REGRESS:
        return [None]
    step = float(abs(problem.targets).max()) / EPSILONS
    first = (
        int(min(options.epsilon / step, EPSILONS - 1)) if options.epsilon and step else EPSILONS - 1
    )
    return [number * step for number in range(first, -1, -1)]


def _highest_cost(problem: Problem) -> float:
    return 2.0 ** (20 if problem.task == REGRESS else 10)


def _lowest_cost(problem: Problem, options: Options) -> float:
    """A power of two below which w hardly changes its direction."""
    longest = problem.rows.squared_norms().max() + max(options.bias or 0, 0) ** 2
    with np.errstate(all="ignore"):
        if problem.task == REGRESS:
            sizes = abs(problem.targets)
            loss = np.square(np.maximum(sizes - (options.epsilon or 0), 0)).sum()
            bound = 0.01 * loss / (8 * sizes.sum() ** 2 * longest)
        else:
            logistic = SOLVERS[solver_number(options)].loss == LOGISTIC
            bound = 1 / (len(problem) * longest * (1 if logistic else 2))
    return 2.0 ** math.floor(math.log2(bound)) if 0 < bound < math.inf else 1.0


def _predict(model: Model, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Also w, less the intercepts: a free one starts at full size, and hides how the rest grows."""
    machine = model.machine  # Not linear if only one class has weight outside the fold.
    return model.predict(rows), machine.weights if isinstance(machine, LinearMachine) else np.zeros(
        1
    )


def _score(problem: Problem, truth: np.ndarray, predicted: np.ndarray) -> float:
    if problem.task != REGRESS:
        return accuracy(truth, predicted)
    errors = RegressionTally()
    errors.add(truth, predicted)
    return errors.score("mse")


def _climb(
    learner: Learner, problem: Problem, options: Options, folds: list[np.ndarray]
) -> Iterator[GridPoint]:
    """Double C, in all folds together, until w settles in all of them."""
    costs = [options.C or min(_lowest_cost(problem, options), _highest_cost(problem))]
    while 2 * costs[-1] <= _highest_cost(problem):
        costs.append(2 * costs[-1])
    models = partial(learner.models, path=[replace(options, C=cost) for cost in costs])
    paths = [held_out_path(models, _predict, problem, Split(None, fold)) for fold in folds]
    truth = problem.targets[np.concatenate(folds)]
    earlier, settled_steps = (np.zeros(()),) * len(folds), 0
    for cost in costs:
        predicted, weights = zip(*thread_map(lambda path: next(path), paths), strict=True)
        yield GridPoint(cost, options.epsilon, _score(problem, truth, np.concatenate(predicted)))
        settled = all(
            np.linalg.norm(new - old) <= _SETTLED * np.linalg.norm(new)
            for new, old in zip(weights, earlier, strict=True)
        )
        earlier, settled_steps = weights, settled_steps + 1 if settled else 0
        if settled_steps == _SETTLED_STEPS:
            return

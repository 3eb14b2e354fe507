"""-C: LIBLINEAR's search for C, and in regression for p (Chu et al., 2015; Hsia & Lin, 2020)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import thread_map
from csvm.base.progress import stage
from csvm.learn.liblinear import fits_along
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.learn.train import assemble, make_folds
from csvm.model.linear import LinearMachine
from csvm.model.model import REGRESS
from csvm.rows import Rows

FOLDS, TUBES = 5, 20
_SETTLED, _SETTLED_STEPS = 0.01, 5  # The search ends once w has moved so little, so many times.


@dataclass(eq=False)
class Trial:
    cost: float
    tube: float | None
    score: float  # The accuracy, or the mean squared error.


def search(problem: Problem, options: Options) -> tuple[Trial, list[Trial]]:
    """The first of the best trials, and all of them in order. -c and -p say where to start."""
    if len(problem) < 2 or len(problem.labels) == 1:
        raise CsvmError("-C needs at least two rows, and two classes to tell apart.")
    folds = make_folds(problem, options, options.folds or FOLDS)
    parts = [_Fold(problem, fold) for fold in folds]
    tubes = _tubes(problem, options)
    trials: list[Trial] = []
    with stage("Searching") as advance:
        for tube in tubes:
            trials += _climb(problem, replace(options, epsilon=tube), parts)
            advance(1 / len(tubes))
    best = (min if problem.task == REGRESS else max)(trials, key=lambda trial: trial.score)
    if best.cost * 2 > _highest_cost(problem):
        warn("maximum C reached.")
    return best, trials


def _tubes(problem: Problem, options: Options) -> list[float | None]:
    if problem.task != REGRESS:
        return [None]
    step = float(abs(problem.targets).max()) / TUBES
    first = int(min(options.epsilon / step, TUBES - 1)) if options.epsilon and step else TUBES - 1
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
            bound = 1 / (len(problem) * longest * (1 if options.svm_type == 0 else 2))
    return 2.0 ** math.floor(math.log2(bound)) if 0 < bound < math.inf else 1.0


class _Fold:
    """Held-out rows get the weight zero, so that the folds share one copy of the data."""

    def __init__(self, problem: Problem, held_out: np.ndarray) -> None:
        self.problem = replace(problem, row_weights=problem.row_weights.copy())
        self.problem.row_weights[held_out] = 0
        self.rows: Rows = problem.rows[held_out]
        self.targets = problem.targets[held_out]

    def trials(self, options: Options, costs: list[float]) -> Iterator[tuple[float, bool]]:
        """For each C, the sum of the held-out rows' scores, and whether w has settled."""
        model, earlier = None, np.zeros(())
        for fit in fits_along(self.problem, options, costs):
            model = replace(model, machine=fit.machine) if model else assemble(self.problem, fit)
            said, weights = model.predict(self.rows), _weights(fit)
            scores = (said - self.targets) ** 2 if model.task == REGRESS else said == self.targets
            moved = np.linalg.norm(weights - earlier)
            yield float(scores.sum()), bool(moved <= _SETTLED * np.linalg.norm(weights))
            earlier = weights


def _weights(fit: Fit) -> np.ndarray:
    """Not the intercepts: a free one starts at its full size, and would hide how the rest grows."""
    assert isinstance(fit.machine, LinearMachine)
    return fit.machine.weights


def _climb(problem: Problem, options: Options, folds: list[_Fold]) -> Iterator[Trial]:
    costs = [options.C or min(_lowest_cost(problem, options), _highest_cost(problem))]
    while 2 * costs[-1] <= _highest_cost(problem):
        costs.append(2 * costs[-1])
    paths, settled_steps = [fold.trials(options, costs) for fold in folds], 0
    for cost in costs:
        sums, settled = zip(*thread_map(lambda path: next(path), paths), strict=True)
        yield Trial(cost, options.epsilon, sum(sums) / len(problem))
        settled_steps = settled_steps + 1 if all(settled) else 0
        if settled_steps == _SETTLED_STEPS:
            return

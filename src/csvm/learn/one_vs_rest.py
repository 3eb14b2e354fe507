"""One linear SVM for each class against the rest: its settings, its loss and its machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from csvm.base.errors import warn
from csvm.features.clustering.clusters import Clusters
from csvm.learn.learner import Settings
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.model.linear import LinearMachine
from csvm.model.model import REGRESS
from csvm.solvers.linear.dual import Expanded, Loss, solve
from csvm.solvers.linear.hybrid import descend_then_newton
from csvm.solvers.linear.sweeps import Whole

EPSILON_SHARE = 0.05
"""An unset -p, as a share of the target's standard deviation."""
_PASSES_BEFORE_NEWTON = 300


@dataclass(eq=False, kw_only=True)
class SvmSettings(Settings):
    C: float
    tol: float
    loss: str
    epsilon: float


def settle_svm(problem: Problem, options: Options, tol: float) -> SvmSettings:
    """The linear solver's settings, with `tol` for an unset -e."""
    regression, epsilon = problem.task == REGRESS, options.epsilon
    if epsilon is None:
        epsilon = usual_epsilon(problem) if regression else 0.0
    return SvmSettings(
        asked=options,
        unused=() if regression else ("epsilon",),
        C=options.C or 1.0,
        tol=options.tol or tol,
        loss=options.loss or "squared-hinge",
        epsilon=epsilon,
    )


def usual_epsilon(problem: Problem) -> float:
    """An unset -p, in the target's units."""
    return float(f"{EPSILON_SHARE * problem.target_deviation:.2g}")


def positives(problem: Problem) -> np.ndarray:
    """The class of each one-vs-rest problem. Two classes need only the first's."""
    return np.arange(1 if len(problem.labels) == 2 else len(problem.labels), dtype=float)


def loss_of(problem: Problem, settings: SvmSettings) -> Loss:
    """A regression's targets are standardised, so that C and the bias mean the same in any unit."""
    return _losses(problem, settings)(problem)


def _losses(problem: Problem, settings: SvmSettings) -> Callable[[Problem], Loss]:
    """`loss_of` the problem, or of any block that it is a sample of."""
    squared = settings.loss == "squared-hinge"
    units = (problem.winsoriser, *problem.target_moments) if problem.task == REGRESS else None
    return partial(_loss, settings.C, squared, settings.epsilon, units)


def _loss(cost: float, squared: bool, tube: float, units: tuple | None, problem: Problem) -> Loss:
    costs = cost * problem.weights
    if units is None:
        return Loss(problem.classes.astype(float), positives(problem), costs, squared)
    winsorise, mean, unit = units
    return Loss((winsorise(problem.targets) - mean) / unit, None, costs, squared, tube / unit)


def whole_of(
    problem: Problem,
    rows: Expanded,
    loss: Callable[[Problem], Loss],
    clusters: Clusters | None = None,
) -> Whole | None:
    """The problem's blocks, if it has any, expanded as `rows` are from its sample."""
    if not problem.whole:
        return None
    return Whole.of(problem.whole.map(partial(_terms, rows.bias, rows.strength, loss, clusters)))


def _terms(
    bias: float, strength: float, loss: Callable, clusters: Clusters | None, block: Problem
) -> tuple[Expanded, Loss]:
    blocks = clusters.blocks(block.rows) if clusters else None
    return Expanded(block.rows, bias, blocks, strength), loss(block)


def fit_machine(
    rows: Expanded,
    problem: Problem,
    settings: SvmSettings,
    clusters: Clusters | None = None,
    scaled: bool = False,
) -> LinearMachine:
    """Solve to the tolerance, and warn if a limit comes first. `scaled`: even without --scale."""
    loss, tol, seed = loss_of(problem, settings), settings.tol, settings.seed
    if rows.blocks or problem.whole:
        whole = whole_of(problem, rows, _losses(problem, settings), clusters)
        solution = solve(rows, loss, tol, seed, whole=whole)
    else:
        solution = descend_then_newton(rows, loss, tol, seed, _PASSES_BEFORE_NEWTON)
    if not solution.converged.all():
        scaled = scaled or settings.asked.scale
        advice = "Lower" if scaled else "Scale the data (--scale or csvm-scale), lower"
        warn(f"the solver reached its limit short of the tolerance. {advice} -c or raise -e.")
    mean, unit = problem.target_moments if problem.task == REGRESS else (0.0, 1.0)
    local = solution.local if clusters else None
    return LinearMachine(solution.weights, mean + unit * solution.intercepts, clusters, local, unit)

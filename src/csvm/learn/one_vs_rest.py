"""From a problem's targets to the linear solver's, and from its solution to a machine."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import warn
from csvm.features.clustering.clusters import Clusters
from csvm.learn.options import DEFAULT, Options, mode_of
from csvm.learn.problem import Problem
from csvm.model.linear import LinearMachine
from csvm.model.model import REGRESS
from csvm.solvers.linear.dual import MAX_PASSES, Expanded, Loss, Solution, solve

TUBE_SHARE = 0.05
"""An unset -p, as a share of the target's standard deviation."""
_PASSES_BEFORE_NEWTON = 300


@dataclass(eq=False)
class Objective:
    """A loss on targets (t - centre) / unit, so that C and the bias mean the same at any scale."""

    loss: Loss
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, problem: Problem, options: Options) -> "Objective":
        """`options` must have been through `with_linear_defaults`."""
        assert options.C is not None
        costs, squared = options.C * problem.weights, options.loss == "squared-hinge"
        if problem.task != REGRESS:
            return cls(Loss(problem.classes.astype(float), positives(problem), costs, squared))
        centre, unit = centre_and_spread(problem)
        tube = (options.epsilon or 0) / unit
        return cls(
            Loss((problem.tame_targets - centre) / unit, None, costs, squared, tube), centre, unit
        )

    def machine(self, solution: Solution, clusters: Clusters | None = None) -> LinearMachine:
        intercepts = self.centre + self.unit * solution.intercepts
        local = solution.local if clusters else None
        return LinearMachine(solution.weights, intercepts, clusters, local, self.unit)


def positives(problem: Problem) -> np.ndarray:
    """The class of each one-vs-rest problem. Two classes need only the first's."""
    return np.arange(1 if len(problem.labels) == 2 else len(problem.labels), dtype=float)


def centre_and_spread(problem: Problem) -> tuple[float, float]:
    size = float(abs(problem.tame_targets).max()) or 1.0  # Squares of the targets could overflow.
    targets, weights = problem.tame_targets / size, problem.row_weights
    centre = np.average(targets, weights=weights)
    spread = np.sqrt(np.average(np.square(targets - centre), weights=weights))
    return float(centre * size), float(spread * size if spread > 1e-15 else size)


def with_linear_defaults(problem: Problem, options: Options, C: float, tol: float) -> Options:
    """Fill in the options of the linear solver that the user left unset."""
    epsilon = options.epsilon
    if problem.task == REGRESS and epsilon is None:
        epsilon = float(f"{TUBE_SHARE * centre_and_spread(problem)[1]:.2g}")
    loss = options.loss or "squared-hinge"
    return replace(options, C=options.C or C, tol=options.tol or tol, loss=loss, epsilon=epsilon)


def fit_machine(
    rows: Expanded, problem: Problem, options: Options, clusters: Clusters | None = None
) -> LinearMachine:
    """Solve to the options' tolerance, and warn if the pass limit comes first."""
    assert options.tol is not None
    objective = Objective.of(problem, options)
    passes = MAX_PASSES if rows.blocks else _PASSES_BEFORE_NEWTON
    solution = solve(rows, objective.loss, options.tol, options.seed or 0, passes)
    if not rows.blocks and not solution.converged.all():
        _finish(rows, objective.loss, options.tol, solution)
    if not solution.converged.all():
        is_scaled = options.scale or mode_of(options) == DEFAULT
        advice = "Lower" if is_scaled else "Scale the data (--scale or csvm-scale), lower"
        warn(f"the solver reached its limit short of the tolerance. {advice} -c or raise -e.")
    return objective.machine(solution, clusters)


def _finish(rows: Expanded, loss: Loss, tolerance: float, solution: Solution) -> None:
    """Hand the problems that dual descent left unsolved to Newton's method."""
    from csvm.solvers.linear.design import Design
    from csvm.solvers.linear.newton import minimise

    left = np.flatnonzero(~solution.converged)
    start = np.vstack([solution.weights, solution.intercepts / (rows.bias or 1)]).T[left]
    answers = minimise(Design(rows.shared, rows.bias), loss.only(left), False, tolerance, start)
    for number, answer in zip(left, answers, strict=True):
        solution.weights[:, number] = answer.weights[:-1]
        solution.intercepts[number] = rows.bias * answer.weights[-1]
        solution.converged[number] = answer.converged

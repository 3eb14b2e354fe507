"""--liblinear: LIBLINEAR's problems and defaults (Fan et al., 2008).

A solver number names an objective. The method follows from the rows: Newton's where they are
narrow or the dual has no cheap step, and otherwise dual descent, which Newton's may finish.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.features.columns import Columns
from csvm.learn.one_vs_rest import positives
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.model.calibration import Sigmoids
from csvm.model.linear import LinearMachine
from csvm.model.model import REGRESS
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import MAX_PASSES, Expanded, Loss, solve
from csvm.solvers.linear.newton import CachedHessian, Primal, minimise

LOGISTIC, SQUARED, HINGE = "logistic", "squared hinge", "hinge"


class Solver(NamedTuple):
    loss: str
    tolerance: float  # The default -e.
    primal: bool  # In LIBLINEAR. It decides the log, and whether -R and -C apply.


SOLVERS = {
    0: Solver(LOGISTIC, 0.01, True),
    1: Solver(SQUARED, 0.1, False),
    2: Solver(SQUARED, 0.01, True),
    3: Solver(HINGE, 0.1, False),
    7: Solver(LOGISTIC, 0.1, False),
    11: Solver(SQUARED, 0.0001, True),
    12: Solver(SQUARED, 0.1, False),
    13: Solver(HINGE, 0.1, False),
}
_LACKING = {
    4: ("Crammer and Singer's multi-class SVM", "-s 3, the hinge for each class against the rest"),
    5: ("L1-regularised squared hinge", "-s 2, with an L2 penalty"),
    6: ("L1-regularised logistic regression", "-s 0, with an L2 penalty"),
    21: ("the linear one-class SVM", "csvm-train -s 2 -t 0, without --liblinear"),
}
DEFAULT_SOLVER, COST, TUBE = 1, 1.0, 0.1
GAP, SMALLEST_GAP = 9e-4, 1e-12
"""The relative duality gap at the default -e: it keeps the objective within 0.1% of the best."""
_NARROW_GAP = 1e-7  # With the exact Hessian, these further digits cost about one step.
_DUAL_PASSES = 40  # Dual descent nears the answer quickly, and Newton's method ends quickly.


def solver_of(options: Options) -> Solver:
    """Refuses what LIBLINEAR refuses, and the solvers that csvm lacks."""
    number = DEFAULT_SOLVER if options.svm_type is None else options.svm_type
    if number in _LACKING:
        name, nearest = _LACKING[number]
        raise CsvmError(f"-s {number}, {name}, is not in csvm. The nearest is {nearest}.")
    if number not in SOLVERS:
        raise CsvmError(f"unknown solver type -s {number}. Use {', '.join(map(str, SOLVERS))}.")
    if options.free_bias and (options.bias != 1 or not SOLVERS[number].primal):
        raise CsvmError("-R needs -B 1, and -s 0, 2 or 11.")
    return SOLVERS[number]


def with_defaults(options: Options) -> Options:
    number = DEFAULT_SOLVER if options.svm_type is None else options.svm_type
    tolerance = solver_of(options).tolerance
    return replace(
        options,
        svm_type=number,
        C=options.C or COST,
        tol=options.tol or tolerance,
        epsilon=TUBE if options.epsilon is None and number >= 11 else options.epsilon,
    )


def fit(problem: Problem, options: Options) -> Fit:
    return next(fits_along(problem, options, [options.C or COST]))


def fits_along(problem: Problem, options: Options, costs: Iterable[float]) -> Iterator[Fit]:
    """A fit for each C in turn, each started from the one before. Ascending order is fastest."""
    options = with_defaults(options)
    columns = Columns.fit(problem.rows)
    design = Design(columns.apply_all(problem.rows), max(options.bias or 0, 0), options.free_bias)
    path = _Path(design, options)
    for cost in costs:
        with np.errstate(all="ignore"):
            answers = path.solve(_loss(problem, options, cost, path.solver))
        if not all(answer.converged for answer in answers):
            warn(
                "the solver reached its limit of steps short of the tolerance. "
                "Scale the data (--scale or csvm-scale), lower -c or raise -e."
            )
        weights = np.column_stack([answer.weights for answer in answers])
        machine = LinearMachine(weights[:-1], design.bias * weights[-1])
        log = [line for answer in answers for line in _log(answer, path.solver)]
        fitted = Fit((columns,), machine, replace(options, C=cost), log)
        if path.solver.loss == LOGISTIC:
            fitted.calibration = Sigmoids(-np.ones(len(answers)), np.zeros(len(answers)))
        yield fitted


def _loss(problem: Problem, options: Options, cost: float, solver: Solver) -> Loss:
    costs, squared = cost * problem.weights, solver.loss == SQUARED
    if problem.task == REGRESS:
        targets = np.ascontiguousarray(problem.targets)
        return Loss(targets, None, costs, squared, options.epsilon or 0.0)
    # Among more than two classes, -w weights a class only in its own problem.
    rest = cost * problem.row_weights if len(problem.labels) > 2 else None
    return Loss(problem.classes.astype(float), positives(problem), costs, squared, 0.0, rest)


def _log(answer: Primal, solver: Solver) -> list[str]:
    if solver.primal:
        return [f"iter {answer.steps:2d} f {answer.objective:5.3e}"]
    lines = [
        f"optimization finished, #iter = {answer.steps}",
        f"Objective value = {-answer.objective:f}",
    ]
    return lines if solver.loss == LOGISTIC else [*lines, f"nSV = {answer.support}"]


class _Path:
    """Solves losses on the same rows, each from the last one's solution."""

    def __init__(self, design: Design, options: Options) -> None:
        assert options.tol is not None
        self.design, self.solver, self.seed = design, solver_of(options), options.seed or 0
        # LIBLINEAR's -e bounds a gradient, and the gap goes with the gradient's square.
        self.gap = max(GAP * min(options.tol / self.solver.tolerance, 1) ** 2, SMALLEST_GAP)
        if design.narrow and self.solver.loss != HINGE:
            self.gap = min(self.gap, _NARROW_GAP)
        self.by_dual = not (design.narrow or options.free_bias or self.solver.loss == LOGISTIC)
        # LIBLINEAR's own rule for these two, made stricter so that the objective ends lower.
        self.violation = options.tol * {1: 1 / 4, 3: 1 / 20}.get(options.svm_type or 0, 0)
        self.weights: np.ndarray | None = None
        self.duals: np.ndarray | None = None
        self.hessian: CachedHessian | None = None

    def solve(self, loss: Loss) -> list[Primal]:
        if self.by_dual:
            answers = self._descend(loss)
        else:
            logistic = self.solver.loss == LOGISTIC
            answers = minimise(self.design, loss, logistic, self.gap, self.weights, self.hessian)
            self.hessian = answers[0].hessian
        self.weights = np.array([answer.weights for answer in answers])
        return answers

    def _descend(self, loss: Loss) -> list[Primal]:
        rows = Expanded(self.design.rows.astype(float), self.design.bias)
        # With more features than rows the dual is well conditioned, and the primal is not.
        patient = self.design.width > len(self.design.rows)
        passes = MAX_PASSES if patient else _DUAL_PASSES
        dual = solve(
            rows,
            loss,
            self.gap,
            self.seed,
            passes,
            self.duals,
            keep_duals=True,
            violation=self.violation,
        )
        self.duals = dual.duals
        weights = np.vstack([dual.weights, dual.intercepts / (self.design.bias or 1)]).T
        supports = np.count_nonzero(dual.duals, axis=0)
        answers = [
            Primal(*figures, True)
            for figures in zip(weights, dual.objectives, dual.passes, supports, strict=True)
        ]
        if len(left := np.flatnonzero(~dual.converged)):
            finished = minimise(self.design, loss.only(left), False, self.gap, weights[left])
            for number, answer in zip(left, finished, strict=True):
                answers[number] = replace(answer, steps=answer.steps + passes)
        return answers

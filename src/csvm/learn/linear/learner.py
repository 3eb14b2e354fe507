"""LIBLINEAR's solvers as a mode.

A solver number names an objective. The method follows from the rows: Newton's where they are
narrow or the dual has no cheap step, and otherwise dual descent, which Newton's may finish.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.features.columns import Columns
from csvm.learn.learner import Fit, Learner, Settings
from csvm.learn.one_vs_rest import positives
from csvm.learn.options import Options
from csvm.learn.preprocess import Prepared, hashed_if_asked, scaled_if_asked
from csvm.learn.problem import Problem
from csvm.model.calibration import Sigmoids
from csvm.model.linear import LinearMachine
from csvm.model.model import CLASSIFY, REGRESS
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import MAX_PASSES, Expanded, Loss
from csvm.solvers.linear.hybrid import descend_then_newton, with_bias
from csvm.solvers.linear.newton import CachedHessian, Primal, minimise

LOGISTIC, SQUARED, HINGE = "logistic", "squared hinge", "hinge"


class Solver(NamedTuple):
    loss: str
    tolerance: float  # The default -e.
    primal: bool  # In LIBLINEAR. It decides the log, and whether -R and -C apply.
    task: str = CLASSIFY
    violation: float = 0.0  # Times -e: LIBLINEAR's stopping rule, stricter so as to end lower.


SOLVERS = {  # By -s. The first for each task is the usual one.
    1: Solver(SQUARED, 0.1, False, violation=1 / 4),
    0: Solver(LOGISTIC, 0.01, True),
    2: Solver(SQUARED, 0.01, True),
    3: Solver(HINGE, 0.1, False, violation=1 / 20),
    7: Solver(LOGISTIC, 0.1, False),
    11: Solver(SQUARED, 0.0001, True, REGRESS),
    12: Solver(SQUARED, 0.1, False, REGRESS),
    13: Solver(HINGE, 0.1, False, REGRESS),
}
_LACKING = {
    4: ("Crammer and Singer's multi-class SVM", "-s 3, the hinge for each class against the rest"),
    5: ("L1-regularised squared hinge", "-s 2, with an L2 penalty"),
    6: ("L1-regularised logistic regression", "-s 0, with an L2 penalty"),
    21: ("the linear one-class SVM", "csvm-train -s 2 -t 0, without --liblinear"),
}
DEFAULT_SOLVER, COST, EPSILON = 1, 1.0, 0.1
GAP, SMALLEST_GAP = 9e-4, 1e-12
"""The relative duality gap at the default -e: it keeps the objective within 0.1% of the best."""
_NARROW_GAP = 1e-7  # With the exact Hessian, these further digits cost about one step.
_DUAL_PASSES = 40


@dataclass(eq=False, kw_only=True)
class LinearSettings(Settings):
    svm_type: int
    C: float
    tol: float
    epsilon: float

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.svm_type]


def solver_number(options: Options) -> int:
    return DEFAULT_SOLVER if options.svm_type is None else options.svm_type


class LinearLearner(Learner[LinearSettings]):
    tasks: ClassVar = {number: solver.task for number, solver in SOLVERS.items()}
    path_options = ("C",)
    winsorises = stratifies = False

    def check(self, options: Options) -> None:
        """Refuses what LIBLINEAR refuses, and the solvers that csvm lacks."""
        number = solver_number(options)
        if number in _LACKING:
            name, nearest = _LACKING[number]
            raise CsvmError(f"-s {number}, {name}, is not in csvm. The nearest is {nearest}.")
        if number not in SOLVERS:
            known = ", ".join(map(str, sorted(SOLVERS)))
            raise CsvmError(f"unknown solver type -s {number}. Use {known}.")
        if options.free_bias and (options.bias != 1 or not SOLVERS[number].primal):
            raise CsvmError("-R needs -B 1, and -s 0, 2 or 11.")
        if options.metric == "log-loss" and not self.gives_probabilities(options):
            raise CsvmError("--score log-loss needs probabilities. Add -b 1, or use -s 0.")

    def gives_probabilities(self, options: Options) -> bool:
        solver = SOLVERS.get(solver_number(options))
        return bool(options.probability or (solver and solver.loss == LOGISTIC))

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        return scaled_if_asked(hashed_if_asked(Prepared((), problem, options)), linear=True)

    def settle(self, problem: Problem, options: Options) -> LinearSettings:
        return LinearSettings(
            asked=options,
            unused=() if problem.task == REGRESS else ("epsilon",),
            svm_type=(number := solver_number(options)),
            C=options.C or COST,
            tol=options.tol or SOLVERS[number].tolerance,
            epsilon=EPSILON if options.epsilon is None else options.epsilon,
        )

    def fit(self, problem: Problem, settings: LinearSettings) -> Fit:
        return next(self.fit_path(problem, [settings]))

    def fit_path(self, problem: Problem, path: Sequence[LinearSettings]) -> Iterator[Fit]:
        """Each fit starts from the one before."""
        columns, asked, solver = Columns.fit(problem.rows), path[0].asked, path[0].solver
        design = Design(columns.apply_all(problem.rows), max(asked.bias or 0, 0), asked.free_bias)
        warm = _WarmSolver(design, path[0])
        for settings in path:
            answers = warm.solve(_loss(problem, settings))
            if not all(answer.converged for answer in answers):
                warn(
                    "the solver reached its limit of steps short of the tolerance. "
                    "Scale the data (--scale or csvm-scale), lower -c or raise -e."
                )
            weights = np.column_stack([answer.weights for answer in answers])
            machine = LinearMachine(weights[:-1], design.bias * weights[-1])
            log = [line for answer in answers for line in _log(answer, solver)]
            fit = Fit((columns,), machine, settings.options, log)
            if solver.loss == LOGISTIC:
                fit.calibration = Sigmoids(-np.ones(len(answers)), np.zeros(len(answers)))
            yield fit


def _loss(problem: Problem, settings: LinearSettings) -> Loss:
    costs, squared = settings.C * problem.weights, settings.solver.loss == SQUARED
    if problem.task == REGRESS:
        return Loss(np.ascontiguousarray(problem.targets), None, costs, squared, settings.epsilon)
    # Among more than two classes, -w weights a class only in its own problem.
    rest = settings.C * problem.row_weights if len(problem.labels) > 2 else None
    return Loss(problem.classes.astype(float), positives(problem), costs, squared, 0.0, rest)


def _log(answer: Primal, solver: Solver) -> list[str]:
    if solver.primal:
        return [f"iter {answer.steps:2d} f {answer.objective:5.3e}"]
    lines = [
        f"optimization finished, #iter = {answer.steps}",
        f"Objective value = {-answer.objective:f}",
    ]
    return lines if solver.loss == LOGISTIC else [*lines, f"nSV = {answer.support}"]


class _WarmSolver:
    """Solves losses on the same rows, each from the last one's solution."""

    def __init__(self, design: Design, settings: LinearSettings) -> None:
        self.design, self.solver, self.seed = design, settings.solver, settings.seed
        # LIBLINEAR's -e bounds a gradient, and the gap goes with the gradient's square.
        self.gap = max(GAP * min(settings.tol / self.solver.tolerance, 1) ** 2, SMALLEST_GAP)
        if design.narrow and self.solver.loss != HINGE:
            self.gap = min(self.gap, _NARROW_GAP)
        free_bias = settings.asked.free_bias
        self.by_dual = not (design.narrow or free_bias or self.solver.loss == LOGISTIC)
        self.violation = settings.tol * self.solver.violation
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
        passes = MAX_PASSES if self.design.width > len(self.design.rows) else _DUAL_PASSES
        found, supports = descend_then_newton(
            rows, loss, self.gap, self.seed, passes, self.duals, True, self.violation
        )
        self.duals, weights = found.duals, with_bias(found, rows.bias)
        figures = zip(
            weights, found.objectives, found.passes, supports, found.converged, strict=True
        )
        return [Primal(*one) for one in figures]

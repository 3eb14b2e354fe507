"""LIBLINEAR's solver numbers, and the methods that stand behind them.

A number names an objective. With the L2 penalty the method follows from the rows: Newton's where
they are narrow or the dual has no cheap step, and otherwise dual descent, which Newton's may end.
Each method yields the answers for some settings in turn, and starts from the last if it can.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from csvm.learn.learner import Settings
from csvm.learn.one_vs_rest import positives, whole_of
from csvm.learn.problem import Problem
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import MAX_PASSES, Expanded, Loss, solve
from csvm.solvers.linear.hybrid import descend_then_newton, with_bias
from csvm.solvers.linear.newton import Primal, minimise
lazy from csvm.solvers.linear.crammer_singer import minimise_crammer_singer
lazy from csvm.solvers.linear.l1 import minimise_l1
lazy from csvm.solvers.linear.one_class import minimise_one_class

LOGISTIC, SQUARED, HINGE = "logistic", "squared hinge", "hinge"
GAP, SMALLEST_GAP = 9e-4, 1e-12
"""The relative duality gap at the default -e: it keeps the objective within 0.1% of the best."""
_NARROW_GAP = 1e-7  # With the exact Hessian, these further digits cost about one step.
_MILD_CONDITION = 1e4
_DUAL_PASSES, _SEPARABLE_PASSES = 40, 400

Answers = Iterator[list[Primal]]


@dataclass(eq=False, kw_only=True)
class LinearSettings(Settings):
    svm_type: int
    C: float
    tol: float
    epsilon: float
    nu: float

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.svm_type]

    @property
    def gap(self) -> float:
        """LIBLINEAR's -e bounds a gradient, and the gap goes with the gradient's square."""
        return max(GAP * min(self.tol / self.solver.tolerance, 1) ** 2, SMALLEST_GAP)

    @property
    def violation(self) -> float:
        return self.tol * self.solver.violation


def _loss(problem: Problem, settings: LinearSettings) -> Loss:
    costs, kind = settings.C * problem.weights, settings.solver.loss
    squared = kind == SQUARED
    if problem.task == REGRESS:
        return Loss(np.ascontiguousarray(problem.targets), None, costs, squared, settings.epsilon)
    # Among more than two classes, -w weights a class only in its own problem.
    rest = settings.C * problem.row_weights if len(problem.labels) > 2 else None
    return Loss(
        problem.classes.astype(float),
        positives(problem),
        costs,
        squared,
        0.0,
        rest,
        kind == LOGISTIC,
    )


def _l2(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    if problem.whole:
        return _in_blocks(design, problem, path)
    by_newton = design.narrow or design.free_bias or path[0].solver.loss == LOGISTIC
    return (_newton if by_newton else _dual_descent)(design, problem, path)


def _newton(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    weights = hessian = None
    for settings in path:
        kind, gap = settings.solver.loss, settings.gap
        if design.narrow and kind != HINGE:
            gap = min(gap, _NARROW_GAP)
        loss = _loss(problem, settings)
        answers = minimise(design, loss, kind == LOGISTIC, gap, weights, hessian)
        weights, hessian = np.array([one.weights for one in answers]), answers[0].hessian
        yield answers


def _precision(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> type:
    """Single precision halves what a sweep fetches. It has the digits unless rows are unscaled."""
    conditions = [one.C * problem.weights.max() * design.norms.max() for one in path]
    mild = min(conditions) > 1 / _MILD_CONDITION and max(conditions) < _MILD_CONDITION
    return np.float32 if mild and path[0].gap == GAP and design.norms.max() < 1e12 else np.float64


def _dual_descent(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    # Up to twice as many rows as features can be separated, whatever their labels (Cover, 1965).
    separable = problem.task == CLASSIFY and len(design.rows) <= 3 * design.width
    real = _precision(design, problem, path)
    rows, duals = Expanded(design.rows.astype(real), design.bias, separable=separable), None
    passes = _SEPARABLE_PASSES if separable else _DUAL_PASSES
    if design.width > len(design.rows):  # The dual is well conditioned, and the primal is not.
        passes = MAX_PASSES
    for one in path:
        found = descend_then_newton(
            rows, _loss(problem, one), one.gap, one.seed, passes, duals, True, one.violation
        )
        duals, weights = found.duals, with_bias(found, rows.bias)
        figures = weights, found.objectives, found.passes, found.supports, found.converged
        yield [Primal(*its) for its in zip(*figures, strict=True)]


def _in_blocks(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    """Newton's method would read every block for each of its many products."""
    problem = problem.then(methodcaller("astype", _precision(design, problem, path)))
    rows = Expanded(problem.rows, design.bias)
    for one in path:
        whole, loss = whole_of(problem, rows, partial(_loss, settings=one)), _loss(problem, one)
        found = solve(rows, loss, one.gap, one.seed, violation=one.violation, whole=whole)
        figures = with_bias(found, rows.bias), found.objectives, found.passes, found.supports
        yield [Primal(*its) for its in zip(*figures, found.converged, strict=True)]


def _l1(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    weights = None
    for one in path:
        logistic = one.solver.loss == LOGISTIC
        answers = minimise_l1(design, _loss(problem, one), logistic, one.gap, one.seed, weights)
        weights = np.array([answer.weights for answer in answers])
        yield answers


def _crammer_singer(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    if (count := len(problem.labels)) == 2:  # Then w_0 = -w_1 is half the hinge's w at twice the C.
        hinges = [replace(one, svm_type=3, C=2 * one.C) for one in path]
        for (answer,) in _l2(design, problem, hinges):
            yield [replace(answer, weights=answer.weights / 2, objective=answer.objective / 2)]
        return
    for one in path:
        rows = design, problem.classes, count, one.C * problem.weights
        real = _precision(design, problem, [one])
        yield [minimise_crammer_singer(*rows, one.gap, one.seed, one.violation, real)]


def _one_class(design: Design, problem: Problem, path: Sequence[LinearSettings]) -> Answers:
    return ([minimise_one_class(design.rows, problem.weights, one.nu, one.tol)] for one in path)


class Solver(NamedTuple):
    loss: str
    tolerance: float  # The default -e.
    primal: bool  # In LIBLINEAR. It decides the log, and whether -R applies.
    task: str = CLASSIFY
    violation: float = 0.0  # Times -e: LIBLINEAR's stopping rule, stricter so as to end lower.
    method: Callable[[Design, Problem, Sequence[LinearSettings]], Answers] = _l2

    @property
    def searchable(self) -> bool:
        """Whether -C applies."""
        return self.primal and self.method is _l2

    @property
    def takes_blocks(self) -> bool:
        return self.method is _l2

    def log(self, answer: Primal, features: int) -> list[str]:
        """LIBLINEAR's lines for one answer. It counts a bias among the `features`."""
        if self.searchable:
            return [f"iter {answer.steps:2d} f {answer.objective:5.3e}"]
        sign = 1 if self.primal or self.task == ONE_CLASS else -1
        lines = [
            f"optimization finished, #iter = {answer.steps}",
            f"Objective value = {sign * answer.objective:f}",
        ]
        if self.primal:
            return [*lines, f"#nonzeros/#features = {np.count_nonzero(answer.weights)}/{features}"]
        return lines if self.loss == LOGISTIC else [*lines, f"nSV = {answer.support}"]


SOLVERS = {  # By -s. The first for each task is the usual one.
    1: Solver(SQUARED, 0.1, False, violation=1 / 4),
    0: Solver(LOGISTIC, 0.01, True),
    2: Solver(SQUARED, 0.01, True),
    3: Solver(HINGE, 0.1, False, violation=1 / 20),
    4: Solver(HINGE, 0.1, False, violation=1 / 4, method=_crammer_singer),
    5: Solver(SQUARED, 0.01, True, method=_l1),
    6: Solver(LOGISTIC, 0.01, True, method=_l1),
    7: Solver(LOGISTIC, 0.1, False),
    11: Solver(SQUARED, 0.0001, True, REGRESS),
    12: Solver(SQUARED, 0.1, False, REGRESS),
    13: Solver(HINGE, 0.1, False, REGRESS),
    21: Solver(HINGE, 0.01, False, ONE_CLASS, method=_one_class),
}

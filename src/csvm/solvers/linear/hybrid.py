"""Dual descent, which nears the answer quickly, and then Newton's method, which ends quickly."""

import numpy as np

from csvm.solvers.linear.dual import Expanded, Loss, Solution, solve
lazy from csvm.solvers.linear.design import Design
lazy from csvm.solvers.linear.newton import minimise


def descend_then_newton(
    rows: Expanded,
    loss: Loss,
    tolerance: float,
    seed: int,
    max_passes: int,
    start: np.ndarray | None = None,
    keep_duals: bool = False,
    violation: float = 0.0,
) -> Solution:
    """As `dual.solve`, for rows with no blocks. Newton's method finishes what that leaves unsolved.

    Its steps count as passes, and the duals stay those of the descent.
    """
    solution = solve(
        rows, loss, tolerance, seed, max_passes, start, keep_duals, violation=violation
    )
    if len(left := np.flatnonzero(~solution.converged)):
        design, weights = Design(rows.shared, rows.bias), with_bias(solution, rows.bias)[left]
        answers = minimise(design, loss.only(left), False, tolerance, weights)
        for number, answer in zip(left, answers, strict=True):
            solution.weights[:, number] = answer.weights[:-1]
            solution.intercepts[number] = rows.bias * answer.weights[-1]
            solution.objectives[number] = answer.objective
            solution.supports[number] = answer.support
            solution.passes[number] = max_passes + answer.steps
            solution.converged[number] = answer.converged
    return solution


def with_bias(solution: Solution, bias: float) -> np.ndarray:
    """The weights as Newton's method holds them: (problems, width + 1), the bias's last."""
    return np.vstack([solution.weights, solution.intercepts / (bias or 1)]).T

"""Cross-validation of an exact kernel: folds solved side by side, on shared kernel values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csvm.base.parallel import spans
from csvm.learn.exact.checks import check_solution, warn_if_long
from csvm.learn.exact.pairs import Folding, Pairs
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.problem import Problem
from csvm.model.kernel import KernelMachine

_FOLDS_AT_ONCE = 5
_START_TOLERANCE = 0.3


def fold_machines(
    problem: Problem, settings: ExactSettings, folds: list[np.ndarray]
) -> Iterator[KernelMachine]:
    """For each fold in turn, the machine of all the other rows."""
    pairs = Pairs.of(problem, settings)
    warn_if_long(pairs, settings)
    numbers = np.empty((len(problem), 1), np.int64)
    for number, fold in enumerate(folds):
        numbers[fold] = number
    table = np.broadcast_to(numbers, (len(problem), pairs.classes - 1))
    batches = spans(len(folds), _FOLDS_AT_ONCE)
    pairs = pairs.keeping_values(len(batches))
    # A rough fit of all the rows is a good start for every fold, unless the answer could
    # depend on the start: the sigmoid kernel's dual is not convex.
    rough = replace(settings, tol=max(_START_TOLERANCE, settings.tol))
    start = None if pairs.kernel.name == "sigmoid" else pairs.solve(rough)
    for some in batches:
        folding = Folding(table, range(some.start, some.stop))
        for solution in pairs.solve_folds(settings, folding, start):
            check_solution(solution, pairs, settings)
            yield pairs.machine(solution, settings)

"""Cross-validation of an exact kernel: folds solved side by side, on shared kernel values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csvm.base.parallel import spans
from csvm.learn.exact import fit
from csvm.learn.exact_options import cache_budget, check_solution, settled, warn_if_long
from csvm.learn.exact_pairs import Folding, Pairs
from csvm.learn.folds import Shuffler, others
from csvm.learn.options import KERNEL, Options
from csvm.learn.problem import Problem
from csvm.learn.train import assemble, train_without
from csvm.model.model import REGRESS, Model, Origin

_FOLDS_AT_ONCE = 5
_START_TOLERANCE = 0.3


def fold_models(problem: Problem, options: Options, folds: list[np.ndarray]) -> Iterator[Model]:
    """For each fold in turn, the model of all the other rows."""
    options, kernel = settled(problem, options)
    if options.probability and problem.task != REGRESS:
        yield from _calibrated_models(problem, options, folds)
        return
    pairs = Pairs.of(problem, kernel, cache_budget(options))
    warn_if_long(pairs, options)
    numbers = np.empty((len(problem), 1), np.int64)
    for number, fold in enumerate(folds):
        numbers[fold] = number
    table = np.broadcast_to(numbers, (len(problem), pairs.classes - 1))
    batches = spans(len(folds), _FOLDS_AT_ONCE)
    pairs = pairs.keeping_values(len(batches))
    # A rough fit of all the rows is a good start for every fold, unless the answer could
    # depend on the start: the sigmoid kernel's dual is not convex.
    rough = replace(options, tol=max(_START_TOLERANCE, options.tol or 0))
    start = None if kernel.name == "sigmoid" else pairs.solve(rough)
    for some in batches:
        folding = Folding(table, range(some.start, some.stop))
        for solution in pairs.solve_folds(options, folding, start):
            check_solution(solution, pairs, options)
            machine = pairs.machine(solution, options)
            yield Model(problem.task, problem.labels, (), machine, Origin(KERNEL))


def _calibrated_models(
    problem: Problem, options: Options, folds: list[np.ndarray]
) -> Iterator[Model]:
    """In LIBSVM one random stream cuts the outer folds and then each one's inner folds."""
    shuffler = Shuffler(options.seed)
    shuffler.shuffled(np.arange(len(problem)))
    for fold in range(len(folds)):
        part = problem.subset(others(folds, fold))
        if len(part.labels) == 1:
            yield train_without(problem, options, folds, fold)
        else:
            yield assemble(part, fit(part, options, shuffler))

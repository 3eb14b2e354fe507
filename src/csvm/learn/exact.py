"""The exact-kernel learner: LIBSVM's problems, defaults and answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from csvm.features.step import fill_by_blocks
from csvm.learn.exact_options import (
    cache_budget,
    check_solution,
    reproducing,
    settled,
    warn_if_long,
)
from csvm.learn.exact_pairs import Pairs, Solution
from csvm.learn.exact_probability import density_marks, held_out_scores, pairwise_sigmoids
from csvm.learn.exact_types import log_lines
from csvm.learn.folds import Shuffler
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.model.model import CLASSIFY, ONE_CLASS


def fit(problem: Problem, options: Options, shuffler: Shuffler | None = None) -> Fit:
    """`shuffler` draws the folds of -b 1."""
    return next(fit_path(problem, options, [options.C or 1.0], shuffler))


def fit_path(
    problem: Problem, options: Options, costs: Sequence[float], shuffler: Shuffler | None = None
) -> Iterator[Fit]:
    """A fit for each of the ascending values of C, each started from the one before."""
    options, kernel = settled(problem, options)
    if options.clusters not in (None, 1):
        from csvm.learn.exact_clusters import Cells

        if cells := Cells.of(problem, options, kernel):
            yield from cells.fit_path(costs)
            return
        options = replace(options, clusters=1)
    pairs, solution = Pairs.of(problem, kernel, cache_budget(options)), None
    warn_if_long(pairs, options)
    pairs = pairs.keeping_values(len(costs))
    for cost in costs:
        options = replace(options, C=cost)
        solution = pairs.solve(options, solution)
        check_solution(solution, pairs, options)
        yield _finished(pairs, options, solution, shuffler or Shuffler(options.seed))


@np.errstate(all="ignore")
def _finished(pairs: Pairs, options: Options, solution: Solution, shuffler: Shuffler) -> Fit:
    problem, machine = pairs.problem, pairs.machine(solution, options)
    weights = np.resize(problem.class_weights, pairs.classes)
    firsts, seconds = np.triu_indices(pairs.classes, 1)
    log = log_lines(options, solution.figures, weights[firsts] == weights[seconds])
    fit = Fit((), machine, reproducing(options), log)
    if problem.task == CLASSIFY:
        log.append(f"Total nSV = {len(machine.vectors)}")
        if options.probability:
            scores = held_out_scores(pairs, options, solution, shuffler)
            fit.calibration = pairwise_sigmoids(problem, scores)
    elif problem.task == ONE_CLASS and options.probability:
        scores = fill_by_blocks(machine.scores, problem.rows, 1, np.float64, machine.block_rows)
        fit.calibration = density_marks(scores[problem.row_weights > 0, 0])
    return fit

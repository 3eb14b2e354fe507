"""-k with an exact kernel: an SVM for each cluster, so that the cost follows the rows.

Each row trains in its two nearest clusters, so a machine sees well past the edge of the region
that it answers for.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import distributed_map
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.learn.exact_options import cache_budget, check_solution, reproducing
from csvm.learn.exact_pairs import Pairs, Solution
from csvm.learn.exact_probability import held_out_scores, pairwise_sigmoids
from csvm.learn.folds import Shuffler
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.model.local_kernel import LocalKernelMachine
from csvm.model.machine import Machine, NoChoice
from csvm.model.model import CLASSIFY
from csvm.solvers.smo.gram import CacheBudget

ROWS_PER_CLUSTER = 4000
"""For -k auto. Smaller clusters are little quicker, and lose accuracy on noisy data."""
_FEWEST_CLUSTERS = 4  # With each row in two, fewer would be slower than none.
_LARGEST_VALUE = 1e15  # Rows are clustered in single precision.


@dataclass(eq=False)
class Cells:
    """The clusters, and the rows that train in each."""

    problem: Problem
    options: Options
    blank: LocalKernelMachine  # All but the machines.
    members: list[np.ndarray]
    homes: np.ndarray  # Each row's nearest cluster.
    budget: CacheBudget

    @classmethod
    def of(cls, problem: Problem, options: Options, kernel: Kernel) -> Cells | None:
        """None if the rows are best left in one cluster, or make but one."""
        count = options.clusters
        if not isinstance(count, int | np.integer):
            count = len(problem) // ROWS_PER_CLUSTER
            if count < _FEWEST_CLUSTERS:
                return None
        columns = Columns.fit(problem.rows)
        if not len(columns):
            return None
        rows, rng = columns.apply(problem.rows), np.random.default_rng(options.seed or 0)
        if max(rows.values.max(), -rows.values.min()) > _LARGEST_VALUE:
            raise CsvmError("the values are too large to cluster. Add --scale, or leave out -k.")
        space = Space.fit(rows, rng)
        points = space.points(rows)
        centres = Centres.indexed(kmeans(points, count, rng, 10, 200)[0], rng, 2)
        if len(centres) < 2:
            return None
        nearest = centres.nearest(points, 2).ravel()
        ends = np.cumsum(np.bincount(nearest, minlength=len(centres)))
        members = np.split(np.argsort(nearest, kind="stable") // 2, ends[:-1])
        weighted = problem.weights > 0
        # A cluster that is left with no rows borrows some from all over.
        anywhere = np.flatnonzero(weighted)[:: np.count_nonzero(weighted) // 256 + 1]
        members = [own if weighted[own].any() else np.union1d(own, anywhere) for own in members]
        present = np.full((len(centres), max(len(problem.labels), 2)), problem.task != CLASSIFY)
        for line, own in zip(present, members, strict=True):
            line[problem.classes[own]] = True
        blank = LocalKernelMachine(kernel, columns, space, centres, (), present)
        options = replace(options, clusters=count)
        return cls(problem, options, blank, members, nearest[::2], cache_budget(options))

    def fit_path(self, costs: Sequence[float]) -> Iterator[Fit]:
        solutions: list[Solution | None] = [None] * len(self.members)
        order = sorted(range(len(self.members)), key=lambda cell: -len(self.members[cell]))
        for cost in costs:
            options = replace(self.options, C=cost)
            found = distributed_map(_fit_cell, (self, options, solutions), order, "Training")
            answers = [answer for _, answer in sorted(zip(order, found, strict=True))]
            solutions = [answer.solution for answer in answers]
            machine = replace(self.blank, machines=tuple(answer.machine for answer in answers))
            vectors = sum(one.coefficients.any(axis=1).sum() for one in solutions if one)
            log = [f"clusters = {len(answers)}", f"Total nSV = {vectors}"]
            fit = Fit((), machine, reproducing(options), log)
            if options.probability and self.problem.task == CLASSIFY:
                fit.calibration = pairwise_sigmoids(self.problem, self._pooled_scores(answers))
            yield fit

    def _pooled_scores(self, answers: list[_Answer]) -> np.ndarray:
        """The table of held-out scores, with each row's taken from its nearest cluster."""
        classes = self.problem.classes
        table = np.where(np.arange(len(self.problem.labels) - 1) >= classes[:, None], 1.0, -1.0)
        for cell, (answer, members) in enumerate(zip(answers, self.members, strict=True)):
            if answer.held_out is not None:
                at_home, present = (
                    self.homes[members] == cell,
                    np.flatnonzero(self.blank.present[cell]),
                )
                own = classes[members[at_home], None]
                # A row's columns skip its own class, in the cluster's table as in the whole one.
                columns = np.where(present[:-1] < own, present[:-1], present[1:] - 1)
                table[members[at_home, None], columns] = answer.held_out[at_home]
        return table


@dataclass(eq=False)
class _Answer:
    machine: Machine
    solution: Solution | None = None
    held_out: np.ndarray | None = None


def _fit_cell(job: tuple[Cells, Options, list[Solution | None]], cell: int) -> _Answer:
    cells, options, starts = job
    problem = cells.problem.subset(cells.members[cell])
    if problem.task == CLASSIFY and len(problem.labels) == 1:
        return _Answer(NoChoice())
    pairs = Pairs.of(problem, cells.blank.kernel, cells.budget)
    solution = pairs.solve(options, starts[cell])
    check_solution(solution, pairs, options)
    answer = _Answer(pairs.machine(solution, options), solution)
    if options.probability and problem.task == CLASSIFY:
        if problem.groups is not None and not np.ptp(problem.groups):
            problem.groups = None
        answer.held_out = held_out_scores(pairs, options, solution, Shuffler(options.seed))
    return answer

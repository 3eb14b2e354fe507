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
from csvm.learn.exact.checks import check_solution
from csvm.learn.exact.pairs import Pairs, Solution
from csvm.learn.exact.probability import held_out_scores, pairwise_sigmoids
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.learner import Fit
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import Shuffler
from csvm.model.local_kernel import LocalKernelMachine
from csvm.model.machine import Machine, NoChoice
from csvm.model.model import CLASSIFY

_LARGEST_VALUE = 1e15  # Rows are clustered in single precision.


@dataclass(eq=False)
class Cells:
    """The clusters, and the rows that train in each."""

    problem: Problem
    blank: LocalKernelMachine  # All but the machines.
    members: list[np.ndarray]
    homes: np.ndarray  # Each row's nearest cluster.

    @classmethod
    def of(cls, problem: Problem, settings: ExactSettings) -> Cells | None:
        """None if the rows make but one cluster."""
        columns = Columns.fit(problem.rows)
        if not len(columns):
            return None
        rows, rng = columns.apply(problem.rows), np.random.default_rng(settings.seed)
        if max(rows.values.max(), -rows.values.min()) > _LARGEST_VALUE:
            raise CsvmError("the values are too large to cluster. Add --scale, or leave out -k.")
        space = Space.fit(rows, rng)
        points = space.points(rows)
        centres = Centres.indexed(kmeans(points, settings.clusters, rng, 10, 200)[0], rng, 2)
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
        blank = LocalKernelMachine(settings.function, columns, space, centres, (), present)
        return cls(problem, blank, members, nearest[::2])

    def fit_path(self, path: Sequence[ExactSettings]) -> Iterator[Fit]:
        solutions: list[Solution | None] = [None] * len(self.members)
        order = sorted(range(len(self.members)), key=lambda cell: -len(self.members[cell]))
        for settings in path:
            found = distributed_map(_fit_cell, (self, settings, solutions), order, "Training")
            answers = [answer for _, answer in sorted(zip(order, found, strict=True))]
            solutions = [answer.solution for answer in answers]
            machine = replace(self.blank, machines=tuple(answer.machine for answer in answers))
            vectors = sum(one.coefficients.any(axis=1).sum() for one in solutions if one)
            log = [f"clusters = {len(answers)}", f"Total nSV = {vectors}"]
            fit = Fit((), machine, settings.options, log)
            if settings.asked.probability and self.problem.task == CLASSIFY:
                scores = self._pooled_scores(answers)
                fit.calibration = pairwise_sigmoids(self.problem, scores, settings.asked.balanced)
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


def _fit_cell(job: tuple[Cells, ExactSettings, list[Solution | None]], cell: int) -> _Answer:
    cells, settings, starts = job
    problem = cells.problem.subset(cells.members[cell])
    if problem.has_one_class:
        return _Answer(NoChoice())
    pairs = Pairs.of(problem, settings)
    solution = pairs.solve(settings, starts[cell])
    check_solution(solution, pairs, settings)
    answer = _Answer(pairs.machine(solution, settings), solution)
    if settings.asked.probability and problem.task == CLASSIFY:
        if problem.groups is not None and not np.ptp(problem.groups):
            problem.groups = None
        answer.held_out = held_out_scores(pairs, settings, solution, Shuffler(settings.asked.seed))
    return answer

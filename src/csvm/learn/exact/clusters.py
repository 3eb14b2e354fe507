"""-k with an exact kernel: an SVM for each cluster, so that the cost follows the rows.

Each row trains in its two nearest clusters, so a machine sees well past the edge of the region
that it answers for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import distributed_map
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.learn.exact.checks import check_solution
from csvm.learn.exact.pairs import Pairs, Solution
from csvm.learn.exact.probability import held_out_scores, pairwise_sigmoids
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.learner import Fit
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import Shuffler
from csvm.model.kernel import KernelMachine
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
        columns = problem.columns()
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
        present = np.array([present_classes(problem, own) for own in members])
        blank = LocalKernelMachine(settings.function, columns, space, centres, (), present)
        return cls(problem, blank, members, nearest[::2])

    def fit_path(self, path: Sequence[ExactSettings]) -> Iterator[Fit]:
        solutions: list[Solution | None] = [None] * len(self.members)
        order = sorted(range(len(self.members)), key=lambda cell: -len(self.members[cell]))
        for settings in path:
            found = distributed_map(_fit_members, (self, settings, solutions), order, "Training")
            answers = [answer for _, answer in sorted(zip(order, found, strict=True))]
            solutions = [answer.solution for answer in answers]
            machines = tuple(answer.machine for answer in answers)
            fit = self.as_fit(replace(self.blank, machines=machines), settings)
            if settings.calibrates:
                scores = self._pooled_scores(answers)
                fit.calibration = pairwise_sigmoids(self.problem, scores, settings.asked.balanced)
            yield fit

    @staticmethod
    def as_fit(machine: LocalKernelMachine, settings: ExactSettings) -> Fit:
        vectors = sum(
            len(one.vectors) for one in machine.machines if isinstance(one, KernelMachine)
        )
        log = [f"clusters = {len(machine.machines)}", f"Total nSV = {vectors}"]
        return Fit((), machine, settings.options, log)

    def _pooled_scores(self, answers: list[Answer]) -> np.ndarray:
        """The table of held-out scores, with each row's taken from its nearest cluster."""
        table = np.empty((len(self.problem), len(self.problem.labels) - 1))
        for cell, (answer, members) in enumerate(zip(answers, self.members, strict=True)):
            at_home = self.homes[members] == cell
            scores = in_all_classes(self.problem.part(members), answer.held_out)
            table[members[at_home]] = scores[at_home]
        return table


def present_classes(problem: Problem, members: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A cluster's line of `LocalKernelMachine.present`."""
    sizes = np.bincount(problem.classes[members], minlength=max(len(problem.labels), 2))
    return (sizes > 0) | (problem.task != CLASSIFY)


def in_all_classes(part: Problem, held_out: np.ndarray | None) -> np.ndarray:
    """A cluster's table of scores, with a win by 1 over each class that it lacks."""
    own, present = part.classes[:, None], np.flatnonzero(present_classes(part))
    table = np.where(np.arange(len(part.labels) - 1) >= own, 1.0, -1.0)
    if held_out is not None:
        # A row's columns skip its own class, in the cluster's table as in the whole one.
        columns = np.where(present[:-1] < own, present[:-1], present[1:] - 1)
        np.put_along_axis(table, columns, held_out, axis=1)
    return table


@dataclass(eq=False)
class Answer:
    machine: Machine
    solution: Solution | None = None
    held_out: np.ndarray | None = None


def _fit_members(job: tuple[Cells, ExactSettings, list[Solution | None]], cell: int) -> Answer:
    cells, settings, starts = job
    return fit_cell(cells.problem.part(cells.members[cell]), settings, starts[cell])


def fit_cell(part: Problem, settings: ExactSettings, start: Solution | None = None) -> Answer:
    """The machine of a cluster's rows, for the classes that they have."""
    problem = part.subset(slice(None))
    if problem.has_one_class:
        return Answer(NoChoice())
    pairs = Pairs.of(problem, settings)
    solution = pairs.solve(settings, start)
    check_solution(solution, pairs, settings)
    answer = Answer(pairs.machine(solution, settings), solution)
    if settings.calibrates:
        if problem.groups is not None and not np.ptp(problem.groups):
            problem.groups = None
        answer.held_out = held_out_scores(pairs, settings, solution, Shuffler(settings.asked.seed))
    return answer

"""One-vs-one: solve every pair of classes, and gather the answers in LIBSVM's layout.

Whatever is known for each row in each of its pairs is a *table*, (rows, classes - 1), with a
column for each other class in order. Regression and one-class count as two classes, the second
of them empty.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from csvm.base.errors import RowError
from csvm.base.memory import require_memory
from csvm.base.parallel import distributed_map, spans
from csvm.base.progress import stage
from csvm.features.columns import Columns
from csvm.features.kernels.blocks import Layout
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.learn.exact.duals import Figures, pose_duals, read_duals, variables
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.options import C_SVC, EPSILON_SVR, NU_SVC, ONE_CLASS_SVM
from csvm.learn.problem import Problem
from csvm.model.kernel import FEW_VECTORS, KernelMachine
from csvm.rows import DenseRows, Rows, starts_from
from csvm.solvers.smo.cache import CacheBudget
from csvm.solvers.smo.gram import READING_COST, ComputedGram, Gram, StoredGram
from csvm.solvers.smo.solver import solve, solve_row_by_row, solve_stack

# A pair of tiny classes takes less time than a call from Python, so many go in one batch.
_TINY_CLASS, _TINY_GROUP_ROWS, _MANY_CLASSES = 128, 400, 12
# A pair of small classes uses few rows of its kernel matrix, and may compute just those.
_FEWEST_BY_ROWS, _SMALL_CLASS, _SMALL_GROUP_ROWS, _MOST_IN_GROUP = 32, 1200, 2500, 16
_ALIKE = 0.7  # A group's classes are padded to the size of its largest.
_LANES = 16  # Stacked duals are padded to whole vectors: a ragged end takes as long as the rest.
_PAIRS_AT_ONCE = 1 << 13
_MOST_KEPT_ROWS, _CLASSES_WORTH_KEEPING = 8192, 20
_LEAST_NU = 1e-20  # A smaller one gives the same boundary, with coefficients that could underflow.


@dataclass(eq=False)
class Batch:
    """Pairs that are solved together: class firsts[p] against seconds[p], in either order."""

    firsts: np.ndarray
    seconds: np.ndarray
    row_by_row: bool = False  # Whether kernel rows are computed only as they are needed.


@dataclass(eq=False)
class Solution:
    coefficients: np.ndarray  # A table.
    figures: Figures  # Each is (pairs,).


@dataclass(eq=False)
class Pairs:
    problem: Problem
    kernel: Kernel
    gram: Gram
    budget: CacheBudget

    @classmethod
    def of(cls, problem: Problem, settings: ExactSettings) -> Pairs:
        kernel = settings.function
        classes = max(len(problem.labels), 2)
        require_memory(
            classes * (24.0 * len(problem) + 70.0 * classes),
            f"the pairs of {classes} classes",
            "Leave out the kernel options, or use --map auto: both fit one model for each class.",
        )
        return cls(problem, kernel, _gram_of(problem.rows, kernel), settings.budget)

    @np.errstate(all="ignore")
    def keeping_values(self, fits: int) -> Pairs:
        """With the whole matrix stored, if it is small and so many fits or pairs repay that."""
        gram = self.gram
        reused = fits > 1 or self.classes > _CLASSES_WORTH_KEEPING
        small = len(gram) <= min(0.8 * self.budget.most_rows(gram), _MOST_KEPT_ROWS)
        if not (reused and small) or gram.cost < 2 * READING_COST or self.kernel.name == "linear":
            return self
        return replace(self, gram=gram.stored(), budget=CacheBudget(self.budget.size / 2))

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Each class's rows, in order."""
        sizes = np.bincount(self.problem.classes, minlength=2)
        return np.split(np.argsort(self.problem.classes, kind="stable"), np.cumsum(sizes)[:-1])

    @property
    def classes(self) -> int:
        return len(self.members)

    @property
    def count(self) -> int:
        return self.classes * (self.classes - 1) // 2

    def numbers(self, batch: Batch) -> np.ndarray:
        """Each pair's place in LIBSVM's order."""
        early, late = (
            np.minimum(batch.firsts, batch.seconds),
            np.maximum(batch.firsts, batch.seconds),
        )
        return early * (2 * self.classes - early - 3) // 2 + late - 1

    def batches(self, cold: bool) -> list[Batch]:
        """Largest first, so that the threads finish together. `cold`: one fit, from zero."""
        sizes, gram, largest = [len(rows) for rows in self.members], self.gram, 0
        if cold and self.classes > 2 and isinstance(gram, ComputedGram) and gram.has_cheap_rows:
            largest = min(_SMALL_CLASS, self.budget.most_rows(gram) // 2 - _LANES)
        by_rows = range(_FEWEST_BY_ROWS, largest + 1)
        # A batch reorders rows, which can lead the sigmoid's dual to another optimum than LIBSVM's.
        fewest = _MANY_CLASSES if self.kernel.name == "sigmoid" else 3
        groups: list[list[int]] = []
        for one in sorted(range(self.classes), key=lambda one: -sizes[one]):
            leader, room = sizes[groups[-1][0]] if groups else 0, 0
            if leader in by_rows:
                room = _SMALL_GROUP_ROWS if sizes[one] >= _ALIKE * leader else 0
                room = min(room, _MOST_IN_GROUP * leader)
            elif leader <= _TINY_CLASS and self.classes >= fewest:
                room = _TINY_GROUP_ROWS
            if groups and max(leader, 4) * (len(groups[-1]) + 1) <= room:
                groups[-1].append(one)
            else:
                groups.append([one])
        batches = []
        for at, group in enumerate(groups):
            listed = [np.take(group, np.triu_indices(len(group), 1))] if len(group) > 1 else []
            leader = sizes[group[0]]
            for other in groups[at + 1 :]:
                across = np.array([np.repeat(group, len(other)), np.tile(other, len(group))])
                together = leader <= _TINY_CLASS or leader in by_rows
                listed += [across] if together else np.hsplit(across, across.shape[1])
            for two in listed:
                firsts, seconds = two if two.size > 2 else np.sort(two, axis=0)
                batches.append(Batch(firsts, seconds, leader in by_rows))
        return batches

    def cells(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The (pairs, m) rows and table columns, which are not padding, and the firsts' width."""
        order, starts = self._grouped
        own = np.array([batch.firsts, batch.seconds]).T
        other, begins = own[:, ::-1], starts[own]
        sizes = starts[own + 1] - begins
        widths = sizes.max(axis=0)
        if len(own) > 1 or batch.row_by_row:
            widths[1] += -widths.sum() % (_LANES if batch.row_by_row else _LANES // 2)
        offsets = np.concatenate([np.arange(widths[0]), np.arange(widths[1])])
        real = offsets < sizes.repeat(widths, axis=1)
        rows = order[begins.repeat(widths, axis=1) + offsets * real]
        return rows, (other - (other > own)).repeat(widths, axis=1), real, int(widths[0])

    @cached_property
    def _grouped(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate(self.members), starts_from(np.array([*map(len, self.members)]))

    def solve(self, settings: ExactSettings, start: Solution | None = None) -> Solution:
        """Fit all the rows. A `start` is the solution for a lower C."""
        return self.solve_folds(settings, Folding(), start)[0]

    def solve_folds(
        self, settings: ExactSettings, folding: Folding, start: Solution | None
    ) -> list[Solution]:
        """A solution without the rows of each fold."""
        tables = np.zeros((len(folding.numbers), len(self.problem), self.classes - 1))
        figures = np.zeros((len(fields(Figures)), len(folding.numbers), self.count))
        job = _Job(self, settings, folding, start)
        for batch, (coefficients, found) in self._answers(_coefficients, job, "Training"):
            rows, columns, real, _ = self.cells(batch)
            tables[:, rows[real], columns[real]] = coefficients
            figures[:, :, self.numbers(batch)] = found
        return [Solution(table, Figures(*figures[:, at])) for at, table in enumerate(tables)]

    def scores(self, settings: ExactSettings, folding: Folding, start: Solution) -> np.ndarray:
        """A table of each row's decision values in the fold that leaves it out."""
        table = np.zeros((len(self.problem), self.classes - 1))
        job = _Job(self, settings, folding, start)
        for batch, scores in self._answers(_held_out_scores, job, "Calibrating"):
            rows, columns, real, _ = self.cells(batch)
            table[rows[real], columns[real]] = scores
        return table

    def _answers(self, task: Callable, job: _Job, label: str) -> Iterator[tuple[Batch, Any]]:
        """Each batch with its answer. Many pairs go in waves, so that few answers are held."""
        alone = job.folding.folds is None and job.start is None
        every = self.batches(alone and job.settings.svm_type == C_SVC)
        waves = spans(len(every), len(every) * _PAIRS_AT_ONCE // self.count)
        with stage(label if len(waves) > 1 else None) as advance:
            for wave in waves:
                batches = every[wave]
                yield from zip(batches, distributed_map(task, job, batches, label), strict=True)
                advance(1 / len(waves))

    def support(self, solution: Solution) -> np.ndarray:
        """The rows that are support vectors, grouped by class."""
        order = self._grouped[0]
        return order[np.any(solution.coefficients, axis=1).ravel()[order]]

    def machine(self, solution: Solution, settings: ExactSettings) -> KernelMachine:
        order, rows = self.support(solution), self.problem.rows
        counts = np.bincount(self.problem.classes[order], minlength=self.classes)
        if self.kernel.name == PRECOMPUTED:
            vectors: Rows = DenseRows(_serial_numbers(rows)[order, None].astype(np.float64))
        else:
            vectors = rows[order]
        return KernelMachine(
            self.kernel, vectors.to_sparse(), solution.coefficients[order],
            solution.figures.rho.copy(), counts, settings.svm_type,
        )  # fmt: skip


@dataclass(eq=False)
class Folding:
    """Which rows to leave out. By default there is one fit, and it leaves out none."""

    folds: np.ndarray | None = None  # A table of fold numbers, or a view that repeats one column.
    numbers: range = range(1)


@dataclass(eq=False)
class _Job:
    pairs: Pairs
    settings: ExactSettings
    folding: Folding
    start: Solution | None


def _coefficients(job: _Job, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    coefficients, _, figures = _solve_batch(job, batch)
    return coefficients, figures


def _held_out_scores(job: _Job, batch: Batch) -> np.ndarray:
    assert job.folding.folds is not None
    scores = _solve_batch(job, batch)[1]
    rows, columns, real, _ = job.pairs.cells(batch)
    return scores[job.folding.folds[rows[real], columns[real]], np.arange(scores.shape[1])]


@np.errstate(all="ignore")
def _solve_batch(job: _Job, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients and decision values, (folds, real cells), and (figure, folds, pairs)."""
    pairs, settings, folding, problem = job.pairs, job.settings, job.folding, job.pairs.problem
    rows, columns, real, split = pairs.cells(batch)
    weights = problem.row_weights[rows] * real
    if settings.svm_type == C_SVC:
        weights *= problem.class_weights[problem.classes[rows]]
    if folding.folds is not None:
        weights = weights * (
            folding.folds[rows, columns] != np.array(folding.numbers)[:, None, None]
        )
    shape, signs = (-1, *rows.shape), np.sign(batch.seconds - batch.firsts)[:, None]
    start = None
    if job.start:
        start = job.start.coefficients[rows, columns] * signs
        if settings.svm_type == NU_SVC:
            start /= np.nan_to_num(job.start.figures.implied[pairs.numbers(batch), None], nan=1)
        start = np.tile(start, (len(folding.numbers), 1))
    weights, unit = weights.reshape(-1, rows.shape[1]), 1.0
    if settings.svm_type == ONE_CLASS_SVM:
        # The coefficients sum to nu x rows. Far below 1, any start would pass the tolerance, so
        # the same problem is solved in units where they sum to 1.
        settings = replace(settings, nu=max(settings.nu, _LEAST_NU))
        unit = min(settings.nu * problem.row_weights.sum(), 1.0) or 1.0
        weights, start = weights / unit, None if start is None else start / unit
    duals = pose_duals(settings, problem.targets[rows[0]], weights, split, start)
    targets = duals.neg_grad.copy()
    if batch.row_by_row:
        assert isinstance(pairs.gram, ComputedGram)
        solve_row_by_row(pairs.gram, rows, duals, settings.tol, pairs.budget, settings.most_steps)
    elif len(rows) == 1:
        gram = pairs.gram[rows[0, variables(settings, rows.shape[1])]]
        scalable = folding.folds is None and settings.svm_type in (C_SVC, EPSILON_SVR)
        solve(gram, duals, settings.tol, pairs.budget, scalable, settings.most_steps)
    else:
        used = np.zeros(len(problem), bool)
        used[rows] = True
        gram, places = pairs.gram[np.flatnonzero(used)], np.cumsum(used)[rows] - 1
        solve_stack(gram, places, duals, settings.tol, settings.most_steps)
    coefficients, scores, figures = read_duals(settings, duals, targets)
    if unit < 1:
        # With no row at its bound none is an outlier, so rounding must not push the boundary's out.
        slack = settings.tol * (figures.bounded == 0)
        coefficients, scores = unit * coefficients, unit * (scores + slack[:, None])
        figures.rho, figures.objective = unit * (figures.rho - slack), unit**2 * figures.objective
    figures.rho = figures.rho.reshape(-1, len(rows)) * signs.T
    return (
        (coefficients.reshape(shape) * signs)[:, real],
        (scores.reshape(shape) * signs)[:, real],
        np.array([figure.reshape(-1, len(rows)) for figure in vars(figures).values()]),
    )


@np.errstate(all="ignore")
def _gram_of(rows: Rows, kernel: Kernel) -> Gram:
    everyone = np.arange(len(rows))
    if kernel.name == PRECOMPUTED:
        require_memory(16.0 * len(rows) ** 2, "the precomputed kernel", "Train on fewer rows.")
        serials, places = np.unique(_serial_numbers(rows), return_inverse=True)
        matrix = Columns(serials).to_array(rows, np.float64)
        return StoredGram(matrix.take(places, axis=1), everyone)
    rows = Columns.fit(rows).apply(rows)
    layout = Layout.of(kernel, rows, len(rows) <= FEW_VECTORS or kernel.name == "linear")
    gram = ComputedGram(layout, rows, everyone, layout.single_error < np.inf)
    gram.convert()
    return gram


def _serial_numbers(rows: Rows) -> np.ndarray:
    """Feature 0 of each row of a precomputed kernel: the column that stands for that row."""
    serials = Columns(np.zeros(1, np.int32)).to_array(rows, np.float64)[:, 0]
    for row in np.flatnonzero(serials == 0)[:1]:
        raise RowError(row, "with -t 4 the first column must be 0:sample_serial_number, from 1")
    for row in np.flatnonzero((serials < 1) | (serials >= rows.width))[:1]:
        raise RowError(
            row,
            f"sample_serial_number {serials[row]:g} is out of range: with -t 4 it names one of "
            f"the columns 1 to {rows.width - 1}",
        )
    return serials.astype(np.int32)

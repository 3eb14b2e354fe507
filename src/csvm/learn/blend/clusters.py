"""The Clustered SVM as a member; and with no clusters, the linear SVM."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from csvm.base.memory import return_freed_memory
from csvm.base.parallel import thread_map
from csvm.features.clustering.clusters import Clusters, LocalBlocks, cluster_count, usual_overlap
from csvm.features.clustering.kmeans import SAMPLE_PER_CENTRE
from csvm.features.clustering.space import SAMPLE_ROWS, Space
from csvm.learn.blend.stacking import FEW_POSITIVES
from csvm.learn.blend.task import (
    BIAS,
    COSTS,
    FIRST_ROWS,
    LEAF_BYTES,
    Candidate,
    Finished,
    Task,
    walk,
)
from csvm.model.linear import LinearMachine
from csvm.solvers.linear.dual import Expanded, Loss, Solution, solve
from csvm.solvers.linear.sweeps import Whole
lazy from csvm.learn.blend.distance import Step, learn_distance
lazy from csvm.learn.clustered.slopes import support_slopes

TOLERANCE, PASSES = 0.05, 100
TRIAL_PASSES = 5  # Enough to rank the members, in a fraction of the time.
CLEAN = 0.3  # Below this share of the targets' variance, the error is not worth a lower lambda.


def fit_linear(task: Task) -> Candidate:
    """On all the columns. C is searched where it matters most, which is among many rare ones."""
    words, given = not task.dense.width and task.rare.width > task.size, task.settings.asked.C
    # Text is nearly separable, so C matters little and two passes all but settle the score.
    fits = _Fits(task, None, None, 2 if words and task.effort == 1 else TRIAL_PASSES)
    searched = not given and (task.effort > 1 or _has_many_levels(task))
    cost = walk(COSTS, lambda C: fits.loss(C, 0)) if searched else given or 1
    return fits.candidate("linear", cost, 0)


def clusters_space(task: Task) -> Space:
    """The distance that a Clustered SVM's slopes give, on rows that are never held out."""
    sample = task.sample(min(task.size // 5, FIRST_ROWS))
    sample = replace(sample, fold_of=np.minimum(sample.fold_of, 0))
    rows = sample.dense[:SAMPLE_ROWS]
    if not 0 < len(sample.held_out) < len(sample):
        return Space.fit(rows, task.rng(31))

    def fit(space: Space) -> Step:
        if (fits := _clustered(sample, space, rough=True)) is None:
            return Step(space, np.inf, lambda: rows.values[:0])
        return Step(space, fits.loss(1, 1), fits.slopes)

    return learn_distance(fit, rows, lambda: task.rng(31)).space


def fit_clusters(task: Task, space: Space) -> Candidate | None:
    """None if the rows make but one cluster."""
    if (fits := _clustered(task, space)) is None:
        return None
    cost, lam, blind = task.settings.asked.C or 1, 1.0, task.loss(task.targets.mean(axis=0))
    if task.effort > 1 or fits.loss(cost, lam) > CLEAN * blind:
        lam = walk(COSTS[: COSTS.index(1) + 1], lambda lam: fits.loss(cost, lam))
    return fits.candidate("clusters", cost, lam)


def _clustered(task: Task, space: Space, rough: bool = False) -> _Fits | None:
    count = cluster_count(task.size, 2 * task.outputs, space.width)  # Half the model's room.
    others = _points(task, space, SAMPLE_PER_CENTRE * count) if task.whole else None
    count = count if others is None else min(count, max(len(others) // 3, 2))
    overlap = usual_overlap(task.size, count)
    found = Clusters.fit(space, task.dense, count, overlap, task.rng(30), rough, others)
    return found and _Fits(task, *found, TRIAL_PASSES)


def _points(task: Task, space: Space, wanted: int) -> np.ndarray:
    """From the blocks, as a sample is too small for so many centres. They take its leaves' room."""
    assert task.whole
    room = max(len(task) * LEAF_BYTES // (12 * space.width + 96), len(task))
    parts: list[np.ndarray] = []
    for block in task.whole:
        parts.append(space.points(block.dense[np.flatnonzero(block.weights)]))
        if sum(map(len, parts)) >= min(wanted, room):
            break
    return np.concatenate(parts)


class _Fits:
    """Rough fits in which a split's rows have no weight, and a last one that starts from there."""

    def __init__(
        self, task: Task, clusters: Clusters | None, blocks: LocalBlocks | None, passes: int
    ) -> None:
        self.task, self.clusters, self.blocks, self.passes = task, clusters, blocks, passes
        self.tried: dict[tuple[float, float], tuple[np.ndarray, Solution]] = {}

    def loss(self, cost: float, lam: float) -> float:
        return self.task.loss(self._trial(cost, lam)[0])

    def slopes(self) -> np.ndarray:
        """(some support vectors, dense columns), at the usual cost and lambda."""
        assert self.clusters is not None and self.blocks is not None
        solution, dense = self._trial(1, 1)[1], self.task.dense
        parts = support_slopes(
            solution, self.blocks, np.arange(self.task.outputs),
            solution.weights[: dense.width].T, self.clusters.space.projection,
        )  # fmt: skip
        return np.concatenate([dense.values[:0], *parts])

    def candidate(self, name: str, cost: float, lam: float) -> Candidate:
        scores, trial = self._trial(cost, lam)
        duals = trial.duals
        self.tried.clear()

        def finish(weight: float) -> Finished:
            tolerance = _tolerance(self.task)
            # A shorter trial's duals would save no pass.
            start = duals if len(duals) and self.passes == TRIAL_PASSES else None
            return self.finished(self._solve(cost, lam, np.zeros(0, int), tolerance, PASSES, start))

        found, space = (
            Candidate(name, scores, finish),
            self.clusters.space if self.clusters else None,
        )
        return found._replace(on_whole=partial(_on_whole, found, space, cost, lam))

    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        task, blocks = self.task, self.blocks[rows] if self.blocks else None
        scores = self._machine(solution).scores_with(task.dense[rows], blocks)
        scores += task.rare[rows].dot(solution.weights[task.dense.width :])
        return scores

    def finished(self, solution: Solution) -> Finished:
        return Finished((self._machine(solution),), solution.weights[self.task.dense.width :])

    def _trial(self, cost: float, lam: float) -> tuple[np.ndarray, Solution]:
        """The held-out scores, and one split's solution."""
        task = self.task
        # Descent moves a heavy row no faster than a light one, so a weighted class takes longer.
        heaviest = int(task.weights.max()) if task.dense.width else 0
        passes = min(max(self.passes, heaviest), PASSES)

        def fit(split: np.ndarray) -> tuple[np.ndarray, Solution]:
            solution = self._solve(cost, lam, split, 2 * TOLERANCE, passes)
            return self.scores(solution, split), solution

        if (cost, lam) not in self.tried:
            scores, solutions = zip(*thread_map(fit, task.splits), strict=True)
            self.tried[cost, lam] = np.concatenate(scores), solutions[0]
        return self.tried[cost, lam]

    def _solve(
        self,
        cost: float,
        lam: float,
        left_out: np.ndarray,
        tolerance: float,
        passes: int,
        start: np.ndarray | None = None,
    ) -> Solution:
        task = self.task
        rows, loss = _terms(task, self.blocks, cost, lam, left_out)
        seed, trial = task.settings.seed, bool(len(left_out))
        return solve(rows, loss, tolerance, seed, passes, start, trial, not trial and start is None)

    def _machine(self, solution: Solution) -> LinearMachine:
        weights = np.ascontiguousarray(solution.weights[: self.task.dense.width])
        local = solution.local if self.clusters else None
        return LinearMachine(weights, solution.intercepts, self.clusters, local)


def _has_many_levels(task: Task) -> bool:
    """Whether rows have several rare entries, which are not words."""
    words = not task.dense.width and task.rare.width > task.size
    return len(task.rare.values) > 2 * len(task) and not words


def _tolerance(task: Task) -> float:
    """Of a last fit. What many levels explain is small beside the noise, and so beside the gap."""
    return task.settings.asked.tol or TOLERANCE / (10 if _has_many_levels(task) else 1)


def _terms(
    task: Task, blocks: LocalBlocks | None, cost: float, lam: float, left_out: np.ndarray
) -> tuple[Expanded, Loss]:
    # A row that far outweighs all the usual ones together would only stall descent.
    costs = cost * np.minimum(task.weights, max(len(task), PASSES), dtype=float)
    costs[left_out] = 0
    if task.classes is None:
        loss = Loss(task.targets[:, 0].astype(float), None, costs, True, task.settings.tube)
    else:
        loss = Loss(task.classes.astype(float), np.arange(task.outputs, dtype=float), costs)
    if not task.dense.width:
        return Expanded(task.rare, 1.0, shuffled=True), loss
    rare = task.rare if task.rare.width else None
    return Expanded(task.dense, BIAS, blocks, math.sqrt(lam), True, rare=rare), loss


def _on_whole(
    sampled: Candidate, space: Space | None, cost: float, lam: float, task: Task
) -> Candidate:
    """Its parameters stay: as a prior, they suit any number of rows."""
    return_freed_memory()
    fits = (space and _clustered(task, space)) or _Fits(task, None, None, 0)
    tolerance, held_out = _tolerance(task), task.held_out

    @cache
    def solution(hiding: bool) -> Solution:
        assert task.whole
        whole = Whole.of(task.whole.map(partial(_block_terms, fits.clusters, cost, lam, hiding)))
        terms = _terms(task, fits.blocks, cost, lam, held_out[:0])
        return solve(*terms, tolerance, task.settings.seed, PASSES, whole=whole)

    # Many hidden rows would be missed in the model, and more would spoil their own scores.
    hidden = _hidden_share(task)
    scores = fits.scores(solution(True), held_out) if 0 < hidden <= 1 / 4 else sampled.scores
    reused = 0 < hidden <= 1 / 25 and _has_no_rare_class(task)
    return Candidate(sampled.name, scores, lambda _: fits.finished(solution(reused)))


def _hidden_share(task: Task) -> float:
    """Of all the rows, the held-out ones, with their copies and groups as one block has them."""
    assert task.whole
    block = task.whole[task.whole.count - 1]
    copies = block.weights @ (block.fold_of == 0) / (block.weights.sum() or 1)
    return len(task.held_out) / task.size + float(copies)


def _has_no_rare_class(task: Task) -> bool:
    """A sample is made to have a few rows of each class, which may be all that it has."""
    return task.classes is None or np.bincount(task.classes).min() > FEW_POSITIVES


def _block_terms(
    clusters: Clusters | None, cost: float, lam: float, hiding: bool, block: Task
) -> tuple[Expanded, Loss]:
    left_out = np.flatnonzero((block.fold_of == 0) & hiding)
    return _terms(block, clusters.blocks(block.dense) if clusters else None, cost, lam, left_out)

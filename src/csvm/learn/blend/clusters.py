"""The Clustered SVM as a member; and with no clusters, the linear SVM."""

from __future__ import annotations

import math

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.clusters import Clusters, LocalBlocks, cluster_count, usual_overlap
from csvm.features.clustering.space import Space
from csvm.learn.blend.task import Candidate, Finished, Task, walk
from csvm.learn.problem import Problem
from csvm.model.linear import LinearMachine
from csvm.model.model import CLASSIFY, REGRESS
from csvm.solvers.linear.dual import Expanded, Loss, Solution, solve

COSTS = [1 / 256, 1 / 16, 1.0, 16.0]
LAMBDAS = [0.01, 0.06, 0.3, 1.0]
BIAS = 0.3  # Dense columns are centred. A larger bias would take most of each step, and add noise.
TOLERANCE, PASSES = 0.05, 100
TRIAL_TOLERANCE, TRIAL_PASSES = 0.1, 5
CLEAN = 0.3  # Below this share of the targets' variance, the error is not worth a lower lambda.


def fit_linear(task: Task) -> Candidate:
    """On all the columns. C is searched where it matters most, which is among many rare ones."""
    words, given = not task.dense.width and task.rare.width > len(task), task.settings.asked.C
    # Text is nearly separable, so C matters little and two passes all but settle the score.
    fits = _Fits(task, None, None, 2 if words and task.effort == 1 else TRIAL_PASSES)
    searched = not given and (
        task.effort > 1 or (len(task.rare.values) > 2 * len(task) and not words)
    )
    cost = walk(COSTS, COSTS.index(1), lambda C: fits.loss(C, 0)) if searched else given or 1
    return fits.candidate("linear", cost, 0)


def pilot_space(task: Task) -> Space:
    """The metric that a small Clustered SVM's slopes give, on rows that are never held out."""
    from csvm.learn.clustered.pilot import Pilot

    labels = np.arange(0 if task.classes is None else max(task.outputs, 2), dtype=float)
    classes = np.zeros(len(task), np.int64) if task.classes is None else task.classes
    targets = (task.targets[:, 0] if task.classes is None else classes).astype(float)
    problem = Problem(
        REGRESS if task.classes is None else CLASSIFY, task.dense, targets,
        task.weights.astype(float), labels, classes, np.ones(max(len(labels), 1)),
    )  # fmt: skip
    if not len(free := task.without(task.held_out)):
        return Pilot(problem, task.settings.seed).space("plain")
    pilot = Pilot(problem, task.settings.seed, free)
    return pilot.space(pilot.choose_distance())


def fit_clusters(task: Task, space: Space) -> Candidate | None:
    """None if the rows make but one cluster."""
    rng, cost = task.rng(30), task.settings.asked.C or 1
    count = cluster_count(len(task), 2 * task.outputs, space.width)  # Half the model's room.
    found = Clusters.fit(space, task.dense, count, usual_overlap(len(task), count), rng)
    if found is None:
        return None
    fits = _Fits(task, *found, TRIAL_PASSES)
    lam, blind = LAMBDAS[-1], task.loss(task.targets.mean(axis=0))
    if task.effort > 1 or fits.loss(cost, lam) > CLEAN * blind:
        lam = walk(LAMBDAS, len(LAMBDAS) - 1, lambda lam: fits.loss(cost, lam))
    return fits.candidate("clusters", cost, lam)


class _Fits:
    """Rough fits in which a split's rows have no weight, and a last one that starts from there."""

    def __init__(
        self, task: Task, clusters: Clusters | None, blocks: LocalBlocks | None, passes: int
    ) -> None:
        self.task, self.clusters, self.blocks, self.passes = task, clusters, blocks, passes
        self.tried: dict[tuple[float, float], tuple[np.ndarray, np.ndarray]] = {}

    def loss(self, cost: float, lam: float) -> float:
        return self.task.loss(self._trial(cost, lam)[0])

    def candidate(self, name: str, cost: float, lam: float) -> Candidate:
        scores, duals = self._trial(cost, lam)
        self.tried.clear()

        def finish(weight: float) -> Finished:
            tolerance = self.task.settings.asked.tol or TOLERANCE
            start = (
                duals if len(duals) and self.passes == TRIAL_PASSES else None
            )  # Or it saves no pass.
            solution = self._solve(cost, lam, np.zeros(0, int), tolerance, PASSES, start)
            return Finished((self._machine(solution),), solution.weights[self.task.dense.width :])

        return Candidate(name, scores, finish)

    def _trial(self, cost: float, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """The held-out scores, and one split's duals."""
        task = self.task
        # Descent moves a heavy row no faster than a light one, so a weighted class takes longer.
        heaviest = int(task.weights.max()) if task.dense.width else 0
        passes = min(max(self.passes, heaviest), PASSES)

        def fit(split: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            solution = self._solve(cost, lam, split, TRIAL_TOLERANCE, passes)
            blocks = self.blocks[split] if self.blocks else None
            scores = self._machine(solution).scores_with(task.dense[split], blocks)
            scores += task.rare[split].dot(solution.weights[task.dense.width :])
            return scores, solution.duals

        if (cost, lam) not in self.tried:
            scores, duals = zip(*thread_map(fit, task.splits), strict=True)
            self.tried[cost, lam] = np.concatenate(scores), duals[0]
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
        costs = cost * task.weights.astype(float)
        costs[left_out] = 0
        if task.classes is None:
            loss = Loss(task.targets[:, 0].astype(float), None, costs, True, task.settings.tube)
        else:
            loss = Loss(task.classes.astype(float), np.arange(task.outputs, dtype=float), costs)
        rows = Expanded(task.rare, 1.0, shuffled=True)
        if task.dense.width:
            rare = task.rare if task.rare.width else None
            rows = Expanded(task.dense, BIAS, self.blocks, math.sqrt(lam), True, rare=rare)
        seed, trial = task.settings.seed, bool(len(left_out))
        return solve(rows, loss, tolerance, seed, passes, start, trial, not trial and start is None)

    def _machine(self, solution: Solution) -> LinearMachine:
        weights = np.ascontiguousarray(solution.weights[: self.task.dense.width])
        local = solution.local if self.clusters else None
        return LinearMachine(weights, solution.intercepts, self.clusters, local)

"""The distance that clusters and kernels use, learned from a kernel machine's slopes.

Each round stretches the directions in which the scores change, and fits again: a Recursive
Feature Machine (Radhakrishnan et al., 2024). Rows outside the sample choose among the rounds.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.metric import diagonal_factor, metric_factor
from csvm.features.clustering.space import COMPONENTS, Space, principal_axes
from csvm.features.kernels.matern import matern, matern_panels
from csvm.learn.blend.task import Task
from csvm.rows import DenseRows
from csvm.solvers.ridge import Ridge

SAMPLE_ROWS, TEST_ROWS = 800, 1500
ROUNDS, FEW_ROWS = 3, 1000
RIDGE = 0.03
BANDWIDTH = 0.7  # Of the root-mean-square distance.


class Step(NamedTuple):
    space: Space
    ridge: float
    loss: float
    points: np.ndarray  # Of the sample, in bandwidths.
    coefficients: np.ndarray


def in_bandwidths(space: Space, bandwidth: float = BANDWIDTH) -> Space:
    factor = np.float32(1 / (np.sqrt(2) * bandwidth))
    return Space(space.projection * factor, space.offset * factor)


class Metric:
    """Learned without the rows `held_out`, whose scores it therefore leaves honest."""

    def __init__(self, task: Task, held_out: np.ndarray, stream: int, given: list[Space]) -> None:
        self.task, self.held_out, self.stream = task, held_out, stream
        others, size = task.without(held_out), int(SAMPLE_ROWS * task.effort ** (1 / 3))
        self.sample = others[:size]
        self.test = np.r_[others[size:], held_out][: TEST_ROWS * task.effort]
        self.rows, self.test_rows = task.dense[self.sample], task.dense[self.test]
        self.unlabelled = task.dense[: 2 * size]
        self.weights, targets = task.weights[self.sample], task.targets[self.sample]
        self.mean = self.weights @ targets / self.weights.sum()
        self.targets = targets - self.mean
        self.frame = None  # The axes of a full metric, if the features are too many.
        if task.dense.width > COMPONENTS:
            self.frame = principal_axes(self.unlabelled, COMPONENTS, task.rng(stream))
        self.plain = self.best = self._fit(self._space(self.frame))
        kinds = [self._diagonal, self._full]
        for _ in range(ROUNDS):
            slopes = self._slopes(self.best)
            steps = thread_map(lambda kind: self._fit(kind(slopes)), kinds)  # noqa: B023
            step, kind = min(zip(steps, kinds, strict=True), key=lambda pair: pair[0].loss)
            if not step.loss < self.best.loss:
                break
            self.best, kinds = step, [kind]
        self.best = min([self.best, *map(self._fit, given)], key=lambda step: step.loss)

    def loss_at(self, ridge: float, space: Space, bandwidth: float = BANDWIDTH) -> float:
        if (ridge, space, bandwidth) == (self.best.ridge, self.best.space, BANDWIDTH):
            return self.best.loss
        return self._fit(space, ridge, bandwidth).loss

    def _space(self, factor: np.ndarray | None) -> Space:
        return Space.fit(self.unlabelled, self.task.rng(self.stream), factor)

    def _fit(self, space: Space, ridge: float = RIDGE, bandwidth: float = BANDWIDTH) -> Step:
        scaled = in_bandwidths(space, bandwidth)
        points = scaled.points(self.rows)
        fitted = Ridge(
            matern_panels(points), self.task.ridges(ridge, self.sample), self.targets
        ).coefficients
        scores = matern(scaled.points(self.test_rows), points) @ fitted + self.mean
        return Step(space, ridge, self.task.loss(scores, self.test), points, fitted)

    def _slopes(self, step: Step) -> np.ndarray:
        """(sample, features): of each row's own class's score, at that row."""
        pulls, classes = matern(step.points, step.points, derivative=True), self.task.classes
        own = step.coefficients.T
        pulls *= own if classes is None or len(own) == 1 else own[classes[self.sample]]
        slopes = pulls @ step.points - pulls.sum(axis=1)[:, None] * step.points
        return slopes @ step.space.projection.T

    def _diagonal(self, slopes: np.ndarray) -> Space:
        factors = diagonal_factor(np.einsum("ij,ij->j", slopes, slopes, dtype=float))
        if self.frame is None:
            return self._space(np.diag(factors))
        stretched = DenseRows(self.unlabelled.values * factors)
        axes = principal_axes(stretched, COMPONENTS, self.task.rng(self.stream))
        return self._space(factors[:, None] * axes)

    def _full(self, slopes: np.ndarray) -> Space:
        slopes = (slopes if self.frame is None else slopes @ self.frame).astype(float)
        factor = metric_factor(slopes.T @ slopes, "full")
        return self._space(factor if self.frame is None else self.frame @ factor)


def learn_metrics(task: Task, given: list[Space]) -> list[Metric]:
    """One for each set of folds. Most rows are outside a set, unless that would take too long."""
    together = 1 if len(task) < FEW_ROWS * task.effort and len(task.folds) > 2 else 2
    sets = [task.folds[at : at + together] for at in range(0, len(task.folds), together)]
    return thread_map(
        lambda at: Metric(task, np.concatenate(sets[at]), 20 + at, given), range(len(sets))
    )

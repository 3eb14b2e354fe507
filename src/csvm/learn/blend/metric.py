"""The kernel's distance and ridge, as a machine on a sample of the rows finds them."""

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.space import Space
from csvm.features.kernels.matern import matern, matern_panels
from csvm.learn.blend.distance import Step, learn_distance
from csvm.learn.blend.task import Task
from csvm.solvers.ridge import Ridge

SAMPLE_ROWS = 800
RIDGE = 0.03  # At C = 1.
BANDWIDTH = 0.7  # Of the root-mean-square distance.


def in_bandwidths(space: Space, bandwidth: float = BANDWIDTH) -> Space:
    factor = np.float32(1 / (np.sqrt(2) * bandwidth))
    return Space(space.projection * factor, space.offset * factor)


class Metric:
    """Learned without the rows `held_out`, whose scores it therefore leaves honest."""

    def __init__(self, task: Task, held_out: np.ndarray, stream: int, given: list[Space]) -> None:
        self.task, self.held_out, self.stream = task, held_out, stream
        others, size = task.without(held_out), int(SAMPLE_ROWS * task.effort ** (1 / 3))
        self.sample = others[:size]
        self.test = np.r_[others[size:], held_out][: 2 * SAMPLE_ROWS * task.effort]
        self.rows, self.test_rows = task.dense[self.sample], task.dense[self.test]
        self.weights, targets = task.weights[self.sample], task.targets[self.sample]
        self.mean = self.weights @ targets / self.weights.sum()
        self.targets = targets - self.mean
        best = learn_distance(self._fit, task.dense[: 2 * size], lambda: task.rng(stream))
        self.best = min([best, *map(self._fit, given)], key=lambda step: step.loss)

    def loss_at(self, ridge: float, bandwidth: float) -> float:
        if (ridge, bandwidth) == (RIDGE, BANDWIDTH):
            return self.best.loss
        return self._fit(self.best.space, ridge, bandwidth).loss

    def _fit(self, space: Space, ridge: float = RIDGE, bandwidth: float = BANDWIDTH) -> Step:
        scaled, classes = in_bandwidths(space, bandwidth), self.task.classes
        points = scaled.points(self.rows)
        fitted = Ridge(
            matern_panels(points), self.task.ridges(ridge, self.sample), self.targets
        ).coefficients
        scores = matern(scaled.points(self.test_rows), points) @ fitted + self.mean

        def slopes() -> np.ndarray:
            """Of each row's own class's score, at that row."""
            pulls, own = matern(points, points, derivative=True), fitted.T
            pulls *= own if classes is None or len(own) == 1 else own[classes[self.sample]]
            return (pulls @ points - pulls.sum(axis=1)[:, None] * points) @ space.projection.T

        return Step(space, self.task.loss(scores, self.test), slopes)


def learn_metrics(task: Task, given: list[Space]) -> list[Metric]:
    """One for each pair of folds."""
    sets = [task.folds[at : at + 2] for at in range(0, len(task.folds), 2)]
    return thread_map(
        lambda at: Metric(task, np.concatenate(sets[at]), 20 + at, given), range(len(sets))
    )

"""The member that has a Matern kernel machine in each k-means cluster, or one if rows are few.

A cluster's machine trains on the rows inside it and on those nearest its boundary. Its loss is
squared, so the factorisation that fits it also gives its held-out scores.
"""

from dataclasses import replace

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.space import Space
from csvm.features.kernels.matern import matern, matern_panels
from csvm.features.scaling.mixed import USUAL_WIDTH
from csvm.learn.blend.metric import BANDWIDTH, RIDGE, Metric, in_bandwidths, learn_metrics
from csvm.learn.blend.task import COSTS, MOST_VALUES, Candidate, Finished, Task, walk
from csvm.model.matern import MaternMachine
from csvm.rows import DenseRows, starts_from
from csvm.solvers.ridge import Ridge

CLUSTER_ROWS = 1000  # That a machine trains on. Its cost for each row goes with the square.
FULL_SIZE_ROWS = 12_000  # With more rows, the clusters shrink so that the cost stays level.
_NEIGHBOURS = 5
_WHITENING, _FAINT = (
    0.35,
    1e-4,
)  # 1/2 would whiten fully. Axes of less variance are not raised more.


def bandwidths(task: Task) -> dict[str, float]:
    """One for each member, by name."""
    return {"kernel": BANDWIDTH} | ({"wide kernel": 2.5} if task.effort > 1 else {})


def cluster_rows(task: Task) -> int:
    """How many rows a cluster's machine trains on, or 0 if the member is not affordable."""
    # Wide rows cost more everywhere.
    budget = FULL_SIZE_ROWS * max(task.dense.width / USUAL_WIDTH, 1)
    size = CLUSTER_ROWS * np.sqrt(min(budget / task.size, 1) * max(task.effort / 2, 1))
    values = len(task) * (min(task.dense.width, 64) + 2 * task.outputs + 2)
    return int(size) if 3 * size >= CLUSTER_ROWS and values <= MOST_VALUES else 0


def fit_kernel(task: Task, metrics: list[Metric], name: str, bandwidth: float) -> Candidate:
    """A machine in each of the metrics, with one ridge."""

    def loss_at(cost: float) -> float:
        return sum(thread_map(lambda metric: metric.loss_at(RIDGE / cost, bandwidth), metrics))

    ridge = RIDGE / (task.settings.asked.C or walk(COSTS[::-1], loss_at))
    scores = np.zeros_like(task.targets)

    def fit(metric: Metric) -> MaternMachine:
        return _fit(task, in_bandwidths(metric.best.space, bandwidth), ridge, metric, scores)

    finished = Finished(tuple(thread_map(fit, metrics)))
    return Candidate(name, scores[task.held_out], lambda _: finished)


def fit_whitened(task: Task) -> Candidate:
    """The kernel on decorrelated columns, for a signal in faint differences, as in spectra."""
    values, axes = np.linalg.eigh(np.atleast_2d(np.cov(task.dense.values, rowvar=False)))
    values = values.clip(0) / (values.mean() or 1)
    # An axis with no variance, such as a one-hot field's sum, would only push new rows away.
    factors = (values > _FAINT**3) * (values + _FAINT) ** -_WHITENING
    factors /= np.sqrt(values @ factors**2 / len(values)) or 1
    matrix = (axes * factors @ axes.T).astype(np.float32)
    white = replace(task, dense=DenseRows(task.dense.values @ matrix))
    found = fit_kernel(white, learn_metrics(white, []), "whitened kernel", BANDWIDTH)
    machines = []
    for machine in found.finish(1).machines:
        assert isinstance(machine, MaternMachine)
        space = Space(matrix @ machine.space.projection, machine.space.offset)
        machines.append(replace(machine, space=space))
    return found._replace(finish=lambda _: Finished(tuple(machines)))


def _fit(
    task: Task, space: Space, ridge: float, metric: Metric, scores: np.ndarray
) -> MaternMachine:
    """Also writes the `scores` of the rows that the metric has not seen."""
    points, fold_of = space.points(task.dense), np.full(len(task), -1)
    fold_of[metric.held_out] = task.fold_of[metric.held_out]
    centres, homes, clusters = _clusters(points, cluster_rows(task), task.rng(metric.stream, 1))
    tested = metric.held_out[np.argsort(homes[metric.held_out], kind="stable")]
    firsts = starts_from(np.bincount(homes[tested], minlength=len(clusters)))

    def fit(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Held-out rows go last, as the solver needs.
        rows = clusters[number][np.argsort(fold_of[clusters[number]], kind="stable")]
        own, weights = tested[firsts[number] : firsts[number + 1]], task.weights[rows]
        targets, folds = task.targets[rows], fold_of[rows]
        if (targets == targets[0]).all():
            scores[own] = targets[0]
            return rows[:0], targets[:0], targets[0]
        seen = weights * (folds < 0 if folds[0] < 0 else 1)
        mean, vectors = seen @ targets / seen.sum(), points[rows]
        solution = Ridge(matern_panels(vectors), task.ridges(ridge, rows), targets - mean)
        outside = own[~np.isin(own, rows, kind="table")] if len(own) else own
        scores[outside] = matern(points[outside], vectors) @ solution.coefficients + mean
        if len(last := rows[folds >= 0]):
            at_home = homes[last] == number
            scores[last[at_home]] = solution.held_out(fold_of[last])[at_home] + mean
        return rows, solution.coefficients, mean

    order = np.argsort([-len(rows) for rows in clusters], kind="stable")
    fits = thread_map(fit, order.tolist())
    members, coefficients, means = zip(*(fits[at] for at in np.argsort(order)), strict=True)
    used, numbers = np.unique(np.concatenate(members), return_inverse=True)
    return MaternMachine(
        space, centres, points[used], starts_from(np.array([*map(len, members)])),
        numbers.astype(np.int32), np.concatenate(coefficients), np.array(means, np.float32),
    )  # fmt: skip


def _clusters(
    points: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[Centres, np.ndarray, list[np.ndarray]]:
    """The centres, each point's nearest, and about `size` points for each centre to train on."""
    count = 1 if len(points) <= 1.4 * size else -(-2 * len(points) // size)
    means = kmeans(points, count, rng, 5, 100)[0] if count > 1 else points[:1]
    centres = Centres.indexed(means, rng, _NEIGHBOURS)
    nearest = centres.nearest(points, min(_NEIGHBOURS, len(means))).astype(np.int64)
    # How far a point is from the plane between its own centre and another.
    homes, margins = nearest[:, 0], np.zeros(nearest.shape, np.float32)
    own = means[homes]
    for rank in range(1, nearest.shape[1]):
        apart = own - means[nearest[:, rank]]
        lengths = np.sqrt(np.einsum("ij,ij->i", apart, apart)) + np.float32(1e-12)
        margins[:, rank] = np.einsum("ij,ij->i", points - own, apart) / lengths + lengths / 2
    margins[:, 0] = np.arange(-len(points), 0)
    entries = np.argsort(nearest.ravel().astype(np.uint16), kind="stable")
    clusters, sizes = [], np.bincount(homes, minlength=len(means))
    starts = starts_from(np.bincount(nearest.ravel(), minlength=len(means)))
    for number, inside in enumerate(sizes.tolist()):
        near = entries[starts[number] : starts[number + 1]]
        near = near[np.argsort(margins.ravel()[near])][
            : int(np.clip(1.2 * inside, size, 1.5 * size))
        ]
        clusters.append(near // nearest.shape[1] if len(near) else np.zeros(1, np.int64))
    return centres, homes, clusters

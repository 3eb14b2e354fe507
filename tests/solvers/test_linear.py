import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from csvm.base.parallel import using_cores
from csvm.features.clustering.clusters import Clusters
from csvm.features.clustering.space import Space
from csvm.rows import DenseRows
from csvm.solvers.linear.dual import Expanded, Loss, solve
from tests.support import blobs


def problem(kind, squared, cost, scale=1.0):
    matrix, labels = blobs(120, 5, classes=3)
    matrix[abs(matrix) < 0.6] = 0
    costs = cost * np.random.default_rng(1).uniform(0.5, 2, len(labels))
    if kind == "regress":
        return scale * matrix, Loss(matrix[:, 0] + np.sin(labels), None, costs, squared, 0.2)
    return scale * matrix, Loss(labels, np.array([1.0, 2.0, 3.0]), costs, squared)


def primal_and_dual(matrix, loss, column, w, duals):
    """Both objectives from their definitions."""
    scores = matrix @ w
    if loss.positives is None:
        targets = loss.targets
        excess = abs(scores - targets) - loss.tube
    else:
        targets = np.where(loss.targets == loss.positives[column], 1.0, -1.0)
        excess = 1 - targets * scores
        assert (duals * targets >= 0).all()
    primal = w @ w / 2 + loss.costs @ np.maximum(excess, 0) ** (1 + loss.squared)
    v = matrix.T @ duals
    dual = targets @ duals - loss.tube * abs(duals).sum() - v @ v / 2
    if loss.squared:
        return primal, dual - (duals**2 / (4 * loss.costs)).sum()
    assert (abs(duals) <= loss.costs * (1 + 1e-6)).all()
    return primal, dual


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", ["classify", "regress"])
@pytest.mark.parametrize(
    ("squared", "cost", "scale"), [(True, 0.01, 1), (True, 10, 1), (True, 1, 100), (False, 0.1, 1)]
)
def test_the_true_duality_gap_is_the_one_reported(sparse, kind, squared, cost, scale):
    matrix, loss = problem(kind, squared, cost, scale)
    rows = DenseRows(matrix).to_sparse() if sparse else DenseRows(matrix)

    solution = solve(Expanded(rows, bias=1.0), loss, 1e-6, max_passes=20_000, keep_duals=True)

    padded = np.column_stack([matrix, np.ones(len(matrix))])
    for column in range(loss.problems):
        w = np.append(solution.weights[:, column], solution.intercepts[column])
        primal, dual = primal_and_dual(padded, loss, column, w, solution.duals[:, column])
        assert -1e-12 <= 1 - dual / primal <= 1.01e-6
        assert solution.gaps[column] == pytest.approx(1 - dual / primal, abs=1e-8)


def test_squared_hinge_agrees_with_a_general_optimiser():
    matrix, loss = problem("classify", True, 2.0)
    signs = np.where(loss.targets == 1, 1.0, -1.0)

    def objective(w):
        excess = np.maximum(1 - signs * (matrix @ w), 0)
        return w @ w / 2 + loss.costs @ excess**2, w - 2 * (loss.costs * excess * signs) @ matrix

    expected = minimize(objective, np.zeros(5), jac=True, tol=1e-12).x
    assert_allclose(
        solve(Expanded(DenseRows(matrix)), loss, 1e-12).weights[:, 0], expected, atol=1e-5
    )


def test_implicit_blocks_give_the_answer_of_the_explicit_expansion():
    matrix, loss = problem("classify", True, 1.0)
    rows, rng = DenseRows(matrix.astype(np.float32)), np.random.default_rng(0)
    clusters, blocks = Clusters.fit(Space.fit(rows, rng), rows, 7, 3, rng)
    points = clusters.space.points(rows).astype(float)
    distances = np.square(points[:, None] - clusters.centres.centres).sum(axis=2)
    shares = np.maximum(np.sort(distances, axis=1)[:, 3:4] - distances, 0)
    shares /= np.linalg.norm(shares, axis=1, keepdims=True)
    offsets = (points[:, None] - clusters.centres.centres) / clusters.radii[:, None]
    local = shares[:, :, None] * np.concatenate([offsets, np.ones((120, 7, 1))], axis=2)
    explicit = np.hstack([matrix, 0.7 * local.reshape(120, -1)])

    implicit = solve(Expanded(rows, 1.0, blocks, 0.7), loss, 1e-5)
    expected = solve(Expanded(DenseRows(explicit), 1.0), loss, 1e-10)

    assert_allclose(implicit.objectives, expected.objectives, rtol=1e-3)
    local_weights = implicit.local[:, :, :6].reshape(3, -1).T / 0.7
    assert_allclose(np.vstack([implicit.weights, local_weights]), expected.weights, atol=0.02)


def test_doubling_a_cost_equals_repeating_the_row():
    matrix, loss = problem("classify", True, 1.0)
    repeated = np.r_[:120, :40]
    doubled = loss[:]
    doubled.costs = loss.costs * np.bincount(repeated)
    assert_allclose(
        solve(Expanded(DenseRows(matrix)), doubled, 1e-12).weights,
        solve(Expanded(DenseRows(matrix[repeated])), loss[repeated], 1e-12).weights,
        atol=1e-5,
    )


@pytest.mark.parametrize("cost", [0.01, 5.0])
def test_a_restart_from_the_optimum_only_has_to_confirm_it(cost):
    matrix, loss = problem("classify", True, cost)
    first = solve(Expanded(DenseRows(matrix)), loss, 1e-12, keep_duals=True)
    again = solve(Expanded(DenseRows(matrix)), loss, 1e-6, start=first.duals)
    assert again.passes.max() == 2 < first.passes.min()


def test_rows_of_zeros_and_of_no_cost_leave_a_finite_optimum():
    matrix, loss = problem("classify", False, 0.1)
    matrix[:5], loss.costs[5:10] = 0, 0
    solution = solve(Expanded(DenseRows(matrix)), loss, 1e-4, keep_duals=True)
    assert_allclose(abs(solution.duals[:10]), np.tile(loss.costs[:10, None], 3))
    assert solution.gaps.max() <= 1e-4


@pytest.mark.parametrize("width", [127, 128, 531])
def test_every_column_of_a_long_row_counts(width):
    matrix, labels = blobs(60, width, classes=2)
    loss = Loss(labels, np.ones(1), np.ones(60))
    found = solve(Expanded(DenseRows(matrix)), loss, 1e-6, keep_duals=True)
    primal, dual = primal_and_dual(matrix, loss, 0, found.weights[:, 0], found.duals[:, 0])
    assert 1 - dual / primal <= 1.01e-6


@pytest.mark.parametrize(("sparse", "width"), [(False, 20), (True, 20), (False, 531)])
def test_how_classes_share_threads_changes_no_bit(sparse, width):
    matrix, labels = blobs(400, width, classes=19)
    rows = DenseRows(matrix.astype(np.float32))
    loss = Loss(labels, np.arange(1.0, 20), np.ones(400))
    answers = []
    for jobs in (1, 2, 5, 19):
        with using_cores(jobs):
            answers.append(solve(Expanded(rows.to_sparse() if sparse else rows, 1.0), loss, 0.01))
    for answer in answers[1:]:
        assert_array_equal(answer.weights, answers[0].weights)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit

from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.rows import DenseRows
from csvm.solvers.linear import l1, lasso
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import Loss
from csvm.solvers.linear.l1 import minimise_l1
from csvm.solvers.linear.losses import Logistic, SquaredHinge
from tests.support import blobs

POSITIVES = np.array([1.0, 3.0])


def problem_of(shape):
    rng = np.random.default_rng(0)
    if shape == "wide":  # Most features are too slight ever to be used.
        matrix, labels = blobs(150, 900, noise=3)
        matrix *= (rng.random(matrix.shape) < 0.05) * np.where(np.arange(900) < 300, 1, 0.003)
    else:
        matrix, labels = blobs(300, 12, noise=2)
    if shape == "collinear":
        matrix = np.hstack([np.eye(3)[np.digitize(column, [-1, 1])] for column in matrix.T])
    if shape == "unscaled":
        matrix = (matrix + 20) * np.geomspace(1e-3, 1e3, 12)
    costs = rng.integers(0, 4, len(labels)) / 2
    return matrix, Loss(labels, POSITIVES, costs, True, 0.0, 0.5 * costs)


def design_of(matrix, sparse=True, bias=2.0, free_bias=False):
    return Design(DenseRows(matrix).to_sparse() if sparse else DenseRows(matrix), bias, free_bias)


def loss_and_gradient(w, matrix, loss, positive, logistic):
    matrix, own = np.c_[matrix, np.full(len(matrix), 2)], loss.targets == positive
    signs, costs = np.where(own, 1, -1), np.where(own, loss.costs, loss.negative_costs)
    margins = signs * (matrix @ w)
    values = np.logaddexp(0, -margins) if logistic else np.maximum(1 - margins, 0) ** 2
    slopes = -expit(-margins) if logistic else -2 * np.maximum(1 - margins, 0)
    return costs @ values, (costs * signs * slopes) @ matrix


@pytest.mark.parametrize("shape", ["narrow", "wide", "collinear", "unscaled"])
@pytest.mark.parametrize(("sparse", "free_bias"), [(True, False), (True, True), (False, True)])
@pytest.mark.parametrize("logistic", [True, False])
def test_the_kkt_conditions_hold_with_exact_zeros(shape, sparse, free_bias, logistic):
    matrix, loss = problem_of(shape)
    design = design_of(matrix, sparse, free_bias=free_bias)
    penalties = np.append(np.ones(matrix.shape[1]), not free_bias)
    curvatures = 2 * loss.costs @ np.c_[matrix, np.full(len(matrix), 2)] ** 2  # At most.
    tight, usual = (minimise_l1(design, loss, logistic, gap) for gap in (1e-12, 9e-4))
    for answer, rough, positive in zip(tight, usual, POSITIVES, strict=True):
        w = answer.weights
        total, gradient = loss_and_gradient(w, matrix, loss, positive, logistic)
        assert answer.converged and rough.converged
        assert answer.objective == pytest.approx(total + penalties @ abs(w), rel=1e-9)
        slack = np.sqrt(2 * 1e-12 * answer.objective * curvatures)  # A step gains g^2 / 2h or more.
        assert (abs(gradient + penalties * np.sign(w)) <= slack)[w != 0].all()
        assert (abs(gradient[w == 0]) <= 1 + 1e-3).all()
        assert rough.objective <= answer.objective * 1.001
        if shape == "wide":
            assert np.count_nonzero((rough.weights != 0) != (w != 0)) <= 0.05 * np.count_nonzero(w)


def test_the_loss_may_be_taken_in_runs_of_rows(monkeypatch):
    matrix, loss = problem_of("narrow")
    whole = minimise_l1(design_of(matrix), loss, True, 1e-9)
    monkeypatch.setattr(l1, "_ROWS_AT_ONCE", 70)
    for one, other in zip(minimise_l1(design_of(matrix), loss, True, 1e-9), whole, strict=True):
        assert one.objective == pytest.approx(other.objective, rel=1e-9)
        assert_allclose(one.weights, other.weights, atol=1e-4)


@pytest.mark.parametrize("hessian", [True, False])
@pytest.mark.parametrize("logistic", [True, False])
def test_it_matches_a_general_optimiser_on_split_weights(logistic, hessian, monkeypatch):
    monkeypatch.setattr(lasso, "_WIDEST_HESSIAN", 2048 * hessian)
    matrix, loss = problem_of("narrow")

    def objective(parts):
        total, gradient = loss_and_gradient(parts[:13] - parts[13:], matrix, loss, 1, logistic)
        return total + parts.sum(), 1 + np.append(gradient, -gradient)

    best = minimize(objective, np.zeros(26), jac=True, bounds=[(0, None)] * 26, tol=1e-14)
    answer = minimise_l1(design_of(matrix), loss, logistic, 1e-12)[0]
    assert_allclose(answer.weights, best.x[:13] - best.x[13:], atol=1e-5)


@pytest.mark.parametrize("logistic", [True, False])
def test_a_warm_start_saves_the_steps(logistic):
    matrix, loss = problem_of("wide")
    cold = minimise_l1(design_of(matrix), loss, logistic, 1e-10)
    start = np.array([answer.weights for answer in cold])
    warm = minimise_l1(design_of(matrix), loss, logistic, 1e-4, start=start)
    assert [answer.steps for answer in warm] == [0, 0]
    assert_array_equal([answer.weights for answer in warm], start)


def test_threads_change_nothing():
    matrix, labels = blobs(300, 30, classes=20, noise=2)
    loss, found = Loss(labels, np.arange(1.0, 21), np.full(300, 0.1)), []
    for jobs in (1, 3):
        with using_cores(jobs):
            found.append([one.weights for one in minimise_l1(design_of(matrix), loss, True, 1e-3)])
    assert_array_equal(*found)


@pytest.mark.parametrize("logistic", [True, False])
def test_overflow_is_refused(logistic):
    matrix, loss = problem_of("narrow")
    with np.errstate(all="ignore"), pytest.raises(CsvmError, match="overflow"):
        minimise_l1(design_of(matrix * 1e200), loss, logistic, 1e-3)


@pytest.mark.parametrize("loss", [Logistic(), SquaredHinge()])
@pytest.mark.parametrize("share", [1e-6, 0.3, 0.99])
def test_the_least_gap_is_a_lower_bound(loss, share):
    rng = np.random.default_rng(0)
    margins, costs = rng.normal(2, 2, 500), rng.random(500)
    alphas, _ = loss.derivatives(margins)
    gap = costs @ (
        loss.values(margins) + share * alphas * margins - loss.dual_values(share * alphas)
    )
    assert 0 < loss.least_gap(costs, alphas, share) <= gap * (1 + 1e-9)


def test_the_logistic_loss_has_every_digit():
    sizes = np.r_[0, np.geomspace(1e-20, 340, 2000), np.linspace(0, 40, 2000)]
    margins = np.r_[sizes, -sizes]
    alphas, curvatures = Logistic().derivatives(margins)
    assert_allclose(Logistic().values(margins), np.logaddexp(0, -margins), rtol=2e-15)
    assert_allclose(alphas, expit(-margins), rtol=2e-15)
    assert_allclose(curvatures, expit(margins) * expit(-margins), rtol=2e-15)
    ends = Logistic().values(np.array([np.inf, 1e300, -1e300, -np.inf, np.nan]))
    assert_allclose(ends, [0, 0, 1e300, np.inf, np.nan], atol=1e-140)


def test_the_diagonal_of_many_dense_rows():
    rng = np.random.default_rng(0)
    matrix, curvatures = rng.normal(size=(9000, 20)), rng.random((3, 9000))
    expected = curvatures @ np.column_stack([matrix, np.full(9000, 2.0)]) ** 2
    np.testing.assert_allclose(Design(DenseRows(matrix), 2.0).diagonal(curvatures), expected)


def test_separable_rows_that_leave_the_hessian_take_few_steps():
    """Fewer rows keep curvature than there are features, and some features keep none."""
    rng = np.random.default_rng(0)
    matrix = rng.random((600, 60)) * (rng.random((600, 60)) < np.geomspace(0.9, 0.01, 60))
    scores = matrix[:, :10] @ rng.normal(size=10)
    labels = (scores > np.median(scores)) * 1.0
    costs = np.full(600, 1e4)
    loss = Loss(labels, np.ones(1), costs, negative_costs=costs)
    (answer,) = minimise_l1(design_of(matrix), loss, False, 1e-8)
    _, gradient = loss_and_gradient(answer.weights, matrix, loss, 1, False)
    assert answer.converged and answer.steps < 100
    assert abs(gradient).max() < 1.01


def test_a_solve_on_the_support_is_exact_though_features_repeat():
    rng = np.random.default_rng(0)
    root = np.hstack([np.eye(3)[rng.integers(3, size=200)] for _ in range(10)])
    hessian, w = root.T @ root + 1e-6 * np.eye(30), rng.normal(size=30)
    slopes, new = root.T @ rng.normal(size=200), w.copy()
    lasso._solve_on_support(hessian, slopes, new, np.ones(30))
    assert (new * w >= 0).all() and np.count_nonzero(new) <= np.linalg.matrix_rank(root) + 2
    assert_allclose((slopes + hessian @ (new - w) + np.sign(new))[new != 0], 0, atol=1e-4)

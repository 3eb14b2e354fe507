import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.rows import DenseRows
from csvm.solvers.linear import design as design_module
from csvm.solvers.linear.design import Design, in_lanes
from csvm.solvers.linear.dual import Loss
from csvm.solvers.linear.hessian import Hessian
from csvm.solvers.linear.newton import minimise
from tests.support import blobs


def design_of(matrix, narrow, bias=1.0, free_bias=False, sparse=True):
    rows = DenseRows(matrix)
    design = Design(rows.to_sparse() if sparse else rows, bias, free_bias)
    design.narrow = narrow
    return design


@pytest.mark.parametrize("sparse", [True, False])
def test_products_match_the_matrix(sparse, monkeypatch):
    monkeypatch.setattr(design_module, "_BLOCK_VALUES", 10)
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2000, 5)) * (rng.random((2000, 5)) < 0.5)
    design, full = design_of(matrix, True, 3.0, sparse=sparse), np.c_[matrix, np.full(2000, 3)]
    w, d = rng.normal(size=(3, 6)), np.maximum(rng.normal(size=(3, 2000)), 0)
    grams = np.einsum("ri,pr,rj->pij", full, d, full)
    assert_allclose(design.dot(w), w @ full.T)
    assert_allclose(design.transposed_dot(d), d @ full)
    assert_allclose(design.gram(d[0]), grams[0])
    assert_allclose(design.diagonal(d), np.einsum("pii->pi", grams))
    assert_allclose(design.gram_dot(in_lanes(d), w), np.einsum("pij,pj->pi", grams, w))


def test_an_updated_hessian_equals_a_fresh_one():
    rng = np.random.default_rng(0)
    design, curved = design_of(rng.normal(size=(300, 5)), True), rng.random(300) < 0.8
    earlier = Hessian.of(design, 2.0 * curved, None)
    later = 5.0 * (curved ^ (rng.random(300) < 0.1))
    updated = Hessian.of(design, later, earlier)
    assert_allclose(updated.gram, design.gram(later), atol=1e-9)
    assert (updated.peaks > updated.gram.diagonal()).all()  # So rows were taken out.


def test_rows_hundreds_wide_get_the_hessian_only_if_ill_conditioned():
    matrix = np.random.default_rng(0).normal(size=(2000, 400))
    assert not Design(DenseRows(matrix), 0, cost=1).narrow
    assert Design(DenseRows(matrix), 0, cost=100).narrow
    assert Design(DenseRows(matrix + 10), 0, cost=1).narrow


@pytest.mark.parametrize("narrow", [True, False])
@pytest.mark.parametrize("free_bias", [True, False])
@pytest.mark.parametrize("kind", ["logistic", "squared", "regression"])
def test_smooth_losses_reach_the_minimum(kind, free_bias, narrow):
    matrix, labels = blobs(120)
    costs = np.random.default_rng(0).integers(0, 4, 120) / 2
    loss = Loss(labels, np.array([1.0, 3.0]), costs, True, 0.0, 0.5 * costs)
    if kind == "regression":
        loss = Loss(labels, None, costs, True, 0.3)

    def objective(w, positive):
        scores, own = matrix @ w[:-1] + 2 * w[-1], labels == positive
        margins, weights = np.where(own, scores, -scores), np.where(own, costs, 0.5 * costs)
        total = {
            "logistic": weights @ np.logaddexp(0, -margins),
            "squared": weights @ np.maximum(1 - margins, 0) ** 2,
            "regression": costs @ np.maximum(abs(scores - labels) - 0.3, 0) ** 2,
        }[kind]
        return total + (w @ w - free_bias * w[-1] ** 2) / 2

    answers = minimise(design_of(matrix, narrow, 2.0, free_bias), loss, kind == "logistic", 1e-12)
    for answer, positive in zip(answers, (1, 3), strict=False):
        best = minimize(objective, np.zeros(5), (positive,), tol=1e-9)
        assert answer.converged
        assert answer.objective == pytest.approx(objective(answer.weights, positive))
        assert_allclose(answer.weights, best.x, atol=2e-5)


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-8])
def test_the_hinge_is_within_its_tolerance_of_the_dual(regress, tolerance):
    matrix, labels = blobs(80, classes=2)
    targets, tube = (labels, 0.2) if regress else (3 - 2 * labels, 0.0)
    loss = Loss(targets, None if regress else np.ones(1), np.ones(80), False, tube)
    (answer,) = minimise(design_of(matrix, True, 0.0), loss, False, tolerance)

    # One dual variable for each side of each row.
    sides = np.repeat([1.0, -1.0], 80) if regress else targets
    signed = np.resize(matrix, (len(sides), 4)) * sides[:, None]
    rewards = sides * np.resize(targets, len(sides)) - tube
    dual = minimize(
        lambda a: (np.sum((a @ signed) ** 2) / 2 - rewards @ a, signed @ (a @ signed) - rewards),
        np.zeros(len(sides)), jac=True, bounds=[(0, 1)] * len(sides), method="SLSQP", tol=1e-13,
        options={"maxiter": 1000},
    )  # fmt: skip
    assert -1e-12 <= 1 + dual.fun / answer.objective <= tolerance + 1e-9


@pytest.mark.parametrize("narrow", [True, False])
def test_huge_repeated_features_still_converge(narrow):
    matrix, labels = blobs(200, classes=2)
    loss = Loss(labels, np.ones(1), np.ones(200))
    (free,) = minimise(design_of(1e4 * matrix, True, 0.0), loss, False, 1e-9)
    (huge,) = minimise(design_of(1e9 * np.c_[matrix, matrix], narrow, 0.0), loss, False, 1e-9)
    assert huge.converged
    assert huge.objective == pytest.approx(free.objective, rel=1e-6)


@pytest.mark.parametrize("narrow", [True, False])
def test_overflow_is_refused(narrow):
    matrix, labels = blobs(20)
    with pytest.raises(CsvmError, match="overflow"), np.errstate(all="ignore"):
        minimise(
            design_of(matrix * 1e200, narrow), Loss(labels, np.ones(1), np.ones(20)), True, 0.1
        )


@pytest.mark.parametrize("narrow", [True, False])
def test_threads_do_not_change_the_answer(narrow, monkeypatch):
    monkeypatch.setattr(design_module, "_BLOCK_VALUES", 200)
    matrix, labels = blobs(300, classes=18)
    loss, runs = Loss(labels, np.arange(1.0, 19), np.ones(300)), []
    for jobs in (1, 3):
        with using_cores(jobs):
            runs.append(
                [one.weights for one in minimise(design_of(matrix, narrow), loss, True, 1e-3)]
            )
    assert_array_equal(*runs)


@pytest.mark.parametrize("squared", [True, False])
def test_a_hard_margin_on_unscaled_rows_is_found(squared):
    rng = np.random.default_rng(0)
    matrix = 255 * rng.random((400, 120)) ** 4 @ rng.random((120, 120)) ** 40
    signs = np.sign((matrix - matrix.mean(axis=0)) @ rng.normal(size=120))
    matrix = np.c_[matrix, np.full(400, 255)]
    loss = Loss(signs, np.ones(1), np.ones(400), squared)
    (exact,) = minimise(design_of(matrix, True, 0.0), loss, False, 1e-6)
    (answer,) = minimise(design_of(matrix, False, 0.0), loss, False, 1e-3)
    assert exact.converged and answer.converged
    assert answer.objective == pytest.approx(exact.objective, rel=1e-2)


def test_the_hinge_is_solved_at_a_huge_cost():
    matrix, labels = blobs(100, classes=2, noise=2)
    design, per_cost = design_of(matrix, True), []
    for cost in (1e5, 1e14):
        (answer,) = minimise(
            design, Loss(labels, np.ones(1), np.full(100, cost), False), False, 1e-3
        )
        per_cost.append(answer.objective / cost)
    assert per_cost[1] == pytest.approx(per_cost[0], rel=2e-3)


@pytest.mark.parametrize("affords_hessian", [True, False])
@pytest.mark.parametrize("logistic", [True, False])
def test_conjugate_gradients_do_not_stop_on_a_plateau(logistic, affords_hessian, monkeypatch):
    monkeypatch.setattr(Design, "affords_hessian", affords_hessian)
    rng = np.random.default_rng(3)
    matrix = rng.normal(size=(600, 100))
    signs = np.sign(matrix @ rng.normal(size=100) + 5 * rng.normal(size=600))
    matrix = (matrix + rng.uniform(0, 100, 100)) * 10 ** rng.uniform(-2, 3, 100)
    loss = Loss(signs, np.array([1.0]), np.ones(600))
    (best,) = minimise(design_of(matrix, True, 0, sparse=False), loss, logistic, 1e-7)
    (found,) = minimise(design_of(matrix, False, 0, sparse=False), loss, logistic, 9e-4)
    assert found.converged and found.objective < 1.001 * best.objective

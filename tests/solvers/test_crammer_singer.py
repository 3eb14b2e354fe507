import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize

from csvm.base.errors import CsvmError
from csvm.rows import DenseRows
from csvm.solvers.linear import crammer_singer, terms
from csvm.solvers.linear.crammer_singer import minimise_crammer_singer
from csvm.solvers.linear.design import Design
from tests.support import blobs


def solved(matrix, classes, costs, gap, sparse=True):
    rows = DenseRows(matrix).to_sparse() if sparse else DenseRows(matrix)
    return minimise_crammer_singer(Design(rows, 2.0), classes, classes.max() + 1, costs, gap)


def objective(weights, matrix, classes, costs):
    scores = matrix @ weights[:, :-1].T + 2 * weights[:, -1]
    own = classes[:, None] == np.arange(len(weights))
    return (weights**2).sum() / 2 + costs @ ((scores + ~own).max(axis=1) - scores[own])


@pytest.mark.parametrize("passes", [2, 20_000], ids=["newton", "descent"])
@pytest.mark.parametrize("sparse", [True, False])
def test_it_matches_a_general_optimiser_on_the_primal(sparse, passes, monkeypatch):
    monkeypatch.setattr(crammer_singer, "_NEWTON_AFTER", passes)
    matrix, labels = blobs(30, 2)
    matrix[0] = 0
    classes, costs = labels.astype(int) - 1, np.random.default_rng(0).integers(0, 4, 30) / 2
    full, rivals = np.c_[matrix, np.full(30, 2)], np.indices((30, 3)).reshape(2, -1).T
    margins = [
        np.append(np.outer(np.eye(3)[classes[row]] - np.eye(3)[rival], full[row]), np.eye(30)[row])
        for row, rival in rivals
    ]
    best = minimize(
        lambda z: (z[:9] @ z[:9] / 2 + costs @ z[9:], np.append(z[:9], costs)),
        np.append(np.zeros(9), np.ones(30)),
        jac=True,
        constraints=LinearConstraint(margins, classes[rivals[:, 0]] != rivals[:, 1]),
        tol=1e-12,
    )
    answer = solved(matrix, classes, costs, 1e-10, sparse)
    assert answer.objective == pytest.approx(best.fun, rel=1e-7)
    assert_allclose(answer.weights.ravel(), best.x[:9], atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "features", "count", "unit"),
    [
        (400, 5, 3, 1),
        (300, 8, 30, 1),
        (300, 6, 4, 20),
        (300, 6, 4, np.geomspace(0.01, 1e4, 6)),
        (60, 200, 9, 0.1),
    ],
)
@pytest.mark.parametrize("sparse", [True, False])
def test_the_objective_is_within_the_tolerance(rows, features, count, unit, sparse):
    matrix, labels = blobs(rows, features, count, noise=1.5)
    matrix, classes, costs = unit * matrix, labels.astype(int) - 1, np.ones(rows)
    answer, tight = (solved(matrix, classes, costs, gap, sparse) for gap in (1e-3, 1e-7))
    assert answer.converged
    assert 1 - 1e-7 <= objective(answer.weights, matrix, classes, costs) / tight.objective <= 1.0011
    assert_allclose(answer.weights.sum(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize(("rows", "features"), [(400, 8), (60, 200)])
@pytest.mark.parametrize("sparse", [True, False])
def test_single_precision_meets_the_tolerance(rows, features, sparse, monkeypatch):
    monkeypatch.setattr(crammer_singer, "_MOST_NEWTON_WEIGHTS", 0)
    matrix, labels = blobs(rows, features, 5, noise=1.5)
    classes, costs = labels.astype(int) - 1, np.ones(rows)
    design = Design(DenseRows(matrix).to_sparse() if sparse else DenseRows(matrix), 2.0)
    answer = minimise_crammer_singer(design, classes, 5, costs, 1e-3, real=np.float32)
    best = solved(matrix, classes, costs, 1e-7).objective
    assert objective(answer.weights, matrix, classes, costs) <= 1.0011 * best
    assert 0.999 * best <= answer.objective <= 1.00001 * best


def test_runs_of_rows_reach_the_same_objective(monkeypatch):
    matrix, labels = blobs(203, 5, 3, noise=1.5)
    problem = matrix, labels.astype(int) - 1, np.ones(203)
    monkeypatch.setattr(crammer_singer, "_MOST_NEWTON_WEIGHTS", 0)
    best = solved(*problem, 1e-6).objective
    monkeypatch.setattr(terms, "_FEWEST_RUNS", 10)
    assert objective(solved(*problem, 1e-6).weights, *problem) == pytest.approx(best, rel=1e-5)


def test_overflow_is_refused():
    matrix, labels = blobs(30)
    with np.errstate(all="ignore"), pytest.raises(CsvmError, match="overflow"):
        solved(matrix * 1e200, labels.astype(int) - 1, np.ones(30), 1e-3)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import OneClassSVM

from csvm.rows import DenseRows
from csvm.solvers.linear.one_class import minimise_one_class
from tests.support import blobs


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(
    ("count", "nu"), [(1, 0.5), (200, 1e-9), (200, 0.05), (200, 1.0), (5000, 0.5)]
)
def test_there_is_no_duality_gap(count, nu, sparse):
    matrix = np.maximum(blobs(count, 20)[0] + 1, 0)
    bounds = np.append(1, np.random.default_rng(0).integers(0, 4, count - 1) / 2)
    rows = DenseRows(matrix).to_sparse() if sparse else DenseRows(matrix)
    answer = minimise_one_class(rows, bounds, nu, 1e-6)
    w, rho = answer.weights[:-1], -answer.weights[-1]
    total = nu * bounds.sum()  # No dual can exceed it.
    primal = w @ w / 2 - total * rho + bounds.clip(max=total) @ np.maximum(rho - matrix @ w, 0)
    assert answer.converged
    assert primal == pytest.approx(-answer.objective, rel=1e-6, abs=0)


def test_it_matches_libsvm_with_a_linear_kernel():
    matrix = blobs(300, 5)[0] + 2
    theirs = OneClassSVM(kernel="linear", nu=0.21, tol=1e-6).fit(matrix)
    answer = minimise_one_class(DenseRows(matrix), np.ones(300), 0.21, 1e-6)
    assert_allclose(answer.weights[:-1], theirs.coef_[0], rtol=1e-4)
    inside = matrix @ answer.weights[:-1] + answer.weights[-1] > 0
    assert abs(inside.mean() - 0.79) <= 5 / 300

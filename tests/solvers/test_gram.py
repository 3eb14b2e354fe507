"""The kernel solver, judged by the optimality conditions on an independently computed matrix."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.base.parallel import using_cores
from csvm.features.kernels.blocks import Layout
from csvm.features.kernels.forms import Kernel
from csvm.learn.exact.duals import pose_duals, variables
from csvm.rows import DenseRows
from csvm.solvers.smo import cache, solver
from csvm.solvers.smo.cache import CacheBudget
from csvm.solvers.smo.gram import ComputedGram
from csvm.solvers.smo.working_set import _largest
from tests.features.test_kernels import by_definition
from tests.support import blobs

ROWS, TOLERANCE = 600, 1e-3


def solved(svm_type, megabytes, name="rbf", C=4.0, gamma=0.5):
    """Three folds of one problem, their matrix, their targets, and the sums that they must keep."""
    matrix, labels = blobs(ROWS, classes=2, noise=1.0)
    matrix, split = matrix[np.argsort(labels)], int((labels == 1).sum())
    options = SimpleNamespace(svm_type=svm_type, C=C, nu=0.4, epsilon=0.1)
    weights = (np.arange(ROWS) % 3 != np.arange(3)[:, None]) * np.linspace(0.5, 2, ROWS)
    duals = pose_duals(options, np.sin(matrix[:, 0]), weights, split if svm_type < 2 else ROWS)
    start, kernel, rows = (
        duals.restricted(np.arange(duals.size)),
        Kernel(name, gamma),
        DenseRows(matrix),
    )
    members = variables(options, ROWS)
    gram = ComputedGram(Layout.of(kernel, rows), rows, members, name != "linear")
    solver.solve(gram, duals, TOLERANCE, CacheBudget(megabytes * 2**20))
    return duals, start, by_definition(kernel, matrix[members], matrix[members])


def assert_optimal(duals, start, matrix):
    beta, neg_grad = duals.beta, start.neg_grad - duals.beta @ matrix
    assert (duals.low <= beta).all() and (beta <= duals.high).all()
    gains = np.where(beta < duals.high, neg_grad - duals.tube * np.where(beta < 0, -1, 1), -np.inf)
    losses = np.where(beta > duals.low, neg_grad - duals.tube * np.where(beta > 0, 1, -1), np.inf)
    for group in slice(duals.split), slice(duals.split, None):
        assert_allclose(beta[:, group].sum(axis=1), start.beta[:, group].sum(axis=1), atol=1e-6)
        gaps = gains[:, group].max(1, initial=-np.inf) - losses[:, group].min(1, initial=np.inf)
        assert (gaps < 1.2 * TOLERANCE).all()


@pytest.mark.parametrize("svm_type", range(5))
@pytest.mark.parametrize("megabytes", [100, 0.2], ids=["whole", "blocks"])
def test_every_type_reaches_its_optimum(svm_type, megabytes):
    assert_optimal(*solved(svm_type, megabytes))


@pytest.mark.parametrize("svm_type", [0, 4])
@pytest.mark.parametrize("megabytes", [100, 3], ids=["roomy", "overflowing"])
def test_cached_rows_lead_to_the_optimum_on_any_threads(svm_type, megabytes, monkeypatch):
    made, original = [], cache.CachedGram.of
    monkeypatch.setattr(cache.CachedGram, "of", lambda *its: made.append(0) or original(*its))
    monkeypatch.setattr(cache, "_WORTH_CACHING", 0)
    monkeypatch.setattr(solver, "_CHEAP_MATRIX", 0)
    duals, start, matrix = solved(svm_type, megabytes)
    assert made
    assert_optimal(duals, start, matrix)
    with using_cores(3):
        assert_array_equal(solved(svm_type, megabytes)[0].beta, duals.beta)


@pytest.mark.parametrize("single", [True, False])
def test_a_cache_gives_the_values_that_it_keeps_and_those_that_it_lacks(single):
    rng = np.random.default_rng(0)
    rows, kernel = DenseRows(rng.normal(size=(90, 4))), Kernel("rbf", 0.5)
    members = rng.permutation(90)[:70]
    gram = cache.CachedGram.of(ComputedGram(Layout.of(kernel, rows), rows, members, single), 30)
    matrix = by_definition(kernel, rows.values[members], rows.values[members])
    for _ in range(4):
        some, others = rng.permutation(70)[:41], rng.permutation(70)[:19]
        weights = rng.normal(size=(2, 19))
        assert_allclose(gram[some].matrix(), matrix[some][:, some], atol=1e-5)
        expected = weights @ matrix[others][:, some]
        assert_allclose(gram.times(some, others, weights), expected, atol=1e-5)
    assert (gram.slots >= 0).sum() == 30


def test_a_linear_kernel_reaches_its_optimum_through_its_weights():
    assert_optimal(*solved(0, 0.2, "linear", C=0.5))


def test_a_huge_cost_switches_to_double_precision():
    assert_optimal(*solved(0, 100, C=1e7, gamma=0.2))  # Coefficients reach the ten thousands.


def test_no_matrix_exceeds_the_allowance(monkeypatch):
    sizes, original = [], ComputedGram.matrix
    monkeypatch.setattr(ComputedGram, "matrix", lambda g: sizes.append(len(g)) or original(g))
    solved(0, 0.1)
    assert 0 < 4 * max(sizes) ** 2 <= 0.1 * 2**20


def test_threads_do_not_change_the_answer():
    with using_cores(3):
        threaded = solved(3, 0.3)[0]
    assert_array_equal(threaded.beta, solved(3, 0.3)[0].beta)


@pytest.mark.parametrize("digits", [0, 9])
def test_the_worst_violators_are_found_through_a_sample(digits):
    values = np.random.default_rng(0).normal(size=7000).round(digits)
    for lure in (0, 9):  # The sampled values alone may be large.
        values[::7] += lure
        chosen = _largest(values, 300)
        assert len(set(chosen)) == 300
        assert (np.sort(values[chosen]) == np.sort(values)[-300:]).all()

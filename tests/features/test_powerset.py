from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

from csvm.base.errors import CsvmError, RowError
from csvm.base.stored import InconsistentModel
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps import subsets
from csvm.features.maps.hashing import Hashing
from csvm.features.maps.powerset import PowerSet, log_coefficients, shares_kept
from csvm.rows import RAW_WIDTH
from tests.features.map_support import bits, gram, kernel_matrix, without_last
from tests.support import raw


def test_known_coefficients():
    assert_allclose(np.exp(log_coefficients(Kernel("poly", 1, 3, 1))), [1, 7, 12, 6])
    assert_allclose(np.exp(log_coefficients(Kernel("rbf", 1e-3, 6)))[6], np.expm1(2e-3) ** 6)


@pytest.mark.parametrize("shape", [(30, 7, 0.5), (300, 200, 0.015)], ids=["scan", "search"])
@pytest.mark.parametrize("coef0", [0.0, 1.3])
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5, 12])
def test_poly_is_exact_against_training_rows(degree, coef0, shape):
    kernel, training = Kernel("poly", 0.4, degree, coef0), without_last(bits(*shape))
    others = np.vstack([training[:9], bits(*shape, seed=1)[:20], np.zeros(shape[1])])
    step = PowerSet.fit(kernel, raw(training))
    expected = kernel_matrix(kernel, others, training)
    assert_allclose(gram(step, raw(others), raw(training)), expected, rtol=1e-5)


@pytest.mark.parametrize("hashing", [None, Hashing(30)])
@pytest.mark.parametrize("degree", [1, 2, 4])
def test_real_values_up_to_degree_two_and_hashed_subsets(degree, hashing):
    kernel, matrix = Kernel("poly", 0.4, degree, 0.7), bits()
    if degree <= 2:
        matrix *= np.random.default_rng(1).normal(size=matrix.shape)
    mapped = PowerSet.fit(kernel, raw(matrix), hashing=hashing).apply_all(raw(matrix))
    products = gram(Columns.fit(mapped), mapped)
    assert_allclose(products, kernel_matrix(kernel, matrix, matrix), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("degree", [2, 7])
def test_rbf_keeps_a_binomial_share_and_counts_unseen_features(degree):
    kernel, training, others = Kernel("rbf", 0.2, degree), without_last(bits()), bits(seed=1)
    step = PowerSet.fit(kernel, raw(training))
    chance = 1 - np.exp(-0.4)
    kept = binom.cdf(degree, others @ training.T, chance)
    expected = kernel_matrix(kernel, others, training) * kept
    assert_allclose(gram(step, raw(others), raw(training)), expected, rtol=1e-5)
    lengths = training.sum(axis=1).astype(int)
    assert_allclose(shares_kept(0.2, lengths)[degree], binom.cdf(degree, lengths, chance).mean())


@pytest.mark.parametrize("least", [1, 4, 12])
def test_min_support_keeps_exactly_the_frequent_subsets(least, monkeypatch):
    monkeypatch.setattr(subsets.even_runs, "__defaults__", (50,))
    matrix = bits(rows=60, features=9, share=np.linspace(0.05, 0.7, 9))
    held = [
        {subset for size in range(4) for subset in combinations(np.flatnonzero(row), size)}
        for row in matrix
    ]
    supports = Counter(subset for row in held for subset in row)
    frequent = sorted((s for s in supports if supports[s] >= least), key=lambda s: (len(s), s))
    expected = [
        [(subset in row) * [1, 7, 12, 6][len(subset)] for subset in frequent] for row in held
    ]

    step = PowerSet.fit(Kernel("poly", 1, 3, 1), raw(matrix), least)

    assert_allclose(step.apply_all(raw(matrix)).to_array(float) ** 2, expected, rtol=1e-6)


def test_refusals():
    with pytest.raises(CsvmError, match=r"only 0.02% .* --map fourier, raise -d to 9"):
        PowerSet.fit(Kernel("rbf", 0.5, 2), raw(np.ones((3, 14))))
    with pytest.raises(CsvmError, match="-r of 0 or more"):
        PowerSet.fit(Kernel("poly", 1, 3, -1), raw(bits()))
    with pytest.raises(CsvmError, match=r"GB of memory.*--min-support"):
        PowerSet.fit(Kernel("poly", 1, 9, 1), raw(np.ones((3, 500))))
    step, matrix = PowerSet.fit(Kernel("poly", 1, 3, 1), raw(bits())), bits()
    matrix[4, 1] = 0.5
    with pytest.raises(RowError, match=r"row 4: feature 2 is 0\.5"):
        step.apply(raw(matrix))


def test_a_stored_trie_must_be_a_tree_of_known_features():
    step = PowerSet.fit(Kernel("poly", 1, 3, 1), raw(bits()))
    assert step.check(RAW_WIDTH) == len(step.features)
    for damage in (
        {"child_starts": step.child_starts - 1},
        {"child_starts": step.child_starts + 1},
        {"child_starts": step.child_starts[::-1]},
        {"features": step.features + 1},
        {"row_entries": 0.0},
    ):
        with pytest.raises(InconsistentModel):
            replace(step, **damage).check(RAW_WIDTH)

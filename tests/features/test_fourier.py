from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm import loops
from csvm.base.stored import InconsistentModel
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.fourier import Fourier, HashedFourier, fit_fourier, orthogonal_normals
from csvm.rows import RAW_WIDTH
from tests.features.map_support import gram, histograms, kernel_matrix, without_last
from tests.support import raw

NAMES = ["rbf", "laplacian", "cauchy", "exp-chi2"]


def fit(kernel, rows, components, seed=0):
    return fit_fourier(kernel, rows, components, np.random.default_rng(seed))


def wide_rows():
    return histograms(rows=30, features=3000, share=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loop_gives_cosines_and_sines(dtype):
    phases = np.r_[np.linspace(-3, 3, 481), 1000.125, -1e9][None].astype(dtype)
    out = np.empty((1, 2 * phases.size), np.float32)
    loops.load("fourier").cos_sin(phases, np.full(1, 2, np.float32), out)
    angles = 2 * np.pi * (phases.astype(float) % 1)
    assert_allclose(out, 2 * np.hstack([np.cos(angles), np.sin(angles)]), atol=2e-6)


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_dot_products_approach_the_kernel_with_unseen_features_counted(name, sparse):
    kernel, training, others = Kernel(name, 1.5), without_last(histograms()), histograms(seed=1)
    step = fit(kernel, raw(training, sparse), 40_000)
    assert_allclose(np.diag(gram(step, raw(training, sparse))), 1, atol=1e-5)
    # Hoeffding's bound for one pair is 2 exp(-9). exp-chi2 adds the additive map's error.
    assert_allclose(
        gram(step, raw(others, sparse), raw(training, sparse)),
        kernel_matrix(kernel, others, training),
        atol=0.06 if name == "exp-chi2" else 0.03,
    )


@pytest.mark.parametrize(("name", "gamma"), [("rbf", 8), ("laplacian", 0.4), ("cauchy", 8)])
def test_wide_sparse_rows_need_no_matrix(name, gamma):
    kernel, matrix = Kernel(name, gamma), wide_rows()
    step = fit(kernel, raw(matrix), 40_000)
    assert isinstance(step, HashedFourier)
    assert step.frequencies.size < 200_000
    assert_allclose(gram(step, raw(matrix)), kernel_matrix(kernel, matrix, matrix), atol=0.03)


@pytest.mark.parametrize("components", [1, 2, 5])
def test_any_number_of_columns_is_unbiased(components):
    kernel, matrix = Kernel("rbf", 0.5), np.array([[0.3, 0.5], [0.8, -0.4]])
    steps = [fit(kernel, raw(matrix), components, seed) for seed in range(600)]
    assert steps[0].apply(raw(matrix)).width == components
    products = np.array([gram(step, raw(matrix))[0, 1] for step in steps])
    error = products.mean() - kernel_matrix(kernel, matrix, matrix)[0, 1]
    assert abs(error) < 4 * products.std() / np.sqrt(len(steps))


def test_orthogonal_frequencies_are_unbiased_and_vary_less():
    blocks = orthogonal_normals(16, 16 * 3000, np.random.default_rng(0)).reshape(16, -1, 16)
    first = blocks[:, 0].T @ blocks[:, 0]
    assert_allclose(first, np.diag(np.diag(first)), atol=1e-12)
    assert abs(blocks.mean(axis=1)).max() < 0.1
    estimates, exact = np.cos(blocks[0]).mean(axis=1), np.exp(-0.5)
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / np.sqrt(3000)
    assert estimates.var() < 0.25 * (1 - exact**2) ** 2 / (2 * 16)


def test_a_large_offset_changes_nothing():
    matrix, kernel = histograms() + 1, Kernel("rbf", 2.0)
    near, far = (raw(matrix + offset) for offset in (0, 1e9))
    assert_allclose(gram(fit(kernel, far, 200), far), gram(fit(kernel, near, 200), near), atol=1e-5)


def test_a_stored_map_must_have_every_frequency():
    for rows, kind in ((raw(histograms()), Fourier), (raw(wide_rows()), HashedFourier)):
        step = fit(Kernel("exp-chi2", 1.0), rows, 4000)
        assert isinstance(step, kind) and step.check(RAW_WIDTH) == 4000
        for damage in ({"components": 4002}, {"frequencies": step.frequencies[1:]}):
            with pytest.raises(InconsistentModel):
                replace(step, **damage).check(RAW_WIDTH)

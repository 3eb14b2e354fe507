import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.features.kernels.forms import Kernel
from csvm.features.maps.nystroem import Nystroem
from csvm.rows import SparseRows
from tests.features.map_support import histograms, kernel_matrix, without_last
from tests.support import raw


def fit(kernel, matrix, count):
    step = Nystroem.fit(kernel, raw(matrix), count, np.random.default_rng(0))
    return step, lambda rows: step.features(raw(rows), step.basis()).to_array(float)


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "laplacian", "cauchy", "js", "exp-chi2"])
def test_it_is_exact_against_landmarks_and_never_exceeds_the_kernel(name):
    kernel, training = Kernel(name, 2.0, 3, 1.0), without_last(histograms(rows=150))
    step, mapped = fit(kernel, training, 20)
    landmarks = np.pad(step.landmarks.to_array(float), ((0, 0), (0, 1)))
    others = histograms(seed=1)
    assert len(landmarks) == 20
    expected = kernel_matrix(kernel, others, landmarks)
    assert_allclose(mapped(others) @ mapped(landmarks).T, expected, atol=1e-4)
    residual = kernel_matrix(kernel, others, others) - mapped(others) @ mapped(others).T
    assert np.linalg.eigvalsh(residual).min() > -1e-3


@pytest.mark.parametrize("offset", [0, 1e9])
def test_landmarks_are_the_centres_of_tight_clusters(offset):
    centres = np.random.default_rng(0).normal(size=(5, 3)) + offset
    step, _ = fit(Kernel("rbf", 1.0), np.tile(centres, (40, 1)), 30)
    assert_allclose(np.sort(step.landmarks.values, axis=0), np.sort(centres, axis=0), 0, 1e-5)


def test_repeated_landmarks_are_harmless():
    kernel, matrix = Kernel("rbf", 3.0), np.tile(histograms(rows=6), (3, 1))
    features = fit(kernel, matrix, 100)[1](matrix)
    assert features.shape == (18, 6)
    assert_allclose(features @ features.T, kernel_matrix(kernel, matrix, matrix), atol=1e-5)


def test_sparse_rows_give_sparse_landmarks():
    matrix = histograms(rows=200, features=1000, share=0.01)
    step, _ = fit(Kernel("rbf", 1.0), matrix, 30)
    assert isinstance(step.landmarks, SparseRows)
    assert np.diff(step.landmarks.starts).max() <= np.count_nonzero(matrix, axis=1).max()

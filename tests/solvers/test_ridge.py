"""The least-squares SVM and its kernel, against double-precision algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from csvm.features.kernels.matern import matern, matern_panels
from csvm.solvers.ridge import Ridge

KERNEL = Matern(length_scale=3**0.5, nu=1.5)


def problem(size, outputs):
    rng = np.random.default_rng(size)
    arrays = (
        rng.normal(size=(size, 5)),
        rng.uniform(0.02, 1, size),
        rng.normal(size=(size, outputs)),
    )
    return [array.astype(np.float32) for array in arrays]


def solved(points, ridges, targets):
    return np.linalg.solve(KERNEL(points) + np.diag(ridges), targets)


@pytest.mark.parametrize("scale", [1e-3, 1, 30])
def test_the_kernel_is_scikit_learns(scale):
    points = scale * problem(70, 1)[0]
    assert_allclose(matern(points[:33], points[33:]), KERNEL(points[:33], points[33:]), atol=1e-5)


def test_panels_are_the_kernels_upper_half():
    points = problem(70, 1)[0]
    assert_allclose(matern_panels(points)(20, 45), KERNEL(points)[20:45, 20:], atol=1e-5)


def test_the_slope_is_that_of_finite_differences():
    points, others = np.split(problem(40, 1)[0], [17])
    slopes = matern(points, others, derivative=True)[..., None] * (others - points[:, None])
    for axis, step in enumerate(1e-5 * np.eye(5)):
        rise = KERNEL(points + step, others) - KERNEL(points - step, others)
        assert_allclose(slopes[..., axis], rise / 2e-5, atol=1e-5)


def test_the_kernel_vanishes_far_away_and_takes_no_points():
    points = problem(9, 1)[0]
    assert_allclose(matern(points, points + 1e8), 0, atol=1e-7)
    assert matern(points, points[:0]).shape == (9, 0)


@pytest.mark.parametrize("size", [1, 2, 17, 63, 64, 65, 200])
@pytest.mark.parametrize("outputs", [1, 3])
def test_coefficients_are_a_direct_solves(size, outputs):
    points, ridges, targets = problem(size, outputs)
    found = Ridge(matern_panels(points), ridges, targets).coefficients
    assert_allclose(found, solved(points, ridges, targets), atol=1e-3)


@pytest.mark.parametrize(
    ("size", "folds"),
    [(150, [40]), (150, [30, 50]), (150, [1, 70, 0, 9]), (130, [30, 30, 35, 35]), (9, [1] * 9)],
)
def test_held_out_scores_are_those_of_refits(size, folds):
    points, ridges, targets = problem(size, 2)
    fold_of = np.repeat(np.arange(-1, len(folds)), [size - sum(folds), *folds])
    expected = []
    for fold in np.flatnonzero(folds):
        rest = fold_of != fold
        refit = solved(points[rest], ridges[rest], targets[rest])
        expected.append(KERNEL(points[~rest], points[rest]) @ refit)
    found = Ridge(matern_panels(points), ridges, targets).held_out(fold_of[fold_of >= 0])
    assert_allclose(found, np.vstack(expected), atol=1e-3)


def test_equal_points_with_a_small_ridge_get_their_mean_target():
    points, _, targets = problem(300, 1)
    points = points[np.arange(300) % 3]
    fit = Ridge(matern_panels(points), np.full(300, 5e-4, np.float32), targets)
    means = targets.reshape(100, 3).mean(axis=0)
    assert_allclose(KERNEL(points[:3], points) @ fit.coefficients[:, 0], means, atol=0.03)

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.features.columns import Columns
from csvm.features.scaling.affine import AffineScaling
from csvm.features.scaling.dense import DenseScaling
from tests.support import fitted, raw

LINEAR = [
    {"liblinear": True, "svm_type": 11, "bias": 1.0, "scale": True},
    {"svm_type": 3, "clusters": 1},
    {"svm_type": 3, "kernel": "linear", "scale": True},
    {"svm_type": 3, "kernel": "linear", "map": "auto", "scale": True},
]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("mode", LINEAR)
def test_a_linear_regression_continues_its_line(mode, wide):
    x = np.arange(1.0, 401) / 4
    others = np.eye(400) if wide else np.zeros((400, 0))
    model = fitted(np.c_[x, others], 3 * x + 5, C=100.0, epsilon=0.01, tol=1e-4, **mode)
    beyond = np.array([[-500.0], [200], [1000], [1e5]])
    assert_allclose(model.predict(raw(beyond)), 3 * beyond[:, 0] + 5, rtol=0.02)


@pytest.mark.parametrize("mode", LINEAR)
@pytest.mark.parametrize("outlier", [1e3, 1e12])
def test_a_far_training_row_does_not_tilt_the_line(mode, outlier):
    x = np.random.default_rng(0).normal(size=(1000, 1))
    targets, x[0] = 3 * x[:, 0], outlier
    model = fitted(x, targets, epsilon=0.01, **mode)
    assert_allclose(model.predict(raw(np.array([[-2.0], [50]]))), [-6, 150], rtol=0.03)


def test_a_line_that_the_pilot_chose_continues_too():
    x = np.arange(1.0, 101)[:, None]
    model = fitted(x, 3 * x[:, 0] + 5, svm_type=3, loss="squared-hinge")
    assert "-k 1 " in model.origin.options
    assert model.predict(raw(np.array([[1000.0]])))[0] == pytest.approx(3005, rel=0.05)


def skewed(kind, rng):
    if kind == "four values":
        return rng.choice([1.0, 2, 3, 4], 9000, p=[0.05, 0.6, 0.3, 0.05])
    values = np.rint(20 * rng.lognormal(0, 1.5, 9000))
    if kind == "mostly zero":
        values[rng.random(9000) < 0.7] = 0
    if kind == "outliers":
        values[[5, -5]] = -1e300, 1e15
    return values


@pytest.mark.parametrize("kind", ["four values", "long tail", "mostly zero", "outliers"])
def test_a_warp_keeps_distinct_values_distinct_and_outliers_near(kind):
    values = skewed(kind, np.random.default_rng(0))
    rows = raw(values[:, None])
    step = DenseScaling.fit(rows, np.arange(len(rows)), Columns.fit(rows), False)
    scaled = step.apply(raw(np.unique(values)[:, None])).values[:, 0]
    assert len(step.warped) == 1
    assert (np.diff(scaled) > 0).all() and abs(scaled).max() < 1.5


@pytest.mark.parametrize("sparse", [False, True])
def test_affine_scaling_is_its_formula_and_passes_other_features(sparse):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.5)
    offsets, factors = np.array([0, 2, 0, 0, -1, 0.0]), np.array([1, 3, 0.5, 1, 2, 1])
    used = np.array([1, 2, 4])
    step = AffineScaling(Columns(used.astype(np.int32) + 1), offsets[used], factors[used])
    scaled = step.apply(raw(matrix, sparse))
    assert_allclose(scaled.to_array(float)[:, 1:], (matrix - offsets) * factors)
    assert (np.diff(scaled.per_entry(np.arange(30)) * 10 + scaled.indices) > 0).all()

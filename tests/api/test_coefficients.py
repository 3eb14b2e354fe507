"""The parameters and attributes that scikit-learn's users reach for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

from csvm import ClusteredSVC, ClusteredSVR, CsvmError, OneClassSVM, load_model

RNG = np.random.default_rng(0)
X = RNG.normal(3, [1, 2, 0.5, 1, 3], (120, 5)) * [1, 1, 1, 0, 1]
TARGETS = X @ [1, -2, 3, 0, 0.5] + RNG.normal(size=120)


def labels(classes):
    return np.array([5, 9, 2, 7])[TARGETS.argsort().argsort() * classes // 120]


@pytest.mark.parametrize("classes", [2, 4])
def test_a_linear_classifiers_coefficients_give_its_decisions(classes, tmp_path):
    model = ClusteredSVC(liblinear=True, bias=2).fit(X, labels(classes))
    model.save(tmp_path / "model")
    for one in (model, load_model(tmp_path / "model")):
        assert_allclose((X @ one.coef_.T + one.intercept_).squeeze(), one.decision_function(X))


@pytest.mark.parametrize("classes", [2, 4])
def test_a_linear_kernels_pairs_are_in_scikit_learns_order(classes):
    ours, theirs = (
        kind(kernel="linear", tol=1e-8).fit(X, labels(classes)) for kind in (ClusteredSVC, svm.SVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=5e-3)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("mode", [{"liblinear": True, "bias": 1}, {"kernel": "linear"}])
def test_a_regressions_coefficients_are_in_the_users_units(mode, scale, wide):
    rows = sparse.random_array((120, 900), density=0.01, random_state=RNG).tocsr() if wide else X
    model = ClusteredSVR(scale=scale, **mode).fit(rows, TARGETS)
    assert_allclose(rows @ model.coef_ + model.intercept_, model.predict(rows), atol=1e-4)


def test_a_scaled_one_class_line_has_coefficients():
    model = OneClassSVM(kernel="linear", scale=True).fit(X)
    assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"liblinear": True, "scale": True}])
def test_other_models_have_no_coefficients(options):
    model = ClusteredSVC(**options)
    assert not hasattr(model, "coef_")
    assert not hasattr(model.fit(X, labels(2)), "coef_") and not hasattr(model, "intercept_")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_gamma_scale_is_scikit_learns_and_jobs_may_count_back(container):
    model = ClusteredSVC(gamma="scale", jobs=-1).fit(container(X), labels(2))
    assert model.options_["gamma"] == pytest.approx(1 / (5 * X.var()))


def test_one_class_has_no_parameter_that_it_cannot_use():
    with pytest.raises(TypeError, match="'C'"):
        OneClassSVM(C=1)
    with pytest.raises(CsvmError, match="Invalid parameter 'epsilon'"):
        OneClassSVM().set_params(epsilon=1)
    assert "class_weight" not in OneClassSVM().get_params()

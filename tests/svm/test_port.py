"""csvm.svm beside sklearn.svm, whose solvers are the oracle."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as theirs
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

from csvm import svm as ours

KERNEL = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
LINEAR = ["LinearSVC", "LinearSVR"]


def rows(classes=3, count=150):
    X, y = make_classification(count, 8, n_informative=5, n_classes=classes, random_state=0)
    X[:, 3] = 0
    return X, 7 - 2 * y


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def both(name, X, y, weights=None, **parameters):
    return (getattr(home, name)(**parameters).fit(X, y, weights) for home in (ours, theirs))


@pytest.mark.parametrize("name", KERNEL + LINEAR)
def test_parameters_and_defaults_are_scikit_learns(name):
    assert inspect.signature(getattr(ours, name)) == inspect.signature(getattr(theirs, name))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", KERNEL)
def test_kernel_estimators_have_the_same_fitted_attributes(name, kernel, classes, container):
    X, y = rows(classes)
    X = container(X + 2 * (name == "OneClassSVM"))  # A line parts the rows from the origin.
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    margin = {"nu": 0.8} if name == "NuSVC" else {}  # With less, some pairs have none.
    one, other = both(name, X, y, weights, kernel=kernel, tol=1e-7, **margin)
    fitted = {key for key in vars(other) if key.endswith("_")} | {"n_support_"}
    for key in fitted | ({"coef_"} if kernel == "linear" else set()):
        found, expected = getattr(one, key), getattr(other, key)
        assert type(found) is type(expected) and np.shape(found) == np.shape(expected), key
        if key != "n_iter_":
            assert_allclose(dense(found), dense(expected), atol=2e-3, err_msg=key)
    method = "predict" if "SVR" in name else "decision_function"
    assert_allclose(getattr(one, method)(X / 2), getattr(other, method)(X / 2), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LinearSVC", {}),
        ("LinearSVC", {"fit_intercept": False, "class_weight": "balanced"}),
        ("LinearSVC", {"loss": "hinge", "intercept_scaling": 3, "class_weight": {5: 2}}),
        ("LinearSVC", {"penalty": "l1", "C": 0.02}),
        ("LinearSVC", {"multi_class": "crammer_singer", "class_weight": {5: 2}}),
        ("LinearSVR", {"epsilon": 0.3}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    ],
)
def test_linear_estimators_find_the_same_weights(name, parameters, classes):
    X, y = rows(classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    parameters = {"C": 0.1, "tol": 1e-7, "max_iter": 10**6, "random_state": 0} | parameters
    one, other = both(name, X, y, weights, **parameters)
    for key in ("coef_", "intercept_"):
        assert np.shape(getattr(one, key)) == np.shape(getattr(other, key))
        assert_allclose(getattr(one, key), getattr(other, key), atol=2e-3)
    assert type(one.n_iter_) is int


def test_raw_digits_get_scikit_learns_answers_in_single_precision_too():
    X, y = load_digits(return_X_y=True)
    one, other = both("SVC", X[:1200], y[:1200], decision_function_shape="ovo")
    assert_allclose(one.decision_function(X[1200:]), other.decision_function(X[1200:]), atol=5e-3)
    again = pickle.loads(pickle.dumps(one))
    assert_array_equal(again.predict(X[1200:]), one.predict(X[1200:]))
    assert one.score(X[1200:], y[1200:]) > 0.95


@pytest.mark.parametrize("parameters", [{"gamma": 0.0}, {"C": np.inf}, {"kernel": np.inner}])
def test_unusual_parameters_mean_the_same(parameters):
    X, y = rows(2, 61)
    one, other = both("SVC", X, y, tol=1e-6, **parameters)
    assert_allclose(one.decision_function(X), other.decision_function(X), atol=1e-3)


def test_support_numbers_the_rows_as_given_when_some_have_no_weight():
    X, y = rows()
    weights = np.arange(len(y)) % 3 - 1.0
    model = ours.SVC(gamma=0.1).fit(X, y, weights)
    assert (weights[model.support_] > 0).all()
    alone = ours.SVC(gamma=0.1).fit(X[weights > 0], y[weights > 0])
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_array_equal(model.predict(X), alone.predict(X))


@pytest.mark.parametrize(("classes", "count"), [(2, 100), (4, 100), (2, 3000)])
def test_max_iter_limits_the_steps_of_each_pair(classes, count):
    with pytest.warns(ConvergenceWarning):
        model = ours.SVC(max_iter=7).fit(*rows(classes, count))
    assert model.fit_status_ == 1 and (model.n_iter_ == 7).all()


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_selectors_and_multiclass_wrappers_agree(name):
    X, y = rows()
    parameters = {"tol": 1e-6} | ({"kernel": "linear"} if name == "SVC" else {})
    pair = [getattr(home, name)(**parameters) for home in (ours, theirs)]
    for selector in (RFE, SelectFromModel):
        assert_array_equal(*(selector(clone(one)).fit(X, y).get_support() for one in pair))
    for wrapper in (OneVsRestClassifier(None), OneVsOneClassifier(None)):
        assert_array_equal(*(wrapper.set_params(estimator=e).fit(X, y).predict(X) for e in pair))
    coded = (OutputCodeClassifier(one, code_size=4, random_state=0).fit(X, y) for one in pair)
    assert_array_equal(*(one.predict(X) for one in coded))


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_short_cuts_leave_bad_input_to_the_checks(name):
    X, y = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2
    make = getattr(ours, name)
    model = make(max_iter=1000).fit(X, y)

    with pytest.raises(ValueError, match="max_iter"):
        make(max_iter=1000.0).fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        make().fit(X, y[1:])
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(X[:, :2].copy())
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict(X * np.nan)

"""Every mode, through the estimators, beside the commands and scikit-learn's own wrappers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

from csvm import ClusteredSVC, ClusteredSVR, OneClassSVM, load_model
from csvm.learn.options import Options, command_line
from tests.support import blobs, write_rows

X, Y = blobs(200, classes=4)
X = np.maximum(X + 2, 0)  # Some zeros, and nothing that the histogram kernels refuse.
X.flags.writeable = False
MODES = [
    {},
    {"paper": True, "C": 0.1},
    {"liblinear": True, "svm_type": 0, "bias": 1},
    {"map": "fourier", "components": 64},
    {"map": "nystroem", "components": 32, "clusters": 4},
    {"kernel": "chi2"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "clusters": 2},
    {"kernel": "poly", "scale": True, "probability": 1},
]


@pytest.mark.parametrize("options", MODES, ids=lambda options: command_line(Options(**options)))
def test_arrays_sparse_matrices_and_files_give_one_model(csvm, tmp_path, options):
    fitted = ClusteredSVC(**options).fit(X, Y)
    csvm("train", *command_line(Options(**options)).split(), write_rows(tmp_path / "rows", X, Y))
    fitted.save(tmp_path / "saved")
    expected = fitted.decision_function(X)
    assert_array_equal(fitted.classes_[expected.argmax(axis=1)], fitted.predict(X))
    for twin in (pickle.loads(pickle.dumps(fitted)), load_model(tmp_path / "saved")):
        assert_array_equal(twin.decision_function(X), expected)
    for twin in (
        load_model(tmp_path / "rows.model"),
        ClusteredSVC(**options).fit(sparse.csr_array(X), Y),
    ):
        assert np.mean(twin.predict(sparse.csr_array(X)) == fitted.predict(X)) > 0.97
    one_by_one = [fitted.decision_function(row[None])[0] for row in X[:5]]
    assert_allclose(one_by_one, expected[:5], atol=1e-3)


def test_threads_can_share_an_estimator():
    fitted = ClusteredSVC().fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fitted.decision_function, [X] * 16))
    assert_array_equal(results, [fitted.decision_function(X)] * 16)


def test_liblinears_regression_and_logistic_probabilities():
    targets = X @ [1, -2, 0, 3]
    assert ClusteredSVR(liblinear=True, C=10).fit(X, targets).score(X, targets) > 0.999
    assert hasattr(ClusteredSVC(liblinear=True, svm_type=0), "predict_proba")


@pytest.mark.parametrize("classes", [2, 4])
def test_an_exact_kernels_decisions_are_scikit_learns(classes):
    labels, options = Y % classes, {"kernel": "rbf", "gamma": 0.3, "C": 2, "tol": 1e-6}
    ours, theirs = (kind(**options).fit(X, labels) for kind in (ClusteredSVC, svm.SVC))
    differences = abs(ours.decision_function(X) - theirs.decision_function(X))
    assert np.mean(differences < 1e-3) > 0.98  # All but where votes tie.


def test_a_precomputed_kernel_is_a_plain_gram_matrix(tmp_path):
    gram, options = np.exp(-np.square(X[:, None] - X).sum(axis=2)), {"kernel": "precomputed"}
    ours, theirs = (
        kind(**options).fit(gram[:150, :150], Y[:150] > 2) for kind in (ClusteredSVC, svm.SVC)
    )
    ours.save(tmp_path / "model")
    expected = theirs.decision_function(gram[150:, :150])
    for estimator in (ours, load_model(tmp_path / "model")):
        assert_allclose(estimator.decision_function(gram[150:, :150]), expected, atol=0.01)


def test_one_class_models_fit_load_and_predict(tmp_path):
    ours, theirs = (
        kind(nu=0.2, gamma=0.3, tol=1e-6).fit(X) for kind in (OneClassSVM, svm.OneClassSVM)
    )
    ours.save(tmp_path / "model")
    loaded, new = load_model(tmp_path / "model"), X + 0.3
    assert isinstance(loaded, OneClassSVM)
    assert_allclose(loaded.decision_function(new), theirs.decision_function(new), atol=1e-3)
    assert_array_equal(loaded.predict(new), theirs.predict(new))


def test_a_search_keeps_what_was_given_and_records_its_trials():
    tuned = ClusteredSVC(kernel="rbf", C=4, tune=True, folds=2).fit(X, Y)
    assert tuned.gamma is None and tuned.options_["C"] == 4
    assert len(tuned.trials_.splitlines()) > 2
    assert_array_equal(ClusteredSVC(**tuned.options_).fit(X, Y).predict(X), tuned.predict(X))

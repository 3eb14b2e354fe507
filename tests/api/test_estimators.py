import pickle
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from csvm import ClusteredSVC, ClusteredSVR, CsvmError
from csvm.learn.options import Options
from tests.conftest import ROOT
from tests.support import blobs

X, Y = blobs()
TARGETS = np.sin(X[:, 0]) + X[:, 1] ** 2
EXACT = {"paper": True, "clusters": 1, "tol": 1e-9, "C": 0.01}


@pytest.mark.filterwarnings("ignore::csvm.CsvmWarning", "ignore:.*does not inherit from")
@pytest.mark.parametrize("estimator", [ClusteredSVC(), ClusteredSVR()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_parameters_are_the_commands_options():
    assert list(ClusteredSVC().get_params()) == [option.name for option in fields(Options)]
    assert repr(clone(ClusteredSVR(C=2, kernel="rbf"))) == "ClusteredSVR(kernel='rbf', C=2)"
    with pytest.raises(CsvmError, match="Invalid parameter 'cost'"):
        ClusteredSVC().set_params(cost=1)


def test_a_search_over_a_pipeline_finds_that_clusters_help():
    pipeline = make_pipeline(StandardScaler(), ClusteredSVC())
    search = GridSearchCV(pipeline, {"clusteredsvc__clusters": [1, 16]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"clusteredsvc__clusters": 16}


@pytest.mark.parametrize(
    "names",
    [
        np.array(["pear", "fig", "apple"]),
        np.array(["pear", "fig", "apple"], object),
        np.array([7, -2, 0], np.int8),
        np.array([2**62 + 1, 2**62, 5]),
        np.array([3.0, 1.0, -1.0]),
        np.array([True, False, True]),
        np.array([b"b", b"a", b"c"]),
        np.array(["2021-05-01", "2020-01-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_of_any_type_come_back_as_they_went_in(names):
    labels = names[Y.astype(int) - 1]
    estimator = ClusteredSVC(class_weight={names[0]: 1.5}).fit(X, labels)
    assert_array_equal(estimator.classes_, np.unique(names), strict=True)
    assert estimator.predict(X).dtype == names.dtype
    assert estimator.score(X, labels) > 0.9


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, 2, 2.5], "row 2: the class label 2.5 looks continuous"),
        ([1, np.nan, 2], "row 1: the class label nan is missing"),
        (pd.Series(["a", None, "b"]), "row 1: the class label nan is missing"),
        (np.array(["a", 1, "b"], object), "mixes types"),
        ([1, 2], r"y must be \(3,\)"),
    ],
)
def test_labels_that_are_no_classes_are_refused(labels, cause):
    with pytest.raises(CsvmError, match=cause):
        ClusteredSVC().fit(X[:3], labels)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("order", [1, -1])
def test_columns_follow_the_sorted_classes_whichever_comes_first(classes, order):
    rows, labels = blobs(classes=classes)
    by_label = np.argsort(order * labels, kind="stable")
    estimator = ClusteredSVC(probability=True).fit(rows[by_label], labels[by_label])
    scores, chances = estimator.decision_function(rows), estimator.predict_proba(rows)
    top = (scores > 0).astype(int) if classes == 2 else scores.argmax(axis=1)
    assert_array_equal(estimator.classes_[top], estimator.predict(rows))
    assert np.mean(estimator.classes_[chances.argmax(axis=1)] == labels) > 0.9
    assert_allclose(chances.sum(axis=1), 1)


def test_probabilities_are_offered_only_if_there_are_any():
    assert hasattr(ClusteredSVC(probability=True), "predict_proba")
    assert not hasattr(ClusteredSVC(), "predict_proba")
    assert not hasattr(ClusteredSVC().fit(X, Y).set_params(probability=True), "predict_proba")


def test_a_weight_counts_as_that_many_copies_in_the_loss():
    copies = np.random.default_rng(0).integers(4, size=len(Y))
    weighted = ClusteredSVC(**EXACT).fit(X, Y, copies)
    repeated = ClusteredSVC(**EXACT).fit(X.repeat(copies, axis=0), Y.repeat(copies))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-3)


def test_class_weights_go_by_label_and_match_row_weights():
    names = np.where(Y == 1, "rare", "common")
    sizes = {name: np.sum(names == name) for name in ("rare", "common")}
    weights = {name: len(Y) / (2 * size) for name, size in sizes.items()}
    expected = ClusteredSVC(**EXACT).fit(X, names, [weights[name] for name in names])
    for class_weight in (weights, "balanced"):
        estimator = ClusteredSVC(**EXACT, class_weight=class_weight).fit(X, names)
        assert_allclose(estimator.decision_function(X), expected.decision_function(X), atol=1e-4)


def test_scores_agree_with_scikit_learns():
    weights = np.arange(len(Y))
    classifier, regressor = ClusteredSVC(clusters=1).fit(X, Y), ClusteredSVR().fit(X, TARGETS)
    accuracy = accuracy_score(Y, classifier.predict(X), sample_weight=weights)
    r2 = r2_score(TARGETS, regressor.predict(X), sample_weight=weights)
    assert classifier.score(X, Y, weights) == pytest.approx(accuracy)
    assert regressor.score(X, TARGETS, weights) == pytest.approx(r2)
    assert r2 > 0.9


def test_the_chosen_options_and_a_pickle_both_reproduce_the_model():
    names = np.array(list("abc"))[Y.astype(int) - 1]
    estimator = ClusteredSVC(class_weight={"b": 3}, jobs=2).fit(X, names)
    again = ClusteredSVC(**estimator.options_, jobs=1).fit(X, names)
    for twin in (again, pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(twin.decision_function(X), estimator.decision_function(X))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ClusteredSVC(C=-1), "^C must be a number above 0, not -1"),
        (ClusteredSVC(paper=True, overlap=2), "^overlap does not apply to paper=True"),
        (ClusteredSVC(svm_type=3), "svm_type=3 is regression, and ClusteredSVC does class"),
        (ClusteredSVR(svm_type=0), "svm_type=0 is classification"),
        (ClusteredSVC(folds=5), "folds and metric shape a search, so they need tune=True"),
        (ClusteredSVC(class_weight="even"), "class_weight must be"),
    ],
)
def test_refusals_name_parameters_and_not_flags(estimator, message):
    with pytest.raises(CsvmError, match=message):
        estimator.fit(X, Y)


def test_nothing_is_imported_before_it_is_needed():
    script = """
import sys
sys.modules["sklearn"] = None  # As if it were not installed.
import csvm
assert "numpy" not in sys.modules
estimator = csvm.ClusteredSVC()
try:
    estimator.predict([[0]])
except csvm.CsvmError as error:
    print(error)
print(estimator.fit([[0], [1]], ["low", "high"]).predict([[0.9]]), "scipy" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed == "This ClusteredSVC is not fitted yet. Call fit.\n['high'] False\n"

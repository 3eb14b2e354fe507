"""What labels and weights are taken to mean."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm import ClusteredSVC, load_model
from csvm.base.errors import CsvmError, CsvmWarning
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.problem import HeldOutScores
from csvm.learn.selection.calibration import calibrate
from csvm.learn.train import cross_validate
from tests.support import blobs, fitted, raw

MODES = [
    {},
    {"kernel": "rbf"},
    {"liblinear": True, "bias": 1.0},
    {"map": "fourier", "components": 60},
]


def quantity(kind, rng):
    matrix = rng.normal(size=(1500, 5))
    signal = matrix[:, 0] + 0.5 * rng.normal(size=1500)
    if kind == "price":
        return matrix, 500 * np.rint(400 * np.exp(0.4 * signal))
    if kind == "count":  # The features say nothing.
        return matrix, np.rint(30 + 4 * rng.normal(size=1500))
    if kind == "age":
        return matrix, 18.0 + signal.argsort().argsort() // 30
    return matrix, 1.0 * rng.integers(10**6, size=1500)


@pytest.mark.parametrize("kind", ["price", "count", "age", "noise"])
def test_a_quantity_is_not_trained_as_classes_unless_asked(kind):
    matrix, targets = quantity(kind, np.random.default_rng(0))
    with pytest.raises(CsvmError, match="use -s 3"):
        pose(raw(matrix), targets, Options())
    assert len(pose(raw(matrix), targets, Options(svm_type=0)).labels) == len(set(targets))


@pytest.mark.parametrize("count", [30, 300, 3000])
@pytest.mark.parametrize("kind", ["by size", "sparse ids", "families", "in a row", "text"])
def test_many_long_tailed_classes_are_classes(kind, count):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, count + 1) ** 0.8
    classes = rng.choice(count, max(3 * count, 600), p=shares / shares.sum())
    centres = rng.normal(size=(count, 10))
    if kind == "families":
        centres += centres[np.arange(count) // 10]
    if kind == "in a row":
        centres = 3 * centres + 10 * np.arange(count)[:, None]
    matrix = centres[classes] + 0.5 * rng.normal(size=(len(classes), 10))
    if kind == "text":
        matrix = rng.random((len(classes), 600)) < np.repeat([0.2, 0.002], [100, 500])
        matrix[np.arange(len(classes)), rng.integers(100, 600, count)[classes]] = 1
    labels = rng.choice(10**8, count, replace=False)[classes] if kind == "sparse ids" else classes
    assert len(pose(raw(matrix), 1.0 * labels, Options()).labels) == len(set(classes))


def lopsided():
    labels = np.repeat([0.0, 1.0], [1000, 100])
    return np.random.default_rng(0).normal(size=(1100, 2)) + labels[:, None], labels


@pytest.mark.parametrize("mode", MODES)
def test_probabilities_follow_balanced_weights(mode):
    matrix, labels = lopsided()
    model = fitted(matrix, labels, probability=1, balanced=True, **mode)
    rare = model.probabilities(model.scores(raw(matrix)))[:, 1]
    assert (rare[:1000].mean() + rare[1000:].mean()) / 2 == pytest.approx(0.5, abs=0.04)


def test_a_learners_own_held_out_scores_are_calibrated_under_the_weights():
    matrix, labels = lopsided()
    model, scores = fitted(matrix, labels), 1 - matrix.sum(axis=1, keepdims=True)
    problem = pose(raw(matrix), labels, Options(class_weight={1.0: 10.0}))
    calibrate(model, HeldOutScores(problem, scores))
    # The scores are the true log-odds of classes of equal weight.
    assert_allclose([model.calibration.slopes[0], model.calibration.offsets[0]], [-1, 0], atol=0.2)


@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_a_class_of_no_weight_is_as_if_absent(mode, by_rows):
    matrix, labels = blobs(150)
    kept = labels != 2
    how = {"weights": 1.0 * kept} if by_rows else {"class_weight": {2.0: 0.0}}
    model = fitted(matrix, labels, probability=1, **how, **mode)
    twin = fitted(matrix[kept], labels[kept], probability=1, **mode)
    assert model.labels.tolist() == twin.labels.tolist()
    assert_allclose(*(one.probabilities(one.scores(raw(matrix))) for one in (model, twin)))
    options = Options(probability=1, class_weight={2.0: 0.0}, **mode)
    problem = pose(raw(matrix), labels, options)
    said = cross_validate(problem, options, 3)
    assert 2 not in said.values and not said.probabilities[:, problem.labels == 2].any()


def test_an_estimator_lists_only_the_classes_of_its_model(tmp_path):
    matrix, labels = blobs(150)
    names, weights = np.array(["", "a", "b", "c"])[labels.astype(int)], {"b": 0}
    fit = ClusteredSVC(class_weight=weights, probability=True).fit(matrix, names)
    assert fit.options_["class_weight"] == weights
    fit.save(tmp_path / "model")
    for one in (fit, load_model(tmp_path / "model")):
        assert one.classes_.tolist() == ["a", "c"]
        likeliest = one.classes_[one.predict_proba(matrix).argmax(axis=1)]
        assert np.mean((likeliest == names)[names != "b"]) > 0.9


def test_exact_probabilities_of_lone_rows_are_refused():
    with pytest.raises(CsvmError, match="class 1 has only one row"):
        fitted(np.eye(3), [1, 2, 3], kernel="rbf", probability=1)
    matrix, labels = blobs(60)
    with pytest.warns(CsvmWarning, match="class 9 has only one row"):
        fitted(matrix, np.r_[labels[1:], 9], kernel="rbf", probability=1)


def test_an_outlying_target_is_warned_of_only_where_it_is_moved():
    matrix = np.random.default_rng(0).normal(size=(200, 2))
    targets = np.r_[1e5, matrix[1:, 0]]
    with pytest.warns(CsvmWarning, match="far beyond"):
        fitted(matrix, targets, svm_type=3, map="nystroem")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*far beyond")
        assert fitted(matrix, targets, svm_type=3, map="auto").origin.mode == "kernel"
        options = Options(svm_type=3, map="auto")
        cross_validate(pose(raw(matrix), targets, options), options, 2)

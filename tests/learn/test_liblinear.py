from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm import OneClassSVM
from csvm.base.errors import CsvmError, CsvmWarning
from csvm.learn.linear import solvers as liblinear
from csvm.learn.modes import learner_for
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.solvers.linear import newton
from tests.originals import original
from tests.support import blobs, fitted, raw, write_rows


def rows_of(shape):
    """Narrow rows go to the exact Hessian, and wide ones to dual descent or CG."""
    if shape == "wide":
        matrix, labels = blobs(200, 1100, noise=8)
        return 0.05 * matrix * (np.random.default_rng(1).random(matrix.shape) < 0.03), labels
    matrix, labels = blobs(200, 6)
    return matrix * (10.0 ** np.arange(-2, 4) if shape == "unscaled" else 1), labels


def weights_of(model, width, bias):
    scores = model.scores(raw(np.eye(width + 1)[:, :width]))
    return np.vstack([scores[:-1] - scores[-1], scores[-1] / bias])


def objective(solver, weights, matrix, labels, classes, cost, class_weight):
    scores = matrix @ weights
    penalty = abs(weights).sum() if solver in (5, 6) else (weights**2).sum() / 2
    if solver == 4:
        own = labels[:, None] == classes
        costs = cost * np.where(labels == 2, class_weight, 1)
        return penalty + costs @ ((scores + ~own).max(axis=1) - scores[own])
    if solver >= 11:
        excess, costs = abs(scores - labels[:, None]) - 0.1, cost
    else:
        own = labels[:, None] == classes
        excess = 1 - np.where(own, scores, -scores)
        costs = cost * np.where(own & (classes == 2), class_weight, 1)
    losses = np.maximum(excess, 0) ** (1 if solver in (3, 13) else 2)
    losses = np.logaddexp(0, excess - 1) if solver in (0, 6, 7) else losses
    return penalty + (costs * losses).sum()


@pytest.mark.parametrize("shape", ["narrow", "wide", "unscaled"])
@pytest.mark.parametrize("solver", [one for one in liblinear.SOLVERS if one != 21])
@pytest.mark.parametrize(("cost", "tol"), [(0.5, None), (30, 1e-5)])
def test_the_objective_is_as_low_as_liblinears(tmp_path, shape, solver, cost, tol):
    matrix, labels = rows_of(shape)
    matrix[0, -1] = 0.1
    flags = f"-q -s {solver} -c {cost} -B 2 -w2 3" + (f" -e {tol}" if tol else "")
    rows = write_rows(tmp_path / "rows", matrix, labels)
    original("liblinear-train", *flags.split(), rows, tmp_path / "model")
    theirs = np.loadtxt((tmp_path / "model").read_text().split("w\n")[1].splitlines(), ndmin=2)

    model = fitted(
        matrix, labels, liblinear=True, svm_type=solver, C=cost, bias=2, tol=tol,
        class_weight={2: 3},
    )  # fmt: skip
    ours = weights_of(model, matrix.shape[1], 2)
    rest = np.c_[matrix, np.full(len(matrix), 2)], labels, model.labels, cost, 3
    slack = (1e-4 if solver == 4 else 1e-6) if tol else 1e-3
    assert objective(solver, ours, *rest) <= objective(solver, theirs, *rest) * (1 + slack)


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("solver", [0, 1, 3, 4, 5, 13])
def test_a_row_weight_counts_as_copies_of_the_row(shape, solver):
    matrix, labels = rows_of(shape)
    weights = np.append([1, 1, 1], np.random.default_rng(0).integers(0, 3, len(labels) - 3))
    labels[:3], options = (1, 2, 3), {"liblinear": True, "svm_type": solver, "tol": 1e-6}
    weighted = fitted(matrix, labels, weights=weights.astype(float), **options)
    copied = fitted(matrix.repeat(weights, 0), labels.repeat(weights), sparse=False, **options)
    assert_allclose(weighted.scores(raw(matrix)), copied.scores(raw(matrix)), atol=2e-3)


def test_with_two_classes_a_weight_applies_to_either_side():
    matrix, labels = blobs(classes=2)
    for label in (1, 2):
        by_class = fitted(matrix, labels, liblinear=True, class_weight={label: 4})
        by_row = fitted(matrix, labels, weights=1 + 3.0 * (labels == label), liblinear=True)
        assert_allclose(by_class.machine.weights, by_row.machine.weights)


def test_the_one_class_estimator_takes_liblinears_solver():
    matrix = blobs()[0] + 5
    predicted = OneClassSVM(liblinear=True, nu=0.2).fit_predict(matrix)
    assert (predicted < 0).mean() == pytest.approx(0.2, abs=0.02)


def test_a_free_bias_follows_a_shift_of_the_targets():
    matrix, targets = blobs()
    options = {"liblinear": True, "svm_type": 11, "bias": 1, "free_bias": True, "C": 0.01}
    near, far = (fitted(matrix, targets + shift, **options) for shift in (0, 100))
    assert_allclose(far.predict(raw(matrix)) - 100, near.predict(raw(matrix)), atol=1e-3)


def test_logistic_probabilities_need_no_flag():
    matrix, labels = blobs()
    model = fitted(matrix, labels, liblinear=True, svm_type=7)
    scores = model.scores(raw(matrix))
    chances = 1 / (1 + np.exp(-scores))
    assert_allclose(model.probabilities(scores), chances / chances.sum(axis=1, keepdims=True))
    assert not fitted(matrix, labels, liblinear=True).has_probabilities


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("solver", [0, 2, 3, 6])
def test_warm_starts_reach_the_same_fits(shape, solver):
    matrix, labels = rows_of(shape)
    options = Options(liblinear=True, svm_type=solver, tol=1e-6)
    path = [replace(options, C=cost) for cost in (0.1, 1, 4)]
    *_, last = learner_for(options).train_path(pose(raw(matrix), labels, options), path)
    cold = fitted(matrix, labels, liblinear=True, svm_type=solver, tol=1e-6, C=4)
    assert last.options.C == 4
    assert_allclose(last.model.machine.weights, cold.machine.weights, atol=5e-3)


def test_newton_finishes_what_dual_descent_leaves(monkeypatch):
    matrix, labels = rows_of("wide")
    whole = fitted(matrix, labels, liblinear=True, tol=1e-6, bias=2)
    monkeypatch.setattr(liblinear, "MAX_PASSES", 2)
    finished = fitted(matrix, labels, liblinear=True, tol=1e-6, bias=2)
    assert_allclose(finished.scores(raw(matrix)), whole.scores(raw(matrix)), atol=1e-4)


def test_stopping_short_is_announced(monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    with pytest.warns(CsvmWarning, match="short of the tolerance"):
        fitted(*blobs(), liblinear=True, svm_type=0)


@pytest.mark.parametrize("solver", liblinear.SOLVERS)
def test_rows_of_zeros_give_a_model(solver):
    model = fitted(np.zeros((4, 2)), [1, 2, 1, 2], liblinear=True, svm_type=solver)
    assert not model.scores(raw(np.ones((3, 2)))).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"svm_type": 21, "bias": 1}, "Leave out -B"),
        ({"svm_type": 21, "probability": 1}, "-s 2 -t 0"),
        ({"svm_type": 21, "tune": True}, "--tune does not go"),
        ({"svm_type": 9}, "unknown solver"),
        ({"svm_type": 0, "free_bias": True}, "-R needs -B 1"),
        ({"svm_type": 1, "free_bias": True, "bias": 1}, "-R needs"),
    ],
)
def test_refusals_name_the_way_out(options, message):
    with pytest.raises(CsvmError, match=message):
        fitted(*blobs(30), liblinear=True, **options)

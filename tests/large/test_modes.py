"""Rows in blocks give what the same rows give in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm import ClusteredSVC, CsvmError
from csvm.base.parallel import using_cores
from csvm.learn.large.validation import out_of_fold
from csvm.learn.train import train
from tests.large.support import streamed, taken
from tests.support import blobs, fitted, raw

pytestmark = pytest.mark.usefixtures("blocks")

ROWS = 12_000
MODES = {
    "default": {},
    "clustered": {"clusters": 30, "lam": 1},
    "paper": {"paper": True},
    "fourier": {"kernel": "rbf", "map": "fourier", "components": 100, "scale": True},
    "nystroem": {"kernel": "rbf", "map": "nystroem", "components": 100},
    "polynomial": {"kernel": "poly", "degree": 2, "coef0": 1, "map": "auto", "scale": True},
    "exact": {"kernel": "rbf", "clusters": 12},
    "linear": {"liblinear": True, "bias": 1},
}
each_mode = pytest.mark.parametrize("options", MODES.values(), ids=MODES)


def split(X, y):
    return X[:ROWS], y[:ROWS], raw(X[ROWS:]), y[ROWS:]


def right(model, rows, truth):
    return np.mean(model.predict(rows) == truth)


@each_mode
def test_a_file_sorted_by_class_does_as_well_as_rows_in_memory(options):
    X, y, rows, truth = split(*blobs(ROWS + 6000))
    order = np.argsort(y, kind="stable")
    model = streamed(X[order], y[order], **options)
    assert model.origin.rows == ROWS
    slack = 0.03 if "paper" in options else 0.01  # Its few clusters are a matter of luck.
    assert right(model, rows, truth) > right(fitted(X, y, **options), rows, truth) - slack


@each_mode
def test_a_regression_in_large_units_does_as_well(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS + 3000, 3))
    y = np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=len(X))
    X, y, rows, truth = split(X, y if {"liblinear", "clusters"} & {*options} else 1e4 * y + 1e6)
    options = options | {"svm_type": 11 if "liblinear" in options else 3}
    ours, its = (
        np.mean((fit(X, y, **options).predict(rows) - truth) ** 2) for fit in (streamed, fitted)
    )
    assert ours < 1.06 * its


@each_mode
def test_rows_of_no_weight_do_not_count(options):
    X, y, rows, truth = split(*blobs(ROWS + 3000))
    wrong = np.arange(ROWS) % 3 > 0
    model = streamed(X, np.where(wrong, y % 3 + 1, y), 1.0 - wrong, **options)
    assert right(model, rows, truth) > right(fitted(X, y, **options), rows, truth) - 0.04


@each_mode
def test_probabilities_are_as_good_as_in_memory(options):
    X, y, rows, truth = split(*blobs(ROWS + 4000, classes=2, noise=1.2))

    def brier(model):
        odds = model.probabilities(model.scores(rows))[:, 0]
        return np.mean((odds - (truth == model.labels[0])) ** 2)

    ours, its = (brier(fit(X, y, probability=True, **options)) for fit in (streamed, fitted))
    assert ours < its + 0.01 < 0.22


@each_mode
def test_the_cores_change_nothing(options):
    X, y = blobs(6000)
    scores = []
    for jobs in (1, 3):
        with using_cores(jobs):
            scores.append(streamed(X, y, **options).scores(raw(X[:50])))
    assert_array_equal(*scores)


@pytest.mark.parametrize("solver", [0, 1, 2, 3, 7, 11, 12, 13])
def test_the_objective_is_that_of_the_solver_in_memory(solver):
    rng = np.random.default_rng(solver)
    X = rng.normal(size=(ROWS, 30)) * (rng.random((ROWS, 30)) < 0.3)
    y = X @ rng.normal(size=30) + rng.normal(size=ROWS)
    y = y if solver > 10 else np.where(y > 0, 1, -1)
    y[0] = 1  # The first class is the positive one.

    def objective(model):
        w, scores = model.machine.weights, model.scores(raw(X))[:, 0]
        errors = np.maximum(abs(scores - y) - 0.1 if solver > 10 else 1 - y * scores, 0)
        losses = errors if solver in (3, 13) else errors**2
        losses = np.logaddexp(0, -y * scores) if solver in (0, 7) else losses
        return np.sum(w**2) / 2 + losses.sum()

    options = {"liblinear": True, "svm_type": solver}
    assert_allclose(*(objective(fit(X, y, **options)) for fit in (streamed, fitted)), rtol=2e-3)


@pytest.mark.parametrize("options", [{}, {"liblinear": True}], ids=["default", "linear"])
def test_columns_that_the_sample_lacks_are_learned(options):
    rng = np.random.default_rng(0)
    levels, signs = rng.permutation(ROWS) % 3000, rng.choice([-1, 1], 3000)
    X = np.eye(3000, dtype=np.float32)
    assert right(streamed(X[levels], signs[levels], **options), raw(X), signs) > 0.99


def test_the_default_learns_from_few_distinct_rows_and_of_a_class_of_three():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(5 * ROWS, 5)).astype(float)
    y = X[:, 0] + 1
    X[-3:], y[-3:] = [0, 0, 9, 9, 9] + 0.1 * rng.random((3, 5)), 3
    model = streamed(X, y)
    assert_array_equal(model.predict(raw(X[-100:])), y[-100:])


@pytest.mark.parametrize("grouped", [False, True])
def test_validation_keeps_the_files_order_and_leaks_nothing(grouped):
    rng = np.random.default_rng(0)
    groups = rng.permutation(6000) // 6
    X, y = np.eye(1000)[groups], rng.choice([-1.0, 1.0], 1000)[groups]
    with taken(X, y, None, groups if grouped else None, liblinear=True, folds=3) as found:
        parts = list(out_of_fold(found, found.options, ()))
    assert_array_equal(np.concatenate([truth for truth, _, _ in parts]), y)
    predicted = np.concatenate([held_out.values for _, held_out, _ in parts])
    assert np.mean(predicted == y) == pytest.approx(0.5 if grouped else 1, abs=0.06)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_the_defaults_held_out_score_is_honest_when_rows_repeat(noise):
    rng = np.random.default_rng(0)
    copied = rng.permutation(40_000) % 5000
    X, y = rng.normal(size=(5000, 8))[copied], rng.choice([1, 2], 5000)[copied]
    with taken(X + noise * rng.normal(size=X.shape), y) as found:
        [line] = [line for line in train(found.problem, found.options).log if "Held-out" in line]
    assert float(line.split()[3].rstrip("%")) < 55


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"tune": True}, "on some rows"),
        ({"kernel": "rbf"}, "nystroem"),
        ({"liblinear": True, "svm_type": 5}, "11 to 13"),
    ],
)
def test_what_needs_all_the_rows_is_refused_with_the_way_out(options, way_out):
    with pytest.raises(CsvmError, match=f"need more than 200M of memory.*{way_out}"):
        ClusteredSVC(memory="200M", **options).fit(*blobs(6000))

from dataclasses import replace

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal

import csvm.svm
from csvm.base.errors import CsvmError, CsvmWarning, RowError
from csvm.files.model_file import read_model, write_model
from csvm.learn.exact import checks, pairs
from csvm.learn.modes import learner_for
from csvm.learn.options import OTHER_KERNELS, Options
from csvm.learn.pose import pose
from csvm.learn.selection.folds import make_folds, others
from csvm.learn.train import cross_validate, train
from csvm.rows import DenseRows
from csvm.solvers.smo import solver as gram
from tests.features.test_kernels import by_definition
from tests.support import blobs, fitted, raw

TIGHT = {"kernel": "rbf", "tol": 1e-7}


def with_serials(matrix):
    return DenseRows(np.column_stack([np.arange(1, len(matrix) + 1), matrix])).to_sparse()


@pytest.mark.parametrize("svm_type", range(5))
def test_a_row_weight_is_that_many_copies_of_the_row(svm_type):
    matrix, labels = blobs(90, noise=1.5)
    copies = np.arange(90) % 3
    copies[:9] = 1  # So that the classes keep their order.
    options = TIGHT | {"svm_type": svm_type}
    weighted = fitted(matrix, labels, weights=copies.astype(float), **options)
    repeated = fitted(matrix.repeat(copies, 0), labels.repeat(copies), **options)
    assert_allclose(weighted.scores(raw(matrix)), repeated.scores(raw(matrix)), atol=1e-4)


@pytest.mark.parametrize("name", OTHER_KERNELS)
def test_other_kernels_give_the_answer_of_their_precomputed_matrix(name):
    matrix, labels = blobs(80)
    model = fitted(abs(matrix), labels, kernel=name, map="exact", tol=1e-8)
    rows = with_serials(by_definition(model.machine.kernel, abs(matrix), abs(matrix)))
    options = Options(kernel="precomputed", tol=1e-8)
    twin = train(pose(rows, labels, options), options).model
    assert_allclose(model.scores(raw(abs(matrix))), twin.scores(rows), atol=1e-5)


@pytest.mark.parametrize("svm_type", [0, 1])
def test_tiny_pairs_in_batches_equal_pairs_solved_alone(svm_type, monkeypatch):
    matrix, labels = blobs(200, classes=14)
    options = TIGHT | {"svm_type": svm_type, "nu": 0.2, "probability": 1}
    monkeypatch.setattr(pairs, "_TINY_GROUP_ROWS", 100)
    batched = fitted(matrix, labels, **options)
    monkeypatch.setattr(pairs, "_MANY_CLASSES", 99)
    alone = fitted(matrix, labels, **options)
    assert_allclose(batched.scores(raw(matrix)), alone.scores(raw(matrix)), atol=1e-4)
    assert_allclose(batched.calibration.slopes, alone.calibration.slopes, atol=1e-3)


def test_a_large_offset_changes_nothing():
    matrix, labels = blobs(700, classes=2)
    plain, moved = (fitted(matrix + shift, labels, gamma=0.5) for shift in (0, 1e8))
    assert_allclose(plain.scores(raw(matrix)), moved.scores(raw(matrix + 1e8)), atol=5e-3)


@pytest.mark.parametrize("more", [{}, {"svm_type": 3}, {"svm_type": 4}, {"clusters": 4}])
def test_a_path_gives_the_fits_of_its_costs(more):
    matrix, labels = blobs(200)
    options, costs = Options(**TIGHT, **more), [0.5, 4.0, 32.0]
    problem = pose(raw(matrix), labels, options)
    path = [replace(options, C=cost) for cost in costs]
    for one, fit in zip(path, learner_for(options).train_path(problem, path), strict=True):
        alone = train(problem, one)
        assert one.C == fit.options.C
        assert_allclose(fit.model.scores(problem.rows), alone.model.scores(problem.rows), atol=1e-4)


@pytest.mark.parametrize("svm_type, count", [(0, 3), (0, 12), (3, 7), (4, 3)])
def test_shared_folds_equal_folds_trained_apart(svm_type, count):
    matrix, labels = blobs(120, noise=1.2)
    labels[5] = 9  # A class that one fold's training rows lack.
    options = Options(**TIGHT, svm_type=svm_type)
    problem = pose(raw(matrix), labels, options)
    said, folds = cross_validate(problem, options, count), make_folds(problem, count, None)
    for at, fold in enumerate(folds):
        apart = train(problem.subset(others(folds, at)), options).model.predict(problem.rows[fold])
        assert_allclose(said.values[fold], apart, atol=1e-4)


def test_clusters_stay_close_to_the_exact_model_and_can_be_stored(tmp_path):
    matrix, labels = blobs(900, classes=4, noise=0.4)
    rows, options = raw(matrix), {"gamma": 1.0, "probability": 1}
    whole, local = fitted(matrix, labels, **options), fitted(matrix, labels, clusters=15, **options)
    assert not local.machine.present.all()
    write_model(local, str(tmp_path / "model"))
    scores = read_model(str(tmp_path / "model")).scores(rows)
    assert_array_equal(scores, local.scores(rows))
    assert (local.decide(scores) == whole.predict(rows)).mean() > 0.98
    chances = local.probabilities(scores), whole.probabilities(whole.scores(rows))
    assert abs(chances[0] - chances[1]).mean() < 0.03


def test_identical_rows_with_opposite_labels():
    matrix, labels = np.ones((4, 2)), [1, -1, 1, -1]
    assert np.isfinite(fitted(matrix, labels, kernel="rbf").scores(raw(matrix))).all()
    with pytest.raises(CsvmError, match="no finite model"):
        fitted(matrix, labels, svm_type=1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"svm_type": 1, "nu": 0.99}, "nu is infeasible"),
        ({"kernel": "poly", "degree": 400, "gamma": 100.0}, "overflow"),
        ({"svm_type": 2, "clusters": 3}, "-k goes with"),
        ({"kernel": "precomputed"}, "first column"),
        ({"svm_type": 2, "nu": 0.001, "gamma": 1e-9, "probability": 1}, "each side"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(CsvmError, match=message):
        fitted(*blobs(9 if "probability" in options else 100), **options)


def test_a_serial_number_out_of_range_names_its_row():
    options = Options(kernel="precomputed")
    with pytest.raises(RowError, match="row 2: sample_serial_number 3"):
        train(pose(with_serials(np.ones((3, 2))), np.array([1.0, 2, 1]), options), options)


def test_stopping_short_and_long_jobs_are_announced(monkeypatch):
    matrix, labels = blobs(200, classes=2, noise=2)
    monkeypatch.setattr(gram, "_step_limit", lambda duals: 5000)
    with pytest.warns(CsvmWarning, match="max number of iterations"):
        fitted(matrix * 1e3, labels, kernel="linear")
    monkeypatch.setattr(checks, "_LONG_JOB", 1)
    with pytest.warns(CsvmWarning, match="-k auto"):
        fitted(matrix, labels, kernel="rbf")


@pytest.mark.parametrize("C", [1, 1e5])  # Single precision will do for the first alone.
def test_batches_of_tiny_pairs_reach_the_optimum_in_waves(C, monkeypatch):
    monkeypatch.setattr("csvm.learn.exact.pairs._PAIRS_AT_ONCE", 100)
    rng, labels = np.random.default_rng(0), np.arange(900) % 30
    matrix = rng.normal(size=(30, 4))[labels] + rng.normal(size=(900, 4))
    ours, theirs = (
        home.SVC(C=C, tol=tol, decision_function_shape="ovo").fit(matrix, labels)
        for home, tol in ((csvm.svm, 1e-3), (sklearn.svm, 1e-6))
    )
    assert ours.fit_status_ == 0
    errors = ours.decision_function(matrix) - theirs.decision_function(matrix)
    assert np.quantile(abs(errors), 0.99) < (0.003 if C == 1 else 0.1)


@pytest.mark.parametrize("C, steps", [(1, 4000), (1, 20), (1e4, 4000)])
def test_small_pairs_reach_the_optimum_row_by_row(C, steps, monkeypatch):
    """In one run of steps; or going on alone, in single and in double precision."""
    calls, solve = [], pairs.solve_row_by_row
    monkeypatch.setattr(pairs, "solve_row_by_row", lambda *all: calls.append(solve(*all)))
    monkeypatch.setattr(gram, "_first_run", lambda duals: steps)
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(7), [90, 200, 5, 180, 33, 100, 170]))
    matrix = rng.normal(size=(7, 5))[labels] + rng.normal(size=(len(labels), 5))
    ours, theirs = (
        home.SVC(C=C, tol=tol, decision_function_shape="ovo").fit(matrix, labels)
        for home, tol in ((csvm.svm, 1e-3), (sklearn.svm, 1e-6))
    )
    assert calls and ours.fit_status_ == 0
    assert_allclose(ours.decision_function(matrix), theirs.decision_function(matrix), 0.01, 0.02)

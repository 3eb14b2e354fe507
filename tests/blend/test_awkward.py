"""Awkward input ends in a sound model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.base.errors import CsvmError
from tests.blend.support import held_out_score, trained
from tests.support import blobs, fitted, raw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
tasks = pytest.mark.parametrize("svm_type", [0, 3])
X, Y = blobs(200)


def said(matrix, targets, **options):
    """The predictions for the training rows, by a model that passes its checks."""
    model = fitted(matrix, targets, probability=1, **options)
    model.check()
    scores = model.scores(raw(matrix))
    assert np.isfinite(scores).all()
    if len(model.labels):
        assert_allclose(model.probabilities(scores).sum(axis=1), 1)
    return model.predict(raw(matrix))


@tasks
@pytest.mark.parametrize("rows", [2, 3, 7, 8, 9, 13])
def test_a_handful_of_rows(rows, svm_type):
    labels = np.arange(rows) % 2
    matrix = X[:rows] + 20 * labels[:, None]
    assert_array_equal(said(matrix, labels, svm_type=svm_type).round(), labels)


@pytest.mark.parametrize("value", [0, 3, 1e300])
def test_constant_columns_predict_the_mean_or_the_majority(value):
    matrix, labels = np.full((90, 3), value), np.repeat([5, 2, 9], [20, 50, 20])
    assert_array_equal(said(matrix, labels), 2)
    assert_allclose(said(matrix, labels, svm_type=3), labels.mean(), atol=0.1 * labels.std())


def test_a_lone_column_with_a_code_at_each_end():
    column = np.r_[[-99] * 20, [99] * 20, X[40:, 0]]
    labels = np.where(abs(column) == 99, column < 0, column > 0)
    assert np.mean(said(column[:, None], labels) == labels) > 0.97


def test_columns_that_only_weightless_rows_have():
    matrix = np.hstack([X, (np.arange(200) == 0)[:, None] * np.ones(300)])
    assert np.mean(said(matrix, Y, weights=np.r_[0, np.ones(199)]) == Y) > 0.93


def test_classes_of_one_row_spoil_no_others():
    assert np.mean(said(X, np.r_[7, 8, 9, Y[3:]])[3:] == Y[3:]) > 0.93


def test_many_rows_with_a_rare_class_are_all_held_out_in_turn():
    rng = np.random.default_rng(0)
    labels = np.arange(26_000) < 40
    matrix = rng.normal(size=(26_000, 2)) + 6 * labels[:, None]
    assert np.sum(fitted(matrix, labels).predict(raw(matrix)) != labels) <= 2


@tasks
@pytest.mark.parametrize("weight", [1e-300, 0.3, 1e300])
def test_the_unit_of_the_weights_is_immaterial(weight, svm_type):
    plain, other = (trained(X, Y, np.full(200, one), svm_type=svm_type) for one in (1.0, weight))
    assert held_out_score(other) == pytest.approx(held_out_score(plain), abs=0.03)


def test_one_heavy_row_does_not_multiply_the_work():
    result = trained(X, Y, np.r_[1e4, np.ones(199)])
    assert int(result.log[-1].split("(")[1].split()[0]) < 400
    assert np.mean(result.model.predict(raw(X)) == Y) > 0.93


@tasks
@pytest.mark.parametrize("seed", [0, 1, 6])
def test_weights_of_every_size_favour_the_heaviest_row(svm_type, seed):
    weights = 10 ** np.random.default_rng(seed).uniform(-200, 200, 200)
    heaviest = weights.argmax()
    assert said(X, Y, weights=weights, svm_type=svm_type)[heaviest].round() == Y[heaviest]


@tasks
def test_a_cost_beyond_single_precision(svm_type):
    assert np.mean(said(X, Y, C=1e300, svm_type=svm_type).round() == Y) > 0.9
    assert np.ptp(said(X, Y, C=1e-300, svm_type=svm_type)) < 1e-6


@pytest.mark.parametrize(("rows", "targets"), [(1e300, 1), (1e-300, 1), (1, 1e300), (1, 1e-310)])
def test_a_regression_in_extreme_units(rows, targets):
    assert np.mean((said(rows * X, targets * Y, svm_type=3) / targets).round() == Y) > 0.9


def test_a_trend_too_steep_to_hold_is_left_out():
    assert np.ptp(said(1e-310 * X, X[:, 0], svm_type=3)) <= np.ptp(X[:, 0])


def test_thousands_of_dense_columns():
    labels = np.arange(400) % 3
    matrix = np.random.default_rng(0).normal(size=(400, 2500)) + 0.3 * labels[:, None]
    assert (
        np.mean(fitted(matrix[:150], labels[:150]).predict(raw(matrix[150:])) == labels[150:]) > 0.9
    )


@pytest.mark.parametrize("bits", [8, 30])
def test_hashed_features(bits):
    assert np.mean(said(X, Y, hash_bits=bits) == Y) > 0.9


@pytest.mark.parametrize("count", [2, 3, 4, 5, 200])
def test_any_number_of_groups(count):
    model = trained(X, Y, groups=10**9 * (np.arange(200) % count), probability=1).model
    assert (
        np.mean(model.labels[model.probabilities(model.scores(raw(X))).argmax(axis=1)] == Y) > 0.9
    )


@tasks
def test_a_rows_scores_do_not_depend_on_the_rows_beside_it(svm_type):
    matrix, labels = blobs(900, 3, noise=0.2)
    model = fitted(matrix, labels, svm_type=svm_type)
    alone = np.vstack([model.scores(raw(row[None])) for row in matrix[:40]])
    assert_allclose(alone, model.scores(raw(matrix))[:40], atol=1e-6)


def test_rows_too_large_for_memory_are_refused(monkeypatch):
    matrix = np.random.default_rng(0).normal(size=(3000, 100))
    monkeypatch.setattr("csvm.base.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("csvm.base.memory.available_memory", lambda: 10**6)
    with pytest.raises(CsvmError, match="--liblinear"):
        fitted(matrix, matrix[:, 0] > 0)


def test_a_balanced_rare_class_is_found_as_well_as_by_a_linear_model():
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(40_000, 10))
    signal = matrix[:, :4].sum(axis=1) + 1.5 * rng.normal(size=40_000)
    rare = signal > np.quantile(signal, 0.995)
    found = [
        fitted(matrix[:20_000], rare[:20_000], balanced=True, **options)
        .predict(raw(matrix[20_000:][rare[20_000:]]))
        .mean()
        for options in ({}, {"clusters": 1})
    ]
    assert found[0] > found[1] - 0.05 > 0.8


def test_classes_of_one_row_are_learned():
    matrix = np.random.default_rng(0).normal(size=(100, 5))
    labels = np.arange(100.0)
    assert np.mean(fitted(matrix, labels, svm_type=0).predict(raw(matrix)) == labels) > 0.95


def test_one_very_heavy_row_does_not_mute_the_others():
    matrix, labels = blobs(200)
    model = fitted(matrix, labels, weights=np.r_[1e6, np.ones(199)])
    assert np.mean(model.predict(raw(matrix)) == labels) > 0.95

import csv
import io

import numpy as np
import pytest

from csvm.base.errors import CsvmWarning
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import train, tune
from tests.support import blobs, raw


def search_of(matrix, targets, **options):
    options = Options(tune=True, **options)
    problem = pose(raw(matrix), targets, options)
    search = tune(problem, options)
    return search, train(problem, search.best, search).model


def chessboard(rows):
    """Fine enough that no usual gamma fits it, in wildly different units."""
    matrix = np.random.default_rng(0).random((rows, 2))
    return matrix * [1e4, 1e-3], (matrix * 5).astype(int).sum(axis=1) % 2.0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "rbf"},
        {"kernel": "rbf", "svm_type": 1},
        {"map": "fourier", "components": 300},
        {"loss": "squared-hinge"},
    ],
)
def test_the_search_finds_a_good_model_of_unscaled_rows(options):
    matrix, labels = chessboard(2500)
    _, model = search_of(matrix[:1500], labels[:1500], **options)
    assert np.mean(model.predict(raw(matrix[1500:])) == labels[1500:]) > 0.88


@pytest.mark.parametrize("options", [{}, {"loss": "squared-hinge"}, {"kernel": "rbf"}])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_regression_is_tuned_in_the_targets_units(options, unit):
    matrix = np.random.default_rng(0).uniform(-1, 1, (700, 2))
    targets = np.sin(4 * matrix[:, 0]) * matrix[:, 1]
    _, model = search_of(matrix[:400], unit * targets[:400], svm_type=3, **options)
    errors = model.predict(raw(matrix[400:])) / unit - targets[400:]
    assert np.mean(errors**2) < 0.01 * targets.var()


def test_given_options_are_in_every_trial_and_the_winner_is_the_best():
    search, _ = search_of(*blobs(300), kernel="rbf", C=3.0, metric="log-loss", probability=1)
    rows = list(csv.DictReader(io.StringIO(search.as_csv())))
    assert len({row["options"] for row in rows}) == len(rows) > 4
    assert all(" -c 3 " in row["options"] for row in rows)
    assert search.winner.score == min(float(row["score"]) for row in rows)


@pytest.mark.parametrize("options", [{}, {"clusters": "auto"}])
def test_trials_never_see_their_held_out_labels(options):
    rng = np.random.default_rng(0)
    search, _ = search_of(rng.normal(size=(1000, 20)), rng.integers(2, size=1000) * 1.0, **options)
    for family in {trial.family for trial in search.trials}:
        scores = [trial.score for trial in search.trials if trial.family == family]
        assert abs(np.mean(scores) - 0.5) < 0.04


def test_with_no_time_the_defaults_are_fitted():
    matrix, labels = blobs(300)
    with pytest.warns(CsvmWarning, match="--time"):
        search, model = search_of(matrix, labels, time_limit=1e-9)
    assert not search.trials and np.mean(model.predict(raw(matrix)) == labels) > 0.9


@pytest.mark.parametrize("options", [{"paper": True}, {"liblinear": True}, {"kernel": "chi2"}])
def test_every_other_mode_can_be_tuned(options):
    matrix, labels = blobs(200)
    search, model = search_of(abs(matrix), labels, **options)
    assert len({trial.options for trial in search.trials}) >= 5
    assert f"-c {search.best.C:g}" in model.origin.options


@pytest.mark.parametrize("options", [{"kernel": "laplacian"}, {"map": "auto"}])
def test_a_time_limit_goes_with_a_map_that_is_chosen_later(options):
    matrix, labels = blobs(120)
    search, model = search_of(matrix, labels, time_limit=600, **options)
    assert search.trials and np.mean(model.predict(raw(matrix)) == labels) > 0.8


def test_a_wild_target_does_not_steer_the_search():
    matrix = np.random.default_rng(0).normal(size=(200, 2))
    targets = np.r_[1e9, np.sin(2 * matrix[1:, 0])]
    with pytest.warns(CsvmWarning, match="far beyond"):
        search, _ = search_of(matrix, targets, svm_type=3)
    assert search.winner.score < 0.1

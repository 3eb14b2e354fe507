"""--effort, --tune, --time, -v and --score, with the default model."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import balanced_accuracy_score

from csvm import ClusteredSVR
from csvm.base.parallel import using_cores
from csvm.learn.options import MOST_EFFORT, Options
from csvm.learn.pose import pose
from csvm.learn.selection.folds import make_folds, others
from csvm.learn.train import cross_validate, train, tune
from tests.blend.support import held_out_score, trained
from tests.support import blobs, fitted, raw, write_rows

MATRIX, LABELS = blobs(3300, noise=0.8)
X, Y, LATER = MATRIX[:300], LABELS[:300], raw(MATRIX[300:])


def searched(targets=Y, **options):
    options = Options(tune=True, **options)
    problem = pose(raw(X), targets, options)
    search = tune(problem, options)
    return search, train(problem, search.best, search)


def test_tuning_is_the_most_effort():
    search, result = searched(probability=1)
    again = trained(X, Y, effort=MOST_EFFORT, probability=1)
    assert result.model.origin.options == again.model.origin.options
    assert_array_equal(
        *(one.model.probabilities(one.model.scores(LATER)) for one in (result, again))
    )
    assert search.winner.family == "blend"
    assert search.winner.score == pytest.approx(held_out_score(again), abs=1e-4)
    assert {"linear", "kernel", "leaves"} < {trial.family for trial in search.trials}


def test_more_effort_is_no_less_accurate():
    usual, *more = (
        np.mean(fitted(X, Y, effort=effort).predict(LATER) == LABELS[300:]) for effort in (1, 3, 8)
    )
    assert min(more) > usual - 0.015 > 0.7


def test_more_effort_finds_a_signal_in_faint_differences():
    """Thirty columns share five large factors, and the target follows what is left of two."""
    rng = np.random.default_rng(0)
    faint = rng.normal(size=(500, 30))
    rows = rng.normal(size=(500, 5)) @ rng.normal(size=(5, 30)) + faint / 50
    truth = np.sin(faint[:, 0]) + faint[:, 1]
    usual, more = (
        ClusteredSVR(effort=effort).fit(rows[:300], truth[:300]).score(rows[300:], truth[300:])
        for effort in (1, 2)
    )
    assert usual > -0.3, "steep lines that cancel must not be continued one at a time"
    assert more > usual + 0.25


def test_a_given_effort_is_kept():
    assert searched(effort=2)[0].best.effort == 2


def test_time_bounds_the_effort(monkeypatch):
    """By a clock on which the first fit takes a few seconds."""
    efforts = []
    for limit in (2, 60, 1e6):
        clock = SimpleNamespace(monotonic=itertools.count().__next__)
        monkeypatch.setattr("csvm.learn.blend.tuning.time", clock)
        efforts.append(searched(time_limit=limit / 3 + 1)[0].best.effort)
    assert 1 == efforts[0] < efforts[1] < efforts[2] == MOST_EFFORT


@pytest.mark.parametrize(("metric", "best"), [("auc", max), ("log-loss", min)])
def test_folds_choose_among_efforts_by_the_score(metric, best):
    search, result = searched(folds=2, metric=metric, probability=1)
    assert len({trial.options for trial in search.trials}) == 2
    assert search.winner.score == best(trial.score for trial in search.trials)
    assert result.model.origin.options == search.winner.options


@pytest.mark.parametrize(
    ("metric", "low", "high"),
    [("balanced-accuracy", 0.7, 0.95), ("f1", 0.7, 0.95), ("auc", 0.85, 1), ("log-loss", 0.2, 0.7)],
)
def test_a_classifiers_trials_take_each_score(metric, low, high):
    winner = searched(effort=1, metric=metric, probability=1)[0].winner
    assert winner.metric == metric and low < winner.score < high


def test_a_regressions_trials_are_scored_in_the_targets_units():
    targets = 1e4 + 500 * (X[:, 0] + np.sin(X[:, 1]))
    mse, mae, r2 = (
        searched(targets, svm_type=3, effort=1, metric=metric)[0].winner.score
        for metric in ("mse", "mae", "r2")
    )
    assert r2 == pytest.approx(1 - mse / targets.var()) and r2 > 0.95
    assert 0.2 * mse**0.5 < mae < mse**0.5


def test_validation_predicts_each_fold_by_a_model_of_the_others():
    problem = pose(raw(X), Y, Options())
    said, folds = cross_validate(problem, Options(), 3).values, make_folds(problem, 3, None)
    for number, fold in enumerate(folds):
        rest = others(folds, number)
        assert_array_equal(said[fold], fitted(X[rest], Y[rest]).predict(raw(X[fold])))


def test_the_command_scores_its_out_of_fold_predictions(csvm, tmp_path):
    write_rows(tmp_path / "rows", X, Y)
    done = csvm("train", "-v", 3, "--score", "balanced-accuracy", "--predictions", "out", "rows")
    printed = float(re.search(r"(?i)balanced.accuracy = ([\d.]+)", done.stdout)[1])
    expected = balanced_accuracy_score(Y, np.loadtxt(tmp_path / "out"))
    assert printed == pytest.approx(expected * (100 if printed > 1 else 1), rel=1e-4)


def test_many_rows_give_one_model_at_any_jobs():
    """So many that every member takes part, and the kernel has several clusters."""
    matrix, labels = blobs(26_000, 3, classes=2)
    scores = []
    for jobs in (1, 3):
        with using_cores(jobs):
            scores.append(fitted(matrix, labels).scores(raw(matrix[:2000])))
    assert_array_equal(*scores)

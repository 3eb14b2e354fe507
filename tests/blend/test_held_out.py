"""The score that training prints is one that new rows would get."""

import numpy as np
import pytest

from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import tune
from tests.blend.support import held_out_score, trained
from tests.support import blobs, raw


def noise(rows, times=1, jitter=0.0, width=6):
    """Coin tosses for labels, and each row so many times."""
    rng = np.random.default_rng(rows)
    owners = rng.permutation(rows * times) % rows
    matrix = rng.normal(size=(rows, width))[owners] + jitter * rng.normal(size=(len(owners), width))
    return matrix, (owners % 2).astype(float), owners


def luck(rows):
    """Three standard errors of a coin's accuracy."""
    return 1.5 / np.sqrt(rows)


@pytest.mark.parametrize(
    ("rows", "times", "jitter"),
    [(1000, 1, 0), (4000, 1, 0), (600, 5, 0), (600, 20, 0), (600, 5, 0.01), (200, 20, 0.01)],
)
def test_noise_scores_as_chance(rows, times, jitter):
    matrix, labels, _ = noise(rows, times, jitter)
    assert held_out_score(trained(matrix, labels)) == pytest.approx(0.5, abs=luck(rows))
    assert (
        held_out_score(trained(matrix, labels, svm_type=3)) < 10 / rows
    )  # A few parameters' worth.


@pytest.mark.parametrize("times", [1, 5, 20])
def test_noise_in_sparse_rows_scores_as_chance(times):
    _, labels, owners = noise(400, times)
    rng = np.random.default_rng(0)
    words = rng.random((400, 1000)) < rng.uniform(0.005, 0.04, (400, 1))
    assert held_out_score(trained(words[owners], labels)) == pytest.approx(0.5, abs=luck(400))


def test_noise_in_many_columns_scores_as_chance():
    matrix, labels, _ = noise(400, width=300)
    assert held_out_score(trained(matrix, labels)) == pytest.approx(0.5, abs=luck(400))


@pytest.mark.parametrize("times", [1, 5, 20])
def test_the_score_foretells_that_of_new_rows(times):
    matrix, labels = blobs(4000, noise=1.2)
    result = trained(matrix[:1000].repeat(times, axis=0), labels[:1000].repeat(times))
    actual = np.mean(result.model.predict(raw(matrix[1000:])) == labels[1000:])
    assert held_out_score(result) == pytest.approx(actual, abs=0.04)
    assert actual < 0.85


def test_a_group_is_held_out_whole():
    matrix, labels, owners = noise(300, 6, jitter=0.3, width=10)
    assert held_out_score(trained(matrix, labels)) > 0.9
    assert held_out_score(trained(matrix, labels, groups=owners)) == pytest.approx(
        0.5, abs=luck(300)
    )


@pytest.mark.parametrize("times", [5, 20])
def test_tuning_is_not_fooled_by_copies(times):
    matrix, labels, _ = noise(300, times)
    problem = pose(raw(matrix), labels, Options())
    searches = tune(problem, Options()), tune(problem, Options(folds=3, effort=1))
    scores = [trial.score for search in searches for trial in search.trials]
    assert scores == pytest.approx([0.5] * len(scores), abs=luck(300))


def test_probabilities_of_copied_noise_stay_near_a_half():
    matrix, labels, _ = noise(400, 5)
    model = trained(matrix, labels, probability=1).model
    said = model.probabilities(model.scores(raw(noise(500)[0])))
    assert np.mean(abs(said - 0.5)) < 0.06

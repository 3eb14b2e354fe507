"""The members' weights, against SciPy's optimisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from csvm.learn.blend import stacking
from csvm.learn.blend.stacking import stack
from csvm.learn.blend.task import walk
from tests.blend.support import task_of

ROWS = 6000  # So many that the pull towards equal weights is slight.


def members(truth, rng):
    """Three with errors of their own, and one that knows nothing."""
    noisy = [truth + size * rng.normal(size=truth.shape) for size in (1.0, 1.3, 1.8)]
    return [*noisy, -0.3 * truth + 3 * rng.normal(size=truth.shape)]


def test_pivoting_finds_scipys_non_negative_least_squares():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 10, 200):
        matrix, vector = (
            rng.normal(size=(12, count)) + rng.normal(size=(12, 1)),
            rng.normal(size=12),
        )
        found = stacking._non_negative(matrix.T @ matrix, matrix.T @ vector)
        assert_allclose(found, nnls(matrix, vector)[0], atol=1e-8)


def test_a_regressions_weights_have_the_least_squared_error():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(ROWS, 1))
    scores = members(targets, rng)
    weights = np.where(abs(scores[1] - targets)[:, 0] < 1, 1.5, 0.4)  # These favour one member.
    best = minimize(
        lambda point: np.mean(weights * (np.hstack(scores) @ point - targets[:, 0]) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 3 + [(0, 0)],
        constraints={"type": "eq", "fun": lambda point: point.sum() - 1},
    )
    assert_allclose(stack(task_of(targets, None, weights), scores), best.x, atol=0.01)


@pytest.mark.parametrize("count", [2, 5])
def test_a_classifiers_weights_have_the_least_log_loss(count):
    rng = np.random.default_rng(0)
    classes = rng.integers(count, size=ROWS)
    targets = np.where(classes[:, None] == np.arange(count if count > 2 else 1), 1.0, -1.0)
    scores = members(0.5 * targets, rng)
    weights = np.where(abs(scores[1] - targets / 2)[:, 0] < 1, 1.5, 0.4)

    def log_loss(point):
        logits = np.stack(scores, -1) @ point
        logits = logits if count > 2 else np.hstack([logits, 0 * logits])
        return -np.mean(weights * log_softmax(logits, axis=1)[np.arange(ROWS), classes])

    best = minimize(log_loss, np.ones(4), bounds=[(0, None)] * 4).x
    found = stack(task_of(targets, classes, weights), scores)
    assert_allclose(found, best / best.sum(), atol=0.01)
    assert found[3] == 0


@pytest.mark.parametrize("classes", [None, np.arange(40) % 2])
@pytest.mark.parametrize("factor", [1, 0, -1], ids=["perfect", "silent", "wrong"])
def test_members_that_agree_weigh_the_same(classes, factor):
    targets = 1.0 - 2 * (np.arange(40)[:, None] % 2)
    assert_allclose(stack(task_of(targets, classes), [factor * targets] * 4), 0.25)


@pytest.mark.parametrize("best", range(5))
@pytest.mark.parametrize("start", range(5))
def test_a_walk_ends_at_the_bottom_of_a_valley(best, start):
    ladder = [2.0 ** (rung - start) for rung in range(5)]
    assert walk(ladder, lambda value: abs(value - ladder[best])) == ladder[best]

"""Which rows must share a fold, and what rows that recur bring with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

from csvm.learn.blend import prepare
from csvm.learn.blend.near_copies import Surroundings, near_copies
from csvm.learn.blend.task import BlendSettings
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.selection.copies import copies_of, joined
from csvm.model.recurring import Recurring
from csvm.rows import DenseRows
from tests.support import blobs, fitted, raw


def firsts(groups):
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first[inverse]


def test_joined_groups_are_the_connected_components():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 4, 50):
        groupings = rng.integers(90, size=(count, 60))
        linked = (groupings[:, :, None] == groupings[:, None]).any(axis=0)
        assert_array_equal(joined(*groupings), firsts(connected_components(linked)[1]))


@pytest.mark.parametrize("sparse", [False, True])
def test_repeats_are_copies_unless_chance_explains_them(sparse):
    rng = np.random.default_rng(0)
    owners = rng.integers(200, size=700)
    for distinct in (rng.normal(size=(200, 4)), rng.random((200, 60)) < 0.3):
        assert copies_of(raw(distinct, sparse)) is None
        assert_array_equal(copies_of(raw(distinct[owners], sparse)), firsts(owners))
    codes = rng.integers(5, size=(700, 2))
    for natural in (codes, codes[:, :1], np.eye(5)[codes].reshape(700, -1), 0 * codes):
        assert copies_of(raw(natural, sparse)) is None


@pytest.mark.parametrize(("distinct", "times"), [(80, 5), (600, 5), (150, 20), (1500, 2)])
def test_jittered_copies_are_found_and_strangers_are_not_linked(distinct, times):
    rng = np.random.default_rng(0)
    owners = rng.permutation(distinct * times) % distinct
    points = rng.normal(size=(distinct, 8))[owners] + 0.01 * rng.normal(size=(len(owners), 8))
    found = near_copies(DenseRows(points.astype(np.float32)), rng)
    assert_array_equal(owners[found], owners)
    assert np.mean(found == firsts(owners)) > 0.97


@pytest.mark.parametrize("rows", [1, 300, 3000])
@pytest.mark.parametrize("width", [1, 2, 10])
def test_scattered_rows_are_seldom_near_copies(rows, width):
    rng = np.random.default_rng(0)
    found = near_copies(DenseRows(rng.normal(size=(rows, width)).astype(np.float32)), rng)
    assert np.mean(found != np.arange(rows)) < 0.05


def test_only_a_known_rows_scores_move_towards_its_mean():
    matrix = np.random.default_rng(0).normal(size=(40, 3))
    keys = raw(matrix).fingerprints()
    known = np.argsort(keys)[[3, 20, 30]]  # Others lie before, between and after them.
    means, shares = np.float32([[1, -1], [3, 5], [-1, 1]]), np.float32([0.5, 1, 0.25])
    for sparse in (False, True):
        scores, expected = np.ones((40, 2)), np.ones((40, 2))
        expected[known] = [[1, 0], [3, 5], [0.5, 1]]
        Recurring(keys[known], means, shares).correct(raw(matrix, sparse), scores)
        assert_allclose(scores, expected)


@pytest.mark.parametrize("svm_type", [0, 3])
def test_a_recurring_row_brings_its_target_only_if_copies_agree(svm_type):
    rng = np.random.default_rng(0)
    matrix, targets = rng.normal(size=(700, 5)), rng.integers(2, size=700) * 1.0
    owners = np.r_[:700, :150]
    model = fitted(matrix[owners], targets[owners], svm_type=svm_type)
    assert np.mean(model.predict(raw(matrix)).round() == targets) > 0.99
    disagreeing = fitted(matrix[owners], rng.integers(2, size=850), svm_type=svm_type)
    assert disagreeing.machine.recurring is None


def test_a_recurring_row_brings_its_class_whatever_the_order_of_labels():
    rng = np.random.default_rng(0)
    matrix, labels = rng.normal(size=(400, 5)), np.r_[7, -2, 4, rng.choice([7, -2, 4], 397)]
    model = fitted(matrix[np.r_[:400, :100]], labels[np.r_[:400, :100]])
    assert_array_equal(model.predict(raw(matrix)), labels)


def test_distinct_rows_and_a_file_written_twice_store_no_rows():
    matrix, labels = blobs(200, noise=2)
    for times in (1, 2):
        assert fitted(np.tile(matrix, (times, 1)), np.tile(labels, times)).machine.recurring is None


def test_the_surroundings_of_some_rows_hold_their_copies_and_no_strangers():
    rng = np.random.default_rng(0)
    owners = rng.permutation(20_000) % 4000
    points = rng.normal(size=(4000, 8))[owners] + 0.01 * rng.normal(size=(len(owners), 8))
    rows, chosen = DenseRows(points.astype(np.float32)), np.unique(owners, True)[1][:700]
    found = Surroundings.of(rows, chosen, rng).owners(rows)
    assert_array_equal(found[found >= 0], owners[found >= 0])
    assert np.mean(found[owners < 700] >= 0) > 0.97
    assert Surroundings.of(rows[np.unique(owners, True)[1]], np.arange(700), rng) is None


def test_a_few_held_out_rows_take_their_near_copies_along(monkeypatch):
    monkeypatch.setattr(prepare, "ENOUGH_HELD_OUT", 100)
    monkeypatch.setattr(prepare, "near_copies", None)  # All the clumps would take far longer.
    rng = np.random.default_rng(0)
    owners = np.arange(20_000) % 4000
    X = rng.normal(size=(4000, 8))[owners] + 0.003 * rng.normal(size=(len(owners), 8))
    options = Options()
    problem = pose(raw(X), owners % 2.0, options)
    task, _, chosen, _ = prepare.prepare(problem, BlendSettings(asked=options, effort=1))
    held = np.bincount(owners[chosen], task.fold_of >= 0)
    assert np.mean(held[held > 0] == 5) > 0.95

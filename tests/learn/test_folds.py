import ctypes
import platform

import numpy as np
import pytest

from csvm.learn.clustered.pilot import Pilot
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.selection.folds import Shuffler, choose_folds, grouped_folds, stratified_folds
from csvm.learn.selection.platt import fit_sigmoid
from csvm.learn.train import tune
from tests.support import fitted, raw


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the oracle is glibc's rand()")
def test_the_unseeded_shuffle_is_the_one_that_c_programs_make():
    libc, shuffler = ctypes.CDLL(None), Shuffler()
    libc.srand(1)
    for count in (100, 7):
        expected = list(range(count))
        for at in range(count):
            other = at + libc.rand() % (count - at)
            expected[at], expected[other] = expected[other], expected[at]
        assert shuffler.shuffled(np.arange(count)).tolist() == expected


def test_stratified_folds_share_out_every_class():
    classes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [50, 11, 5]))
    folds = stratified_folds(classes, 5, Shuffler(3))
    assert sorted(np.concatenate(folds)) == list(range(66))
    counts = np.array([np.bincount(classes[fold]) for fold in folds])
    assert np.ptp(counts, axis=0).max() == 1


def test_grouped_folds_never_split_a_group():
    groups = np.random.default_rng(0).integers(30, size=400)
    folds = grouped_folds(groups, 4, Shuffler())
    assert sum(len(set(groups[fold])) for fold in folds) == 30
    assert sorted(np.concatenate(folds)) == list(range(400))


def test_platts_sigmoid_zeroes_its_gradient():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=500)
    positive = scores + rng.logistic(size=500) > 0.5
    slope, offset = fit_sigmoid(scores, positive)
    members = positive.sum()
    targets = np.where(positive, (members + 1) / (members + 2), 1 / (502 - members))
    residuals = targets - 1 / (1 + np.exp(slope * scores + offset))
    assert abs(residuals.sum()) < 1e-4 and abs(residuals @ scores) < 1e-4


def repeated(times=5):
    rng = np.random.default_rng(0)
    matrix, labels = rng.normal(size=(150, 5)), 1.0 * rng.integers(2, size=150)
    owners = rng.permutation(np.repeat(np.arange(150), times))
    return matrix[owners], labels[owners], owners


@pytest.mark.parametrize("grouped", [False, True])
def test_equal_rows_share_a_chosen_fold(grouped):
    matrix, labels, owners = repeated()
    groups = owners // 2 * 2 + np.arange(750) % 2 if grouped else None
    folds = choose_folds(pose(raw(matrix), labels, Options(), groups=groups), 5, None)
    assert len(folds) == 5 and sorted(np.concatenate(folds)) == list(range(750))
    for kept in (owners, groups) if grouped else (owners,):
        assert sum(len(set(kept[fold])) for fold in folds) == len(set(kept))


def test_repeated_noise_fools_neither_a_search_nor_probabilities():
    matrix, labels, _ = repeated()
    options = Options(kernel="rbf")
    assert tune(pose(raw(matrix), labels, options), options).winner.score < 0.65
    model = fitted(matrix, labels, map="nystroem", gamma=2.0, probability=1)
    assert model.probabilities(model.scores(raw(matrix + 0.1))).max(axis=1).mean() < 0.8


def test_the_pilot_holds_out_equal_rows_together():
    matrix, labels, _ = repeated()
    pilot = Pilot(pose(raw(matrix, False).astype(np.float32), labels, Options()), 0)
    values = pilot.problem.rows.values[:, 0]
    assert len(np.intersect1d(values[pilot.fitted], values[pilot.held_out])) <= 1


@pytest.mark.parametrize("table", [np.eye(60), np.array([[0, 0], [0, 1], [1, 1], [1, 0]])])
def test_rows_that_are_all_the_categories_there_are_keep_their_probabilities(table):
    owners = np.arange(600) % len(table)
    model = fitted(table[owners], owners % 2, map="nystroem", gamma=1.0, probability=1)
    chances = model.probabilities(model.scores(raw(table)))
    assert chances[np.arange(len(table)), np.arange(len(table)) % 2].min() > 0.9

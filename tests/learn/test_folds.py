import ctypes
import platform

import numpy as np
import pytest

from csvm.learn.selection.folds import Shuffler, grouped_folds, stratified_folds
from csvm.learn.selection.platt import fit_sigmoid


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

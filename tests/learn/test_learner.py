"""What a mode may do for itself, shown with one that does all of it."""

from dataclasses import replace

import numpy as np
import pytest

from csvm.base.errors import RowError
from csvm.learn.learner import Fit, Learner, Settings
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.problem import HeldOutScores
from csvm.learn.selection.held_out import Split, held_out
from csvm.model.linear import LinearMachine
from tests.support import raw


class Mean(Learner):
    fits = 0

    def settle(self, problem, options):
        return Settings(asked=options)

    def fit(self, problem, settings):
        self.fits += 1
        machine = LinearMachine(np.zeros((problem.rows.width, 1)), problem.targets.mean()[None])
        scores = HeldOutScores(problem.part(slice(4)), problem.targets[:4, None] + 0.25)
        return Fit((), machine, settings.options, ["the mean"], held_out=scores)


def line(rows=10):
    return pose(raw(np.arange(1.0, rows + 1)[:, None]), np.arange(float(rows)), Options(svm_type=3))


def test_a_learners_own_held_out_scores_spare_the_refits():
    learner = Mean("mean")
    trained = learner.train(line(), Options(svm_type=3, probability=1))
    assert (trained.model.laplace_scale, trained.log, learner.fits) == (0.25, ["the mean"], 1)


def test_the_held_out_loop_takes_any_fit_and_splits():
    splits = [Split(np.arange(3), np.array([9, 8])), Split(None, np.array([0]))]
    results = held_out(
        lambda part: np.average(part.targets, weights=part.row_weights),
        lambda mean, rows: (mean, rows.values.tolist()),
        line(),
        splits,
    )
    assert results == [(1, [10, 9]), (5, [1])]


@pytest.mark.parametrize(("stage", "row"), [("fit", 5), ("predict", 8)])
def test_a_refused_row_keeps_its_number_in_the_whole(stage, row):
    def refuse(*_):
        raise RowError(1, "no")

    steps = {"fit": replace, "predict": None} | {stage: refuse}
    with pytest.raises(RowError, match=f"row {row}"):
        held_out(**steps, problem=line(), splits=[Split(np.array([4, 5]), np.array([9, 8]))])

import numpy as np
import pytest

from csvm.base.errors import CsvmError
from csvm.files.model_file import write_model
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import cross_validate, train, tune
from tests.support import blobs, fitted, raw


@pytest.mark.parametrize(
    "mode", [{"folds": 3}, {"clusters": "auto"}, {"svm_type": 3, "paper": True}, {"kernel": "rbf"}]
)
@pytest.mark.parametrize("job", [tune, lambda *both: cross_validate(*both, 3)])
def test_a_fold_with_nothing_to_learn_from_is_refused(mode, job):
    matrix, labels = blobs(60)
    groups, options = np.arange(60) // 10, Options(**mode)
    with pytest.raises(CsvmError, match="in one fold"):
        job(pose(raw(matrix), labels, options, 1.0 * (groups == 2), groups), options)


def test_with_nothing_to_hold_out_the_default_is_not_tuned():
    groups = np.arange(60) // 10
    matrix, labels = blobs(60)
    search = tune(pose(raw(matrix), labels, Options(), 1.0 * (groups == 2), groups), Options())
    assert search.summary.startswith("No trial") and search.best.effort is None


@pytest.mark.parametrize(("weight", "class_weight"), [(1e308, {}), (1e200, {1.0: 1e200})])
def test_weights_that_overflow_are_refused(weight, class_weight):
    with pytest.raises(CsvmError, match="-W or -w"):
        fitted(*blobs(60), weights=np.full(60, weight), class_weight=class_weight)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "mode", [{}, {"kernel": "rbf"}, {"paper": True}, {"map": "fourier", "components": 50}]
)
def test_a_class_within_one_group_keeps_its_probabilities(mode, classes):
    labels = np.arange(240.0) % classes
    matrix = 3 * np.eye(3)[labels.astype(int)] + 0.3 * np.random.default_rng(0).normal(
        size=(240, 3)
    )
    groups = np.where(labels == 0, 0, 1 + np.arange(240) // 20)
    options = Options(probability=1, **mode)
    model = train(pose(raw(matrix), labels, options, groups=groups), options).model
    chances = model.probabilities(model.scores(raw(matrix)))
    assert chances[np.arange(240), labels.astype(int)].min() > 0.7


def test_a_model_that_is_not_finite_is_never_written(tmp_path):
    model = fitted(*blobs(60))
    model.machine.scaling.dense.means[0] = np.nan
    with pytest.raises(CsvmError, match="overflow"):
        write_model(model, str(tmp_path / "model"))
    assert not list(tmp_path.iterdir())


def test_landmarks_near_the_largest_double_are_their_clusters_means():
    matrix = np.repeat([[1.5e308], [-1.5e308]], 20, axis=0)
    model = fitted(matrix, np.sign(matrix[:, 0]), kernel="sigmoid", map="nystroem", components=2)
    assert np.sort(model.steps[0].landmarks.values.ravel()) == pytest.approx([-1.5e308, 1.5e308])

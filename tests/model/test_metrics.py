import numpy as np
import pytest
from sklearn import metrics

from csvm.base.errors import CsvmError
from csvm.model.metrics import ClassTally, RegressionTally

BLOCKS = [slice(0, 1), slice(1, 70), slice(70, 200)]


@pytest.mark.parametrize("labels", [[1, -1], [2, 7], [5, 1, 3, 9]])
def test_class_scores_gathered_in_blocks_equal_scikit_learns(labels):
    rng, labels = np.random.default_rng(0), np.array(labels, float)
    truth = rng.choice(labels, 200, p=rng.dirichlet([3] * len(labels)))
    members = truth[:, None] == labels
    odds = rng.integers(1, 5, members.shape) + members  # Few values, so that auc meets ties.
    chances = odds / odds.sum(axis=1, keepdims=True)
    said, tally = labels[chances.argmax(axis=1)], ClassTally(labels)
    for at in BLOCKS:
        tally.add(truth[at], said[at], chances[at], chances[at])
    average = {"pos_label": labels.max()} if len(labels) == 2 else {"average": "macro"}
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced-accuracy": metrics.balanced_accuracy_score(truth, said),
        "f1": metrics.f1_score(truth, said, **average),
        "auc": metrics.roc_auc_score(members, chances),
        "log-loss": metrics.log_loss(truth, chances[:, labels.argsort()]),
    }
    assert {name: tally.score(name) for name in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_classes_never_predicted_never_true_or_unknown_count_as_in_scikit_learn():
    truth, said = np.array([1.0, 1, 2, 2, 8]), np.array([1.0, 3, 1, 3, 1])
    tally = ClassTally(np.array([1.0, 2, 3]))
    tally.add(truth, said)
    expected = metrics.precision_recall_fscore_support(truth, said, average=None, zero_division=0)
    figures = [list(one.values()) for one in tally.per_class().values()]
    np.testing.assert_allclose(figures, np.transpose(expected))
    balanced = metrics.balanced_accuracy_score(truth, said)
    assert tally.score("balanced-accuracy") == pytest.approx(balanced)


def test_auc_of_one_class_is_refused():
    tally = ClassTally(np.array([1.0, 2]))
    tally.add(np.ones(3), np.ones(3), np.ones((3, 2)))
    with pytest.raises(CsvmError, match="two classes"):
        tally.score("auc")


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-120, 0), (1e120, 0), (1, 1e9)])
@pytest.mark.parametrize("first", [1, 0, 1e-200])
def test_regression_scores_equal_scikit_learns_at_any_scale(unit, offset, first):
    plain = np.random.default_rng(0).multivariate_normal([0, 0.2], [[1, 0.7], [0.7, 1]], 200).T
    plain[:, 0] *= first  # The first block alone says nothing of the scale.
    (truth, said), tally = plain * unit + offset, RegressionTally()
    for at in BLOCKS:
        tally.add(truth[at], said[at])
    expected = {
        "mse": metrics.mean_squared_error(truth, said),
        "mae": metrics.mean_absolute_error(truth, said),
        "r2": metrics.r2_score(truth, said),
    }
    assert {name: tally.score(name) for name in expected} == pytest.approx(expected, 1e-9, 0)
    assert tally.squared_correlation == pytest.approx(np.corrcoef(plain)[0, 1] ** 2)


@pytest.mark.parametrize(("said", "r2"), [([3, 3], 1), ([3, 4], 0)])
def test_a_constant_truth_gives_no_nan(said, r2):
    tally = RegressionTally()
    tally.add(np.array([3.0, 3]), np.array(said, float))
    assert (tally.score("r2"), tally.squared_correlation) == (r2, 0)

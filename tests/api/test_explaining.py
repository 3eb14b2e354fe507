"""Reports, importances and weights, in Python and through the commands."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from csvm import ClusteredSVC, ClusteredSVR, CsvmError, CsvmWarning, OneClassSVM
from tests.support import blobs


def customers(rows=600):
    rng = np.random.default_rng(0)
    plans = rng.choice(["basic", "plus", "pro"], rows)
    frame = pd.DataFrame({"noise": rng.random(rows), "plan": plans, "$x_$": rng.normal(size=rows)})
    return frame, 3 * (plans == "basic") + frame["$x_$"] + rng.normal(0, 0.3, rows)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_scores_agree_with_scikit_learn(classes):
    X, y = blobs(classes=classes, noise=1.5)
    X, y = np.vstack([X, X]), np.array(list("abc"))[np.r_[y, y[::-1]].astype(int) - 1]  # With ties.
    model = ClusteredSVC(probability=True, liblinear=True).fit(X, y)
    found = model.report(X, y, ["auc", "average-precision", "brier"])
    members = y == "b" if classes == 2 else y[:, None] == model.classes_
    scores = model.decision_function(X)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(members, scores))
    assert found["average-precision"] == pytest.approx(
        metrics.average_precision_score(members, scores)
    )
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, model.predict_proba(X)))
    assert found["confusion"] == metrics.confusion_matrix(y, model.predict(X)).tolist()
    unseen = model.report(X[:5], ["z"] * 5)
    assert unseen["accuracy"] == 0 and unseen["worst-confusions"][0]["true"] == "z"


def test_shuffling_a_term_of_a_line_costs_twice_its_variance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4)) * (rng.random((4000, 4)) < [1, 0.3, 0.3, 1])
    y = X @ (slopes := np.array([1, 3, 1, 0]))
    model = ClusteredSVR(liblinear=True, epsilon=0).fit(X, y)
    costs = model.importances(X, y, "mse")
    assert list(costs) == [1, 0, 2, 3]
    assert costs == pytest.approx(dict(enumerate(2 * slopes**2 * X.var(axis=0))), 0.03, 1e-4)
    assert list(model.importances(X)) == list(costs)


def test_rows_that_repeat_cost_what_shuffling_them_all_does():
    rng = np.random.default_rng(1)
    X = rng.integers(3, size=(300, 3)).astype(float)
    y = X[:, 0] * X[:, 1] + rng.normal(size=300)
    model, rng = ClusteredSVR(kernel="rbf").fit(X, y), np.random.default_rng(0)
    chosen = rng.permutation(300)
    X, y, orders = X[chosen], y[chosen], [rng.permutation(300) for _ in range(5)]

    def score(column, order):
        shuffled = X.copy()
        shuffled[order, column] = X[:, column]
        return model.score(shuffled, y)

    expected = {at: model.score(X, y) - np.mean([score(at, o) for o in orders]) for at in range(3)}
    back = chosen.argsort()
    assert model.importances(X[back], y[back]) == pytest.approx(expected, abs=1e-6)


def test_labels_that_are_coded_otherwise_get_a_warning():
    X, y = blobs(classes=2)
    model = ClusteredSVC(liblinear=True).fit(X, y)
    for method in (model.score, model.report):
        with pytest.warns(CsvmWarning, match=r"such as 0\.0, and none has 2\.0"):
            method(X, y - 1)
        with pytest.raises(CsvmError, match="row 5: the class label nan is missing"):
            method(X, np.where(np.arange(len(y)) == 5, np.nan, y))


def test_a_tables_own_columns_are_ranked_and_its_weights_named(csvm, tmp_path):
    frame, value = customers()
    frame.assign(gone=np.where(value > 1.5, "yes", "no")).to_csv(tmp_path / "t.csv", index=False)
    csvm("linear", "--label", "gone", "t.csv", "model")
    lines = csvm("info", "--importance", "t.csv", "model").stdout.splitlines()
    assert lines[0].startswith("auc = 0.9")
    assert [line.split()[0] for line in lines[3:]] == ["plan", "$x_$", "noise"]
    weights = csvm("info", "model").stdout.partition("largest weights")[2]
    assert re.search(r"plan = basic +\d\S* +yes", weights)
    csvm("plot", "--report", "model", "t.csv", "page.svg")
    assert "How well the model predicts gone" in (tmp_path / "page.svg").read_text()


@pytest.mark.parametrize("mode", [{"liblinear": True}, {"kernel": "linear"}], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_largest_weight_is_the_largest_coefficient(mode, classes):
    X, y = blobs(classes=classes)
    model = ClusteredSVC(**mode).fit(np.insert(X, 1, 0, axis=1), y)
    output, column = np.unravel_index(abs(model.coef_).argmax(), model.coef_.shape)
    [(feature, labels, value)] = model.largest_weights(1)
    if len(labels) == 2:
        assert sorted(labels) == [[1, 2], [1, 3], [2, 3]][output]
        value *= np.sign(labels[1] - labels[0])
    else:
        assert labels == (output + 1 + (classes == 2),)
    assert feature == column and value == pytest.approx(model.coef_[output, column])


def test_the_default_model_has_weights_on_text_alone():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((300, 3000)) < rng.uniform(0.002, 0.03, (300, 1)))
    X[:, 77] = y = np.arange(300) % 2
    [(feature, labels, value)] = ClusteredSVC().fit(X, y).largest_weights(1)
    assert (feature, labels) == (77, (1,)) and value > 0
    with pytest.raises(CsvmError, match="not linear"):
        ClusteredSVC().fit(*blobs()).largest_weights()


@pytest.mark.parametrize(
    "model, targets, title",
    [
        (ClusteredSVR(probability=True), lambda value: value, "Actual against predicted"),
        (
            ClusteredSVC(),
            lambda value: np.where(value > 1, "$a_$", "_b"),
            "What was taken for what",
        ),
        (
            ClusteredSVC(probability=True),
            lambda value: np.digitize(value, np.arange(-1, 4, 0.3)),
            "The commonest mistakes",
        ),
        (OneClassSVM(), np.ones_like, "ROC curve"),
    ],
)
def test_every_task_has_a_page(model, targets, title):
    frame, value = customers()
    figure = model.fit(frame, y := targets(value)).plot_report(frame, y, "$_$")
    figure.draw_without_rendering()
    assert title in [axes.get_title() for axes in figure.axes]
    bars = [bar.get_width() for bar in figure.axes[-1].patches]
    assert bars == list(model.importances(frame, y).values())

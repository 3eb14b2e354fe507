"""Scores, weights, prediction outputs and standard streams, through the commands."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from csvm import ClusteredSVC, ClusteredSVR
from tests.conftest import ROOT
from tests.support import blobs, write_rows

X, Y = blobs(240, noise=1.5)
CLASSIFIER = ClusteredSVC(clusters=4, probability=True).fit(X, Y)


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_rows(tmp_path / "rows", X, Y)
    CLASSIFIER.save(tmp_path / "model")


def test_json_has_standard_output_to_itself_and_agrees_with_scikit_learn(csvm):
    done = csvm("predict", "--json", "--report", "--score", "log-loss", "rows", "model", "out")
    summary, said = json.loads(done.stdout), CLASSIFIER.predict(X)
    assert summary["rows"] == 240 and summary["correct"] == np.sum(said == Y)
    assert summary["log-loss"] == pytest.approx(metrics.log_loss(Y, CLASSIFIER.predict_proba(X)))
    assert summary["confusion"] == metrics.confusion_matrix(Y, said).tolist()
    precisions = metrics.precision_score(Y, said, average=None)
    assert_allclose([one["precision"] for one in summary["classes"]], precisions)
    assert "--json needs" in csvm("predict", "--json", "rows", "model", "-", status=1).stderr


def test_the_report_and_score_are_printed_even_when_quiet(csvm):
    printed = csvm("predict", "-q", "--report", "--score", "auc", "rows", "model", "out").stdout
    score, figures, matrix = (part.splitlines() for part in printed.split("\n\n"))
    said = CLASSIFIER.predict(X)
    auc = metrics.roc_auc_score(Y[:, None] == [1, 2, 3], CLASSIFIER.decision_function(X))
    assert float(score[0].removeprefix("auc = ")) == pytest.approx(auc, abs=1e-4)
    expected = np.transpose(metrics.precision_recall_fscore_support(Y, said, average=None))
    assert_allclose(np.loadtxt(figures[1:])[:, 1:], expected, atol=1e-4)
    assert_array_equal(np.loadtxt(matrix[1:])[:, 1:], metrics.confusion_matrix(Y, said))


def test_a_report_on_thousands_of_labels_leaves_out_the_matrix(csvm, tmp_path):
    write_rows(tmp_path / "many", np.ones((2001, 1)), np.arange(2001))
    done = csvm("predict", "--json", "--report", "many", "model", "out")
    assert "no confusion matrix" in done.stderr and json.loads(done.stdout)["confusion"] is None


def test_a_report_on_many_labels_lists_the_worst_confusions(csvm, tmp_path):
    write_rows(tmp_path / "many", np.ones((45, 1)), np.r_[10:50, [17] * 5])
    lines = (
        csvm("predict", "--report", "many", "model", "out").stdout.split("\n\n")[-1].splitlines()
    )
    said = (tmp_path / "out").read_text().split()[0]
    assert lines[0] == "The worst 20 of 40 confusions:" and len(lines) == 22
    assert lines[2].split() == ["17", said, "6", "100.0%"]


def test_the_report_of_validation_is_that_of_its_predictions(csvm, tmp_path):
    printed = csvm("train", "-v", 3, "--report", "--predictions", "out", "rows").stdout
    matrix = np.loadtxt(printed.split("\n\n")[-1].splitlines()[1:])[:, 1:]
    assert_array_equal(matrix, metrics.confusion_matrix(Y, np.loadtxt(tmp_path / "out")))
    assert "needs -v" in csvm("train", "--report", "rows", status=1).stderr


def test_a_regressions_json_is_valid_even_if_a_score_overflows(csvm, tmp_path):
    regressor = ClusteredSVR().fit(X, Y)
    regressor.save(tmp_path / "model")
    summary = json.loads(csvm("predict", "--json", "rows", "model", "out").stdout)
    assert summary["r2"] == pytest.approx(regressor.score(X, Y))
    write_rows(tmp_path / "huge", X, Y * 1e200)
    assert json.loads(csvm("predict", "--json", "huge", "model", "out").stdout)["mse"] is None


def test_probabilities_then_decision_values_follow_the_header(csvm, tmp_path):
    csvm("predict", "-b", "1", "--decision-values", "rows", "model", "out")
    header, *lines = (tmp_path / "out").read_text().splitlines()
    order, table = [int(label) - 1 for label in header.split()[1:]], np.loadtxt(lines)
    assert_array_equal(table[:, 0], CLASSIFIER.predict_proba(X).argmax(axis=1) + 1)
    assert_allclose(table[:, 1:4], CLASSIFIER.predict_proba(X)[:, order], atol=1e-4)
    assert_allclose(table[:, 4:], CLASSIFIER.decision_function(X)[:, order], atol=1e-4)


def test_rows_without_labels(csvm, tmp_path):
    bare = re.sub(r"(?m)^\S+ ", "", (tmp_path / "rows").read_text())
    done = csvm("predict", "--no-labels", "-", "model", "-", input=bare)
    assert_array_equal(np.loadtxt(done.stdout.splitlines()), CLASSIFIER.predict(X))
    assert done.stderr == ""
    assert "--no-labels" in csvm("predict", "-", "model", "out", input=bare, status=1).stderr
    blank = csvm("predict", "--no-labels", "-", "model", "out", input="1:1\n\n1:2\n", status=1)
    assert "standard input, line 2" in blank.stderr
    assert not (tmp_path / "out").exists()


def test_result_lines_give_way_to_predictions_on_standard_output(csvm, tmp_path):
    text = (tmp_path / "rows").read_text()
    for done in (
        csvm("predict", "-", "model", "-", input=text),
        csvm("train", "-v", "2", "--predictions", "-", "-", input=text),
    ):
        right = np.mean(np.loadtxt(done.stdout.splitlines()) == Y)
        assert f"Accuracy = {100 * right:g}%" in done.stderr


def grid_rate(printed):
    """What LIBSVM's grid.py would maximise."""
    line = next(line for line in printed.splitlines() if "Cross" in line)
    return float(line.split()[-1][:-1])


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ("--score f1", lambda out: 100 * metrics.f1_score(Y, out, average="macro")),
        ("--score balanced-accuracy", lambda out: 100 * metrics.balanced_accuracy_score(Y, out)),
        ("--score r2 -s 3", lambda out: 100 * metrics.r2_score(Y, out)),
        ("--score mae -s 3", lambda out: 1 / metrics.mean_absolute_error(Y, out)),
    ],
)
def test_validation_scores_its_out_of_fold_predictions(csvm, tmp_path, options, rate):
    done = csvm("train", "-v", "3", "--predictions", "out", *options.split(), "rows")
    assert grid_rate(done.stdout) == pytest.approx(rate(np.loadtxt(tmp_path / "out")), rel=1e-5)


def test_grouping_by_qid_stops_copies_of_a_row_from_leaking_across_folds(csvm, tmp_path):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(60, 100)), rng.integers(2, size=60)
    lines = write_rows(tmp_path / "noise", rows, labels).read_text().splitlines(keepends=True)
    grouped = "".join(5 * line.replace(" ", f" qid:{n} ", 1) for n, line in enumerate(lines))
    leaky, tight = (
        grid_rate(csvm("train", "--paper", "-v", "5", *option, "-", input=grouped).stdout)
        for option in ([], ["--group-by-qid"])
    )
    assert leaky > 95 and tight < 75
    refused = csvm("train", "-v", "5", "--group-by-qid", "rows", status=1)
    assert "rows, line 1: --group-by-qid needs a qid" in refused.stderr


def test_balanced_class_and_row_weights_are_one_thing(csvm, tmp_path):
    weights = len(Y) / (3 * np.bincount(Y.astype(int))[1:])
    np.savetxt(tmp_path / "weights", weights[Y.astype(int) - 1])
    by_class = [word for n, weight in enumerate(weights, 1) for word in (f"-w{n}", weight)]
    scores = []
    for options in ([], ["--balanced"], ["-W", "weights"], by_class):
        csvm("train", "--paper", *options, "rows", "model")
        csvm("predict", "--decision-values", "rows", "model", "out")
        scores.append(np.loadtxt(tmp_path / "out")[:, 1:])
    assert abs(scores[0] - scores[1]).max() > 0.01
    assert_allclose(scores[2:], [scores[1]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [("1\n2\n", "2 weights, but there are 240 rows"), ("1\n-2\n", "line 2: the weight -2")],
)
def test_bad_row_weights_are_refused(csvm, weights, cause):
    assert cause in csvm("train", "-W", "-", "rows", "new", input=weights, status=1).stderr


def test_a_score_of_the_wrong_task_is_refused(csvm):
    done = csvm("predict", "--score", "mse", "rows", "model", "out", status=1)
    assert "does not apply to classification" in done.stderr


def test_several_scores_all_count(csvm):
    rows, names = ROOT / "data/moons.train", ["f1", "auc", "log-loss"]
    together = [word for name in names for word in ("--score", name)]
    csvm("train", "-b", "1", rows, "model")
    for line in (["train", "-v", "2", "-b", "1", rows], ["predict", "-q", rows, "model", "out"]):
        apart = "".join(csvm(*line, "--score", name).stdout for name in names)
        assert csvm(*line, *together).stdout == apart
    printed = csvm("predict", "--json", *together, rows, "model", "out").stdout
    assert json.loads(printed).keys() >= set(names)
    assert "one score" in csvm("train", "--tune", *together[:4], rows, status=1).stderr
    assert (
        "mse" in csvm("train", "-v", "2", "--score", "f1", "--score", "mse", rows, status=1).stderr
    )

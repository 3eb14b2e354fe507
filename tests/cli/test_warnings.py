"""Inputs that look like a slip get a word, and their clean twins do not."""

import numpy as np
import pytest

from tests.support import blobs, write_rows


def test_kernel_rows_that_all_stop_short_are_warned_of(csvm, tmp_path):
    (tmp_path / "train").write_text("1 0:1 1:4 2:6 3:1\n2 0:2 1:6 2:18 3:0\n1 0:3 1:1 2:0 3:1\n")
    csvm("train", "-t", "4", "train", "model")
    short = "2 0:1 1:6\n"
    assert (
        "no row of standard input reaches"
        in csvm("predict", "-", "model", "out", input=short).stderr
    )
    assert not csvm("predict", "-", "model", "out", input=short + "1 0:2 1:4 2:0 3:0\n").stderr


def test_a_feature_that_the_ranges_lack_is_warned_of_even_if_constant(csvm, tmp_path):
    (tmp_path / "range").write_text("x\n-1 1\n1 0 2\n")
    done = csvm("scale", "-r", "range", "-", input="1 1:0.5 9:7\n")
    assert done.stdout == "1 1:-0.5 \n" and "feature index 9" in done.stderr


@pytest.mark.parametrize("options", ["", "--map nystroem", "--map fourier"])
def test_distances_that_overflow_are_refused_unless_scaled(csvm, tmp_path, options):
    (tmp_path / "rows").write_text("1 1:1e160\n-1 1:-1e160 2:1\n")
    assert "overflow" in csvm("train", "-t", "2", *options.split(), "rows", status=1).stderr
    csvm("train", "-t", "2", "--scale", *options.split(), "rows")
    assert csvm("predict", "rows", "rows.model", "-").stdout == "1\n-1\n"


@pytest.mark.parametrize("options", ["", "-t 2", "--liblinear", "--paper", "-t 2 --map fourier"])
def test_rows_in_other_units_are_warned_of_once(csvm, tmp_path, options):
    matrix, labels = blobs(400)
    csvm("train", *options.split(), write_rows(tmp_path / "train", matrix[:200], labels[:200]), "m")
    for shifted_rows, warnings in ((0, 0), (90, 0), (110, 1)):
        test = matrix[200:].copy()
        test[:shifted_rows, 2] += 100
        done = csvm("predict", write_rows(tmp_path / "test", test, labels[200:]), "m", "out")
        assert done.stderr.count("far outside the training range: feature 3 ") == warnings


@pytest.mark.parametrize("rows", [4, 10, 40])
def test_few_training_rows_with_many_features_raise_no_alarm(csvm, tmp_path, rows):
    matrix = np.random.default_rng(0).lognormal(size=(rows + 100, 300))
    labels = np.arange(len(matrix)) % 2
    csvm("train", "-t", "0", write_rows(tmp_path / "train", matrix[:rows], labels[:rows]), "m")
    test = write_rows(tmp_path / "test", matrix[rows:], labels[rows:])
    assert not csvm("predict", test, "m", "out").stderr


def test_a_text_model_warns_of_rows_that_were_not_scaled(csvm, tmp_path):
    matrix, labels = blobs()
    write_rows(tmp_path / "rows", 100 * matrix, labels)
    csvm("train", "--scale", "--text-model", "rows", "easy.model")
    assert "far from every support vector" in csvm("predict", "rows", "easy.model", "out").stderr
    csvm("scale", "-r", "easy.range", "-o", "scaled", "rows")
    assert not csvm("predict", "scaled", "easy.model", "out").stderr

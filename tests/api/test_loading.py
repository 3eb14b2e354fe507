import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

from csvm import ClusteredSVC, ClusteredSVR, CsvmError, CsvmWarning, load_model, read_libsvm
from tests.support import blobs, write_rows

X, Y = blobs()


def test_a_file_is_read_as_the_commands_read_it(tmp_path):
    text = b"\xef\xbb\xbf# note\r\n+1 qid:3 3:1e-1 1:2 # why\r\n\r\n-1\r\n2.5\t2:0 4:0"
    (tmp_path / "odd.gz").write_bytes(gzip.compress(text))
    matrix, labels = read_libsvm(tmp_path / "odd.gz")
    assert matrix.toarray().tolist() == [[2, 0, 0.1, 0], [0] * 4, [0] * 4]
    assert labels.tolist() == [1, -1, 2.5]
    assert matrix.indices.dtype == np.int32


def test_files_read_together_share_their_columns(tmp_path):
    (tmp_path / "train").write_text("1 0:5 2:6\n")
    (tmp_path / "test").write_text("2 1:7 3:8\n")
    train, _, test, _ = read_libsvm(tmp_path / "train", tmp_path / "test")
    assert train.toarray().tolist() == [[5, 0, 6, 0]]
    assert test.toarray().tolist() == [[0, 7, 0, 8]]


def test_the_extreme_indices_and_rows_without_labels_are_read(tmp_path):
    (tmp_path / "wide").write_text("0:1 2147483647:2\n")
    matrix, _ = read_libsvm(tmp_path / "wide", labelled=False)
    assert matrix.shape == (1, 2**31)
    assert matrix.indices.tolist() == [0, 2**31 - 1]


def test_a_bad_line_is_named(tmp_path):
    (tmp_path / "bad").write_text("1 1:1\n1 1:nan\n")
    with pytest.raises(CsvmError, match="bad, line 2"):
        read_libsvm(tmp_path / "bad")


@pytest.mark.parametrize("zero_based", [False, True])
def test_models_go_both_ways_under_either_numbering(csvm, tmp_path, zero_based):
    test = X * [0, 1, 1, 0]  # Its file shows neither the first index nor the last.
    for name, rows in (("train", X), ("test", test)):
        dump_svmlight_file(rows, Y, str(tmp_path / name), zero_based=zero_based)
    matrix, labels = read_libsvm(tmp_path / "train")
    fitted = ClusteredSVC().fit(matrix[:], labels)
    fitted.save(tmp_path / "python.model")
    csvm("train", "train", "command.model")
    assert (tmp_path / "python.model").read_bytes() == (tmp_path / "command.model").read_bytes()

    csvm("predict", "test", "python.model", "out")
    for estimator in (fitted, load_model(tmp_path / "command.model")):
        for rows in (test, read_libsvm(tmp_path / "test")[0]):
            assert_array_equal(estimator.predict(rows), np.loadtxt(tmp_path / "out"))


def test_a_regression_fitted_on_an_array_predicts_a_file(csvm, tmp_path):
    fitted = ClusteredSVR(C=2).fit(X, X[:, 0] * X[:, 1])
    fitted.save(tmp_path / "model")
    csvm("predict", write_rows(tmp_path / "rows", X, Y), "model", "out")
    assert_allclose(np.loadtxt(tmp_path / "out"), fitted.predict(X), atol=1e-4)
    loaded = load_model(tmp_path / "model")
    assert isinstance(loaded, ClusteredSVR) and loaded.C == 2
    with pytest.warns(CsvmWarning, match="X has 3 features"):
        loaded.predict(X[:, :3])


def test_class_and_feature_names_survive_saving(tmp_path):
    frame = pd.DataFrame(X, columns=["wide", "tall", "déep", "old"])
    fitted = ClusteredSVC(probability=True).fit(frame, pd.Series(Y).map({1: "z", 2: "é", 3: "a"}))
    fitted.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.predict(frame).tolist() == fitted.predict(frame).tolist()
    assert_array_equal(loaded.predict_proba(frame), fitted.predict_proba(frame))
    assert loaded.feature_names_in_.tolist() == list(frame)


@pytest.mark.parametrize("names", ["[", '["one"]', "[[1], [2], [3]]", "7"])
def test_names_that_do_not_fit_the_model_are_refused(tmp_path, names):
    fitted = ClusteredSVC().fit(X, Y)
    fitted.model_.origin.class_names = names
    fitted.save(tmp_path / "model")
    with pytest.raises(CsvmError, match="damaged"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_text_model_numbers_an_arrays_columns_as_its_file_did(csvm, tmp_path, zero_based):
    dump_svmlight_file(X, Y, str(tmp_path / "train"), zero_based=zero_based)
    csvm("train", "-t", "2", "--text-model", "train", "model")
    csvm("predict", "train", "model", "out")
    assert_array_equal(load_model(tmp_path / "model").predict(X), np.loadtxt(tmp_path / "out"))


@pytest.mark.parametrize("flags", ["-t 2 -b 1", "--liblinear -s 0 -B 2"])
def test_a_text_model_gives_its_parameters_and_warns_of_missing_columns(csvm, tmp_path, flags):
    csvm("train", "--text-model", *flags.split(), write_rows(tmp_path / "rows", X, Y), "model")
    loaded = load_model(tmp_path / "model")
    assert_allclose(clone(loaded).fit(X, Y).predict_proba(X), loaded.predict_proba(X), atol=1e-3)
    with pytest.warns(CsvmWarning, match="X has 3 features, but ClusteredSVC is expecting 4"):
        loaded.predict(X[:, :3])


def test_saving_never_replaces_a_data_file(tmp_path):
    before = write_rows(tmp_path / "rows", X, Y).read_bytes()
    with pytest.raises(CsvmError, match="is a data file"):
        ClusteredSVC().fit(X, Y).save(tmp_path / "rows")
    assert (tmp_path / "rows").read_bytes() == before

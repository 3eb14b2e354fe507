import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from csvm import ClusteredSVC, ClusteredSVR, CsvmError
from csvm.api.inputs import as_rows
from csvm.rows import DenseRows
from tests.support import blobs

X, Y = blobs(120)
X = np.where(abs(X) < 0.5, 0, X.round(2))


@pytest.fixture(scope="module")
def fitted():
    return ClusteredSVC(clusters=4).fit(X, Y)


def untidy(matrix):
    """CSR whose entries are each split in two, out of order, among stored zeros."""
    rows, width = matrix.shape
    values = np.hstack([matrix[:, ::-1] / 2, matrix / 2]).ravel()
    indices = np.tile(np.r_[np.arange(width)[::-1], np.arange(width)], rows)
    return sparse.csr_matrix((values, indices, 2 * width * np.arange(rows + 1)), matrix.shape)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_sparse_format_gives_the_same_canonical_rows(form):
    rows, expected = as_rows(untidy(X).asformat(form), 1), DenseRows(X, 1).to_sparse()
    for name in ("starts", "indices", "values", "width"):
        assert_array_equal(getattr(rows, name), getattr(expected, name), strict=True)


def test_the_callers_data_is_left_as_it_was():
    matrix, dense, labels, weights = untidy(X), X.copy(), Y.copy(), np.arange(120.0)
    before = copy.deepcopy(arrays := [matrix.data, matrix.indices, dense, labels, weights])
    for data in (matrix, dense):
        ClusteredSVC(balanced=True).fit(data, labels, weights).predict(data)
    for now, then in zip(arrays, before, strict=True):
        assert_array_equal(now, then)
    assert matrix.nnz == 2 * X.size


def test_dense_rows_are_neither_copied_nor_made_sparse():
    assert as_rows(X, 1).values is X


def unaligned(matrix):
    return np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(matrix.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
    "reversed": lambda matrix: matrix[::-1].copy()[::-1],
    "big-endian": lambda matrix: matrix.astype(">f8"),
    "unaligned": unaligned,
    "single": lambda matrix: matrix.astype(np.float32),
    "objects": lambda matrix: matrix.astype(object),
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable": lambda matrix: pd.DataFrame(matrix, dtype="Float64"),
    "sparse": untidy,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("count", [1, 120])
def test_layout_does_not_change_the_scores(fitted, layout, count):
    expected = fitted.decision_function(X)[:count]
    assert_allclose(fitted.decision_function(layout(X[:count])), expected, atol=1e-4)


def test_views_with_an_axis_of_length_one_reach_the_loops(fitted):
    assert fitted.predict(X[7][None]) == fitted.predict(X[::7][1:2]) == fitted.predict(X)[7]
    column = X[:, 0].copy()
    assert ClusteredSVC().fit(column[:, None], column > 0).score(X.T[:1].T, column > 0) > 0.95


def test_no_rows_give_no_predictions(fitted):
    assert fitted.predict(X[:0]).shape == (0,)
    assert fitted.decision_function(sparse.csr_array(X[:0])).shape == (0, 3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array, np.ma.masked_invalid])
def test_a_value_that_is_not_finite_is_refused_by_its_place(fitted, bad, form):
    spoilt = X.copy()
    spoilt[17, 2] = bad
    with pytest.raises(CsvmError, match="row 17: column 2 of X is NaN or infinite"):
        fitted.predict(form(spoilt))


def test_a_missing_value_in_a_frame_is_refused_by_its_place():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [True, False]})
    with pytest.raises(CsvmError, match="row 1: column 0"):
        as_rows(frame, 1)


@pytest.mark.filterwarnings("error")
def test_values_whose_squares_overflow_are_still_finite():
    assert len(as_rows(np.full((2, 2), 1e300), 1)) == 2


@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_outside_the_matrix_never_reaches_a_loop(fitted, index):
    with pytest.raises(CsvmError, match="malformed"):
        fitted.predict(sparse.csr_array(([1.0], [index], [0, 1]), (1, 4)))


def test_two_billion_columns_cost_nothing():
    wide = sparse.csr_array(([1.0, 1.0], [0, 2**31 - 2], [0, 1, 2]), (2, 2**31 - 1))
    assert ClusteredSVC().fit(wide, [3, 5]).predict(wide).tolist() == [3, 5]
    with pytest.raises(CsvmError, match="over the limit"):
        as_rows(sparse.csr_array((2, 2**31)), 1)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    estimator = ClusteredSVC().fit(frame, Y)
    assert estimator.feature_names_in_.tolist() == list("abcd")
    assert_array_equal(estimator.predict(frame[list("abdc")]), estimator.predict(X))
    assert not hasattr(estimator.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_another_number_of_columns_is_refused(fitted, form):
    with pytest.raises(CsvmError, match="X has 3 features, but ClusteredSVC is expecting 4"):
        fitted.predict(form(X[:, :3]))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01", None])}), "dates and durations"),
        (np.array([[1], [2]], "m8[s]"), "dates and durations"),
        ([[1, 2], [1]], "differ in length"),
    ],
)
def test_what_is_not_a_table_of_numbers_is_refused(rows, cause):
    with pytest.raises(CsvmError, match=cause):
        as_rows(rows, 1)


@pytest.mark.parametrize("kind", [ClusteredSVC, ClusteredSVR])
def test_a_score_of_nothing_is_refused(kind):
    estimator = kind(liblinear=True).fit(X, Y)
    for arguments in ((X[:0], Y[:0]), (X, Y, np.zeros(len(Y)))):
        with pytest.raises(CsvmError, match="at least one row"):
            estimator.score(*arguments)


def test_numpys_booleans_are_booleans():
    estimator = ClusteredSVC(liblinear=np.True_, probability=np.True_, scale=np.False_).fit(X, Y)
    assert estimator.options_["liblinear"] and estimator.options_["probability"] == 1
    assert "scale" not in estimator.options_

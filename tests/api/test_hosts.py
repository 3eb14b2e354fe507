"""The estimators among data frames, forgetful matrices and scikit-learn's metadata routing."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import svm
from sklearn.base import is_outlier_detector
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from csvm import ClusteredSVC, CsvmError, CsvmWarning, OneClassSVM, read_libsvm
from tests.support import blobs

X, Y = blobs(120, 4, classes=2)
WEIGHTS = np.where(Y == 1, 20.0, 1.0)


@pytest.mark.parametrize("name", ["filled", "first_index", "tocsr", "isna", "columns", "dtype"])
def test_a_name_in_a_frame_is_only_a_name(name):
    index = [name, *map(str, range(1, len(X)))]
    frame = pd.DataFrame(X, index, [name, "b", "c", "d"])
    named = ClusteredSVC().fit(frame, pd.Series(Y, index), pd.Series(WEIGHTS, index))
    plain = ClusteredSVC().fit(X, Y, WEIGHTS)
    assert_array_equal(named.decision_function(frame), plain.decision_function(X))


def test_a_shift_between_zero_based_and_other_columns_is_noticed(tmp_path):
    (tmp_path / "train").write_text("1 0:1 1:1\n1 1:2\n2 2:1\n2 2:2\n")
    (tmp_path / "test").write_text("1 1:2\n2 2:2\n")
    zero_based, one_based = read_libsvm(tmp_path / "train"), read_libsvm(tmp_path / "test")
    model = ClusteredSVC(kernel="linear").fit(*zero_based)
    assert model.score(*one_based) == 1
    for forgetful in (csr_matrix(one_based[0]), one_based[0].toarray()):
        with pytest.raises(CsvmError, match="counted from index 0"):
            model.predict(forgetful)
    together = read_libsvm(tmp_path / "train", tmp_path / "test")
    assert model.score(csr_matrix(together[2]), together[3]) == 1
    with pytest.warns(CsvmWarning, match="has index 0"):
        ClusteredSVC(kernel="linear").fit(*one_based).predict(zero_based[0])


def test_routed_weights_reach_fit_and_score():
    expected = ClusteredSVC(kernel="linear").fit(X, Y, WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(ClusteredSVC()).fit(X, Y, sample_weight=WEIGHTS)
        asking = ClusteredSVC(kernel="linear").set_fit_request(sample_weight=True)
        pipeline = make_pipeline(asking.set_score_request(sample_weight=True))
        search = GridSearchCV(pipeline, {"clusteredsvc__C": [1.0]}, cv=2, error_score="raise")
        search.fit(X, Y, sample_weight=WEIGHTS)
        assert_array_equal(search.decision_function(X), expected.decision_function(X))
        assert search.score(X, Y, sample_weight=WEIGHTS) == expected.score(X, Y, WEIGHTS)
        unweighted = GridSearchCV(make_pipeline(ClusteredSVC()), {}, cv=2).fit(X, Y)
        assert unweighted.best_score_ > 0.8


def test_one_class_is_an_outlier_detector_like_scikit_learns():
    options = {"nu": 0.2, "gamma": 0.3, "tol": 1e-6}
    ours, theirs = OneClassSVM(**options), svm.OneClassSVM(**options).fit(X)
    assert is_outlier_detector(ours)
    assert_array_equal(ours.fit_predict(X), ours.predict(X))
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-3)


def test_a_class_weight_for_no_class_is_refused():
    with pytest.raises(CsvmError, match="the key '1', which is no class"):
        ClusteredSVC(class_weight={"1": 5}).fit(X, Y)

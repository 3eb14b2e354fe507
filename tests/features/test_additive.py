import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_approximation import AdditiveChi2Sampler

from csvm.base.errors import RowError
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.additive import FINE_CHI2, Additive
from csvm.rows import DenseRows, SparseRows
from tests.features.map_support import gram, histograms, kernel_matrix
from tests.support import raw


@pytest.mark.parametrize(
    ("name", "spectrum", "worst"),
    [
        ("chi2", None, 0.036),
        ("chi2", FINE_CHI2, 0.014),
        ("intersection", None, 0.065),
        ("js", None, 0.021),
        ("hellinger", None, 1e-6),
    ],
)
def test_one_features_error_is_bounded(name, spectrum, worst):
    kernel, values = Kernel(name), np.arange(256)[:, None] / 255
    step = Additive.fit(kernel, raw(values), spectrum)
    assert_allclose(gram(step, raw(values)), kernel_matrix(kernel, values, values), atol=worst)


@pytest.mark.parametrize(("share", "kind"), [(0.2, SparseRows), (0.8, DenseRows)])
@pytest.mark.parametrize("sparse", [True, False])
def test_chi2_agrees_with_scikit_learn_and_sparse_rows_stay_sparse(sparse, share, kind):
    matrix = histograms(rows=700, features=12, share=share)
    rows = raw(matrix, sparse)
    step = Additive.fit(Kernel("chi2"), rows)
    theirs = AdditiveChi2Sampler(sample_steps=2, sample_interval=step.step).fit_transform(matrix)
    assert isinstance(step.apply_all(rows), kind)
    assert_allclose(gram(step, rows), theirs @ theirs.T, atol=1e-5)


def test_a_negative_value_is_refused_by_its_row():
    matrix = histograms(rows=2000, share=0.2)
    step = Additive.fit(Kernel("js"), raw(matrix))
    matrix[1500, 2] = -1
    with pytest.raises(RowError, match="row 1500: feature 3 is -1"):
        step.apply_all(raw(matrix))

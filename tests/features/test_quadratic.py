import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.features.maps.quadratic import Quadratic
from tests.features.map_support import gram, kernel_matrix
from tests.support import raw


@pytest.mark.parametrize("coef0", [0.0, 1.7])
def test_dot_products_are_the_kernel(coef0):
    kernel, matrix = Kernel("poly", 0.3, 2, coef0), np.random.default_rng(0).normal(size=(9, 5))
    step = Quadratic(kernel, Columns.fit(raw(matrix)))
    assert_allclose(gram(step, raw(matrix)), kernel_matrix(kernel, matrix, matrix), atol=1e-5)

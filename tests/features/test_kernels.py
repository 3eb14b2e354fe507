import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.base.errors import RowError
from csvm.features.columns import Columns
from csvm.features.kernels.blocks import Panel
from csvm.features.kernels.defaults import settle_kernel
from csvm.features.kernels.forms import FORMS, PRECOMPUTED, Kernel
from csvm.learn.options import LIBSVM_KERNELS, OTHER_KERNELS
from csvm.rows import DenseRows
from tests.support import raw

COMPUTED = [name for name in FORMS if name != PRECOMPUTED]


def by_definition(kernel, left, right):
    x, y, gamma = left[:, None], right[None], kernel.gamma
    total = np.where(x + y == 0, 1, x + y)

    def entropy(part):
        return part / 2 * np.log2(total / np.where(part == 0, total, part))

    return {
        "linear": lambda: left @ right.T,
        "poly": lambda: (gamma * left @ right.T + kernel.coef0) ** kernel.degree,
        "rbf": lambda: np.exp(-gamma * ((x - y) ** 2).sum(2)),
        "sigmoid": lambda: np.tanh(gamma * left @ right.T + kernel.coef0),
        "laplacian": lambda: np.exp(-gamma * abs(x - y).sum(2)),
        "cauchy": lambda: (1 / (1 + gamma * (x - y) ** 2)).prod(2),
        "chi2": lambda: (2 * x * y / total).sum(2),
        "intersection": lambda: np.minimum(x, y).sum(2),
        "js": lambda: (entropy(x) + entropy(y)).sum(2),
        "hellinger": lambda: np.sqrt(x * y).sum(2),
        "exp-chi2": lambda: np.exp(-gamma * ((x - y) ** 2 / total).sum(2)),
    }[kernel.name]()


def test_every_kernel_option_has_a_form():
    assert set(FORMS) == {*LIBSVM_KERNELS, *OTHER_KERNELS}


@pytest.mark.parametrize("name", COMPUTED)
@pytest.mark.parametrize(
    "shares",
    [np.ones(6), np.full(100, 0.1), np.r_[np.ones(5), np.full(600, 0.003)], np.full(600, 0.005)],
    ids=["dense", "sparse", "mixed", "rare"],
)
def test_blocks_follow_the_definition_and_count_unseen_features(name, shares):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(540, len(shares))) * (rng.random((540, len(shares))) < shares)
    kernel = Kernel(name, 0.1, 5, 0.5)
    matrix = abs(matrix) if kernel.form.histograms else matrix
    left, right = matrix[:8], matrix[8:]
    right[:, 2] = 0
    expected = by_definition(kernel, left, right)
    for sparse, dtype, error in [(True, np.float64, 1e-12), (False, np.float32, 2e-6)]:
        rows, others = raw(left, sparse), raw(right, sparse)
        columns = Columns.fit(others)
        block = Panel.of(kernel, columns.apply(others), dtype).block(columns.apply(rows))
        block = block * kernel.unseen_factors(columns.unseen(rows))[:, None]
        assert_allclose(block, expected, atol=error * abs(expected).max(), rtol=0)


@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize("dtype, error", [(np.float64, 1e-12), (np.float32, 2e-6)])
def test_indicators_are_counted_in_bytes_beside_any_rows(name, dtype, error):
    """Some columns are mostly set, a row is empty, and two share more than a byte can count."""
    rng, kernel = np.random.default_rng(0), Kernel(name, 0.02, 2, 0.5)
    matrix = 0.5 * (rng.random((1100, 300)) < np.r_[np.full(9, 0.9), np.full(291, 0.1)])
    matrix[0], matrix[1:3] = 0, 0.5
    panel = Panel.of(kernel, DenseRows(matrix).to_sparse(), dtype)
    assert panel.points.unit == 0.5
    for left in (matrix[:9], -3 * matrix[:9], matrix[:9] * rng.random(300)):
        expected = by_definition(kernel, left, matrix)
        for one in (panel, Panel(panel.points)):
            assert_allclose(one.block(DenseRows(left)), expected, atol=error * expected.max())


@pytest.mark.parametrize("name", ["rbf", "laplacian", "cauchy"])
@pytest.mark.parametrize("offset, spread", [(1e7, 1), (0, 1e3)])
def test_precision_is_chosen_to_survive_offsets_and_far_groups(name, offset, spread):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(60, 3)) + offset + spread * rng.integers(2, size=(60, 1))
    kernel, rows = Kernel(name, 0.5), DenseRows(matrix)
    expected = by_definition(kernel, matrix, matrix)
    assert_allclose(Panel.of(kernel, rows).block(rows), expected, atol=1e-5)


def test_default_gammas():
    matrix = np.random.default_rng(2).random((50, 4))
    assert settle_kernel(raw(matrix)).gamma == 1 / 4
    assert settle_kernel(raw(matrix), gamma=3).gamma == 3
    mean = abs(matrix[:, None] - matrix).sum() / (50 * 49)
    assert settle_kernel(raw(matrix), "laplacian").gamma == pytest.approx(1 / mean, rel=0.01)
    assert settle_kernel(raw(np.ones((3, 2))), "cauchy").gamma == 1


@pytest.mark.parametrize("sparse", [True, False])
def test_histogram_kernels_refuse_a_negative_value(sparse):
    with pytest.raises(RowError, match="row 1: feature 2 is -3"):
        settle_kernel(raw(np.array([[1, 0], [2, -3]]), sparse), "chi2")

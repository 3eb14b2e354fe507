import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.features.maps.hashing import Hashing, into_buckets, mix
from tests.support import raw


def test_the_mixer_is_splitmix64():
    """The generator's first outputs for seed 0, whose state steps by the constant."""
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("bits", [1, 3, 8])
def test_each_feature_adds_its_signed_value_to_its_bucket(bits, sparse):
    matrix = np.random.default_rng(0).integers(-1, 2, size=(1500, 20)).astype(float)
    matrix[[0, 7, -1]] = 0
    projection = np.zeros((20, 2**bits))
    for column, mixed in enumerate(mix(np.arange(1, 21)).tolist()):
        projection[column, mixed >> (64 - bits)] = -1 if mixed & 1 else 1

    hashed = Hashing(bits).apply_all(raw(matrix, sparse))

    expected = raw(matrix @ projection)
    assert hashed.width == 2**bits
    assert hashed.starts.tolist() == expected.starts.tolist()
    assert hashed.indices.tolist() == (expected.indices - 1).tolist()
    assert hashed.values.tolist() == expected.values.tolist()


def test_dot_products_have_the_signed_hashs_mean_and_variance():
    x, y = np.array([1.0, 2, 0.5, 3]), np.array([2.0, 1, 1, 0.5])
    trials, bits = 40_000, 2
    keys = np.arange(4 * trials)
    first, second = (
        into_buckets(trials, keys // 4, keys, np.tile(row, trials), bits).to_array(float)
        for row in (x, y)
    )
    products = (first * second).sum(axis=1)
    variance = ((x @ x) * (y @ y) + (x @ y) ** 2 - 2 * (x * x) @ (y * y)) / 2**bits
    assert abs(products.mean() - x @ y) < 4 * np.sqrt(variance / trials)
    assert_allclose(products.var(), variance, rtol=0.04)


def test_rows_without_entries_stay_empty():
    assert Hashing(30).apply(raw(np.zeros((3, 2)))).starts.tolist() == [0, 0, 0, 0]

"""Rows are taken as equal just when they are."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from csvm.rows import DenseRows, SparseRows, first_equal
from tests.support import fitted, raw


def firsts_by_dictionary(matrix):
    seen = {}
    return [seen.setdefault(tuple(row), number) for number, row in enumerate(matrix.tolist())]


@pytest.mark.parametrize("colliding", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [(0, 3), (5, 0), (1, 1), (400, 4)])
def test_each_row_gets_the_first_equal_one(monkeypatch, shape, sparse, dtype, colliding):
    matrix = np.random.default_rng(0).choice([-1, -0.0, 0, 1, 2], shape)
    rows = raw(matrix, sparse).astype(dtype)
    if colliding:
        monkeypatch.setattr(type(rows), "fingerprints", lambda self: np.zeros(len(self), np.uint64))
    assert_array_equal(first_equal(rows), firsts_by_dictionary(matrix))


def test_a_stored_zero_equals_an_absent_one():
    rows = SparseRows(np.array([0, 2, 3]), np.array([0, 1, 1], np.int32), np.array([0.0, 5, 5]), 2)
    assert first_equal(rows).tolist() == [0, 0]


def test_fingerprints_of_small_integers_do_not_collide():
    columns, values = (grid.ravel() for grid in np.meshgrid(np.arange(4096), np.arange(1.0, 257)))
    singles = SparseRows(np.arange(len(values) + 1), columns.astype(np.int32), values, 4096)
    lattice = DenseRows(np.indices((7,) * 7).reshape(7, -1).T.copy() - 3.0)
    for rows in (singles, lattice):
        assert np.diff(np.sort(rows.fingerprints())).all()
    assert_array_equal(lattice.fingerprints(), lattice.to_sparse().fingerprints())


def test_training_keeps_rows_apart_that_share_a_fingerprint(monkeypatch):
    monkeypatch.setattr(SparseRows, "fingerprints", lambda self: np.zeros(len(self), np.uint64))
    matrix = np.zeros((3, 512))
    matrix[0, 511], matrix[1, 510], matrix[2, 0] = 1, 4, 1
    blend, clustered = (fitted(matrix, [1, 1, 2], clusters=k) for k in (None, "auto"))
    for scaling in (blend.machine.scaling, clustered.steps[0]):
        assert scaling.columns.used.tolist() == [1, 511, 512]

import numpy as np
from numpy.testing import assert_array_equal

from csvm.files import sample
from csvm.files.data import read_table
from tests.conftest import ROOT

TABLE = read_table(str(ROOT / "data/letter.test"))


def sampled(block_rows):
    found = sample.RowSample()
    for part in TABLE.parts(block_rows):
        found.add(part)
    assert found.seen == len(TABLE)
    return found.table()


def test_rows_that_fit_are_all_kept():
    assert_array_equal(sampled(700).rows.fingerprints(), TABLE.rows.fingerprints())


def test_a_sample_is_bounded_even_and_the_same_however_the_file_is_cut(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLED_VALUES", 10_000)
    one = sampled(37)
    assert_array_equal(one.lines, sampled(5000).lines)
    assert 9950 < len(one.rows.values) + 3 * len(one) <= 10_000
    assert_array_equal(one.rows.fingerprints(), TABLE.rows.fingerprints()[one.lines - 1])
    assert_array_equal(one.labels, TABLE.labels[one.lines - 1])
    fifths = np.bincount((one.lines - 1) // 1000)
    assert abs(fifths - len(one) / 5).max() < 4 * np.sqrt(len(one) / 5)

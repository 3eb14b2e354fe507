"""The blend's scaling: dense and rare columns, missing-value codes, and trends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.features.scaling.marks import Marks
from csvm.features.scaling.mixed import MixedScaling
from csvm.features.scaling.trend import Trend
from tests.support import raw


@pytest.mark.parametrize("codes", [[-9999], [999], [97, 98, 99], [-99, 99], [-1.7e308, 1.7e308]])
def test_codes_become_the_median_and_an_indicator(codes):
    rng = np.random.default_rng(0)
    matrix, missing = rng.uniform(1, 9, (500, 3)), rng.random(500) < 0.1
    matrix[missing, 1] = rng.choice(codes, missing.sum())
    before = matrix.copy()
    marked = Marks.fit(matrix).apply(matrix)
    assert_array_equal(matrix, before)
    assert_array_equal(marked[~missing, :3], matrix[~missing])
    assert_allclose(marked[missing, 1], np.median(matrix[~missing, 1]), atol=0.05)
    assert_array_equal(marked[:, 3:].sum(axis=1), missing)
    assert marked.shape[1] == 3 + len(set(np.sign(codes)))


def test_ordinary_columns_have_no_marks():
    rng, size = np.random.default_rng(0), 1000
    columns = [
        rng.normal(size=size),
        rng.lognormal(0, 3, size),
        rng.poisson(2, size),
        rng.choice([0, 1000], size),
        rng.choice([0, 1, 1000], size),
        rng.exponential(size=size) * (rng.random(size) < 0.1),
        rng.normal(size=size) + 100 * rng.integers(2, size=size),
        np.full(size, -9999),
    ]
    assert not len(Marks.fit(np.column_stack(columns)).columns)


def trend_of(matrix, targets):
    return Trend.fit(matrix, targets, np.stack([matrix.min(axis=0), matrix.max(axis=0)]))


def test_a_trend_has_the_least_squares_slopes_of_the_columns_that_matter():
    rng = np.random.default_rng(0)
    matrix = rng.random((800, 4)) * [1000, 1, 0.01, 1] + [5e4, 0, -3, 0]
    matrix[:, 3] = matrix[:, 3] > 0.5  # Two values make no line.
    targets = matrix @ [0.002, 0, -300, 1] + 0.1 * rng.normal(size=800)
    trend = trend_of(matrix, targets)
    slopes = np.linalg.lstsq(matrix - matrix.mean(axis=0), targets - targets.mean(), rcond=None)[0]
    assert trend.columns.tolist() == [0, 2]
    assert_allclose(trend.slopes, slopes[[0, 2]], rtol=1e-4)


def test_a_trend_adds_only_what_lies_beyond_the_range_and_not_absurdly_far():
    matrix = np.linspace(10, 20, 50)[:, None]
    asked = np.array([[15.0], [23], [4], [1e9], [-1e300]])
    held, added = trend_of(matrix, 2 * matrix[:, 0]).apply(asked)
    assert held[:, 0].tolist() == [15, 20, 10, 20, 10] and asked[1, 0] == 23
    assert_allclose(added, [0, 6, -12, 0, 0], atol=1e-4)


@pytest.mark.parametrize("twin", [lambda day: day, lambda day: -7 * day, lambda day: day // 100])
def test_twin_columns_continue_their_line_once(twin):
    days = np.arange(3000.0)
    matrix = np.column_stack([twin(days), 1e9 + 86400 * days])
    held, added = trend_of(matrix[:2000], -3 * days[:2000]).apply(matrix[2000:])
    assert (held == matrix[1999]).all()
    assert_allclose(added, -3 * (days[2000:] - 1999), rtol=1e-4)


def test_close_columns_whose_difference_matters_both_keep_their_slopes():
    starts, lengths = np.random.default_rng(0).random((2, 500)) * [[100], [5]]
    trend = trend_of(np.column_stack([starts, starts + lengths]), lengths)
    assert_allclose(trend.slopes, [-1, 1], rtol=0.01)


def test_noise_and_few_rows_make_no_trend():
    rng = np.random.default_rng(0)
    matrix = rng.random((400, 3))
    assert not len(trend_of(matrix, rng.normal(size=400)).columns)
    assert not len(trend_of(matrix[:8], matrix[:8, 0]).columns)


def table(rng):
    matrix = rng.normal(size=(900, 6))
    matrix[::30, 2] = -999
    return matrix


def numbers_and_a_field(rng):
    return np.hstack([table(rng), np.eye(700)[rng.integers(700, size=900)]])


def words(rng):
    return 1.0 * (rng.random((900, 2000)) < rng.uniform(0.002, 0.03, (900, 1)))


def numbers_and_words(rng):
    return np.hstack([table(rng), words(rng)])


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize(
    ("make", "counts"),
    [(table, [6]), (numbers_and_a_field, range(6, 500)), (words, [0]), (numbers_and_words, [6])],
)
def test_columns_are_divided_and_rows_are_scaled_as_in_training(make, counts, regress):
    rng = np.random.default_rng(0)
    matrix = make(rng)
    chosen, targets = rng.permutation(900), rng.normal(size=900) if regress else None
    scaling, seen = MixedScaling.fit(raw(matrix), chosen, np.ones(len(chosen)), targets)
    dense = len(scaling.columns)
    assert dense in counts
    assert scaling.columns.used[:6].tolist() == [1, 2, 3, 4, 5, 6][:dense]
    for sparse in (False, True):
        again = scaling.apply(raw(matrix[chosen], sparse))
        assert_allclose(again.dense.values, seen.dense.values, atol=1e-5)
        assert_allclose(again.rare.to_array(float), seen.rare.to_array(float), atol=1e-5)
    widths = dense + bool(dense), matrix.any(axis=0).sum() - dense
    assert scaling.check(matrix.shape[1] + 1) == (seen.dense.width, seen.rare.width) == widths


def test_hashed_words_are_not_taken_for_numbers_by_their_signs():
    rng = np.random.default_rng(0)
    odds = rng.integers(10, 200, (1500, 1)) / np.arange(1, 4001) / 8
    counts = rng.poisson(odds) * rng.choice([-1.0, 1.0], 4000)
    scaling, _ = MixedScaling.fit(raw(counts), np.arange(1500), np.ones(1500), None)
    assert len(scaling.columns) == 0

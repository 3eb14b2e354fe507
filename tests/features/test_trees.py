from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.base.stored import InconsistentModel
from csvm.features.trees import Grower, Shape, Trees, indicators, with_differences

both_kinds = pytest.mark.parametrize("searched", [False, True])


def grown(points, residuals, shapes, weights=1.0, least=1.5, pool=None, columns=None, seed=0):
    weights = np.broadcast_to(weights, len(points))
    channels = np.vstack([weights, weights * np.atleast_2d(residuals)]).astype(np.float32)
    pool = np.arange(len(points)) if pool is None else pool
    columns = np.arange(points.shape[1]) if columns is None else columns
    fitted, rng = [channels.take(pool, axis=1)] * len(shapes), np.random.default_rng(seed)
    return Grower(points).grow(shapes, fitted, pool.astype(np.uint32), columns, 1.0, least, rng)


def table(rows=600):
    """Numbers, then two-valued columns."""
    rng = np.random.default_rng(0)
    points = np.hstack([rng.normal(size=(rows, 5)), rng.random((rows, 14)) < 0.15])
    residuals = np.sin(2 * points[:, 0]) + points[:, 5:] @ rng.normal(size=14)
    return points.astype(np.float32), residuals


def walk(trees, node, point):
    while trees.children[node] >= 0:
        node = trees.children[node] + (point[trees.columns[node]] > trees.thresholds[node])
    return ~trees.children[node]


def related(rows=600):
    """Two columns that differ by a little, in other units; a twin; noise; and two like flags."""
    rng = np.random.default_rng(0)
    common, gap, noise = rng.normal(size=(3, rows))
    columns = common, -3 * (common + gap / 20), noise, 2 * noise, common > 1, common > 1.1
    return np.column_stack(columns).astype(np.float32), gap


def test_only_graded_columns_that_are_alike_but_not_twins_get_a_difference():
    points, gap = related()
    projected = points @ with_differences(points)
    assert_array_equal(projected[:, :-1], points)
    assert abs(np.corrcoef(projected[:, -1], gap)[0, 1]) > 0.99
    assert with_differences(points[:, 1:]) is None


def test_one_cut_finds_a_difference_and_new_rows_follow_it():
    points, gap = related()
    channels = np.vstack([np.ones(len(gap)), np.sign(gap)]).astype(np.float32)[:, :300].copy()
    grower, rng = Grower(points[:300], with_differences(points[:300])), np.random.default_rng(0)
    rows = np.arange(300, dtype=np.uint32)
    trees = grower.grow([Shape(2, True)], [channels], rows, np.arange(7), 1.0, 1.5, rng)
    assert abs(np.corrcoef(trees.leaves(points[300:])[:, 0], gap[300:] > 0)[0, 1]) > 0.85
    assert trees.check(6) == 2
    with pytest.raises(InconsistentModel):
        trees.check(7)


def test_routing_is_a_plain_walk():
    points, residuals = table()
    trees = grown(points, residuals, [Shape(40, True), Shape(1, True), Shape(90, False)])
    inner = np.flatnonzero(trees.children >= 0)
    points[np.arange(len(inner)), trees.columns[inner]] = trees.thresholds[inner]  # Ties go left.
    expected = [[walk(trees, root, point) for root in trees.roots] for point in points]
    assert_array_equal(trees.leaves(points), expected)
    assert trees.check(19) == trees.leaf_count == 131


def test_joined_trees_number_their_leaves_in_order():
    points, residuals = table()
    first, second = (grown(points, residuals, [Shape(n, True)] * 2, seed=n) for n in (5, 9))
    found = Trees.joined([first, second]).leaves(points)
    assert_array_equal(found, np.hstack([first.leaves(points), second.leaves(points) + 10]))
    assert_array_equal(indicators(found, 28).to_array(float), np.eye(28)[found].sum(axis=1))


def gain(above, residuals, weights):
    """The fall in weighted squared error, with each side's mean shrunk by one row."""
    centred = residuals - (residuals @ weights / weights.sum())[:, None]
    sides = (above, ~above)
    return sum(np.sum((centred[:, s] @ weights[s]) ** 2) / (weights[s].sum() + 1) for s in sides)


@both_kinds
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_stump_takes_the_two_valued_column_with_the_most_gain(searched, outputs):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points = (rng.random((83, 21)) < rng.uniform(0.1, 0.9, 21)).astype(np.float32)
        residuals, weights = rng.normal(1, 1, (outputs, 83)), rng.uniform(0.5, 2, 83)
        stump = grown(points, residuals, [Shape(2, searched)], weights, seed=seed)
        best = max(gain(column > 0, residuals, weights) for column in points.T)
        assert gain(stump.leaves(points)[:, 0] == 1, residuals, weights) == pytest.approx(best)


def test_a_searched_stump_is_within_a_bin_of_the_step():
    points = np.random.default_rng(0).random((2000, 3), np.float32)
    stumps = grown(points, points[:, 2] > 0.3, [Shape(2, True)] * 20)
    assert_array_equal(stumps.columns[stumps.roots], 2)
    assert_allclose(stumps.thresholds[stumps.roots], 0.3, atol=1 / 30)


def test_later_splits_of_one_hot_columns_are_the_best_too():
    """Their sums are inherited from the parent, and not counted again."""
    rng = np.random.default_rng(0)
    levels, effects = rng.integers(12, size=900), rng.normal(size=12) ** 3
    points, left = np.eye(12, dtype=np.float32)[levels], np.ones(900, bool)
    tree = grown(points, effects[levels], [Shape(7, False)])
    for column in tree.columns[tree.children >= 0]:
        residuals, ones = effects[None, levels[left]], np.ones(left.sum())
        assert column == np.argmax([gain(one > 0, residuals, ones) for one in points[left].T])
        left &= levels != column
    assert tree.leaf_count == 7


@both_kinds
@pytest.mark.parametrize("least", [1.5, 20.0])
def test_every_leaf_has_the_least_weight_of_pooled_rows(searched, least):
    points, residuals = table()
    weights, pool = np.random.default_rng(1).exponential(size=600), np.arange(0, 600, 2)
    trees = grown(points, residuals, [Shape(300, searched)] * 8, weights, least, pool)
    sums = weights[pool] @ indicators(trees.leaves(points[pool]), trees.leaf_count).to_array(float)
    assert least - 1e-3 < sums.min() < 1.2 * least


def test_only_the_given_columns_are_cut():
    trees = grown(*table(), [Shape(30, True)] * 3, columns=np.array([7, 0, 3]))
    assert set(trees.columns[trees.children >= 0]) == {0, 3, 7}


@both_kinds
def test_nothing_to_gain_makes_a_single_leaf(searched):
    points, residuals = table()
    assert grown(points, 0 * residuals, [Shape(9, searched)]).leaf_count == 1
    assert grown(0 * points + 3, residuals, [Shape(9, searched)]).leaf_count == 1
    assert grown(points, residuals, [Shape(9, searched)], pool=np.arange(1)).leaf_count == 1


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("roots", []),
        ("roots", [5]),
        ("roots", [-1]),
        ("columns", [0, 0, 2, 0, 0]),
        ("columns", [-1, 0, 1, 0, 0]),
        ("columns", [0, 0, 1, 0]),
        ("thresholds", [0, 0, 0, 0]),
        ("children", [0, -1, 3, -2, -3]),  # A node is its own child,
        ("children", [1, -1, 0, -2, -3]),  # or its parent's parent.
        ("children", [1, -1, 4, -2, -3]),  # A second child past the end.
        ("children", [1, -1, 3, -2, -4]),
        ("children", [1, -1, 3, -2, -(2**31)]),
        ("children", [2**31 - 1, -1, 3, -2, -3]),
    ],
)
def test_a_damaged_tree_is_refused(field, values):
    sound = Trees(
        np.int32([0]), np.int32([0, 0, 1, 0, 0]), np.zeros(5, "f4"), np.int32([1, -1, 3, -2, -3])
    )
    assert sound.check(2) == 3
    with pytest.raises(InconsistentModel):
        replace(sound, **{field: np.array(values, getattr(sound, field).dtype)}).check(2)

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.features.clustering.clusters import Clusters
from csvm.features.clustering.kmeans import Centres, kmeans
from csvm.features.clustering.metric import POWER, metric_factor
from csvm.features.clustering.paper import PaperBlocks
from csvm.features.clustering.space import Space
from csvm.rows import DenseRows


def distances(points, centres):
    return np.square(points[:, None].astype(float) - centres).sum(axis=2)


@pytest.mark.parametrize(("count", "least_right"), [(3, 1), (300, 1), (2000, 0.95)])
def test_the_search_finds_the_nearest_centres(count, least_right):
    rng = np.random.default_rng(0)
    points, centres = (rng.normal(size=(n, 3)).astype(np.float32) for n in (500, count))
    found = Centres.indexed(centres, rng, 3).nearest(points, 3)
    table = distances(points, centres)
    right = np.isclose(np.take_along_axis(table, found, 1), np.sort(table)[:, :3], 1e-3, 1e-5)
    assert right.mean() >= least_right


def test_converged_centres_are_the_means_of_their_points():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2)).astype(np.float32)
    centres, _ = kmeans(points, 6, rng, rounds=200)
    owners = distances(points, centres).argmin(axis=1)
    assert_allclose(centres, [points[owners == one].mean(axis=0) for one in range(6)], atol=1e-5)


def test_there_are_no_more_centres_than_distinct_points():
    points = np.tile(np.eye(3, dtype=np.float32), (20, 1))
    centres, _ = kmeans(points, 10, np.random.default_rng(0))
    assert sorted(centres.tolist()) == sorted(np.eye(3).tolist())


def test_overlapping_blocks_have_no_seams():
    rng = np.random.default_rng(0)
    rows = DenseRows(rng.normal(size=(300, 2)).astype(np.float32))
    clusters, _ = Clusters.fit(Space.fit(rows, rng), rows, 12, 4, rng)
    blocks = clusters.blocks(DenseRows(np.linspace([-2, -1], [2, 1.5], 4000, dtype=np.float32)))
    shares = np.zeros((4000, 12))
    np.put_along_axis(shares, blocks.nearest, blocks.scales * clusters.radii[blocks.nearest], 1)
    assert_allclose(np.linalg.norm(shares, axis=1), 1, rtol=1e-5)
    assert len(np.unique(blocks.nearest)) > 6 and abs(np.diff(shares, axis=0)).max() < 0.02


@pytest.mark.parametrize("width", [100, 600])
def test_a_wide_space_keeps_the_distances_of_low_rank_rows(width):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(200, 10)) @ rng.normal(size=(10, width)) + 3).astype(np.float32)
    points = Space.fit(DenseRows(matrix), rng).points(DenseRows(matrix))
    assert points.shape[1] < 64
    expected = distances(matrix, matrix) / matrix.var(axis=0).sum()
    assert_allclose(distances(points, points), expected, atol=1e-3)


def test_the_full_metric_is_a_power_of_the_blended_moments():
    slopes = np.random.default_rng(0).normal(size=(50, 4)) @ np.tril(np.ones((4, 4)))
    moments = slopes.T @ slopes
    matrix = metric_factor(moments, "full").astype(float)
    values, vectors = np.linalg.eigh(matrix @ matrix.T)
    blend = (moments + np.diag(np.diag(moments))) / np.trace(moments)
    assert_allclose((vectors * values ** (0.5 / POWER)) @ vectors.T, blend, atol=1e-5)


@pytest.mark.parametrize("lam", [0.1, 1.0, 10.0])
def test_the_papers_map_has_the_papers_kernel(lam):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(40, 6)) * (rng.random((40, 6)) < 0.4)
    rows = DenseRows(matrix).to_sparse()
    step = PaperBlocks.fit(rows, 4, lam, rng)

    mapped = step.apply(rows)

    owners = distances(matrix, step.centres.T).argmin(axis=1)
    expected = (1 / lam + (owners[:, None] == owners)) * (matrix @ matrix.T + 1)
    assert_allclose(mapped.to_array(float) @ mapped.to_array(float).T, expected)
    assert len(mapped.values) == 2 * (len(rows.values) + 40)

"""What the default model and the Clustered SVM both promise, and the latter's particulars."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.base.errors import CsvmError, CsvmWarning
from csvm.features.columns import Columns
from csvm.features.scaling.dense import DenseScaling
from csvm.rows import SparseRows
from tests.support import blobs, fitted, raw

TRAINING = 2500


@pytest.fixture(scope="module", params=[{}, {"clusters": "auto"}], ids=["default", "clustered"])
def mode(request):
    return request.param


def narrow():
    return blobs(2 * TRAINING, 6, classes=3, noise=0.7)


def text():
    """Each class prefers its own words, out of more than there are rows."""
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 4, 2 * TRAINING)
    matrix = np.zeros((len(labels), 3000))
    for _ in range(25):
        words = rng.zipf(1.3, len(labels)) % 1000 * 3
        words += np.where(
            rng.random(len(labels)) < 0.4, labels - 1, rng.integers(3, size=len(labels))
        )
        matrix[np.arange(len(labels)), words] = rng.uniform(0.25, 2, len(labels))
    return matrix, labels.astype(float)


def accuracy(matrix, labels, order=slice(None), **options):
    model = fitted(matrix[:TRAINING][order], labels[:TRAINING][order], **options)
    return np.mean(model.predict(raw(matrix[TRAINING:])) == labels[TRAINING:])


def with_first(change):
    return lambda matrix: np.column_stack([change(matrix[:, 0]), matrix[:, 1:]])


def with_outliers(matrix):
    return matrix * np.where(np.arange(len(matrix)) % 1000 == 7, 1e6, 1)[:, None]


UPSETS = {
    "huge": with_first(lambda column: column * 1e12),
    "tiny": with_first(lambda column: column * 1e-12),
    "shifted": with_first(lambda column: column + 1e9),
    "duplicated": lambda matrix: np.column_stack([matrix, matrix[:, 0]]),
    "constant": lambda matrix: np.column_stack([matrix, np.full(len(matrix), 7e5)]),
    "outliers": with_outliers,
    "heavy tails": lambda matrix: np.expm1(3 * matrix),
}


@pytest.fixture(scope="module", params=[narrow, text])
def usual(request, mode):
    matrix, labels = request.param()
    return matrix, labels, accuracy(matrix, labels, **mode)


@pytest.mark.parametrize("upset", UPSETS)
def test_accuracy_survives_awkward_features(mode, usual, upset):
    matrix, labels, expected = usual
    assert expected > 0.85
    assert accuracy(UPSETS[upset](matrix), labels, **mode) > expected - 0.01


def test_accuracy_survives_rows_sorted_by_class(mode, usual):
    matrix, labels, expected = usual
    assert accuracy(matrix, labels, np.argsort(labels[:TRAINING]), **mode) > expected - 0.01


def test_text_stays_sparse_and_has_no_clusters():
    matrix, labels = text()
    model = fitted(matrix[:TRAINING], labels[:TRAINING], clusters="auto")
    assert isinstance(model.steps[0].apply(raw(matrix[:5])), SparseRows)
    assert model.machine.clusters is None
    assert len(fitted(matrix[:500], labels[:500], clusters=5).machine.clusters) == 5


def test_the_metric_finds_the_two_features_that_matter(mode):
    matrix = np.random.default_rng(0).random((2 * TRAINING, 8))
    labels = (matrix[:, :2] * 3).astype(int).sum(axis=1) % 2.0
    assert accuracy(matrix, labels, **mode) > 0.9 > 0.8 > accuracy(matrix, labels, distance="plain")


def test_noisy_linear_data_is_not_overfitted(mode):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2 * TRAINING, 10))
    labels = np.sign(matrix.sum(axis=1) + 2.5 * rng.normal(size=len(matrix)))
    best = np.mean(np.sign(matrix.sum(axis=1))[TRAINING:] == labels[TRAINING:])
    assert accuracy(matrix, labels, **mode) > best - 0.015 > accuracy(matrix, labels, lam=10.0)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_regression_follows_the_targets_units(mode, factor):
    matrix = np.random.default_rng(0).normal(size=(1500, 3))
    targets = np.sin(2 * matrix[:, 0]) + matrix[:, 1] * matrix[:, 2] + 50
    model = fitted(matrix[:1000], factor * targets[:1000], svm_type=3, **mode)
    errors = model.predict(raw(matrix[1000:])) / factor - targets[1000:]
    assert np.mean(errors**2) < 0.08 * targets.var()


def test_regression_survives_a_few_wild_rows(mode):
    """On average over data sets, since on each one chance alone moves R^2 by up to a point."""
    losses = np.zeros((5, 2))
    for seed, loss in enumerate(losses):
        matrix = np.random.default_rng(seed).normal(size=(3000, 4))
        targets = np.sin(2 * matrix[:, 0]) + matrix[:, 1] * matrix[:, 2]
        for column, factor in enumerate((1, 1e6)):
            rows = matrix[:1500] * np.where(np.arange(1500) % 300, 1, factor)[:, None]
            said = fitted(rows, targets[:1500], svm_type=3, **mode).predict(raw(matrix[1500:]))
            loss[column] = np.mean((said - targets[1500:]) ** 2) / targets.var()
    clean, upset = losses.mean(axis=0)
    assert upset < clean + 0.005


def test_regression_keeps_a_heavy_tail_that_the_target_follows(mode):
    matrix = np.exp(1.2 * np.random.default_rng(0).normal(size=(3000, 3)))
    targets = matrix @ [1, -2, 0.5]
    errors = fitted(matrix[:2000], targets[:2000], svm_type=3, **mode).predict(raw(matrix[2000:]))
    assert np.mean((errors - targets[2000:]) ** 2) < 0.05 * targets[2000:].var()


def test_dense_and_sparse_input_give_one_model(mode):
    matrix, labels = blobs(600)
    matrix[abs(matrix) < 0.5] = 0
    dense, sparse = (fitted(matrix, labels, sparse=form, **mode) for form in (False, True))
    assert_array_equal(dense.scores(raw(matrix, False)), sparse.scores(raw(matrix)))


def test_weights_equal_repeated_rows_in_any_order(mode):
    matrix, labels = blobs(200, classes=2)
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=200)
    repeated = rng.permutation(np.repeat(np.arange(200), weights))
    weighted = fitted(matrix, 2 * labels - 3, weights=weights.astype(float), **mode)
    expected = fitted(matrix[repeated], 2 * labels[repeated] - 3, **mode)
    assert_allclose(weighted.scores(raw(matrix)), expected.scores(raw(matrix)))


def test_a_class_weight_follows_its_label(mode):
    matrix, labels = blobs(600, 2, classes=3, noise=1.5)
    claimed = [
        np.sum(fitted(matrix, labels, class_weight={2.0: weight}, **mode).predict(raw(matrix)) == 2)
        for weight in (0.1, 1, 10)
    ]
    assert claimed[0] + 50 < claimed[1] < claimed[2] - 50


@pytest.mark.parametrize("options", [{}, {"clusters": 50}, {"paper": True}, {"probability": 1}])
@pytest.mark.parametrize(
    ("matrix", "labels", "expected"),
    [
        ([[1, 2], [3, 1]], [1, 2], [1, 2]),
        ([[1, 2]] * 30 + [[3, 1]] * 30, [5] * 30 + [7] * 30, [5] * 30 + [7] * 30),
        ([[1, 2]] * 60, [1] * 50 + [2] * 10, [1] * 60),
        ([[0, 0]] * 60, [1] * 10 + [2] * 50, [2] * 60),
    ],
    ids=["two rows", "two distinct rows", "identical rows", "no features"],
)
def test_degenerate_data(matrix, labels, expected, options):
    model = fitted(np.array(matrix), labels, **options)
    model.check()
    assert model.predict(raw(matrix)).tolist() == expected


def test_one_row(mode):
    with pytest.warns(CsvmWarning, match="one class"):
        assert fitted(np.ones((1, 2)), [4], **mode).predict(raw([[5, 5]])) == 4
    assert fitted(np.ones((1, 2)), [2.5], svm_type=3, **mode).predict(
        raw([[5, 5]])
    ) == pytest.approx(2.5)


def test_values_near_the_largest_double(mode):
    matrix, labels = blobs(300)
    matrix *= 1.7e308 / abs(matrix).max()
    assert np.mean(fitted(matrix, labels, **mode).predict(raw(matrix)) == labels) > 0.9


def test_one_row_in_a_thousand(mode):
    rng = np.random.default_rng(0)
    labels = (np.arange(40_000) % 1000 == 0).astype(float)
    matrix = rng.normal(size=(40_000, 4)) + 4 * labels[:, None]
    said = fitted(matrix[:20_000], labels[:20_000], **mode).predict(raw(matrix[20_000:]))
    assert np.sum(said != labels[20_000:]) <= 3


def test_a_thousand_classes(mode):
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 1000
    matrix = rng.normal(size=(1000, 7))[labels] + 0.05 * rng.normal(size=(6000, 7))
    said = fitted(matrix[:5000], labels[:5000], **mode).predict(raw(matrix[5000:]))
    assert np.mean(said == labels[5000:]) > 0.9


def test_a_regression_file_is_refused_by_a_classifier():
    matrix = np.random.default_rng(0).normal(size=(1500, 2))
    for labels in (matrix[:, 0], np.arange(1500), np.full(1500, 2.0**31)):
        with pytest.raises(CsvmError, match="-s 3"):
            fitted(matrix, labels)


def test_stopping_short_is_reported():
    matrix, labels = blobs(100)
    with pytest.warns(CsvmWarning, match=r"short of the tolerance\. Lower -c"):
        fitted(matrix, labels, tol=1e-30, loss="hinge", C=1000.0)


def test_too_many_clusters_are_refused_before_the_pilot(monkeypatch):
    monkeypatch.setattr("csvm.base.memory.available_memory", lambda: 10**8)
    monkeypatch.delattr("csvm.learn.clustered.machine.Pilot")
    matrix = np.random.default_rng(0).normal(size=(2000, 30))
    with pytest.raises(CsvmError, match=r"0\.256 GB.*Lower -k"):
        fitted(matrix, np.arange(2000) % 1000, clusters=10**6)


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (-1, 1), (1, 0), (1e9, 1e9 + 1)])
def test_a_rare_value_outside_the_sample_counts_however_it_is_coded(usual, rare):
    rows = raw(np.where(np.arange(5000) == 4999, rare, usual)[:, None])
    scaled = DenseScaling.fit(rows, np.arange(5000), Columns.fit(rows), False).apply(rows).values
    assert abs(scaled[-1, 0] - scaled[0, 0]) == pytest.approx(2)


def test_a_wild_target_is_reported_unless_it_has_no_weight(mode, recwarn):
    matrix = np.random.default_rng(0).normal(size=(300, 2))
    targets = np.r_[-1e6, matrix[1:, 0]]
    fitted(matrix, targets, weights=np.r_[0, np.ones(299)], svm_type=3, **mode)
    assert not recwarn
    with pytest.warns(CsvmWarning, match=r"target -1e\+06 is far beyond"):
        fitted(matrix, targets, svm_type=3, **mode)


def explained(matrix, targets, wildness=1, **mode):
    """The test rows' R^2, when five training rows are multiplied by `wildness`."""
    factors = np.where(np.arange(1500) < 5, wildness, 1)[:, None]
    model = fitted(factors * matrix[:1500], targets[:1500], svm_type=3, **mode)
    return 1 - np.mean((model.predict(raw(matrix[1500:])) - targets[1500:]) ** 2) / targets.var()


def test_sparse_regression_survives_wild_rows(mode):
    rng = np.random.default_rng(0)
    matrix = rng.random((2500, 600)) * (rng.random((2500, 600)) < 0.012)
    matrix[:, :3] = rng.random((2500, 3)) * (rng.random((2500, 3)) < 0.5)
    targets = matrix @ np.r_[1, -1, 0, 0.1 * rng.normal(size=597)]
    assert (
        explained(matrix, targets, 1e6, **mode) > explained(matrix, targets, **mode) - 0.01 > 0.95
    )


@pytest.mark.parametrize(
    "mode", [{}, {"clusters": "auto"}, {"paper": True}, {"map": "fourier", "components": 200}]
)
def test_a_few_wild_targets_do_not_spoil_a_regression(mode):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(4000, 3))
    targets = matrix[:, 0] + np.sin(matrix[:, 1]) + 0.1 * rng.normal(size=4000)

    def explained_after(seen):
        said = fitted(matrix[:3000], seen, svm_type=3, **mode).predict(raw(matrix[3000:]))
        return 1 - np.mean((said - targets[3000:]) ** 2) / targets.var()

    with pytest.warns(CsvmWarning, match="and 4 more"):
        spoiled = explained_after(targets[:3000] * np.where(np.arange(3000) < 5, 1e6, 1))
    assert spoiled > explained_after(targets[:3000]) - 0.01 > 0.9


def test_rows_that_a_plane_divides_get_no_clusters():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30_000, 100))
    labels = matrix.sum(axis=1) + 3 * rng.normal(size=len(matrix)) > 0
    assert fitted(matrix, labels, sparse=False, clusters="auto").machine.clusters is None

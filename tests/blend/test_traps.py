"""Ordinary shapes of data on which a model can fail without a word.

Each generator gives rows and targets, and the later rows are the test.
"""

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from tests.support import blobs, fitted, raw

pytestmark = pytest.mark.filterwarnings("error")


def accuracy(matrix, labels, training, **options):
    model = fitted(matrix[:training], labels[:training], **options)
    return np.mean(model.predict(raw(matrix[training:])) == labels[training:])


def explained(matrix, targets, training):
    model = fitted(matrix[:training], targets[:training], svm_type=3)
    return r2_score(targets[training:], model.predict(raw(matrix[training:])))


def auc(matrix, positive, training, **options):
    model = fitted(matrix[:training], 2.0 * positive[:training] - 1, **options)
    return roc_auc_score(positive[training:], model.scores(raw(matrix[training:]))[:, 0])


def one_hot(levels, count):
    return levels[:, None] == np.arange(count)


def curved(rng, rows):
    matrix = rng.normal(size=(rows, 5))
    signal = np.sin(2 * matrix[:, 0]) + matrix[:, 1] * matrix[:, 2] + matrix[:, 3]
    return matrix, signal + 0.4 * rng.normal(size=rows)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def clean():
    """Classes that need every feature, and the accuracy on them."""
    matrix, labels = blobs(4000, 10, classes=8, noise=1.1)
    score = accuracy(matrix, labels, 2000)
    assert score > 0.85
    return matrix, labels, score


@pytest.mark.parametrize("codes", [[-999], [99999], [97, 98, 99]])
def test_a_missing_value_code(clean, rng, codes):
    matrix, labels, _ = clean
    missing = rng.random(matrix.shape) < 0.03
    imputed = accuracy(np.where(missing, np.median(matrix, axis=0), matrix), labels, 2000)
    coded = np.where(missing, rng.choice(codes, matrix.shape), matrix)
    assert accuracy(coded, labels, 2000) > imputed - 0.015


@pytest.mark.parametrize("levels", [60, 600])
def test_numbers_beside_a_one_hot_field(rng, levels):
    numbers = rng.normal(size=(5000, 4))
    matrix = np.hstack(
        [numbers * [1, 50, 0.01, 1], one_hot(rng.integers(levels, size=5000), levels)]
    )
    assert accuracy(matrix, np.square(numbers[:, :3]).sum(axis=1) > 2.4, 3000) > 0.96


def test_a_one_hot_field_that_matters_beside_numbers(rng):
    numbers, levels = rng.normal(size=(7000, 3)), rng.integers(300, size=7000)
    targets = np.sin(2 * numbers[:, 0]) + numbers[:, 1] ** 2 + rng.normal(size=300)[levels]
    assert explained(np.hstack([numbers, one_hot(levels, 300)]), targets, 5000) > 0.93


@pytest.mark.parametrize("levels", [100, 1500])
def test_an_uninformative_id_column(rng, levels):
    matrix, targets = curved(rng, 4000)
    ids = one_hot(rng.integers(levels, size=4000), levels)
    assert (
        explained(np.hstack([matrix, ids]), targets, 2500)
        > explained(matrix, targets, 2500) - 0.025
    )


def test_one_long_row(clean):
    matrix, labels, score = clean
    extra = np.zeros((len(matrix), 3000))
    extra[17] = 1
    assert accuracy(np.hstack([matrix, extra]), labels, 2000) > score - 0.01


@pytest.mark.parametrize(("count", "classes"), [(13, 2), (45, 4)])
def test_a_column_of_codes(rng, count, classes):
    codes = rng.integers(count, size=2500)
    assert accuracy(100 + codes[:, None], rng.integers(classes, size=count)[codes], 1500) > 0.995


@pytest.mark.parametrize("count", [7, 31])
def test_a_value_for_each_code(rng, count):
    codes = rng.integers(count, size=2500)
    targets = rng.normal(size=count)[codes] + 0.03 * rng.normal(size=2500)
    assert explained(1 + codes[:, None], targets, 1500) > 0.99


@pytest.mark.parametrize("width", [2, 4, 5])
def test_parity(rng, width):
    bits = rng.integers(2, size=(1200, width))
    assert accuracy(bits, bits.sum(axis=1) % 2, 900) == 1


def test_a_spiral(rng):
    along, arms = rng.uniform(0.1, 1, 3000), rng.integers(3, size=3000)
    angles = 2 * np.pi * (2.5 * along + arms / 3)
    matrix = along[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert accuracy(matrix + 0.01 * rng.normal(size=(3000, 2)), arms, 1800) > 0.99


def test_a_rare_island_among_noise_features(rng):
    matrix = rng.uniform(-1, 1, (6000, 14))
    assert auc(matrix, np.hypot(matrix[:, 3] - 0.2, matrix[:, 8] + 0.1) < 0.18, 3000) > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_a_dozen_positives_with_a_linear_signal(seed):
    rng = np.random.default_rng(seed)
    positive = np.r_[np.arange(1500) < 12, np.arange(2000) < 500]
    matrix = rng.normal(size=(3500, 8)) + 0.9 * positive[:, None]
    linear = auc(matrix, positive, 1500, liblinear=True, bias=1.0)
    assert auc(matrix, positive, 1500) > linear - 0.03 > 0.85


@pytest.mark.parametrize(("times", "jitter"), [(4, 0.003), (8, 0.02)])
def test_jittered_copies_with_noisy_labels(rng, times, jitter):
    matrix = rng.normal(size=(3500, 6))
    labels = (matrix[:, 0] + matrix[:, 1] ** 2 > 1) ^ (rng.random(3500) < 0.2)
    owners = np.r_[np.arange(500).repeat(times), 500:3500]
    copied = matrix[owners] + jitter * rng.normal(size=(len(owners), 6))
    nearest = KNeighborsClassifier(1).fit(matrix[:500], labels[:500])
    memorised, best = nearest.score(matrix[500:], labels[500:]), 0.8
    assert accuracy(copied, labels[owners], 500 * times) > memorised + (best - memorised) / 3


def test_a_checkerboard_with_a_third_of_its_labels_flipped(rng):
    matrix = rng.uniform(-1, 1, (5000, 2))
    flipped = (rng.random(5000) < 1 / 3) & (np.arange(5000) < 3000)
    assert accuracy(matrix, (matrix.prod(axis=1) > 0) ^ flipped, 3000) > 0.92


@pytest.mark.parametrize("counter", [np.arange(4000), 1.7e9 + 3600 * np.arange(4000)])
def test_a_row_counter_among_classes(clean, counter):
    matrix, labels, score = clean
    assert accuracy(np.column_stack([counter, matrix]), labels, 2000) > score - 0.015


def test_a_row_counter_in_a_regression(rng):
    matrix, targets = curved(rng, 3000)
    counted = np.column_stack([matrix, np.arange(3000)])
    assert explained(counted, targets, 1500) > explained(matrix, targets, 1500) - 0.015


@pytest.mark.parametrize("step", [1, -0.001])
def test_a_line_goes_on_past_the_training_range(rng, step):
    matrix = np.column_stack([2000 + step * np.arange(1200), rng.normal(size=(1200, 2))])
    targets = 0.05 * np.arange(1200) + matrix[:, 1] + 0.2 * rng.normal(size=1200)
    assert explained(matrix, targets, 800) > 0.99


@pytest.mark.parametrize("factor", [300, 1e6])
def test_rare_large_targets_that_can_be_predicted(rng, factor):
    matrix = rng.random((8000, 4))
    targets = (1 + matrix[:, 1]) * np.where(matrix[:, 0] > 0.992, factor, 1)
    assert explained(matrix, targets, 4000) > 0.75


@pytest.mark.parametrize(
    ("rows", "sizes", "strength"),
    [
        (3000, [8, 20, 50, 200], 0.5),
        (6000, [5, 10, 30, 30, 100, 1000], 0.4),
        (28_000, [30] * 6, 0.3),
    ],
)
def test_click_logs_with_a_linear_truth(rng, rows, sizes, strength):
    fields = [rng.zipf(1.2, rows + 8000) % size for size in sizes]
    matrix = np.hstack([one_hot(field, size) for field, size in zip(fields, sizes, strict=True)])
    logits = sum(
        strength * rng.normal(size=s)[field] for field, s in zip(fields, sizes, strict=True)
    )
    chances = 1 / (1 + np.exp(logits.mean() - logits + 0.8))
    clicks, later = rng.random(rows) < chances[:rows], raw(matrix[rows:])

    def expected_accuracy(**options):
        said = fitted(matrix[:rows], clicks, **options).predict(later)
        return np.mean(np.where(said == 1, chances[rows:], 1 - chances[rows:]))

    linear = max(expected_accuracy(clusters=1), expected_accuracy(liblinear=True, bias=1.0))
    assert expected_accuracy() > max(linear - 0.005, 1 - chances[rows:].mean())


@pytest.mark.parametrize("levels", [None, 5])
def test_small_numbers_beside_words(levels):
    rng = np.random.default_rng(0)
    words = np.zeros((3000, 3000))
    for row, length in zip(words, rng.integers(10, 120, len(words)), strict=True):
        np.add.at(row, rng.zipf(1.1, length) % 3000, 1)
    numbers = rng.integers(1, levels + 1, (3000, 2)) if levels else rng.random((3000, 2))
    above = numbers > numbers.mean() + 0.1
    assert accuracy(np.hstack([words, numbers]), 1.0 * (above[:, 0] ^ above[:, 1]), 2000) > 0.95


def test_a_line_through_a_pareto_tail():
    rng = np.random.default_rng(1)
    matrix = np.column_stack([rng.pareto(1.5, 6000), rng.normal(size=6000)])
    assert explained(matrix, matrix @ [2, 1] + 0.1 * rng.normal(size=6000), 2000) > 0.97


def test_rows_of_little_weight_do_not_tilt_a_trend():
    steps = np.r_[np.arange(300.0), np.arange(300.0) + 0.5][:, None]
    targets, weights = steps[:, 0] * np.repeat([2, -2], 300), np.repeat([1, 1e-4], 300)
    model = fitted(steps, targets, weights=weights, svm_type=3)
    assert model.predict(raw([[1000.0]])) == pytest.approx(2000, rel=0.02)


def ranking(matrix, labels, training, **options):
    model = fitted(matrix[:training], labels[:training], **options)
    area = roc_auc_score(labels[training:], model.scores(raw(matrix[training:]))[:, 0])
    return area if model.labels[0] else 1 - area


def test_a_handful_of_positives_rank_as_well_as_by_a_line():
    losses = []
    for seed in range(5):
        labels = 1.0 * np.r_[np.arange(2000) < 8, np.arange(2000) < 500]
        matrix = np.random.default_rng(seed).normal(size=(4000, 8)) + 0.8 * labels[:, None]
        losses.append(ranking(matrix, labels, 2000, clusters=1) - ranking(matrix, labels, 2000))
    assert np.mean(losses) < 0.015


def test_a_handful_of_positives_still_show_an_island():
    labels = 1.0 * np.r_[np.arange(2000) < 20, np.arange(2000) < 500]
    matrix = np.random.default_rng(0).normal(size=(4000, 3))
    matrix[labels == 1] *= 0.1
    assert ranking(matrix, labels, 2000) > 0.95

"""What a sample lacks, what blocks cannot do, and a machine with little free."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from csvm import ClusteredSVC, CsvmError
from csvm.base.errors import CsvmWarning
from csvm.learn.large import bound, intake
from csvm.learn.large.validation import out_of_fold
from csvm.learn.modes import check_options
from csvm.learn.options import Options
from tests.large.support import streamed, taken
from tests.support import blobs, raw

ROWS = 6000


@pytest.fixture
def unsampled(blocks):
    """Rows, their classes, and a row that the sample lacks."""
    X, y = blobs(ROWS)
    with taken(X, y) as found:
        return X, y, np.setdiff1d(np.arange(ROWS), found.sample.lines)[-1]


@pytest.fixture
def little_free(monkeypatch):
    monkeypatch.setattr(bound, "available_memory", lambda: 260 << 20)


def test_a_wild_target_is_warned_of_once(unsampled):
    X, _, row = unsampled
    y, options = X[:, 0].copy(), {"svm_type": 3, "clusters": 2}
    y[row] = 1e12
    with pytest.warns(CsvmWarning, match=r"the target 1e\+12 is far beyond"):
        streamed(X, y, **options)
    with pytest.warns(CsvmWarning) as said, taken(X, y, folds=3, **options) as found:
        list(out_of_fold(found, found.options, ()))
    assert len(said) == 1


@pytest.mark.parametrize(
    "options", [{}, {"clusters": 3}, {"liblinear": True, "scale": True, "bias": 1}], ids=str
)
def test_a_column_beside_dense_ones_is_learned(blocks, options):
    X = np.random.default_rng(0).normal(size=(ROWS, 4))
    y, X[:, 3] = (X[:, 0] > 0.5).astype(float), 0
    with taken(X, y) as found:
        rows = np.setdiff1d(np.arange(ROWS), found.sample.lines)[-60:]
    X[rows, 3], y[rows] = 5000, 1
    assert streamed(X, y, **options).predict(raw(X[rows])).mean() > 0.7


def test_classes_keep_their_order_and_rare_ones_their_share(blocks):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.r_[np.arange(2400) % 40 + 1, np.zeros(9600)])
    with taken(rng.normal(size=(len(y), 2)), y, svm_type=0) as found:
        assert found.problem.labels.tolist() == list(dict.fromkeys(y))
        assert np.mean(found.problem.targets > 0) == pytest.approx(0.2, abs=0.04)


def test_a_refusal_quotes_the_value_before_scaling(unsampled):
    X, y, row = unsampled
    X = abs(X)
    X[row, 1] = -7
    with pytest.raises(CsvmError, match=f"{row}: feature 2 is -7,"):
        streamed(X, y, kernel="chi2", scale=True)


def test_a_value_that_overflows_the_kernel_is_refused(unsampled):
    X, y, row = unsampled
    X[row, 1] = 1e200
    with pytest.raises(CsvmError, match="the kernel's values overflow"):
        streamed(X, y, kernel="rbf", clusters=4)


def test_a_quantity_is_not_said_to_have_the_samples_rows(blocks, monkeypatch):
    monkeypatch.setattr(bound.Bound, "held_bytes", -1)
    X = blobs(ROWS)[0]
    with pytest.raises(CsvmError, match=r"\d+ distinct labels look like a regression"):
        streamed(X, np.rint(10 * X[:, 0] / X[:, 0].std()))


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_each_of_few_groups_is_held_out_alone(blocks, count):
    groups = np.arange(ROWS) % count
    X = np.random.default_rng(0).normal(size=(ROWS, 1))
    with taken(X, groups**2, None, groups, liblinear=True, svm_type=11, bias=1, folds=5) as found:
        parts = list(out_of_fold(found, found.options, ()))
    predicted = np.concatenate([held_out.values for _, held_out, _ in parts])
    for group in range(count):
        others = np.mean(groups[groups != group] ** 2)
        assert predicted[groups == group].mean() == pytest.approx(others, abs=0.11)


def test_the_automatic_map_is_one_that_takes_blocks(unsampled):
    X, y, _ = unsampled
    assert "--map nystroem" in streamed(X[:5000], y[:5000], map="auto").origin.options


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"svm_type": 1}, "Use -s 0 with -k auto"),
        ({"svm_type": 4}, "Use -s 3 with -k auto"),
        ({"svm_type": 2}, "Use fewer rows"),
    ],
)
def test_the_way_out_is_not_itself_refused(blocks, options, way_out):
    with pytest.raises(CsvmError, match=way_out):
        streamed(*blobs(ROWS), **options)


def test_clusters_for_a_nu_svm_are_refused_before_any_row():
    with pytest.raises(CsvmError, match="-k goes with -s 0 and -s 3"):
        check_options(Options(svm_type=1, clusters=4))


def test_one_class_under_a_map(monkeypatch):
    monkeypatch.setattr(intake, "_need_in_memory", lambda *_: np.inf)
    X = abs(blobs(500)[0])
    with pytest.warns(CsvmWarning, match="only one class"):
        model = ClusteredSVC(kernel="chi2", memory="1G").fit(X, np.ones(500))
    assert_array_equal(model.predict(X[:3]), 1)


def test_landmarks_are_no_more_than_the_rows():
    X, y = blobs(200)
    scores = [
        ClusteredSVC(map="nystroem", components=5000, memory=size).fit(X, y).decision_function(X)
        for size in (None, "200M")
    ]
    assert_array_equal(*scores)


@pytest.mark.parametrize("rows", [ROWS, 400_000])
def test_the_kernel_cache_shrinks_to_what_is_free(little_free, rows):
    X, y = blobs(rows)
    options = Options(kernel="rbf", clusters="auto")
    with intake.taken_in_memory(raw(X), y.astype(float), options, None, None) as found:
        assert found.options.memory == "256M"
        assert bool(found.problem.whole) == (rows > ROWS)


def test_what_blocks_cannot_help_is_tried_in_memory(little_free):
    X, y = blobs(ROWS)
    options = Options(map="nystroem", components=2500)
    with intake.taken_in_memory(raw(X), y.astype(float), options, None, None) as found:
        assert found.options == options and not found.problem.whole

"""Thresholds and intervals, which are fitted to held-out scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from csvm import ClusteredSVC, ClusteredSVR, CsvmError, load_model
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.problem import HeldOutScores
from csvm.learn.selection.conformal import fit_intervals
from csvm.learn.selection.threshold import best_threshold
from tests.support import fitted, raw, write_rows

MODES = [{}, {"kernel": "rbf"}, {"liblinear": True}, {"clusters": 2}]
ORACLES = {"f1": metrics.f1_score, "balanced-accuracy": metrics.balanced_accuracy_score}


def rare(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, (X[:, 0] + rng.normal(size=rows) > 1.8).astype(int)


def uneven(rows, seed=0):
    """The noise follows a feature that the mean ignores, and is skewed."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, 10 * X[:, 0] + (0.1 + X[:, 1] ** 2) * (rng.exponential(size=rows) - 1)


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("flipped", [0, 1])
def test_no_cut_beats_the_chosen_one_on_the_held_out_rows(metric, flipped):
    X, y = rare(150)
    y, weights = y ^ flipped, np.arange(150.0) % 4
    model = fitted(X, y, liblinear=True, svm_type=0)
    scores = model.scores(raw(X)).round(1)  # With ties.
    evidence = HeldOutScores(pose(raw(X), 1.0 * y, Options(), weights), scores)
    chances = model.probabilities(scores)[:, model.labels.argmax()]
    cuts = [best_threshold(model, evidence, metric), *np.unique(chances)]
    found = [ORACLES[metric](y, chances >= cut, sample_weight=weights) for cut in cuts]
    assert found[0] == pytest.approx(max(found))


@pytest.mark.parametrize(
    "mode", [*MODES, {"kernel": "rbf", "probability": True}, {"tune": True}], ids=str
)
def test_a_chosen_threshold_is_stored_and_finds_a_rare_class(mode, tmp_path):
    (X, y), (new, truth) = rare(600), rare(3000, 1)
    ClusteredSVC(threshold="balanced-accuracy", **mode).fit(X, y).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    said, chances = model.predict(new), model.predict_proba(new)[:, 1]
    assert_array_equal(said, chances >= model.threshold_)
    assert_array_equal(model.predict(new, threshold=0.4), chances >= 0.4)
    score = ORACLES["balanced-accuracy"]
    assert score(truth, said) > score(truth, chances >= 0.5) + 0.05


def test_the_commands_cut_alike_with_and_without_probabilities(csvm, tmp_path):
    write_rows(tmp_path / "rows", *rare(300))
    assert (
        "predicts 1 from a probability of 0.2" in csvm("train", "--threshold", 0.2, "rows").stdout
    )
    for cut, flags in ((0.2, []), (0.05, ["--threshold", 0.05])):
        csvm("predict", *flags, "rows", "rows.model", "plain")
        csvm("predict", *flags, "-b", 1, "rows", "rows.model", "out")
        said, _, chances = np.loadtxt(tmp_path / "out", skiprows=1).T
        assert_array_equal(said, chances >= cut)
        assert_array_equal(said, np.loadtxt(tmp_path / "plain"))
    refusal = csvm("train", "-t", 2, "--threshold", "f1", "--text-model", "rows", status=1)
    assert "cannot hold a threshold" in refusal.stderr


def test_what_cannot_be_done_is_refused():
    X, y = rare(60)
    for cause, attempt in {
        "rows have 3": lambda: ClusteredSVC(threshold=0.3).fit(X, np.arange(60) % 3),
        "regression has none": lambda: ClusteredSVR(threshold=0.3).fit(X, y),
        "below 1": lambda: ClusteredSVC(threshold=30).fit(X, y),
        "model has none": lambda: ClusteredSVC().fit(X, y).predict(X, threshold=0.3),
        "no intervals": lambda: ClusteredSVR().fit(X, y).predict_interval(X),
        "at most 0.96": lambda: ClusteredSVR(probability=True).fit(X, y).predict_interval(X, 0.99),
    }.items():
        with pytest.raises(CsvmError, match=cause):
            attempt()


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_intervals_cover_quiet_and_noisy_rows_alike(mode):
    (X, y), (new, truth) = uneven(2000), uneven(10_000, 1)
    more = {"bias": 1} if "liblinear" in mode else {}
    model = ClusteredSVR(probability=True, **mode, **more).fit(X, y)
    low, high = model.predict_interval(new, 0.9).T
    tails = np.mean([truth < low, truth > high], axis=1)
    assert_allclose(tails, 0.05, atol=0.028)  # Four standard errors, for 1,000 residuals.
    assert 0.87 < 1 - tails.sum() < 0.94
    fifths = np.array_split(new[:, 1].argsort(), 5)
    assert min(((low <= truth) & (truth <= high))[part].mean() for part in fifths) > 0.82
    assert (high - low)[fifths[-1]].mean() > 3 * (high - low)[fifths[0]].mean()


def test_a_weak_models_intervals_reach_the_extreme_targets():
    X, noise = np.split(np.random.default_rng(0).normal(size=(24_000, 2)), 2, axis=1)
    y = (X + noise).ravel()
    model = ClusteredSVR(probability=True, liblinear=True).fit(X[:4000], y[:4000])
    low, high = model.predict_interval(X[4000:]).T
    inside = ((low <= y[4000:]) & (y[4000:] <= high))[y[4000:].argsort()]
    assert inside.mean() < 0.94 and inside.reshape(5, -1).mean(axis=1).min() > 0.83


def test_an_absurd_target_or_weight_makes_no_absurd_interval():
    X, y = uneven(80)
    model = ClusteredSVR(probability=True, kernel="rbf")
    assert np.diff(model.fit(X, np.r_[1e200, y[1:]]).predict_interval(X)).max() < 100
    with pytest.raises(CsvmError, match="no intervals"):  # In effect, there is one row.
        model.fit(X, y, np.r_[1e30, np.ones(79)]).predict_interval(X)


def test_few_residuals_still_cover_on_average():
    """Scales that had seen their own residuals would cover too little."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(60):
        X, noise = rng.random((600, 8)), rng.normal(size=600)
        problem = pose(raw(X[:99]), 1000 * X[:99, 0] + noise[:99], Options(svm_type=3))
        intervals = fit_intervals(HeldOutScores(problem, 1000 * X[:99, :1]), 0, True)
        low, high = intervals.around(raw(X[99:]), means := 1000 * X[99:, 0], 0.8).T - means
        shares.append(np.mean((low <= noise[99:]) & (noise[99:] <= high)))
    assert 0.785 < np.mean(shares) < 0.85


@pytest.mark.parametrize("unit, offset", [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_written_intervals_follow_the_targets_units(csvm, tmp_path, unit, offset):
    (X, y), (new, truth) = uneven(500), uneven(1000, 1)
    model = ClusteredSVR(probability=True).fit(X, y * unit + offset)
    model.save(tmp_path / "model")
    write_rows(tmp_path / "rows", new, truth := truth * unit + offset)
    printed = csvm("predict", "--interval", 0.9, "rows", "model", "out").stdout
    _, low, high = np.loadtxt(tmp_path / "out").T
    assert_allclose(high - low, np.diff(model.predict_interval(new)).ravel(), rtol=1e-4)
    inside = np.sum((low <= truth) & (truth <= high))
    assert f"({inside}/1000)" in printed and 850 < inside < 960

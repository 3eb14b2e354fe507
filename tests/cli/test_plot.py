import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

from csvm import ClusteredSVC, ClusteredSVR, CsvmError
from csvm.cli.plotting.draw_model import draw_model
from csvm.cli.plotting.draw_trials import best_of, draw_trials, read_trials
from csvm.cli.plotting.views import view_of
from csvm.files.data import read_table
from tests.support import blobs, raw, write_rows

TRIALS = """trial,round,family,rows,score,seconds,metric,options
1,1,rbf,100,0.1,0.01,METRIC,-t 2 -c 8 -g 0.5
2,1,linear,100,0.9,0.02,METRIC,-k 1
3,1,linear,100,nan,0.02,METRIC,-k 1 -c 9
4,2,rbf,400,0.3,0.2,METRIC,-t 2 -c 8 -g 0.5
5,2,clustered,400,0.5,0.1,METRIC,-k 32
"""


@pytest.fixture
def drawn(tmp_path):
    def draw(estimator, X, y):
        table = read_table(str(write_rows(tmp_path / "rows", X, y)))
        figure = draw_model(estimator.fit(X, y).model_, table)
        figure.savefig(io.BytesIO(), dpi=20)
        return figure.axes[0]

    return draw


def test_with_two_features_the_regions_are_the_models_own_predictions():
    X, y = blobs(features=4)
    X *= [0, 1, 0, 5]
    estimator = ClusteredSVC().fit(X, y)
    view = view_of(estimator.model_, raw(X), estimator.predict(X))
    across, up = view.ticks
    points = [[0, across[column], 0, up[row]] for row in (0, 150, 399) for column in range(400)]
    assert view.names == ["feature 2", "feature 4"]
    assert_array_equal(view.predicted[[0, 150, 399]].ravel(), estimator.predict(points))


def test_more_features_are_shown_on_their_principal_components():
    X, y = blobs(features=6, noise=0.1)
    estimator = ClusteredSVC().fit(X := X * np.logspace(-3, 3, 6), y)
    view = view_of(estimator.model_, raw(X), estimator.predict(X))
    expected = PCA(2).fit_transform(minmax_scale(X))
    for ours, theirs in zip(view.points.T, expected.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.999
    column, row = map(np.searchsorted, view.ticks, view.points.T, strict=False)
    assert np.mean(view.predicted[row, column] == y) > 0.9
    assert "Projected from 6 features" in view.note


@pytest.mark.parametrize("options", [{}, {"paper": True}, {"kernel": "rbf", "scale": True}])
def test_centres_are_drawn_in_the_datas_own_units(drawn, options):
    places = np.array([[100.0, 5], [140, -5]])
    X = places.repeat(50, axis=0) + np.random.default_rng(0).normal(0, 0.1, (100, 2))
    axes = drawn(ClusteredSVC(clusters=2, **options), X, np.repeat([1, 2], 50))
    [marks] = [one for one in axes.collections if one.get_label() == "cluster centres"]
    assert_allclose(sorted(marks.get_offsets().tolist()), places, atol=0.1)


@pytest.mark.parametrize("kind", [ClusteredSVC, ClusteredSVR])
@pytest.mark.parametrize(("rows", "features"), [(1, 2), (1, 3), (60, 1), (60, 2), (30, 1200)])
@pytest.mark.filterwarnings("ignore::csvm.CsvmWarning")
def test_every_row_is_drawn_whatever_the_shape(drawn, kind, rows, features):
    axes = drawn(kind(), *blobs(rows, features, classes=12))
    assert rows in [np.isfinite(one.get_offsets()).all(axis=1).sum() for one in axes.collections]


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_the_name_chooses_the_format(csvm, tmp_path, kind, start):
    X, y = blobs(40, features=2)
    ClusteredSVC().fit(X, y).save(tmp_path / "model")
    csvm("plot", "--title", "$ ^^ $", "model", write_rows(tmp_path / "rows", X, y), f"out.{kind}")
    assert (tmp_path / f"out.{kind}").read_bytes().startswith(start)


@pytest.mark.parametrize(("metric", "best"), [("accuracy", "-k 32"), ("mse", "-t 2 -c 8 -g 0.5")])
def test_the_best_trial_is_the_best_on_the_most_rows(tmp_path, metric, best):
    (tmp_path / "trials").write_text(TRIALS.replace("METRIC", metric))
    trials = read_trials(str(tmp_path / "trials"))
    assert len(trials) == 4 and best_of(trials).options == best
    lines = [line.get_xydata().tolist() for line in draw_trials(trials).axes[0].lines]
    assert [[100, 0.1], [400, 0.3]] in lines


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 1:1\n", "has no trials"),
        (TRIALS.splitlines()[0], "no trial with a score"),
        (TRIALS + "6,2,rbf\n", "line 7"),
        (TRIALS.replace("400", "many"), "line 5"),
    ],
)
def test_a_bad_trials_file_is_refused(tmp_path, text, cause):
    (tmp_path / "trials").write_text(text)
    with pytest.raises(CsvmError, match=cause):
        read_trials(str(tmp_path / "trials"))


def test_trials_are_drawn_and_slips_are_refused(csvm, tmp_path):
    csvm("plot", "--trials", "-", "out.png", input=TRIALS)
    picture = (tmp_path / "out.png").read_bytes()
    assert "End its name in .png" in csvm("plot", "model", "out.png", "rows", status=1).stderr
    assert "Give MODEL_FILE" in csvm("plot", "model", "out.png", status=1).stderr
    assert "can't read model" in csvm("plot", "model", "rows", "out.png", status=1).stderr
    assert picture.startswith(b"\x89PNG") and (tmp_path / "out.png").read_bytes() == picture

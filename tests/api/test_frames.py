import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from csvm import ClusteredSVC, ClusteredSVR, CsvmError, load_model
from tests.fuzz.seeds import run_command
from tests.support import blobs, write_rows
from tests.tables.support import as_text, churn, houses

TEXT = as_text(churn(300))
FRAME = pd.read_csv(io.StringIO(TEXT))
X, Y = FRAME.drop(columns=["account", "churn"]), FRAME.churn


@pytest.fixture(scope="module")
def fitted():
    return ClusteredSVC(kernel="rbf").fit(X, Y)


def test_a_frame_gives_the_commands_model(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(TEXT, "utf-8")
    run_command("train", ["-t", "2", "--label", "churn", "--id", "account", "rows.csv", "model"])
    scores = load_model("model").decision_function(X)
    assert_allclose(scores, fitted.decision_function(X), rtol=0, atol=1e-12)
    fitted.save("saved")
    run_command("predict", ["--id", "account", "rows.csv", "saved", "out.csv"])
    assert pd.read_csv("out.csv").prediction.tolist() == fitted.predict(X).tolist()


@pytest.mark.parametrize(
    "frame",
    [
        FRAME[FRAME.columns[::-1]].rename(columns=str.upper),
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.astype(object),
        X.astype({"plan": "category", "joined": "datetime64[ns]"}),
        X.assign(paperless=X.paperless == "Yes", joined=pd.to_datetime(X.joined, utc=True)),
    ],
)
def test_types_and_order_do_not_change_the_scores(fitted, frame):
    assert_array_equal(fitted.decision_function(frame), fitted.decision_function(X))
    again = ClusteredSVC(kernel="rbf").fit(frame.rename(columns=str.lower)[X.columns], Y)
    assert_array_equal(again.decision_function(X), fitted.decision_function(X))


def test_refusals(fitted):
    with pytest.raises(CsvmError, match="X has no column 'plan'"):
        fitted.predict(X.drop(columns="plan"))
    with pytest.raises(CsvmError, match="must be a data frame"):
        fitted.predict(np.zeros((1, 5)))
    spoilt = X.astype(object)
    spoilt.loc[7, "tenure"] = "ten"
    with pytest.raises(CsvmError, match=r"row 7: column 'tenure' has 'ten'.*astype"):
        ClusteredSVC().fit(spoilt, Y)
    assert fitted.predict(X[:0]).shape == (0,)


def test_scikit_learn_can_validate_on_a_frame_with_text():
    frame = pd.read_csv(io.StringIO(as_text(houses())))
    assert (
        cross_val_score(ClusteredSVR(kernel="rbf"), frame[["zone", "area"]], frame.price).min()
        > 0.9
    )


def test_a_frame_of_numbers_is_the_same_as_its_array(tmp_path):
    matrix, labels = blobs(101)
    frame = pd.DataFrame(matrix, columns=["d", "c", "a", "A"])
    model = ClusteredSVC(kernel="rbf").fit(frame, labels)
    expected = ClusteredSVC(kernel="rbf").fit(matrix, labels).decision_function(matrix)
    for rows in (matrix, frame, frame[["A", "a", "c", "d"]]):
        assert_allclose(model.decision_function(rows), expected, atol=1e-5)
    blank, filled = frame.assign(c=np.nan), frame.assign(c=frame.c.median())
    assert_allclose(model.decision_function(blank), model.decision_function(filled), atol=1e-5)
    model.save(saved := tmp_path / "model")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for name, skipped in (
        (write_rows(tmp_path / "rows", matrix, labels), 0),
        (tmp_path / "rows.csv", 1),
    ):
        run_command("predict", [str(name), str(saved), str(tmp_path / "out")])
        assert_array_equal(np.loadtxt(tmp_path / "out", skiprows=skipped), model.predict(matrix))


def test_refusals_speak_of_the_frame_and_the_estimators():
    frame, prices = pd.DataFrame({"x": np.arange(120.0)}), np.arange(120) * 1000
    names = pd.Series(["a", "b", None] * 40)
    for model, X, y, cause in [
        (ClusteredSVC(), frame, prices, "For regression, use ClusteredSVR"),
        (ClusteredSVC(), frame, names, "row 2: the class label nan is missing"),
        (ClusteredSVR(C="1"), frame, prices, "not '1'"),
        (ClusteredSVR(), frame.assign(tags=[[1]] * 120), prices, "'tags' does not hold one value"),
    ]:
        with pytest.raises(CsvmError, match=cause):
            model.fit(X, y)

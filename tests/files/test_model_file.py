import dataclasses
import os
import pickle

import joblib
import numpy as np
import pytest

from csvm.base.errors import CsvmError
from csvm.files.model_file import VERSION, read_model, write_model
from csvm.files.parts import PARTS, Part
from csvm.model.model import Origin
from tests.fuzz.models import resealed
from tests.support import blobs, fitted, raw

MATRIX, LABELS = blobs(rows=60, features=2, classes=2)


@pytest.fixture(scope="module")
def model():
    return fitted(MATRIX, LABELS, clusters=3)


@pytest.fixture
def path(model, tmp_path):
    write_model(model, str(tmp_path / "saved.model"))
    return tmp_path / "saved.model"


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(CsvmError, match=path.name) as raised:
        read_model(str(path))
    return str(raised.value)


def test_a_loaded_model_scores_exactly_as_the_saved_one(model, path):
    loaded = read_model(str(path))
    np.testing.assert_array_equal(loaded.scores(raw(MATRIX)), model.scores(raw(MATRIX)))
    assert loaded.origin.options == model.origin.options


def test_joblib_opens_the_file(path):
    assert joblib.load(path)["version"] == VERSION


def test_every_truncation_and_any_extra_byte_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        refusal(path, content[:length])
    assert "damaged" in refusal(path, content + b"\n")


def test_no_flipped_bit_changes_a_score_silently(model, path):
    content, expected, refused = path.read_bytes(), model.scores(raw(MATRIX)), 0
    for at in range(len(content)):
        flipped = bytearray(content)
        flipped[at] ^= 1 << at % 8
        path.write_bytes(flipped)
        try:
            loaded = read_model(str(path))
        except CsvmError:
            refused += 1
        else:  # A few bits, such as those of pickle's frame lengths, carry nothing.
            np.testing.assert_array_equal(loaded.scores(raw(MATRIX)), expected)
    assert refused > 0.95 * len(content)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_that_names_a_function_never_runs_it(path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("ran")),)

    content = pickle.dumps(pickle.loads(path.read_bytes()) | {"model": MakesFolder()}, protocol)
    refusal(path, content)
    assert not path.with_name("ran").exists()
    pickle.loads(content)
    assert path.with_name("ran").exists()


def test_foreign_and_newer_files_are_told_apart(path):
    stored = pickle.loads(path.read_bytes())
    assert "other program" in refusal(path, pickle.dumps({"weights": [1.0]}))
    assert "not a model" in refusal(path, b"1 1:0.5\n")
    assert "newer csvm" in refusal(path, pickle.dumps(stored | {"version": VERSION + 1}))
    stored["model"]["machine"]["part"] = "NotYetInvented"
    assert "newer csvm" in refusal(path, resealed(stored))


@dataclasses.dataclass
class Renamed(Origin):
    remark: str = ""
    count: int = 0


def test_a_part_keeps_its_stored_names_and_leaves_out_an_added_default(model, path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(Renamed, "__module__", "csvm.model.model")
    monkeypatch.setattr("csvm.model.model.Renamed", Renamed, raising=False)
    part = PARTS["Origin"]
    added = f"{part.added} note=remark count"
    monkeypatch.setitem(PARTS, "Origin", Part("model.model.Renamed", part.fields, added))
    renamed = dataclasses.replace(model, origin=Renamed(**vars(model.origin)))
    write_model(renamed, str(path))
    assert path.read_bytes() == before
    renamed.origin.remark = "kept"
    write_model(renamed, str(path))
    stored = joblib.load(path)["model"]["origin"]
    assert (stored["part"], stored["note"], "count" in stored) == ("Origin", "kept", False)
    assert read_model(str(path)).origin.remark == "kept"
    monkeypatch.undo()
    assert "'note' of its part Origin needs a newer csvm" in refusal(path, path.read_bytes())


def array(*values):
    return "<f8", (len(values),), np.array(values, "<f8").tobytes()


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("labels", array(1, 2, 3), "do not match its classes"),
        ("labels", array(1, 1), "repeated"),
        ("labels", array(1, np.nan), "not finite"),
        ("labels", ("|O", (1,), bytes(8)), "wrong type"),
        ("labels", ("<f8", (3,), bytes(8)), "damaged"),
        ("task", 1, "wrong type"),
        ("task", "ranking", "unknown"),
        ("steps", [], "damaged"),
    ],
)
def test_a_right_checksum_does_not_excuse_an_inconsistent_model(path, field, value, cause):
    stored = pickle.loads(path.read_bytes())
    stored["model"][field] = value
    assert cause in refusal(path, resealed(stored))


def test_a_pickle_that_shares_its_lists_is_refused_without_being_expanded(path):
    nested = [1]
    for _ in range(100):
        nested = [nested, nested]
    stored = pickle.loads(path.read_bytes()) | {"model": nested}
    assert "refers to itself" in refusal(path, pickle.dumps(stored))

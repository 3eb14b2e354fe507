"""Models saved in format 1 keep opening and keep their answers. Never regenerate v1/.

added/ holds samples, in the same form, of the parts and fields that came after the first release.
"""

import dataclasses
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.files.data import read_table
from csvm.files.model_file import VERSION, read_model, write_model
from csvm.files.parts import PARTS
from csvm.learn.modes import MODES
from csvm.model.predictions import predict
from tests.conftest import ROOT

MODELS = [
    path
    for folder in ("v1", "added")
    for path in sorted(Path(__file__).with_name(folder).glob("*.csvm"))
]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_frozen_model_gives_its_recorded_answers(path):
    """A row of NAME.expected is the prediction, any 80% interval or probabilities, and scores."""
    model, rows = read_model(str(path)), read_table(str(path.with_suffix(".test"))).rows
    said = predict(model, rows, True, model.calibration is not None)
    ends = model.intervals and model.intervals.around(rows, said.values, 0.8)
    columns = [
        part for part in (said.values, ends, said.probabilities, said.scores) if part is not None
    ]
    expected = np.loadtxt(path.with_suffix(".expected"), ndmin=2)
    assert_allclose(np.column_stack(columns), expected, rtol=1e-3, atol=1e-4)
    if len(model.labels):
        assert_array_equal(said.values, expected[:, 0])


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_frozen_model_is_written_back_as_it_was(path, tmp_path):
    write_model(read_model(str(path)), str(tmp_path / "again"))
    assert joblib.load(tmp_path / "again") == joblib.load(path) | {"version": VERSION}


def fields_in(value):
    """Each (tag, field) that is stored, where the tag itself is the field "part"."""
    if isinstance(value, dict):
        return {(value["part"], field) for field in value}.union(*map(fields_in, value.values()))
    return set().union(*map(fields_in, value)) if isinstance(value, list) else set()


def test_the_frozen_models_cover_every_mode_part_and_field():
    stored = [joblib.load(path)["model"] for path in MODELS]
    assert {model["origin"]["mode"] for model in stored} == {mode.name for mode in MODES}
    assert fields_in(stored) == {
        (tag, field) for tag, part in PARTS.items() for field in ("part", *part.attributes())
    }


@pytest.mark.parametrize("tag", PARTS)
def test_every_attribute_of_a_part_is_stored(tag):
    fields = dataclasses.fields(PARTS[tag].load())
    assert sorted(PARTS[tag].attributes().values()) == sorted(field.name for field in fields)


def test_the_manual_lists_every_part_with_its_fields():
    page = (ROOT / "docs/model-format.md").read_text()
    rows = re.findall(r"^- `(\w+)`: (.*)$", page, re.MULTILINE)
    assert {name: re.findall(r"`(\w+)`", fields) for name, fields in rows} == {
        tag: list(part.attributes()) for tag, part in PARTS.items()
    }

import re

import numpy as np
import pandas as pd
import pytest

from csvm import ClusteredSVC
from csvm.cli import info
from csvm.files import data, sample
from tests.conftest import ROOT
from tests.support import blobs, write_rows

X, Y = blobs()


def facts(printed):
    return dict(re.findall(r"(?m)^([\w -]+): +(.*)$", printed))


def test_a_data_file_is_counted_and_absent_values_are_zeros(csvm):
    text = "1 qid:4 2:3 7:-1\n-1 qid:4 2:5\n1 qid:9 2:4 2000000000:0.5\n1 qid:9 2:3.5\n"
    summary, classes, ranges = csvm("info", "-", input=text).stdout.split("\n\n")
    assert facts(summary) == {
        "Rows": "4",
        "Features": "3 in use, with indices from 2 to 2000000000",
        "Non-zero values": "6, from -1 to 5",
        "Density": "50%",
        "Query groups": "2",
        "Classes": "2",
    }
    assert classes.split()[3:] == ["-1", "1", "25.0%", "1", "3", "75.0%"]
    assert np.loadtxt(ranges.splitlines()[1:]).tolist() == [
        [2, 3, 5, 4],
        [7, -1, 0, 1],
        [2e9, 0, 0.5, 1],
    ]


def test_targets_empty_rows_and_no_labels(csvm):
    regression = facts(csvm("info", "-", input="0.5\n-2\n").stdout)
    assert regression["Targets"] == "2 distinct, from -2 to 0.5"
    assert regression["Features"] == "0 in use"
    assert "Classes" not in csvm("info", "--no-labels", "-", input="1:1\n").stdout


def test_long_tables_are_cut_unless_all_is_asked_for(csvm, tmp_path):
    write_rows(tmp_path / "rows", np.eye(40), np.arange(40))
    assert csvm("info", "rows").stdout.count("and 10 more") == 2
    assert csvm("info", "--all", "rows").stdout.count(" 1   2.5%") == 40


@pytest.mark.parametrize("form", [[], ["--paper"], ["-t", "2"], ["--map", "fourier"]])
def test_a_models_printed_options_make_it_again(csvm, tmp_path, form):
    write_rows(tmp_path / "rows", X, Y)
    csvm("train", *form, "-k", "5", "rows", "model")
    shown, content = facts(csvm("info", "model").stdout), (tmp_path / "model").read_bytes()
    assert (shown["Clusters"], shown["Training rows"], shown["Indices"]) == ("5", "300", "1 to 4")
    assert shown["File size"] == f"{len(content)} bytes"
    csvm("train", *shown["Options"].split(), "rows", "again")
    assert (tmp_path / "again").read_bytes() == content


def test_a_blend_shows_its_members_and_its_options_make_it_again(csvm, tmp_path):
    write_rows(tmp_path / "rows", X, Y)
    printed = facts(csvm("train", "rows", "model").stdout)
    shown = facts(csvm("info", "model").stdout)
    assert shown["Members"] == printed["Members"]
    weights = [float(member.split()[-1]) for member in shown["Members"].split(", ")]
    assert sum(weights) == pytest.approx(1, abs=0.005)
    csvm("train", *shown["Options"].split(), "rows", "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_a_text_model_is_told_from_data(csvm, tmp_path):
    head = "solver_type L2R_LR\nnr_class 2\nlabel 4 2\nnr_feature 1\nbias -1\n"
    (tmp_path / "model").write_text(head + "w\n0.5\n")
    shown = facts(csvm("info", "model").stdout)
    assert (shown["Classes"], shown["Probabilities"]) == ("2 (4, 2)", "yes")


def test_support_vectors_are_counted(csvm, tmp_path):
    ClusteredSVC(kernel="linear").fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).save(tmp_path / "model")
    assert facts(csvm("info", "model").stdout)["Support vectors"] == "2"


def test_names_from_python_are_shown_without_control_characters(csvm, tmp_path):
    frame = pd.DataFrame({"size": [1, 2], "a\x1b[2J": [2, 1]})
    ClusteredSVC().fit(frame, ["no", "yes"]).save(tmp_path / "model")
    shown = facts(csvm("info", "model").stdout)
    assert (shown["Classes"], shown["Features"]) == ("2 (0 = no, 1 = yes)", "size, a?[2J")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\x80\x04junk", "damaged"), (b"1 1:1\n1 1:x\n", "file, line 2")]
)
def test_a_bad_file_is_refused_as_what_it_seems_to_be(csvm, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert cause in csvm("info", "file", status=1).stderr


def test_a_file_in_many_blocks_is_described_as_in_one(monkeypatch, capsys):
    path = str(ROOT / "data/letter.test")
    whole = described(capsys, path)
    monkeypatch.setattr(data, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(sample, "SAMPLED_VALUES", 20_000)
    assert described(capsys, path) == whole


def test_too_many_distinct_numbers_are_estimated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sample, "MOST_DISTINCT", 2000)
    (tmp_path / "rows").write_text("".join(f"{at}.5 qid:{at // 2} 1:1\n" for at in range(20_000)))
    found = facts(described(capsys, str(tmp_path / "rows")))
    targets = re.fullmatch(r"about (\d+) distinct, from 0.5 to 19999.5", found["Targets"])
    assert int(targets[1]) == pytest.approx(20_000, rel=0.1)
    assert int(found["Query groups"].removeprefix("about ")) == pytest.approx(10_000, rel=0.1)


def test_a_column_whose_levels_do_not_fit_is_estimated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(info, "LOOKING_ROOM", 1 << 20)
    rows = "".join(f"level-{at % 40_000},{'ab'[at % 4 == 0]}\n" for at in range(120_000))
    (tmp_path / "rows.csv").write_text("c,y\n" + rows)
    printed = described(capsys, "--label", "y", str(tmp_path / "rows.csv"))
    assert facts(printed)["Features"] == "about 40000, from 1 columns"
    assert re.search(r"a +90000 +75.0%", printed)


def described(capsys, *arguments):
    info.command.main(list(arguments), standalone_mode=False)
    return capsys.readouterr().out

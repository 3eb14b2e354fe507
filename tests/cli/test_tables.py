"""Tables through the commands, and rows that are answered as they arrive."""

import csv
import json
import os
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from csvm.base.errors import CsvmError
from tests.conftest import ROOT
from tests.fuzz.seeds import run_command
from tests.tables.support import as_text, changed, churn, houses, with_cell

NEW = churn(200, seed=1)
ROLES = ["--label", "churn", "--id", "account"]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {
        "old": churn(400),
        "new": NEW,
        "houses": houses(),
        "more": houses(seed=1),
    }.items():
        Path(f"{name}.csv").write_text(as_text(rows), "utf-8")


@pytest.fixture
def model():
    run_command("train", ["-b", "1", "-t", "0", *ROLES, "old.csv", "model"])


def rows_of(name, separator=","):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(
    ("options", "regression"),
    [("", "3"), ("-t 2", "3"), ("-t 0", "4"), ("--paper", "3"), ("--map fourier", "3"),
     ("--liblinear", "11"), ("--liblinear", "13")],
)  # fmt: skip
def test_every_mode_learns_from_a_table_as_it_comes(options, regression):
    run_command("train", [*options.split(), *ROLES, "old.csv", "model"])
    run_command("predict", ["new.csv", "model", "out.csv"])
    assert sum(a[1] == b[-1] for a, b in zip(rows_of("out.csv"), NEW, strict=True)) > 165
    run_command(
        "train", [*options.split(), "-s", regression, "--label", "price", "houses.csv", "m"]
    )
    run_command("predict", ["more.csv", "m", "out.csv"])
    pairs = zip(rows_of("out.csv")[1:], houses(seed=1)[1:], strict=True)
    assert sum(abs(float(said[0]) - float(row[-1])) for said, row in pairs) / 300 < 25_000


def test_the_output_has_the_users_ids_and_labels(csvm, model):
    rows = with_cell(with_cell(NEW, 2, "account", "=1+1"), 3, "account", " a,b ")
    Path("next.csv").write_text(as_text([[*row[-2::-1], "x"] for row in rows], ";"), "utf-8")
    assert csvm("predict", "-b", "1", "next.csv", "model", "out.tsv").stdout == ""
    header, *said = rows_of("out.tsv", "\t")
    assert header == ["account", "prediction", "probability_No", "probability_Yes"]
    assert [row[0] for row in said] == ["'=1+1", " a,b ", *(row[0] for row in NEW[3:])]
    assert all((row[1] == "Yes") == (float(row[3]) > 0.5) for row in said)


def test_only_labelled_rows_are_scored(csvm, model):
    rows = with_cell(
        with_cell(changed(NEW, "churn", str.lower), 2, "churn", ""), 3, "churn", "Maybe"
    )
    Path("next.csv").write_text(as_text(rows), "utf-8")
    done = csvm("predict", "--json", "--report", "next.csv", "model", "out.csv")
    summary = json.loads(done.stdout)
    assert summary["rows"] == 199 and summary["accuracy"] > 0.85
    assert [one["label"] for one in summary["classes"]] == ["No", "Yes", "Maybe"]
    assert "1 of 200 rows have no label" in done.stderr and len(rows_of("out.csv")) == 201


def test_a_table_without_label_is_refused_with_a_command_that_works(csvm):
    said = csvm("train", "-t", "0", "--id", "account", "old.csv", status=1).stderr
    program, *arguments = shlex.split(said.partition("say: ")[2])
    assert (program, arguments[:2]) == ("csvm-train", ["--label", "churn"])
    run_command("train", arguments)
    assert "--label churn old.csv" in csvm("info", "old.csv", status=1).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict houses.csv model out.csv", "has no column 'balance', 'joined', "),
        ("predict new.csv model old.csv", "old.csv is a data file, and would be overwritten"),
        ("predict new.csv model out.xlsx", "written as CSV"),
        ("train --label churn old.csv new.csv", "new.csv is a data file"),
        ("train --label price houses.csv", "For regression, use -s 3"),
        ("train --label churn -t 2 --text-model old.csv", "cannot hold a table's encoding"),
        ("linear --label churn -C -s 2 old.csv", "Use --tune in its place"),
        ("train --label churn -wmaybe 2 old.csv", "-wmaybe names no class"),
        ("train --label churn --kernel chi2 old.csv", "'balance' is -"),
    ],
)
def test_refusals(csvm, model, line, cause):
    assert cause in csvm(*line.split(), status=1).stderr
    assert rows_of("new.csv") == NEW and len(rows_of("old.csv")) == 401


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train -W nowhere --label nothing old.csv", "can't read nowhere"),
        ("train -W old.csv --label nothing new.csv", "old.csv, line 1: .* a weight file"),
        ("train -W - - model", "standard input is named for two inputs"),
        ("train -s 3 --label price word.csv", "'ten', which is not a number. A regression"),
        ("train --label price word.csv", "'ten', .* if it is a class, add the label"),
        ("train --label account old.csv", "'account' differs in nearly every row"),
        ("train bare.csv", "bare.csv, line 1: this is a table with no header"),
        ("train --label 1 rows", "rows is a LIBSVM-format file, and --label"),
        ("train --label z hours.csv", "hours.csv has no column 'z'"),
        ("train --id 1 rows", "rows is a LIBSVM-format file, and --label"),
        ("predict rows model out", "rows is a LIBSVM-format file, and the model"),
        ("predict --id key new.csv model out", "no column 'key'.* --id '' for none"),
        ("predict --label gone new.csv model out", "no column 'gone'"),
        ("info --importance new.csv --label gone model", "no column 'gone'"),
    ],
)
def test_a_refusal_names_the_input_that_is_at_fault(model, line, cause):
    Path("word.csv").write_text(as_text(with_cell(houses(), 5, "price", "ten")))
    Path("bare.csv").write_text(as_text(houses()[1:]))
    Path("hours.csv").write_text("00:00,01:00,y\n1,2,a\n")
    Path("rows").write_text("1 1:2\n2 1:3\n")
    name, *arguments = line.split()
    with pytest.raises(CsvmError, match=cause):
        run_command(name, arguments)


def test_a_column_or_labels_that_were_recoded_get_a_warning(csvm, model):
    rows = changed(changed(NEW, "tenure", lambda _: ""), "churn", {"Yes": "left", "No": "No"}.get)
    Path("next.csv").write_text(as_text(changed(rows, "paperless", "ja{}".format)), "utf-8")
    for line in ("predict next.csv model out.csv", "info --importance next.csv model"):
        said = csvm(*line.split()).stderr
        assert "never saw, in column 'paperless', 'tenure'." in said
        assert "such as 'left', and none has 'Yes'" in said
    assert not csvm("predict", "new.csv", "model", "out.csv").stderr


def test_validation_writes_ids_and_weights_go_by_name():
    def leavers(*more):
        run_command(
            "train", [*more, "-t", "0", "-v", "3", "--predictions", "cv.csv", *ROLES, "new.csv"]
        )
        assert [row[0] for row in rows_of("cv.csv")] == [row[0] for row in NEW]
        return sum(row[1] == "Yes" for row in rows_of("cv.csv"))

    assert leavers("-wLABEL", "yes", "50") > leavers()


def test_a_class_of_weight_zero_leaves_the_others_their_names():
    run_command("train", ["-wLABEL", "B", "0", "--label", "zone", "houses.csv", "model"])
    run_command("predict", ["more.csv", "model", "out.csv"])
    pairs = zip(rows_of("out.csv"), houses(seed=1), strict=True)
    assert {said[0] for said, row in pairs if row[1] in "BD"} == {"D"}


def test_one_class_needs_no_label():
    run_command("train", ["-s", "2", "-n", "0.1", "houses.csv", "model"])
    Path("odd.csv").write_text("area,zone,price\n150,A,300000\n9000,A,1\n")
    run_command("predict", ["odd.csv", "model", "out.csv"])
    assert rows_of("out.csv") == [["prediction"], ["1"], ["-1"]]


def test_info_and_plot_take_tables(csvm, model):
    described = " ".join(csvm("info", *ROLES, "--ignore", "tenure,plan", "new.csv").stdout.split())
    assert "from 3 columns" in described and "joined date 5 0" in described
    assert "plan category 4" in " ".join(csvm("info", "model").stdout.split())
    run_command("plot", ["model", "new.csv", "picture.svg"])
    assert "<!-- Yes -->" in Path("picture.svg").read_text()


def test_pandas_is_not_loaded(csvm, model):
    log = csvm("predict", "new.csv", "model", "out", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pyarrow" in log and "pandas.core" not in log


@pytest.mark.parametrize("table", [True, False])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_each_row_is_answered_before_the_next_is_sent(model, table, end):
    source = Path("new.csv") if table else ROOT / "data/moons.test"
    if not table:
        run_command("train", ["-t", "2", str(source), "model"])
    run_command("predict", [str(source), "model", "out"])
    lines, expected = source.read_bytes().splitlines(), Path("out").read_bytes().splitlines(True)
    if table:
        lines[:2], expected[:2] = [end.join(lines[:2])], [b"".join(expected[:2])]
    program = Path(sys.executable).with_name("csvm-predict")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([program, "-q", "-", "model", "-"], **pipes) as server:
        for line, answer in zip(lines[:20], expected, strict=False):
            server.stdin.write(line[:5])
            server.stdin.write(line[5:] + end)
            assert select.select([server.stdout], [], [], 60)[0]
            assert os.read(server.stdout.fileno(), 1000) == answer
        assert server.communicate(end.join(lines[20:]))[0] == b"".join(expected[20:])
    assert server.returncode == 0

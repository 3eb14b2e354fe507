"""A table that is read in blocks gives what it gives when read whole, or the same refusal."""

import gzip
import os
import re
import resource
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from csvm.base.errors import CsvmError
from csvm.cli.tabular.reading import stream_for_training
from csvm.files import tabular
from csvm.rows import stack_sparse
from csvm.tables import summaries, survey
from csvm.tables.cells import Texts
from csvm.tables.readers import delimited
from tests.tables.support import as_text, churn, matrix

ROWS, ROOM = 400, 250_000


@pytest.fixture(autouse=True, params=[0, 1 << 30], ids=["arrow", "csv"])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(tabular, "_LEAST_BLOCK_BYTES", 1)
    monkeypatch.setattr(tabular, "_BYTES_A_CELL", 1000)
    monkeypatch.setattr(delimited, "LEAST_FOR_ARROW", request.param)


def outcome(path, room=None, label="y", id_column=None):
    arguments = str(path), label, id_column, (), (), False, True
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            blocks, fitted = stream_for_training(*arguments, room=room or float("inf"))
            tables = list(blocks)
            assert len(tables) > 2 or not room
        except CsvmError as error:
            return str(error)
    return {
        "fields": list(map(vars, fitted.encoding.fields)),
        "about": (fitted.row_count, fitted.blanks, fitted.classes and fitted.classes.names),
        "rows": matrix(stack_sparse([table.rows for table in tables])).tolist(),
        "labels": [label for table in tables for label in table.labels],
        "lines": [line for table in tables for line in table.lines],
        "ids": [name for table in tables for name in table.ids or ()],
        "warnings": [str(one.message) for one in caught],
    }


def table(folder, *columns, y=lambda at: "ab"[at % 2], more=()):
    """Each column is a function of the row's number."""
    rows = [[*(cell(at) for cell in columns), at % 7, y(at)] for at in range(ROWS)]
    names = [*"uvw"[: len(columns)], "x", "y"]
    (folder / "t.csv").write_text(as_text([names, *rows, *more]))
    return folder / "t.csv"


def late(early, then, at=ROWS - 1):
    return lambda row: (early if row < at else then).format(row, row % 9 + 1)


@pytest.mark.parametrize(
    ("columns", "refusal"),
    [
        ([late("a", "b")], None),
        ([late("{1}", "")], None),
        ([late("", "{1}.5", 300)], None),
        ([late("", "word", 300)], None),
        ([late("", "none")], None),
        ([late("", "")], None),
        ([late("1", "no")], None),
        ([late("yes", "maybe")], None),
        ([late("1", "k{1}", 150)], None),
        ([late("1", "k{1}", 150), late("2", "m{1}", 190)], None),
        ([late("0{1}/02/2024", "13/02/2024")], None),
        ([late("1,23{1}", "1,5")], None),
        ([late("1.23{1}", "1,5")], None),
        ([late("1.23{1}", "1.234"), late("1", "1,5")], None),
        ([late("{0}", "{0}")], None),
        ([late("row-{0}", "row-{0}")], None),
        ([lambda at: "Total" if at in (0, ROWS - 1) else "a"], None),
        ([late("{0}.5", "ten")], "line 401: column 'u' has 'ten', which is not a number"),
        ([late("a", "{0}", 150)], "line 2: column 'u' has 'a', which is not a number"),
        ([late("1,5", "1.5", 100)], "line 2: .* with a decimal comma"),
        ([late("1,23{1}", "1,234")], "line 2: .* no other cell tells"),
        ([late("${1}", "€{1}")], "line 401: .* Use one currency"),
        ([late("", "{0} kg", 300)], "line 302: .* a number with a unit"),
        ([late("{1}", "Total")], "line 401: 'Total' marks a row of totals"),
    ],
)
def test_late_rows_count_as_much_as_early_ones(tmp_path, columns, refusal):
    path = table(tmp_path, *columns)
    whole = outcome(path)
    assert re.search(refusal, whole) if refusal else isinstance(whole, dict)
    assert outcome(path, ROOM) == whole


@pytest.mark.parametrize(
    "y", [late("a", "b"), late("{1}", "07"), late("1", "k{1}", 150), late("a", ""), late("1", "")]
)
def test_labels_are_decided_on_all_rows(tmp_path, y):
    path = table(tmp_path, y=y)
    assert outcome(path, ROOM) == outcome(path)


def test_a_row_of_sums_is_refused(tmp_path):
    path = table(tmp_path, lambda at: 2, more=[[800, sum(at % 7 for at in range(ROWS)), ""]])
    assert "line 402: this is a row of totals" in outcome(path, ROOM)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.parquet.gz"])
@pytest.mark.parametrize("piped", [False, True])
def test_every_source_gives_the_whole_tables_rows(tmp_path, name, piped):
    header, *rows = churn(ROWS)
    content = as_text([header, *rows]).encode()
    if "parquet" in name:
        content = pd.DataFrame(rows, columns=header).to_parquet()
    content = gzip.compress(content) if name.endswith("gz") else content
    (path := tmp_path / name).write_bytes(content)
    whole = outcome(path, None, "churn", "account")
    if piped:
        path.unlink()
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    assert len(whole["ids"]) == ROWS
    assert outcome(path, ROOM, "churn", "account") == whole


def test_a_sampled_median_is_near_the_middle_whatever_the_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_ROWS", 100)
    path = table(tmp_path, lambda at: at + 0.5)
    one, other = (outcome(path, room)["fields"][0]["median"] for room in (ROOM, 2 * ROOM))
    assert one == other
    assert abs(one - ROWS / 2) < 3 * ROWS / (2 * 100**0.5)


def test_ids_are_left_out_and_a_crowded_category_refused_when_texts_do_not_fit(tmp_path):
    path = table(tmp_path, late("row-{0}", "row-{0}"))
    assert outcome(path, 100_000) == outcome(path)
    path = table(tmp_path, lambda at: f"level-{at // 2}")
    assert "column 'u' has about 200 levels" in outcome(path, 100_000)


def test_thinned_counts_estimate_the_distinct_texts_and_keep_the_blanks():
    counts = summaries.TextCounts()
    for start in range(0, 100_000, 20_000):
        counts.add(Texts([f"user{at}" for at in range(start, start + 20_000)] + ["NA"] * start))
        counts.thin()
    assert len(counts.counts) < 20_000
    assert counts.distinct() == pytest.approx(100_000, rel=0.03)
    assert counts.counts[counts.texts.index("NA")] == 200_000


def test_a_workbook_that_does_not_fit_is_refused(tmp_path):
    pd.DataFrame({"x": np.arange(ROWS) % 7, "y": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    assert "Save it as CSV" in outcome(tmp_path / "t.xlsx", ROOM)
    blocks, _ = stream_for_training(str(tmp_path / "t.xlsx"), "y", None, (), (), room=10**8)
    assert_array_equal(matrix(next(blocks).rows)[:, 0], np.arange(ROWS) % 7)


def test_a_full_disk_is_one_line_and_leaves_nothing(tmp_path):
    code = """if True:
        import sys
        from csvm.files.spool import spooled
        try:
            with spooled(sys.stdin.buffer, "rows", 0): pass
        except ValueError as error: print(error)"""
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        input=b"x" * 6000,
        capture_output=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert re.fullmatch(rb"can't keep a copy of rows in .*Set TMPDIR.*\n", done.stdout)
    assert (done.stderr, list(tmp_path.iterdir())) == (b"", [])

"""A file as people save it gives the clean file's rows, or a refusal that names the cause."""

import csv
import gzip
import random
import unicodedata
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from csvm.base.errors import CsvmError, CsvmWarning
from csvm.files import tabular
from csvm.tables.fitting import Roles
from csvm.tables.readers import delimited
from tests.tables.support import as_text, changed, churn, matrix, read, read_file, with_cell

ROWS = churn()
TEXT = as_text(ROWS)


@pytest.fixture(params=["by record", "arrow", "in blocks"])
def either_way(request, monkeypatch):
    if request.param != "by record":
        monkeypatch.setattr(delimited, "LEAST_FOR_ARROW", 0)
    if request.param == "in blocks":
        monkeypatch.setattr(tabular, "BLOCK_BYTES", 997)
        monkeypatch.setattr(delimited, "PIECE_BYTES", 300)


def dated(form):
    return changed(ROWS, "joined", lambda text: date.fromisoformat(text).strftime(form))


def money(form):
    return changed(ROWS, "balance", lambda text: form(float(text)))


SAME = {
    "byte-order mark": "\ufeff" + TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no last line end": TEXT[:-1],
    "tabs": as_text(ROWS, "\t"),
    "decimal commas": as_text(changed(ROWS, "balance", lambda x: x.replace(".", ",")), ";"),
    "thousands points": as_text(
        money(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,"))), ";"
    ),
    "accounts": money(lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
    "all quoted": as_text(ROWS, quoting=csv.QUOTE_ALL),
    "padded": TEXT.replace(",", ", "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "NA and n/a": TEXT.replace(",,", ",NA,", 9).replace(",,", ", n/a,"),
    "yes": TEXT.replace("Yes", "yes ", 30).replace("No", "FALSE", 30).replace("Plus", "PLUS.", 5),
    "decomposed": unicodedata.normalize("NFD", TEXT),
    "empty rows": as_text([*ROWS[:9], [], ["  "], [""] * 7, *ROWS[9:], [""] * 7, []]),
    "title": "sep=,\nchurn\nExported:,2024-01-31\n\n" + TEXT,
    "padded title": "Churn,,,,,,\n" + TEXT,
    "header's case": [[f" {name.upper()} " for name in ROWS[0]], *ROWS[1:]],
    "column order": [row[::-1] for row in ROWS],
    "line break in an id": with_cell(ROWS, 40, "account", 'a\n"b",\nc'),
    "stray quote": TEXT.replace(ROWS[40][0], '5" pipe'),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%d %b %Y"),
    "midnight": dated("%Y-%m-%dT02:00:00+02:00"),
}


def assert_same(fitted, folder):
    clean = read(folder, TEXT)
    assert_array_equal(matrix(fitted.rows), matrix(clean.rows))
    assert_array_equal(fitted.labels, clean.labels)


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_another_spelling_gives_the_same_rows(tmp_path, either_way, content):
    assert_same(read(tmp_path, content), tmp_path)


REFUSED = {
    "line 50: column 'tenure' has 'ten', which is not a number": with_cell(
        ROWS, 50, "tenure", "ten"
    ),
    "line 2: column 'balance' has 'inf', which": with_cell(ROWS, 2, "balance", "inf"),
    "line 99: column 'balance' has '1e999'": with_cell(ROWS, 99, "balance", "1e999"),
    "line 9: column 'joined' has '2023-02-29', which is not a date": with_cell(
        ROWS, 9, "joined", "2023-02-29"
    ),
    "line 70: .* '1,5', with a decimal comma, where other": with_cell(ROWS, 70, "balance", "1,5"),
    "line 2: .* may have the month first or the day first": dated("%m/01/%Y"),
    "line 2: .* may have a decimal point or a decimal comma": money(lambda x: "1,234"),
    "line 2: .* a number with a unit. Take 'kg' out": money(lambda x: f"{x} kg"),
    "line 8: .* other rows are in \\$": with_cell(money("${}".format), 8, "balance", "€5"),
    "line 30: column 'churn' has '', so the row has no label": with_cell(ROWS, 30, "churn", ""),
    "line 122: 'Total' marks a row of totals": [*ROWS, ["Total", "", "9", "9", "", "", "No"]],
    "line 53: the header has 7 cells, .* has 8": [
        *with_cell(ROWS, 5, "account", "a\nb")[:50],
        [],
        [*ROWS[50], "x"],
    ],
    "line 122: the header has 7 cells, .* has 2": TEXT + "00001,Bas",
    "line 122: a quote is left open": TEXT + '"00001,Basic\n',
    "line 122: this is not UTF-8": TEXT.encode() + "1,Pró,1,1,No,,No\n".encode("cp1252"),
    "UTF-16": TEXT.encode("utf-16"),
    "has no column 'churn'. It has 'account', 'plan'": [row[:-1] for row in ROWS],
    "has 2 columns named 'plan'": [[*row, row[1].upper()] for row in ROWS],
    "the file has no rows": ROWS[:1],
    "as Parquet": b"PAR1" + TEXT.encode(),
    "as a workbook": b"PK\3\4" + TEXT.encode(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_fault_is_named_with_its_line(tmp_path, either_way, cause):
    with pytest.raises(CsvmError, match=cause):
        read(tmp_path, REFUSED[cause])


def test_a_wide_table_keeps_each_cell_in_its_place(tmp_path, either_way):
    values = np.random.default_rng(0).normal(size=(20, 150)).round(2)
    rows = [[*(f"x{at:03}" for at in range(150)), "y"], *([*row, 1] for row in values.tolist())]
    assert_array_equal(matrix(read(tmp_path, rows, Roles("y")).rows), values)
    with pytest.raises(CsvmError, match="line 9: column 'x077' has 'oops'"):
        read(tmp_path, with_cell(rows, 9, "x077", "oops"), Roles("y"))


def test_sums_are_refused_under_any_name(tmp_path):
    rows = [[f"row {at}", at % 7, 3 * at % 11] for at in range(30)]
    total = ["Yhteensä", *(sum(row[at] for row in rows) for at in (1, 2))]
    for line, body in ((32, [*rows, total]), (2, [total, *rows])):
        with pytest.raises(CsvmError, match=f"line {line}: this is a row of totals"):
            read(tmp_path, [["id", "x", "y"], *body], Roles("y", "id", regression=True))


def test_subtotals_get_a_warning(tmp_path):
    with pytest.warns(CsvmWarning, match="'x' marks some rows as totals"):
        read(tmp_path, "x,y\n" + "a,1\nb,2\nSubtotal,3\n" * 2, Roles("y", regression=True))


def test_a_repeated_header_is_no_class(tmp_path):
    with pytest.raises(CsvmError, match="line 4: the header is repeated"):
        read(tmp_path, "x,y\na,b\nc,d\n" * 2, Roles("y"))


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "clean.csv").write_text(TEXT, "utf-8")
    frame = pd.read_csv(tmp_path / "clean.csv", dtype={"account": str}, parse_dates=["joined"])
    return frame.assign(paperless=frame.paperless == "Yes")


def test_parquet_gives_the_same_rows(tmp_path, frame):
    frame = frame.astype({"plan": "category", "balance": "float32"}).set_index(
        frame.index * 2 % 121
    )
    assert_same(read(tmp_path, frame.to_parquet()), tmp_path)
    nested = frame.assign(tags=[[1]] * len(frame)).to_parquet()
    with pytest.raises(CsvmError, match="column 'tags' holds list"):
        read(tmp_path, nested)
    assert_same(read(tmp_path, nested, Roles("churn", "account", ("tags",))), tmp_path)


def test_damaged_parquet_is_read_or_refused_in_one_line(tmp_path, frame):
    rng, content, refusals = random.Random(0), frame[:15].to_parquet(compression=None), 0
    for at in [content.index(b"Basic"), *rng.sample(range(4, 1000), 100)]:
        try:
            read(tmp_path, content[:at] + b"\xff" + content[at + 1 :])
        except CsvmError as error:
            assert str(error).isprintable()
            refusals += 1
    assert refusals > 10


def test_a_workbook_gives_the_same_rows_from_any_sheet(tmp_path, frame):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["churn"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_same(read(tmp_path, path.read_bytes()), tmp_path)
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["data"])
    book.save(path)
    with pytest.raises(CsvmError, match="both have the columns"):
        read(tmp_path, path.read_bytes())


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("balance", "#DIV/0!", "row 9: column 'balance' has '#DIV/0!', which is not a number"),
        ("churn", "#REF!", "row 9: column 'churn' has '#REF!', a formula's error"),
        ("balance", "#N/A", None),
    ],
)
def test_a_workbooks_errors_are_read_as_in_text(tmp_path, name, error, cause):
    book = openpyxl.Workbook()
    for row in with_cell(ROWS, 9, name, error):
        book.active.append(row)
    assert book.active.cell(9, ROWS[0].index(name) + 1).data_type == "e"
    book.save(path := tmp_path / "book.xlsx")
    if cause:
        with pytest.raises(CsvmError, match=cause):
            read_file(path)
    else:
        blank = read(tmp_path, with_cell(ROWS, 9, name, ""))
        assert_array_equal(matrix(read_file(path).rows), matrix(blank.rows))


def test_a_first_row_is_not_taken_for_a_header_in_silence(tmp_path, recwarn):
    body = "4.9,3.0,1.4,0.2,a\n7.0,3.2,4.7,1.4,b\n"
    for header in ("0,1,2,3,a", "1990,2000,2010,2020,a"):
        read(tmp_path, f"{header}\n{body}", Roles("a"))
    assert not recwarn
    with pytest.warns(CsvmWarning, match="is mostly numbers"):
        read(tmp_path, f"5.1,3.5,1.4,0.2,a\n{body}", Roles("a"))


def test_a_compressed_table_is_read(tmp_path):
    (path := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert_same(read_file(path), tmp_path)


def test_both_splitters_agree_however_the_bytes_arrive(monkeypatch):
    rng = random.Random(0)
    cells = ["", "a", " b ", "1", '"x"', '"x,\ny"', '""', '"a""b"', "é", "-"] * 9 + [
        '5"',
        '"',
        ",",
        "\n",
    ]

    def outcome(text, least, size):
        monkeypatch.setattr(delimited, "LEAST_FOR_ARROW", least)
        chunks = [text[at : at + size] for at in range(0, len(text), size)]
        try:
            return [
                row
                for sheet in delimited.read_delimited(chunks, "t", ["a", "b"])
                for row in zip(sheet.lines, *(one.texts() for one in sheet.columns), strict=True)
            ]
        except CsvmError:
            return None

    whole = 0
    for _ in range(400):
        lines = [",".join(rng.choices(cells, k=3)) for _ in range(rng.randint(1, 6))]
        text = "\n".join(["a,b,c", *lines]).encode()
        expected = outcome(text, 1 << 30, 1 << 30)
        whole += expected is not None
        assert outcome(text, 0, 1 << 30) == expected, text
        assert outcome(text, rng.choice([0, 1 << 30]), rng.randint(1, 20)) == expected, text
    assert 100 < whole < 400

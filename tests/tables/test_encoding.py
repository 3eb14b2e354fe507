"""Type decisions, and the features that columns become."""

import math
import random
import warnings
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.base.errors import CsvmError, CsvmWarning, RowError
from csvm.files.model_file import read_model
from csvm.files.tabular import read_table_blocks
from csvm.tables.cells import Texts
from csvm.tables.encoding import CATEGORY, DATE, FLAG, NUMBER, Field
from csvm.tables.fitting import Roles
from csvm.tables.kinds import kind_of
from csvm.tables.readers.arrow import Strings
from csvm.tables.values import ValueReader
from csvm.tables.writing import Column, lines
from tests.conftest import ROOT
from tests.tables.support import matrix, read

Y = Roles("y")
SMALL = "n,c,f,d,y\n5,b,yes,1970-01-02,u\n,A,no,1970-01-05 06:00,v\n1,,,,u\n9,a,TRUE,1970-01-02,v\n"


def new_rows(folder, text, encoding):
    (folder / "new").write_text(text)
    return np.vstack(
        [matrix(one.rows) for one in read_table_blocks(str(folder / "new"), encoding, None)]
    )


def test_each_kind_of_column_becomes_its_features(tmp_path):
    fitted = read(tmp_path, SMALL, Y)
    runs, values = fitted.encoding.features(), fitted.rows.to_array(np.float64)
    assert runs == {"c": range(1, 4), "d": range(4, 10), "f": range(10, 12), "n": range(12, 14)}
    assert values[:, runs["c"]].tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 1, 0]]
    assert values[:, runs["f"]].tolist() == [[1, 0], [0, 0], [1, 1], [1, 0]]
    assert values[:, runs["n"]].tolist() == [[5, 0], [5, 1], [1, 0], [9, 0]]
    turn = 2 * math.pi * 4 / 365.2425  # The 5th of January 1970 was a Monday.
    assert_allclose(values[1, runs["d"]], [4.25, 1 + math.cos(turn), 1 + math.sin(turn), 0, 6, 0])
    assert values[2, [4, 9]].tolist() == [1, 1]
    names = fitted.encoding.feature_names()
    assert [names[at] for at in (1, 2, 7, 13)] == ["c = blank", "c = a", "d: weekday", "n is blank"]
    assert (fitted.classes.names, fitted.labels.tolist()) == ({0: "u", 1: "v"}, [0, 1, 0, 1])


def test_new_rows_match_by_name_and_unseen_levels_set_nothing(tmp_path):
    encoding = read(tmp_path, SMALL, Y).encoding
    (row,) = new_rows(tmp_path, "extra; N ;D;f;C\nx;2,5;;maybe;zzz\n", encoding)
    assert row[[0, 1, 2, 3, 8, 9, 10, 11, 12]].tolist() == [0, 0, 0, 1, 1, 1, 1, 2.5, 0]


def test_a_frozen_encoding_gives_its_recorded_rows():
    stem = ROOT / "tests/format/added/table"
    from csvm.files.data import read_table

    model = read_model(f"{stem}.csvm")
    model.encoding.label = ""
    (table,) = read_table_blocks(f"{stem}.csv", model.encoding, None)
    expected = read_table(f"{stem}.test").rows
    expected.width = table.rows.width
    assert_allclose(matrix(table.rows), matrix(expected), rtol=1e-12)


def test_the_labels_leave_no_trace_in_the_encoding(tmp_path):
    one, other = (read(tmp_path, text, Y) for text in (SMALL, SMALL.replace(",u\n", ",w\n", 1)))
    assert list(map(vars, one.encoding.fields)) == list(map(vars, other.encoding.fields))


def test_training_settles_what_new_rows_leave_open_only_in_the_same_dialect(tmp_path):
    encoding = read(tmp_path, "d;n;y\n31/01/1970;1,5;1\n01/01/1970;2;0\n", Y).encoding
    assert new_rows(tmp_path, "d;n\n02/01/1970;1.234\n", encoding)[0, [0, 5]].tolist() == [1, 1234]
    assert new_rows(tmp_path, "d,n\n01/13/1970,1.234\n", encoding)[0, [0, 5]].tolist() == [
        12,
        1.234,
    ]
    with pytest.raises(CsvmError, match="no other cell tells"):
        new_rows(tmp_path, 'd,n\n1970-01-01,"1,234"\n', encoding)


def test_a_convention_holds_for_later_blocks():
    reader = ValueReader([Field("d", DATE, convention=0)], ",")
    assert reader.read([Texts(["01/02/1970"])], 1)[0] == 1
    with pytest.raises(RowError, match="with the day first, where other rows have the month"):
        reader.read([Texts(["13/02/1970"])], 1)


def test_a_hundred_thousand_levels_take_one_entry_a_row(tmp_path):
    rows = [["c", "y"], *([f"level {at % 100_000}", at % 2] for at in range(200_000))]
    fitted = read(tmp_path, rows, Y)
    assert (fitted.rows.width, len(fitted.rows.values)) == (100_001, 200_000)


@pytest.mark.parametrize(
    ("name", "cell", "warning", "kept"),
    [
        ("x", "{}", "looks like row ids", True),
        ("userId", "{}{}", "looks like row ids", True),
        ("x", "row-{}", "like an id, and is left out", False),
        ("x", "450{:02}", "a spreadsheet's dates", True),
        ("", "{}", "has no name, and is left out", False),
    ],
)
def test_what_is_no_feature_gets_a_warning(tmp_path, name, cell, warning, kept):
    rows = [[name, "z", "y"], *([cell.format(at, at), at % 3, at % 2] for at in range(80))]
    with pytest.warns(CsvmWarning, match=warning):
        assert (name in read(tmp_path, rows, Y).encoding.features()) == kept


def test_amounts_that_all_differ_get_no_warning(tmp_path):
    amounts = random.Random(0).sample(range(10**6), 80)
    with warnings.catch_warnings(action="error"):
        assert len(read(tmp_path, [["paid", "y"], *([x, x % 2] for x in amounts)], Y).rows) == 80


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("1 2 x", NUMBER),
        ("x x x x 1 2", NUMBER),
        ("0 0 0 a b", NUMBER),
        ("1 - none NA", NUMBER),
        ("5% 7.5%", NUMBER),
        ("a b c 1", CATEGORY),
        ("F F", CATEGORY),
        ("M F", CATEGORY),
        ("none low high", CATEGORY),
        ("1.2.3 1.10.4", CATEGORY),
        ("18-25 26-35", CATEGORY),
        ("Y n", FLAG),
        ("true 0 NO", FLAG),
        ("2024-01 2024-02 soon", DATE),
    ],
)
def test_kinds(cells, kind):
    assert kind_of(Texts(cells.split())) == kind


def test_codes_can_be_named_as_categories(tmp_path):
    fitted = read(tmp_path, "x,y\n1,01\n1.0,02\n3+,01\n", Roles("y", categories=("x",)))
    assert (fitted.encoding.fields[0].levels, fitted.classes.names) == ("1\n3+", {0: "01", 1: "02"})


def outcome(cells):
    try:
        kind = kind_of(cells)
        if kind == CATEGORY:
            return kind, None
        return kind, ValueReader([Field("x", kind)], ",").read([cells], len(cells.texts()))[
            0
        ].tobytes()
    except RowError as error:
        return "refused", error.row


def test_fuzzed_columns_are_read_alike_at_once_and_cell_by_cell():
    rng = random.Random(0)
    pieces = [*"0123456789" * 3, *".,.,-+eE /:%$T", "", "NA", "inf", "nan", "0x", "_", "\uff15"]
    clean = [
        lambda: f"{rng.uniform(-2000, 2000):.{rng.randint(0, 3)}f}",
        lambda: f"{rng.uniform(1, 20):.3f}".replace(".", ","),
        lambda: str(datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(10**9)))[
            : rng.choice([10, 16, 19])
        ],
    ]
    seen = set()
    for _ in range(3000):
        make = rng.choice(clean)
        texts = [make() for _ in range(rng.randint(1, 4))]
        for _ in range(rng.randint(0, 2)):
            text = texts[at := rng.randrange(len(texts))]
            cut = rng.randint(0, len(text))
            texts[at] = text[:cut] + rng.choice(pieces) + text[cut + rng.choice([0, 1, 30]) :]
        slow, quick = outcome(Texts(texts)), outcome(Strings(pa.chunked_array([texts])))
        assert slow == quick or not "".join(texts).replace("NA", "").replace("nan", ""), texts
        seen.add(slow[0])
    assert seen >= {NUMBER, DATE, CATEGORY, "refused"}


def test_fuzzed_numbers_keep_their_value_in_any_local_style_or_are_refused():
    rng, read_count = random.Random(0), 0
    for _ in range(1500):
        digits, marks = rng.randint(0, 4), rng.choice([",.", ".,", " ,", "'."])
        values = [round(rng.gauss(0, 10 ** rng.randint(0, 7)), digits) for _ in range(3)]
        form = rng.choice(["{:,.{}f}", "{:.{}f}", "{:,.{}f} €", " {:+.{}f}"])
        texts = [form.format(x, digits).translate(str.maketrans(",.", marks)) for x in values]
        try:
            (got,) = ValueReader([Field("x", NUMBER)], ";").read([Texts(texts)], 3)
        except RowError as error:
            assert "no other cell tells" in error.cause, texts
        else:
            assert_array_equal(got, values, str(texts))
            read_count += 1
    assert read_count > 1200


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("007", "007"),
        ("-5", "-5"),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+cmd|x", "'+cmd|x"),
        ('a,"b"', '"a,""b"""'),
        ("a;=1", '"a;=1"'),
        ("100%s", "100%s"),
    ],
)
def test_text_stays_text(text, written):
    columns = [Column("id", ["x", text]), Column("p", np.array([0.5, 1.0]))]
    assert lines(columns, ",").decode() == f"x,0.5\n{written},1\n"


@pytest.mark.parametrize("text", ["Wed, 31 Jan 2024", "Wednesday, January 31, 2024", "Wed 1/31/24"])
def test_a_weekday_before_a_date_makes_it_no_category(text):
    assert outcome(Texts([text])) == outcome(Texts(["2024-01-31"])) != (CATEGORY, None)

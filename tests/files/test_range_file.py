import pytest

from csvm.base.errors import CsvmError
from csvm.files.text.range_file import read_ranges, write_ranges

GOOD = "y\n0 1\n-3 0.10000000000000001\nx\n-1 1\n0 0 2\n2147483647 -1.0000000000000001e+300 4\n"


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        GOOD[:-1],
        "\ufeff" + GOOD,
        GOOD.replace(" ", " \t ") + "\n",
    ],
)
def test_a_range_file_is_written_as_it_was_read(tmp_path, text):
    (tmp_path / "in").write_bytes(text.encode())
    write_ranges(*read_ranges(str(tmp_path / "in")), str(tmp_path / "out"))
    assert (tmp_path / "out").read_text() == GOOD


def test_a_range_file_may_have_no_features(tmp_path):
    (tmp_path / "in").write_text("x\n0 1\n")
    features, labels = read_ranges(str(tmp_path / "in"))
    assert (features.limits, len(features.indices), labels) == ((0, 1), 0, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: this is not a range file"),
        ("1 1:2\n", "line 1: this is not a range file"),
        ("x\n", "line 2: the file is cut short"),
        ("y\n0 1\n2 3\n", "line 4: the file is cut short"),
        ("y\n0 1\n2 3\nz\n", "line 4: expected x"),
        ("y\n0 1\n3 2\nx\n0 1\n", "line 3: the lower label"),
        ("x\n1 1\n", "line 2: the lower limit"),
        ("x\n0 1 2\n", "line 2: expected 2 numbers, found 3"),
        ("x\n0 1\n1 0 1\n2 0", "line 4: expected 3 numbers, found 2"),
        ("x\n0 1\n1 0\n2 0 1 1\n", "line 3: expected 3 numbers, found 2"),
        ("x\n0 1\n1 0 1\n\n2 0 1\n", "line 4: expected 3 numbers, found 0"),
        ("x\n0 1\n1 0 1\n2 0 nan\n", "line 4: 'nan' is not a finite number"),
        ("x\n0 1\n1 0 1e999\n", "line 3: '1e999' is not a finite number"),
        ("x\n0 1\n1 0 0,5\n", "line 3: '0,5' is not a finite number"),
        ("x\n0 1\n1 0 1 4:2\n", "line 3: an index:value pair is out of place"),
        ("x\n0 1\n-1 0 1\n", "line 3: the index is not a whole number"),
        ("x\n0 1\n1.5 0 1\n", "line 3: the index is not a whole number"),
        ("x\n0 1\n2147483648 0 1\n", "line 3: the index is not a whole number"),
        ("x\n0 1\n2 0 1\n2 0 1\n", "line 4: the indices do not ascend"),
        ("x\n0 1\n1 2 1\n", "line 3: the minimum is above the maximum"),
    ],
)
def test_damage_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "ranges").write_text(text)
    with pytest.raises(CsvmError, match=f"ranges, {message}"):
        read_ranges(str(tmp_path / "ranges"))

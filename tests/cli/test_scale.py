import numpy as np
import pytest
from click.testing import CliRunner

from csvm.cli import scale
from csvm.files import data
from tests.originals import original
from tests.support import write_rows


def mixed_rows(path, seed):
    """Sparse, dense, constant, empty and whole-numbered columns, of many magnitudes."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(400, 14)) * 10.0 ** np.arange(-21, 21, 3)
    matrix[:, :6] *= rng.random((400, 6)) < 0.3
    matrix[:, 3], matrix[:, 7], matrix[:, 8] = abs(matrix[:, 3]), 5, 0
    matrix[:, 9], matrix[:, 10] = rng.integers(0, 129, 400), rng.integers(3, 6, 400)
    matrix[:, 11 + seed] = 0
    return write_rows(path, matrix, rng.normal(size=400).round(2) + 0.0)


# Debian's build rounds limits to single precision, so these are exact in it.
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -0.375 -u 7e5 -y -1 2.5"])
def test_output_and_range_files_are_svm_scales(csvm, tmp_path, flags):
    train, test = mixed_rows(tmp_path / "train", 0), mixed_rows(tmp_path / "test", 1)
    theirs = original("svm-scale", *flags.split(), "-s", tmp_path / "theirs", train)
    assert csvm("scale", *flags.split(), "-s", "ours", train).stdout == theirs
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()

    restored = csvm("scale", "-l", "-5", "-r", "theirs", test)
    assert restored.stdout == original("svm-scale", "-l", "-5", "-r", tmp_path / "ours", test)
    assert "feature index 8 (and 1 more) appeared" in restored.stderr


def test_a_pipe_keeps_index_zero_qids_and_huge_indices(csvm):
    rows = "1 qid:7 0:4 2147483647:1\n-1 0:1 # note\n+1\n"
    done = csvm("scale", "-s", "ranges", "-", input=rows)
    expected = "1 qid:7 0:1 2147483647:1 \n-1 0:-0.5 2147483647:-1 \n1 0:-1 2147483647:-1 \n"
    assert done.stdout == expected
    assert "original #nonzeros 3 < new #nonzeros 6" in done.stderr
    assert csvm("scale", "-r", "ranges", "/dev/stdin", input=rows).stdout == expected


@pytest.mark.parametrize("rereadable", [True, False])
def test_a_large_file_is_not_held_and_gives_the_same_result(
    csvm, tmp_path, monkeypatch, rereadable
):
    monkeypatch.setattr(scale, "can_reread", lambda path: rereadable)
    matrix = np.tril(np.random.default_rng(0).normal(size=(200, 200)))[:, ::-1]
    rows = write_rows(tmp_path / "rows", matrix, np.arange(200))
    monkeypatch.setattr(scale, "KEPT_VALUES", 5000)
    monkeypatch.setattr(data, "BLOCK_BYTES", 1 << 14)
    arguments = ["-y", "0", "1", str(rows)]
    with pytest.warns(UserWarning, match="nonzeros"):
        CliRunner().invoke(scale.command, [*arguments, "-o", str(tmp_path / "out")])
    assert (tmp_path / "out").read_text() == csvm("scale", *arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-l 1 -o out good", "inconsistent lower/upper"),
        ("-y 0 nan -o out good", "inconsistent lower/upper"),
        ("-r ranges -s out good", "cannot use -r and -s"),
        ("-o good good", "both an input and an output"),
        ("-s bad good", "bad is a data file"),
        ("-s ranges -o out bad", "bad, line 2"),
        ("-r ranges -o out huge", "huge, line 2: scaling feature 1 overflows"),
        ("-s ranges -o out huge", "feature 1 overflows"),
        ("-o /dev/full good", "No space left"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(csvm, tmp_path, arguments, message):
    files = {
        "good": "1 1:1\n2 1:2\n",
        "bad": "1 1:1\n2 1:x\n",
        "huge": "1 1:1\n2 1:1.7e308\n2 1:-1.7e308\n",
        "ranges": "x\n-1 1\n1 0 1\n",
        "out": "earlier\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert message in csvm("scale", *arguments.split(), status=1).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_limits_keep_double_precision_and_a_range_file_gives_both_the_same_bytes(csvm, tmp_path):
    train = mixed_rows(tmp_path / "train", 0)
    ours = csvm("scale", "-l", "0.1", "-u", "0.9", "-s", "ranges", train).stdout
    assert (tmp_path / "ranges").read_text().split()[1:3] == [f"{0.1:.17g}", f"{0.9:.17g}"]
    assert ours == original("svm-scale", "-r", tmp_path / "ranges", train)

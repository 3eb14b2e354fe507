"""Inputs that look like a slip get a word, and their clean twins do not."""

import pytest


def test_kernel_rows_that_all_stop_short_are_warned_of(csvm, tmp_path):
    (tmp_path / "train").write_text("1 0:1 1:4 2:6 3:1\n2 0:2 1:6 2:18 3:0\n1 0:3 1:1 2:0 3:1\n")
    csvm("train", "-t", "4", "train", "model")
    short = "2 0:1 1:6\n"
    assert (
        "no row of standard input reaches"
        in csvm("predict", "-", "model", "out", input=short).stderr
    )
    assert not csvm("predict", "-", "model", "out", input=short + "1 0:2 1:4 2:0 3:0\n").stderr


def test_a_feature_that_the_ranges_lack_is_warned_of_even_if_constant(csvm, tmp_path):
    (tmp_path / "range").write_text("x\n-1 1\n1 0 2\n")
    done = csvm("scale", "-r", "range", "-", input="1 1:0.5 9:7\n")
    assert done.stdout == "1 1:-0.5 \n" and "feature index 9" in done.stderr


@pytest.mark.parametrize("options", ["", "--map nystroem", "--map fourier"])
def test_distances_that_overflow_are_refused_unless_scaled(csvm, tmp_path, options):
    (tmp_path / "rows").write_text("1 1:1e160\n-1 1:-1e160 2:1\n")
    assert "overflow" in csvm("train", "-t", "2", *options.split(), "rows", status=1).stderr
    csvm("train", "-t", "2", "--scale", *options.split(), "rows")
    assert csvm("predict", "rows", "rows.model", "-").stdout == "1\n-1\n"

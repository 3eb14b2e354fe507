import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.conftest import ROOT
from tests.support import blobs, write_rows

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


@pytest.fixture
def validate(tmp_path):
    """What csvm-train writes to standard error, if bars were to wait `patience` seconds."""
    rows = write_rows(tmp_path / "rows", *blobs())

    def run(patience, *options, terminal=True, prints=rb"Cross Validation Accuracy = [\d.]+%\n"):
        script = (
            f"from csvm.cli import progress, train; progress.QUIET_SECONDS = {patience}; "
            "train.main()"
        )
        reader, writer = pty.openpty() if terminal else os.pipe()
        command = [sys.executable, "-c", script, *options, rows, tmp_path / "model"]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=writer) as process:
            os.close(writer)
            shown = b""
            with suppress(OSError):  # How a terminal says that its last writer has gone.
                while chunk := os.read(reader, 4096):
                    shown += chunk
            os.close(reader)
            assert re.fullmatch(prints, process.stdout.read())
        return shown.decode()

    return run


def test_a_terminal_sees_one_bar_fill_and_gets_its_cursor_back(validate):
    shown = validate(0, "-v4")
    assert re.findall(r"([A-Z]\w+) +\[[#-]+\] +(\d+)%", shown) == [
        ("Validating", str(percent)) for percent in (0, 25, 50, 75, 100)
    ]
    assert shown.rindex(SHOW_CURSOR) > shown.rindex(HIDE_CURSOR)


@pytest.mark.parametrize("mode", [[], ["-t2"]])
def test_a_search_shows_its_trials_and_the_best_score(validate, tmp_path, mode):
    shown = validate(0, "--tune", "--trials", tmp_path / "trials", *mode, prints=rb"(?s)Best of.*")
    count, best = re.findall(r"(\d+) trials, best accuracy ([\d.]+)", shown)[-1]
    scores = [
        float(line.split(",")[4]) for line in (tmp_path / "trials").read_text().splitlines()[1:]
    ]
    assert len(scores) - 1 <= int(count) <= len(scores)  # The blend comes after the last bar.
    assert float(best) in [round(score, 4) for score in scores] and float(best) > max(scores) - 0.03


def test_no_bar_for_short_work_quiet_runs_or_pipes(validate):
    assert (
        validate(3600, "-v4")
        == validate(0, "-v4", "-q")
        == validate(0, "-v4", terminal=False)
        == ""
    )

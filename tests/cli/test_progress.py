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
    """What csvm-train -v writes to standard error, if bars were to wait `patience` seconds."""
    rows = write_rows(tmp_path / "rows", *blobs())

    def run(patience, *options, terminal=True):
        script = (
            f"from csvm.cli import progress, train; progress.QUIET_SECONDS = {patience}; "
            "train.main()"
        )
        reader, writer = pty.openpty() if terminal else os.pipe()
        command = [sys.executable, "-c", script, "-v", "4", *options, rows]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=writer) as process:
            os.close(writer)
            shown = b""
            with suppress(OSError):  # How a terminal says that its last writer has gone.
                while chunk := os.read(reader, 4096):
                    shown += chunk
            os.close(reader)
            assert re.fullmatch(rb"Cross Validation Accuracy = [\d.]+%\n", process.stdout.read())
        return shown.decode()

    return run


def test_a_terminal_sees_one_bar_fill_and_gets_its_cursor_back(validate):
    shown = validate(0)
    assert re.findall(r"([A-Z]\w+) +\[[#-]+\] +(\d+)%", shown) == [
        ("Validating", str(percent)) for percent in (0, 25, 50, 75, 100)
    ]
    assert shown.rindex(SHOW_CURSOR) > shown.rindex(HIDE_CURSOR)


def test_no_bar_for_short_work_quiet_runs_or_pipes(validate):
    assert validate(3600) == validate(0, "-q") == validate(0, terminal=False) == ""

"""LIBSVM's grid.py and easy.py, unedited, on our commands and on the originals."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.originals import program
from tests.support import blobs, write_rows

COMMANDS = Path(sys.executable).parent


def run_script(name, *arguments, cwd):
    """A trainer whose output grid.py cannot parse makes it hang, hence the time limit."""
    done = subprocess.run(
        [sys.executable, program(name), *map(str, arguments)],
        cwd=cwd, env={**os.environ},
        capture_output=True, text=True, check=True, timeout=120,
    )  # fmt: skip
    return done.stdout


def write_launcher(path, *words):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)


def test_grid_scores_csvm_linear_as_it_does_liblinear(tmp_path):
    rows = write_rows(tmp_path / "rows", *blobs(120))
    flags = ["-log2c", "-9,1,5", "-log2g", "null", "-gnuplot", "null", "-s", "0", "-e", "1e-6"]
    ours, theirs = (
        run_script("svm-grid", "-svmtrain", trainer, *flags, rows, cwd=tmp_path)
        for trainer in (COMMANDS / "csvm-linear", program("liblinear-train"))
    )
    assert ours.count("[local]") == 3
    assert ours == theirs


def test_easy_and_its_grid_choose_and_predict_as_with_libsvm(tmp_path):
    program("gnuplot")
    matrix, labels = blobs(200, noise=1.0)
    write_rows(tmp_path / "train", 50 * matrix[:120], labels[:120])
    write_rows(tmp_path / "test", 50 * matrix[120:], labels[120:])
    results = []
    for side in ("ours", "theirs"):
        tools = tmp_path / side / "tools"
        tools.mkdir(parents=True)
        for name in ("svm-scale", "svm-train", "svm-predict"):
            target = COMMANDS / f"c{name}" if side == "ours" else program(name)
            (tools.parent / name).symlink_to(target)
        small_grid = "-log2c", "-1,5,6", "-log2g", "1,-3,-4"
        write_launcher(tools / "grid.py", sys.executable, program("svm-grid"), *small_grid)
        said = run_script("svm-easy", "../../train", "../../test", cwd=tools)
        files = [(tools / name).read_text() for name in ("train.scale.out", "test.predict")]
        results.append((said, files))
    assert "Accuracy = " in results[0][0]
    assert results[0] == results[1]

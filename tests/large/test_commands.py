"""The commands on a file that needs several times their --memory."""

import gzip
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from benchmarks.large import dense

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figures")

ROWS, LIMIT = 300_000, ("--memory", "200M")
TRAIN = Path(sys.executable).with_name("csvm-train")
# A child's peak starts at its parent's, so a small process stands between.
PEAK = (
    "import os, subprocess, sys; _, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0);"
    "print(status, used.ru_maxrss >> 10)"
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    np.vstack([dense(rng, ROWS // 10) for _ in range(10)]).tofile(folder / "train")
    dense(rng, 20_000).tofile(folder / "test")
    return folder


def peak(folder, *arguments):
    command = [sys.executable, "-c", PEAK, TRAIN, "-q", *arguments]
    status, megabytes = subprocess.check_output(command, cwd=folder).split()[-2:]
    assert status == b"0"
    return int(megabytes)


def test_the_limit_holds_and_costs_no_accuracy(files, csvm, tmp_path):
    assert peak(tmp_path, *LIMIT, "--jobs", "8", files / "train", "blocks") <= 200
    assert peak(tmp_path, files / "train", "memory") > 200
    ours, its = (
        float(csvm("predict", files / "test", name, "out").stdout.split()[2].rstrip("%"))
        for name in ("blocks", "memory")
    )
    assert ours > its - 0.5


def test_a_pipe_and_a_compressed_file_give_one_model(files, csvm, tmp_path):
    text = (files / "train").read_bytes()
    (tmp_path / "train.gz").write_bytes(gzip.compress(text, 0))
    options = "-q", "-s", "2", "--scale", "--memory", "200M", "-c", "1e-4"
    csvm("linear", *options, "train.gz", "file")
    csvm("linear", *options, "-", "pipe", input=text, text=False)
    assert (tmp_path / "file").read_bytes() == (tmp_path / "pipe").read_bytes()


def test_a_late_fault_is_named_by_its_line(files, csvm):
    text = (files / "train").read_text() + "0.5 1:1\n"
    assert f"line {ROWS + 1}" in csvm("train", *LIMIT, "-", "model", input=text, status=1).stderr


def test_a_full_disk_gives_one_line(files, csvm, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = csvm("train", *LIMIT, files / "train", "model", status=1, preexec_fn=small_files)
    [line] = done.stderr.splitlines()
    assert "TMPDIR" in line and not list(tmp_path.iterdir())


def test_blocks_go_under_tmpdir_and_do_not_outlive_sigkill(files, tmp_path):
    def has_scratch():
        with suppress(OSError):
            links = [*map(os.readlink, Path(f"/proc/{child.pid}/fd").iterdir())]
            return any(link.startswith(f"{tmp_path}/") and "deleted" in link for link in links)

    command = [TRAIN, *LIMIT, files / "train", "model"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": tmp_path}) as child:
        while not has_scratch():
            assert child.poll() is None
            time.sleep(0.01)
        child.kill()
    assert child.returncode == -signal.SIGKILL and not list(tmp_path.iterdir())

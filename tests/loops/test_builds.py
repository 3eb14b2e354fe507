"""Every build of every loop computes what its source does when interpreted."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.conftest import ROOT
from tests.loops.workloads import FOLDER, JOBS, exports, modules
from tests.support import blobs, write_rows


def results_of(build, folder):
    command = [sys.executable, "-m", "tests.loops.workloads", folder / "results.npz"]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "CSVM_LOOPS": build}, check=True)
    with np.load(command[-1]) as results:
        return dict(results)


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    return results_of("python", tmp_path_factory.mktemp("interpreted"))


def test_every_exported_loop_is_compared(interpreted):
    exporting = {path.stem for path in FOLDER.glob("*.py") if "# pythran ex" in path.read_text()}
    assert set(modules()) == exporting
    assert not len(interpreted["compiled"])
    idle = {f"{module}.{name}" for module, name in exports()} - set(interpreted["called"])
    assert not idle, "Add a job that calls these to tests/loops/workloads.py."


@pytest.mark.parametrize("build", ["base", "v3", "v4"])
def test_a_build_agrees_with_the_interpreted_source(interpreted, tmp_path, build):
    results = results_of(build, tmp_path)
    missing = set(modules()) - set(results.pop("compiled"))
    del results["called"]
    for key, array in results.items():
        if tolerance := JOBS[key.split()[0]][1]:
            assert_allclose(array, interpreted[key], tolerance, tolerance, err_msg=key)
        else:
            assert_array_equal(array, interpreted[key], err_msg=key)
    if missing and build != "v4":
        pytest.skip(f"there is no {build} build of {sorted(missing)}")
    assert not missing


def test_training_says_when_the_loops_are_interpreted(csvm, tmp_path):
    data = write_rows(tmp_path / "data", *blobs(12, 2))
    for build in ("python", "v4"):
        done = csvm("train", "-k", "1", data, "model", env={"CSVM_LOOPS": build})
        assert ("training is slow" in done.stderr) == (build == "python")

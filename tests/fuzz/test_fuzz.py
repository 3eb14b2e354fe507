"""A short run of `make fuzz`."""

import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT


def run_module(*arguments, loops=""):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"CSVM_LOOPS": loops},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    run_module("tests.fuzz.seeds", folder)
    return folder


@pytest.mark.parametrize("loops", ["", "python"], ids=["installed", "interpreted"])
def test_mutated_files_end_in_a_result_or_a_refusal(seeds, loops):
    said = run_module("tests.fuzz", "--rounds", 60, "--seeds", seeds, loops=loops)
    assert "model_structure: " in said and "model_structure: 0 read" not in said

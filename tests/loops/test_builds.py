"""Every build of the loops, and their source interpreted, computes the same model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm import loops
from tests.support import blobs, write_rows


@pytest.mark.parametrize(
    "options",
    [
        ["-k", "4", "--overlap", "2", "--lambda", "1", "--distance", "plain", "-e", "1e-4"],
        ["--paper", "-k", "3", "-e", "1e-4", "-c", "0.05"],
        ["-s", "3", "-k", "1", "-e", "1e-4"],
    ],
)
def test_builds_agree_with_the_interpreted_source(csvm, tmp_path, options):
    assert loops.is_compiled("linear")
    matrix, labels = blobs(70, 3)
    matrix[:, 0] = np.exp(2 * matrix[:, 0])
    data = write_rows(tmp_path / "data", matrix.clip(max=30), labels)
    scores = {}
    for build in ("python", "base", "v3", "v4"):
        done = csvm("train", *options, data, "model", env={"CSVM_LOOPS": build})
        assert ("training is slow" in done.stderr) == (build == "python")
        csvm("predict", "--decision-values", data, "model", "out", env={"CSVM_LOOPS": build})
        scores[build] = np.loadtxt(tmp_path / "out")[:, 1:]
        assert_allclose(scores[build], scores["python"], atol=0.02)

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy  # noqa: F401 (loads BLAS)
import pytest

from csvm.base.blas import one_blas_thread

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True, scope="module")
def blas_as_in_the_commands(request):
    """BLAS's own threads make small fits many times slower. The estimators see to it themselves."""
    with nullcontext() if request.path.parent.name in ("api", "base", "svm") else one_blas_thread():
        yield


@pytest.fixture
def csvm(tmp_path):
    """Run `csvm("train", "-q", data)` in a scratch folder, and fail unless it exits as expected."""

    def run(command, *arguments, status=0, env=None, **more):
        done = subprocess.run(
            [Path(sys.executable).with_name(f"csvm-{command}"), *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            **{"text": True, "timeout": 300, **more},
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in str(done.stderr)
        return done

    return run

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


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

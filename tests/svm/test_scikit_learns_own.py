"""The installed scikit-learn's SVM tests, run on our classes in a process of their own."""

import re
import subprocess
import sys

from tests.conftest import ROOT


def test_every_case_passes_or_is_listed_with_its_reason():
    modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    plugins = ["-p", "tests.svm.substitute", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", *plugins, "--pyargs", *modules],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    counts = {word: int(n) for n, word in re.findall(r"(\d+) (\w+)", run.stdout.splitlines()[-1])}
    assert counts["passed"] >= max(9 * counts["xfailed"], 100)

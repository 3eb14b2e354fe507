"""How each tool does a job. A job is a few commands, run one after another in a scratch folder."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
INTELEX, MULTICORE = "scikit-learn-intelex", "liblinear-multicore"
_MODULES = {
    INTELEX: "sklearnex",
    MULTICORE: "liblinear",
    "scikit-learn": "sklearn",
    "LightGBM": "lightgbm",
}
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Job:
    """Commands find the data at the links `train` and `test`, and write predictions to `out`."""

    tool: str
    setting: str
    commands: tuple[tuple[str, ...], ...]

    @property
    def label(self) -> str:
        return f"{self.tool} {self.setting}".strip()

    @property
    def ours(self) -> bool:
        return self.tool.startswith("csvm")

    @property
    def installed(self) -> bool:
        if self.tool in _MODULES:
            return find_spec(_MODULES[self.tool]) is not None
        return bool(shutil.which(self.tool if self == SVM_EASY else self.commands[0][0]))


def command(line: str) -> Job:
    program, _, setting = line.partition(" ")
    return Job(program, setting, (tuple(shlex.split(line)),))


def _train_and_predict(tool: str, prefix: str, options: str) -> Job:
    lines = [f"{prefix}-train -q {options} train model"]
    if "-v" not in options.split():
        lines.append(f"{prefix}-predict {'-b 1' * ('-b 1' in options)} test model out")
    return Job(tool, options.strip(), tuple(tuple(line.split()) for line in lines))


def csvm(options: str = "") -> Job:
    return _train_and_predict("csvm", "csvm", options)


def csvm_on_one_core(options: str = "") -> Job:
    commands = tuple((name, "--jobs", "1", *rest) for name, *rest in csvm(options).commands)
    return Job("csvm", f"{options} --jobs 1".strip(), commands)


def libsvm(options: str = "") -> Job:
    return _train_and_predict("LIBSVM", "svm", options and f"{options} -m 2000")


def liblinear(options: str = "") -> Job:
    return _train_and_predict("LIBLINEAR", "liblinear", options)


def estimator(tool: str, expression: str) -> Job:
    """One Python process reads both files, fits and predicts. It saves no model."""
    script = str(_HERE / "estimate.py")
    return Job(tool, expression, ((sys.executable, script, tool, expression),))


def api(expression: str = "ClusteredSVC()") -> Job:
    return estimator("csvm API", expression)


def port(expression: str) -> Job:
    return estimator("csvm.svm", expression)


def sklearn(expression: str) -> Job:
    return estimator("scikit-learn", expression)


def intelex(expression: str) -> Job:
    return estimator(INTELEX, expression)


def multicore(options: str) -> Job:
    return estimator(MULTICORE, f"Multicore('{options} -m {CORES}')")


def lightgbm(label: str, row_id: str) -> Job:
    script = str(_HERE / "boost.py")
    return Job("LightGBM", "through pandas", ((sys.executable, script, label, row_id),))


def probe(tool: str, name: str) -> Job:
    """A function of probes.py, which times one step itself."""
    return Job(tool, name, ((sys.executable, str(_HERE / "probes.py"), name),))


SVM_EASY = Job("svm-easy", "on one core, as shipped", (("sh", str(_HERE / "easy.sh")),))
START_UP = Job("Python", "start-up", ((sys.executable, "-c", "import numpy, click, joblib"),))

"""How each tool does a job. A job is a few commands, run one after another in a scratch folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
INTELEX, MULTICORE = "scikit-learn-intelex", "liblinear-multicore"
# As pip names them.
PYTHON_PEERS = ("scikit-learn", INTELEX, MULTICORE, "LightGBM", "CatBoost", "vowpalwabbit")
_PROGRAMS = Path(__file__).with_name("programs")
_LIST_VERSIONS = """
import importlib.metadata, platform
print("Python", platform.python_version())
for package in importlib.metadata.distributions():
    print(package.name.replace("_", "-"), package.version)
"""


@cache
def versions(python: str) -> dict[str, str]:
    """An interpreter's own version and its packages', by their names in lower case."""
    listed = subprocess.check_output([python, "-c", _LIST_VERSIONS], text=True)
    return dict(line.split() for line in reversed(listed.lower().splitlines()))


def python_for(tool: str) -> str:
    """This interpreter, or for a peer that it lacks, any that PEERS_PYTHON names."""
    if tool not in PYTHON_PEERS or tool.lower() in versions(sys.executable):
        return sys.executable
    return os.path.abspath(shutil.which(os.environ.get("PEERS_PYTHON", "")) or sys.executable)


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
    def scored(self) -> bool:
        """A one-class SVM has no labels to match."""
        return not re.search(r"-s 21? .*-n ", self.setting)

    @property
    def installed(self) -> bool:
        if self.tool in PYTHON_PEERS:
            return self.tool.lower() in versions(self.commands[0][0])
        return bool(shutil.which(self.tool if self == SVM_EASY else self.commands[0][0]))


def command(line: str) -> Job:
    program, _, setting = line.partition(" ")
    return Job(program, setting, (tuple(shlex.split(line)),))


def _train_and_predict(tool: str, prefix: str, options: str) -> Job:
    lines = [f"{prefix}-train -q {options} train model"]
    if not {"-v", "-C"} & set(options.split()):
        lines.append(f"{prefix}-predict {'-b 1' * ('-b 1' in options)} test model out")
    return Job(tool, options.strip(), tuple(tuple(line.split()) for line in lines))


def csvm(options: str = "") -> Job:
    return _train_and_predict("csvm", "csvm", options)


def csvm_then(options: str, line: str) -> Job:
    """Training, and then this line in place of the plain prediction."""
    commands = csvm(options).commands[0], tuple(line.split())
    return Job("csvm", f"{options}; {line}", commands)


def csvm_on_one_core(options: str = "") -> Job:
    commands = tuple((name, "--jobs", "1", *rest) for name, *rest in csvm(options).commands)
    return Job("csvm", f"{options} --jobs 1".strip(), commands)


def libsvm(options: str = "") -> Job:
    return _train_and_predict("LIBSVM", "svm", options and f"{options} -m 2000")


def liblinear(options: str = "") -> Job:
    return _train_and_predict("LIBLINEAR", "liblinear", options)


def estimator(tool: str, expression: str) -> Job:
    """One Python process reads both files, fits and predicts. It saves no model."""
    script = str(_PROGRAMS / "estimate.py")
    return Job(tool, expression, ((python_for(tool), script, tool, expression),))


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


def lightgbm(regression: bool) -> Job:
    return estimator("LightGBM", f"LGBM{'Regressor' if regression else 'Classifier'}(verbose=-1)")


def catboost(regression: bool) -> Job:
    kind = "Regressor" if regression else "Classifier"
    return estimator("CatBoost", f"CatBoost{kind}(verbose=False, allow_writing_files=False)")


def through_pandas(tool: str) -> Job:
    return Job(tool, "through pandas", ((sys.executable, str(_PROGRAMS / "frames.py"), tool),))


def probe(tool: str, name: str) -> Job:
    """A function of probes.py, which times one step itself."""
    return Job(tool, name, ((sys.executable, str(_PROGRAMS / "probes.py"), name),))


SVM_EASY = Job("svm-easy", "on one core, as shipped", (("sh", str(_PROGRAMS / "easy.sh")),))

"""Every sh and python example of the manual runs, and every relative link leads somewhere."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
OWN_TARGETS = "|".join(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
SET_UP = re.compile(
    rf"\b(pipx?|apt|apt-get|uv tool) install\b|\bgit clone\b|^ *cd csvm$|-m venv\b|bin/activate\b"
    rf"|\bmake ({OWN_TARGETS})\b"
)


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    fences = FENCE.findall(page.read_text())
    return [
        (language, re.sub(rf"(?m)^{indent}", "", code))
        for indent, language, code in fences
        if language in ("sh", "python")
    ]


def as_one_script(page):
    """One Python session runs the page, so that later examples see earlier ones' names."""
    steps = ["import subprocess as _shell"]
    for language, code in examples(page):
        if language == "sh":
            kept = "\n".join(line for line in code.splitlines() if not SET_UP.search(line))
            code = f"_shell.run(['bash', '-exc', {kept!r}], check=True)"
        steps.append(code)
    return "\n".join(steps)


def run_as_a_user(command, folder):
    """In a folder that looks like a clone. Whatever the command leaves running is ended."""
    for name in ("data", "docs"):
        shutil.copytree(ROOT / name, folder / name)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    with (folder / "log").open("w") as log:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=env | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    try:
        return child.wait(600), (folder / "log").read_text(errors="replace")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_the_examples_run(page, tmp_path):
    script = as_one_script(page)
    for program in re.findall(r"(?<![\w-])(?:svm|liblinear)-[a-z]+", script):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    status, log = run_as_a_user([sys.executable, "-c", script], tmp_path)
    assert status == 0, log[-3000:]
    # Parameters that suit another scaling of the data would still run.
    assert all(float(found) > 60 for found in re.findall(r"Accuracy = ([\d.]+)%", log)), log


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "data/README.md"], ids=name_of)
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for link in re.findall(r'(?:\]\(|src=")(?![a-z]+:)([^\s)"]+)', prose):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


EXPERIMENT = ["make", "-C", "docs/experiment"]


def test_the_experiment_tabulates_three_models(tmp_path):
    status, log = run_as_a_user(EXPERIMENT, tmp_path)
    assert status == 0, log
    _, *rows = (tmp_path / "docs/experiment/results/table.txt").read_text().splitlines()
    accuracy = {row.split()[0]: float(row.split()[1].rstrip("%")) for row in rows}
    assert list(accuracy) == ["linear", "clustered", "rbf"]
    assert accuracy["linear"] + 15 < min(accuracy["clustered"], accuracy["rbf"])
    assert subprocess.run([*EXPERIMENT, "-q", "results/table.txt"], cwd=tmp_path).returncode == 0


def test_a_failed_step_of_the_experiment_leaves_no_score_to_trust(tmp_path):
    (tmp_path / "broken").write_text("1 1:x\n")
    choices = ["MODELS=clustered", "TRAIN=../../data/moons.train", "TEST=../../broken"]
    status, log = run_as_a_user([*EXPERIMENT, *choices], tmp_path)
    assert status and "broken, line 1" in log
    left = {path.name for path in (tmp_path / "docs/experiment/results").iterdir()}
    assert "clustered.model" in left and not left & {"clustered.score", "table.txt"}

"""Imports run one way, and a command loads only what its job needs."""

import ast
import re
import shutil

import pytest

from tests.conftest import ROOT

LAYERS = ["cli", "api", "learn", "files", "model", "solvers", "features", "rows", "loops", "base"]
SOURCES = {
    path.relative_to(ROOT / "src/csvm"): list(ast.walk(ast.parse(path.read_text())))
    for path in sorted((ROOT / "src/csvm").rglob("*.py"))
    if path != ROOT / "src/csvm" / "__init__.py"
}


def layer_of(path):
    return path.parts[0].removesuffix(".py")


def imported(nodes):
    """Every dotted name that is imported, inside functions too."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_down_the_layers():
    upward = [
        f"{path} imports {name}"
        for path, nodes in SOURCES.items()
        for name in imported(nodes)
        if name.startswith("csvm.")
        and name.split(".")[1] not in LAYERS[LAYERS.index(layer_of(path)) :]
    ]
    assert not upward


def test_only_the_commands_print():
    for path, nodes in SOURCES.items():
        prints = any(isinstance(node, ast.Name) and node.id == "print" for node in nodes)
        uses_click = any(name.split(".")[0] == "click" for name in imported(nodes))
        assert layer_of(path) == "cli" or not (prints or uses_click), path


def test_only_the_python_api_names_scikit_learn():
    for path, nodes in SOURCES.items():
        packages = {name.split(".")[0] for name in imported(nodes)}
        assert layer_of(path) == "api" or "sklearn" not in packages, path


@pytest.mark.parametrize("options", ["", "-t 2", "--liblinear"])
def test_everyday_commands_load_no_heavy_package(csvm, tmp_path, options):
    shutil.copy(ROOT / "data/moons.train", tmp_path / "rows")
    for line in (f"train {options} rows model", "predict rows model out", "scale rows"):
        log = csvm(*line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        packages = set(re.findall(r"\| +(\w+)", log))
        assert "numpy" in packages
        assert not packages & {"sklearn", "scipy", "pandas", "matplotlib", "dask", "distributed"}

"""Imports run one way, and a command loads only what its job needs."""

import ast
import re
import shutil
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from csvm.files.parts import PARTS
from csvm.learn.modes import MODES
from tests.conftest import ROOT

LAYERS = [
    "cli",
    "svm",
    "api",
    "learn",
    "files",
    "model",
    "tables",
    "solvers",
    "features",
    "rows",
    "loops",
    "base",
]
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


def module_of(path):
    return ".".join(("csvm", *path.with_suffix("").parts)).removesuffix(".__init__")


MODULES = {module_of(path): nodes for path, nodes in SOURCES.items()}
# What each call of import_module can load, besides other packages and builds of the loops.
BY_NAME = {
    "csvm.base.extras": [],
    "csvm.loops": [],
    "csvm.files.parts": [f"csvm.{part.path}" for part in PARTS.values()],
    "csvm.files.model_file": ["csvm.files.text.libsvm_model", "csvm.files.text.liblinear_model"],
}


def needs(module):
    """The modules of csvm that this one imports: in a function, for types or by name too."""
    for name in [*imported(MODULES[module]), *BY_NAME.get(module, ())]:
        if name.startswith("."):  # As the loops import each other.
            name = module.rpartition(".")[0] + name
        while name and name not in MODULES:
            name = name.rpartition(".")[0]
        if name and name != module:
            yield name


def test_every_import_by_name_is_known():
    by_name = {
        module
        for module, nodes in MODULES.items()
        if "importlib.import_module" in imported(nodes)
        or any(
            getattr(node, "id", getattr(node, "attr", "")) in ("import_module", "__import__")
            for node in nodes
        )
    }
    assert by_name <= BY_NAME.keys()


def test_there_is_no_circle_of_imports():
    TopologicalSorter({module: set(needs(module)) for module in MODULES}).prepare()
    assert "csvm.learn.exact.learner" in needs("csvm.learn.modes")  # Hidden ones are seen.


def test_only_the_list_of_modes_leads_into_their_folders():
    """One mode may build on another, and `compat/` and `svm/` speak for the originals."""
    folders = tuple(mode.load().__module__.rpartition(".")[0] + "." for mode in MODES)
    allowed = (*folders, "csvm.learn.modes", "csvm.cli.compat.", "csvm.svm.")
    for module in MODULES:
        if not module.startswith(allowed):
            assert not [name for name in needs(module) if name.startswith(folders)], module


def test_held_out_code_knows_no_learner():
    for module in MODULES:
        if module.startswith("csvm.learn.selection"):
            assert not {"csvm.learn.learner", "csvm.learn.modes"} & set(needs(module)), module


def test_no_folder_but_the_loops_has_over_15_files():
    sizes = Counter(path.parent for path in SOURCES if layer_of(path) != "loops")
    assert max(sizes.values()) <= 15, sizes


def test_imports_run_down_the_layers():
    upward = [
        f"{path} imports {name}"
        for path in SOURCES
        for name in needs(module_of(path))
        if name.split(".")[1] not in LAYERS[LAYERS.index(layer_of(path)) :]
    ]
    assert not upward


def test_only_the_commands_print():
    for path, nodes in SOURCES.items():
        prints = any(isinstance(node, ast.Name) and node.id == "print" for node in nodes)
        uses_click = any(name.split(".")[0] == "click" for name in imported(nodes))
        assert layer_of(path) == "cli" or not uses_click, path
        assert layer_of(path) in ("cli", "svm") or not prints, path  # svm/ has verbose=True.


def test_only_the_python_api_names_scikit_learn():
    for path, nodes in SOURCES.items():
        packages = {name.split(".")[0] for name in imported(nodes)}
        assert layer_of(path) in ("api", "svm") or "sklearn" not in packages, path


@pytest.mark.parametrize("options", ["", "-t 2", "--liblinear"])
def test_everyday_commands_load_no_heavy_package(csvm, tmp_path, options):
    shutil.copy(ROOT / "data/moons.train", tmp_path / "rows")
    for line in (f"train {options} rows model", "predict rows model out", "scale rows"):
        log = csvm(*line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        packages = set(re.findall(r"\| +(\w+)", log))
        assert "numpy" in packages
        assert not packages & {"sklearn", "scipy", "pandas", "matplotlib", "dask", "distributed"}
        assert not packages & {"pyarrow", "python_calamine"}

"""The inner loops: NumPy source that Pythran compiles ahead of time, and that also runs as it is.

Loops check no bounds, and take only contiguous arrays of the exact types in their export lines.
CSVM_LOOPS=python, base, v3 or v4 caps the build in use; `python` interprets the source.
"""

import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__ as cpu

_HERE = Path(__file__).parent
_NEEDS = {
    "v4": ("AVX512F", "AVX512CD", "AVX512VL", "AVX512BW", "AVX512DQ"),
    "v3": ("AVX2", "FMA3", "F16C"),
    "base": (),
    "python": (),
}


def _builds() -> list[str]:
    """The compiled builds that may run here, fastest first."""
    names = list(_NEEDS)
    cap = os.environ.get("CSVM_LOOPS", "")
    allowed = names[names.index(cap) if cap in names else 0 : -1]
    return [name for name in allowed if all(cpu.get(feature) for feature in _NEEDS[name])]


def _borrow_installed_builds(module: str) -> None:
    """Python started in a checkout imports the checkout, which holds no builds of its own."""
    sources = (f"{module}.py", "vectors.py")
    for entry in sys.path:
        twin = Path(entry, "csvm", "loops").absolute()
        if twin != _HERE and all(_same_text(twin / name, _HERE / name) for name in sources):
            __path__.append(str(twin))
            return


def _same_text(one: Path, other: Path) -> bool:
    return one.is_file() and one.read_bytes() == other.read_bytes()


@cache
def load(module: str) -> Any:
    """The fastest build of a module in this folder, or else its source."""
    _borrow_installed_builds(module)
    try:
        for build in _builds():
            try:
                return import_module(f"{__name__}.{module}_{build}")
            except ModuleNotFoundError:
                continue
        return import_module(f"{__name__}.{module}")
    finally:
        del __path__[1:]


def is_compiled(module: str) -> bool:
    return hasattr(load(module), "__pythran__")

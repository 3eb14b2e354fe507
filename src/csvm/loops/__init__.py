"""The inner loops: NumPy source that Pythran compiles ahead of time, and that also runs as it is.

Loops check no bounds, and take only contiguous arrays of the exact types in their export lines.
CSVM_LOOPS=python, base, v3 or v4 caps the build in use; `python` interprets the source.
"""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__ as cpu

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


@cache
def load(module: str) -> Any:
    """The fastest build of a module in this folder, or else its source."""
    for build in _builds():
        with suppress(ModuleNotFoundError):
            return import_module(f"{__name__}.{module}_{build}")
    return import_module(f"{__name__}.{module}")


def is_compiled(module: str) -> bool:
    return hasattr(load(module), "__pythran__")

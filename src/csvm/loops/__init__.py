"""The inner loops: NumPy source that Pythran compiles ahead of time, and that also runs as it is.

Loops check no bounds, and take only contiguous arrays of the exact types in their export lines.
CSVM_LOOPS=python, base, v3 or v4 caps the build in use; `python` interprets the source.
"""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

_BUILDS = ("v4", "v3", "base", "python")


def _builds() -> list[str]:
    """The compiled builds that may run here, fastest first."""
    cap = os.environ.get("CSVM_LOOPS", "")
    allowed = _BUILDS[_BUILDS.index(cap) if cap in _BUILDS else 0 : -1]
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    present = {*simd.get("baseline", ()), *simd.get("found", ())}
    return [name for name in allowed if name == "base" or f"X86_{name.upper()}" in present]


@cache
def load(module: str) -> Any:
    """The fastest build of a module in this folder, or else its source."""
    for build in _builds():
        with suppress(ModuleNotFoundError):
            return import_module(f"{__name__}.{module}_{build}")
    return import_module(f"{__name__}.{module}")


def is_compiled(module: str) -> bool:
    return hasattr(load(module), "__pythran__")

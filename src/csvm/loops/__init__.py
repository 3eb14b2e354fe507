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

# What each build needs of the processor: as NumPy names it from 2.4 on, or as it did before.
_NEEDS: dict[str, list[set[str]]] = {
    "v4": [{"X86_V4"}, {"AVX512_SKX"}],
    "v3": [{"X86_V3"}, {"AVX2", "FMA3", "F16C"}],
    "base": [set()],
    "python": [],
}


def _builds() -> list[str]:
    """The compiled builds that may run here, fastest first."""
    names = list(_NEEDS)
    cap = os.environ.get("CSVM_LOOPS", "")
    allowed = names[names.index(cap) if cap in names else 0 : -1]
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    present = {*simd.get("baseline", ()), *simd.get("found", ())}
    return [name for name in allowed if any(needs <= present for needs in _NEEDS[name])]


@cache
def load(module: str) -> Any:
    """The fastest build of a module in this folder, or else its source."""
    for build in _builds():
        with suppress(ModuleNotFoundError):
            return import_module(f"{__name__}.{module}_{build}")
    return import_module(f"{__name__}.{module}")


def is_compiled(module: str) -> bool:
    return hasattr(load(module), "__pythran__")

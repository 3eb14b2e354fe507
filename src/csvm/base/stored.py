"""The parts that a model file holds, and the checks that they pass when it is opened.

A part is a dataclass whose fields are numbers, strings, arrays, other parts, or tuples of these.
Compiled loops check no bounds, so `check` must establish every shape and index they rely on.
"""

import numpy as np
from numpy.typing import DTypeLike


class Stored:
    """Marks a part. Each kind is also listed in `csvm.files.parts`."""


class InconsistentModel(Exception):
    """Raised by a part's `check`."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise InconsistentModel(what)


def require_array(
    array: np.ndarray, dtype: DTypeLike, *shape: int | None, below: int | None = None
) -> None:
    """None in `shape` is any length. With `below`, the values are indices in range(below)."""
    require(array.dtype == dtype and array.ndim == len(shape), "an array has the wrong type")
    require(
        all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)),
        "its arrays disagree in shape",
    )
    if below is not None and array.size:
        require(int(array.min()) >= 0 and int(array.max()) < below, "an index is out of range")

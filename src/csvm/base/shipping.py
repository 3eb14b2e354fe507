"""What travels to a Dask worker and back, and what the worker does with it."""

import hashlib
import pickle
import warnings
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from csvm.base.blas import one_blas_thread
from csvm.base.errors import CsvmError, CsvmWarning
from csvm.base.memory import aligned_zeros

_SMALLEST_PARCEL = 4096


class Parcel:
    """Bytes that workers keep. They arrive aligned, as the arrays laid over them must be."""

    def __init__(self, content: Any) -> None:
        self.content = np.frombuffer(content, np.uint8)

    def digest(self) -> str:
        return hashlib.sha256(self.content.data).hexdigest()

    def __sizeof__(self) -> int:  # Dask budgets a worker's memory by this.
        return len(self.content)

    def __reduce__(self) -> tuple:
        return _arrive, (self.content,)


def _arrive(content: np.ndarray) -> Parcel:
    aligned = aligned_zeros(content.shape, np.uint8)
    aligned[:] = content
    return Parcel(aligned)


def pack(shared: Any) -> list[Parcel]:
    """A pickle, then each large array in it: these recur from call to call, in other company."""
    arrays: list[Parcel] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        small = buffer.raw().nbytes < _SMALLEST_PARCEL
        if not small:
            arrays.append(Parcel(buffer.raw()))
        return small

    return [Parcel(pickle.dumps(shared, 5, buffer_callback=stays_in_pickle)), *arrays]


class Holder(dict):
    """What a series of calls keeps on one worker. If Dask moves or spills it, it arrives empty."""

    calls = 0

    def __reduce__(self) -> tuple:
        return Holder, ()


@dataclass(eq=False)
class Outcome:
    result: Any = None
    error: Exception | None = None
    warnings: list[str] = field(default_factory=list)


_outcome: ContextVar[Outcome | None] = ContextVar("outcome", default=None)


@cache
def _collect_warnings() -> None:
    """Route csvm's warnings to their own task. `catch_warnings` would mix up concurrent ones."""
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if (outcome := _outcome.get()) and issubclass(category, CsvmWarning):
            outcome.warnings.append(str(message))
        else:
            show_others(message, category, *where, **more)

    warnings.showwarning = show
    warnings.simplefilter("always", CsvmWarning)


def perform(order: bytes, outline: Parcel, *arrays: Parcel, held: Holder | None = None) -> bytes:
    """On a worker: a pickled (task, item, NumPy error state) to its pickled `Outcome`.

    What is `held` there takes the item's place.
    """
    task, item, float_errors = pickle.loads(order)
    item = item if held is None else held
    shared = pickle.loads(outline.content.data, buffers=[array.content.data for array in arrays])
    _collect_warnings()
    token = _outcome.set(outcome := Outcome())
    try:
        with one_blas_thread(), np.errstate(**float_errors):
            outcome.result = task(shared, item)
    except (CsvmError, MemoryError) as error:
        outcome.error = error
    finally:
        _outcome.reset(token)
    return pickle.dumps(outcome, 5)

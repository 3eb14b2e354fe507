"""Class labels of any type, and the numbers that stand for them in a model.

Labels that a data file could hold stand for themselves. Others are numbered from 0, in order.
"""

import json
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.model.model import Model

_MISSING = "is missing. Leave out that row."


@dataclass(eq=False)
class Labels:
    classes: np.ndarray  # sorted, in the user's own type
    numbers: np.ndarray  # float64, ascending
    renumbered: bool

    @classmethod
    def encode(cls, y: np.ndarray) -> tuple[Labels, np.ndarray]:
        """The labels that occur in `y`, and each row's number."""
        classes, positions = _distinct(y)
        names = classes.tolist()
        numeric = classes.dtype.kind in "iufO" and all(
            isinstance(name, Real) and not isinstance(name, bool) for name in names
        )
        for position, name in enumerate(names):
            if name is None or name != name:
                cause = _MISSING
            elif numeric and name % 1:
                cause = "looks continuous. For regression, use ClusteredSVR."
            else:
                continue
            row = np.flatnonzero(positions == position)[0]
            raise RowError(row, f"the class label {name} {cause}")
        renumbered = not (numeric and -(2**31) <= names[0] <= names[-1] < 2**31)
        numbers = np.arange(len(names), dtype=float) if renumbered else classes.astype(float)
        return cls(classes, numbers, renumbered), numbers[positions]

    @classmethod
    def of(cls, model: Model) -> Labels:
        numbers = np.sort(model.labels)
        if names := model.origin.class_names:
            return cls(np.array(stored_names(names, len(numbers))), numbers, True)
        whole = (numbers % 1 == 0).all() and abs(numbers).max() <= 2**31
        return cls(numbers.astype(np.int64) if whole else numbers, numbers, False)

    def within(self, model: Model) -> Labels:
        """Without the classes of weight 0, which the model lacks."""
        kept = np.isin(self.numbers, model.labels)
        return Labels(self.classes[kept], self.numbers[kept], self.renumbered)

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        return self.classes[self.numbers.searchsorted(numbers)]

    def as_stored(self) -> str:
        """For `Origin.class_names`. A label that JSON cannot hold is stored as its text."""
        return json.dumps(self.classes.tolist(), default=str) if self.renumbered else ""

    def numbered(self, class_weight: dict) -> dict[float, Any]:
        number_of = dict(zip(self.classes, self.numbers.tolist(), strict=True))
        for label in class_weight:
            if label not in number_of:
                raise CsvmError(f"class_weight has the key {label!r}, which is no class in y.")
        return {number_of[key]: weight for key, weight in class_weight.items()}


def stored_names(text: str, count: int) -> list:
    """The `count` class or feature names that a model file holds."""
    try:
        names = json.loads(text)
    except ValueError, RecursionError:
        names = None
    flat = isinstance(names, list) and all(isinstance(name, str | int | float) for name in names)
    if not flat or len(names) != count:
        raise CsvmError("the model is damaged: its names do not match its classes or features")
    return names


def _distinct(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if y.dtype.kind == "c":
        raise CsvmError("Complex data not supported.")
    if y.dtype != object:
        classes = np.unique(y)
        return classes, classes.searchsorted(y)
    try:  # Hashing objects is many times faster than sorting them all.
        position_of = {label: at for at, label in enumerate(sorted(set(y)))}
    except TypeError:
        for row, label in enumerate(y):
            if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT"):
                raise RowError(row, f"the class label {label} {_MISSING}") from None
        raise CsvmError("Unknown label type: y mixes types that have no order.") from None
    return np.fromiter(position_of, object), np.fromiter(map(position_of.get, y), np.int64)

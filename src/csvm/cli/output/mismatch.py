"""Warnings that a test file does not suit its model."""

import numpy as np

from csvm.base.errors import warn
from csvm.files.data import Table
from csvm.model.model import Model


class MismatchCheck:
    """Takes the file block by block, and judges it as a whole."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name = model, name
        self._rows = self._width = 0
        self._has_index_0 = False
        self._far_rows, self._far_by_feature = 0.0, np.zeros(1)

    def add(self, table: Table) -> None:
        self._rows += len(table)
        self._width = max(self._width, table.rows.width)
        self._has_index_0 |= bool(table.rows.indices.min(initial=1) == 0)
        if self._model.training_range is not None:
            share, by_feature = self._model.training_range.far_shares(table.rows)
            self._far_rows += share * len(table)
            self._far_by_feature = self._far_by_feature + by_feature * len(table)

    def warn(self) -> None:
        name, origin, machine = self._name, self._model.origin, self._model.machine
        if self._has_index_0 and origin.rows and origin.first_index == 1:
            warn(f"{name} has index 0, and the training rows had none. Are both numbered alike?")
        # One row may leave out zeros, but every row stopping short suggests the wrong matrix.
        last = machine.last_kernel_column
        if last and self._width <= last:
            warn(
                f"no row of {name} reaches index {last}, which a support vector needs, so it "
                "counts as 0. A row holds its kernel value against every training row."
            )
        if (ranges := self._model.training_range) and self._far_rows > self._rows / 2:
            worst = self._far_by_feature.argmax()
            index, encoding = int(ranges.columns.used[worst]), self._model.encoding
            feature = repr(encoding.feature_names().get(index)) if encoding else f"feature {index}"
            warn(
                f"most rows of {name} lie far outside the training range: "
                f"{feature} ran from about {ranges.lows[worst]:g} to "
                f"{ranges.highs[worst]:g}. Are both files scaled alike?"
            )

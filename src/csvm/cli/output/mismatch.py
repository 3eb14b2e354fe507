"""Warnings that a test file does not suit its model."""

from collections.abc import Mapping

import numpy as np

from csvm.base.errors import warn
from csvm.cli.output.results import class_name
from csvm.files.table import Table
from csvm.model.metrics import warn_of_other_labels
from csvm.model.model import REGRESS, Model
from csvm.rows import SparseRows, stack_sparse
lazy from csvm.model.kernel import KernelMachine

_VANISHING = 12  # gamma times a squared distance, from which the RBF kernel is below 1e-5.
_LEAST_ROWS = 64  # Served rows wait for others, as a look at one costs as much as at many.


def check_labels(rows: Mapping[float, int], model: Model, names: dict[float, str]) -> None:
    """`rows` counts each true label's."""
    if model.task != REGRESS:
        named = {class_name(label, names): count for label, count in rows.items()}
        warn_of_other_labels(named, [class_name(label, names) for label in model.labels.tolist()])


def _reach_of(model: Model) -> tuple[float, float] | None:
    """A text model records no range, but its RBF kernel is 0 for rows outside these lengths."""
    if model.origin.rows or not model.machine.pairwise:
        return None
    if not isinstance(machine := model.machine, KernelMachine) or machine.kernel.name != "rbf":
        return None
    if not (machine.kernel.gamma > 0 and len(machine.vectors)):
        return None
    lengths = np.sqrt(machine.vectors.squared_norms())
    margin = (_VANISHING / machine.kernel.gamma) ** 0.5
    return lengths.min() - margin, lengths.max() + margin


class MismatchCheck:
    """Takes the file block by block, and judges it as a whole."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name = model, name
        self._rows = self._width = 0
        self._has_index_0 = False
        self._far_rows, self._far_by_feature = 0.0, np.zeros(1)
        self._waiting: list[SparseRows] = []
        self._reach, self._unreached = _reach_of(model), 0

    def add(self, table: Table) -> None:
        self._waiting.append(table.rows)
        if len(self._waiting) + len(table) > _LEAST_ROWS:
            self._look()

    def _look(self) -> None:
        rows, self._waiting = stack_sparse(self._waiting), []
        self._rows += len(rows)
        self._width = max(self._width, rows.width)
        self._has_index_0 |= bool(rows.indices.min(initial=1) == 0)
        if self._reach:
            lengths = np.sqrt(rows.squared_norms())
            self._unreached += np.count_nonzero(
                (lengths < self._reach[0]) | (lengths > self._reach[1])
            )
        if self._model.training_range is not None:
            share, by_feature = self._model.training_range.far_shares(rows)
            self._far_rows += share * len(rows)
            self._far_by_feature = self._far_by_feature + by_feature * len(rows)

    def warn(self) -> None:
        if self._waiting:
            self._look()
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
        if self._unreached > self._rows / 2:
            warn(
                f"most rows of {name} lie far from every support vector, and so get one answer. "
                "Are both files scaled alike? If the model has a range file, use csvm-scale -r."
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

"""The two halves of a linear problem: its rows, and the loss of each."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.features.clustering.clusters import LocalBlocks
from csvm.rows import Rows, SparseRows

_RUN, _LONGEST_RUN, _FEWEST_RUNS = 8, 64, 4096


@dataclass(eq=False)
class Expanded:
    """The rows [shared, bias, strength * blocks]. The solver works in the precision of `shared`."""

    shared: Rows
    bias: float = 0.0
    blocks: LocalBlocks | None = None
    strength: float = 1.0
    shuffled: bool = False  # The rows are known to be in random order.
    separable: bool = False  # Or nearly, so that C does not bound the duals and is no guide.
    rare: SparseRows | None = None  # Further columns after a dense `shared`, in its precision.

    @property
    def run_length(self) -> int:
        """Rows visited one after another, which the CPU prefetches. Few runs would cost passes."""
        rows = len(self.shared)
        if self.shuffled:
            return min(max(rows // _FEWEST_RUNS, 1), _LONGEST_RUN)
        return _RUN if rows >= _RUN * _FEWEST_RUNS else 1


@dataclass(eq=False)
class Loss:
    """One problem for each of `positives`, where t_i = +1 if targets[i] equals it; or regression.

    Arrays are contiguous float64.
    """

    targets: np.ndarray
    positives: np.ndarray | None
    costs: np.ndarray
    squared: bool = True
    tube: float = 0.0
    negative_costs: np.ndarray | None = None  # Where t_i = -1, if they differ from `costs`.
    logistic: bool = False  # In place of the hinge, for classification.

    def __getitem__(self, chosen: slice | np.ndarray) -> Loss:
        negative = None if self.negative_costs is None else self.negative_costs[chosen]
        targets, costs = self.targets[chosen], self.costs[chosen]
        return replace(self, targets=targets, costs=costs, negative_costs=negative)

    def only(self, problems: np.ndarray) -> Loss:
        """The problems with these numbers."""
        return self if self.positives is None else replace(self, positives=self.positives[problems])

    def signs_and_costs(self, problem: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's t_i and C_i in one problem of classification."""
        assert self.positives is not None
        positive = self.targets == self.positives[problem]
        if self.negative_costs is None:
            return 2.0 * positive - 1, self.costs
        return 2.0 * positive - 1, np.where(positive, self.costs, self.negative_costs)

    @property
    def problems(self) -> int:
        return 1 if self.positives is None else len(self.positives)

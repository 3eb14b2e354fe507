"""Clusters of exact SVMs: a row is scored by the machine of its nearest centre."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import thread_map
from csvm.base.stored import require, require_array
from csvm.features.clustering.kmeans import Centres
from csvm.features.clustering.space import Space
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.model.kernel import MANY_CLASSES, KernelMachine
from csvm.model.machine import Machine, NoChoice
from csvm.rows import Rows, starts_from


@dataclass(eq=False)
class LocalKernelMachine(Machine):
    """Takes raw rows. A class that a cluster lacks loses there, by 1, to any that it has."""

    kernel: Kernel
    columns: Columns
    space: Space
    centres: Centres
    machines: tuple[Machine, ...]  # A `KernelMachine` for each centre; `NoChoice` if it is pure.
    present: np.ndarray  # bool (clusters, classes); regression counts as two classes

    pairwise = True

    @property
    def block_rows(self) -> int:
        return min(max(512 * len(self.machines), 4096), 1 << 16)

    def scores(self, rows: Rows) -> np.ndarray:
        firsts, seconds = np.triu_indices(self.present.shape[1], 1)
        out = np.empty((len(rows), len(firsts)))

        def score(home: int, chosen: np.ndarray) -> None:
            present = self.present[home]
            out[chosen] = present[firsts].astype(float) - present[seconds]
            contested = np.flatnonzero(present[firsts] & present[seconds])
            out[np.ix_(chosen, contested)] = self.machines[home].scores(rows[chosen])

        self._for_each_cluster(score, rows)
        return out

    @property
    def finds_winners(self) -> bool:
        return self.present.shape[1] >= MANY_CLASSES

    def winners(self, rows: Rows) -> np.ndarray:
        """A cluster's own classes all beat the others, so its winner is that of the whole vote."""
        out = np.empty(len(rows), np.int64)

        def vote(home: int, chosen: np.ndarray) -> None:
            classes = np.flatnonzero(self.present[home])
            if len(classes) > 1:
                found = self.machines[home].winners(rows[chosen])
                out[chosen] = np.where(found < 0, -1, classes[found])
            else:
                out[chosen] = self.present[home].argmax()

        self._for_each_cluster(vote, rows)
        return out

    def _for_each_cluster(self, task: Callable[[int, np.ndarray], None], rows: Rows) -> None:
        """Call `task` with each cluster that is nearest to some rows, and with their numbers."""
        self.kernel.check_rows(rows)
        homes = self.centres.nearest(self.space.points(self.columns.apply(rows)), 1).ravel()
        order, starts = np.argsort(homes, kind="stable"), starts_from(np.bincount(homes))
        thread_map(
            lambda home: task(home, order[starts[home] : starts[home + 1]]),
            np.flatnonzero(np.diff(starts)).tolist(),
        )

    def check(self, width: int) -> int:
        self.kernel.check()
        self.centres.check(self.space.check(self.columns.check(width)))
        require_array(self.present, np.bool_, len(self.centres), None)
        require(len(self.machines) == len(self.centres), "a cluster has no machine")
        for machine, present in zip(self.machines, self.present, strict=True):
            classes = np.count_nonzero(present)
            require(isinstance(machine, KernelMachine | NoChoice), "a cluster's machine is foreign")
            require(machine.check(width) == classes * (classes - 1) // 2, "its classes disagree")
        return self.present.shape[1] * (self.present.shape[1] - 1) // 2

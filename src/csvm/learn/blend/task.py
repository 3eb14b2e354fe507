"""What every member of the blend is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from csvm.learn.learner import Settings
from csvm.learn.problem import HeldOutScores
from csvm.model.machine import Machine
from csvm.rows import DenseRows, SparseRows

if TYPE_CHECKING:
    from csvm.base.blocks.lazy import Blocks

FIRST_ROWS = 30_000  # That a member trains on while it has yet to earn a weight.
LEADING, MORE_ROWS = 0.3, 8  # From this weight on, it is worth the time of so many times more.
MOST_VALUES = 6 << 20  # That a member stores.
LEAF_BYTES = 800  # Of each row that the trees finish on.
BIAS = 0.3  # Dense columns are centred. A larger bias would take most of each step, and add noise.
COSTS = [6.0**power for power in range(-3, 3)]  # Every member's search walks along these.


@dataclass(eq=False, kw_only=True)
class BlendSettings(Settings):
    effort: int
    tube: float = 0.0  # -p, for standardised targets.
    on_tested: Callable[[Machine, HeldOutScores], None] | None = None  # As each member is.


@dataclass(eq=False)
class Task:
    """Scaled rows in random order. Outputs are in order of label, whatever the file's order."""

    dense: DenseRows  # float32
    rare: SparseRows  # float32
    targets: np.ndarray  # float32 (rows, outputs): standardised, or 1 for a row's class and else -1
    classes: np.ndarray | None  # int64 (rows,), unless regressing
    weights: np.ndarray  # float32 (rows,), usually about 1
    equals: np.ndarray  # int64 (rows,): the first row equal to each
    fold_of: np.ndarray  # int64 (rows,): each row's fold, or -1 if it is never held out
    settings: BlendSettings
    on_candidate: Callable[[Candidate], None] | None = None
    whole: Blocks[Task] | None = None  # As in `Problem`. A block marks the same held-out rows.

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def size(self) -> int:
        """The number of rows, in memory or not."""
        return self.whole.rows if self.whole else len(self)

    @property
    def outputs(self) -> int:
        return self.targets.shape[1]

    @property
    def effort(self) -> int:
        return self.settings.effort

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """Too few rows to hold any out make one empty fold."""
        return [np.flatnonzero(self.fold_of == f) for f in range(max(self.fold_of.max(), 0) + 1)]

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.concatenate(self.folds)

    @cached_property
    def splits(self) -> list[np.ndarray]:
        """The folds, or all of them as one if the other rows are plenty."""
        return [self.held_out] if 4 * len(self.held_out) <= len(self) else self.folds

    def without(self, rows: np.ndarray) -> np.ndarray:
        kept = np.ones(len(self), bool)
        kept[rows] = False
        return np.flatnonzero(kept)

    def sample(self, count: int) -> Task:
        """The first rows, with the same held-out ones."""
        rows = np.union1d(np.arange(min(count, len(self))), self.held_out)
        return Task(
            self.dense[rows], self.rare[rows], self.targets[rows],
            None if self.classes is None else self.classes[rows], self.weights[rows],
            self.equals[rows], self.fold_of[rows], self.settings,
        )  # fmt: skip

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, *stream])

    def ridges(self, ridge: float, rows: np.ndarray) -> np.ndarray:
        """What is added to a kernel's diagonal. Single precision cannot resolve much less."""
        return (np.float32(min(ridge, 1e12)) / self.weights[rows]).clip(4e-4, 1e18)

    def errors(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's squared error. Class scores count only as far as -1 and 1."""
        errors = (scores if self.classes is None else scores.clip(-1, 1)) - self.targets[rows]
        return np.square(errors, dtype=float).sum(axis=1)

    def loss(self, scores: np.ndarray, rows: np.ndarray | None = None) -> float:
        """The weighted sum of the errors of some rows, or else of the held-out ones."""
        rows = self.held_out if rows is None else rows
        return float(self.weights[rows] @ self.errors(scores, rows))


class Finished(NamedTuple):
    machines: tuple[Machine, ...]  # On the dense columns. Their scores are averaged.
    rare_weights: np.ndarray | float = 0.0  # (rare columns, outputs)


class Candidate(NamedTuple):
    """A member whose parameters are chosen. Only one that earns a weight is finished."""

    name: str
    scores: np.ndarray  # (held-out rows, outputs), each from a fit without its fold
    finish: Callable[[float], Finished]  # Fits all the rows, given the member's weight.
    seconds: float = 0.0
    on_whole: Callable[[Task], Candidate] | None = None  # The same, on a task's blocks.


def median(values: np.ndarray) -> float:
    """The upper median. NumPy's own imports masked arrays, which takes as long as a small fit."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


def walk(ladder: list[float], loss_at: Callable[[float], float]) -> float:
    """From 1, step down a ladder of values while the loss falls; or if it does not, step up."""
    start = ladder.index(1)
    best, least = start, loss_at(ladder[start])
    for step in (-1, 1):
        while 0 <= best + step < len(ladder) and (loss := loss_at(ladder[best + step])) < least:
            best, least = best + step, loss
        if best != start:
            break
    return ladder[best]

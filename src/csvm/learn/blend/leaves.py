"""The member whose clusters are the leaves of trees: one linear SVM on an indicator for each.

In rounds, trees are grown on the dual variables, which are the residuals; their leaves join the
features; and descent resumes with a higher C. This is totally corrective boosting (Warmuth et
al., 2006; Ren et al., 2015). The held-out rows say when to stop.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from csvm import loops
from csvm.base.memory import aligned_zeros
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.features.scaling.dense import SAMPLE_ROWS
from csvm.features.scaling.mixed import USUAL_WIDTH
from csvm.features.trees import Grower, Shape, Trees, indicators, with_differences
from csvm.learn.blend.task import (
    BIAS,
    FIRST_ROWS,
    LEADING,
    MORE_ROWS,
    MOST_VALUES,
    Candidate,
    Finished,
    Task,
)
from csvm.loops.linear import VECTOR
from csvm.model.leaves import LeafMachine
from csvm.rows import SparseRows

ROUNDS, PATIENCE = 12, 2  # At most, and past the best.
COST_GROWTH = 1.3  # A rising C fits clean data far better, and noisy data stops early.
STRENGTH = 0.04  # The squared length of one round's leaf features together.
LINEAR = 0.25  # Likewise, of the columns.
PASSES = 3  # With two, the error on tables is 1% higher.
DAMPING = 2  # Shortens the last pass's steps, or the weights would lean to its last few rows.
SMALL_TREE, ROWS_PER_LEAF = 32, 50
ROW_SHARE = 0.7  # Trees on all the rows are too alike where columns are one-hot.
MIXTURES = 3  # With the weights, they fill four channels.
MOST_PRODUCTS = 20_000_000  # Of rows, columns and outputs. It bounds a pass's time.

_loops = loops.load("leaves")


class Style(NamedTuple):
    name: str
    shapes: tuple[Shape, ...]  # A round's trees take these in turn.
    differences: bool  # Whether its trees also cut between related columns.
    with_rare: bool


def styles(task: Task) -> list[list[Style]]:
    """For each member, the styles that compete to be it.

    Small trees with searched thresholds suit noise, and large random ones fine structure.
    """
    large = max(min(_most_rows(task), FIRST_ROWS) // ROWS_PER_LEAF, 12)
    narrow = task.dense.width <= USUAL_WIDTH
    kinds = [("leaves", (Shape(SMALL_TREE, True), Shape(large, False)), narrow)]
    if task.effort > 1:
        kinds.append(("small leaves", (Shape(large * 4, False), Shape(large, True)), False))
        kinds.append(("large leaves", (Shape(6, True), Shape(SMALL_TREE, True)), narrow))
    rares = (False, True) if task.rare.width else (False,)  # They may be signal or noise.
    return [[Style(*kind, rare) for rare in rares] for kind in kinds]


def _most_rows(task: Task) -> int:
    """How many rows the forests train on until they have earned a weight."""
    affordable = max(MOST_PRODUCTS // (task.dense.width * task.outputs), FIRST_ROWS // 8)
    return min(len(task), task.effort * min(FIRST_ROWS, affordable))


def _trees_per_round(task: Task) -> int:
    """More trees are always a little better, so they take what time the rows leave."""
    return (12 if task.targets.size < FIRST_ROWS else 8) + 2 * (task.effort - 1)


def fit_leaves(task: Task, rivals: list[Style], stream: int) -> Candidate:
    """A forest for each fold, all stopped at the round with the least held-out loss."""
    points = task.dense.values
    grower = Grower(
        points, with_differences(points[:SAMPLE_ROWS]) if rivals[0].differences else None
    )
    paths = [_Path(task, style, grower, stream) for style in rivals]
    for number in range(ROUNDS):
        thread_map(_Path.advance, paths)
        if number >= PATIENCE - 1:
            paths = [min(paths, key=lambda path: path.least)]
        if number >= paths[0].best_round + PATIENCE:
            break
    return Candidate(paths[0].style.name, paths[0].scores, paths[0].finish)


class _Path:
    """The folds' forests, advanced together, and a copy of them as they were at their best."""

    def __init__(self, task: Task, style: Style, grower: Grower, stream: int) -> None:
        self.task, self.style = task, style
        self.forests = self.stopped = [
            _Forest(task, style, grower, fold, task.rng(stream, number))
            for number, fold in enumerate(task.folds)
        ]
        self.least, self.best_round, self.scores = np.inf, 0, np.zeros(0)

    def advance(self) -> None:
        scores = np.concatenate(thread_map(_Forest.advance, self.forests))
        if not (loss := self.task.loss(scores)) >= self.least:
            self.least, self.best_round, self.scores = loss, len(self.forests[0].rounds) - 1, scores
            self.stopped = [forest.snapshot() for forest in self.forests]

    def finish(self, weight: float) -> Finished:
        """The forests' mean. Only a leading member is worth more rows than it has had."""
        count = min(len(self.task), _most_rows(self.task) * (MORE_ROWS if weight > LEADING else 1))
        forests, outputs = self.stopped, self.task.outputs
        thread_map(lambda forest: forest.finish(count), forests)
        linear = np.mean([forest.dense_w.T for forest in forests], axis=0)
        machine = LeafMachine(
            Trees.joined([trees for forest in forests for trees in forest.rounds]),
            np.concatenate([forest.leaf_w[:, :outputs] for forest in forests])
            / np.float32(len(forests)),
            np.ascontiguousarray(linear),
        )
        rare = np.mean([forest.rare_w[:, :outputs] for forest in forests], axis=0)
        return Finished((machine,), rare if self.style.with_rare else 0.0)


class _Forest:
    """The trees and the SVM of one fold. Its arrays cover the task's first rows, and the fold."""

    def __init__(
        self, task: Task, style: Style, grower: Grower, fold: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.task, self.fold, self.rng = task, fold, rng
        self.rare = task.rare if style.with_rare else SparseRows.empty(len(task), np.float32)
        self.trees = _trees_per_round(task)
        most = MOST_VALUES // (task.outputs * ROUNDS * self.trees * len(task.folds)) + 2
        shapes = [shape._replace(leaves=min(shape.leaves, most)) for shape in style.shapes]
        self.shapes = shapes * (self.trees // len(shapes))
        self.size = size = _most_rows(task)
        self.norms = self._norms(size)
        self.train = task.without(fold).astype(np.uint32)
        self.train = self.train[self.train < size]
        self.held_points = task.dense.values[fold]
        self.held_leaves = np.zeros((len(fold), 0), np.int32)
        self.leaves = np.empty((size, (ROUNDS + 1) * self.trees), np.int32)
        self.duals = np.zeros((size, task.outputs), np.float32)
        self.lanes = 1 if task.outputs == 1 else -(-task.outputs // VECTOR) * VECTOR  # Or zeros.
        self.leaf_w = np.zeros((0, self.lanes), np.float32)
        self.dense_w = np.zeros((task.outputs, task.dense.width + 1), np.float32)
        self.rare_w = np.zeros((self.rare.width, self.lanes), np.float32)
        self.rounds: list[Trees] = []
        self.grower = grower
        self.cost = task.settings.asked.C or 1.0

    def snapshot(self) -> _Forest:
        """Later rounds only add to `leaves`, so it is shared."""
        twin = copy(self)
        for name in ("duals", "leaf_w", "dense_w", "rare_w", "rounds"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def advance(self) -> np.ndarray:
        """One more round. Returns the fold's scores."""
        if not self.rounds:
            self._descend(PASSES)
        elif self.task.settings.asked.C is None:
            self.cost *= COST_GROWTH
        first = len(self.leaf_w)
        self._add_trees()
        self._descend(PASSES)
        found = self.rounds[-1].leaves(self.held_points) + first
        self.held_leaves = np.hstack([self.held_leaves, found])
        scores = indicators(self.held_leaves, len(self.leaf_w)).dot(self.leaf_w)
        scores += self.rare[self.fold].dot(self.rare_w)
        linear = self.held_points @ self.dense_w[:, :-1].T + self.dense_w[:, -1]
        return scores[:, : self.task.outputs] + linear

    def finish(self, count: int) -> None:
        """Take in the task's first `count` rows, the fold too, and grow one round for them."""
        if (known := len(self.duals)) < count:
            trees = Trees.joined(self.rounds)
            leaves = np.empty((count, len(trees.roots) + self.trees), np.int32)
            leaves[:known] = self.leaves[:, : leaves.shape[1]]
            for span in spans(count - known, FIRST_ROWS):
                later = slice(known + span.start, known + span.stop)
                leaves[later, : len(trees.roots)] = trees.leaves(self.task.dense.values[later])
            self.leaves, self.duals = leaves, np.pad(self.duals, ((0, count - known), (0, 0)))
        self.train, self.norms = np.arange(count, dtype=np.uint32), self._norms(count)
        self._descend(PASSES)
        self._add_trees()
        self._descend(2 * PASSES)

    def _norms(self, count: int) -> np.ndarray:
        squares = self.task.dense[:count].squared_norms() + self.rare[:count].squared_norms()
        return (LINEAR * (squares + BIAS**2)).astype(np.float32)

    def _add_trees(self) -> None:
        task, rng, points = self.task, self.rng, self.task.dense.values[: len(self.duals)]
        # Rows past the margin have no curvature, and so no say in Newton's step or in the trees.
        pool = self._supports() if task.outputs == 1 else self.train
        pool = pool if len(pool) > 2 * SMALL_TREE else self.train
        if len(pool) > (most := FIRST_ROWS // 2 * task.effort):
            pool = np.sort(rng.choice(pool, most, replace=False))
        duals = self.duals.take(pool, axis=0).T
        if task.outputs > MIXTURES:  # All classes share a tree, which follows a few mixtures.
            mixtures = rng.standard_normal((self.trees * (MIXTURES + 1), task.outputs), np.float32)
            channels = (mixtures @ duals).reshape(self.trees, -1, len(pool))
        else:
            channels = np.empty((1, task.outputs + 1, len(pool)), np.float32)
            channels[0, 1:] = duals
        channels[:, 0] = task.weights[pool]
        fitted = [channels[tree % len(channels)] for tree in range(self.trees)]
        columns = rng.permutation(len(self.grower.ceilings))[:USUAL_WIDTH]
        trees = self.grower.grow(self.shapes, fitted, pool, columns, ROW_SHARE, 1.5, rng)
        found, first = trees.leaves(points), len(self.rounds) * self.trees
        np.add(found, len(self.leaf_w), out=self.leaves[:, first : first + self.trees])
        start = indicators(found, trees.leaf_count).transposed_dot(self.duals)
        earlier = self.leaf_w
        self.leaf_w = aligned_zeros((len(earlier) + len(start), self.lanes), np.float32)
        self.leaf_w[: len(earlier)] = earlier
        self.leaf_w[len(earlier) :, : task.outputs] = np.float32(STRENGTH / self.trees) * start
        self.rounds.append(trees)

    def _supports(self) -> np.ndarray:
        return self.train.compress(self.duals.any(axis=1)[self.train])

    def _order(self, rows: np.ndarray) -> np.ndarray:
        """Short runs of rows, which the CPU prefetches, in random order."""
        run = min(len(rows) // 1024 + 1, 16)
        whole = len(rows) // run * run
        runs = rows[:whole].reshape(-1, run).take(self.rng.permutation(whole // run), axis=0)
        return np.concatenate([rows[whole:], runs.ravel()])

    def _descend(self, passes: int) -> None:
        task, rare = self.task, self.rare
        ridges = np.float32(0.5 / self.cost) / task.weights[: len(self.duals)]
        ones = np.ones(len(self.rounds) * self.trees, np.float32)
        strengths = STRENGTH / self.trees, LINEAR, LINEAR * BIAS**2
        curvature = LINEAR + STRENGTH * len(self.rounds) + 0.5 / self.cost  # Of a usual row.
        for number in range(passes):
            # Shrinking: few rows come back within the margin between one pass and the next.
            order = self._order(self._supports() if number % PASSES else self.train)
            norms = self.norms + np.float32(DAMPING * curvature * (number == passes - 1))
            for span in spans(len(order), FIRST_ROWS):
                checkpoint()
                _loops.sweep(
                    order[span], self.leaves, ones, strengths, task.dense.values,
                    rare.starts, rare.indices, rare.values, norms, task.targets, ridges,
                    task.classes is None, self.duals, self.leaf_w, self.dense_w, self.rare_w,
                    aligned_zeros((self.lanes,), np.float32),
                )  # fmt: skip

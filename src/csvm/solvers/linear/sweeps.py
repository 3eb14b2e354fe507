"""One pass of dual descent over a shard's blocks. A block's duals stay beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from csvm import loops
from csvm.base.blocks.kept import Kept
from csvm.base.parallel import checkpoint, spans, thread_map
from csvm.features.clustering.clusters import LocalBlocks
from csvm.loops.linear import VIOLATION
from csvm.rows import SparseRows, stack_rows
from csvm.solvers.linear.terms import Expanded, Loss
lazy from csvm.base.blocks.lazy import Blocks
lazy from csvm.base.blocks.scratch import DiskList

_WORK_BETWEEN_CHECKS = 1 << 27
_PIECES = 4  # Of a block, and of a batch.

_loops = loops.load("linear")

Weights = tuple[np.ndarray, ...]
"""Sparse, dense, the bias's and local, as the loop lays them out."""


@dataclass(eq=False)
class Block:
    rows: Expanded
    loss: Loss
    norms: np.ndarray  # Each expanded row's squared length.

    @classmethod
    def of(cls, rows: Expanded, loss: Loss) -> Block:
        norms = rows.shared.squared_norms() + rows.bias**2
        norms += rows.rare.squared_norms() if rows.rare else 0
        norms += rows.strength**2 * rows.blocks.norms if rows.blocks else 0
        return cls(rows, loss, norms)

    @classmethod
    def joined(cls, blocks: list[Block]) -> Block:
        """One after another."""
        rows, loss = blocks[0].rows, blocks[0].loss

        def join(*names: str, how: Callable = np.concatenate) -> dict[str, Any]:
            parts = {name: [*map(attrgetter(name), blocks)] for name in names}
            return {
                name.rpartition(".")[2]: None if some[0] is None else how(some)
                for name, some in parts.items()
            }

        local = rows.blocks and replace(
            rows.blocks,
            **join(*(f"rows.blocks.{name}" for name in ("points", "nearest", "scales", "norms"))),
        )
        rows = replace(rows, blocks=local, **join("rows.shared", "rows.rare", how=stack_rows))
        loss = replace(loss, **join("loss.targets", "loss.costs", "loss.negative_costs"))
        return cls(rows, loss, **join("norms"))

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, span: slice) -> Block:
        rows = self.rows
        local, rare = (
            rows.blocks and rows.blocks[span],
            None if rows.rare is None else rows.rare[span],
        )
        rows = replace(rows, shared=rows.shared[span], blocks=local, rare=rare)
        return Block(rows, self.loss[span], self.norms[span])

    @property
    def parts(self) -> tuple[SparseRows, np.ndarray]:
        """The sparse columns and the dense ones. Either may be none."""
        shared, real = self.rows.shared, self.rows.shared.values.dtype
        if isinstance(shared, SparseRows):
            return shared, np.zeros((len(shared), 0), real)
        return self.rows.rare or SparseRows.empty(0, real), np.ascontiguousarray(shared.values)


class Whole(NamedTuple):
    """All of a problem's rows, of which memory holds a sample."""

    kept: Kept
    rows: int
    cost: float = 1.0  # Multiplies the blocks' costs.

    @classmethod
    def of(cls, blocks: Blocks[tuple[Expanded, Loss]]) -> Whole:
        return cls(blocks.map(_to_keep).kept(), blocks.rows)


def _to_keep(terms: tuple[Expanded, Loss]) -> Block:
    """Without the clusters' anchors, which all blocks share."""
    rows, loss = terms
    if rows.blocks:
        rows = replace(rows, blocks=replace(rows.blocks, anchors=rows.blocks.anchors[:0]))
    return Block.of(rows, loss)


class Setup(NamedTuple):
    """What holds for every pass of one solve."""

    group: slice  # Of the problems.
    run_length: int
    seed: int
    shards: int
    cost: float
    strength: float
    anchors: np.ndarray


class Pass(NamedTuple):
    """As `csvm.loops.linear.sweep` names them."""

    live: np.ndarray
    frozen: np.ndarray
    damping: float
    shrink_rate: np.ndarray
    max_skips: int
    unshrunk: np.ndarray  # bool (problems,): where every row is to be visited again.
    warm_start: np.ndarray | None


class _Batch(NamedTuple):
    """Rows that are swept together, with their state."""

    block: Block
    order: np.ndarray  # The first row of each run.
    duals: np.ndarray
    skips: np.ndarray


class Sweeper:
    """Sweeps one block as it is, and more in batches that mix pieces of several.

    Within a block the weights return to where they were at its last visit, so whole blocks would
    keep their sampling errors for hundreds of passes. Each mixing averages those errors.
    """

    def __init__(self, setup: Setup, blocks: Sequence[Block], shard: int) -> None:
        self.setup, self.blocks = setup, blocks
        self.rng = np.random.default_rng([setup.seed, shard])
        self.lone = self._batch(blocks[0]) if len(blocks) == 1 else None
        self.states: Any = [self.lone and self.lone[2:]]  # Each piece's duals and skips.
        if not self.lone:
            self.states = DiskList(_PIECES * len(blocks))

    def duals(self) -> np.ndarray:
        """Those of the one block."""
        return self.states[0][0]

    def supports(self) -> np.ndarray:
        """For each problem, how many duals are not 0."""
        return np.sum([[*map(np.count_nonzero, duals.T)] for duals, _ in self.states], axis=0)

    def sweep(self, weights: Weights, orders: Pass) -> tuple[np.ndarray, list[np.ndarray]]:
        """The pass's figures. A lone shard updates the weights, and others give their changes."""
        stats = np.zeros((VIOLATION + 1, len(orders.frozen)))
        before = [array.copy() for array in weights] if self.setup.shards > 1 else []
        if self.lone:
            self._visit(self.lone, weights, orders, stats)
        else:
            self._visit_all(partial(self._visit, weights=weights, orders=orders, stats=stats))
        return stats, [new - old for new, old in zip(weights, before, strict=False)]

    def _visit_all(self, visit: Callable[[_Batch], None]) -> None:
        """While one batch is swept, an idle core saves the last and reads the next."""
        mixes = self.rng.permutation(len(self.states)).reshape(-1, _PIECES).tolist()
        ready: dict[int, Any] = {}

        def exchange(now: int) -> None:
            if now > 0:
                batch, sizes = ready.pop(now - 1)
                parts = (np.split(array, np.cumsum(sizes[:-1])) for array in batch[2:])
                del batch
                for piece, *state in zip(mixes[now - 1], *parts, strict=True):
                    self.states[piece] = state
            if now + 1 < len(mixes):
                ready[now + 1] = self._mixed(mixes[now + 1])

        exchange(-1)
        for now in range(len(mixes)):
            thread_map(lambda job: job(), [partial(visit, ready[now][0]), partial(exchange, now)])
        exchange(len(mixes))

    def _mixed(self, pieces: list[int]) -> tuple[_Batch, list[int]]:
        """A batch, and how many of its rows each piece has."""
        blocks = []
        for piece in pieces:
            block, at = self.blocks[piece // _PIECES], piece % _PIECES
            blocks.append(block[len(block) * at // _PIECES : len(block) * (at + 1) // _PIECES])
        batch, sizes = self._batch(Block.joined(blocks)), [*map(len, blocks)]
        for piece, size, end in zip(pieces, sizes, np.cumsum(sizes), strict=True):
            if state := self.states[piece]:
                batch.duals[end - size : end], batch.skips[end - size : end] = state
        return batch, sizes

    def _batch(self, block: Block) -> _Batch:
        shape = len(block), self.setup.group.stop - self.setup.group.start
        order, real = (
            np.arange(0, len(block), self.setup.run_length),
            block.rows.shared.values.dtype,
        )
        return _Batch(block, order, np.zeros(shape, real), np.zeros(shape, np.uint8))

    def _visit(self, batch: _Batch, weights: Weights, orders: Pass, stats: np.ndarray) -> None:
        setup, (block, order, duals, skips) = self.setup, batch
        if (warm_start := orders.warm_start) is None:
            self.rng.shuffle(order)
        skips[:, np.flatnonzero(orders.unshrunk)] = 0
        data = shared, local, _ = self._arrays(block)
        row_work = (shared[2].size + shared[3].size) / max(len(duals), 1)
        row_work += local[0].shape[1] * local[2].shape[1] + 50
        at_once = int(_WORK_BETWEEN_CHECKS / (setup.run_length * duals.shape[1] * row_work))
        for span in spans(len(order), at_once):
            checkpoint()
            _loops.sweep(
                order[span], setup.run_length, orders.live, orders.frozen,
                orders.damping * setup.shards, *data, *weights,
                duals, duals[:0] if warm_start is None else warm_start,
                skips, orders.shrink_rate, orders.max_skips, stats,
            )  # fmt: skip

    def _arrays(self, block: Block) -> tuple[tuple, tuple, tuple]:
        """The rows, their local blocks and the loss, as the loop takes them."""
        setup, rows, loss, norms = self.setup, block.rows, block.loss, block.norms
        sparse, dense = block.parts
        local = rows.blocks or LocalBlocks.none(len(norms))
        if setup.strength != rows.strength:
            norms = norms + (setup.strength**2 - rows.strength**2) * local.norms
        costs = [loss.costs, loss.costs if loss.negative_costs is None else loss.negative_costs]
        costs = costs if setup.cost == 1 else [setup.cost * each for each in costs]
        positives = np.zeros(1) if loss.positives is None else loss.positives[setup.group]
        kind = loss.positives is None, loss.squared, float(loss.tube), loss.logistic
        return (
            (sparse.starts, sparse.indices, sparse.values, dense, float(rows.bias), norms),
            (local.points, setup.anchors, local.nearest, local.scales, float(setup.strength)),
            (loss.targets, positives, *costs, *kind),
        )

"""Linear SVMs by dual coordinate descent (Hsieh et al., 2008; Ho & Lin, 2012).

    minimise  P(w) = 1/2 |w|^2 + sum_i C_i max(0, e_i)^power
    classification:  e_i = 1 - t_i w.x_i,  t_i = +1 or -1       regression:  e_i = |w.x_i - t_i| - p

Both have the dual below, so one step serves them. In classification p = 0 and b_i has t_i's sign.

    maximise  D(b) = t.b - p |b|_1 - 1/2 |w|^2 - 1/2 sum_i R_i b_i^2,      w = sum_i b_i x_i
    power 1:  |b_i| <= C_i,  R_i = 0                  power 2:  b_i unbounded,  R_i = 1 / (2 C_i)

P - D is a sum over rows, so a pass estimates it as it goes. Once (P - D) / P seems within the
tolerance, a pass over all rows that changes nothing measures it exactly. The logistic loss has a
step of its own, and an entropy in D.

A pass takes the rows block by block (Yu et al., 2010), and rows in memory are one block. With K
shards, each sweeps its blocks as if its steps were K times as long, and the weights move by the
mean of the changes (CoCoA+; Ma et al., 2015).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from csvm.base.blocks.kept import Here
from csvm.base.errors import CsvmError
from csvm.base.memory import aligned_zeros, require_memory
from csvm.base.parallel import distributed_map, job_count, spans, thread_map
from csvm.base.progress import Advance, stage
from csvm.features.clustering.clusters import LocalBlocks
from csvm.loops.linear import DUAL, GAP, MOVES, SQUARED_STEPS, VIOLATION
from csvm.rows import DenseRows, Rows, SparseRows
from csvm.solvers.linear.proximal import Proximal
from csvm.solvers.linear.sweeps import Block, Pass, Setup, Sweeper, Whole
from csvm.solvers.linear.terms import Expanded, Loss

MAX_PASSES = 1000
_LANES = 16  # Problems that share each fetch of a row.
_WIDE = 512
_WELL_CONDITIONED = 2.0  # Up to this C |x|^2, the condition number, proximal steps do not pay.
_LONG_RUN = 16.0
_MAX_SKIPS = 50
_RUN_IN_BATCH = 16
_LOOKS = {8 << doublings for doublings in range(20)}  # The passes in which shards measure P.
_ALIGNMENT = 0.05  # A typical cosine between a row and a change in w.
_FELT = 0.3  # The share of the estimated drift that a typical row feels.


@dataclass(eq=False)
class Solution:
    """Scores are shared @ weights + intercepts, plus the blocks' products with `local`."""

    weights: np.ndarray  # (width, problems)
    intercepts: np.ndarray  # (problems,): the bias times its weight
    local: np.ndarray  # float32 (problems, k, block width), times the strength
    duals: np.ndarray  # (rows, problems), or no rows unless asked for
    objectives: np.ndarray  # (problems,): D
    gaps: np.ndarray  # (problems,): (P - D) / P in the last pass
    passes: np.ndarray  # (problems,)
    converged: np.ndarray  # bool (problems,)
    supports: np.ndarray  # (problems,): the rows whose dual is not 0


@dataclass(eq=False)
class _Job:
    block: Block
    whole: Whole | None
    damping: float
    lanes: int
    tolerance: float
    max_passes: int
    seed: int
    start: np.ndarray | None
    keep_duals: bool
    certify: bool
    violation: float


def solve(
    rows: Expanded,
    loss: Loss,
    tolerance: float,
    seed: int = 0,
    max_passes: int = MAX_PASSES,
    start: np.ndarray | None = None,
    keep_duals: bool = False,
    certify: bool = True,
    violation: float = 0.0,
    whole: Whole | None = None,
) -> Solution:
    """Solve every problem of `loss`, from the duals `start` if given.

    Without `certify` the gaps are only estimates, which saves a pass. Plain descent also ends
    once no row's optimality condition is off by `violation`, which is LIBLINEAR's kind of rule.
    A problem's answer does not depend on which others share its thread.
    With the `whole`, the rows are only a sample of it, and no duals are taken or given.
    """
    blocks = rows.blocks or LocalBlocks.none(0)
    require_memory(
        2
        * loss.problems
        * (rows.shared.width * rows.shared.values.itemsize + blocks.anchors.nbytes),
        f"the weights of {loss.problems} classes",
        "Lower -k, --components or --hash-bits.",
    )
    block = Block.of(rows, loss)
    # Few rows share a local block, so it does less to worsen the conditioning than the shared part.
    local_norms = rows.strength**2 * rows.blocks.norms if rows.blocks else 0.0
    condition = float(np.mean((block.norms - 0.6 * local_norms) * loss.costs))
    condition *= 0.25 if loss.logistic or not loss.squared else 2
    count, shards = (whole.rows, whole.kept.shards) if whole else (len(rows.shared), 1)
    # A shard's steps count as many times as there are shards, which worsens the condition alike.
    damping, lanes = _plan(rows.shared, count, loss, shards * condition)
    damping = 1.0 if rows.separable else damping
    if isinstance(rows.shared, DenseRows) and rows.shared.width >= _WIDE and not rows.rare:
        lanes *= 2  # Fetching such rows is most of a pass, and a shrunk problem costs nothing.
    limits = tolerance, max_passes, seed, start, keep_duals, certify, violation
    job = _Job(block, whole, damping, lanes, *limits)
    if shards > 1:  # They occupy the workers, so the groups take turns.
        parts = [_solve_group(job, group) for group in spans(loss.problems, lanes)]
    else:
        rounds = -(-loss.problems // (lanes * job_count()))
        groups = spans(loss.problems, -(-loss.problems // (rounds * job_count())))
        label = "Training" if rounds > 1 else None
        if whole:
            parts = thread_map(partial(_solve_group, job), groups, label)
        else:
            parts = distributed_map(_solve_group, job, groups, label)
    solution = parts[0] if len(parts) == 1 else _joined(parts)
    solution.weights = np.ascontiguousarray(solution.weights)
    numbers = (block.norms, solution.objectives, solution.weights, solution.local)
    if not all(np.isfinite(array).all() for array in numbers):
        raise overflow()
    return solution


def overflow() -> CsvmError:
    """The refusal of a run whose numbers are no longer finite."""
    return CsvmError("the numbers overflow in training. Scale the data (--scale) or lower -c.")


def _plan(shared: Rows, rows: int, loss: Loss, condition: float) -> tuple[float, int]:
    """The proximal damping, and how many problems advance together. `condition` is C |x|^2."""
    lanes = 1 if loss.problems == 1 else _LANES // 2 if loss.problems <= _LANES // 2 else _LANES
    if shared.width > rows:
        # With more features than rows, the rows themselves keep the dual well conditioned. Over
        # many passes few rows stay active in any one problem, whose weights alone fit in cache.
        return 1.0, 1 if condition > _LONG_RUN and isinstance(shared, SparseRows) else lanes
    if not condition > _WELL_CONDITIONED:
        return 1.0, lanes
    # A pass or two then solves a step. Rounding in w is 1 / damping times larger in the dual.
    return max(1 / condition, float(np.finfo(shared.values.dtype).eps) ** 0.6), lanes


def _joined(parts: list[Solution]) -> Solution:
    return Solution(
        np.hstack([part.weights for part in parts]),
        np.concatenate([part.intercepts for part in parts]),
        np.concatenate([part.local for part in parts]),
        np.hstack([part.duals for part in parts]),
        np.concatenate([part.objectives for part in parts]),
        np.concatenate([part.gaps for part in parts]),
        np.concatenate([part.passes for part in parts]),
        np.concatenate([part.converged for part in parts]),
        np.concatenate([part.supports for part in parts]),
    )


def _solve_group(job: _Job, group: slice) -> Solution:
    descent = _Descent(job, group)
    with stage("Training" if group.start == 0 else None) as advance:
        descent.run(advance)
    return descent.solution()


class _Descent:
    """The state of the problems that advance together."""

    def __init__(self, job: _Job, group: slice) -> None:
        self.job, self.group = job, group
        rows, count = job.block.rows, group.stop - group.start
        sparse, dense = job.block.parts
        anchors, real = (rows.blocks or LocalBlocks.none(0)).anchors, dense.dtype
        self.weights = (
            aligned_zeros((sparse.width, job.lanes), real),
            aligned_zeros((count, dense.shape[1]), real),
            np.zeros(count),
            aligned_zeros((count, *anchors.shape), np.float32),
        )
        views = [self.weights[0].T, self.weights[1], self.weights[2][:, None]]
        views.append(self.weights[3].reshape(count, -1))
        self.proximal = Proximal([view for view in views if view.size], count, job.damping)
        self.typical_norm = np.sqrt(job.block.norms.mean())
        self.objectives, self.primals, self.measured = np.zeros((3, count))
        self.shrink_rate, self.max_skips = np.zeros(count), 0
        self.frozen, self.converged, self.unshrunk = np.zeros((3, count), bool)
        self.stats = np.zeros((VIOLATION + 1, count))
        self.gaps, self.passes = np.ones(count), np.zeros(count, np.int64)
        whole = job.whole or Whole(Here([job.block]), len(rows.shared))
        self.shards, run = (
            whole.kept.shards,
            _RUN_IN_BATCH if job.whole else rows.run_length,
        )
        setup = Setup(group, run, job.seed, self.shards, whole.cost, rows.strength, anchors)
        self.call = whole.kept.start(partial(Sweeper, setup))

    def sweep(self, live: np.ndarray, warm_start: np.ndarray | None = None) -> None:
        damping = self.job.damping if warm_start is None else 1.0
        shrinking = self.shrink_rate, self.max_skips, self.unshrunk
        orders = Pass(live, self.frozen, damping, *shrinking, warm_start)
        self.stats[[GAP, SQUARED_STEPS, MOVES, VIOLATION]] = 0
        changes: list[np.ndarray] = []
        for stats, more in self.call("sweep", self.weights, orders):
            self.stats[:VIOLATION] += stats[:VIOLATION]
            self.stats[VIOLATION] = np.maximum(self.stats[VIOLATION], stats[VIOLATION])
            changes = [a + b for a, b in zip(changes, more, strict=True)] if changes else more
        for array, change in zip(self.weights, changes, strict=False):
            array += change / self.shards

    def run(self, advance: Advance) -> None:
        job = self.job
        live = np.arange(len(self.gaps))
        if job.start is not None:
            self.sweep(live, np.ascontiguousarray(job.start[:, self.group], self.weights[0].dtype))
            self.proximal.centre_here()
        shown, settling = 0.0, job.max_passes // 50
        for number in range(1, job.max_passes + 1):
            self.max_skips = min(number, _MAX_SKIPS)
            self.sweep(live)
            self.passes[live] = number
            step_solved = self.assess(live)
            if self.shards > 1:
                self.accept_plateau(live[self.frozen[live]])
            converged = self.converged
            live = live[
                ~(converged & (self.frozen | (not job.certify)) | np.isnan(self.gaps))[live]
            ]
            if not len(live):
                return
            # The last passes let w settle, in case the limit is what ends the run.
            if number + settling < job.max_passes:
                self.proximal.advance(live[(step_solved & ~converged & ~self.frozen)[live]])
            self.set_shrink_rate(number)
            looks = number + 1 == job.max_passes or (self.shards > 1 and number + 1 in _LOOKS)
            self.frozen = (converged | looks) & job.certify
            self.unshrunk = self.frozen | (number + settling == job.max_passes)
            done = np.log(max(self.gaps.max(), job.tolerance)) / np.log(min(job.tolerance, 0.5))
            advance(max(done - shown, 0))
            shown = max(done, shown)

    def assess(self, live: np.ndarray) -> np.ndarray:
        """Update the gaps, and say which problems have solved their proximal step well enough."""
        row_gaps = np.maximum(self.stats[GAP], 0)
        squared_v, apart = self.proximal.measure()
        gaps, duals = row_gaps + apart / 2, self.stats[DUAL] - squared_v / 2
        self.objectives[live], self.primals[live] = duals[live], (gaps + duals)[live]
        self.gaps[live] = (gaps / np.maximum(gaps + np.maximum(duals, 0), 1e-300))[live]
        steady = (self.stats[VIOLATION] < self.job.violation) & (self.job.damping == 1)
        self.converged[live] = (steady | (self.gaps <= self.job.tolerance))[live]
        return row_gaps <= (4 if self.job.block.loss.squared else 2) * self.job.damping * apart

    def accept_plateau(self, frozen: np.ndarray) -> None:
        """Shards' duals close the gap long after their mean weights have brought P down.

        So a problem is also solved once doubling the passes gains less than the tolerance.
        """
        steady = abs(self.measured - self.primals) <= self.job.tolerance * self.primals
        self.converged[frozen] |= steady[frozen]
        self.measured[frozen] = self.primals[frozen]

    def set_shrink_rate(self, number: int) -> None:
        """In a pass, a score drifts by about one typical step, and with the proximal centre."""
        moved = self.stats[MOVES] > 0
        steps = np.sqrt(self.stats[SQUARED_STEPS] / np.maximum(self.stats[MOVES], 1))
        drift = steps + _ALIGNMENT * self.typical_norm * self.proximal.speeds
        if number > 1:
            self.shrink_rate[moved] = 1 / (_FELT * drift[moved] + 1e-100)

    def solution(self) -> Solution:
        sparse_w, dense_w, bias_w, local_w = self.weights
        rows, wanted = self.job.block.rows, self.job.keep_duals and not self.job.whole
        local_w *= np.float32(rows.strength)
        parts = dense_w.T, sparse_w[:, : len(bias_w)]
        return Solution(
            np.vstack(parts) if rows.rare else parts[bool(len(sparse_w))],
            bias_w * rows.bias,
            local_w,
            next(self.call("duals")) if wanted else np.zeros((0, len(bias_w)), dense_w.dtype),
            self.objectives,
            self.gaps,
            self.passes,
            self.converged,
            np.sum(list(self.call("supports")), axis=0),
        )

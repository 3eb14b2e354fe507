"""Linear SVMs by dual coordinate descent (Hsieh et al., 2008; Ho & Lin, 2012).

    minimise  P(w) = 1/2 |w|^2 + sum_i C_i max(0, e_i)^power
    classification:  e_i = 1 - t_i w.x_i,  t_i = +1 or -1       regression:  e_i = |w.x_i - t_i| - p

Both have the dual below, so one step serves them. In classification p = 0 and b_i has t_i's sign.

    maximise  D(b) = t.b - p |b|_1 - 1/2 |w|^2 - 1/2 sum_i R_i b_i^2,      w = sum_i b_i x_i
    power 1:  |b_i| <= C_i,  R_i = 0                  power 2:  b_i unbounded,  R_i = 1 / (2 C_i)

P - D is a sum over rows, so a pass estimates it as it goes. Once (P - D) / P seems within the
tolerance, a pass over all rows that changes nothing measures it exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError
from csvm.base.memory import aligned_zeros, require_memory
from csvm.base.parallel import checkpoint, distributed_map, job_count, spans
from csvm.base.progress import Advance, stage
from csvm.features.clustering.clusters import LocalBlocks
from csvm.loops.linear import DUAL, GAP, LANES, MOVES, SQUARED_STEPS, VIOLATION
from csvm.rows import Rows, SparseRows
from csvm.solvers.linear.proximal import Proximal

MAX_PASSES = 1000
_WORK_BETWEEN_CHECKS = 1 << 27
_WELL_CONDITIONED = 2.0  # Up to this C |x|^2, the condition number, proximal steps do not pay.
_LONG_RUN = 16.0
_MAX_SKIPS = 50
_ALIGNMENT = 0.05  # A typical cosine between a row and a change in w.
_RUN, _LONGEST_RUN, _FEWEST_RUNS = 8, 64, 4096

_loops = loops.load("linear")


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

    def __getitem__(self, chosen: slice | np.ndarray) -> "Loss":
        negative = None if self.negative_costs is None else self.negative_costs[chosen]
        targets, costs = self.targets[chosen], self.costs[chosen]
        return replace(self, targets=targets, costs=costs, negative_costs=negative)

    def only(self, problems: np.ndarray) -> "Loss":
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


@dataclass(eq=False)
class _Job:
    rows: Expanded
    loss: Loss
    norms: np.ndarray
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
) -> Solution:
    """Solve every problem of `loss`, from the duals `start` if given.

    Without `certify` the gaps are only estimates, which saves a pass. Plain descent also ends
    once no row's optimality condition is off by `violation`, which is LIBLINEAR's kind of rule.
    A problem's answer does not depend on which others share its thread.
    """
    blocks = rows.blocks or LocalBlocks.none(0)
    require_memory(
        2
        * loss.problems
        * (rows.shared.width * rows.shared.values.itemsize + blocks.anchors.nbytes),
        f"the weights of {loss.problems} classes",
        "Lower -k, --components or --hash-bits.",
    )
    norms = rows.shared.squared_norms() + rows.bias**2
    norms += rows.rare.squared_norms() if rows.rare else 0
    local_norms = rows.strength**2 * rows.blocks.norms if rows.blocks else 0.0
    # Few rows share a local block, so it does less to worsen the conditioning than the shared part.
    condition = float(np.mean((norms + 0.4 * local_norms) * loss.costs))
    damping, lanes = _plan(rows.shared, loss, condition * (2 if loss.squared else 0.25))
    damping = 1.0 if rows.separable else damping
    norms += local_norms
    job = _Job(
        rows,
        loss,
        norms,
        damping,
        lanes,
        tolerance,
        max_passes,
        seed,
        start,
        keep_duals,
        certify,
        violation,
    )
    rounds = -(-loss.problems // (lanes * job_count()))
    groups = spans(loss.problems, -(-loss.problems // (rounds * job_count())))
    parts = distributed_map(_solve_group, job, groups, "Training" if rounds > 1 else None)
    solution = parts[0] if len(parts) == 1 else _joined(parts)
    solution.weights = np.ascontiguousarray(solution.weights)
    numbers = (norms, solution.objectives, solution.weights, solution.local)
    if not all(np.isfinite(array).all() for array in numbers):
        raise overflow()
    return solution


def overflow() -> CsvmError:
    """The refusal of a run whose numbers are no longer finite."""
    return CsvmError("the numbers overflow in training. Scale the data (--scale) or lower -c.")


def _plan(shared: Rows, loss: Loss, condition: float) -> tuple[float, int]:
    """The proximal damping, and how many problems advance together. `condition` is C |x|^2."""
    lanes = 1 if loss.problems == 1 else LANES // 2 if loss.problems <= LANES // 2 else LANES
    if shared.width > len(shared):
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
    )


def _solve_group(job: _Job, group: slice) -> Solution:
    descent = _Descent(job, group)
    with stage("Training" if group.start == 0 else None) as advance:
        descent.run(advance)
    return descent.solution()


class _Descent:
    """The state of up to LANES problems."""

    def __init__(self, job: _Job, group: slice) -> None:
        self.job, self.group = job, group
        rows, loss = job.rows.shared, job.loss
        count, real = group.stop - group.start, rows.values.dtype
        sparse = rows if isinstance(rows, SparseRows) else job.rows.rare
        sparse = sparse or SparseRows.empty(0, real)
        dense = (
            np.zeros((len(rows), 0), real) if rows is sparse else np.ascontiguousarray(rows.values)
        )
        blocks = job.rows.blocks or LocalBlocks.none(len(rows))
        regress = loss.positives is None
        positives = np.zeros(1) if loss.positives is None else loss.positives[group]
        negative_costs = loss.costs if loss.negative_costs is None else loss.negative_costs
        self.data = (
            (sparse.starts, sparse.indices, sparse.values, dense, float(job.rows.bias), job.norms),
            (*blocks.arrays, float(job.rows.strength)),
            (loss.targets, positives, loss.costs, negative_costs, regress, loss.squared,
             float(loss.tube)),
        )  # fmt: skip
        self.weights = (
            aligned_zeros((sparse.width, job.lanes), real),
            aligned_zeros((count, dense.shape[1]), real),
            np.zeros(count),
            aligned_zeros((count, *blocks.anchors.shape), np.float32),
        )
        views = [self.weights[0].T, self.weights[1], self.weights[2][:, None]]
        views.append(self.weights[3].reshape(count, -1))
        self.proximal = Proximal([view for view in views if view.size], count, job.damping)
        self.typical_norm = np.sqrt(job.norms.mean())
        self.objectives = np.zeros(count)
        self.duals = np.zeros((len(rows), count), real)
        self.skips = np.zeros((len(rows), count), np.uint8)
        self.shrink_rate, self.max_skips = np.zeros(count), 0
        self.frozen, self.converged = np.zeros((2, count), bool)
        self.stats = np.zeros((VIOLATION + 1, count))
        self.gaps, self.passes = np.ones(count), np.zeros(count, np.int64)
        self.run_length = job.rows.run_length
        row_work = rows.values.size / len(rows) + blocks.points[0].size * blocks.nearest.shape[1]
        self.runs_at_once = int(_WORK_BETWEEN_CHECKS / (self.run_length * count * (row_work + 50)))

    def sweep(
        self, order: np.ndarray, live: np.ndarray, warm_start: np.ndarray | None = None
    ) -> None:
        damping = self.job.damping if warm_start is None else 1.0
        warm_start = self.duals[:0] if warm_start is None else warm_start
        self.stats[[GAP, SQUARED_STEPS, MOVES, VIOLATION]] = 0
        for span in spans(len(order), self.runs_at_once):
            checkpoint()
            _loops.sweep(
                order[span], self.run_length, live, self.frozen, damping,
                *self.data, *self.weights,
                self.duals, warm_start, self.skips, self.shrink_rate, self.max_skips, self.stats,
            )  # fmt: skip

    def run(self, advance: Advance) -> None:
        job, count = self.job, len(self.gaps)
        rng = np.random.default_rng(job.seed)
        order = np.arange(0, len(self.duals), self.run_length)
        live = np.arange(count)
        if job.start is not None:
            self.sweep(
                order, live, np.ascontiguousarray(job.start[:, self.group].astype(self.duals.dtype))
            )
            self.proximal.centre_here()
        shown, settling = 0.0, job.max_passes // 50
        for number in range(1, job.max_passes + 1):
            rng.shuffle(order)
            self.max_skips = min(number, _MAX_SKIPS)
            self.sweep(order, live)
            self.passes[live] = number
            step_solved = self.assess(live)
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
            self.frozen = (converged | (number + 1 == job.max_passes)) & job.certify
            unshrunk = self.frozen | (number + settling == job.max_passes)
            self.skips[:, live[unshrunk[live]]] = 0
            done = np.log(max(self.gaps.max(), job.tolerance)) / np.log(min(job.tolerance, 0.5))
            advance(max(done - shown, 0))
            shown = max(done, shown)

    def assess(self, live: np.ndarray) -> np.ndarray:
        """Update the gaps, and say which problems have solved their proximal step well enough."""
        row_gaps = np.maximum(self.stats[GAP], 0)
        squared_v, apart = self.proximal.measure()
        gaps, duals = row_gaps + apart / 2, self.stats[DUAL] - squared_v / 2
        self.objectives[live] = duals[live]
        self.gaps[live] = (gaps / np.maximum(gaps + np.maximum(duals, 0), 1e-300))[live]
        steady = (self.stats[VIOLATION] < self.job.violation) & (self.job.damping == 1)
        self.converged[live] = (steady | (self.gaps <= self.job.tolerance))[live]
        return row_gaps <= (4 if self.job.loss.squared else 2) * self.job.damping * apart

    def set_shrink_rate(self, number: int) -> None:
        """In a pass, a score drifts by about one typical step, and with the proximal centre."""
        moved = self.stats[MOVES] > 0
        steps = np.sqrt(self.stats[SQUARED_STEPS] / np.maximum(self.stats[MOVES], 1))
        drift = steps + _ALIGNMENT * self.typical_norm * self.proximal.speeds
        if number > 1:
            self.shrink_rate[moved] = 1 / (drift[moved] + 1e-100)

    def solution(self) -> Solution:
        sparse_w, dense_w, bias_w, local_w = self.weights
        rows = self.job.rows
        local_w *= np.float32(rows.strength)
        parts = dense_w.T, sparse_w[:, : len(bias_w)]
        return Solution(
            np.vstack(parts) if rows.rare else parts[bool(len(sparse_w))],
            bias_w * rows.bias,
            local_w,
            self.duals if self.job.keep_duals else self.duals[:0].copy(),
            self.objectives,
            self.gaps,
            self.passes,
            self.converged,
        )

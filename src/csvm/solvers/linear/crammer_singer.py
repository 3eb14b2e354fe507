"""Crammer and Singer's multi-class SVM, by dual descent on a row at a time (Keerthi et al., 2008).

    minimise  P(w) = 1/2 sum_c |w_c|^2 + sum_i C_i max_c ([c != y_i] + w_c.x_i - w_y_i.x_i)
    maximise  D(b) = sum_i sum_(c != y_i) b_ic - 1/2 sum_c |w_c|^2
    where     w_c = sum_i (C_i [c = y_i] - b_ic) x_i,   b_ic >= 0,   sum_c b_ic = C_i

A row's step is a projection on its simplex. Shrinking leaves most rows with one class, and so with
nothing to do, and the rest with a few. Proximal steps keep large C and unscaled rows affordable.
"""

from dataclasses import replace

import numpy as np

from csvm import loops
from csvm.base.memory import aligned_zeros, require_memory
from csvm.base.parallel import checkpoint, spans
from csvm.base.progress import stage
from csvm.rows import SparseRows
from csvm.solvers.linear.crammer_singer_newton import finish_by_newton
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import overflow
from csvm.solvers.linear.newton import Primal
from csvm.solvers.linear.proximal import Proximal
from csvm.solvers.linear.terms import Expanded

MAX_PASSES = 20_000
_SLOW = 100  # Passes.
_NEWTON_AFTER, _MOST_NEWTON_WEIGHTS = 200, 1500
_WORK_BETWEEN_CHECKS = 1 << 27
_PASS_UPKEEP = 100_000  # What Python spends on a pass, in values visited.
_SHRUNK_WORK = 3  # In full passes: the most that is spent between two of them.
_LEAST_CHANCE = 0.1  # That a pass visits a row which is not shrunk.

_loops = loops.load("crammer_singer")


def minimise_crammer_singer(
    design: Design,
    classes: np.ndarray,
    count: int,
    costs: np.ndarray,
    tolerance: float,
    seed: int = 0,
    violation: float = 0.0,
    real: type = np.float64,
) -> Primal:
    """The weights, as (count, width + 1), for rows whose `classes` are in range(count).

    It ends at a relative duality gap of `tolerance`, or, if that is slow, once no KKT condition is
    off by `violation`, which is LIBLINEAR's kind of rule. Descent holds the weights as `real`.
    """
    if not np.isfinite(design.norms).all():
        raise overflow()
    size = count * (32 * design.width + 12 * len(classes))
    require_memory(size, f"the weights and duals of {count} classes", "Use -s 3.")
    descent = _Descent(design, np.ascontiguousarray(classes, np.int64), count, costs, seed, real)
    few = count * design.width <= _MOST_NEWTON_WEIGHTS
    limit = _NEWTON_AFTER if few else MAX_PASSES
    with stage("Training"):
        converged = descent.run(tolerance, 0 if few else violation, limit)
    sparse_w, dense_w, bias_w = descent.weights
    weights = np.column_stack([sparse_w[:, :count].T if len(sparse_w) else dense_w, bias_w])
    if few and not converged:
        answer = finish_by_newton(design, classes, costs, weights, descent.duals, tolerance)
        return replace(answer, steps=descent.passes + answer.steps)
    support = int(np.count_nonzero(descent.alphas()))
    dual = descent.linear_term - float(descent.proximal.exact_squares()[0]) / 2
    return Primal(weights, dual, descent.passes, support, converged)


class _Descent:
    def __init__(
        self,
        design: Design,
        classes: np.ndarray,
        count: int,
        costs: np.ndarray,
        seed: int,
        real: type,
    ) -> None:
        self.design, self.classes, self.costs = design, classes, costs
        self.rng, rows = np.random.default_rng(seed), design.rows.astype(real)
        sparse = rows if isinstance(rows, SparseRows) else rows[:0].to_sparse()
        dense = np.ascontiguousarray(
            np.zeros((len(rows), 0), real) if rows is sparse else rows.values
        )
        self.data = sparse.starts, sparse.indices, sparse.values, dense, design.bias, design.norms
        lanes = 4 if count <= 4 else -(-count // 8) * 8
        self.weights = (
            aligned_zeros((rows.width - dense.shape[1], lanes), real),
            aligned_zeros((count, dense.shape[1]), real),
            np.zeros(count),
        )
        self.proximal = Proximal([w.reshape(1, -1) for w in self.weights if w.size], 1, 1.0)
        self.duals = np.zeros((len(rows), count))
        self.duals[np.arange(len(rows)), classes] = costs
        self.active, self.counts = np.zeros(self.duals.shape, np.uint32), np.zeros(len(rows), int)
        self.residuals = np.zeros((len(rows), 2))  # Each row's last violation and gap.
        self.row_work = rows.values.size / len(rows) + 30
        self.passes, self.linear_term, self.dual, self.reach = 0, 0.0, 0.0, 1.0

    def alphas(self) -> np.ndarray:
        """Each row's duals of the wrong classes, summed."""
        own = self.classes[:, None] == np.arange(self.duals.shape[1])
        return self.duals.sum(axis=1, where=~own)

    def sweep(self, chosen: np.ndarray, unshrink: bool, frozen: bool) -> None:
        run = Expanded(self.design.rows).run_length
        places = self.rng.permutation(np.arange(0, len(chosen), run))[:, None] + np.arange(run)
        order = chosen[places[places < len(chosen)]]
        for span in spans(
            len(order), int(_WORK_BETWEEN_CHECKS / self.row_work / len(self.duals.T))
        ):
            checkpoint()
            self.linear_term += _loops.sweep(
                order[span], unshrink, frozen, self.proximal.damping, self.reach,
                self.data, self.classes, self.costs, *self.weights,
                self.duals, self.active, self.counts, self.residuals,
            )  # fmt: skip
        self.passes += 1

    def run(self, tolerance: float, violation: float, limit: int) -> bool:
        """Returns whether it converged. A rule is confirmed by a full pass that changes nothing."""
        weighted = live = np.flatnonzero(self.costs)
        full_work = len(weighted) * (self.duals.shape[1] / 3 + 2)
        unshrink, frozen, work, last_full_gap = True, False, 0.0, np.inf
        while self.passes < limit:
            chosen = weighted if unshrink else self.most_violated(live)
            work += self.counts[chosen].sum() + 2 * len(chosen) + _PASS_UPKEEP / self.row_work
            self.sweep(chosen, unshrink, frozen)
            seen = weighted if unshrink else live
            live, (violations, row_gaps) = seen[self.counts[seen] > 1], self.residuals[seen].T
            squared_v, apart = (float(one[0]) for one in self.proximal.measure())
            gap, self.dual = row_gaps.sum() + apart / 2, self.linear_term - squared_v / 2
            if not np.isfinite(gap + self.dual):
                raise overflow()
            met = gap <= tolerance * (gap + max(self.dual, 0))
            if self.passes > _SLOW and apart / 2 <= 3 * tolerance * self.dual:
                met |= violations.max(initial=0) < violation
            if unshrink:
                work, last_full_gap = 0.0, gap
            if met and frozen:
                return True
            # The last passes let w settle, in case the limit is what ends the run.
            moving = not (met or frozen) and self.passes < 0.98 * limit
            if moving and row_gaps.sum() <= 2 * self.proximal.damping * apart:
                self.proximal.advance(np.zeros(1, int))
            if moving and unshrink:
                self.adapt_damping()
            self.set_reach(violations)
            frozen = bool(met and unshrink)
            unshrink = bool(met or work >= _SHRUNK_WORK * full_work or gap < last_full_gap / 10)
            unshrink |= self.passes >= 0.995 * limit
        # On separable rows P is tiny beside C times a violation, and the gap overstates the error.
        return bool(violations.max(initial=0) < violation and gap <= tolerance**0.5 * self.dual)

    def most_violated(self, live: np.ndarray) -> np.ndarray:
        """Rows drawn by their last violation: near-duplicates of two classes need many visits."""
        if self.proximal.damping < 1:  # A moving centre changes every row's violation.
            return live
        violations = self.residuals[live, 0]
        typical = violations @ violations / (violations.sum() + 1e-300)
        return live[violations >= typical * (self.rng.random(len(live)) - _LEAST_CHANCE)]

    def adapt_damping(self) -> None:
        """The dual's condition number goes with alpha |x|^2, and alpha may stay far below C."""
        if self.design.width <= len(self.costs):
            alphas = self.alphas()
            condition = min(alphas @ self.design.norms / max(np.count_nonzero(alphas), 1), 1e9)
            ratio = condition * self.proximal.damping
            if condition > 2 and not 1 / 2 <= ratio <= 2:
                self.proximal.set_damping(float(1 / condition))

    def set_reach(self, violations: np.ndarray) -> None:
        """A score drifts by a few typical violations, and with the proximal centre."""
        typical = violations.sum() / max(np.count_nonzero(violations), 1)
        value = np.sqrt(self.design.norms[:1000].mean() / self.design.width)
        self.reach = float(min(3 * typical + 0.2 * value * self.proximal.speeds[0], 1))

"""Solve the duals of `csvm.solvers.smo.duals` exactly, on blocks of the kernel matrix.

A small problem is solved by pair steps on its whole matrix. A larger one repeats a round: take
the free variables and the worst violators, solve that part loosely in the same way, and bring
the rest of the gradient up to date with one matrix product. Duals that share a matrix share the
rounds, and so the kernel values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.parallel import checkpoint, thread_map
from csvm.base.progress import Advance, stage
from csvm.solvers.smo.cache import CacheBudget
from csvm.solvers.smo.duals import Duals, Kkt, overflow
from csvm.solvers.smo.gram import ComputedGram, Gram, stacked
from csvm.solvers.smo.working_set import working_set

_LARGEST_MATRIX = 4096  # Rows. Larger ones take more memory and are no quicker.
_CHEAP_MATRIX = 1.5e6  # Nanoseconds: about what the rounds' own upkeep would cost.
_VALUES_PER_CALL = 1 << 27  # Keeps a call to the compiled loop well under a second.
_NOISE_PER_TOLERANCE = 4  # The estimate of noise is several times too high.


class _NeedsDouble(Exception):
    """The coefficients have grown so large that single precision would change the answer."""


def solve(
    gram: Gram,
    duals: Duals,
    tolerance: float,
    budget: CacheBudget,
    scalable: bool = False,
    most_steps: float = np.inf,
) -> None:
    """Solve in place from a feasible `beta`, until the tolerance or the step limit is reached.

    `duals.neg_grad` comes in as the targets. If the start is `scalable`, as the answer for a
    lower C is, it first grows by the best factor that its box allows.
    """
    descent = _Descent(budget, int(min(_step_limit(duals), most_steps)), tolerance)
    with stage("Solving") as advance:
        _in_enough_precision(
            lambda one: descent.begin(one, duals, scalable and one is gram, advance),
            gram, duals, tolerance,
        )  # fmt: skip


def solve_stack(
    gram: Gram, places: np.ndarray, duals: Duals, tolerance: float, most_steps: float = np.inf
) -> None:
    """Like `solve`, for many tiny duals. They take the lines of `places` in rotation, as rows."""
    _in_enough_precision(
        lambda one: _on_stack(one, places, duals, tolerance, most_steps), gram, duals, tolerance
    )


def solve_row_by_row(
    gram: ComputedGram,
    places: np.ndarray,
    duals: Duals,
    tolerance: float,
    budget: CacheBudget,
    most_steps: float = np.inf,
) -> None:
    """Like `solve` from a `beta` of zero, for a dual on each line of `places`.

    Kernel rows are computed as the steps need them, which spares most where support vectors are
    few. The duals that this leaves unsolved go on one by one.
    """
    targets = duals.neg_grad.copy()
    if _resolves(targets, tolerance):
        with budget.storing(gram[places[0]]):
            most = int(min(_first_run(duals), most_steps))
            duals.descend_on_points(gram.convert(), gram.members[places], tolerance, most)
    unsolved = (duals.check_kkt().gaps > tolerance) | _too_noisy(gram, duals, tolerance)
    duals.neg_grad[unsolved] = targets[unsolved]
    thread_map(
        lambda at: solve(gram[places[at]], duals.one(at), tolerance, budget, False, most_steps),
        np.flatnonzero(unsolved).tolist(),
    )


def _in_enough_precision(
    run: Callable[[Gram], None], gram: Gram, duals: Duals, tolerance: float
) -> None:
    """Run in the matrix's own precision, and if that will not do, go on in double."""
    targets = duals.neg_grad.copy()
    try:
        if gram.error and not _resolves(targets, tolerance):
            raise _NeedsDouble
        run(gram)
    except _NeedsDouble:
        duals.neg_grad[...] = targets
        run(gram.precise())


def _resolves(targets: np.ndarray, tolerance: float) -> bool:
    """Whether gradients in single precision have digits enough."""
    return not np.ptp(targets) * 2.0**-19 > tolerance


def _too_noisy(gram: Gram, duals: Duals, tolerance: float) -> np.ndarray:
    noise = gram.error * np.sqrt(np.vecdot(duals.beta, duals.beta))
    return ~(noise < _NOISE_PER_TOLERANCE * tolerance)


def _check_noise(gram: Gram, duals: Duals, tolerance: float) -> None:
    if gram.error and _too_noisy(gram, duals, tolerance).any():
        raise _NeedsDouble


def _on_stack(
    gram: Gram, places: np.ndarray, duals: Duals, tolerance: float, most_steps: float
) -> None:
    matrix = gram.matrix()
    if not np.isfinite(matrix.diagonal()).all():
        raise overflow()
    matrices = stacked(matrix, places)
    shape = (-1, len(matrices), 1, duals.size)
    if duals.beta.any():
        duals.neg_grad -= (duals.beta.reshape(shape) @ matrices).reshape(duals.neg_grad.shape)
    while True:
        checkpoint()
        _check_noise(gram, duals, tolerance)
        kkt = duals.check_kkt()
        unsolved = np.count_nonzero(kkt.gaps > tolerance)
        before = duals.steps.sum()
        if not unsolved or duals.steps.max() >= min(_step_limit(duals), most_steps):
            return
        most = _VALUES_PER_CALL // (duals.size + 200) // unsolved + 1
        duals.descend(matrices, kkt, tolerance, int(min(most, most_steps - duals.steps.max())))
        if duals.steps.sum() == before:
            if gram.error:
                raise _NeedsDouble
            return


def _first_run(duals: Duals) -> int:
    """The steps to take before any variable is left out."""
    return max(2 * duals.size, 4000)


def _step_limit(duals: Duals) -> int:
    """Twice LIBSVM's, since some steps here go into parts that are later solved again."""
    return 2 * max(10_000_000, 100 * duals.size)


@dataclass(eq=False)
class _Descent:
    budget: CacheBudget
    step_limit: int
    final_tolerance: float

    def begin(self, gram: Gram, duals: Duals, scalable: bool, advance: Advance) -> None:
        cheap = len(gram) ** 2 * gram.cost < _CHEAP_MATRIX * len(duals)
        if cheap and len(gram) <= self._most_rows(gram):
            with self.budget.storing(gram):
                gram = gram.stored()
                _start(gram, duals, scalable)
                self._on_matrix(gram, duals, self.final_tolerance)
                del gram  # Before another thread may take its share of the budget.
        else:
            _start(gram, duals, scalable)
            self._with_cache(gram, duals, self.final_tolerance, advance)

    def _most_rows(self, gram: Gram) -> int:
        return min(_LARGEST_MATRIX, self.budget.most_rows(gram))

    def _unsolved(self, gram: Gram, duals: Duals, tolerance: float) -> Kkt | None:
        checkpoint()
        _check_noise(gram, duals, self.final_tolerance)
        kkt = duals.check_kkt()
        going = (kkt.gaps > tolerance) & (duals.steps < self.step_limit)
        return kkt if going.any() else None

    def _with_cache(
        self, gram: Gram, duals: Duals, tolerance: float, advance: Advance | None = None
    ) -> None:
        with self.budget.caching(gram) as (cached, budget):
            replace(self, budget=budget)._in_rounds(cached, duals, tolerance, advance)
            del cached  # Before another thread may take its share of the budget.

    def _in_rounds(
        self, gram: Gram, duals: Duals, tolerance: float, advance: Advance | None = None
    ) -> None:
        first_gap, done = 0.0, 0.0
        while kkt := self._unsolved(gram, duals, tolerance):
            gap, before = kkt.gaps.max(), duals.steps.sum()
            first_gap = max(first_gap, gap)
            share = np.log(first_gap / gap) / np.log(first_gap / tolerance)
            if advance and share > done:
                advance(share - done)
                done = share
            chosen, loose = working_set(duals, kkt, tolerance, self._most_rows(gram))
            part, local = duals.restricted(chosen), gram[chosen]
            if len(local) <= self._most_rows(gram):
                with self.budget.storing(local):
                    self._on_matrix(local.stored(), part, loose)
            else:
                self._with_cache(local, part, loose)
            _merge(gram, duals, chosen, part)
            if duals.steps.sum() == before:
                return

    def _on_matrix(self, gram: Gram, duals: Duals, tolerance: float) -> None:
        matrix = gram.matrix()
        if not np.isfinite(matrix.diagonal()).all():
            raise overflow()
        needs_double = []

        def step(dual: int) -> None:
            try:
                self._step(gram, matrix, duals.one(dual), tolerance)
            except _NeedsDouble:  # The others go on, or their state would depend on the threads.
                needs_double.append(dual)

        thread_map(step, range(len(duals)))
        if needs_double:
            raise _NeedsDouble

    def _step(self, gram: Gram, matrix: np.ndarray, dual: Duals, tolerance: float) -> None:
        """Pair steps. Between runs of them, whatever has settled at a bound is left out."""
        most, stepped = _first_run(dual), False
        while kkt := self._unsolved(gram, dual, tolerance):
            before = dual.steps[0]
            if stepped and dual.size > 64:
                violations, active = dual.violations(kkt)
                active |= violations.max(axis=0) > -kkt.gaps[0] / 4
                active[kkt.pairs] = True
                if 2 * len(chosen := np.flatnonzero(active)) < dual.size:
                    part, local = dual.restricted(chosen), gram[chosen].stored()
                    self._step(local, local.values, part, max(tolerance, kkt.gaps[0] / 20))
                    _merge(gram, dual, chosen, part)
            if dual.steps[0] == before:
                dual.descend(matrix[None], kkt, tolerance, min(most, int(self.step_limit - before)))
                most, stepped = min(most * 3 // 2, _VALUES_PER_CALL // (dual.size + 200)), True
            if dual.steps[0] == before:  # What is left is below the arithmetic's resolution.
                return


def _start(gram: Gram, duals: Duals, scalable: bool) -> None:
    """Turn the targets into the negative gradient at the starting point."""
    used = np.flatnonzero(duals.beta.any(axis=0))
    if not len(used):
        return
    beta = duals.beta[:, used]
    fitted = gram.times(np.arange(len(gram)), used, beta)
    if scalable:
        slope = (duals.neg_grad[:, used] * beta - duals.tube * abs(beta)).sum()
        room = (np.where(beta > 0, duals.high[:, used], duals.low[:, used]) / beta)[beta != 0].min()
        factor = min(slope / (fitted[:, used] * beta).sum(), room)
        if factor > 1:
            duals.beta[...] = (duals.beta * factor * (1 + 1e-15)).clip(duals.low, duals.high)
            fitted *= factor
    duals.neg_grad -= fitted


def _merge(gram: Gram, duals: Duals, chosen: np.ndarray, part: Duals) -> None:
    """Take over a part's solution, and bring the other variables' gradients up to date."""
    changes = part.beta - duals.beta[:, chosen]
    changed = np.flatnonzero(changes.any(axis=0))
    duals.beta[:, chosen], duals.neg_grad[:, chosen] = part.beta, part.neg_grad
    others = np.ones(duals.size, bool)
    others[chosen] = False
    if len(changed) and len(rest := np.flatnonzero(others)):
        duals.neg_grad[:, rest] -= gram.times(rest, chosen[changed], changes[:, changed])

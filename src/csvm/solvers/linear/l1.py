"""Sparse linear classifiers, by proximal Newton steps on working sets of features.

    minimise  P(w) = |w|_1 + sum_i C_i loss(t_i w.x_i)
    maximise  D(a) = sum_i C_i min_m [loss(m) + a_i m],   where  |sum_i C_i a_i t_i x_i|_inf <= 1

The steps are newGLMNET's (Yuan, Ho & Lin, 2012). As in Blitz, celer and skglm (Johnson & Guestrin,
2015; Massias et al., 2018; Bertrand et al., 2022), each sees only the features in use and the worst
violators. The loss's slopes, scaled to be feasible, give a and so a duality gap. Several problems
advance together, so that each row is fetched once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.base.parallel import checkpoint, distributed_map, spans, thread_map
from csvm.base.progress import stage
from csvm.features.columns import Columns
from csvm.rows import Rows, SparseRows
from csvm.solvers.linear.design import Design
from csvm.solvers.linear.dual import Loss, overflow
from csvm.solvers.linear.hessian import Hessian
from csvm.solvers.linear.lasso import Lasso, root_of_hessian, submatrix
from csvm.solvers.linear.losses import Logistic, MarginLoss, SquaredHinge
from csvm.solvers.linear.newton import MAX_STEPS, ROUNDING, TOGETHER, Primal

_FEWEST_NEW = 100  # Features that may join a working set.
_NEARLY_VIOLATING = 0.9  # A gradient of this size may pass 1 within a step.
_ROUGH_STEPS = 25  # These get a sampled Hessian in single precision, which is usually enough.
_SAMPLE_PER_FEATURE, _FEWEST_SAMPLED = 20, 2000
_CHEAP_VALUES = 100_000  # With no more, the steps that prove the tolerance cost next to nothing.
_ROWS_AT_ONCE = 1 << 15  # For the loss, whose logarithms rival the products on narrow rows.
_SUFFICIENT, _HALVINGS = 0.01, 60  # Of Armijo's line search.


@dataclass(eq=False)
class _Job:
    design: Design
    loss: Loss
    logistic: bool
    tolerance: float
    seed: int
    start: np.ndarray | None


def minimise_l1(
    design: Design,
    loss: Loss,
    logistic: bool,
    tolerance: float,
    seed: int = 0,
    start: np.ndarray | None = None,
) -> list[Primal]:
    """Solve every problem of `loss` to a relative gap, from the rows of `start` if given.

    Near the end the error is about the gap's square. So a share of the tolerance's root will do,
    once a step promises to gain less than the tolerance.
    """
    numbers = (loss.problems + 4 * min(loss.problems, TOGETHER)) * design.width
    require_memory(8 * numbers, f"the weights of {loss.problems} classes", "Use --hash-bits.")
    width, kept = design.width, np.arange(design.width)
    if logistic and 2 * len(usable := _screened(design, loss)) < width:
        kept = np.append(usable.used, kept[-1])
        design = Design(usable.apply(design.rows), design.bias, design.free_bias)
    job = _Job(design, loss, logistic, tolerance, seed, None if start is None else start[:, kept])
    parts = distributed_map(_solve_group, job, spans(loss.problems, TOGETHER), "Training")
    answers = [answer for part in parts for answer in part]
    for answer in answers:
        answer.weights, found = np.zeros(width), answer.weights
        answer.weights[kept] = found
    return answers


def _screened(design: Design, loss: Loss) -> Columns:
    """The features whose gradient can reach 1, given that no logistic slope exceeds 1."""
    rows = design.rows
    if not isinstance(rows, SparseRows) or rows.width < len(rows):  # Few would be spared.
        return Columns(np.arange(rows.width, dtype=np.int32))
    costs = np.maximum(loss.costs, 0 if loss.negative_costs is None else loss.negative_costs)
    largest = replace(rows, values=abs(rows.values)).transposed_dot(costs[:, None])
    return Columns(np.flatnonzero(largest > 1).astype(np.int32))


def _solve_group(job: _Job, group: slice) -> list[Primal]:
    design, numbers = job.design, range(group.start, group.stop)
    if job.start is None:
        weights, scores = (np.zeros((len(numbers), n)) for n in (design.width, len(design.rows)))
    else:
        weights, scores = job.start[group].copy(), design.dot(job.start[group])
    live = problems = [_Problem(job, *its) for its in zip(numbers, weights, scores, strict=True)]
    with stage("Training") as advance:
        for _ in range(MAX_STEPS):
            checkpoint()
            gradients = design.transposed_dot(np.array([one.slopes for one in live]))
            solved = thread_map(
                lambda its: its[0].assess(its[1]), zip(live, gradients, strict=True)
            )
            advance(sum(solved) / len(problems))
            live = [one for one, done in zip(live, solved, strict=True) if not done]
            if not live:
                break
            _step(design, live)
    return [
        Primal(one.w, one.objective, one.steps, int(np.count_nonzero(one.slopes)), one not in live)
        for one in problems
    ]


def _step(design: Design, problems: list[_Problem]) -> None:
    """Among many sparse features, it first drops those that are in nobody's working set."""
    rows, kept = design.rows, np.arange(design.width)
    if isinstance(rows, SparseRows) and len(problems) > 1:
        used = np.unique(np.concatenate([kept[-1:], *(one.chosen for one in problems)]))
        if 2 * len(used) < design.width:
            rows = submatrix(rows, np.arange(len(rows)), np.ones(len(rows)), used[:-1])
            design, kept = Design(rows, design.bias, design.free_bias), used
    for one in problems:
        one.places = kept.searchsorted(one.chosen)
    if problems[0].job.logistic:  # A sample of the rows could miss all those of a rare feature.
        diagonals = design.diagonal(np.array([one.curvatures for one in problems]))
        for one, diagonal in zip(problems, diagonals, strict=True):
            one.least_diagonal = 0.8 * diagonal[one.places]
    elif fresh := [one for one in problems if one.carries_hessian and not one.hessian]:
        shared = Hessian.of(fresh[0].job.design, fresh[0].curvatures.copy(), None)
        for one in fresh:  # At the start, every row has curvature in every problem.
            one.hessian = shared
    changes = design.dot(np.array(thread_map(lambda one: one.direction(design), problems)))
    thread_map(lambda its: its[0].move(its[1]), zip(problems, changes, strict=True))


class _Problem:
    places: np.ndarray  # Of the working set, among the columns of this step's design.

    def __init__(self, job: _Job, number: int, w: np.ndarray, scores: np.ndarray) -> None:
        self.job, self.rng, self.penalties = (
            job,
            np.random.default_rng(job.seed),
            job.design.penalised,
        )
        self.loss: MarginLoss = Logistic() if job.logistic else SquaredHinge()
        self.signs, self.costs = job.loss.signs_and_costs(number)
        self.w, self.margins = w, self.signs * scores
        self.runs = spans(len(scores), _ROWS_AT_ONCE)
        self.objective = float(self.penalties @ abs(w)) + self.total(self.loss.values, self.margins)
        self.steps, self.gain = 0, np.inf  # What the last step promised, if it was taken.
        self.hessian: Hessian | None = None
        self.least_diagonal: np.ndarray | float = 0.0
        self.alphas, self.slopes, self.curvatures = np.empty((3, len(scores)))
        self.differentiate()

    def differentiate(self) -> None:
        def fill(run: slice) -> None:
            self.alphas[run], curvatures = self.loss.derivatives(self.margins[run])
            self.slopes[run] = -self.costs[run] * self.signs[run] * self.alphas[run]
            self.curvatures[run] = self.costs[run] * curvatures

        thread_map(fill, self.runs)

    def total(self, term: Callable[[np.ndarray], np.ndarray], per_row: np.ndarray) -> float:
        """The sum over the rows of C times a term."""
        return float(sum(thread_map(lambda run: self.costs[run] @ term(per_row[run]), self.runs)))

    def assess(self, gradient: np.ndarray) -> bool:
        """Whether the problem is solved. Also chooses the next working set."""
        sizes, free = abs(gradient), self.job.design.free_bias
        largest, tolerance = sizes[: len(sizes) - free].max(initial=1), self.job.tolerance
        settled = self.gain <= tolerance * self.objective
        dear = self.job.design.rows.values.size > _CHEAP_VALUES
        allowed = max(tolerance**0.5 / 4 * (settled and dear), tolerance) * self.objective
        gap = self.loss.least_gap(self.costs, self.alphas, 1 / largest)
        if not allowed < gap < np.inf:  # Otherwise the bound settles it, without logarithms.
            gap = self.objective - self.total(self.loss.dual_values, self.alphas / largest)
        if free:  # Its constraint is not met exactly. This is the effect to first order.
            gap += sizes[-1] * (1 + 2 * abs(self.w[-1]))
            sizes[-1] = np.inf
        if not np.isfinite(gap):
            raise overflow()
        sizes[self.w != 0] = np.inf
        chosen = np.flatnonzero(sizes > _NEARLY_VIOLATING)
        used = int(np.count_nonzero(self.w[chosen]))
        if len(chosen) > (size := used + max(used, _FEWEST_NEW)):
            chosen = np.sort(chosen[np.argpartition(sizes[chosen], -size)[-size:]])
        self.chosen, self.gradient = chosen, gradient[chosen]
        stalled = self.gain <= ROUNDING * self.objective or not len(chosen)
        return bool(gap <= allowed or stalled)

    def sampled_curvatures(self) -> np.ndarray:
        """Right on average. Few rows have much curvature, and the rest are mostly left out."""
        rows = len(self.curvatures)
        wanted = max(_SAMPLE_PER_FEATURE * len(self.chosen) + _FEWEST_SAMPLED, rows // 8)
        level = self.curvatures.sum() / (min(wanted, rows) if self.rough else 100 * rows)
        return np.maximum(self.curvatures, level) * (
            self.curvatures > level * self.rng.random(rows)
        )

    @property
    def rough(self) -> bool:
        return self.steps < _ROUGH_STEPS

    @property
    def carries_hessian(self) -> bool:
        """Whether updating that of all the features is cheaper than forming the working set's."""
        design = self.job.design
        return not self.job.logistic and 2 * len(self.chosen) > design.width and design.narrow

    def curvature(self, design: Design) -> Rows | np.ndarray:
        """On the working set, as `Lasso` takes it."""
        if self.carries_hessian:
            self.hessian = Hessian.of(self.job.design, self.curvatures.copy(), self.hessian)
            if not np.isfinite(self.hessian.gram).all():
                raise overflow()
            return self.hessian.block(self.chosen)
        curvatures = self.sampled_curvatures() if self.job.logistic else self.curvatures
        return root_of_hessian(design, curvatures, self.places)

    def direction(self, design: Design) -> np.ndarray:
        """To near the minimum of the quadratic model on the working set."""
        w, penalties = self.w[self.chosen], self.penalties[self.chosen]
        terms = self.curvature(design), self.least_diagonal, self.gradient, w, penalties
        self.step = Lasso(*terms, self.rough, self.rng).solve() - w
        direction = np.zeros(design.width)
        direction[self.places] = self.step
        return direction

    def move(self, changes: np.ndarray) -> None:
        """Take as much of the step as lowers P enough. `changes` is its effect on the scores."""
        w, penalties = self.w[self.chosen], self.penalties[self.chosen]
        promised = -self.gradient @ self.step - penalties @ (abs(w + self.step) - abs(w))
        if not np.isfinite(promised):
            raise overflow()
        changes *= self.signs
        self.steps, self.gain = self.steps + 1, 0.0
        for length in 0.5 ** np.arange(_HALVINGS):
            margins, moved = self.margins + length * changes, w + length * self.step
            objective = float(penalties @ abs(moved)) + self.total(self.loss.values, margins)
            if objective <= self.objective - _SUFFICIENT * length * promised:
                self.gain = promised if objective < self.objective else 0.0
                self.w[self.chosen], self.margins, self.objective = moved, margins, objective
                self.differentiate()
                return

"""Linear models by Newton's method in the primal (Keerthi & DeCoste, 2005; Galli & Lin, 2021).

    minimise  P(w) = 1/2 |w|^2 + sum_i C_i loss(e_i),   with e_i as in `csvm.solvers.linear.dual`

With the dual variables b_i = -dloss_i/dscore_i, the duality gap is |gradient|^2 / 2. The hinge has
no curvature, so it is smoothed around the latest b, which is an augmented Lagrangian method
(Yan & Li, 2020), and b is renewed until the hinge's own gap is small.
Narrow rows get the Hessian itself. Wide ones get conjugate gradients, for several problems at once
so that each row is fetched once.
"""

from dataclasses import dataclass

import numpy as np

from csvm.base.memory import require_memory
from csvm.base.parallel import checkpoint, distributed_map, spans, thread_map
from csvm.base.progress import stage
from csvm.solvers.linear.design import Design, in_lanes
from csvm.solvers.linear.dual import Loss, overflow
from csvm.solvers.linear.hessian import Hessian
from csvm.solvers.linear.losses import Logistic

MAX_STEPS = 1000
TOGETHER = 16  # Problems that share each fetch of a row.
ROUNDING = 1e-14  # Of P: a step that gains less has met the limit of double precision.
_SHARPENING, _LEAST_SMOOTHING = 0.3, 1e-6
# Where C |x|^2 is huge, a step changes few rows' sides. So the loss starts smoother, and sharpens
# once what is left to gain is a small share of |w|^2.
_EASY_CONDITION, _EASED_GAIN = 300, 1e-3
_SEARCH_STEPS = 40
_FLAT_ENOUGH = 0.02  # A line search ends at this share of its first slope.
_SHARED_FETCH = 0.7  # k problems together cost about this times sqrt(k) passes over the rows.
_MOST_CG_STEPS = 500
_ROUGH, _FINE = 0.3, 0.05  # The slack of CG on all rows, and on a few, where its steps are cheap.
_NEAR_GAP = 10  # Times the tolerance. Within it, a rough step that gains little ends the solve.
_MANY_STEPS = 150
_MILD_CURVATURE = 1e5


@dataclass(eq=False)
class Primal:
    """One problem's answer."""

    weights: np.ndarray  # (width + 1,): the bias's weight is last
    objective: float
    steps: int
    support: int  # Rows whose dual variable is not zero.
    converged: bool
    hessian: Hessian | None = None  # Worth handing to the next solve on these rows.


@dataclass(eq=False)
class _Job:
    design: Design
    loss: Loss
    logistic: bool
    tolerance: float
    start: np.ndarray | None
    hessian: Hessian | None


def minimise(
    design: Design,
    loss: Loss,
    logistic: bool,
    tolerance: float,
    start: np.ndarray | None = None,
    hessian: Hessian | None = None,
) -> list[Primal]:
    """Solve every problem of `loss` to a relative gap, from the rows of `start` if given."""
    groups = spans(loss.problems, 1 if design.narrow else TOGETHER)
    numbers = (loss.problems + 8 * groups[-1].stop - 8 * groups[-1].start) * design.width
    require_memory(8 * numbers, f"the weights of {loss.problems} classes", "Use --hash-bits.")
    parts = distributed_map(
        _solve_group, _Job(design, loss, logistic, tolerance, start, hessian), groups, "Training"
    )
    return [answer for part in parts for answer in part]


def _solve_group(job: _Job, group: slice) -> list[Primal]:
    design = job.design
    live = problems = [_Problem(job, number) for number in range(group.start, group.stop)]
    with stage("Training") as advance:
        if job.start is not None:
            for problem, scores in zip(live, design.dot(job.start[group]), strict=True):
                problem.scores = scores
        for _ in range(MAX_STEPS):
            checkpoint()
            derivatives = [one.derivatives() for one in live]
            slopes, curvatures = map(np.array, zip(*derivatives, strict=True))
            gradients = design.penalised * [one.w for one in live] + design.transposed_dot(slopes)
            going = [
                not one.assess(*its) for one, *its in zip(live, gradients, slopes, strict=True)
            ]
            advance(going.count(False) / len(problems))
            live = [one for one, goes in zip(live, going, strict=True) if goes]
            if not live:
                break
            directions = _directions(design, live, curvatures[going], gradients[going])
            for one, *its in zip(live, directions, design.dot(directions), strict=True):
                one.move(*its)
    return [one.answer(one not in live) for one in problems]


class _Problem:
    def __init__(self, job: _Job, number: int) -> None:
        self.job, loss = job, job.loss
        self.w = np.zeros(job.design.width) if job.start is None else job.start[number].copy()
        self.scores, self.costs = np.zeros(len(loss.targets)), loss.costs
        self.signs, self.hessian = None, job.hessian
        if loss.positives is not None:
            self.signs, self.costs = loss.signs_and_costs(number)
        self.hinge = not job.logistic and not loss.squared
        # The loss has the slope e / smoothing: without end if squared, and up to 1 for the hinge.
        self.smoothing = 0.5
        if self.hinge and self.signs is None:
            self.smoothing = float(np.mean(abs(loss.targets))) or 1.0
        self.least_smoothing = self.smoothing * (_LEAST_SMOOTHING if self.hinge else 1)
        if not (job.logistic or job.design.narrow):
            condition = self.costs @ job.design.norms / len(self.costs)
            self.smoothing = max(self.smoothing, condition / _EASY_CONDITION)
        self.sharpens, self.last_gap = True, 0.0
        # Where CG stalls, steps turn exact. If that is too dear, its residual gets a bound.
        self.exact, self.most_residual = job.design.narrow, np.inf
        self.offsets: np.ndarray | float = 0.0  # Of the scores: where the hinge is smoothed.
        self.gain, self.steps, self.support, self.inner_solved = np.inf, 0, 0, False

    def excess(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each e_i, and the way that the score must go to lower it."""
        if self.signs is not None:
            return 1 - self.signs * scores, self.signs
        errors = self.job.loss.targets - scores
        return abs(errors) - self.job.loss.tube, np.copysign(1.0, errors)

    def derivatives(self, scores: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivative of each row's term in its score."""
        scores = self.scores if scores is None else scores
        excess, signs = self.excess(scores + self.offsets if self.hinge else scores)
        if self.job.logistic:
            alphas, curvatures = Logistic().derivatives(1 - excess)
        else:
            alphas = np.clip(excess / self.smoothing, 0, 1 if self.hinge else None)
            curved = (excess >= 0) & (alphas < 1) if self.hinge else excess >= 0
            curvatures = curved * (1 / self.smoothing)
        return -self.costs * alphas * signs, self.costs * curvatures

    def objective(self) -> float:
        excess, _ = self.excess(self.scores)
        if self.job.logistic:
            losses = Logistic().values(1 - excess)
        else:
            losses = np.maximum(excess, 0) ** (1 if self.hinge else 2)
        return float(self.job.design.penalised @ self.w**2 / 2 + self.costs @ losses)

    def assess(self, gradient: np.ndarray, slopes: np.ndarray) -> bool:
        """Whether the problem is solved. Notes if only its smoothed form is."""
        objective, gap = self.objective(), float(gradient @ gradient) / 2
        if not np.isfinite(objective + gap):
            raise overflow()
        self.gradient, self.support = gradient, int(np.count_nonzero(slopes))
        if not self.hinge and self.smoothing > self.least_smoothing:
            self.inner_solved = min(gap, self.gain) <= _EASED_GAIN * float(self.w @ self.w)
            return False
        allowed, smoothing_gap = self.job.tolerance * objective, 0.0
        if self.hinge:
            errors = (self.job.loss.targets if self.signs is None else self.signs) - self.scores
            smoothing_gap = self.costs @ np.maximum(self.excess(self.scores)[0], 0)
            smoothing_gap += slopes @ errors + self.job.loss.tube * abs(slopes).sum()
        # On unscaled rows the gap overstates the error vastly, and the last gain is a better guide.
        strict = self.job.design.narrow or self.hinge
        share = ROUNDING if strict else max(self.job.tolerance / 4, ROUNDING)
        stalled = self.gain <= share * objective
        rough = not self.exact and self.most_residual == np.inf
        if stalled and (strict or not rough or gap <= _NEAR_GAP * allowed):
            gap = 0.0
        elif stalled:
            # CG has plateaus, where it seems done. A residual r leaves at most |r|^2 / 2 to gain.
            self.exact, self.most_residual = self.job.design.affords_hessian, allowed**0.5
        elif self.steps > _MANY_STEPS:
            self.exact = self.exact or self.job.design.affords_hessian
        if gap + smoothing_gap <= allowed:
            return True
        self.inner_solved = self.hinge and gap <= min(
            smoothing_gap, 10 * _EASED_GAIN * float(self.w @ self.w)
        )
        if self.inner_solved:  # Sharpening makes steps dearer, so it waits until progress slows.
            self.sharpens, self.last_gap = smoothing_gap > self.last_gap / 2, smoothing_gap
        return False

    def move(self, direction: np.ndarray, changes: np.ndarray) -> None:
        """Go near the lowest point on a line, by Newton's method kept within a bracket."""
        penalised = self.job.design.penalised * direction
        start, quadratic = penalised @ self.w, penalised @ direction
        first, squares = self.gradient @ direction, changes**2
        length, low, high = 1.0, 0.0, np.inf
        for _ in range(_SEARCH_STEPS):
            slopes, curvatures = self.derivatives(self.scores + length * changes)
            slope = start + length * quadratic + slopes @ changes
            if abs(slope) <= -_FLAT_ENOUGH * first or first >= 0:
                break
            low, high = (length, high) if slope < 0 else (low, length)
            length -= slope / (quadratic + curvatures @ squares + 1e-300)
            if not low < length < min(high, 4 * low or high):
                # With no curvature at all, a direction can be too long by many powers of ten.
                length = min((low + high) / 2, 4 * low) if low else high / 16
        else:
            length = low
        self.w += length * direction
        self.scores += length * changes
        self.gain, self.steps = -first * max(length, 1) / 2, self.steps + 1
        if self.inner_solved:
            shares = self.derivatives()[0] / np.maximum(self.costs, 1e-300)
            if self.sharpens:
                self.smoothing = max(_SHARPENING * self.smoothing, self.least_smoothing)
            self.offsets = self.smoothing * shares
            self.gain = np.inf

    def gram(self, curvatures: np.ndarray) -> np.ndarray:
        hessian = Hessian.of(self.job.design, curvatures, self.hessian)
        self.hessian = hessian if self.job.design.narrow else None
        return hessian.gram

    def answer(self, converged: bool) -> Primal:
        hessian = self.hessian if self.job.loss.problems == 1 else None
        return Primal(self.w, self.objective(), self.steps, self.support, converged, hessian)


def _directions(
    design: Design, problems: list[_Problem], curvatures: np.ndarray, gradients: np.ndarray
) -> np.ndarray:
    out, exact = np.empty(gradients.shape), np.array([one.exact for one in problems])
    for at in np.flatnonzero(exact):
        out[at] = exact_direction(
            problems[at].gram(curvatures[at]), design.penalised, gradients[at]
        )
    if not exact.all():
        rest = ~exact if exact.any() else slice(None)
        residuals = np.array([one.most_residual for one in problems])[rest]
        out[rest] = _inexact_directions(design, curvatures[rest], gradients[rest], residuals)
    return out


def _inexact_directions(
    design: Design, curvatures: np.ndarray, gradients: np.ndarray, most_residuals: np.ndarray
) -> np.ndarray:
    if np.count_nonzero(curvatures) > _SHARED_FETCH * curvatures.shape[1] * len(curvatures) ** 0.5:
        return _conjugate_directions(design, curvatures, gradients, _ROUGH, most_residuals)

    def from_curved_rows(problem: int) -> np.ndarray:
        curved, one = np.flatnonzero(curvatures[problem]), slice(problem, problem + 1)
        return _conjugate_directions(
            design.of_rows(curved),
            curvatures[one, curved],
            gradients[one],
            _FINE,
            most_residuals[one],
        )

    return np.vstack(thread_map(from_curved_rows, range(len(curvatures))))


def exact_direction(gram: np.ndarray, penalised: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Newton's step for the Hessian gram + diag(penalised)."""
    hessian = gram + np.diag(penalised)
    units = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-10))
    # Beside huge features the penalty is lost to rounding, and repeated ones would be singular.
    balanced = hessian * units * units[:, None] + 1e-13 * np.eye(len(gram))
    return -units * np.linalg.solve(balanced, units * gradient)


def _conjugate_directions(
    design: Design,
    curvatures: np.ndarray,
    gradients: np.ndarray,
    slack: float,
    most_residuals: np.ndarray,
) -> np.ndarray:
    """Each stops once its quadratic model gains little for the steps spent (Nash & Sofer, 1990).

    It goes on, though, while its residual is longer than its entry of `most_residuals`.
    """
    diagonal, norms = design.diagonal(curvatures), np.linalg.norm(gradients, axis=1, keepdims=True)
    # A direction needs few digits, and single precision has them unless the rows are unscaled.
    real = (
        np.float32
        if max(diagonal.max(), curvatures.max(initial=0)) < _MILD_CURVATURE
        else np.float64
    )
    # The diagonal alone can be worse than none, hence the blend (Hsia, Chiang & Lin, 2018).
    scales, penalised = (1 / (1 + 0.01 * diagonal)).astype(real), design.penalised.astype(real)
    by_row = in_lanes(curvatures.astype(real))
    design = design.single if real is np.float32 else design
    directions = np.zeros(gradients.shape, real)
    residuals = (gradients / -np.maximum(norms, 1e-300)).astype(real)
    searches = scales * residuals
    sizes, gains = np.vecdot(searches, residuals), np.zeros(len(gradients))
    live = sizes > 0
    for step in range(1, _MOST_CG_STEPS + 1):
        checkpoint()
        products = design.gram_dot(by_row, searches)
        products += penalised * searches
        lengths = live * sizes / np.maximum(np.vecdot(searches, products), np.finfo(real).tiny)
        directions += lengths[:, None] * searches
        residuals -= lengths[:, None] * products
        gains += lengths * sizes
        going = step * lengths * sizes > slack * gains
        if most_residuals.min() < np.inf:
            going |= norms[:, 0] * np.linalg.norm(residuals, axis=1) > most_residuals
        live &= going
        if not live.any():
            break
        scaled, earlier = scales * residuals, np.maximum(sizes, np.finfo(real).tiny)
        sizes = np.vecdot(scaled, residuals)
        searches *= (live * sizes / earlier)[:, None]
        searches += scaled
    return norms * directions

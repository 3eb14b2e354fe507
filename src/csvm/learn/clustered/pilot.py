"""Small, quick fits that choose the distance and lambda on held-out training rows."""

import math
from dataclasses import dataclass

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.features.clustering.clusters import Clusters, LocalBlocks, cluster_count, usual_overlap
from csvm.features.clustering.metric import metric_factor
from csvm.features.clustering.space import (
    COMPONENTS,
    EXACT_WIDTH,
    SAMPLE_ROWS,
    Space,
    principal_axes,
)
from csvm.learn.clustered.slopes import support_slopes
from csvm.learn.one_vs_rest import SvmSettings, loss_of, settle_svm
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.learn.selection.copies import copies_of
from csvm.model.linear import LinearMachine
from csvm.model.model import REGRESS
from csvm.rows import SparseRows
from csvm.solvers.linear.dual import Expanded, Loss, Solution, solve

LAMBDAS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
"""What the pilot chooses among. 0 is no clusters at all."""
_FIRST_LAMBDA, _NOISY_LAMBDA = 1.0, 0.2
_USUAL_ROWS, _MOST_ROWS, _MOST_CLASSES = 6000, 40_000, 256
_FEWEST_ROWS = 40  # Below this, held-out rows say nothing,
_FEWEST_ROWS_FOR_METRIC = 400  # and below this, nothing about a metric.
_HELD_OUT_SHARE, _ENOUGH_HELD_OUT = 0.25, 1000
# Ratios of one trial's loss to another's.
_WORTH_REFINING, _PLAIN_BIAS, _SPARSE_BIAS = 1.02, 1.01, 1.03
_METRIC_ROUNDS = 4
_TOLERANCE, _PASSES = 0.1, 5
_SHARPNESSES = 2 ** np.arange(-2, 3.5, 0.5)[:, None]
# A pilot on a sample underrates the clusters. So a step down LAMBDAS has to gain this much loss
# for each e-fold of rows left out. A step up costs passes, and has to gain this share.
_STEP_DOWN, _STEP_UP = 0.001, 0.025


@dataclass(eq=False)
class _Candidate:
    """One clustering of the pilot's rows, and the first fit on it."""

    space: Space
    clusters: Clusters
    blocks: LocalBlocks
    solution: Solution
    losses: np.ndarray  # Of each held-out row.


class Pilot:
    """Takes float32 rows that are in random order, or else a random `order` of them."""

    def __init__(self, problem: Problem, seed: int, order: np.ndarray | None = None) -> None:
        rows = len(problem if order is None else order)
        size = min(max(_USUAL_ROWS, rows // 5), _MOST_ROWS)
        self.problem = problem.part(slice(size) if order is None else order[:size])
        self._sample = self.problem.rows[:SAMPLE_ROWS]  # A view, where a space would copy one.
        if len(problem.labels) > _MOST_CLASSES:
            self.problem = problem.subset(_of_first_classes(problem, order)[:size])
        size = len(self.problem)
        cut = int(size * (1 - _HELD_OUT_SHARE))
        self.fitted, self.held_out = slice(0, cut), slice(cut, size)
        if (firsts := copies_of(self.problem.rows)) is not None:
            self.problem = self.problem.part(_by_quarter(firsts, cut, seed))
        # The metric is learned with fixed settings, so it does not depend on the user's.
        self.loss = loss_of(self.problem, settle_svm(self.problem, Options(), _TOLERANCE))
        self.seed, self.growth = seed, rows / size
        self._chosen: dict[str, _Candidate | None] = {}
        self._sparse = isinstance(problem.rows, SparseRows)
        self._plain_space: Space | None = None
        self._frame: np.ndarray | None = None  # The axes to learn along, if features are too many.

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 2])

    def _start(self) -> _Candidate | None:
        """The trial in the plain distance, made when it is first needed."""
        if "plain" not in self._chosen:
            space = self.space("plain")
            self._chosen["plain"] = self._try(space) if len(self.problem) >= _FEWEST_ROWS else None
        return self._chosen["plain"]

    def choose_distance(self) -> str:
        # Sparse rows are wide, and there a metric costs much and has only a few axes to act on.
        few = len(self.problem) < _FEWEST_ROWS_FOR_METRIC
        if few or self._sparse or (plain := self._start()) is None:
            return "plain"
        names = ("diagonal", "full")
        moments = self._slope_moments(plain)
        firsts = thread_map(lambda name: self._stretched(moments, name), names)
        found = {name: trial for name, trial in zip(names, firsts, strict=True) if trial}
        if not found:
            return "plain"
        name = min(found, key=lambda name: found[name].losses.sum())
        if found[name].losses.sum() > _WORTH_REFINING * plain.losses.sum():
            return "plain"
        best = self._refined(found[name], name)
        self._chosen[name] = best
        return name if _clearly_lower(best.losses, plain.losses) else "plain"

    def space(self, distance: str) -> Space:
        """The same space whether the distance was chosen here or given."""
        if distance != "plain" and (trial := self._trial(distance)):
            return trial.space
        if self._plain_space is None:
            if self.problem.rows.width > EXACT_WIDTH:
                self._frame = principal_axes(self._sample, COMPONENTS, self._rng())
            self._plain_space = Space.fit(self._sample, self._rng(), self._frame)
        return self._plain_space

    def _trial(self, distance: str) -> _Candidate | None:
        plain = self._start()
        if distance not in self._chosen:
            first = plain and self._stretched(self._slope_moments(plain), distance)
            self._chosen[distance] = first and self._refined(first, distance)
        return self._chosen[distance]

    def _refined(self, trial: _Candidate, distance: str) -> _Candidate:
        """A better metric gives better slopes, so go round again while that helps."""
        for _ in range(_METRIC_ROUNDS - 1):
            following = self._stretched(self._slope_moments(trial), distance)
            if following is None or following.losses.sum() >= trial.losses.sum():
                break
            trial, earlier = following, trial
            if not _clearly_lower(trial.losses, earlier.losses):
                break
        return trial

    def _stretched(self, moments: np.ndarray, distance: str) -> _Candidate | None:
        metric = metric_factor(moments, distance)
        metric = metric if self._frame is None else self._frame @ metric
        return self._try(Space.fit(self._sample, self._rng(), metric, trim=True))

    def _try(
        self, space: Space, most: int | None = None, overlap: int | None = None
    ) -> _Candidate | None:
        rows = self.problem.rows
        count = cluster_count(len(rows), self.loss.problems, space.width)
        count = min(count, most or count)
        overlap = overlap or usual_overlap(len(rows), count)
        found = Clusters.fit(space, rows, count, overlap, self._rng(), rough=True)
        if found is None:
            return None
        return _Candidate(
            space, *found, *self._fit(*found, self.loss, _FIRST_LAMBDA, self.fitted, self.held_out)
        )

    def _fit(
        self,
        clusters: Clusters,
        blocks: LocalBlocks,
        loss: Loss,
        lam: float,
        fitted: slice | np.ndarray,
        held_out: slice,
    ) -> tuple[Solution, np.ndarray]:
        rows = self.problem.rows
        local = blocks[fitted] if lam else None
        expanded = Expanded(rows[fitted], 1.0, local, math.sqrt(lam), shuffled=True)
        solution = solve(
            expanded, loss[fitted], _TOLERANCE, self.seed, _PASSES,
            keep_duals=True, certify=False,
        )  # fmt: skip
        machine = LinearMachine(solution.weights, solution.intercepts, clusters, solution.local)
        scores = machine.scores_with(rows[held_out], blocks[held_out] if lam else None)
        return solution, self._losses(scores, held_out)

    def _losses(self, scores: np.ndarray, rows: slice) -> np.ndarray:
        """Squared errors of values, or of probabilities, which vary less than mistakes do."""
        weights, targets = self.problem.weights[rows], self.loss.targets[rows]
        if self.problem.task == REGRESS:
            return weights * np.square(scores[:, 0] - targets)
        if scores.shape[1] == 1:
            margins = np.where(targets == 0, scores[:, 0], -scores[:, 0])
        else:
            own = np.arange(len(scores)), targets.astype(int)
            margins, scores[own] = scores[own], -np.inf
            margins -= scores.max(axis=1)
        margins /= abs(margins).mean() or 1
        probabilities = (1 - np.tanh(_SHARPNESSES * margins)) / 2
        losses = weights * np.square(probabilities)
        return losses[losses.sum(axis=1).argmin()]

    def _slope_moments(self, trial: _Candidate) -> np.ndarray:
        """The summed outer products of the scores' slopes at support vectors, along the frame."""
        solution, blocks, projection = trial.solution, trial.blocks, trial.space.projection
        # In order of label, so that the order in which a file shows its classes does not matter.
        problems = np.argsort(self.problem.labels) if len(solution.local) > 1 else np.zeros(1, int)
        shared = solution.weights.T
        if self._frame is not None:
            shared, projection = shared @ self._frame, self._frame.T @ projection
        parts = support_slopes(solution, blocks, problems, shared, projection)
        return sum((part.T @ part for part in parts), np.zeros((len(projection), len(projection))))

    def choose(self, svm: SvmSettings, allow_none: bool) -> tuple[str, float]:
        """The distance and lambda, where the options leave them open."""
        options = svm.asked
        distance = options.distance or self.choose_distance()
        if options.lam:
            return distance, options.lam
        lam, loss = self._choose_lambda(distance, svm, allow_none)
        if lam < _NOISY_LAMBDA and distance != "plain" and not options.distance:
            # On noisy data a metric can win the first trial merely by overfitting less.
            plain_lam, plain_loss = self._choose_lambda("plain", svm, allow_none)
            if plain_loss < loss * _PLAIN_BIAS:
                return "plain", plain_lam
        return distance, lam

    def _choose_lambda(
        self, distance: str, svm: SvmSettings, allow_none: bool
    ) -> tuple[float, float]:
        """Walk along LAMBDAS while the held-out loss falls. Also gives the usual split's loss."""
        trial, options = self._trial(distance), svm.asked
        count = options.clusters if isinstance(options.clusters, int) else None
        if trial and (count or options.overlap):  # Fewer clusters than usual bear more weight.
            trial = self._try(trial.space, count, options.overlap)
        if trial is None:
            return _FIRST_LAMBDA, 0.0
        size, loss = len(self.problem), loss_of(self.problem, svm)
        as_tried = svm.C == 1 and loss.squared and loss.tube == self.loss.tube
        splits: list[tuple[slice | np.ndarray, slice]] = [(self.fitted, self.held_out)]
        if distance == "plain":  # No metric has seen the other quarters, so they can take a turn.
            turns = spans(self.held_out.start, -(-self.held_out.start // 3))
            turns = turns[: _ENOUGH_HELD_OUT // (size - self.held_out.start)]
            splits += [(np.r_[: turn.start, turn.stop : size], turn) for turn in turns]
        weight = sum(self.problem.weights[held_out].sum() for _, held_out in splits)

        def losses_at(lam: float) -> list[float]:
            known = [trial.losses] if as_tried and lam == _FIRST_LAMBDA else []
            fits = [
                self._fit(trial.clusters, trial.blocks, loss, lam, *split)
                for split in splits[len(known) :]
            ]
            return [float(losses.sum()) for losses in known + [losses for _, losses in fits]]

        def cost(lam: float) -> float:
            rungs = LAMBDAS.index(lam) - LAMBDAS.index(_FIRST_LAMBDA)
            penalty = _STEP_DOWN * math.log(self.growth) * max(-rungs, 0)
            return sum(tried[lam]) / (weight or 1) * (1 + _STEP_UP * max(rungs, 0)) + penalty

        ladder, best, tried = LAMBDAS[not allow_none :], _FIRST_LAMBDA, dict[float, list[float]]()
        while True:
            at = ladder.index(best)
            untried = [lam for lam in ladder[max(at - 1, 0) : at + 2] if lam not in tried]
            if not untried:
                break
            tried.update(zip(untried, thread_map(losses_at, untried), strict=True))
            best = min(tried, key=lambda lam: (cost(lam), lam != best))
        if allow_none and 0 < best < _NOISY_LAMBDA:
            # Clusters that gain nothing are dropped, penalty or not. With sparse rows it is the
            # shared weights that a sample underrates, as it shows most features seldom.
            linear = tried.get(0.0) or losses_at(0.0)
            if sum(linear) < (_SPARSE_BIAS if self._sparse else 1) * sum(tried[best]):
                return 0.0, linear[0]
        return best, tried[best][0]


def _by_quarter(firsts: np.ndarray, cut: int, seed: int) -> np.ndarray:
    """An order in which equal rows share a quarter, but for one set at each boundary."""
    together = (
        np.random.default_rng([seed, 5]).permutation(len(firsts))[firsts].argsort(kind="stable")
    )
    third = -(-cut // 3)
    return np.concatenate([*map(np.sort, np.split(together, [third, min(2 * third, cut), cut]))])


def _of_first_classes(problem: Problem, order: np.ndarray | None) -> np.ndarray:
    """The rows, in `order`, of the classes met first. A fit costs in proportion to its classes."""
    order = np.arange(len(problem)) if order is None else order
    classes = problem.classes[order]
    firsts = np.sort(np.unique(classes, return_index=True)[1])[:_MOST_CLASSES]
    return order[np.isin(classes, classes[firsts])]


def _clearly_lower(losses: np.ndarray, others: np.ndarray) -> bool:
    """By a standard error of the row-by-row differences; or by two, if the rows are few."""
    gains = others - losses
    errors = 1 if len(gains) >= _ENOUGH_HELD_OUT else 2
    return bool(gains.mean() > errors * gains.std() / math.sqrt(len(gains)))

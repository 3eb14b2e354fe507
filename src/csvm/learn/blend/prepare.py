"""From a problem to the members' task: distinct rows, scaled, and cut into folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from csvm.features.scaling.mixed import MixedScaling
from csvm.learn.blend.near_copies import Surroundings, near_copies
from csvm.learn.blend.task import BlendSettings, Task, median
from csvm.learn.distinct import distinct_rows
from csvm.learn.problem import Problem
from csvm.learn.selection.copies import joined, repeated_by_chance
from csvm.model.model import REGRESS
from csvm.rows import DenseRows, first_equal
lazy from csvm.learn.selection.held_out import hiding

FEWEST_ROWS = 8
ENOUGH_HELD_OUT = 3000
_MOST_COPIES = 64


def prepare(
    problem: Problem, settings: BlendSettings
) -> tuple[Task, MixedScaling, np.ndarray, np.ndarray]:
    """The task and its scaling; and for its rows, their numbers in the problem and row weights.

    A regression's targets are standardised.
    """
    rng = np.random.default_rng([settings.seed, 1])
    equals = first_equal(problem.rows)
    chosen, row_weights = distinct_rows(problem, rng, equals)
    chosen, row_weights, natural = _with_natural_repeats(problem, chosen, row_weights, equals, rng)
    weights = row_weights * problem.class_weights[problem.classes[chosen]]
    usual = min(weights.mean(), 4 * median(weights))  # A few heavy rows must not mute the rest.
    weights = (weights / usual).clip(1e-20, 1e6).astype(np.float32)
    regression = problem.task == REGRESS
    scaling, (dense, rare, _) = MixedScaling.fit(
        problem.rows,
        chosen,
        weights,
        problem.targets[chosen] if regression else None,
        problem.columns(),
        problem.share,
    )
    matrix, classes = _coded(problem, chosen)
    equals, alone = joined(equals[chosen]), np.arange(len(chosen))
    given = [] if problem.groups is None else [np.unique(problem.groups[chosen], False, True)[1]]

    def grouped(*clumps: np.ndarray) -> np.ndarray:
        groups = joined(*given, *(np.where(natural, alone, each) for each in (equals, *clumps)))
        # Copies may have chained most of the user's groups together.
        return joined(*given) if given and 2 * np.bincount(groups).max() > len(groups) else groups

    def dealt(*clumps: np.ndarray) -> np.ndarray:
        return _folds(grouped(*clumps), classes, matrix, settings.effort, bool(dense.width))

    fold_of = dealt()
    if dense.width and (spread := _with_near_copies(fold_of, dense, grouped, rng)) is not None:
        fold_of = spread
    elif dense.width:
        firsts = np.count_nonzero((clumps := near_copies(dense, rng)) == alone)
        # Clumps that are whole classes are no copies, and would leave nothing to hold out.
        if firsts < len(alone) and (regression or firsts >= 2 * len(problem.labels)):
            fold_of = dealt(clumps)
    task = Task(dense, rare, matrix, classes, weights, equals, fold_of, settings)
    if problem.whole:
        hide = hiding(problem, chosen[task.held_out], chosen[task.fold_of < 0])
        near = None if natural.mean() > 0.1 else Surroundings.of(dense, task.held_out, rng)
        task.whole = problem.whole.map(partial(_block, scaling, usual, hide, near, settings))
    return task, scaling, chosen, row_weights


def _with_near_copies(
    fold_of: np.ndarray,
    rows: DenseRows,
    grouped: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray | None:
    """The folds, joined by their rows' near copies; or None unless they hold few of the rows."""
    held_out = np.flatnonzero(fold_of >= 0)
    if not 0 < 16 * len(held_out) <= len(rows):
        return None
    if not (near := Surroundings.of(rows, held_out, rng)):
        return fold_of
    owners = near.owners(rows)
    groups = grouped(np.where(owners < 0, np.arange(len(rows)), held_out[owners]))
    homes = np.full(len(rows), -1)
    homes[groups[held_out]] = fold_of[held_out]
    return homes[groups] if np.mean(homes[groups] >= 0) <= 1 / 4 else None


def _coded(problem: Problem, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A task's targets and classes."""
    if problem.task == REGRESS:
        return problem.targets[chosen, None].astype(np.float32), None
    classes = problem.labels.argsort().argsort()[problem.classes[chosen]]
    outputs = np.arange(1 if len(problem.labels) == 2 else len(problem.labels))
    return np.where(classes[:, None] == outputs, np.float32(1), np.float32(-1)), classes


def _block(
    scaling: MixedScaling,
    usual: float,
    hide: Callable[[Problem], Problem],
    near: Surroundings | None,
    settings: BlendSettings,
    block: Problem,
) -> Task:
    """A block as its sample was prepared, but with no rows merged."""
    every = np.arange(len(block))
    (dense, rare, trend), (targets, classes) = scaling.apply(block.rows), _coded(block, every)
    targets -= np.reshape(trend, (-1, 1))
    weights = (block.weights / usual).clip(max=1e6).astype(np.float32)
    hidden = (hide(block).row_weights == 0) | (near.owners(dense) >= 0 if near else False)
    fold_of = np.where(hidden, 0, -1)
    return Task(dense, rare, targets, classes, weights, every, fold_of, settings)


def _with_natural_repeats(
    problem: Problem,
    chosen: np.ndarray,
    weights: np.ndarray,
    equals: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows that repeat by chance are unmerged, so that folds can share them. Also says which."""
    firsts = joined(equals[chosen])
    whole = (problem.row_weights % 1 == 0).all()
    counts = weights if whole else np.ones(len(chosen))
    if np.bincount(firsts, counts).max() < 2:
        return chosen, weights, np.zeros(len(chosen), bool)
    natural = repeated_by_chance(problem.rows, chosen, firsts, counts)
    if not natural.any():
        return chosen, weights, natural
    most = -(-_MOST_COPIES // np.bincount(firsts)[firsts])  # A heavy row is in pieces already.
    copies = np.where(natural, counts.clip(1, most), 1).astype(np.int64)
    order = rng.permutation(np.repeat(np.arange(len(chosen)), copies))
    return chosen[order], (weights / copies)[order], natural[order]


def _folds(
    groups: np.ndarray, classes: np.ndarray | None, targets: np.ndarray, effort: int, dense: bool
) -> np.ndarray:
    """Each row's fold, or -1. Groups are dealt out in order of target, which stratifies them.

    Few rows, or few outside the largest class, make four folds. More make two, which hold a
    falling share of the rows.
    """
    leaders = np.flatnonzero(groups == np.arange(len(groups)))
    if classes is not None:  # A class's only group cannot be tested, and is needed in training.
        leaders = leaders[np.bincount(classes[leaders])[classes[leaders]] > 1]
    if len(groups) < FEWEST_ROWS or len(leaders) < 4:
        return np.full(len(groups), -1)
    keys = targets[leaders, 0] if classes is None else classes[leaders]
    telling = len(leaders) if classes is None else 20 * (len(keys) - np.bincount(keys).max())
    size = min(len(leaders), telling)
    enough = ENOUGH_HELD_OUT * effort
    used = 4 if size < enough else 2
    parts = 4 if size < 3 * enough else max(8, 2 * size // (3 * enough))
    if not dense and size >= ENOUGH_HELD_OUT:  # One member needs no weight, and only a score.
        used, parts = 1, max(parts, 5)
    dealt = np.full(len(groups), parts)
    dealt[leaders[np.argsort(keys, kind="stable")]] = np.arange(len(leaders)) % parts
    dealt = dealt[groups]
    spacing = parts // used  # So that each fold's targets spread as the others' do.
    return np.where((dealt % spacing == 0) & (dealt < spacing * used), dealt // spacing, -1)

"""Scoring candidate options on held-out rows, reusing whatever never saw those rows' labels."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError, muted
from csvm.base.parallel import distributed_map
from csvm.features.clustering.clusters import usual_overlap
from csvm.features.clustering.space import Space
from csvm.learn import default
from csvm.learn.options import DEFAULT, KERNEL, LINEAR, MAP, Options, mode_of
from csvm.learn.pilot import Pilot
from csvm.learn.problem import Fit, Problem
from csvm.learn.train import assemble, calibrate, learner
from csvm.learn.validation import OutOfFold, aligned
from csvm.model.machine import NoChoice
from csvm.model.model import CLASSIFY
from csvm.model.predictions import predict
from csvm.rows import DenseRows, Rows

_LOOSE = 10  # A trial's exact kernel stops this many times sooner than the final fit.


@dataclass(eq=False)
class Arena:
    """The scaled rows, and for each fold its training and held-out rows in random order."""

    problem: Problem  # With rows for the default model, or for the user's own mode.
    rbf_rows: Rows | None  # For the plain RBF machine, when it competes with the default model.
    splits: list[tuple[np.ndarray, np.ndarray]]
    spaces: list[dict[str, Space]]  # For each fold, by distance. Learned from its training rows.


@dataclass(eq=False)
class Path:
    """Options that differ in one value only, to be tried in order on one fold."""

    settings: list[Options]
    share: float | None  # Of the usual number of clusters.
    fold: int
    rows: int
    held_out: int
    seconds: float  # After this long, no further fit starts.


def learn_spaces(arena: Arena, distances: list[str], seed: int | None) -> None:
    items = [(fold, distances, seed) for fold in range(len(arena.splits))]
    arena.spaces = distributed_map(_fold_spaces, arena, items) if distances else []


def _fold_spaces(arena: Arena, item: tuple[int, list[str], int | None]) -> dict[str, Space]:
    fold, distances, seed = item
    pilot = Pilot(arena.problem, seed, arena.splits[fold][0])
    return {distance: pilot.space(distance) for distance in distances}


def with_cluster_count(
    options: Options, share: float | None, problem: Problem, space: Space
) -> Options:
    """Fill in -k and --overlap for so many rows."""
    count = options.clusters
    if not isinstance(count, int):
        count = max(2, int((share or 1) * default.usual_count(problem, space)))
    overlap = options.overlap or usual_overlap(len(problem), count)
    return replace(options, clusters=count, overlap=overlap)


def run_path(arena: Arena, path: Path) -> list[tuple[OutOfFold, float] | CsvmError]:
    """The held-out predictions and the seconds of each setting that there was time for."""
    started = time.monotonic()
    options, (fitted, held_out) = path.settings[0], arena.splits[path.fold]
    whole, space = arena.problem, None
    stretched = mode_of(options) == KERNEL and options.distance in ("diagonal", "full")
    if stretched or (mode_of(options) == DEFAULT and options.clusters != 1):
        space = arena.spaces[path.fold][options.distance or "plain"]
    if arena.rbf_rows is not None and mode_of(options) == KERNEL and not stretched:
        whole = replace(whole, rows=arena.rbf_rows)
    problem, rows = whole.subset(fitted[: path.rows]), whole.rows[held_out[: path.held_out]]
    if space is not None and stretched:
        problem.rows, rows = DenseRows(space.points(problem.rows)), DenseRows(space.points(rows))

    results: list[tuple[OutOfFold, float] | CsvmError] = []
    earlier = started
    with muted(), np.errstate(all="ignore"):
        try:
            for fit in _fits(problem, path, space):
                model = assemble(problem, fit)
                if options.probability and not model.has_probabilities:
                    calibrate(model, problem, fit.options)
                said = predict(model, rows, options.metric == "auc", bool(options.probability))
                now = time.monotonic()
                results.append((aligned(said, model, whole, options), now - earlier))
                earlier = now
                if now - started > path.seconds:
                    break
        except CsvmError as refusal:  # Such as an infeasible nu. Other candidates may do.
            results.append(refusal)
    return results


def _fits(problem: Problem, path: Path, space: Space | None) -> Iterator[Fit]:
    settings, first, mode = path.settings, path.settings[0], mode_of(path.settings[0])
    costs = [options.C for options in settings if options.C]
    along_cost = len(set(costs)) == len(settings)
    if problem.task == CLASSIFY and len(problem.labels) == 1:
        return (Fit((), NoChoice(), options) for options in settings)
    if mode == DEFAULT:
        if space is not None:
            settings = [with_cluster_count(one, path.share, problem, space) for one in settings]
        machines = default.machines(problem, space, settings)
        return (Fit((), *pair) for pair in zip(machines, settings, strict=True))
    module = learner(first)
    if mode == MAP and along_cost:
        first = module.settle_map(problem, first)
        if first.map != "exact":
            mapped = module.map_rows(problem.rows, first)
            return (mapped.fit(problem, replace(first, C=cost)) for cost in costs)
        mode, module = KERNEL, learner(first)
    if mode == KERNEL and along_cost:
        return module.fit_path(problem, replace(first, tol=_LOOSE * (first.tol or 1e-3)), costs)
    if mode == LINEAR and along_cost:
        return module.fits_along(problem, first, costs)
    return (module.fit(problem, options) for options in settings)

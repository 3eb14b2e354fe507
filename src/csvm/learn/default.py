"""The default model: scaled rows, overlapping clusters and one linear SVM."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.clustering.clusters import Clusters, block_width, cluster_count, usual_overlap
from csvm.features.clustering.space import COMPONENTS, Space
from csvm.learn.one_vs_rest import fit_machine, positives, with_linear_defaults
from csvm.learn.options import Options
from csvm.learn.pilot import Pilot
from csvm.learn.preparation import scaled
from csvm.learn.problem import Fit, Problem
from csvm.model.linear import LinearMachine
from csvm.rows import Rows, SparseRows
from csvm.solvers.linear.dual import Expanded

COST, TOLERANCE = 1.0, 0.05
_WIDEST_CLUSTERED = 100_000


def fit(problem: Problem, options: Options) -> Fit:
    scaling, problem = scaled(problem, options.seed)
    options = with_linear_defaults(problem, options, COST, TOLERANCE)
    options, space = _settle(problem, replace(options, clusters=options.clusters or "auto"))
    return Fit((scaling,), next(machines(problem, space, [options], shuffled=True)), options)


def fit_clustered(rows: Rows, problem: Problem, options: Options) -> tuple[LinearMachine, Options]:
    """A bias, and the clusters that `options.clusters` asks for, on top of float32 `rows`.

    Returns the machine, and the options with the clusters' choices filled in.
    """
    problem, space = replace(problem, rows=rows), None
    if (options.clusters or 1) != 1:
        order = np.random.default_rng([options.seed or 0, 1]).permutation(len(problem))
        options, space = _settle(problem, replace(options, distance="plain"), order)
    return next(machines(problem, space, [options])), replace(options, distance=None)


def wants_no_clusters(rows: Rows, options: Options) -> bool:
    """Sparse rows with more features than examples are separable as they are, as text is."""
    wide = isinstance(rows, SparseRows) and rows.width > min(len(rows), _WIDEST_CLUSTERED)
    return options.clusters == 1 or (wide and _may_go_without(options))


def _may_go_without(options: Options) -> bool:
    shaped = (options.lam, options.overlap, options.distance)
    return options.clusters in (None, "auto") and all(value is None for value in shaped)


def usual_count(problem: Problem, space: Space) -> int:
    return cluster_count(len(problem), max(len(positives(problem)), 1), space.width)


def _settle(
    problem: Problem, options: Options, order: np.ndarray | None = None
) -> tuple[Options, Space | None]:
    """Fill in the clusters' options, and give their space. A value that the user gave stays."""
    if wants_no_clusters(problem.rows, options):
        return replace(options, clusters=1), None
    if isinstance(options.clusters, int):  # Before the pilot, which many classes make slow.
        blocks = min(options.clusters, len(problem)) * len(positives(problem))
        size = 4 * blocks * block_width(min(problem.rows.width, COMPONENTS))
        require_memory(size, "the clusters' weights", "Lower -k.")
    pilot = Pilot(problem, options.seed, order)
    distance, lam = pilot.choose(options, _may_go_without(options))
    if lam == 0:
        return replace(options, clusters=1), None
    space = pilot.space(distance)
    count = (
        usual_count(problem, space) if options.clusters == "auto" else int(options.clusters or 1)
    )
    overlap = options.overlap or usual_overlap(len(problem), count)
    return replace(options, clusters=count, overlap=overlap, lam=lam, distance=distance), space


def machines(
    problem: Problem, space: Space | None, settings: Iterable[Options], shuffled: bool = False
) -> Iterator[LinearMachine]:
    """A machine for each of the settled options, which share one clustering."""
    found, rows = None, problem.rows
    for options in settings:
        if space is not None and found is None:
            assert options.overlap and isinstance(options.clusters, int)
            size = 4 * len(rows) * (block_width(space.width) + 3 * options.overlap)
            require_memory(size, "the clusters' part of the rows", "Lower --overlap, or use -k 1.")
            rng = np.random.default_rng([options.seed or 0, 3])
            found = Clusters.fit(space, rows, options.clusters, options.overlap, rng)
        clusters, blocks = found or (None, None)
        expanded = Expanded(rows, 1.0, blocks, math.sqrt(options.lam or 0), shuffled)
        yield fit_machine(expanded, problem, options, clusters)

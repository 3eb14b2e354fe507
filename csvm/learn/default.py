"""The default model: scaled rows, overlapping clusters and one linear SVM."""

import math
from dataclasses import replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.clusters import Clusters, block_width, cluster_count, usual_overlap
from csvm.learn.one_vs_rest import fit_machine, positives, with_linear_defaults
from csvm.learn.options import Options
from csvm.learn.pilot import Pilot
from csvm.learn.preparation import scaled
from csvm.learn.problem import Fit, Problem
from csvm.model.linear import LinearMachine
from csvm.rows import Rows, SparseRows
from csvm.solvers.linear import Expanded

COST, TOLERANCE = 1.0, 0.05
_WIDEST_CLUSTERED = 100_000


def fit(problem: Problem, options: Options) -> Fit:
    scaling, problem = scaled(problem, options.seed)
    options = with_linear_defaults(problem, options, COST, TOLERANCE)
    options = replace(options, clusters=options.clusters or "auto")
    machine, options = fit_shuffled(problem, options, Pilot(problem, options))
    return Fit((scaling,), machine, options)


def fit_clustered(rows: Rows, problem: Problem, options: Options) -> tuple[LinearMachine, Options]:
    """A bias, and the clusters that `options.clusters` asks for, on top of float32 `rows`.

    Returns the machine, and the options with the clusters' choices filled in.
    """
    problem = replace(problem, rows=rows)
    if (options.clusters or 1) == 1:
        return fit_machine(Expanded(rows, 1.0), problem, options), options
    order = np.random.default_rng([options.seed or 0, 1]).permutation(len(problem))
    pilot = Pilot(problem, options, order)
    machine, settled = fit_shuffled(problem, replace(options, distance="plain"), pilot)
    return machine, replace(settled, distance=None)


def settle(problem: Problem, options: Options, pilot: Pilot) -> Options:
    """Fill in the clusters' options. A value that the user gave stays."""
    rows, free = problem.rows, options.clusters == "auto"
    asked = any(value is not None for value in (options.lam, options.overlap, options.distance))
    # Sparse rows with more features than examples are already separable: text gains nothing.
    wide = isinstance(rows, SparseRows) and rows.width > min(len(rows), _WIDEST_CLUSTERED)
    if options.clusters == 1 or (free and wide and not asked):
        return replace(options, clusters=1)
    distance = options.distance or pilot.choose_distance()
    lam = options.lam or pilot.choose_lambda(distance, allow_none=free and not asked)
    if lam == 0:
        return replace(options, clusters=1)
    problems = max(len(positives(problem)), 1)
    count = (
        cluster_count(len(rows), problems, pilot.space(distance).width)
        if free
        else int(options.clusters or 1)
    )
    overlap = options.overlap or usual_overlap(len(rows), count)
    return replace(options, clusters=count, overlap=overlap, lam=lam, distance=distance)


def fit_shuffled(problem: Problem, options: Options, pilot: Pilot) -> tuple[LinearMachine, Options]:
    options, rows = settle(problem, options, pilot), problem.rows
    found = None
    if options.clusters != 1:
        assert options.distance and options.overlap and isinstance(options.clusters, int)
        space, rng = pilot.space(options.distance), np.random.default_rng([options.seed or 0, 3])
        size = 4 * len(rows) * (block_width(space.width) + 3 * options.overlap)
        require_memory(size, "the clusters' part of the rows", "Lower --overlap, or use -k 1.")
        found = Clusters.fit(space, rows, options.clusters, options.overlap, rng)
    clusters, blocks = found or (None, None)
    expanded = Expanded(rows, 1.0, blocks, math.sqrt(options.lam or 0))
    return fit_machine(expanded, problem, options, clusters), options

"""Clusters on top of any float32 rows: settling their options, and fitting the machine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.clustering.clusters import Clusters, block_width, cluster_count, usual_overlap
from csvm.features.clustering.space import COMPONENTS, Space
from csvm.learn.clustered.pilot import Pilot
from csvm.learn.one_vs_rest import SvmSettings, fit_machine, positives
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.model.linear import LinearMachine
from csvm.rows import Rows, SparseRows
from csvm.solvers.linear.dual import Expanded

_WIDEST_CLUSTERED = 100_000


@dataclass(eq=False, kw_only=True)
class ClusteredSettings(SvmSettings):
    clusters: int
    overlap: int
    lam: float
    distance: str
    space: Space


def wants_no_clusters(rows: Rows, options: Options) -> bool:
    """Sparse rows with more features than examples are separable as they are, as text is."""
    wide = isinstance(rows, SparseRows) and rows.width > min(len(rows), _WIDEST_CLUSTERED)
    return options.clusters == 1 or (wide and _may_go_without(options))


def _may_go_without(options: Options) -> bool:
    shaped = (options.lam, options.overlap, options.distance)
    return options.clusters in (None, "auto") and all(value is None for value in shaped)


def usual_count(problem: Problem, space: Space, rows: int) -> int:
    """How many clusters suit so many of the problem's rows."""
    return cluster_count(rows, max(len(positives(problem)), 1), space.width)


def settle_clusters(
    problem: Problem, svm: SvmSettings, order: np.ndarray | None = None
) -> SvmSettings:
    """`ClusteredSettings`, or plain ones if clusters would not pay. `order` is as for `Pilot`."""
    options, plain = svm.asked, replace(svm, asked=replace(svm.asked, clusters=1))
    if wants_no_clusters(problem.rows, options):
        return plain
    count = None if options.clusters in (None, "auto") else int(options.clusters or 0)
    if count:  # Before the pilot, which many classes make slow.
        blocks = min(count, len(problem)) * len(positives(problem))
        size = 4 * blocks * block_width(min(problem.rows.width, COMPONENTS))
        require_memory(size, "the clusters' weights", "Lower -k.")
    pilot = Pilot(problem, svm.seed, order)
    distance, lam = pilot.choose(svm, _may_go_without(options))
    if lam == 0:
        return plain
    space = pilot.space(distance)
    count = count or usual_count(problem, space, problem.size)
    overlap = options.overlap or usual_overlap(problem.size, count)
    return ClusteredSettings(
        **vars(svm), clusters=count, overlap=overlap, lam=lam, distance=distance, space=space
    )


def machines(
    problem: Problem, path: Sequence[SvmSettings], prepared: bool = False
) -> Iterator[LinearMachine]:
    """A machine for each of some settings that differ only in C and lambda, on one clustering.

    `prepared` rows are those of `scaling.scaled`, and so in random order.
    """
    found, rows, first = None, problem.rows, path[0]
    if isinstance(first, ClusteredSettings):
        size = 4 * len(rows) * (block_width(first.space.width) + 3 * first.overlap)
        require_memory(size, "the clusters' part of the rows", "Lower --overlap, or use -k 1.")
        rng = np.random.default_rng([first.seed, 3])
        found = Clusters.fit(first.space, rows, first.clusters, first.overlap, rng)
    clusters, blocks = found or (None, None)
    for settings in path:
        strength = math.sqrt(settings.lam) if isinstance(settings, ClusteredSettings) else 0.0
        expanded = Expanded(rows, 1.0, blocks, strength, shuffled=prepared)
        yield fit_machine(expanded, problem, settings, clusters, scaled=prepared)

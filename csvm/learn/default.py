"""The default model: scaled rows, overlapping clusters and one linear SVM."""

import math
from dataclasses import replace

import numpy as np

from csvm.features.clusters import Clusters
from csvm.features.scaling import DenseScaling
from csvm.features.space import Space
from csvm.learn.one_vs_rest import fit_machine, with_linear_defaults
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.model.linear import LinearMachine
from csvm.rows import Rows
from csvm.solvers.linear import Expanded


def fit(problem: Problem, options: Options) -> Fit:
    options = with_linear_defaults(problem, options, 0.5, 0.02)
    scaling = DenseScaling.fit(problem.rows, np.random.default_rng(options.seed or 0))
    options = replace(options, clusters=options.clusters or "auto")
    machine, options = fit_clustered(scaling.apply_all(problem.rows), problem, options)
    return Fit((scaling,), machine, options)


def fit_clustered(rows: Rows, problem: Problem, options: Options) -> tuple[LinearMachine, Options]:
    """A bias, and the clusters that `options.clusters` asks for, on top of float32 `rows`.

    Returns the machine, and the options with the clusters' choices filled in.
    """
    rng = np.random.default_rng(options.seed or 0)
    count = options.clusters or 1
    if isinstance(count, str):
        count = int(max(2 * math.sqrt(len(rows)), len(rows) / 64))
    found = count > 1 and Clusters.fit(Space.fit(rows, rng), rows, count, options.overlap or 8, rng)
    if not found:
        return fit_machine(Expanded(rows, 1.0), problem, options), options
    clusters, blocks = found
    options = replace(options, clusters=count, overlap=clusters.overlap, lam=options.lam or 1.0)
    expanded = Expanded(rows, 1.0, blocks, math.sqrt(options.lam or 1))
    return fit_machine(expanded, problem, options, clusters), options

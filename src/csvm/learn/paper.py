"""--paper: Gu & Han's Clustered SVM with Rumale::SVM's defaults."""

from dataclasses import replace

import numpy as np

from csvm.features.clustering.paper import PaperBlocks
from csvm.features.columns import Columns
from csvm.learn.one_vs_rest import fit_machine, with_linear_defaults
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.solvers.linear.dual import Expanded

CLUSTERS, LAMBDA, COST, TOLERANCE = 8, 1.0, 1.0, 0.01


def fit(problem: Problem, options: Options) -> Fit:
    count = CLUSTERS if options.clusters in (None, "auto") else int(options.clusters or 0)
    options = with_linear_defaults(problem, options, COST, TOLERANCE)
    options = replace(options, clusters=count, lam=options.lam or LAMBDA)
    columns = Columns.fit(problem.rows)
    rows = columns.apply_all(problem.rows)
    rng = np.random.default_rng(options.seed or 0)
    blocks = PaperBlocks.fit(rows, min(count, len(rows)), options.lam or LAMBDA, rng)
    expanded = blocks.apply_all(rows)
    # Sparse rows leave most of each block empty, and only what is used gets a weight.
    used = Columns.fit(expanded)
    machine = fit_machine(Expanded(used.apply_all(expanded)), problem, options)
    return Fit((columns, blocks, used), machine, options)

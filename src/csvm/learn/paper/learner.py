"""The paper's formulation as a mode: one block for each cluster, on the rows as they are."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.clustering.paper import PaperBlocks
from csvm.learn.footprint import Footprint
from csvm.learn.learner import Fit, Learner
from csvm.learn.one_vs_rest import SvmSettings, fit_machine, settle_svm
from csvm.learn.options import KERNEL_ONLY, Options
from csvm.learn.preprocess import Prepared, scaled_if_asked
from csvm.learn.problem import Problem
from csvm.solvers.linear.dual import Expanded
lazy from csvm.learn.selection.space import Axis, SearchSpace

CLUSTERS, LAMBDA, TOLERANCE = 8, 1.0, 0.01


@dataclass(eq=False, kw_only=True)
class PaperSettings(SvmSettings):
    clusters: int
    lam: float


class PaperLearner(Learner[PaperSettings]):
    def check(self, options: Options) -> None:
        super().check(options)
        if options.svm_type in KERNEL_ONLY:
            raise CsvmError(f"-s {options.svm_type} needs an exact kernel. Leave out --paper.")

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        return scaled_if_asked(Prepared((), problem, options), linear=options.clusters == 1)

    def settle(self, problem: Problem, options: Options) -> PaperSettings:
        count = CLUSTERS if options.clusters == "auto" else int(options.clusters or CLUSTERS)
        svm = settle_svm(problem, options, TOLERANCE)
        return PaperSettings(**vars(svm), clusters=count, lam=options.lam or LAMBDA)

    def fit(self, problem: Problem, settings: PaperSettings) -> Fit:
        columns = problem.columns()
        problem = problem.then(columns.apply_all)
        rows, rng = problem.rows, np.random.default_rng(settings.seed)
        blocks = PaperBlocks.fit(rows, min(settings.clusters, len(rows)), settings.lam, rng)
        problem = problem.then(blocks.apply_all)
        # Sparse rows leave most of each block empty, and only what is used gets a weight.
        used = problem.columns()
        problem = problem.then(used.apply_all)
        machine = fit_machine(Expanded(problem.rows), problem, settings)
        return Fit((columns, blocks, used), machine, settings.options)

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        return Footprint.of(problem, copies=7)

    def search_space(self, problem: Problem, options: Options) -> SearchSpace:
        space = super().search_space(problem, options)
        counts = Axis("clusters", [2**power for power in range(13)], 4, [2, 4, 6])
        lambdas = Axis("lam", [0.01, 0.1, 1.0, 10.0, 100.0], 2)
        return replace(space, axes=[counts, lambdas, *space.axes])

"""The Clustered SVM as a mode."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from csvm.learn.clustered.machine import machines, settle_clusters, usual_count, wants_no_clusters
from csvm.learn.clustered.pilot import Pilot
from csvm.learn.clustered.scaling import scaled
from csvm.learn.footprint import Footprint
from csvm.learn.learner import Fit, Learner
from csvm.learn.one_vs_rest import SvmSettings, settle_svm
from csvm.learn.options import DISTANCES, Options, seed_of
from csvm.learn.preprocess import Prepared, hashed_if_asked
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
lazy from csvm.learn.selection.space import Axis, SearchSpace, cost_axis, epsilon_axes

TOLERANCE = 0.05
_MANY_ROWS = 100_000


class ClusteredLearner(Learner[SvmSettings]):
    path_options = ("C", "lam")
    always_scales = True

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        steps, problem, _ = hashed_if_asked(Prepared((), problem, options))
        scaling, problem = scaled(problem, seed_of(options), options.clusters == 1)
        return Prepared((*steps, scaling), problem, options)

    def prepares_again(self, problem: Problem, asked: Options, settled: Options) -> bool:
        return problem.task == REGRESS and settled.clusters == 1 and asked.clusters != 1

    def settle(self, problem: Problem, options: Options) -> SvmSettings:
        return settle_clusters(problem, settle_svm(problem, options, TOLERANCE))

    def fit(self, problem: Problem, settings: SvmSettings) -> Fit:
        return next(self.fit_path(problem, [settings]))

    def fit_path(self, problem: Problem, path: Sequence[SvmSettings]) -> Iterator[Fit]:
        for settings, machine in zip(path, machines(problem, path, prepared=True), strict=True):
            yield Fit((), machine, settings.options)

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        return Footprint.of(problem, copies=2, clustered=options.clusters != 1, dense=True)

    def search_space(self, problem: Problem, options: Options) -> SearchSpace:
        prepared, epsilons = self.prepare(problem, options).problem, epsilon_axes(problem)
        if wants_no_clusters(prepared.rows, options):
            return SearchSpace("linear", replace(options, clusters=1), [*epsilons, cost_axis(2)])
        pilot = Pilot(prepared, seed_of(options))
        distances = [options.distance] if options.distance else DISTANCES
        spaces = {distance: pilot.space(distance) for distance in distances}

        def for_rows(point: Options, rows: int) -> Options:
            count = point.clusters
            if not isinstance(count, int):
                usual = usual_count(prepared, spaces[str(point.distance)], rows)
                count = max(2, int(float(count or 1) * usual))
            return replace(point, clusters=count)

        axes = [
            Axis("distance", DISTANCES, 1, [0, 1, 2]),
            # The best count grows with the sample, so these are multiples of the usual one.
            Axis("clusters", [0.25, 0.5, 1.0, 2.0, 4.0], 2),
            Axis("overlap", [4, 8, 16, 32], 1 + (len(problem) < _MANY_ROWS)),
            *epsilons,
            Axis("C", [0.06, 0.25, 1.0, 4.0, 16.0], 2),
            Axis("lam", [0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0], 5, [2, 3, 4, 5, 6]),
        ]
        return SearchSpace("clustered", options, axes, for_rows)

"""The exact solver as a mode."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.step import fill_by_blocks
from csvm.learn.exact.checks import check_lone_rows, check_solution, warn_if_long
from csvm.learn.exact.duals import Log
from csvm.learn.exact.pairs import Pairs, Solution
from csvm.learn.exact.probability import density_marks, held_out_scores, pairwise_sigmoids
from csvm.learn.exact.settings import TOLERANCE, ExactSettings, cache_bytes, settle
from csvm.learn.footprint import WORKING_BYTES, Footprint
from csvm.learn.kernels import before_scaling, kernel_for, scaled_for_kernel
from csvm.learn.learner import Fit, Learner
from csvm.learn.options import (
    KERNEL_ONLY,
    NU_SVC,
    NU_SVR,
    ONE_CLASS_SVM,
    Options,
    added_parts,
    seed_of,
)
from csvm.learn.preprocess import Prepared
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import Shuffler, others
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS, Model, Origin
lazy from csvm.features.clustering.metric import Stretch
lazy from csvm.learn.clustered.pilot import Pilot
lazy from csvm.learn.clustered.scaling import scaled
lazy from csvm.learn.exact.clusters import Cells
lazy from csvm.learn.exact.streamed import fit_streamed
lazy from csvm.learn.exact.validation import fold_machines
lazy from csvm.learn.selection import space
lazy from csvm.learn.selection.space import SearchSpace

_FEW_ROWS = 2000
_FAR = 4.0
_TRIAL_SLACK = 10  # A trial stops this many times sooner than the final fit.


class ExactLearner(Learner[ExactSettings]):
    path_options = ("C",)
    winsorises = False

    def check(self, options: Options) -> None:
        super().check(options)
        if options.clusters in (None, 1):
            return
        if options.svm_type in KERNEL_ONLY:
            raise CsvmError(
                f"-k goes with -s 0 and -s 3. With -s {options.svm_type}, leave it out."
            )
        if options.kernel == "precomputed":
            raise CsvmError(
                "-k clusters features, and a precomputed kernel has none. Leave it out."
            )

    def check_problem(self, problem: Problem, options: Options) -> None:
        if options.probability and problem.task == CLASSIFY and not problem.has_one_class:
            check_lone_rows(problem)

    def obstacle(self, options: Options) -> str | None:
        if options.kernel == "precomputed":
            return "a precomputed kernel needs them all at once. Use fewer rows."
        if options.svm_type == ONE_CLASS_SVM:
            return "a one-class SVM needs them all at once. Use fewer rows."
        if options.svm_type in KERNEL_ONLY:
            return (
                f"-s {options.svm_type} needs them all at once. "
                f"Use -s {self.usual_svm_type(self.task(options))} with -k auto, or fewer rows."
            )
        if options.clusters in (None, 1):
            return (
                "one exact kernel machine needs them all at once. Add -k auto, or --map nystroem."
            )
        return super().obstacle(options)

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        """With clusters, each row may become a support vector in two."""
        usual = Footprint.of(problem, 3 if options.clusters in (None, 1) else 5, dense=True)
        return Footprint(
            WORKING_BYTES + cache_bytes(options), usual.per_row + 40 * len(problem.labels)
        )

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        if _learns_metric(options):
            return _in_learned_metric(problem, options)
        return scaled_for_kernel(problem, options)

    def settle(self, problem: Problem, options: Options) -> ExactSettings:
        return settle(problem, options)

    def fit(self, problem: Problem, settings: ExactSettings) -> Fit:
        return next(self.fit_path(problem, [settings]))

    def fit_path(
        self, problem: Problem, path: Sequence[ExactSettings], shuffler: Shuffler | None = None
    ) -> Iterator[Fit]:
        """Each fit starts from the one before. `shuffler` draws the folds of -b 1."""
        if path[0].clusters > 1:
            if cells := Cells.of(problem, path[0]):
                if problem.whole:
                    yield from (fit_streamed(cells, settings) for settings in path)
                else:
                    yield from cells.fit_path(path)
                return
            path = [replace(settings, clusters=1) for settings in path]
        if problem.whole:
            raise CsvmError(
                "the rows do not fit in memory, and make but one cluster. Use --map nystroem."
            )
        pairs, solution = Pairs.of(problem, path[0]), None
        warn_if_long(pairs, path[0])
        pairs = pairs.keeping_values(len(path))
        for settings in path:
            solution = pairs.solve(settings, solution)
            check_solution(solution, pairs, settings)
            yield _finished(pairs, settings, solution, shuffler)

    def search_space(self, problem: Problem, options: Options) -> SearchSpace:
        rows = self.prepare(problem, options).problem.rows
        if problem.task == ONE_CLASS and options.kernel != "precomputed":
            # Its scaling leaves outliers far out, where they would set the typical distance.
            rows = (sparse := rows.to_sparse()).with_values(sparse.values.clip(-_FAR, _FAR))
        kernel, unit = kernel_for(rows, options), 1.0
        axes = space.gamma_axes(kernel, None if _learns_metric(options) else rows)
        if problem.task == REGRESS:  # LIBSVM's C and -e are in the target's units.
            unit = problem.target_deviation
            options = replace(options, tol=options.tol or space.rounded(TOLERANCE * unit))
            axes += [] if options.svm_type == NU_SVR else space.epsilon_axes(problem)
        if options.svm_type in (NU_SVC, ONE_CLASS_SVM):
            nus = space.Axis(
                "nu", [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7], 4, [2, 4, 6]
            )
            return space.SearchSpace(kernel.name, options, [*axes, nus])
        axes.append(space.cost_axis(unit=unit))
        loose = space.rounded(_TRIAL_SLACK * (options.tol or TOLERANCE))
        return space.SearchSpace(kernel.name, options, axes, trial_tol=loose)

    def fold_models(
        self, problem: Problem, options: Options, folds: list[np.ndarray]
    ) -> Iterator[Model] | None:
        """All folds have one kernel matrix, unless something is fitted before the solver."""
        # The sigmoid's dual has local optima. With its row order, a small one ends in LIBSVM's.
        order_matters = options.kernel == "sigmoid" and len(problem) <= _FEW_ROWS
        fitted_first = any(part.fitted for part in added_parts(options))
        if order_matters or fitted_first or problem.has_one_class or problem.has_weightless_class:
            return None
        settings = settle(problem, options)
        if options.probability and problem.task != REGRESS:
            return self._calibrated_fold_models(problem, settings, folds)
        return (
            Model(problem.task, problem.labels, (), machine, Origin(self.mode))
            for machine in fold_machines(problem, settings, folds)
        )

    def _calibrated_fold_models(
        self, problem: Problem, settings: ExactSettings, folds: list[np.ndarray]
    ) -> Iterator[Model]:
        """In LIBSVM one random stream cuts the outer folds and then each one's inner folds."""
        shuffler, options = Shuffler(settings.asked.seed), settings.options
        shuffler.shuffled(np.arange(len(problem)))
        for fold in range(len(folds)):
            part = problem.subset(others(folds, fold))
            if part.has_one_class or part.has_weightless_class:
                yield self.train(part, options).model
            else:
                fits = self.fit_path(part, [settle(part, options)], shuffler)
                yield self.assemble(part, next(fits))


def _learns_metric(options: Options) -> bool:
    return options.distance not in (None, "plain")


def _in_learned_metric(problem: Problem, options: Options) -> Prepared:
    """The Clustered SVM's scaling and metric. Rows there have a mean squared norm of 1."""
    prepared, kernel = before_scaling(problem, options, gamma=1.0)
    if problem.task == ONE_CLASS:
        raise CsvmError("--distance is learned from labels, which -s 2 ignores.")
    if kernel.form.histograms:
        raise CsvmError(f"--distance makes negative values, which {kernel.name} cannot take.")
    scaling, shuffled = scaled(problem, seed_of(options))
    space = Pilot(shuffled, seed_of(options)).space(str(options.distance))
    return prepared.then(scaling).then(Stretch(space.padded(max(space.width, 1))))


@np.errstate(all="ignore")
def _finished(
    pairs: Pairs, settings: ExactSettings, solution: Solution, shuffler: Shuffler | None
) -> Fit:
    problem, machine = pairs.problem, pairs.machine(solution, settings)
    weights = np.resize(problem.class_weights, pairs.classes)
    log = Log(settings.svm_type, solution.figures, weights, [])
    fit = Fit((), machine, settings.options, log, support=pairs.support(solution))
    fit.iterations = solution.figures.steps
    fit.converged = bool((solution.figures.gaps <= settings.tol).all())
    if problem.task == CLASSIFY:
        log.ending.append(f"Total nSV = {len(machine.vectors)}")
        if settings.asked.probability:
            shuffler = shuffler or Shuffler(settings.asked.seed)
            scores = held_out_scores(pairs, settings, solution, shuffler)
            fit.calibration = pairwise_sigmoids(problem, scores, settings.asked.balanced)
    elif problem.task == ONE_CLASS and settings.asked.probability:
        scores = fill_by_blocks(machine.scores, problem.rows, 1, np.float64, machine.block_rows)
        fit.calibration = density_marks(scores[problem.row_weights > 0, 0])
    return fit

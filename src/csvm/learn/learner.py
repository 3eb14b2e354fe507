"""The interface that every mode implements, and the one way from options to a model.

resolve -> prepare -> settle -> fit -> calibrate
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.features.step import Step
from csvm.learn.footprint import Footprint
from csvm.learn.options import (
    C_SVC,
    DECLARED,
    EPSILON_SVR,
    NU_SVC,
    NU_SVR,
    ONE_CLASS_SVM,
    Options,
    model_line,
    seed_of,
)
from csvm.learn.preprocess import Prepared, scaled_if_asked
from csvm.learn.problem import HeldOutScores, Problem
from csvm.learn.trained import Trained
from csvm.model.calibration.sigmoids import Calibration
from csvm.model.machine import Machine, NoChoice
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS, Model, Origin
from csvm.rows import DenseRows, Rows
lazy from csvm.learn.selection.calibration import complete, held_out_scores, scores_of_one_fold
lazy from csvm.learn.selection.folds import FOLDS, choose_folds
lazy from csvm.learn.selection.held_out import FoldSplits, held_out, predict_rows
lazy from csvm.learn.selection.search import search
lazy from csvm.learn.selection.space import SearchSpace, cost_axis, epsilon_axes
lazy from csvm.learn.selection.trials import Search


@dataclass(eq=False, kw_only=True)
class Settings:
    """What a mode has settled. A subclass adds fields, named as the options that they settle."""

    asked: Options
    unused: tuple[str, ...] = ()  # Fields that this problem ignores, so that they are not printed.

    @property
    def seed(self) -> int:
        return seed_of(self.asked)

    @property
    def options(self) -> Options:
        """The options that settle to the same, with no choice left open."""
        names = ({one.name for one in fields(self)} & DECLARED.keys()) - set(self.unused)
        return replace(self.asked, **{name: getattr(self, name) for name in names})


@dataclass(eq=False)
class Fit:
    """A learner's result on prepared rows."""

    steps: tuple[Step, ...]
    machine: Machine
    options: Options  # With every choice filled in. They reproduce the fit.
    log: Iterable[str] = ()  # Lines for csvm-train to print.
    # With neither of these, -b 1 takes five more fits.
    calibration: Calibration | None = None
    held_out: HeldOutScores | None = None
    # What the originals' solvers report, for csvm.svm.
    iterations: Sequence[float] | np.ndarray = ()  # For each binary problem.
    converged: bool = True
    support: np.ndarray | None = None  # The row of each support vector.


class Learner[S: Settings](ABC):
    """A mode. It must `settle` and `fit`; the other steps have defaults. It holds no state."""

    tasks: ClassVar[Mapping[int, str]] = {
        C_SVC: CLASSIFY,
        NU_SVC: CLASSIFY,
        ONE_CLASS_SVM: ONE_CLASS,
        EPSILON_SVR: REGRESS,
        NU_SVR: REGRESS,
    }
    """What each -s does. A task's first number is its usual one."""
    path_options: ClassVar[tuple[str, ...]] = ()
    """The settings along which `fit_path` shares work."""
    always_scales: ClassVar[bool] = False
    always_holds_out: ClassVar[bool] = False  # Whether a plain fit has folds, which groups shape.
    winsorises: ClassVar[bool] = True  # Whether it regresses on `Problem.winsorised_targets`.
    stratifies: ClassVar[bool] = True  # Whether each fold takes its share of every class.

    def __init__(self, mode: str) -> None:
        self.mode = mode

    def check(self, options: Options) -> None:
        """Refuse options that do not go together, before any row is read."""
        if options.svm_type is not None and options.svm_type not in self.tasks:
            raise CsvmError(f"-s {options.svm_type} is a LIBLINEAR solver. Add --liblinear.")

    def check_problem(self, problem: Problem, options: Options) -> None:  # noqa: B027
        """Refuse what these options cannot do with the user's rows. Folds are not checked."""

    def obstacle(self, options: Options) -> str | None:
        """Why these options cannot train on rows in blocks, with the way out; or None."""
        if options.tune:
            return "--tune needs them all at once. Tune on some rows, and train with its options."
        return None

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        """Of a fit to raw rows like these."""
        return Footprint.of(problem, copies=2.5, itemsize=8)

    def task(self, options: Options) -> str:
        return CLASSIFY if options.svm_type is None else self.tasks[options.svm_type]

    def usual_svm_type(self, task: str) -> int | None:
        """The -s to use for a task, if the mode has one."""
        return next((number for number, its in self.tasks.items() if its == task), None)

    def gives_probabilities(self, options: Options) -> bool:
        return bool(options.probability or options.threshold)

    def resolve(self, problem: Problem, options: Options) -> Options:
        """Make, from the raw rows, any choice that decides the preparation or even the mode."""
        return options

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        """Fit and apply the steps that come before the learner's own."""
        return scaled_if_asked(Prepared((), problem, options))

    def prepares_again(self, problem: Problem, asked: Options, settled: Options) -> bool:
        """Whether the settled options call for other steps than those that were asked for."""
        return False

    @abstractmethod
    def settle(self, problem: Problem, options: Options) -> S:
        """Give every open option a value, from the prepared rows."""

    @abstractmethod
    def fit(self, problem: Problem, settings: S) -> Fit:
        """Fit the prepared rows."""

    def fit_path(self, problem: Problem, path: Sequence[S]) -> Iterator[Fit]:
        """A fit for each of some settings that differ only in `path_options`, which ascend."""
        return (self.fit(problem, settings) for settings in path)

    def search_space(self, problem: Problem, options: Options) -> SearchSpace:
        """What `tune` searches, given the raw rows."""
        return SearchSpace(self.mode, options, [*epsilon_axes(problem), cost_axis(start=0.5)])

    def tune(self, problem: Problem, options: Options) -> Search:
        """Choose the unset options on held-out raw rows. A mode may do that its own way."""
        space = self.search_space(problem, options)
        return search(self.models, self.path_options, problem, space, self.stratifies)

    def fold_models(
        self, problem: Problem, options: Options, folds: list[np.ndarray]
    ) -> Iterator[Model] | None:
        """For each fold, the model of the other raw rows; or None if folds can share no work."""
        return None

    # The rest is the same for every mode.

    def train(self, problem: Problem, options: Options) -> Trained:
        """A whole model of raw rows, from options that have been resolved."""
        return next(self.train_path(problem, [options]))

    def train_path(self, problem: Problem, path: Sequence[Options]) -> Iterator[Trained]:
        """`train` for each of some options that differ only in `path_options`."""
        if problem.has_weightless_class:  # Which is left out of the model.
            kept = np.flatnonzero(problem.weighted_classes[problem.classes])
            with rows_numbered(kept):
                part = problem.subset(kept).as_sample_of(problem.whole, problem.raw_columns)
                yield from self.train_path(part, path)
            return
        fits = self._fits(problem, path)
        for number, options in enumerate(path, 1):
            with np.errstate(all="ignore"):
                fit = next(fits)
            if number == len(path):
                fits.close()  # Frees the prepared rows, before calibration makes more.
            yield self.completed(problem, fit, options)

    def completed(self, problem: Problem, fit: Fit, options: Options) -> Trained:
        """A fit's model, with the probabilities, intervals or threshold that are asked for."""
        model = self.assemble(problem, fit)
        if options.probability or options.threshold:
            self._calibrate(model, problem, fit, options)
        return Trained(model, fit.options, fit.log)

    def models(self, problem: Problem, path: Sequence[Options]) -> Iterator[Model]:
        return (trained.model for trained in self.train_path(problem, path))

    def validate[Result](
        self,
        problem: Problem,
        options: Options,
        folds: list[np.ndarray],
        predict: Callable[[Model, Rows], Result],
        fit: Callable[[Options, Problem], Model] | None = None,
        label: str = "Calibrating",
    ) -> list[Result]:
        """`predict` of each fold by a model of the others. `fit` stands in for `train`."""
        if models := self.fold_models(problem, options, folds):
            return [predict_rows(predict, problem, *one) for one in zip(models, folds, strict=True)]
        fit_part = partial(fit or self._model, options)
        return held_out(fit_part, predict, problem, FoldSplits(folds), label)

    def _model(self, options: Options, problem: Problem) -> Model:
        return self.train(problem, options).model

    def assemble(self, problem: Problem, fit: Fit) -> Model:
        """The model of a fit whose steps start from the problem's raw rows."""
        rows = problem.rows
        first = rows.first if isinstance(rows, DenseRows) else int(rows.indices.min(initial=1))
        if problem.raw_columns:
            first = min(first, int(problem.raw_columns.used[0]))
        last = max(rows.width - 1, 0)
        origin = Origin(self.mode, model_line(fit.options), problem.size, first, last)
        return Model(problem.task, problem.labels, fit.steps, fit.machine, origin, fit.calibration)

    def _fits(self, problem: Problem, path: Sequence[Options]) -> Generator[Fit]:
        if problem.has_one_class:
            yield from (Fit((), NoChoice(), options) for options in path)
            return
        steps, prepared, options = self.prepare(problem, path[0])
        first = self.settle(prepared, options)
        if self.prepares_again(problem, options, first.options):
            steps, prepared, options = self.prepare(problem, first.options)
            first = self.settle(prepared, options)
        varied = [name for name in self.path_options if len({vars(one)[name] for one in path}) > 1]
        settings = [replace(first, **{name: vars(one)[name] for name in varied}) for one in path]
        for fit in self.fit_path(prepared, settings):
            yield replace(fit, steps=steps + fit.steps)

    def _calibrate(self, model: Model, problem: Problem, fit: Fit, options: Options) -> None:
        if len(problem) == 1 and problem.task == REGRESS:
            model.laplace_scale = 0.0
        else:
            complete(model, options, partial(self._held_out_scores, model, problem, fit))

    def _held_out_scores(self, model: Model, problem: Problem, fit: Fit) -> HeldOutScores:
        if fit.held_out is not None:
            return fit.held_out
        options = replace(fit.options, probability=None, threshold=None, metric=None)
        folds = choose_folds(problem, FOLDS, options.seed, self.stratifies)
        if problem.whole:  # One fold of the sample is plenty.
            return scores_of_one_fold(partial(self._model, options), problem, folds)
        validate = partial(self.validate, problem, options, folds)
        return held_out_scores(validate, model, problem, folds)

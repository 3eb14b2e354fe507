"""LIBLINEAR's solvers as a mode."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.features.columns import Columns
from csvm.learn.learner import Fit, Learner
from csvm.learn.linear.solvers import LOGISTIC, SOLVERS, LinearSettings
from csvm.learn.options import Options
from csvm.learn.preprocess import Prepared, hashed_if_asked, scaled_if_asked
from csvm.learn.problem import Problem
from csvm.model.calibration.sigmoids import Sigmoids
from csvm.model.linear import LinearMachine
from csvm.model.metrics import OF_PROBABILITIES
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS
from csvm.rows import DenseRows, Rows
from csvm.solvers.linear.design import Design, dense_if_full

DEFAULT_SOLVER, COST, EPSILON, NU = 1, 1.0, 0.1, 0.5
_UNUSED = {CLASSIFY: ("epsilon", "nu"), REGRESS: ("nu",), ONE_CLASS: ("epsilon", "C")}


def solver_number(options: Options) -> int:
    return DEFAULT_SOLVER if options.svm_type is None else options.svm_type


class LinearLearner(Learner[LinearSettings]):
    tasks: ClassVar = {number: solver.task for number, solver in SOLVERS.items()}
    path_options = ("C",)
    winsorises = stratifies = False

    def check(self, options: Options) -> None:
        """Refuses what LIBLINEAR refuses."""
        number = solver_number(options)
        if number not in SOLVERS:
            known = ", ".join(map(str, sorted(SOLVERS)))
            raise CsvmError(f"unknown solver type -s {number}. Use {known}.")
        solver = SOLVERS[number]
        if options.free_bias and (options.bias != 1 or not solver.primal):
            raise CsvmError("-R needs -B 1, and -s 0, 2, 5, 6 or 11.")
        if solver.task == ONE_CLASS and options.bias is not None and options.bias >= 0:
            raise CsvmError(f"-s {number} finds its own offset. Leave out -B.")
        if solver.task == ONE_CLASS and (options.probability or options.tune):
            flag = "--tune" if options.tune else "-b 1"
            raise CsvmError(f"{flag} does not go with -s {number}. Use csvm-train -s 2 -t 0.")
        if options.metric in OF_PROBABILITIES and not self.gives_probabilities(options):
            raise CsvmError(f"--score {options.metric} needs probabilities. Add -b 1, or use -s 0.")

    def gives_probabilities(self, options: Options) -> bool:
        solver = SOLVERS.get(solver_number(options))
        return super().gives_probabilities(options) or bool(solver and solver.loss == LOGISTIC)

    def obstacle(self, options: Options) -> str | None:
        if not SOLVERS[number := solver_number(options)].takes_blocks:
            return (
                f"-s {number} needs them all at once. Use -s 0 to 3, 7 or 11 to 13, or fewer rows."
            )
        if options.free_bias:
            return "-R needs them all at once. Leave it out."
        return super().obstacle(options)

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        return scaled_if_asked(hashed_if_asked(Prepared((), problem, options)), linear=True)

    def settle(self, problem: Problem, options: Options) -> LinearSettings:
        return LinearSettings(
            asked=options,
            unused=_UNUSED[problem.task],
            svm_type=(number := solver_number(options)),
            C=options.C or COST,
            tol=options.tol or SOLVERS[number].tolerance,
            epsilon=EPSILON if options.epsilon is None else options.epsilon,
            nu=options.nu or NU,
        )

    def fit(self, problem: Problem, settings: LinearSettings) -> Fit:
        return next(self.fit_path(problem, [settings]))

    def fit_path(self, problem: Problem, path: Sequence[LinearSettings]) -> Iterator[Fit]:
        """Each fit starts from the one before."""
        columns, asked, solver = problem.columns(), path[0].asked, path[0].solver
        width = problem.rows.width
        rows = dense_if_full(columns.apply_all(problem.rows).astype(float))
        if problem.whole:
            problem = problem.then(partial(_as_numbers, columns, isinstance(rows, DenseRows)))
        bias = -1 if asked.bias is None else asked.bias
        constant = 1 if problem.task == ONE_CLASS else max(bias, 0)  # -rho is its weight.
        design = Design(rows, constant, asked.free_bias, path[-1].C * problem.weights.max())
        features = max(width - 1, 0) + (bias >= 0)
        for settings, answers in zip(path, solver.method(design, problem, path), strict=True):
            if not (converged := all(answer.converged for answer in answers)):
                warn(
                    "the solver reached its limit of steps short of the tolerance. "
                    "Scale the data (--scale or csvm-scale), lower -c or raise -e."
                )
            weights = np.ascontiguousarray(np.vstack([one.weights for one in answers]).T)
            machine = LinearMachine(weights[:-1], design.bias * weights[-1])
            log = [line for answer in answers for line in solver.log(answer, features)]
            fit = Fit((columns,), machine, settings.options, log)
            fit.iterations, fit.converged = [answer.steps for answer in answers], converged
            if solver.loss == LOGISTIC:
                fit.calibration = Sigmoids(-np.ones(len(answers)), np.zeros(len(answers)))
            yield fit


def _as_numbers(columns: Columns, dense: bool, rows: Rows) -> Rows:
    return DenseRows(columns.to_array(rows, float)) if dense else columns.apply(rows).astype(float)

"""What the exact solver warns of or refuses, before and after solving."""

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.learn.exact.pairs import Pairs, Solution
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.options import C_SVC, EPSILON_SVR, NU_SVC, ONE_CLASS_SVM, spell
from csvm.learn.problem import Problem

_LONG_JOB = 6e10  # Nanoseconds for the pairs' whole matrices. Solving often takes longer.
_NEARLY_ALL, _FEW_ROWS = 0.9, 20


def check_lone_rows(problem: Problem) -> None:
    """Held out, a class's only row is always missed, which turns LIBSVM's sigmoid upside down."""
    sizes = np.bincount(problem.classes, problem.weights > 0)
    for label in problem.labels[sizes == 1][:1]:
        message = (
            f"class {label:.0f} has only one row, so an exact kernel's -b 1 would get its "
            "probabilities backwards. Add rows, or leave out -b 1 or the kernel options."
        )
        if 2 * np.count_nonzero(sizes == 1) >= sizes.sum():
            raise CsvmError(message)
        warn(message)


def warn_if_long(pairs: Pairs, settings: ExactSettings) -> None:
    """Warn before a job whose kernel values alone would take a minute."""
    sizes = np.array([len(rows) for rows in pairs.members], float)
    values = (pairs.classes - 2) * (sizes @ sizes) + sizes.sum() ** 2
    if values * pairs.gram.cost > _LONG_JOB and pairs.kernel.name != "linear":
        way_out = (
            "-k auto" if settings.svm_type in (C_SVC, EPSILON_SVR) else "-s 0 or 3 with -k auto"
        )
        warn(
            f"an exact kernel on {len(pairs.problem)} rows may take minutes or more. "
            f"{way_out} is far quicker and nearly as accurate."
        )


def check_solution(solution: Solution, pairs: Pairs, settings: ExactSettings) -> None:
    """Warn of a dual that stopped short, and refuse a nu-SVC that has no finite model."""
    figures = solution.figures
    if (figures.gaps > settings.tol).any():
        warn(
            "reaching max number of iterations, short of the tolerance. "
            "Scale the data (--scale or csvm-scale), lower -c or raise -e."
        )
    rows = np.count_nonzero(pairs.problem.row_weights)
    crowded = rows >= _FEW_ROWS and figures.vectors.max() > _NEARLY_ALL * rows
    if settings.svm_type == ONE_CLASS_SVM and crowded and settings.nu < _NEARLY_ALL - 0.1:
        warn(
            "nearly every row is a support vector, so most new rows will be called outliers. "
            f"{'Lower' if settings.asked.scale else 'Use --scale, lower'} -g, or use --tune."
        )
    if settings.svm_type == NU_SVC and (figures.implied * settings.tol > 1).any():
        worst = np.nanargmax(figures.implied)
        first, second = (
            pairs.problem.labels[side[worst]] for side in np.triu_indices(pairs.classes, 1)
        )
        classes = f"with -n {spell(settings.nu)}, classes {first:.0f} and {second:.0f}"
        if figures.implied[worst] > 1e12:
            raise CsvmError(
                f"{classes} have no margin between them, so nu-SVC has no finite model. "
                "Raise -n, or use -s 0."
            )
        warn(f"{classes} have a margin below the tolerance. Raise -n, lower -e, or use -s 0.")

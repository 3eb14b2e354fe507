"""The exact kernel's defaults, and what it refuses or warns of before and after solving."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.features.kernels.forms import PRECOMPUTED, Kernel, settle_kernel
from csvm.learn.exact_pairs import Pairs, Solution
from csvm.learn.exact_types import C_SVC, EPSILON_SVR, NU_SVC, NU_SVR, ONE_CLASS_SVM
from csvm.learn.options import Options, spell
from csvm.learn.problem import Problem
from csvm.solvers.smo.gram import CacheBudget

_DEFAULT_MEGABYTES = 640
_LONG_JOB = 6e10  # Nanoseconds for the pairs' whole matrices. Solving often takes longer.
_IDLE = {
    "C": (NU_SVC, ONE_CLASS_SVM),
    "nu": (C_SVC, EPSILON_SVR),
    "epsilon": (C_SVC, NU_SVC, ONE_CLASS_SVM, NU_SVR),
}


def settled(problem: Problem, options: Options) -> tuple[Options, Kernel]:
    """The options with LIBSVM's defaults filled in, and their kernel."""
    kernel = settle_kernel(
        problem.rows, options.kernel, options.gamma, options.degree, options.coef0
    )
    options = replace(
        options,
        svm_type=options.svm_type or C_SVC,
        kernel=kernel.name,
        C=options.C or 1.0,
        nu=options.nu or 0.5,
        epsilon=0.1 if options.epsilon is None else options.epsilon,
        tol=options.tol or 0.001,
        gamma=kernel.parameters.get("gamma"),
        degree=kernel.parameters.get("degree"),
        coef0=kernel.parameters.get("coef0"),
    )
    if options.clusters not in (None, 1):
        if options.svm_type not in (C_SVC, EPSILON_SVR):
            raise CsvmError(
                f"-k goes with -s 0 and -s 3. With -s {options.svm_type}, leave it out."
            )
        if kernel.name == PRECOMPUTED:
            raise CsvmError(
                "-k clusters features, and a precomputed kernel has none. Leave it out."
            )
    if options.svm_type == NU_SVC:
        _check_nu(problem, options)
    return options, kernel


def reproducing(options: Options) -> Options:
    """Settled options without those that their kind of SVM ignores."""
    idle: dict = {name: None for name, kinds in _IDLE.items() if options.svm_type in kinds}
    return replace(options, **idle)


def cache_budget(options: Options) -> CacheBudget:
    return CacheBudget((options.cache_size or _DEFAULT_MEGABYTES) * 2.0**20)


def _check_nu(problem: Problem, options: Options) -> None:
    assert options.nu is not None
    if options.balanced:
        raise CsvmError("--balanced weights C, which -s 1 does not have. Use -s 0.")
    sizes = np.bincount(problem.classes, problem.row_weights)
    small, large = sizes[sizes > 0].min(), sizes.max()
    if options.nu * (small + large) / 2 > small:
        most = 2 * small / (small + large)
        unit = 10 ** (np.floor(np.log10(most)) - 2)
        raise CsvmError(
            f"specified nu is infeasible: classes of {small:g} and {large:g} rows allow "
            f"-n {most // unit * unit:.3g} at most."
        )


def warn_if_long(pairs: Pairs, options: Options) -> None:
    sizes = np.array([len(rows) for rows in pairs.members], float)
    values = (pairs.classes - 2) * (sizes @ sizes) + sizes.sum() ** 2
    if values * pairs.gram.cost > _LONG_JOB and pairs.kernel.name != "linear":
        way_out = (
            "-k auto" if options.svm_type in (C_SVC, EPSILON_SVR) else "-s 0 or 3 with -k auto"
        )
        warn(
            f"an exact kernel on {len(pairs.problem)} rows may take minutes or more. "
            f"{way_out} is far quicker and nearly as accurate."
        )


def check_solution(solution: Solution, pairs: Pairs, options: Options) -> None:
    """Warn of a dual that stopped short, and refuse a nu-SVC that has no finite model."""
    assert options.tol is not None
    figures = solution.figures
    if (figures.gaps > options.tol).any():
        warn(
            "reaching max number of iterations, short of the tolerance. "
            "Scale the data (--scale or csvm-scale), lower -c or raise -e."
        )
    if options.svm_type == NU_SVC and (figures.implied * options.tol > 1).any():
        worst = np.nanargmax(figures.implied)
        first, second = (
            pairs.problem.labels[side[worst]] for side in np.triu_indices(pairs.classes, 1)
        )
        classes = f"with -n {spell(options.nu)}, classes {first:.0f} and {second:.0f}"
        if figures.implied[worst] > 1e12:
            raise CsvmError(
                f"{classes} have no margin between them, so nu-SVC has no finite model. "
                "Raise -n, or use -s 0."
            )
        warn(f"{classes} have a margin below the tolerance. Raise -n, lower -e, or use -s 0.")

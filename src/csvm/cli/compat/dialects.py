"""What only LIBLINEAR's command line has, and catching one that would be read as LIBSVM's.

`-s 2 -c 4` is valid in both, with unrelated meanings, so the dialect is never guessed.
"""

import math
import shlex
import sys
from dataclasses import replace

from csvm.base.errors import CsvmError, warn
from csvm.learn.modes import LIBLINEAR, learner_for, mode_of
from csvm.learn.options import (
    DECLARED,
    EPSILON_SVR,
    NU_SVC,
    NU_SVR,
    ONE_CLASS_SVM,
    Options,
    flag_of,
    given,
)
from csvm.learn.problem import Problem
lazy from csvm.learn.linear import search

_LIBLINEAR_SOLVERS = (5, 6, 7, 11, 12, 13, 21)
_IN_BOTH = {"svm_type", "C", "epsilon", "tol", "folds", "jobs"}


def _as_linear() -> str:
    return shlex.join(["csvm-linear", *sys.argv[1:]])


def refuse_liblinear_flags(options: Options, searching: bool) -> None:
    """Refuse what only LIBLINEAR has on a line that is read as LIBSVM's. `searching` is -C."""
    if mode_of(options).original == LIBLINEAR:
        return
    used = {
        "-B": options.bias is not None,
        "-R": options.free_bias,
        "-C": searching,
        f"-s {options.svm_type}": options.svm_type in _LIBLINEAR_SOLVERS,
    }
    for flag, is_used in used.items():
        if not is_used:
            continue
        for name in given(options):
            if name != "cache_size" and not mode_of(Options(liblinear=True)).takes(name):
                other = flag_of(name)
                raise CsvmError(f"{flag} is LIBLINEAR's, which has no {other}. Leave one out.")
        raise CsvmError(f"{flag} is LIBLINEAR's, and needs --liblinear. Run: {_as_linear()}")


def with_threads(options: Options) -> Options:
    """To LIBLINEAR's multi-core build -m is the number of threads, where LIBSVM's is megabytes."""
    if options.cache_size is None or mode_of(options).original != LIBLINEAR:
        return options
    values, threads = DECLARED["jobs"].values, options.cache_size
    if threads != int(threads) or not values.accepts(int(threads)):
        raise CsvmError(f"-m counts threads here, and must be {values.wording}, not {threads:g}.")
    return replace(options, cache_size=None, jobs=int(threads))


def warn_of_look_alike(options: Options, problem: Problem) -> None:
    """Any flag that LIBLINEAR lacks, such as -t, shows that the line is meant as it stands."""
    if not given(options).keys() <= _IN_BOTH:
        return
    targets, costed = problem.targets, options.C is not None
    if options.svm_type == NU_SVC and costed:
        meaning = "nu-SVC, which ignores -c"
    elif options.svm_type == ONE_CLASS_SVM and costed:
        meaning = "a one-class SVM, which ignores -c and the labels"
    elif options.svm_type in (EPSILON_SVR, NU_SVR) and options.epsilon is None:
        low, high = targets.min(), targets.max()
        if low == high or ((low < targets) & (targets < high)).any():
            return
        meaning = "regression, and the data has just two labels"
    else:
        return
    warn(
        f"-s {options.svm_type} is {meaning}. "
        f"For LIBLINEAR's solver {options.svm_type}, run: {_as_linear()}"
    )


def search_options(options: Options) -> Options:
    """The options that -C searches with."""
    return search.search_options(options)


def search_lines(problem: Problem, options: Options, quiet: bool) -> list[str]:
    """Run -C, and word it as LIBLINEAR does."""
    best, trials = search.search(learner_for(options), problem, options)
    lines = [f"Doing parameter search with {options.folds or search.FOLDS}-fold cross validation."]
    for trial in [] if quiet else trials:
        cost = f"log2c={math.log2(trial.cost):7.2f}"
        if trial.epsilon is None:
            lines.append(f"{cost}\trate={100 * trial.score:g}")
        else:
            lines.append(f"{cost}\tp={trial.epsilon:7.2f}\tMean squared error={trial.score:g}")
    if best.epsilon is None:
        return [*lines, f"Best C = {best.cost:g}  CV accuracy = {100 * best.score:g}%"]
    return [*lines, f"Best C = {best.cost:g} Best p = {best.epsilon:g}  CV MSE = {best.score:g}"]

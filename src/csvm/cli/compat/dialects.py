"""What only LIBLINEAR's command line has, and catching one that would be read as LIBSVM's.

`-s 2 -c 4` is valid in both, with unrelated meanings, so the dialect is never guessed.
"""

import math
import shlex
import sys
from dataclasses import replace

from csvm.base.errors import CsvmError, warn
from csvm.learn.options import DECLARED, LINEAR, Options, flag_of, given
from csvm.learn.problem import Problem

_LIBLINEAR_SOLVERS = (5, 6, 7, 11, 12, 13, 21)
_IN_BOTH = {"svm_type", "C", "epsilon", "tol", "folds", "jobs"}


def _as_linear() -> str:
    return shlex.join(["csvm-linear", *sys.argv[1:]])


def refuse_liblinear_flags(options: Options, searching: bool) -> None:
    used = {
        "-B": options.bias is not None,
        "-R": options.free_bias,
        "-C": searching,
        f"-s {options.svm_type}": options.svm_type in _LIBLINEAR_SOLVERS,
    }
    for flag, is_used in used.items():
        if not is_used or options.liblinear:
            continue
        for name in given(options):
            if LINEAR not in DECLARED[name].modes:
                other = flag_of(name)
                raise CsvmError(f"{flag} is LIBLINEAR's, which has no {other}. Leave one out.")
        raise CsvmError(f"{flag} is LIBLINEAR's, and needs --liblinear. Run: {_as_linear()}")


def warn_of_look_alike(options: Options, problem: Problem) -> None:
    """Any flag that LIBLINEAR lacks, such as -t, shows that the line is meant as it stands."""
    if not given(options).keys() <= _IN_BOTH:
        return
    targets, costed = problem.targets, options.C is not None
    if options.svm_type == 1 and costed:
        meaning = "nu-SVC, which ignores -c"
    elif options.svm_type == 2 and costed:
        meaning = "a one-class SVM, which ignores -c and the labels"
    elif options.svm_type in (3, 4) and options.epsilon is None:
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


def liblinear_options(options: Options, searching: bool) -> Options:
    """Refuse what LIBLINEAR refuses, before any data is read, and settle the solver for -C."""
    from csvm.learn.liblinear import LOGISTIC, solver_of

    if searching and options.tune:
        raise CsvmError("-C and --tune are both searches. Leave one out.")
    if searching and (options.scale or options.hash_bits):
        raise CsvmError("-C does not go with --scale or --hash-bits. Use --tune in its place.")
    if searching and options.svm_type is None:
        warn("Solver not specified. Using -s 2")
        options = replace(options, svm_type=2)
    solver = solver_of(options)
    if searching and not solver.primal:
        raise CsvmError("-C searches only with -s 0, 2 or 11. Use one of those, or --tune.")
    if options.metric == "log-loss" and not options.probability:
        if solver.loss != LOGISTIC:
            raise CsvmError("--score log-loss needs probabilities. Add -b 1, or use -s 0.")
        options = replace(options, probability=1)
    return options


def search_lines(problem: Problem, options: Options, quiet: bool) -> list[str]:
    """Run -C, and word it as LIBLINEAR does."""
    from csvm.learn.liblinear_search import FOLDS, search

    best, trials = search(problem, options)
    lines = [f"Doing parameter search with {options.folds or FOLDS}-fold cross validation."]
    for trial in [] if quiet else trials:
        cost = f"log2c={math.log2(trial.cost):7.2f}"
        if trial.tube is None:
            lines.append(f"{cost}\trate={100 * trial.score:g}")
        else:
            lines.append(f"{cost}\tp={trial.tube:7.2f}\tMean squared error={trial.score:g}")
    if best.tube is None:
        return [*lines, f"Best C = {best.cost:g}  CV accuracy = {100 * best.score:g}%"]
    return [*lines, f"Best C = {best.cost:g} Best p = {best.tube:g}  CV MSE = {best.score:g}"]

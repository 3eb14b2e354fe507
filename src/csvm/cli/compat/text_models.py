"""--text-model: what LIBSVM's and LIBLINEAR's formats can hold is checked before training."""

import shlex
from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.files.streams import together
from csvm.learn.modes import LIBLINEAR, learner_for, mode_of
from csvm.learn.options import Options, Part, added_parts, given, model_line
from csvm.learn.problem import Problem
from csvm.learn.trained import Trained
lazy from csvm.cli.compat import range_scaling
lazy from csvm.features.scaling.ranges import Ranges
lazy from csvm.files.text import liblinear_model, libsvm_model
lazy from csvm.files.text.range_file import write_ranges
lazy from csvm.learn.linear.learner import solver_number

MOST_WEIGHTS = 1 << 28
_NO_INDEX_0 = "a LIBLINEAR model has no index 0. Number features from 1, or drop --text-model."


def with_usual_kernel(options: Options) -> Options:
    """As in easy.py, scaling or tuning with no mode named means an RBF machine."""
    rbf = replace(options, kernel="rbf")
    unnamed = mode_of(options) is mode_of(Options()) and all(
        map(mode_of(rbf).takes, given(options))
    )
    return rbf if unnamed and (options.scale or options.tune) else options


def _needs_ranges(options: Options) -> bool:
    return (options.scale or options.tune) and options.kernel != "precomputed"


def check_options(options: Options) -> None:
    """Refuse options whose model has a part that the text format lacks."""
    original = mode_of(options).original
    parts = [part for part in added_parts(options) if part.way_out]
    if original is None:
        parts.append(Part("a Clustered SVM", "Use -t or --liblinear"))
    if original == LIBLINEAR and options.probability:
        logistic = learner_for(options).gives_probabilities(replace(options, probability=None))
        if not logistic:
            parts.append(Part("probabilities, except those of -s 0, 6 and 7", "Leave out -b 1"))
    for part in parts[:1]:
        raise CsvmError(
            f"--text-model cannot hold {part.wording}. {part.way_out}, or drop --text-model."
        )


def check_problem(problem: Problem, options: Options) -> None:
    """Refuse rows whose features LIBLINEAR's format cannot number."""
    if mode_of(options).original != LIBLINEAR:
        return
    rows = problem.rows.to_sparse()
    for entry in np.flatnonzero(rows.indices == 0)[:1]:
        raise RowError(rows.row_of_entry(entry), _NO_INDEX_0)
    if problem.raw_columns and problem.raw_columns.used[0] == 0:
        raise CsvmError(_NO_INDEX_0)
    if rows.width * (len(problem.labels) if len(problem.labels) > 2 else 1) > MOST_WEIGHTS:
        raise CsvmError(
            f"a LIBLINEAR model would need a line for each index up to {rows.width - 1}. "
            "Renumber the features, or drop --text-model."
        )


def range_file(options: Options, model_file: str) -> str | None:
    """The name of the range file that goes with the model, if it needs one."""
    if not _needs_ranges(options):
        return None
    return range_scaling.file_beside(model_file)


def scaled_if_asked(problem: Problem, options: Options) -> tuple[Ranges | None, Problem, Options]:
    """Any ranges, and the problem and options that remain once they are applied."""
    if not _needs_ranges(options):
        return None, problem, options
    return *range_scaling.scaled(problem, options), replace(options, scale=False)


def write(trained: Trained, ranges: Ranges | None, path: str) -> list[str]:
    """Write the model and any ranges, both or neither. Gives lines to print."""
    if ranges is None:
        _write_model(trained, path)
        return []
    trained.model.origin.options = model_line(replace(trained.options, scale=True))
    with together():
        write_ranges(ranges, None, name := range_scaling.file_beside(path))
        _write_model(trained, path)
    return [f"Scale rows before predicting: svm-scale -r {shlex.quote(name)} FILE"]


def _write_model(trained: Trained, path: str) -> None:
    options = trained.options
    if mode_of(options).original == LIBLINEAR:
        bias = -1.0 if options.bias is None else options.bias
        liblinear_model.write(trained.model, solver_number(options), bias, path)
    else:
        libsvm_model.write(trained.model, path)

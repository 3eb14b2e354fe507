"""--text-model: what LIBSVM's and LIBLINEAR's formats can hold is checked before training."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.learn.learner import Trained
from csvm.learn.modes import LIBLINEAR, learner_for, mode_of
from csvm.learn.options import Options, Part, added_parts
from csvm.learn.problem import Problem

MOST_WEIGHTS = 1 << 28


def check_options(options: Options) -> None:
    """Refuse options whose model has a part that the text format lacks."""
    original, parts = mode_of(options).original, added_parts(options)
    if original is None:
        parts.append(Part("a Clustered SVM", "Use -t or --liblinear"))
    if original == LIBLINEAR and options.probability:
        logistic = learner_for(options).gives_probabilities(replace(options, probability=None))
        if not logistic:
            parts.append(Part("probabilities, except those of -s 0 and 7", "Leave out -b 1"))
    for part in parts[:1]:
        way_out = part.way_out.format(searcher="-C" if original == LIBLINEAR else "grid.py")
        raise CsvmError(
            f"--text-model cannot hold {part.wording}. {way_out}, or drop --text-model."
        )


def check_problem(problem: Problem, options: Options) -> None:
    """Refuse rows whose features LIBLINEAR's format cannot number."""
    if mode_of(options).original != LIBLINEAR:
        return
    rows = problem.rows.to_sparse()
    for entry in np.flatnonzero(rows.indices == 0)[:1]:
        cause = "a LIBLINEAR model has no index 0. Number features from 1, or drop --text-model."
        raise RowError(rows.row_of_entry(entry), cause)
    if rows.width * (len(problem.labels) if len(problem.labels) > 2 else 1) > MOST_WEIGHTS:
        raise CsvmError(
            f"a LIBLINEAR model would need a line for each index up to {rows.width - 1}. "
            "Renumber the features, or drop --text-model."
        )


def write(trained: Trained, path: str) -> None:
    options = trained.options
    if mode_of(options).original == LIBLINEAR:
        from csvm.files.text import liblinear_model
        from csvm.learn.linear.learner import solver_number

        bias = -1.0 if options.bias is None else options.bias
        liblinear_model.write(trained.model, solver_number(options), bias, path)
    else:
        from csvm.files.text import libsvm_model

        libsvm_model.write(trained.model, path)

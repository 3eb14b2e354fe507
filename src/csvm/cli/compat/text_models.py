"""--text-model: what LIBSVM's and LIBLINEAR's formats can hold is checked before training."""

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.learn.options import KERNEL, LIBSVM_KERNELS, LINEAR, Options, mode_of
from csvm.learn.problem import Problem
from csvm.learn.train import Trained

MOST_WEIGHTS = 1 << 28


def check_options(options: Options) -> None:
    from csvm.files.text.liblinear_model import LOGISTIC_SOLVERS

    mode = mode_of(options)
    calibrated = mode == LINEAR and options.probability and options.svm_type not in LOGISTIC_SOLVERS
    searcher = "-C" if mode == LINEAR else "grid.py"
    for unfit, what, way_out in (
        (options.tune, "the scaling that --tune stores", f"Use csvm-scale and {searcher}"),
        (options.kernel not in (None, *LIBSVM_KERNELS), "that kernel", "Use -t 0 to 4"),
        (options.map not in (None, "exact"), "a kernel map", "Leave out --map"),
        (mode not in (KERNEL, LINEAR), "a Clustered SVM", "Use -t or --liblinear"),
        (options.clusters not in (None, 1), "clusters", "Leave out -k"),
        (options.scale, "stored scaling", "Use csvm-scale for --scale"),
        (options.distance not in (None, "plain"), "a learned metric", "Leave out --distance"),
        (options.hash_bits, "hashing", "Leave out --hash-bits"),
        (calibrated, "probabilities, except those of -s 0 and 7", "Leave out -b 1"),
    ):
        if unfit:
            raise CsvmError(f"--text-model cannot hold {what}. {way_out}, or drop --text-model.")


def check_problem(problem: Problem, options: Options) -> None:
    if mode_of(options) != LINEAR:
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
    if mode_of(options) == LINEAR:
        from csvm.files.text import liblinear_model
        from csvm.learn.liblinear import DEFAULT_SOLVER

        solver = DEFAULT_SOLVER if options.svm_type is None else options.svm_type
        bias = -1.0 if options.bias is None else options.bias
        liblinear_model.write(trained.model, solver, bias, path)
    else:
        from csvm.files.text import libsvm_model

        libsvm_model.write(trained.model, path)

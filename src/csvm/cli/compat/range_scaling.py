"""--text-model with --scale or --tune: easy.py's scaling, with a range file beside the model."""

import os
from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.columns import Columns
from csvm.features.scaling.affine import AffineScaling, about_zero, widened
from csvm.features.scaling.ranges import Ranges
from csvm.files.streams import is_standard_output
from csvm.learn.modes import LIBSVM, mode_of
from csvm.learn.options import Options
from csvm.learn.preprocess import holds_densely
from csvm.learn.problem import Problem
from csvm.model.model import ONE_CLASS


def file_beside(model_file: str) -> str:
    """As easy.py names it: NAME.range beside NAME.model."""
    if is_standard_output(model_file) or (
        os.path.exists(model_file) and not os.path.isfile(model_file)
    ):
        raise CsvmError(f"the range file goes beside the model, so {model_file} must be a file.")
    return model_file.removesuffix(".model") + ".range"


def scaled(problem: Problem, options: Options) -> tuple[Ranges, Problem]:
    """The ranges, and the problem as svm-scale would print it."""
    columns = Columns.fit(problem.rows)
    lows, highs = columns.extremes(problem.rows)
    rbf = mode_of(options).original == LIBSVM and options.kernel in (None, "rbf")
    # Wide rows must stay sparse, a one-class SVM of products needs its origin, and svm-scale does
    # not fill in a missing feature 0.
    fixed = not holds_densely(problem.rows, len(columns)) or (problem.task == ONE_CLASS and not rbf)
    lows, highs = np.where(fixed | (columns.used == 0), about_zero(lows, highs), (lows, highs))
    if problem.task == ONE_CLASS:  # svm-scale drops a constant feature, and with it any change.
        lows, highs = widened(lows, highs)
    with np.errstate(over="ignore"):
        for index in columns.used[np.isinf(2 * (highs - lows))][:1]:
            raise CsvmError(f"scaling feature {index} overflows: its range is too extreme.")
    rows = AffineScaling.between(columns, lows, highs).apply_all(problem.rows)
    ranges = Ranges((-1.0, 1.0), columns.used, lows, highs).varying()
    return ranges, replace(problem, rows=rows)

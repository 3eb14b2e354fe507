"""Prediction files in svm-predict's format."""

import numpy as np

from csvm.model.model import ONE_CLASS


def probability_header(task: str, labels: np.ndarray) -> bytes:
    if task == ONE_CLASS:
        return b"label normal outlier\n"
    return b" ".join([b"labels", *(b"%.17g" % label for label in labels.tolist())]) + b"\n"


def prediction_lines(
    values: np.ndarray, *extras: np.ndarray | None, intervals: np.ndarray | None = None
) -> bytes:
    """Each row's prediction and interval in full, then the columns of `extras` to six digits."""
    columns = [extra for extra in (intervals, *extras) if extra is not None]
    whole = bool((abs(values) <= 2**31).all() and (values == np.rint(values)).all())
    if whole and not columns:  # Labels: integers format several times faster.
        return b"%d\n" * len(values) % tuple(values.astype(np.int64).tolist())
    table = np.column_stack([values, *columns])
    full = 1 if intervals is None else 3
    line = b" ".join([b"%.17g"] * full + [b"%g"] * (table.shape[1] - full)) + b"\n"
    return line * len(table) % tuple(table.ravel().tolist())

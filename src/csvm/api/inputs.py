"""From arrays, sparse matrices and data frames to rows, targets and weights.

Nothing here changes the caller's data. Some refusals are worded as scikit-learn's checks require.
"""

import math
import sys
import warnings
from typing import Any

import numpy as np

from csvm.base.errors import CsvmError, CsvmWarning, RowError
from csvm.rows import RAW_WIDTH, DenseRows, Rows, SparseRows

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def sklearn_class(name: str, otherwise: type) -> Any:
    """One of scikit-learn's exceptions, if the caller has loaded them and so might catch it."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def _has(values: Any, attribute: str) -> bool:
    """Asks the class, because a data frame answers to its columns' names too."""
    return hasattr(type(values), attribute)


def is_sparse(X: Any) -> bool:
    return _has(X, "tocsr")


def first_index(X: Any) -> int | None:
    """The data file's index for column 0, if `X` remembers it."""
    return X.first_index if _has(X, "first_index") else None


def as_rows(X: Any, first: int) -> Rows:
    """Raw rows in which column j is feature `first` + j."""
    if is_sparse(X):
        return _sparse_rows(X, first)
    values = _as_floats(X)
    _check_shape(values.shape)
    if (at := _first_not_finite(values)) is not None:
        row, column = divmod(at, values.shape[1])
        raise RowError(row, f"column {column} of X is NaN or infinite")
    return DenseRows(values, first)


def column_names(X: Any) -> list[str] | None:
    """A data frame's, if they are all text."""
    names = list(X.columns) if _has(X, "columns") else []
    return names if names and all(isinstance(name, str) for name in names) else None


def as_vector(y: Any, count: int) -> np.ndarray:
    """One label or target for each of `count` rows, of whatever type."""
    if y is None:
        raise CsvmError("this estimator requires y to be passed, but the target y is None.")
    vector = np.asarray(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, sklearn_class("DataConversionWarning", CsvmWarning), stacklevel=3)
        vector = vector[:, 0]
    _check_length(vector, count, "y")
    return vector


def as_numbers(values: Any, count: int, name: str) -> np.ndarray:
    """A finite float64 for each of `count` rows."""
    numbers = _as_floats(values).astype(np.float64)
    _check_length(numbers, count, name)
    if (row := _first_not_finite(numbers)) is not None:
        raise RowError(row, f"{name} is NaN or infinite")
    return numbers


def as_weights(sample_weight: Any, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = as_numbers(sample_weight, count, "sample_weight")
    for row in np.flatnonzero(weights < 0)[:1]:
        raise RowError(row, f"the weight {weights[row]:g} is negative")
    return weights


def as_score_weights(sample_weight: Any, count: int) -> np.ndarray | None:
    weights = as_weights(sample_weight, count)
    if not (count if weights is None else weights.any()):
        raise CsvmError("a score needs at least one row, with a weight above zero.")
    return weights


def as_groups(groups: Any, count: int) -> np.ndarray | None:
    if groups is None:
        return None
    _check_length(np.asarray(groups), count, "groups")
    return np.unique(groups, return_inverse=True)[1].astype(np.int64)


def _as_floats(values: Any) -> np.ndarray:
    """In the layout that the loops take, and copied only if it is not so already."""
    if type(values) is not np.ndarray:
        if _has(values, "filled"):  # np.asarray would uncover a masked array's missing values.
            values = values.astype(np.float64).filled(np.nan)
        try:
            array = np.asarray(values)
        except ValueError:
            raise CsvmError("the rows differ in length. Give each the same features.") from None
        if array.dtype == object and _has(values, "isna"):  # pandas.NA is no number.
            array = np.where(values.isna(), np.nan, array)
        values = array
    if values.dtype not in _FLOATS:
        if values.dtype.kind == "c":
            raise CsvmError("Complex data not supported.")
        if values.dtype.kind in "mM":  # NumPy would pick the unit, and turn NaT into -9e18.
            raise CsvmError("dates and durations are not numbers. Convert them, to days, say.")
        try:
            return values.astype(np.float64, order="C")
        except ValueError as error:
            raise CsvmError(f"{error}. Encode features and targets as numbers.") from None
    flags = values.flags
    return values if flags.c_contiguous and flags.aligned else values.copy()


def _first_not_finite(values: np.ndarray) -> int | None:
    """Its flat position. A finite sum clears every value in one quick pass."""
    # Not through BLAS, whose threads would wake and then spin on the cores that the work needs.
    if math.isfinite(np.einsum("i->", values.ravel())):
        return None
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.argmin())


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise CsvmError(
            f"X must be (rows, features), not {shape}. "
            "Reshape your data, with X.reshape(1, -1) if it is one row."
        )


def _check_length(vector: np.ndarray, count: int, name: str) -> None:
    if vector.shape != (count,):
        raise CsvmError(f"X has {count} rows, so {name} must be ({count},), not {vector.shape}.")


def _sparse_rows(X: Any, first: int) -> SparseRows:
    _check_shape(X.shape)
    if first + X.shape[1] > RAW_WIDTH:
        raise CsvmError(f"X has {X.shape[1]} columns, over the limit of {RAW_WIDTH - first}.")
    matrix = X.tocsr()
    starts, count = matrix.indptr.astype(np.int64), matrix.indptr[-1]
    columns, values = matrix.indices[:count], _as_floats(matrix.data[:count])
    # SciPy does not check these when a matrix is made from its arrays, and the loops never do.
    in_range = not count or 0 <= columns.min() <= columns.max() < X.shape[1]
    if not in_range or len(values) != count or starts[0] or (starts[1:] < starts[:-1]).any():
        raise CsvmError("X is a malformed sparse matrix: its indices are out of range.")
    if not matrix.has_canonical_format:
        matrix = type(matrix)((values, columns, starts), X.shape, copy=True)
        matrix.sum_duplicates()
        return _sparse_rows(matrix, first)
    indices = np.add(columns, first, dtype=np.int32, casting="unsafe")
    rows = SparseRows(starts, indices, values, first + X.shape[1])
    if (at := _first_not_finite(values)) is not None:
        raise RowError(rows.row_of_entry(at), f"column {columns[at]} of X is NaN or infinite")
    stored = values != 0
    return rows if stored.all() else rows.keep_entries(stored)

"""SciPy matrices that remember how a data file numbered their columns.

They are classes, not attributes, so that slices and copies remember too.
"""

import numpy as np
from scipy.sparse import csr_array

from csvm.rows import SparseRows


class FileMatrix(csr_array):
    """Column j is the file's index j + 1."""

    first_index = 1


class ZeroBasedFileMatrix(FileMatrix):
    """Column j is the file's index j."""

    first_index = 0


def as_matrices(files: list[SparseRows]) -> list[FileMatrix]:
    """Matrices with the same columns."""
    zero_based = any(rows.indices.min(initial=1) == 0 for rows in files)
    kind = ZeroBasedFileMatrix if zero_based else FileMatrix
    width = max(1, *(rows.width - kind.first_index for rows in files))
    matrices = []
    for rows in files:
        # SciPy would widen the indices to match, and much of scikit-learn takes only 32 bits.
        starts = rows.starts.astype(np.int32) if len(rows.values) < 2**31 else rows.starts
        arrays = (rows.values, rows.indices - kind.first_index, starts)
        matrices.append(kind(arrays, shape=(len(rows), width)))
    return matrices

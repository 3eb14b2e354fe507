"""The inverse of a small matrix's Cholesky factor. `csvm.solvers.ridge` builds large ones."""

import numpy as np

from .vectors import add_multiple


# pythran export invert_factor(float32[:, :] order(C), float, float32[:, :] order(C))
def invert_factor(matrix: np.ndarray, floor: float, out: np.ndarray) -> None:
    """With matrix = L L', write L^-1 over the zeros of `out`, by elimination. Spoils `matrix`.

    No pivot is taken as less than `floor`, which keeps rounding from making one negative.
    """
    size: int = len(matrix)
    for row in range(size):
        out[row, row] = 1
    for pivot in range(size):
        line = matrix[pivot]
        value: np.float32 = max(np.float32(line[pivot]), np.float32(floor))
        done: int = min((pivot + 16) & -16, size)  # Whole vectors: the rest of the line is zero.
        for row in range(pivot + 1, size):
            factor: np.float32 = -line[row] / value
            add_multiple(matrix[row], factor, line, size)
            add_multiple(out[row], factor, out[pivot], done)
        scale: np.float32 = np.float32(1) / np.sqrt(value)
        for column in range(abs(done)):
            out[pivot, column] *= scale

"""Vector operations that the other loops share. Compiled into each of them, never alone."""

import numpy as np


def dot(row: np.ndarray, w: np.ndarray, length: int) -> float:
    total = w.dtype.type(0)
    for column in range(length):
        total += row[column] * w[column]
    return total


def long_dot(row: np.ndarray, w: np.ndarray, length: int) -> float:
    """A sum for each quarter, as one alone would wait for each addition to end."""
    quarter: int = (abs(length) >> 2) & -8 if length >= 128 else 0
    a = w.dtype.type(0)
    b = w.dtype.type(0)
    c = w.dtype.type(0)
    d = w.dtype.type(0)
    for at in range(quarter):
        a += row[at] * w[at]
        b += row[np.uint64(quarter + at)] * w[np.uint64(quarter + at)]
        c += row[np.uint64(2 * quarter + at)] * w[np.uint64(2 * quarter + at)]
        d += row[np.uint64(3 * quarter + at)] * w[np.uint64(3 * quarter + at)]
    total = a + b + c + d
    for at in range(4 * quarter, length):
        total += row[np.uint64(at)] * w[np.uint64(at)]
    return total


def add_multiple(w: np.ndarray, factor: np.float32 | float, row: np.ndarray, length: int) -> None:
    for column in range(length):
        w[column] += factor * row[column]


def add_four_rows(
    out: np.ndarray, at: int, indices: np.ndarray, values: np.ndarray, matrix: np.ndarray
) -> None:
    first = matrix[np.uint32(indices[abs(at)])]
    second = matrix[np.uint32(indices[abs(at + 1)])]
    third = matrix[np.uint32(indices[abs(at + 2)])]
    fourth = matrix[np.uint32(indices[abs(at + 3)])]
    a = out.dtype.type(values[abs(at)])
    b = out.dtype.type(values[abs(at + 1)])
    c = out.dtype.type(values[abs(at + 2)])
    d = out.dtype.type(values[abs(at + 3)])
    for column in range(len(out)):
        out[column] += (
            a * first[column] + b * second[column] + c * third[column] + d * fourth[column]
        )


def add_product(
    out: np.ndarray, at: int, stop: int, indices: np.ndarray, values: np.ndarray, matrix: np.ndarray
) -> None:
    """out += (the sparse row in entries `at` to `stop`) @ matrix."""
    if len(out) == 1:
        total = out.dtype.type(0)
        for entry in range(abs(at), abs(stop)):
            total += out.dtype.type(values[entry]) * matrix[np.uint32(indices[entry]), 0]
        out[0] += total
    else:
        rest: int = at + ((stop - at) & -4)
        for entry in range(at, rest, 4):  # Four at a time, so that `out` is stored less often.
            add_four_rows(out, entry, indices, values, matrix)
        for entry in range(rest, stop):
            add_multiple(out, out.dtype.type(values[entry]), matrix[indices[entry]], len(out))


def add_outer(
    matrix: np.ndarray, at: int, stop: int, indices: np.ndarray, values: np.ndarray, row: np.ndarray
) -> None:
    """matrix += the outer product of the sparse row in entries `at` to `stop`, and `row`."""
    if len(row) == 1:
        factor = row.dtype.type(row[0])
        for entry in range(abs(at), abs(stop)):
            matrix[np.uint32(indices[entry]), 0] += factor * row.dtype.type(values[entry])
    else:
        for entry in range(abs(at), abs(stop)):
            value = row.dtype.type(values[entry])
            add_multiple(matrix[np.uint32(indices[entry])], value, row, len(row))

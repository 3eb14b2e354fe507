"""Loops over compressed sparse rows: row i holds entries starts[i] to starts[i + 1] - 1."""

import numpy as np

from .vectors import add_outer, add_product


def position_of(column: int, table: np.ndarray, columns: np.ndarray) -> int:
    """Where `column` stands in the sorted `columns`, or -1. `table` answers for small ones."""
    if column < len(table):
        return int(table[column])
    low, high = 0, len(columns)
    while low < high:
        middle = (low + high) >> 1
        if columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low if low < len(columns) and columns[low] == column else -1


# pythran export locate(int32[], int32[], int32[], int32[])
def locate(indices: np.ndarray, table: np.ndarray, columns: np.ndarray, out: np.ndarray) -> int:
    """Write each index's position among `columns`, or -1, and count the latter."""
    missing = 0
    for entry in range(len(indices)):
        position = position_of(indices[entry], table, columns)
        out[entry] = position
        missing += position < 0
    return missing


# pythran export mark(int32[], bool[])
def mark(indices: np.ndarray, seen: np.ndarray) -> None:
    """Set seen[index] for every index."""
    for index in indices:
        seen[index] = True


# pythran export scatter(int64[], int32[], float32[] or float64[],
#                        float32[:, :] order(C) or float64[:, :] order(C))
def scatter(starts: np.ndarray, indices: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write the rows into the zeroed matrix `out`, passing over negative indices."""
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            if indices[entry] >= 0:
                out[row, indices[entry]] = values[entry]


def copy_run(source: np.ndarray, count: int, out: np.ndarray) -> None:
    for at in range(count):
        out[at] = source[at]


# pythran export gather(int64[], int32[], float32[], int64[], int32[], float32[])
# pythran export gather(int64[], int32[], float64[], int64[], int32[], float64[])
def gather(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Copy the entries of the `chosen` rows end to end."""
    filled = 0
    for row in chosen:
        first: int = abs(starts[row])
        count: int = starts[row + 1] - first
        copy_run(indices[first:], count, out_indices[filled:])
        copy_run(values[first:], count, out_values[filled:])
        filled += count


# pythran export transpose(int64[], int32[], float32[], int64[], int32[], float32[])
# pythran export transpose(int64[], int32[], float64[], int64[], int32[], float64[])
def transpose(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    next_free: np.ndarray,
    out_rows: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Sort entries by column. `next_free` comes in as where each column starts."""
    for row in range(len(starts) - 1):
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            place = next_free[indices[entry]]
            next_free[indices[entry]] = place + 1
            out_rows[place] = row
            out_values[place] = values[entry]


def sum_of_squares(values: np.ndarray) -> float:
    total = 0.0
    for entry in range(len(values)):
        total += float(values[entry]) * float(values[entry])
    return total


# pythran export squared_norms(int64[], float32[] or float64[], float64[])
def squared_norms(starts: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """out[i] = |row i|^2, summed in double precision."""
    for row in range(len(out)):
        out[row] = sum_of_squares(values[starts[row] : starts[row + 1]])


# pythran export multiply(int64[], int32[], float32[] or float64[],
#                         float32[:, :] order(C), float32[:, :] order(C))
# pythran export multiply(int64[], int32[], float32[] or float64[],
#                         float64[:, :] order(C), float64[:, :] order(C))
def multiply(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    """out += rows @ matrix."""
    for row in range(len(out)):
        add_product(out[row], starts[row], starts[row + 1], indices, values, matrix)


# pythran export multiply_transposed(int64[], int32[], float32[] or float64[],
#                                    float32[:, :] order(C), float32[:, :] order(C))
# pythran export multiply_transposed(int64[], int32[], float32[] or float64[],
#                                    float64[:, :] order(C), float64[:, :] order(C))
def multiply_transposed(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    """out += rows.T @ matrix."""
    for row in range(len(matrix)):
        add_outer(out, starts[row], starts[row + 1], indices, values, matrix[row])


def mixed(bits: np.uint64, column: int) -> np.uint64:
    """A scramble of a value's bits and its column. Zero, of either sign, gives zero."""
    word: np.uint64 = np.uint64(bits << np.uint64(1))
    word = np.uint64(word | (bits >> np.uint64(63)) * np.uint64(word != 0))
    # Added, the column changes low bits that round numbers leave empty.
    z: np.uint64 = np.uint64(word + np.uint64(column + 1) * np.uint64(0x2545F4914F6CDD1D))
    z = np.uint64(z ^ (z >> np.uint64(30))) * np.uint64(0x3F58476D1CE4E5B9)
    z = np.uint64(z ^ (z >> np.uint64(27))) * np.uint64(0x14D049BB133111EB)
    return np.uint64(z ^ (z >> np.uint64(31))) * np.uint64(word != 0)


# pythran export fingerprint_sparse(int64[], int32[], uint64[], uint64[])
def fingerprint_sparse(
    starts: np.ndarray, indices: np.ndarray, bits: np.ndarray, out: np.ndarray
) -> None:
    """A 64-bit hash of each row, from the `bits` of its doubles."""
    for row in range(len(out)):
        total: np.uint64 = np.uint64(0)
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            total += mixed(bits[entry], int(indices[entry]))
        out[row] = total


# pythran export fingerprint_dense(uint64[:, :] order(C), int, uint64[])
def fingerprint_dense(bits: np.ndarray, first: int, out: np.ndarray) -> None:
    """The same hash, for a matrix whose columns count from `first`."""
    for row in range(len(out)):
        total: np.uint64 = np.uint64(0)
        for column in range(bits.shape[1]):
            total += mixed(bits[row, column], first + column)
        out[row] = total


def are_equal(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, row: int, other: int
) -> bool:
    length: int = starts[row + 1] - starts[row]
    if length != starts[other + 1] - starts[other]:
        return False
    for offset in range(length):
        left: int = abs(starts[row] + offset)
        right: int = abs(starts[other] + offset)
        if values[left] != values[right] or (len(indices) > 0 and indices[left] != indices[right]):
            return False
    return True


# pythran export first_equal(int64[], int32[], float32[] or float64[], int64[], int64[], int64[])
def first_equal(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    keys: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] = the first row with row i's key and entries. Dense rows have no `indices`.

    `table` is a hash table of rows: all -1, and a power of two that is longer than `out`.
    """
    mask: int = len(table) - 1
    for row in range(len(out)):
        slot: int = keys[row] & mask
        while table[slot] >= 0 and not (
            keys[table[slot]] == keys[row] and are_equal(starts, indices, values, row, table[slot])
        ):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot] = row
        out[row] = table[slot]

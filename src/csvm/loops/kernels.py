"""Tiles of a kernel matrix: sums of a term over the features, and the exponential of distances."""

import numpy as np

from .vectors import add_multiple, dot

PRODUCT = 0
OVERLAP = 1
CHI2 = 2
JENSEN_SHANNON = 3
CAUCHY = 4
LARGEST_COUNT = 126  # A byte holds it.


def overlap(x: float, y: float) -> float:
    """min(x, y) of histograms. With signs, (|x| + |y| - |x - y|) / 2."""
    zero = type(x)(0)
    return max(min(x, y), zero) - min(max(x, y), zero)


def chi2(x: float, y: float) -> float:
    return (x + x) * (y / (x + y))


def term_of(term: int, x: float, y: float) -> float:
    """Neither x nor y is zero. Every term vanishes where one of them is."""
    if term == OVERLAP:
        return overlap(x, y)
    if term == CHI2:
        return chi2(x, y)
    if term == JENSEN_SHANNON:
        return (x * np.log2((x + y) / x) + y * np.log2((x + y) / y)) / 2
    if term == CAUCHY:
        return (np.log1p(x * x) + np.log1p(y * y) - np.log1p((x - y) * (x - y))) / 2
    return x * y


# pythran export own_sums(int, int64[], float32[] or float64[], float64[])
def own_sums(term: int, starts: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """out[i] += the sum of the term between row i and itself."""
    for row in range(len(out)):
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            if values[entry] != 0:
                out[row] += term_of(term, float(values[entry]), float(values[entry]))


def add_terms(term: int, x: float, others: np.ndarray, out: np.ndarray) -> None:
    if term == OVERLAP:
        for at in range(len(out)):
            out[at] += overlap(x, others[at])
    elif term == CHI2:
        for at in range(len(out)):
            out[at] += chi2(x, others[at])
    else:
        for at in range(len(out)):
            if others[at] != 0:
                out[at] += term_of(term, float(x), float(others[at]))


def cauchy_terms(row: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """-1/2 sum_j log(1 + (x_j - y_j)^2), with one logarithm for the whole sum."""
    one = out.dtype.type(1)
    for at in range(len(out)):
        out[at] = one
    for feature in range(len(row)):
        x, others = row[feature], columns[feature]
        for at in range(len(out)):
            out[at] *= one + (x - others[at]) * (x - others[at])
    for at in range(len(out)):
        out[at] = -np.log(out[at]) / 2


# pythran export dense_sums(int, float32[:, :] order(C), float32[:, :] order(C),
#                           float32[:, :] order(C))
# pythran export dense_sums(int, float64[:, :] order(C), float64[:, :] order(C),
#                           float64[:, :] order(C))
def dense_sums(term: int, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Like rows @ columns into the zeroed `out`, with another term in place of the product."""
    for row in range(len(rows)):
        if term == CAUCHY:
            cauchy_terms(rows[row], columns, out[row])
        else:
            for feature in range(len(columns)):
                if rows[row, feature] != 0:
                    add_terms(term, rows[row, feature], columns[feature], out[row])


def add_list(
    term: int, x: float, at: int, stop: int, owners: np.ndarray, listed: np.ndarray, out: np.ndarray
) -> None:
    if term == PRODUCT:
        for entry in range(abs(at), abs(stop)):
            out[np.uint32(owners[entry])] += x * listed[entry]
    elif x != 0:
        for entry in range(abs(at), abs(stop)):
            if listed[entry] != 0:
                out[np.uint32(owners[entry])] += term_of(term, float(x), float(listed[entry]))


# pythran export sparse_sums(int, int64[], int32[], float32[], int64[], int32[], float32[],
#                            float32[:, :] order(C))
# pythran export sparse_sums(int, int64[], int32[], float64[], int64[], int32[], float64[],
#                            float64[:, :] order(C))
def sparse_sums(
    term: int,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    lists: np.ndarray,
    owners: np.ndarray,
    listed: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += the term's sums between sparse rows and an inverted index of other rows."""
    for row in range(len(out)):
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            feature = np.uint32(indices[entry])
            add_list(
                term, values[entry], lists[feature], lists[feature + 1], owners, listed, out[row]
            )


# pythran export write_signs(int64[], int32[], float32[] or float64[], int8[:, :] order(C))
def write_signs(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Give each sparse row a column of the zeroed `out`, as `sign_sums` takes them."""
    for row in range(out.shape[1]):
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            sign: int = -1 if values[entry] < 0 else 1
            out[2 * indices[entry] + 1, row] = sign
            out[2 * indices[entry] + 2, row] = -sign


def sign_line(entry: int, stop: int, indices: np.ndarray, values: np.ndarray) -> np.uint32:
    if entry >= stop:
        return np.uint32(0)
    return np.uint32(2 * indices[abs(entry)] + 1 + int(values[abs(entry)] < 0))


def count_signs(
    counts: np.ndarray,
    at: int,
    stop: int,
    indices: np.ndarray,
    values: np.ndarray,
    signs: np.ndarray,
) -> None:
    for column in range(len(counts)):
        counts[column] = 0
    for entry in range(at, stop, 6):  # Six at a time, so that `counts` is stored less often.
        a = signs[sign_line(entry, stop, indices, values)]
        b = signs[sign_line(entry + 1, stop, indices, values)]
        c = signs[sign_line(entry + 2, stop, indices, values)]
        d = signs[sign_line(entry + 3, stop, indices, values)]
        e = signs[sign_line(entry + 4, stop, indices, values)]
        f = signs[sign_line(entry + 5, stop, indices, values)]
        for column in range(len(counts)):
            counts[column] += a[column] + b[column] + c[column] + d[column] + e[column] + f[column]


def add_counts(counts: np.ndarray, unit: float, first: bool, out: np.ndarray) -> None:
    size = out.dtype.type(unit)
    if first:
        for column in range(len(out)):
            out[column] = size * out.dtype.type(counts[column])
    else:
        for column in range(len(out)):
            out[column] += size * out.dtype.type(counts[column])


# pythran export sign_sums(int64[], int32[], float32[], int8[:, :] order(C), float, int8[],
#                          float32[:, :] order(C))
# pythran export sign_sums(int64[], int32[], float64[], int8[:, :] order(C), float, int8[],
#                          float64[:, :] order(C))
def sign_sums(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    signs: np.ndarray,
    unit: float,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = unit (the sparse rows' signs) @ (other rows' signs), counted in bytes.

    `signs` has a line of zeros, and then each feature's line followed by its negative.
    `counts` is room for one line.
    """
    for row in range(len(out)):
        first: int = starts[row]
        stop: int = starts[row + 1]
        for at in range(first, max(stop, first + 1), LARGEST_COUNT):
            count_signs(counts, at, min(at + LARGEST_COUNT, stop), indices, values, signs)
            add_counts(counts, unit, at == first, out[row])


def power_of_four(bounded: np.float32) -> np.float32:
    """4^bounded from -30 to 0, and 0 at -31, in steps that vectorise."""
    whole = np.int32(np.float32(0.5) - bounded)
    part = bounded + np.float32(whole)
    # The minimax polynomial of 2^part on [-1/2, 1/2], as in Cephes' exp2f.
    series = np.float32(1.535336188319500e-4) * part + np.float32(1.339887440266574e-3)
    series = series * part + np.float32(9.618437357674640e-3)
    series = series * part + np.float32(5.550332471162809e-2)
    series = series * part + np.float32(2.402264791363012e-1)
    series = series * part + np.float32(6.931472028550421e-1)
    series = series * part + np.float32(1)
    root = series * np.float32(np.int32(np.int32(1 << 30) >> whole)) * np.float32(2.0**-30)
    return root * root


def decay_line(line: np.ndarray, half: np.float32, other_halves: np.ndarray, rate: float) -> None:
    scale = np.float32(rate / np.log(4.0))
    # Were the floor a constant, the compiler would give it a slow path of its own.
    floor = np.float32(-31 + 0 * rate)
    for at in range(len(line)):
        exponent = scale * (line[at] - half - other_halves[at])
        line[at] = exponent if exponent > floor else floor  # NaN is far, too.
    for at in range(len(line)):  # Two short chains of steps overlap better than a long one.
        line[at] = power_of_four(line[at])


# pythran export decay(float32[:, :] order(C), float32[], float32[], float)
def decay(sums: np.ndarray, halves: np.ndarray, other_halves: np.ndarray, rate: float) -> None:
    """sums[i, j] becomes exp(rate (sums[i, j] - halves[i] - other_halves[j]))."""
    for row in range(len(sums)):
        decay_line(sums[row], halves[row], other_halves, rate)


# pythran export matern(float32[:, :] order(C), float32[], float32[], float)
def matern(sums: np.ndarray, halves: np.ndarray, other_halves: np.ndarray, slope: float) -> None:
    """Products become (1 + slope d) exp(-d), where d is the distance between their two points."""
    factor: np.float32 = np.float32(slope)
    nearest: np.float32 = np.float32(0 * slope)  # Not constants, as in `decay`.
    farthest: np.float32 = np.float32(400 + 0 * slope)  # Products of such values stay normal.
    for row in range(len(sums)):
        line = sums[row]
        half: np.float32 = halves[row]
        for at in range(len(line)):
            square: np.float32 = np.float32(2) * (half + other_halves[at] - line[at])
            square = square if square > nearest else nearest
            distance: np.float32 = np.sqrt(square if square < farthest else farthest)
            decayed: np.float32 = power_of_four(np.float32(-0.72134752) * distance)
            line[at] = (np.float32(1) + factor * distance) * decayed


def add_four_dots(
    tile: np.ndarray, row: int, weights: np.ndarray, line: int, out: np.ndarray
) -> None:
    """One sum alone would wait for each addition to end."""
    first, second, third, fourth = tile[row], tile[row + 1], tile[row + 2], tile[row + 3]
    a = tile.dtype.type(0)
    b = tile.dtype.type(0)
    c = tile.dtype.type(0)
    d = tile.dtype.type(0)
    for at in range(len(first)):
        a += first[at] * weights[at]
        b += second[at] * weights[at]
        c += third[at] * weights[at]
        d += fourth[at] * weights[at]
    out[row, line] += a
    out[row + 1, line] += b
    out[row + 2, line] += c
    out[row + 3, line] += d


# pythran export add_weighted(float32[:, :] order(C), float32[:, :] order(C), int,
#                             float64[:, :] order(C))
# pythran export add_weighted(float64[:, :] order(C), float64[:, :] order(C), int,
#                             float64[:, :] order(C))
def add_weighted(tile: np.ndarray, weights: np.ndarray, first: int, out: np.ndarray) -> None:
    """out += tile @ weights[:, first:].T, for so few lines of weights that BLAS would crawl."""
    rest: int = len(tile) & -4
    for row in range(0, rest, 4):
        for line in range(len(weights)):
            add_four_dots(tile, row, weights[line, first:], line, out)
    for row in range(rest, len(tile)):
        for line in range(len(weights)):
            out[row, line] += dot(tile[row], weights[line, first:], tile.shape[1])


# pythran export mirror(float32[:, :] order(C), float32[:, :] order(C), int, int)
# pythran export mirror(float64[:, :] order(C), float64[:, :] order(C), int, int)
def mirror(tile: np.ndarray, out: np.ndarray, top: int, left: int) -> None:
    """Write the transpose of `tile` at out[top, left], in strips that stay in the cache."""
    for start in range(0, len(tile), 16):
        for column in range(tile.shape[1]):
            line = out[top + column]
            for row in range(abs(start), abs(min(start + 16, len(tile)))):
                line[abs(left + row)] = tile[row, column]


# pythran export exponents(float64[:, :] order(C), float64[], float64[], float)
def exponents(sums: np.ndarray, halves: np.ndarray, other_halves: np.ndarray, rate: float) -> None:
    """`decay` short of the exponential, with a floor that keeps off slow subnormals."""
    for row in range(len(sums)):
        line, half = sums[row], halves[row]
        for at in range(len(line)):
            both = half + other_halves[at]
            # A distance within rounding of zero is zero, or a huge gamma would blow it up.
            exponent = 0.0 if line[at] > both * (1 - 4e-15) else rate * (line[at] - both)
            line[at] = exponent if exponent > -300.0 else -300.0


def pick_line(source: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(chosen)):
        out[at] = source[np.uint64(chosen[at])]


def pick_one(matrix: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(chosen)):
        pick_line(matrix[chosen[row]], chosen, out[row])


# pythran export pick(float32[:, :] order(C), int64[:, :] order(C), float32[:, :, :] order(C))
# pythran export pick(float64[:, :] order(C), int64[:, :] order(C), float64[:, :, :] order(C))
def pick(matrix: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """For each line of `places`, those rows and columns of `matrix`."""
    for line in range(len(places)):
        pick_one(matrix, places[line], out[line])


# pythran export pick_rows(float32[:, :] order(C), int64[], int64[], int64[],
#                          float32[:, :] order(C))
# pythran export pick_rows(float64[:, :] order(C), int64[], int64[], int64[],
#                          float64[:, :] order(C))
def pick_rows(
    matrix: np.ndarray, slots: np.ndarray, columns: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """out[row] = matrix[slots[row], columns], for each of the `rows`."""
    line = np.empty(matrix.shape[1], matrix.dtype)
    for at in range(len(rows)):
        line[:] = matrix[slots[rows[at]]]  # Memory streams a row faster than it serves parts of it.
        pick_line(line, columns, out[rows[at]])


# pythran export complete_rows(float32[:, :] order(C), int64[], int64[], int64[],
#                              float32[:, :] order(C))
# pythran export complete_rows(float64[:, :] order(C), int64[], int64[], int64[],
#                              float64[:, :] order(C))
def complete_rows(
    block: np.ndarray, rows: np.ndarray, columns: np.ndarray, known: np.ndarray, out: np.ndarray
) -> None:
    """Fill `rows` of a symmetric matrix: `columns` from `block`, and the rest from `known` rows."""
    for start in range(0, len(rows), 8):
        stop: int = min(start + 8, len(rows))
        for row in range(abs(start), abs(stop)):
            for at in range(len(columns)):
                out[np.uint64(rows[row]), np.uint64(columns[at])] = block[row, at]
        for at in range(len(known)):
            other: np.uint64 = np.uint64(known[at])
            for row in range(abs(start), abs(stop)):
                out[np.uint64(rows[row]), other] = out[other, np.uint64(rows[row])]


def add_four(
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    fourth: np.ndarray,
    weights: np.ndarray,
    at: int,
    out: np.ndarray,
) -> None:
    a: float = weights[at]
    b: float = weights[at + 1]
    c: float = weights[at + 2]
    d: float = weights[at + 3]
    for one in range(len(out)):
        out[one] += a * first[one] + b * second[one] + c * third[one] + d * fourth[one]


# pythran export add_rows(float32[:, :] order(C) or float64[:, :] order(C), int64[],
#                         float64[:, :] order(C), float64[:, :] order(C))
def add_rows(matrix: np.ndarray, chosen: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += weights @ matrix[chosen], four rows at a time so that `out` is stored less often."""
    rest: int = len(chosen) & -4
    for at in range(0, rest, 4):
        for line in range(len(out)):
            add_four(
                matrix[chosen[at]], matrix[chosen[at + 1]], matrix[chosen[at + 2]],
                matrix[chosen[at + 3]], weights[line], at, out[line],
            )  # fmt: skip
    for at in range(rest, len(chosen)):
        for line in range(len(out)):
            add_multiple(out[line], weights[line, at], matrix[chosen[at]], out.shape[1])

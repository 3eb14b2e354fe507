"""Print sparse rows as LIBSVM text, with every value rounded exactly as C's %g rounds it."""

import numpy as np

from .scanner import COLON, EXACT_POWERS, LF, LOWER_E, MINUS, PLUS, POINT, SPACE, ZERO, halves

UNDECIDED = 1000  # No double has this decimal exponent.


def product_minus(left: float, right: float, other: float) -> float:
    """A number with the exact sign of left * right - other, when the two are close."""
    product = left * right
    a, b = halves(left)
    c, d = halves(right)
    return (product - other) + (((a * c - product) + a * d + b * c) + b * d)


def shifted(size: float, shift: int, powers: np.ndarray) -> float:
    return size * powers[abs(shift)] if shift >= 0 else size / powers[abs(shift)]


def nearest_whole(size: float, shift: int, powers: np.ndarray) -> int:
    """size * 10^shift, rounded half to even as if no operation had rounded before."""
    scaled: float = shifted(size, shift, powers)
    below: int = int(scaled)
    middle: float = below + 0.5
    excess: float = scaled - middle
    if excess == 0.0:  # Rounding can land on the middle, but never crosses it.
        if shift >= 0:
            excess = product_minus(size, powers[abs(shift)], middle)
        else:
            excess = -product_minus(middle, powers[abs(shift)], size)
        if excess == 0.0:
            return below + (below & 1)
    return below + int(excess > 0.0)


# pythran export round_decimal(float64[], int, float64[], int64[], int64[])
def round_decimal(
    values: np.ndarray,
    digits: int,
    powers: np.ndarray,
    mantissas: np.ndarray,
    exponents: np.ndarray,
) -> None:
    """Write each value as a signed mantissa of `digits` digits, and its first digit's exponent.

    powers[i] is 10^i. A value that no exact power brings into range has the exponent UNDECIDED.
    """
    lowest: float = powers[digits - 1]
    limit: float = powers[digits]
    for at in range(len(values)):
        size: float = abs(values[at])
        shift: int = digits if size < limit else 0
        while size != 0.0 and shift < EXACT_POWERS and shifted(size, shift, powers) < lowest:
            shift += 1
        while shift > -EXACT_POWERS and shifted(size, shift, powers) >= limit:
            shift -= 1
        if lowest <= shifted(size, shift, powers) < limit:
            mantissa: int = nearest_whole(size, shift, powers)
            carried: bool = mantissa == int(limit)
            mantissas[at] = (int(lowest) if carried else mantissa) * (-1 if values[at] < 0 else 1)
            exponents[at] = digits - 1 - shift + int(carried)
        else:
            mantissas[at] = 0
            exponents[at] = 0 if size == 0.0 else UNDECIDED


def put(out: np.ndarray, at: int, code: int) -> int:
    out[np.uint64(at)] = code
    return at + 1


def tenth(number: int) -> int:
    """number // 10, for a number from 0 to 2^31."""
    return (number * 3435973837) >> 35


def put_digits(out: np.ndarray, at: int, number: int, count: int, point: int) -> int:
    """The last `count` digits of a number, with a point after `point` of them if more follow."""
    for place in range(count - 1, -1, -1):
        rest: int = tenth(number)
        put(out, at + place + int(place >= point), ZERO + number - 10 * rest)
        number = rest
    if point < count:
        put(out, at + point, POINT)
    return at + count + int(point < count)


def put_whole(out: np.ndarray, at: int, number: int, count: int) -> int:
    """A number in at least `count` digits."""
    length, limit = 1, 10
    while number >= limit or length < count:
        length += 1
        limit *= 10
    return put_digits(out, at, number, length, length)


def put_decimal(out: np.ndarray, at: int, mantissa: int, exponent: int, digits: int) -> int:
    put(out, at, MINUS)
    at += int(mantissa < 0)
    number: int = abs(mantissa)
    plain: bool = -4 <= exponent < digits
    point: int = max(exponent, 0) + 1 if plain else 1
    count: int = digits
    while count > point and number == 10 * tenth(number):
        number = tenth(number)
        count -= 1
    if plain:
        return put_digits(out, at, number, count - min(exponent, 0), point)
    at = put(out, put_digits(out, at, number, count, point), LOWER_E)
    return put_whole(out, put(out, at, MINUS if exponent < 0 else PLUS), abs(exponent), 2)


def put_text(out: np.ndarray, at: int, text: np.ndarray, start: int, stop: int) -> int:
    for offset in range(stop - start):
        out[abs(at) + abs(offset)] = text[abs(start) + abs(offset)]
    return at + stop - start


# pythran export print_rows(uint8[], int64[], int32[], int64[], int64[], int,
#                           int32[], uint8[], int64[], uint8[])
def print_rows(
    heads: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    mantissas: np.ndarray,
    exponents: np.ndarray,
    digits: int,
    names: np.ndarray,
    absent: np.ndarray,
    absent_starts: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write each line of `heads`, a space and "index:value " for its row. Returns the length.

    Column c has the index names[c]. A row that lacks it gets the text of `absent` from
    absent_starts[c] to absent_starts[c + 1]. Zeros are not written.
    """
    at, head = 0, 0
    for row in range(len(starts) - 1):
        while heads[head] != LF:
            at = put(out, at, int(heads[head]))
            head += 1
        head += 1
        at = put(out, at, SPACE)
        copied: int = 0
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            column: int = int(columns[entry])
            at = put_text(out, at, absent, copied, int(absent_starts[abs(column)]))
            copied = int(absent_starts[abs(column + 1)])
            if mantissas[entry] != 0:
                at = put(out, put_whole(out, at, int(names[abs(column)]), 1), COLON)
                at = put_decimal(out, at, int(mantissas[entry]), int(exponents[entry]), digits)
                at = put(out, at, SPACE)
        at = put(out, put_text(out, at, absent, copied, len(absent)), LF)
    return at

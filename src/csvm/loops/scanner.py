"""Scan LIBSVM text into arrays.

    row    = label [qid:digits] {index:value}
    number = [+|-] (digits[.[digits]] | .digits) [(e|E) [+|-] digits]

The text must end in a line end: that byte stops every loop here, in place of a bounds check.
"""

import numpy as np

TAB = 9
LF = 10
CR = 13
SPACE = 32
HASH = 35
PLUS = 43
MINUS = 45
POINT = 46
ZERO = 48
COLON = 58
LOWER_D = 100
LOWER_E = 101
LOWER_I = 105
LOWER_Q = 113
LOWER_CASE_BIT = 32
LARGEST_INDEX = 2147483647
QID_MODULUS = 576460752303423433  # A prime under 2^59: longer qids are folded into 64 bits.
MANTISSA_FULL = 100000000000000000
EXACT_INTEGERS = 9007199254740992
EXACT_POWERS = 22
SAFE_DIGITS = 18
NOT_A_NUMBER = 0
CONVERTED = 1
UNDECIDED = 2


def byte(text: np.ndarray, at: int) -> int:
    return int(text[abs(at)])  # abs lets the compiler drop the check for a negative index.


def is_digit(code: int) -> bool:
    return ZERO <= code <= ZERO + 9


def is_line_end(code: int) -> bool:
    return code == LF or code == CR


def ends_row(code: int) -> bool:
    return code == LF or code == CR or code == HASH


def ends_word(code: int) -> bool:
    return code == SPACE or code == TAB or ends_row(code)


def skip_blanks(text: np.ndarray, at: int) -> int:
    for end in range(abs(at), len(text)):
        if text[end] != SPACE and text[end] != TAB:
            return end
    return at


def halves(value: float) -> tuple[float, float]:
    """Two 26-bit parts, whose products with other such parts are exact (Dekker, 1971)."""
    stretched = value * 134217729.0
    high = stretched - (stretched - value)
    return high, value - high


def to_double(mantissa: int, exponent: int, cut: bool, powers: np.ndarray) -> tuple[float, int]:
    """Round mantissa * 10^exponent, or give up if it lies too near the middle of two doubles.

    Row r of `powers` holds 10^(r - middle row) as a sum of two doubles. `cut` says that digits
    beyond the mantissa were dropped.
    """
    middle = len(powers) >> 1
    if abs(exponent) > middle:
        return 0.0, UNDECIDED
    high = float(mantissa)
    power, power_low = powers[middle + exponent, 0], powers[middle + exponent, 1]
    product = high * power
    a, b = halves(high)
    c, d = halves(power)
    rest = ((a * c - product) + a * d + b * c) + b * d
    rest += high * power_low + float(mantissa - int(high)) * power
    error_bound = product * 1e-29
    value = product + (rest - error_bound)
    above = product + (rest + error_bound + (power if cut else 0.0))
    return value, CONVERTED if value == above else UNDECIDED


def scan_digits(text: np.ndarray, at: int, number: int) -> tuple[int, int]:
    """`number` with the digits at `at` appended, and where they end. It may overflow."""
    for end in range(abs(at), len(text)):
        digit = int(text[end]) - ZERO
        if not 0 <= digit <= 9:
            return number, end
        number = number * 10 + digit
    return number, len(text)


def leading_digits(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """As many significant digits as fit, and how many more there were."""
    mantissa, dropped = 0, 0
    for at in range(start, end):
        if byte(text, at) != POINT:
            if mantissa < MANTISSA_FULL:
                mantissa = mantissa * 10 + (byte(text, at) - ZERO)
            else:
                dropped += 1
    return mantissa, dropped


def scan_number(text: np.ndarray, at: int, powers: np.ndarray) -> tuple[float, int, int]:
    """The number at `at`, where it ends, and how the conversion went."""
    negative = byte(text, at) == MINUS
    if not is_digit(byte(text, at)):
        at += int(negative) + int(byte(text, at) == PLUS)
    first = at
    mantissa, at = scan_digits(text, at, 0)
    digits, exponent, cut = at - first, 0, False
    if byte(text, at) == POINT:
        point = at + 1
        mantissa, at = scan_digits(text, point, mantissa)
        exponent = point - at
        digits -= exponent
    if digits == 0:
        return 0.0, at, NOT_A_NUMBER
    if digits > SAFE_DIGITS:
        mantissa, dropped = leading_digits(text, first, at)
        exponent += dropped
        cut = dropped > 0
    if byte(text, at) != SPACE:
        if byte(text, at) | LOWER_CASE_BIT == LOWER_E:
            sign = -1 if byte(text, at + 1) == MINUS else 1
            at += 1 + int(sign < 0) + int(byte(text, at + 1) == PLUS)
            if not is_digit(byte(text, at)):
                return 0.0, at, NOT_A_NUMBER
            written = 0
            while is_digit(byte(text, at)):
                written = min(written * 10 + (byte(text, at) - ZERO), EXACT_INTEGERS)
                at += 1
            exponent += sign * written
        if not ends_word(byte(text, at)):
            return 0.0, at, NOT_A_NUMBER
    if mantissa <= EXACT_INTEGERS and -EXACT_POWERS <= exponent <= 0:
        # Both operands are exact, so one division rounds correctly (Clinger, 1990).
        value = float(mantissa) / powers[abs((len(powers) >> 1) - exponent), 0]
        outcome = CONVERTED
    else:
        value, outcome = to_double(mantissa, exponent, cut, powers)
    return value * (1.0 - 2.0 * float(negative)), at, outcome


def scan_qid(text: np.ndarray, at: int) -> tuple[int, int]:
    """The qid at `at` and where it ends; or -1 and `at` if no well-formed one stands there."""
    if not (
        byte(text, at) == LOWER_Q
        and byte(text, at + 1) == LOWER_I
        and byte(text, at + 2) == LOWER_D
        and byte(text, at + 3) == COLON
    ):
        return -1, at
    qid, first = 0, skip_blanks(text, at + 4)
    end = first
    while is_digit(byte(text, end)):
        qid = (qid * 10 + (byte(text, end) - ZERO)) % QID_MODULUS
        end += 1
    if end == first or not ends_word(byte(text, end)):
        return -1, at
    return qid, end


# pythran export count_marks(uint8[])
def count_marks(text: np.ndarray) -> tuple[int, int]:
    """Line-end bytes and colons: upper bounds on the rows and the entries."""
    line_ends, colons = 0, 0
    for run in range(0, len(text), 240):  # Byte-sized counters vectorise best.
        ends_here, colons_here = np.uint8(0), np.uint8(0)
        part = text[run : run + 240]
        for at in range(len(part)):
            ends_here += np.uint8(part[at] == LF) | np.uint8(part[at] == CR)
            colons_here += np.uint8(part[at] == COLON)
        line_ends += int(ends_here)
        colons += int(colons_here)
    return line_ends, colons


# pythran export scan_rows(uint8[], bool, float64[:, 2] order(C),
#                          float64[], int64[], int64[], int64[], int32[], float64[])
def scan_rows(
    text: np.ndarray,
    labelled: bool,
    powers: np.ndarray,
    labels: np.ndarray,
    qids: np.ndarray,
    lines: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int, bool, list[tuple[int, int, int]]]:
    """Fill the arrays with rows, until the text ends or a word breaks the grammar.

    Returns the whole rows and lines read, where the faulty word starts (or -1), whether some
    row's indices do not ascend, and the numbers left to Python as (slot, start, end). Slot s is
    values[s], and -1 - s is labels[s].
    """
    at, rows, line, entries = 0, 0, 0, 0
    unordered = False
    undecided: list[tuple[int, int, int]] = []
    starts[0] = 0
    while at < len(text):
        at = skip_blanks(text, at)
        if is_line_end(byte(text, at)) and not labelled:
            return rows, line, at, unordered, undecided
        if not ends_row(byte(text, at)):
            labels[rows] = 0.0
            if labelled:
                label, end, outcome = scan_number(text, at, powers)
                if outcome == NOT_A_NUMBER:
                    return rows, line, at, unordered, undecided
                if outcome == UNDECIDED:
                    undecided.append((-1 - rows, at, end))
                labels[rows] = label + 0.0
                at = skip_blanks(text, end)
            qid, at = scan_qid(text, at)
            at = skip_blanks(text, at)
            previous = -1
            while is_digit(byte(text, at)):
                word, index = at, 0
                while is_digit(byte(text, at)) and index <= LARGEST_INDEX:
                    index = index * 10 + (byte(text, at) - ZERO)
                    at += 1
                if byte(text, at) != COLON or index > LARGEST_INDEX:
                    return rows, line, word, unordered, undecided
                at = skip_blanks(text, at + 1)
                value, end, outcome = scan_number(text, at, powers)
                if outcome == NOT_A_NUMBER:
                    return rows, line, word, unordered, undecided
                if outcome == UNDECIDED:
                    undecided.append((entries, at, end))
                unordered |= index <= previous
                previous = index
                indices[abs(entries)] = index
                values[abs(entries)] = value
                entries += 1
                at = skip_blanks(text, end)
            if not ends_row(byte(text, at)):
                return rows, line, at, unordered, undecided
            qids[rows] = qid
            lines[rows] = line
            rows += 1
            starts[rows] = entries
        while not is_line_end(byte(text, at)):
            at += 1
        at += 2 if byte(text, at) == CR and at + 1 < len(text) and byte(text, at + 1) == LF else 1
        line += 1
    return rows, line, -1, unordered, undecided

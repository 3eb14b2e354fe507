"""The shuffle that LIBSVM and LIBLINEAR draw from glibc's rand()."""

import numpy as np


# pythran export shuffle(int64[], int64[], int)
def shuffle(items: np.ndarray, recent: np.ndarray, oldest: int) -> int:
    """Shuffle in place with r_i = r_(i-31) + r_(i-3) mod 2^32, and return the new `oldest`.

    `recent` is a ring of the last 31 terms, of which recent[oldest] is r_(i-31).
    """
    for position in range(len(items)):
        term = (recent[oldest] + recent[(oldest + 28) % 31]) & 0xFFFFFFFF
        recent[oldest] = term
        oldest = (oldest + 1) % 31
        other = position + (term >> 1) % (len(items) - position)
        held = int(items[position])
        items[position] = items[other]
        items[other] = held
    return oldest

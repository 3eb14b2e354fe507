"""The winner of one-vs-one voting, from few of the pairs. After Park & Fürnkranz (2007).

The arrays are those of `csvm.model.kernel.KernelMachine`. `values` is one row's kernel values, and
class c has the vectors from starts[c] to starts[c + 1].
"""

import numpy as np


def loses(
    values: np.ndarray,
    coefficients: np.ndarray,
    rho: np.ndarray,
    starts: np.ndarray,
    one: int,
    other: int,
) -> bool:
    early: int = min(one, other)
    late: int = max(one, other)
    total: float = 0.0
    for vector in range(abs(starts[early]), abs(starts[early + 1])):
        total += values[vector] * coefficients[vector, late - 1]
    for vector in range(abs(starts[late]), abs(starts[late + 1])):
        total += values[vector] * coefficients[vector, early]
    pair: int = early * (2 * len(starts) - early - 5) // 2 + late - 1
    return (total > rho[pair]) == (one == late)


def winner(
    values: np.ndarray, coefficients: np.ndarray, rho: np.ndarray, starts: np.ndarray
) -> int:
    """The first class with the fewest losses. Each plays only until it has lost too often."""
    classes: int = len(starts) - 1
    favourite: int = 0  # A knock-out's winner. Most classes are out once they have met it.
    for one in range(1, classes):
        if loses(values, coefficients, rho, starts, favourite, one):
            favourite = one
    played, losses = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
    for allowed in range(classes):
        for one in range(classes):
            while losses[one] <= allowed:
                if played[one] == classes:
                    return one
                other: int = (favourite + int(played[one])) % classes
                played[one] += 1
                if other != one and loses(values, coefficients, rho, starts, one, other):
                    losses[one] += 1
    return favourite


# pythran export winners(float32[:, :] order(C) or float64[:, :] order(C),
#                        float64[:, :] order(C), float64[], int64[], int64[])
def winners(
    values: np.ndarray,
    coefficients: np.ndarray,
    rho: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each row of kernel values, the class with most votes. Ties go to the earlier."""
    for row in range(len(values)):
        out[row] = winner(values[row], coefficients, rho, starts)

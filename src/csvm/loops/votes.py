"""The winner of one-vs-one voting, from few of the pairs. After Park & Fürnkranz (2007).

The arrays are those of `csvm.model.kernel.KernelMachine`, but `coefficients` is transposed, so that
a pair reads two runs of it. `values` is one row's kernel values, and class c has the vectors from
starts[c] to starts[c + 1].
"""

import numpy as np


def part(values: np.ndarray, coefficients: np.ndarray, first: int, stop: int) -> float:
    total = values.dtype.type(0)
    for vector in range(abs(first), abs(stop)):
        total += values[vector] * coefficients[vector]
    return float(total)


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
    total: float = part(values, coefficients[late - 1], starts[early], starts[early + 1])
    total += part(values, coefficients[early], starts[late], starts[late + 1])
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


# pythran export winners(float32[:, :] order(C), float32[:, :] order(C), float64[], int64[],
#                        int64[])
# pythran export winners(float64[:, :] order(C), float64[:, :] order(C), float64[], int64[],
#                        int64[])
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

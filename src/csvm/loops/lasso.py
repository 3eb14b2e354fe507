"""Coordinate descent on the lasso problems of `csvm.solvers.linear.lasso`."""

import numpy as np

from .vectors import add_multiple


# pythran export submatrix(int64[], int32[], float64[], int64[], float64[], int32[],
#                          int64[], int32[], float64[])
def submatrix(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
    factors: np.ndarray,
    places: np.ndarray,
    out_starts: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Copy the `chosen` rows times `factors`, with column j at places[j], or left out if -1."""
    filled: int = 0
    for at in range(len(chosen)):
        factor: float = factors[at]
        for entry in range(abs(starts[chosen[at]]), abs(starts[chosen[at] + 1])):
            place: np.int32 = places[np.uint32(indices[entry])]
            out_indices[np.uint64(filled)] = place
            out_values[np.uint64(filled)] = values[entry] * factor
            filled += int(place >= 0)
        out_starts[at + 1] = filled


# pythran export dense_submatrix(float64[:, :] order(C), int64[], float64[], int64[], float,
#                                float64[:, :] order(C))
def dense_submatrix(
    matrix: np.ndarray,
    chosen: np.ndarray,
    factors: np.ndarray,
    features: np.ndarray,
    bias: float,
    out: np.ndarray,
) -> None:
    """Likewise the `features` of a matrix. Any further column of `out` gets the bias."""
    for at in range(len(chosen)):
        row, line = matrix[chosen[at]], out[at]
        factor: float = factors[at]
        for place in range(len(features)):
            line[place] = factor * row[np.uint64(features[place])]
        for place in range(len(features), len(line)):
            line[place] = factor * bias


def product(at: int, stop: int, indices: np.ndarray, values: np.ndarray, w: np.ndarray) -> float:
    total: float = 0.0
    for entry in range(abs(at), abs(stop)):
        total += values[entry] * w[np.uint32(indices[entry])]
    return total


def add_sparse(
    w: np.ndarray, factor: float, at: int, stop: int, indices: np.ndarray, values: np.ndarray
) -> None:
    for entry in range(abs(at), abs(stop)):
        w[np.uint32(indices[entry])] += factor * values[entry]


# pythran export descend(int64[:, :] order(C), int64[], int32[], float64[], float64[:, :] order(C),
#                        float64[], float64[], float64[], float64[], float64[], float64[], float)
def descend(
    orders: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    hessian: np.ndarray,
    diagonal: np.ndarray,
    ridge: np.ndarray,
    penalties: np.ndarray,
    gradient: np.ndarray,
    w: np.ndarray,
    scores: np.ndarray,
    tolerance: float,
) -> float:
    """Minimise  g.d + 1/2 d' H d + sum_j penalties_j |w_j|  along each feature, where w = w0 + d.

    Takes a pass for each line of `orders`, until the KKT violations met in one sum to no more than
    `tolerance`, and returns that sum. H = A' A + diag(ridge), for the sparse features A, and
    `diagonal` is its own. If `hessian` has rows, it is H and `gradient` is kept at g + H d.
    Otherwise `gradient` is kept at g + ridge d, and `scores` at A d.
    """
    explicit: bool = len(hessian) > 0
    violation: float = 0.0
    for turn in range(len(orders)):
        violation = 0.0
        for at in range(orders.shape[1]):
            j: int = orders[turn, at]
            slope: float = gradient[j]
            if not explicit:
                slope += product(starts[j], starts[j + 1], indices, values, scores)
            old: float = w[j]
            if old == 0.0:
                violation += max(abs(slope) - penalties[j], 0.0)
            else:
                violation += abs(slope + (penalties[j] if old > 0 else -penalties[j]))
            free: float = old * diagonal[j] - slope
            w[j] = (max(free - penalties[j], 0.0) + min(free + penalties[j], 0.0)) / diagonal[j]
            step: float = w[j] - old
            if step != 0.0 and explicit:
                add_multiple(gradient, step, hessian[j], len(gradient))
            elif step != 0.0:
                gradient[j] += ridge[j] * step
                add_sparse(scores, step, starts[j], starts[j + 1], indices, values)
        if violation <= tolerance:
            break
    return violation

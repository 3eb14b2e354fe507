"""Block coordinate descent on the dual that `csvm.solvers.linear.crammer_singer` states.

Rows are sparse, with weights laid out (feature, class), or dense, with weights (class, feature).
The arrays of the other kind are empty.
"""

import numpy as np

from .vectors import add_multiple, add_product, long_dot


def column_product(
    at: int, stop: int, indices: np.ndarray, values: np.ndarray, w: np.ndarray, column: np.uint32
) -> float:
    total = w.dtype.type(0)
    for entry in range(abs(at), abs(stop)):
        total += values[entry] * w[np.uint32(indices[entry]), column]
    return float(total)


def add_to_column(
    w: np.ndarray,
    column: np.uint32,
    factor: np.float32 | float,
    at: int,
    stop: int,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    for entry in range(abs(at), abs(stop)):
        w[np.uint32(indices[entry]), column] += factor * values[entry]


def simplex_threshold(points: np.ndarray, count: int, total: float) -> float:
    """The t at which the first `count` of max(points - t, 0) sum to `total` (Michelot, 1986)."""
    threshold: float = -total  # The largest point is at least 0.
    kept: int = count + 1
    while True:
        above: int = 0
        mass: float = 0.0
        for at in range(count):
            if points[at] > threshold:
                above += 1
                mass += points[at]
        if above >= kept or above == 0:
            return threshold
        kept = above
        threshold = (mass - total) / above


# pythran export sweep(
#     int64[], bool, bool, float, float,
#     (int64[], int32[], float32[], float32[:, :] order(C), float, float64[]), int64[], float64[],
#     float32[:, :] order(C), float32[:, :] order(C), float64[], float64[:, :] order(C),
#     uint32[:, :] order(C), int64[], float64[:, :] order(C))
# pythran export sweep(
#     int64[], bool, bool, float, float,
#     (int64[], int32[], float64[], float64[:, :] order(C), float, float64[]), int64[], float64[],
#     float64[:, :] order(C), float64[:, :] order(C), float64[], float64[:, :] order(C),
#     uint32[:, :] order(C), int64[], float64[:, :] order(C))
def sweep(
    order: np.ndarray,
    unshrink: bool,
    frozen: bool,
    damping: float,
    reach: float,
    rows: tuple,
    classes: np.ndarray,
    costs: np.ndarray,
    sparse_w: np.ndarray,
    dense_w: np.ndarray,
    bias_w: np.ndarray,
    duals: np.ndarray,
    active: np.ndarray,
    counts: np.ndarray,
    residuals: np.ndarray,
) -> float:
    """Maximise the dual over each row's variables in turn. A `frozen` pass only measures.

    Row i looks at the first counts[i] classes in active[i], or with `unshrink` at all. It keeps
    there those whose variable is positive, or whose gradient is within `reach` of the largest.
    The weights move by `damping` times the duals' steps. residuals[i] gets the row's KKT violation
    and its share of the duality gap. Returns the change in the dual's linear term.
    """
    starts, indices, values, dense, bias, norms = rows
    sparse: bool = len(sparse_w) > 0
    scores = np.zeros(sparse_w.shape[1], sparse_w.dtype)
    gradients = np.zeros(len(bias_w))
    points = np.zeros(len(bias_w))
    gain: float = 0.0
    for row in order:
        count: int = len(bias_w) if unshrink else counts[row]
        start: int = starts[row] if sparse else 0
        stop: int = starts[row + 1] if sparse else 0
        together: bool = sparse and 4 * count >= len(scores)
        if together:
            for lane in range(len(scores)):
                scores[lane] = 0.0
            add_product(scores, start, stop, indices, values, sparse_w)
        top: float = -np.inf
        for at in range(count):
            if unshrink:
                active[row, at] = at
            one: np.uint32 = active[row, at]
            score: float = bias * bias_w[one] + float(one != classes[row])
            if together:
                score += float(scores[one])
            elif sparse:
                score += column_product(start, stop, indices, values, sparse_w, one)
            else:
                score += float(long_dot(dense[row], dense_w[one], dense.shape[1]))
            gradients[at] = score
            top = max(top, score)

        inverse: float = 1.0 / max(damping * norms[row], 1e-100)
        gap: float = 0.0
        violation: float = 0.0
        for at in range(count):
            old: float = duals[row, active[row, at]]
            points[at] = old + (gradients[at] - top) * inverse
            if old > 0.0:
                gap += old * (top - gradients[at])
                violation = max(violation, top - gradients[at])
        residuals[row, 0] = violation
        residuals[row, 1] = gap
        moving: bool = violation > 0.0 and not frozen
        threshold: float = simplex_threshold(points, count, costs[row]) if moving else 0.0

        kept: int = 0
        for at in range(count):
            other: np.uint32 = active[row, at]
            updated: float = max(points[at] - threshold, 0.0) if moving else duals[row, other]
            step: float = updated - duals[row, other]
            if updated > 0.0 or top - gradients[at] < reach:
                active[row, kept] = other
                kept += 1
            if step != 0.0:
                duals[row, other] = updated
                gain += step * float(other != classes[row])
                bias_w[other] -= damping * step * bias
                move = dense.dtype.type(-damping * step)
                add_to_column(sparse_w, other, move, start, stop, indices, values)
                add_multiple(dense_w[other], move, dense[row], dense.shape[1])
        counts[row] = kept
    return gain

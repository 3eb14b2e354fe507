"""Pair updates on the dual that `csvm.solvers.smo.duals` states.

`neg_grad` is the negative gradient g = targets - K beta. Raising beta_i gains g_i + rise_i for each
unit, and lowering it loses g_i + fall_i, where the offsets hold the tube and are infinite at a
bound. A group meets the KKT conditions when no gain exceeds a loss.
"""

import numpy as np

from .kernels import decay_line
from .vectors import add_product

LEAST_CURVATURE = 1e-12


def rise_of(beta: float, high: float, tube: float) -> float:
    return -np.inf if beta >= high else (tube if beta < 0 else -tube)


def fall_of(beta: float, low: float, tube: float) -> float:
    return np.inf if beta <= low else (-tube if beta > 0 else tube)


def update_gradient(
    neg_grad: np.ndarray,
    step: float,
    raised: np.ndarray,
    lowered: np.ndarray,
    rise: np.ndarray,
    multiplier: float,
    out: np.ndarray,
) -> None:
    """Apply a step to g, and write the gains less the `multiplier`, which keeps their digits."""
    size, base = neg_grad.dtype.type(step), neg_grad.dtype.type(multiplier)
    for at in range(len(neg_grad)):
        value = neg_grad[at] - size * (raised[at] - lowered[at])
        neg_grad[at] = value
        out[at] = value - base + rise[at]


def pair_gains(
    neg_grad: np.ndarray,
    fall: np.ndarray,
    diagonal: np.ndarray,
    row: np.ndarray,
    own: float,
    gain: float,
    tolerance: float,
    out: np.ndarray,
) -> int:
    """Write what each partner would take off the objective, and count those out of tolerance."""
    top, first, limit = (
        neg_grad.dtype.type(gain),
        neg_grad.dtype.type(own),
        neg_grad.dtype.type(tolerance),
    )
    zero, floor = neg_grad.dtype.type(0), neg_grad.dtype.type(LEAST_CURVATURE)
    violating = np.int32(0)
    for at in range(len(neg_grad)):
        slope = max(top - (neg_grad[at] + fall[at]), zero)
        out[at] = slope * slope / max(first + diagonal[at] - row[at] - row[at], floor)
        violating += np.int32(slope > limit)
    return int(violating)


def largest(keys: np.ndarray, lowest: int, places: int) -> int:
    """Where the largest of some floats is, given their bits, to the digits that `places` leaves.

    With the position in the lowest bits this is one integer maximum, which vectorises.
    """
    least, mask = keys.dtype.type(lowest), keys.dtype.type(~places)
    best = keys.dtype.type(lowest)
    place = keys.dtype.type(0)  # As narrow as the keys, or each vector of `at` would be repacked.
    for at in range(len(keys)):
        bits = keys[at]
        ordered = bits if bits >= 0 else keys.dtype.type(least - bits)
        best = max(best, keys.dtype.type((ordered & mask) | place))
        place += keys.dtype.type(1)
    return int(best) & places


def moved(beta: float, step: float, limit: float) -> float:
    """beta + step, but exactly `limit` if rounding alone keeps it from there."""
    return limit if abs(step) >= abs(limit - beta) * (1 - 1e-13) else beta + step


def take_step(
    beta: np.ndarray, low: np.ndarray, high: np.ndarray, tube: float, i: int, j: int, wanted: float
) -> float:
    """Raise beta_i and lower beta_j alike, no further than a bound or the tube's kink at zero."""
    ceiling: float = 0.0 if tube > 0 and beta[i] < 0 else high[i]
    floor: float = 0.0 if tube > 0 and beta[j] > 0 else low[j]
    step: float = min(wanted, min(ceiling - beta[i], beta[j] - floor))
    beta[i] = moved(beta[i], step, ceiling)
    beta[j] = moved(beta[j], -step, floor)
    return step


def fill_row(line: np.ndarray, row: int, columns: np.ndarray, rate: float) -> None:
    """One row of the Gaussian kernel, from what `take_points` wrote."""
    for at in range(len(line)):
        line[at] = 0
    width: int = len(columns) - 1
    add_product(line, 0, width, np.arange(width), columns[:, row].copy(), columns)
    decay_line(line, columns[width, row], columns[width], rate)


def slot_of(
    row: int,
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    rate: float,
) -> int:
    """Where a row is in `matrix`. One with no slot yet is computed, and takes the next free one.

    The last of `slots` counts those in use.
    """
    if slots[row] < 0:
        slots[row] = slots[-1]
        slots[-1] += 1
        fill_row(matrix[slots[row]], row, columns, rate)
    return slots[row]


def descend_one(
    matrix: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    rate: float,
    neg_grad: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tube: float,
    split: int,
    tolerance: float,
    most: int,
    work: np.ndarray,
    keys: np.ndarray,
    lowest: int,
) -> int:
    count: int = len(neg_grad)
    groups: int = 2 if split < count else 1
    places: int = 1
    while places < count - 1:
        places = 2 * places + 1
    for at in range(count):
        own: int = 0 if at < split else 1
        work[2 + own, at] = rise_of(beta[at], high[at], tube)
        work[3 - own, at] = -np.inf
        work[4 + own, at] = fall_of(beta[at], low[at], tube)
        work[5 - own, at] = np.inf
    steps: int = 0
    settled: int = 0
    group: int = 0
    i: int = 0
    j: int = 0
    raised: int = slot_of(0, matrix, slots, columns, rate)
    lowered: int = raised
    step: float = 0.0
    multipliers = np.zeros(2)
    while True:
        group = (group + 1) & (groups - 1)
        rise, fall = work[2 + group, :count], work[4 + group, :count]
        update_gradient(
            neg_grad, step, matrix[raised], matrix[lowered], rise, multipliers[group], work[0]
        )
        if steps >= most or settled >= groups:
            return steps
        step = 0.0
        settled += 1
        i = largest(keys, lowest, places)
        raised = slot_of(i, matrix, slots, columns, rate)
        gain: float = float(neg_grad[i]) + float(rise[i])
        if gain > -np.inf and pair_gains(
            neg_grad, fall, work[1], matrix[raised], work[1, i], gain, tolerance, work[0]
        ):
            j = largest(keys, lowest, places)
            lowered = slot_of(j, matrix, slots, columns, rate)
            slope: float = gain - (float(neg_grad[j]) + float(fall[j]))
            curvature: float = float(work[1, i]) + float(work[1, j]) - 2 * float(matrix[raised, j])
            if slope > 0:
                unclipped: float = slope / max(curvature, LEAST_CURVATURE)
                step = take_step(beta, low, high, tube, i, j, unclipped)
                work[2 + group, i] = rise_of(beta[i], high[i], tube)
                work[2 + group, j] = rise_of(beta[j], high[j], tube)
                work[4 + group, i] = fall_of(beta[i], low[i], tube)
                work[4 + group, j] = fall_of(beta[j], low[j], tube)
                multipliers[group] = gain
                settled = 0
                steps += 1


# pythran export descend(
#     float32[:, :, :] order(C), float32[:, :] order(C), float64[:, :] order(C),
#     float64[:, :] order(C), float64[:, :] order(C), float, int, float, int,
#     float32[:, :] order(C), int32[], int, int64[])
# pythran export descend(
#     float64[:, :, :] order(C), float64[:, :] order(C), float64[:, :] order(C),
#     float64[:, :] order(C), float64[:, :] order(C), float, int, float, int,
#     float64[:, :] order(C), int64[], int, int64[])
def descend(
    matrices: np.ndarray,
    neg_grad: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tube: float,
    split: int,
    tolerance: float,
    most: int,
    work: np.ndarray,
    keys: np.ndarray,
    lowest: int,
    steps: np.ndarray,
) -> None:
    """Take up to `most` steps on each dual, with second-order selection (Fan, Chen & Lin, 2005).

    The duals take the matrices in rotation. Updates `neg_grad` and `beta`, and adds to `steps`.
    `work` has six rows; `keys` is its first viewed as integers, of which `lowest` is the least.
    """
    slots, unused = np.arange(neg_grad.shape[1]), np.zeros((1, 1), matrices.dtype)
    for dual in range(len(neg_grad)):
        matrix = matrices[dual % len(matrices)]
        for at in range(len(slots)):
            work[1, at] = matrix[at, at]
        steps[dual] += descend_one(
            matrix, slots, unused, 0.0, neg_grad[dual], beta[dual], low[dual],
            high[dual], tube, split, tolerance, most, work, keys, lowest,
        )  # fmt: skip


def take_points(
    points: np.ndarray, all_halves: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    """A line of `out` for each feature, and a last for the halves."""
    for at in range(len(chosen)):
        point = points[chosen[at]]
        for feature in range(len(point)):
            out[feature, at] = point[feature]
        out[len(point), at] = all_halves[chosen[at]]


# pythran export descend_on_points(
#     float32[:, :] order(C), float32[], float, int64[:, :] order(C), float32[:, :] order(C),
#     float32[:, :] order(C), float32[:, :] order(C), float64[:, :] order(C),
#     float64[:, :] order(C), float64[:, :] order(C), float, int, float, int,
#     float32[:, :] order(C), int32[], int, int64[])
def descend_on_points(
    points: np.ndarray,
    halves: np.ndarray,
    rate: float,
    places: np.ndarray,
    columns: np.ndarray,
    matrix: np.ndarray,
    neg_grad: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tube: float,
    split: int,
    tolerance: float,
    most: int,
    work: np.ndarray,
    keys: np.ndarray,
    lowest: int,
    steps: np.ndarray,
) -> None:
    """`descend` with the Gaussian kernel of each dual's line of `places` among the points.

    Only the rows that the steps use are computed. `columns` and `matrix` are room to work in.
    """
    slots = np.empty(neg_grad.shape[1] + 1, np.int64)
    work[1, :] = 1
    for dual in range(len(neg_grad)):
        take_points(points, halves, places[dual], columns)
        slots[:] = -1
        slots[-1] = 0
        steps[dual] += descend_one(
            matrix, slots, columns, rate, neg_grad[dual], beta[dual],
            low[dual], high[dual], tube, split, tolerance, most, work, keys, lowest,
        )  # fmt: skip


# pythran export check_kkt(
#     float64[:, :] order(C), float64[:, :] order(C), float64[:, :] order(C),
#     float64[:, :] order(C), float, int, int, float64[], float64[], int64[:, :] order(C))
def check_kkt(
    neg_grad: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tube: float,
    first: int,
    stop: int,
    gaps: np.ndarray,
    multipliers: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """For one group of each dual: the largest violation, the multiplier, and the worst pair.

    The multiplier is the mean over free variables, or else the middle of its feasible interval.
    """
    for dual in range(len(neg_grad)):
        top: float = -np.inf
        bottom: float = np.inf
        total: float = 0.0
        free: int = 0
        for at in range(abs(first), abs(stop)):
            gain: float = neg_grad[dual, at] + rise_of(beta[dual, at], high[dual, at], tube)
            loss: float = neg_grad[dual, at] + fall_of(beta[dual, at], low[dual, at], tube)
            if gain > top:
                top = gain
                pairs[dual, 0] = at
            if loss < bottom:
                bottom = loss
                pairs[dual, 1] = at
            if gain == loss:
                total += gain
                free += 1
        gaps[dual] = max(top - bottom, 0.0)
        if free:
            multipliers[dual] = total / free
        elif top > -np.inf:
            multipliers[dual] = (top + bottom) / 2 if bottom < np.inf else top
        else:
            multipliers[dual] = bottom if bottom < np.inf else 0.0


# pythran export violations(
#     float64[:, :] order(C), float64[:, :] order(C), float64[:, :] order(C),
#     float64[:, :] order(C), float, int, int, float64[], float64[:, :] order(C), bool[])
def violations(
    neg_grad: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tube: float,
    first: int,
    stop: int,
    multipliers: np.ndarray,
    out: np.ndarray,
    free: np.ndarray,
) -> None:
    """Raise out[0] and out[1] to each variable's upward and downward violation. Mark the free."""
    for dual in range(len(neg_grad)):
        for at in range(abs(first), abs(stop)):
            rise: float = rise_of(beta[dual, at], high[dual, at], tube)
            fall: float = fall_of(beta[dual, at], low[dual, at], tube)
            value: float = neg_grad[dual, at] - multipliers[dual]
            out[0, at] = max(out[0, at], value + rise)
            out[1, at] = max(out[1, at], -value - fall)
            if rise == fall:
                free[at] = True

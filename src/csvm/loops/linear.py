"""Dual coordinate descent on rows that are never expanded in memory.

A row is a sparse part, a dense part, a bias and some local blocks, any of which may be empty.
Several problems on the same rows advance together, so that each row is fetched once. Sparse
weights are laid out (feature, problem), which makes one feature one vector; the others end in the
feature, and a local block's length is a multiple of VECTOR.
`csvm.solvers.linear.dual` states the problem.
"""

import numpy as np

from .vectors import add_multiple, add_outer, add_product, dot, long_dot

VECTOR = 8
AT_BOUND = 0.999999  # Of C: single precision cannot hold the bound itself.
# Rows of the `stats` array.
GAP = 0
DUAL = 1
SQUARED_STEPS = 2
MOVES = 3
VIOLATION = 4


def whole_vectors(length: int) -> int:
    """A block's length as it is. Said this way, the compiler drops its loop for leftovers."""
    return length & -VECTOR


def fill_block(point: np.ndarray, centre: np.ndarray, scale: np.float32, block: np.ndarray) -> None:
    for column in range(whole_vectors(len(block))):
        block[column] = scale * (point[column] - centre[column])


def fill_blocks(
    point: np.ndarray, centres: np.ndarray, near: np.ndarray, scales: np.ndarray, blocks: np.ndarray
) -> None:
    """blocks[l] = scales[l] (point - centres[near[l]])."""
    for slot in range(len(near)):
        fill_block(point, centres[near[slot]], np.float32(scales[slot]), blocks[slot])


def four_scores(blocks: np.ndarray, at: int, near: np.ndarray, w: np.ndarray) -> np.float32:
    """Blocks are short, so four share the cost of summing across a vector."""
    a = blocks[abs(at)]
    b = blocks[abs(at + 1)]
    c = blocks[abs(at + 2)]
    d = blocks[abs(at + 3)]
    wa = w[near[abs(at)]]
    wb = w[near[abs(at + 1)]]
    wc = w[near[abs(at + 2)]]
    wd = w[near[abs(at + 3)]]
    total: np.float32 = np.float32(0)
    for j in range(whole_vectors(len(a))):
        total += a[j] * wa[j] + b[j] * wb[j] + c[j] * wc[j] + d[j] * wd[j]
    return total


def local_score(blocks: np.ndarray, near: np.ndarray, w: np.ndarray) -> float:
    total: np.float32 = np.float32(0)
    for slot in range(0, len(near) & -4, 4):
        total += four_scores(blocks, slot, near, w)
    for slot in range(len(near) & -4, len(near)):
        total += dot(blocks[slot], w[near[slot]], whole_vectors(blocks.shape[1]))
    return float(total)


def local_update(blocks: np.ndarray, near: np.ndarray, w: np.ndarray, step: float) -> None:
    for slot in range(len(near)):
        add_multiple(w[near[slot]], np.float32(step), blocks[slot], whole_vectors(blocks.shape[1]))


def clear(lanes: np.ndarray) -> None:
    for lane in range(len(lanes)):
        lanes[lane] = 0


def list_active(skips: np.ndarray, live: np.ndarray, active: np.ndarray) -> int:
    """Count down the passes for which a row is shrunk, and list the problems where it is active."""
    count = 0
    for lane in live:
        left = int(skips[lane])
        skips[lane] = max(left - 1, 0)
        active[count] = lane
        count += int(left == 0)
    return count


def skip_count(passes: float, longest: int) -> int:
    return int(min(float(longest), passes))


def soft_threshold(value: float, width: float) -> float:
    return max(value - width, 0.0) + min(value + width, 0.0)


def entropy(share: float) -> float:
    """The logistic loss's term in the dual, over C, where the dual is this share of C."""
    rest: float = 1.0 - share
    return -share * np.log(max(share, 1e-300)) - rest * np.log(max(rest, 1e-300))


def logistic_step(share: float, margin: float, condition: float) -> tuple[float, float]:
    """A better share of C, and the loss plus share * margin (Shalev-Shwartz & Zhang, 2013).

    It moves towards the loss's slope, as far as the entropy's least curvature on the way allows.
    """
    odds: float = np.exp(-abs(margin))
    slope: float = (odds if margin > 0.0 else 1.0) / (1.0 + odds)
    nearest_half: float = min(max(0.5, min(share, slope)), max(share, slope))
    better: float = share + (slope - share) / (1 + condition * nearest_half * (1 - nearest_half))
    return better, max(-margin, 0.0) + np.log(1.0 + odds) + share * margin


# pythran export add_local_scores(
#     float32[:, :] order(C), float32[:, :] order(C), uint32[:, :] order(C),
#     float32[:, :] order(C), float32[:, :, :] order(C), float32[:, :] order(C))
def add_local_scores(
    points: np.ndarray,
    centres: np.ndarray,
    nearest: np.ndarray,
    scales: np.ndarray,
    local_w: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add what the local blocks contribute to `scores`, which is (rows, problems)."""
    blocks = np.empty((nearest.shape[1], points.shape[1]), np.float32)
    for row in range(len(points)):
        fill_blocks(points[row], centres, nearest[row], scales[row], blocks)
        for problem in range(len(local_w)):
            scores[row, problem] += local_score(blocks, nearest[row], local_w[problem])


# pythran export sweep(
#     int64[], int, int64[], bool[], float,
#     (int64[], int32[], float32[], float32[:, :] order(C), float, float64[]),
#     (float32[:, :] order(C), float32[:, :] order(C), uint32[:, :] order(C),
#      float32[:, :] order(C), float),
#     (float64[], float64[], float64[], float64[], bool, bool, float, bool),
#     float32[:, :] order(C), float32[:, :] order(C), float64[], float32[:, :, :] order(C),
#     float32[:, :] order(C), float32[:, :] order(C), uint8[:, :] order(C), float64[], int,
#     float64[:, :] order(C))
# pythran export sweep(
#     int64[], int, int64[], bool[], float,
#     (int64[], int32[], float64[], float64[:, :] order(C), float, float64[]),
#     (float32[:, :] order(C), float32[:, :] order(C), uint32[:, :] order(C),
#      float32[:, :] order(C), float),
#     (float64[], float64[], float64[], float64[], bool, bool, float, bool),
#     float64[:, :] order(C), float64[:, :] order(C), float64[], float32[:, :, :] order(C),
#     float64[:, :] order(C), float64[:, :] order(C), uint8[:, :] order(C), float64[], int,
#     float64[:, :] order(C))
def sweep(
    order: np.ndarray,
    run: int,
    live: np.ndarray,
    frozen: np.ndarray,
    damping: float,
    shared: tuple,
    local: tuple,
    loss: tuple,
    sparse_w: np.ndarray,
    dense_w: np.ndarray,
    bias_w: np.ndarray,
    local_w: np.ndarray,
    duals: np.ndarray,
    warm_start: np.ndarray,
    skips: np.ndarray,
    shrink_rate: np.ndarray,
    max_skips: int,
    stats: np.ndarray,
) -> None:
    """Maximise the dual of each `live` problem along each row's coordinate in turn.

    Visits `run` consecutive rows from each start in `order`. If `warm_start` has rows, the duals
    move to those values instead; a `frozen` problem is only measured.
    The weights move by `damping` times a dual's step. Shrinking: a dual held at a bound by some
    slack is skipped for slack * shrink_rate passes, which `skips` counts down.
    Adds to `stats` each visited row's share of the duality gap, the change in the dual's terms
    other than -|v|^2 / 2, and the number of moves and the sum of their squared sizes, measured in
    scores; and keeps there the largest KKT violation.
    """
    starts, indices, values, dense, bias, norms = shared
    points, centres, nearest, scales, strength = local
    targets, positives, positive_costs, negative_costs, regress, squared, tube, logistic = loss
    # The annotations spare the compiler long chains of type inference.
    width: int = dense.shape[1]
    has_sparse: bool = len(values) > 0
    has_local: bool = nearest.shape[1] > 0
    blocks = np.empty((nearest.shape[1], points.shape[1]), np.float32)
    active = np.empty(len(live) + 1, np.uint32)
    scores = np.zeros(sparse_w.shape[1], duals.dtype)
    steps = np.zeros(sparse_w.shape[1], duals.dtype)

    for start in order:
        for row in range(abs(start), abs(min(start + run, len(targets)))):
            count: int = list_active(skips[row], live, active)
            if count == 0:
                continue
            if has_sparse:
                clear(scores)
                clear(steps)
                add_product(scores, starts[row], starts[row + 1], indices, values, sparse_w)
            if has_local:
                fill_blocks(points[row], centres, nearest[row], scales[row], blocks)

            moved: bool = False
            for turn in range(count):
                lane: np.uint32 = active[turn]
                score: float = float(scores[lane] + long_dot(dense[row], dense_w[lane], width))
                score += bias * bias_w[lane]
                if has_local:
                    score += strength * local_score(blocks, nearest[row], local_w[lane])

                positive: bool = targets[row] == positives[lane]
                target: float = targets[row] if regress else (1.0 if positive else -1.0)
                cost: float = positive_costs[row] if positive or regress else negative_costs[row]
                old: float = float(duals[row, lane])
                error: float = target - score
                excess: float = abs(error) - tube if regress else target * error
                resting: bool = old == 0.0 and excess <= 0.0 and not logistic
                if (resting and len(warm_start) == 0) or cost == 0.0:
                    skips[row, lane] = skip_count(abs(excess) * shrink_rate[lane], max_skips)
                    continue

                ridge: float = 0.5 / cost if squared else 0.0
                limit: float = np.inf if squared else cost
                slope: float = error - ridge * old
                curvature: float = max(damping * norms[row] + ridge, 1e-100)
                best: float = soft_threshold(old * curvature + slope, tube) / curvature
                penalty: float = cost * max(excess, 0.0) * (excess if squared else 1.0)
                gap: float = penalty + tube * abs(old) + old * (0.5 * ridge * old - error)
                before: float = 0.0
                if logistic:
                    condition: float = damping * norms[row] * cost
                    share, loose = logistic_step(abs(old) / cost, target * score, condition)
                    before = cost * entropy(abs(old) / cost)
                    best = target * cost * share
                    gap = cost * loose - before
                if len(warm_start):
                    best = float(warm_start[row, lane])
                highest: float = limit if regress or positive else 0.0
                lowest: float = -limit if regress or not positive else 0.0
                allowed: float = min(max(best, lowest), highest)
                if abs(allowed - old) > (1 - AT_BOUND) * abs(old):
                    stats[VIOLATION, lane] = max(
                        stats[VIOLATION, lane], abs(best - old) * curvature
                    )
                if not frozen[lane]:
                    duals[row, lane] = allowed
                step: float = float(duals[row, lane]) - old

                stats[GAP, lane] += gap
                if step == 0.0:
                    if best * old > 0.0 and abs(best) > limit and abs(old) > AT_BOUND * limit:
                        skips[row, lane] = skip_count(abs(excess) * shrink_rate[lane], max_skips)
                    continue
                gain: float = step * (target - ridge * (old + 0.5 * step))
                if logistic:
                    gain = cost * entropy(abs(old + step) / cost) - before
                stats[DUAL, lane] += gain - tube * (abs(old + step) - abs(old))
                stats[SQUARED_STEPS, lane] += (step * curvature) * (step * curvature)
                stats[MOVES, lane] += 1.0

                moved = True
                step *= damping
                steps[lane] = step
                bias_w[lane] += step * bias
                add_multiple(dense_w[lane], duals.dtype.type(step), dense[row], width)
                if has_local:
                    local_update(blocks, nearest[row], local_w[lane], step * strength)

            if moved and has_sparse:
                add_outer(sparse_w, starts[row], starts[row + 1], indices, values, steps)

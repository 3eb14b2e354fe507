"""Feature scaling, fused so that each value is touched once."""

import numpy as np


def squash(position: float, softness: np.float32) -> np.float32:
    """As it is from -1/2 to 1/2; e beyond, it moves to e / (1 + softness e) beyond."""
    u: np.float32 = np.float32(min(max(position, -1e6), 1e6))
    inside: np.float32 = min(max(u, np.float32(-0.5)), np.float32(0.5))
    return inside + (u - inside) / (np.float32(1) + softness * abs(u - inside))


def warp(value: float, knots: np.ndarray, levels: np.ndarray) -> float:
    """Interpolate between the knots, and stay level beyond them."""
    passed: int = 0
    for knot in range(len(knots)):
        passed += int(knots[knot] <= value)
    if passed == 0 or passed == len(knots):
        return levels[max(passed - 1, 0)]
    share: float = (value - knots[passed - 1]) / (knots[passed] - knots[passed - 1])
    return levels[passed - 1] + share * (levels[passed] - levels[passed - 1])


def scale_row(
    source: np.ndarray,
    middles: np.ndarray,
    inverse_spans: np.ndarray,
    softness: np.ndarray,
    means: np.ndarray,
    gain: np.float32,
    target: np.ndarray,
) -> None:
    for column in range(len(source)):
        position: float = (source[column] - middles[column]) * inverse_spans[column]
        target[column] = (squash(position, softness[column]) - means[column]) * gain


# pythran export scale_dense(
#     float64[:, :] order(C), float64[], float64[], float32[],
#     int64[], float64[:, :] order(C), float64[:, :] order(C),
#     float32[], float, float32[:, :] order(C))
def scale_dense(
    values: np.ndarray,
    middles: np.ndarray,
    inverse_spans: np.ndarray,
    softness: np.ndarray,
    warped: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    means: np.ndarray,
    gain: float,
    out: np.ndarray,
) -> None:
    """Apply a `csvm.features.scaling.dense.DenseScaling`."""
    for row in range(len(values)):
        scale_row(values[row], middles, inverse_spans, softness, means, np.float32(gain), out[row])
        for number in range(len(warped)):
            level: float = warp(values[row, warped[number]], knots[number], levels[number])
            out[row, warped[number]] = (level - means[warped[number]]) * gain


# pythran export scale_sparse(int64[], int32[], float32[] or float64[], float64[], float64[],
#                             float, bool, float32[])
def scale_sparse(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    limit: float,
    normalise: bool,
    out: np.ndarray,
) -> None:
    """out = (value - offset) factor, within +-limit, and then if asked each row of length 1."""
    for row in range(len(starts) - 1):
        total: float = 0.0
        for entry in range(abs(starts[row]), abs(starts[row + 1])):
            column: np.uint32 = np.uint32(indices[entry])
            value: float = float(values[entry])
            if len(offsets):
                value -= offsets[column]
            value = min(max(value * factors[column], -limit), limit)
            out[entry] = value
            total += value * value
        if normalise and total > 1e-60:
            inverse: np.float32 = np.float32(1 / np.sqrt(total))
            for entry in range(abs(starts[row]), abs(starts[row + 1])):
                out[entry] *= inverse

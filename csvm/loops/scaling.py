"""Feature scaling, fused so that each value is touched once."""

import numpy as np


# pythran export squash(float64[:, :] order(C) or float32[:, :] order(C), float64[], float64[],
#                       float32[], float32[], float32[:, :] order(C))
def squash(
    values: np.ndarray,
    middles: np.ndarray,
    inverse_spans: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = (u - mean) gain, where u is -1/2 to 1/2 over a feature's span, and squashed outside.

    A value e spans outside moves to e / (1 + 2e) outside: smooth at the edge, never past 1/2.
    """
    half, one = np.float32(0.5), np.float32(1)
    for row in range(len(values)):
        source, target = values[row], out[row]
        for column in range(len(source)):
            position = (float(source[column]) - middles[column]) * inverse_spans[column]
            u = np.float32(min(max(position, -1e6), 1e6))
            inside = min(max(u, -half), half)
            beyond = u - inside
            squashed = inside + beyond / (one + abs(beyond + beyond))
            target[column] = (squashed - means[column]) * gains[column]

"""The loops of the Fourier maps. Phases are in cycles, so that reducing one is exact."""

import numpy as np

from .vectors import add_multiple


def sine(x: np.float32) -> np.float32:
    """Taylor's series, good to single precision for |x| <= pi / 2. libm's does not vectorise."""
    square: np.float32 = x * x
    a: np.float32 = np.float32(1 / 362880) - square * np.float32(1 / 39916800)
    b: np.float32 = np.float32(1 / 5040) - square * a
    c: np.float32 = np.float32(1 / 120) - square * b
    d: np.float32 = np.float32(1 / 6) - square * c
    return x * (np.float32(1) - square * d)


def fill_cos_sin(phases: np.ndarray, scale: np.float32, out: np.ndarray) -> None:
    half: int = len(out) >> 1
    for column in range(half):
        angle: np.float32 = np.float32(2 * np.pi) * np.float32(
            phases[column] - np.rint(phases[column])
        )
        # For |a| <= pi: cos a = sin(pi / 2 - |a|), and sin a = sin(+-pi - a).
        mirrored: np.float32 = min(angle, np.float32(np.pi) - angle)
        out[column] = scale * sine(np.float32(np.pi / 2) - abs(angle))
        out[np.uint64(half + column)] = scale * sine(max(mirrored, np.float32(-np.pi) - angle))


# pythran export cos_sin(float32[:, :] order(C) or float64[:, :] order(C), float32[],
#                      float32[:, :] order(C))
def cos_sin(phases: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    """out[i] = scales[i] (cosines, then sines) of the first half as many phases as it has columns.

    An odd column left over is not written.
    """
    for row in range(len(out)):
        fill_cos_sin(phases[row], np.float32(scales[row]), out[row])


def add_four_windows(
    out: np.ndarray, at: int, offsets: np.ndarray, values: np.ndarray, pool: np.ndarray
) -> None:
    first: int = abs(int(offsets[at]))
    second: int = abs(int(offsets[at + 1]))
    third: int = abs(int(offsets[at + 2]))
    fourth: int = abs(int(offsets[at + 3]))
    a = out.dtype.type(values[at])
    b = out.dtype.type(values[at + 1])
    c = out.dtype.type(values[at + 2])
    d = out.dtype.type(values[at + 3])
    for column in range(len(out)):
        out[column] += (
            a * pool[np.uint64(first + column)]
            + b * pool[np.uint64(second + column)]
            + c * pool[np.uint64(third + column)]
            + d * pool[np.uint64(fourth + column)]
        )


# pythran export add_windows(int64[], int32[], float32[], float32[], float32[:, :] order(C))
# pythran export add_windows(int64[], int32[], float64[], float64[], float64[:, :] order(C))
def add_windows(
    starts: np.ndarray, offsets: np.ndarray, values: np.ndarray, pool: np.ndarray, out: np.ndarray
) -> None:
    """out += sparse rows @ M, where row j of M is the window of `pool` that starts at j."""
    for row in range(len(out)):
        rest: int = starts[row] + ((starts[row + 1] - starts[row]) & -4)
        for entry in range(starts[row], rest, 4):
            add_four_windows(out[row], entry, offsets, values, pool)
        for entry in range(rest, starts[row + 1]):
            add_multiple(out[row], values[entry], pool[offsets[entry] :], out.shape[1])

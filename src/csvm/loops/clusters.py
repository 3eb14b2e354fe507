"""Nearest centres, and the overlap weights that follow from the distances to them."""

import numpy as np


# pythran export lift(float32[:, :] order(C), int64[], float32[:, :] order(C))
def lift(points: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Write (z, 1, |z|^2) for each chosen point: its product with (-2c, |c|^2, 1) is |z - c|^2.

    z is a point's leading columns, as many as `out` has room for.
    """
    width = out.shape[1] - 2
    for row in range(len(chosen)):
        point, lifted = points[chosen[row]], out[row]
        norm = np.float32(0)
        for column in range(width):
            lifted[column] = point[column]
            norm += point[column] * point[column]
        lifted[width] = 1
        lifted[width + 1] = norm


# pythran export select(int32[:, :] order(C), uint32[], int64[], uint32[:, :] order(C))
def select(keys: np.ndarray, names: np.ndarray, chosen: np.ndarray, nearest: np.ndarray) -> None:
    """Write the `names` of each row's smallest distances to nearest[chosen[row]], nearest first.

    `keys` is the distances' bits, which order as integers do, and is overwritten. Putting the
    column in the lowest bits makes each pick one vectorised minimum, with no branch.
    """
    mask = np.int32(1)
    while mask < len(names) - 1:
        mask = np.int32(2 * mask + 1)
    for row in range(len(keys)):
        line, out = keys[row], nearest[chosen[row]]
        least = np.int32(0x7FFFFFFF)
        for column in range(len(line)):
            key = np.int32((max(line[column], np.int32(0)) & ~mask) | np.int32(column))
            line[column] = key
            least = min(least, key)
        out[0] = names[least & mask]
        for rank in range(1, len(out)):
            # Keys already taken fall below `floor`, so their sign bit is set and they lose.
            floor = np.int32(least + 1)
            step = np.uint32(0xFFFFFFFF)
            for column in range(len(line)):
                step = min(step, np.uint32(np.int32(line[column] - floor)))
            least = np.int32(floor + np.int32(step))
            out[rank] = names[least & mask]


def squared_distance(point: np.ndarray, centre: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(len(point)):
        total += (point[column] - centre[column]) * (point[column] - centre[column])
    return total


# pythran export overlap_weights(
#     float32[:, :] order(C), float32[:, :] order(C), float32[], uint32[:, :] order(C),
#     uint32[:, :] order(C), float32[:, :] order(C), float64[])
def overlap_weights(
    points: np.ndarray,
    anchors: np.ndarray,
    radii: np.ndarray,
    ranked: np.ndarray,
    nearest: np.ndarray,
    scales: np.ndarray,
    norms: np.ndarray,
) -> None:
    """For each point's m clusters write a_l / r_l, and the squared norm of its blocks together.

    a_l is proportional to D_(m+1) - D_l and sum a_l^2 = 1; ties give equal weights. `ranked`
    lists m + 1 clusters. An anchor is a centre followed by -r_l, where the points hold zero.
    """
    overlap = nearest.shape[1]
    lengths, gains = np.empty(overlap + 1, np.float32), np.empty(overlap, np.float32)
    for row in range(len(points)):
        farthest = np.float32(0)
        for slot in range(overlap + 1):
            cluster = ranked[row, slot]
            lengths[slot] = squared_distance(points[row], anchors[cluster])
            farthest = max(farthest, lengths[slot] - radii[cluster] * radii[cluster])
        total = 0.0
        for slot in range(overlap):
            radius = radii[ranked[row, slot]]
            gains[slot] = max(farthest - (lengths[slot] - radius * radius), np.float32(0))
            gains[slot] += np.float32(1e-5) * farthest + np.float32(1e-15)
            total += float(gains[slot]) * float(gains[slot])
        unit, norm = np.float32(1.0 / np.sqrt(total)), 0.0
        for slot in range(overlap):
            cluster = ranked[row, slot]
            scale = gains[slot] * unit / radii[cluster]
            nearest[row, slot] = cluster
            scales[row, slot] = scale
            norm += float(scale * scale * lengths[slot])
        norms[row] = norm


# pythran export accumulate(float32[:, :] order(C), uint32[], float64[:, :] order(C))
def accumulate(points: np.ndarray, owners: np.ndarray, sums: np.ndarray) -> None:
    """Add each point to its cluster's sum."""
    for row in range(len(points)):
        point, total = points[row], sums[owners[row]]
        for column in range(len(total)):
            total[column] += point[column]

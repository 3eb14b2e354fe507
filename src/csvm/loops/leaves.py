"""Dual coordinate descent on trees' leaves, for the squared loss of `csvm.solvers.linear.dual`.

Between its few passes the rows gain features, so it has no shrinking and no stopping rule. All
classes move together, and a row's leaves are a fixed number of indices with no values.
"""

import numpy as np

from .vectors import add_multiple, add_outer, add_product, dot


def sum_of_leaves(leaves: np.ndarray, count: int, values: np.ndarray) -> np.float32:
    total: np.float32 = np.float32(0)
    for tree in range(abs(count)):
        total += values[np.uint32(leaves[tree]), 0]
    return total


def add_to_leaves(leaves: np.ndarray, count: int, step: np.float32, values: np.ndarray) -> None:
    for tree in range(abs(count)):
        values[np.uint32(leaves[tree]), 0] += step


def take_steps(
    targets: np.ndarray,
    duals: np.ndarray,
    ridge: np.float32,
    inverse: np.float32,
    lowest: np.float32,
    steps: np.ndarray,
) -> bool:
    """Turn a row's scores, in `steps`, into the steps of its duals. Says whether any moved."""
    moved: np.int32 = np.int32(0)
    for output in range(len(duals)):
        old: np.float32 = duals[output]
        best: np.float32 = old + (targets[output] - steps[output] - ridge * old) * inverse
        allowed: np.float32 = best if best * targets[output] >= lowest else np.float32(0)
        duals[output] = allowed
        steps[output] = allowed - old
        moved |= np.int32(allowed != old)
    return bool(moved)


# pythran export sweep(
#     uint32[], int32[:, :] order(C), float32[], (float, float, float), float32[:, :] order(C),
#     int64[], int32[], float32[], float32[], float32[:, :] order(C), float32[], bool,
#     float32[:, :] order(C), float32[:, :] order(C), float32[:, :] order(C),
#     float32[:, :] order(C), float32[])
def sweep(
    order: np.ndarray,
    leaves: np.ndarray,
    ones: np.ndarray,
    strengths: tuple,
    dense: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    norms: np.ndarray,
    targets: np.ndarray,
    ridges: np.ndarray,
    regress: bool,
    duals: np.ndarray,
    leaf_w: np.ndarray,
    dense_w: np.ndarray,
    sparse_w: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Visit the rows in `order`. Each has a dense part, a sparse part and a leaf in each tree.

    There are as many trees as `ones`. `strengths` are the squares of what multiplies a leaf's
    indicator, the other two parts, and a bias, which ends `dense_w`; the weights include them.
    `norms` leave out the leaves, `ridges` are 1 / (2 C), and `steps` is room to work in.
    It, `leaf_w` and `sparse_w` may have further columns of zeros, which fill whole vectors.
    """
    strength: np.float32 = np.float32(strengths[0])
    linear: np.float32 = np.float32(strengths[1])
    bias: np.float32 = np.float32(strengths[2])
    width: int = dense.shape[1]
    trees: int = len(ones)
    lowest: np.float32 = np.float32(-np.inf if regress else 0.0)
    single: bool = len(steps) == 1
    for row in order:
        for output in range(len(dense_w)):
            steps[output] = dense_w[output, abs(width)] + dot(dense[row], dense_w[output], width)
        if single:
            steps[0] += sum_of_leaves(leaves[row], trees, leaf_w)
        else:
            add_product(steps, 0, trees, leaves[row], ones, leaf_w)
        add_product(steps, starts[row], starts[row + 1], indices, values, sparse_w)
        inverse: np.float32 = np.float32(1 / (norms[row] + trees * strength + ridges[row]))
        if not take_steps(
            targets[row], duals[row], np.float32(ridges[row]), inverse, lowest, steps
        ):
            continue
        for output in range(len(dense_w)):
            if steps[output] != 0:
                dense_w[output, abs(width)] += bias * steps[output]
                steps[output] *= linear
                add_multiple(dense_w[output], np.float32(steps[output]), dense[row], width)
        add_outer(sparse_w, starts[row], starts[row + 1], indices, values, steps)
        for output in range(len(dense_w)):
            steps[output] *= strength / linear
        if single:
            add_to_leaves(leaves[row], trees, np.float32(steps[0]), leaf_w)
        else:
            add_outer(leaf_w, 0, trees, leaves[row], ones, steps)

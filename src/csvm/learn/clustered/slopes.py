"""The slopes of a Clustered SVM's scores, from which a distance is learned."""

import numpy as np

from csvm.base.parallel import spans, thread_map
from csvm.features.clustering.clusters import LocalBlocks
from csvm.solvers.linear.dual import Solution

_SLOPES, _SLOPES_IN_CACHE = 4000, 256


def support_slopes(
    solution: Solution,
    blocks: LocalBlocks,
    problems: np.ndarray,
    shared: np.ndarray,
    projection: np.ndarray,
) -> list[np.ndarray]:
    """Blocks of (support vectors, axes), for an even sample of those of the `problems`.

    The `shared` weights are (problems, axes), and the space's `projection` is (axes, its width).
    """
    supports = np.flatnonzero(solution.duals[:, problems])
    rows, positions = np.divmod(supports[:: len(supports) // _SLOPES + 1], len(problems))
    owners = problems[positions]

    def slopes(at: slice) -> np.ndarray:
        near = solution.local[owners[at, None], blocks.nearest[rows[at]]]
        local = (blocks.scales[rows[at], None, :] @ near)[:, 0, : projection.shape[1]]
        return shared[owners[at]] + local @ projection.T

    return thread_map(slopes, spans(len(rows), _SLOPES_IN_CACHE))

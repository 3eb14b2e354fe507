"""A distance learned from a machine's slopes.

Each round stretches the directions in which the scores change, and fits again: a Recursive
Feature Machine (Radhakrishnan et al., 2024). The machine's loss on other rows ends the rounds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.metric import diagonal_factor, metric_factor
from csvm.features.clustering.space import COMPONENTS, Space, principal_axes
from csvm.rows import DenseRows

ROUNDS = 5  # At most. Where few directions matter, each of these still lowers the loss.


class Step(NamedTuple):
    space: Space
    loss: float
    slopes: Callable[[], np.ndarray]  # (some rows, features)


def learn_distance(
    fit: Callable[[Space], Step], rows: DenseRows, rng: Callable[[], np.random.Generator]
) -> Step:
    """The best fit, starting from the plain distance. `rows` show how the features spread."""
    # The axes of a full metric, if the features are too many.
    frame = principal_axes(rows, COMPONENTS, rng()) if rows.width > COMPONENTS else None

    def diagonal(slopes: np.ndarray) -> np.ndarray:
        factors = diagonal_factor(np.einsum("ij,ij->j", slopes, slopes, dtype=float))
        if frame is None:
            return np.diag(factors)
        stretched = DenseRows(rows.values * factors)
        return factors[:, None] * principal_axes(stretched, COMPONENTS, rng())

    def full(slopes: np.ndarray) -> np.ndarray:
        slopes = (slopes if frame is None else slopes @ frame).astype(float)
        factor = metric_factor(slopes.T @ slopes, "full")
        return factor if frame is None else frame @ factor

    best = fit(Space.fit(rows, rng(), frame))
    kinds = [diagonal, full]
    for _ in range(ROUNDS):
        slopes = best.slopes()
        steps = thread_map(lambda kind: fit(Space.fit(rows, rng(), kind(slopes), trim=True)), kinds)  # noqa: B023
        step, kind = min(zip(steps, kinds, strict=True), key=lambda pair: pair[0].loss)
        if not step.loss < best.loss:
            break
        best, kinds = step, [kind]
    return best

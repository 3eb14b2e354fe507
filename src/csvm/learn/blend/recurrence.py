"""Rows that recur now and then in training will recur in new data, and may bring their target.

Folds keep copies together, so the members are chosen for rows never seen. For the others, this is
a random effect for each distinct row, shrunk by the correlation between copies' held-out errors.
"""

import numpy as np

from csvm.learn.blend.task import MOST_VALUES, Task
from csvm.model.recurring import Recurring
from csvm.rows import Rows

LEAST_SHARE, MOST_SHARE = 0.02, 0.5  # Of the distinct rows, those that recur. More are copied.
LEAST_CORRELATION = 0.2  # Taken off the estimate, which is noisy.


def fit_recurring(
    task: Task, rows: Rows, chosen: np.ndarray, counts: np.ndarray, scores: np.ndarray
) -> Recurring | None:
    """The task's rows are `rows[chosen]`, and each stands for `counts`. `scores` are held out."""
    if task.targets.size + 3 * len(task) > MOST_VALUES // 2 or not len(scores):
        return None
    firsts, owners = np.unique(task.equals, return_inverse=True)
    totals = np.bincount(owners, counts)
    if not LEAST_SHARE < np.mean(totals >= 2) < MOST_SHARE:
        return None
    weights = np.bincount(owners, task.weights)
    sums = [np.bincount(owners, task.weights * column) for column in task.targets.T]
    means = (np.column_stack(sums) / weights[:, None]).astype(np.float32)
    tested = np.flatnonzero(totals[owners[task.held_out]] >= 2)
    places = task.held_out[tested]
    sizes = totals[owners[places]]
    scatter = np.square(task.targets[places] - means[owners[places]]).sum(axis=1)
    each = task.weights[places] / weights[owners[places]]  # Distinct rows count alike.
    within = each @ (scatter * sizes / (sizes - 1))
    correlation = 1 - within / (each @ task.errors(scores[tested], places) or np.nan)
    if not correlation > LEAST_CORRELATION:
        return None
    correlation = (correlation - LEAST_CORRELATION) / (1 - LEAST_CORRELATION)
    correlation *= len(tested) / (len(tested) + 5)  # Few copies agree by luck.
    shares = totals * correlation / (1 + (totals - 1) * correlation)
    order = np.argsort(keys := rows.fingerprints()[chosen[firsts]])
    return Recurring(keys[order], means[order], shares[order].astype(np.float32))

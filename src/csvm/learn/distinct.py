"""Equal rows with equal targets, merged into fewer rows that carry their weight.

The objective is unchanged. But the solver has fewer rows to visit, and a weight of 2 gives the
same model as a repeated row.
"""

from __future__ import annotations

import numpy as np

from csvm.features.columns import Columns
from csvm.features.step import BLOCK_ROWS, fill_by_blocks
from csvm.learn.problem import Problem
from csvm.rows import RAW_WIDTH, DenseRows

_SORTED_ROWS, _SORTED_FEATURES = 4096, 8
_HEAVIEST = 2.0  # In mean weights.


def distinct_rows(problem: Problem, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows to train on, in random order, and their row weights."""
    keys = fill_by_blocks(
        lambda block: block.fingerprints()[:, None], problem.rows, 1, np.uint64, BLOCK_ROWS
    ).ravel()
    keys += DenseRows(problem.targets[:, None], first=RAW_WIDTH).fingerprints()
    weighted = np.flatnonzero(problem.weights)
    order = weighted[np.argsort(keys[weighted])]
    starts = np.flatnonzero(np.r_[True, keys[order[1:]] != keys[order[:-1]]])
    totals = np.zeros(len(problem))
    totals[np.minimum.reduceat(order, starts)] = np.add.reduceat(problem.row_weights[order], starts)
    chosen = np.flatnonzero(totals)
    if len(chosen) <= _SORTED_ROWS:
        # Chance matters most to small data, so there the file's order of rows is undone. Sorting
        # by values, unlike by keys, gives the same order in any units.
        rows = problem.rows[chosen]
        leading = Columns(Columns.fit(rows).used[:_SORTED_FEATURES]).to_array(rows, np.float64)
        chosen = chosen[np.lexsort((keys[chosen], *leading.T[::-1]))]
    # Dual descent moves a heavy row no faster than a light one, so it is split again.
    copies = np.ceil(totals / (_HEAVIEST * totals[chosen].mean())).astype(np.int64)
    chosen = rng.permutation(np.repeat(chosen, copies[chosen]))
    return chosen, totals[chosen] / copies[chosen]

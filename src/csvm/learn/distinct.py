"""Equal rows with equal targets, merged into fewer rows that carry their weight.

The objective is unchanged. But the solver has fewer rows to visit, and a weight of 2 gives the
same model as a repeated row.
"""

import numpy as np

from csvm.features.columns import Columns
from csvm.learn.problem import Problem
from csvm.rows import DenseRows, first_equal

_SORTED_ROWS, _SORTED_FEATURES = 4096, 8
_HEAVIEST = 2.0  # In mean weights.


def distinct_rows(
    problem: Problem, rng: np.random.Generator, firsts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows to train on, in random order, and their row weights.

    `firsts` is `first_equal` of the rows, if that is known.
    """
    firsts = first_equal(problem.rows) if firsts is None else firsts
    weighted = np.flatnonzero(problem.weights)
    # A row and its target together are equal just if this pair of numbers is.
    groups = first_equal(DenseRows(np.column_stack([firsts, problem.targets])[weighted]))
    totals = np.bincount(weighted[groups], problem.row_weights[weighted], len(problem))
    chosen = np.flatnonzero(totals)
    if len(chosen) <= _SORTED_ROWS:
        # Chance matters most to small data, so there the file's order of rows is undone. Sorting
        # by values, unlike by fingerprints, gives the same order in any units.
        rows = problem.rows[chosen]
        leading = Columns(Columns.fit(rows).used[:_SORTED_FEATURES]).to_array(rows, np.float64)
        keys = problem.targets[chosen], rows.fingerprints(), *leading.T[::-1]
        chosen = chosen[np.lexsort(keys)]
    # Dual descent moves a heavy row no faster than a light one, so it is split again.
    copies = np.ceil(totals / (_HEAVIEST * totals[chosen].mean())).astype(np.int64)
    chosen = rng.permutation(np.repeat(chosen, copies[chosen]))
    return chosen, totals[chosen] / copies[chosen]

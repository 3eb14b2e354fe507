"""Equal rows with equal targets, merged into fewer rows that carry their weight.

The objective is unchanged. But the solver has fewer rows to visit, and a weight of 2 gives the
same model as a repeated row.
"""

from __future__ import annotations

import numpy as np

from csvm.features.columns import Columns
from csvm.learn.problem import Problem
from csvm.rows import DenseRows, Rows, first_equal

_SORTED_ROWS, _SORTED_FEATURES = 4096, 8
_HEAVIEST = 2.0  # In mean weights.
_SAMPLE_ROWS, _FEW_LEVELS, _CROWDED = 1000, 32, 0.5


def copies_of(rows: Rows) -> np.ndarray | None:
    """For each row, the first row equal to it; or None if validation need not keep any together."""
    firsts = first_equal(rows)
    distinct = np.flatnonzero(firsts == np.arange(len(rows)))
    if len(distinct) == len(rows) or _exhaust_their_values(rows, distinct):
        return None
    return firsts


def _exhaust_their_values(rows: Rows, distinct: np.ndarray) -> bool:
    """Whether a few categories allow hardly any rows but these, so that new rows repeat them too.

    Holding out all of such a row would test the model on a category that it never saw.
    """
    sample = rows[distinct[:: len(distinct) // _SAMPLE_ROWS + 1]]
    sample = Columns.fit(sample).apply(sample).to_sparse()
    ties = np.bincount(first_equal(DenseRows(np.column_stack([sample.indices, sample.values]))))
    owners, shares = sample.indices[np.flatnonzero(ties)], ties[ties > 0] / len(sample)
    if np.bincount(owners).max(initial=0) > _FEW_LEVELS:
        return False
    # For each feature, the chance that two rows agree in it.
    agree = np.bincount(owners, shares**2) + (1 - np.bincount(owners, shares)) ** 2
    return bool(len(distinct) * agree.prod() > _CROWDED)


def distinct_rows(problem: Problem, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows to train on, in random order, and their row weights."""
    firsts, weighted = first_equal(problem.rows), np.flatnonzero(problem.weights)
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

"""Copies of a row must share a fold, or held-out scores would reward memorising them.

But where there are few possible rows, as with one column of codes, repeats are not copies: new
rows will repeat them too, and memorising is right. So repeats that chance explains may part.
"""

import numpy as np

from csvm.features.columns import Columns
from csvm.rows import DenseRows, Rows, first_equal

_SAMPLE_VALUES = 1 << 16
_LEAST_CHANCE = 0.05


def copies_of(rows: Rows) -> np.ndarray | None:
    """For each row, the first row that it is a copy of, or itself; None if there are no copies."""
    firsts, alone = first_equal(rows), np.arange(len(rows))
    if (firsts == alone).all():
        return None
    natural = repeated_by_chance(rows, alone, firsts, np.ones(len(rows)))
    firsts = np.where(natural, alone, firsts)
    return None if (firsts == alone).all() else firsts


def repeated_by_chance(
    rows: Rows, chosen: np.ndarray, firsts: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Which `chosen` rows occur not much more often than if their columns were independent.

    `firsts` is the place in `chosen` of each one's first equal, and each stands for `counts` rows.
    """
    totals, natural = np.bincount(firsts, counts), np.zeros(len(chosen), bool)
    repeated = np.flatnonzero(totals >= 2)
    some = slice(
        None, None, len(chosen) * (rows.values.size // len(rows) + 1) // _SAMPLE_VALUES + 1
    )
    sample, asked = rows[chosen[some]].to_sparse(), rows[chosen[repeated]].to_sparse()
    shares = sample.per_entry(counts[some] / counts[some].sum())
    # For each entry asked about, the share of the sample that has it, and that has its column.
    indices, values = np.r_[sample.indices, asked.indices], np.r_[sample.values, asked.values]
    pairs = first_equal(DenseRows(np.column_stack([indices, values])))
    columns = Columns.fit(sample)
    positions, _ = columns.positions(indices)
    known = len(shares)
    having = np.bincount(pairs[:known], shares, len(pairs))[pairs[known:]]
    zeros = np.log(np.maximum(1 - np.bincount(positions[:known], shares, len(columns) + 1), 1e-9))
    terms = np.log(np.maximum(having, 1e-30)) - zeros[positions[known:]]
    logs = zeros.sum() + np.bincount(asked.per_entry(np.arange(len(asked))), terms, len(asked))
    natural[repeated] = counts.sum() * np.exp(logs) > _LEAST_CHANCE * totals[repeated]
    return natural[firsts]


def joined(*groupings: np.ndarray) -> np.ndarray:
    """For each row, the first row that any chain of the groupings links it to."""
    firsts = np.arange(len(groupings[0]))
    while True:
        earlier = firsts
        for groups in groupings:
            least = np.full(groups.max(initial=0) + 1, len(firsts))
            np.minimum.at(least, groups, firsts)
            firsts = least[groups]
        firsts = firsts[firsts]
        if len(groupings) == 1 or np.array_equal(firsts, earlier):
            return firsts

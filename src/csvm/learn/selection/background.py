"""Artificial outliers, so that a search on normal rows alone charges for the volume enclosed.

Tax & Duin (2001) draw them uniformly around the data. In many dimensions any boundary rejects
those, so each of these is a real row with only some of its features drawn anew.
"""

from dataclasses import replace

import numpy as np

from csvm.features.columns import Columns
from csvm.features.scaling.dense import usual_ranges
from csvm.learn.preprocess import holds_densely
from csvm.learn.problem import Problem
from csvm.model.model import ONE_CLASS
from csvm.rows import DenseRows, SparseRows, stack_sparse, starts_from

_MARGIN = 0.5  # In spans: how far beyond a feature's usual range a drawn value may lie.


def lacks_outliers(problem: Problem) -> bool:
    """Whether a one-class problem's labels say nothing: they are not 1 and -1, with both."""
    return problem.task == ONE_CLASS and np.unique(problem.targets).tolist() != [-1, 1]


def with_background(problem: Problem, rng: np.random.Generator) -> Problem:
    """The rows, labelled 1, and then an outlier made from each, labelled -1."""
    rows, columns, count = problem.rows.to_sparse(), Columns.fit(problem.rows), len(problem)
    if holds_densely(rows, len(columns)):
        outliers = _redrawn(rows, columns, rng)
    else:
        outliers = _reshuffled(rows, rng)
    twice = problem.part(np.tile(np.arange(count), 2))
    both = stack_sparse([rows, outliers.astype(rows.values.dtype)])
    return replace(twice, rows=both, targets=np.repeat([1.0, -1.0], count))


def _redrawn(rows: SparseRows, columns: Columns, rng: np.random.Generator) -> SparseRows:
    values = columns.to_array(rows, np.float64)
    low, high = usual_ranges(rows, rng.permutation(len(rows)), columns)
    margins = _MARGIN * (high - low)
    # Histogram kernels take no negative value.
    floors = np.where(values.min(axis=0) < 0, low - margins, np.maximum(low - margins, 0))
    drawn = floors + rng.random(values.shape) * (high + margins - floors)
    anew = rng.random(values.shape) < rng.uniform(0.25, 1, (len(rows), 1))
    made = DenseRows(np.where(anew, drawn, values)).to_sparse()
    return SparseRows(made.starts, columns.used[made.indices], made.values, rows.width)


def _reshuffled(rows: SparseRows, rng: np.random.Generator) -> SparseRows:
    """Wide rows stay sparse: half of the entries move to a feature in use, chosen uniformly."""
    moved = rng.choice(np.unique(rows.indices), len(rows.indices))
    indices = np.where(rng.random(len(moved)) < 0.5, moved, rows.indices)
    owners = rows.per_entry(np.arange(len(rows)))
    _, kept = np.unique(owners << 32 | indices, return_index=True)
    starts = starts_from(np.bincount(owners[kept], minlength=len(rows)))
    return SparseRows(starts, indices[kept], rows.values[kept], rows.width)

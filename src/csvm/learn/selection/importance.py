"""Permutation importance: what a score loses when one column is shuffled (Breiman, 2001)."""

from typing import Any, NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.base.parallel import thread_map
from csvm.learn.selection.scoring import OutOfFold, Predictor
from csvm.model.metrics import LOWER_IS_BETTER, OF_PROBABILITIES, OF_RANKS, check_score
from csvm.model.model import ONE_CLASS, REGRESS, Model
from csvm.rows import Rows, SparseRows, starts_from

MOST_COLUMNS = 1000
_FEWEST_ROWS, _MOST_ROWS, _MOST_SHUFFLES = 500, 5000, 5
_ENTRIES = 200_000  # Over all the shuffles. Each costs one or two rows' predictions.


class Importances(NamedTuple):
    metric: str
    score: float  # With nothing shuffled.
    rows: int
    costs: dict[Any, float]  # By column, the largest first. Higher is worse, whatever the score.
    untried: int  # The rarest columns, beyond the limit.


def importances(
    model: Model,
    rows: Rows,
    targets: np.ndarray | None,
    columns: dict[Any, range],
    metric: str | None = None,
) -> Importances:
    """`columns` gives each one's raw features, ascending. A target of NaN leaves its row out.

    Without targets, and for one class, the model's own predictions are taken for the truth.
    """
    if model.machine.last_kernel_column:
        raise CsvmError("a precomputed kernel has no columns to rank.")
    targets = None if model.task == ONE_CLASS else targets
    known = np.arange(len(rows)) if targets is None else np.flatnonzero(~np.isnan(targets))
    if not len(known):
        raise CsvmError("no row has a label to score.")
    rng, affordable = np.random.default_rng(0), _ENTRIES * len(rows) // (rows.count_nonzero() + 1)
    chosen = rng.permutation(known)[: np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS)]
    count = np.clip(min(affordable, 4 * _MOST_ROWS) // len(chosen), 1, _MOST_SHUFFLES)
    shuffles = [rng.permutation(len(chosen)) for _ in range(count)]
    sample = rows[chosen].to_sparse()
    with rows_numbered(chosen):
        truth = model.predict(sample) if targets is None else targets[chosen]
        ranks = (
            targets is not None and len(model.labels) == 2 and np.isin(model.labels, truth).all()
        )
        metric = metric or ("r2" if model.task == REGRESS else "auc" if ranks else "accuracy")
        judge = _Judge(model, sample, truth, metric)
        indices = np.sort(sample.indices)
        ends = indices.searchsorted([(one.start, one.stop) for one in columns.values()])
        counts = dict(zip(columns, np.diff(ends.reshape(-1, 2)).ravel().tolist(), strict=True))
        tried = sorted(columns, key=lambda name: -counts[name])[:MOST_COLUMNS]

        def cost(name: str) -> float:
            return float(np.mean([judge.cost(columns[name], order) for order in shuffles]))

        costs = dict(zip(tried, thread_map(cost, tried, "Shuffling"), strict=True))
    costs = dict(sorted(costs.items(), key=lambda pair: -pair[1]))
    return Importances(metric, judge.score, len(chosen), costs, len(columns) - len(tried))


class _Judge:
    def __init__(self, model: Model, rows: SparseRows, truth: np.ndarray, metric: str) -> None:
        check_score(metric, model.task == REGRESS)
        self.model, self.rows, self.truth, self.metric = model, rows, truth, metric
        self.predict = Predictor(model.labels, metric in OF_RANKS, metric in OF_PROBABILITIES)
        self.owners = rows.per_entry(np.arange(len(rows)))
        self.predicted = self.predict(model, rows)
        self.score = self.predicted.tally(truth, model).score(metric)

    def cost(self, features: range, order: np.ndarray) -> float:
        """Of giving row i's `features` to row order[i]. Only rows that change are predicted."""
        moved = (self.rows.indices >= features.start) & (self.rows.indices < features.stop)
        givers = self.owners[moved]
        if not len(changed := np.union1d(givers, order[givers])):
            return 0.0
        owners = np.where(moved, order[self.owners], self.owners)
        entries = np.flatnonzero(np.isin(owners, changed))
        entries = entries[
            np.argsort(owners[entries] << 32 | self.rows.indices[entries], kind="stable")
        ]
        starts = starts_from(np.bincount(owners[entries], minlength=len(order))[changed])
        rows = SparseRows(
            starts, self.rows.indices[entries], self.rows.values[entries], self.rows.width
        )
        with rows_numbered(changed):
            anew = self.predict(self.model, rows)
        patched = {}
        for name, before in vars(self.predicted).items():
            if before is not None:
                patched[name] = before.copy()
                patched[name][changed] = getattr(anew, name)
        score = OutOfFold(**patched).tally(self.truth, self.model).score(self.metric)
        return score - self.score if self.metric in LOWER_IS_BETTER else self.score - score

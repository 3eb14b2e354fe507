"""Permutation importance: what a score loses when one column is shuffled (Breiman, 2001)."""

from typing import Any, NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.base.parallel import thread_map
from csvm.learn.selection.scoring import OutOfFold, Predictor
from csvm.model.metrics import LOWER_IS_BETTER, OF_PROBABILITIES, OF_RANKS, check_score
from csvm.model.model import ONE_CLASS, REGRESS, Model
from csvm.rows import Rows, SparseRows, first_equal, stack_sparse, starts_from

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
            return judge.cost(columns[name], shuffles)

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

    def cost(self, features: range, shuffles: list[np.ndarray]) -> float:
        """The mean over the shuffles. A row is predicted only if no equal one has been."""
        moved = (self.rows.indices >= features.start) & (self.rows.indices < features.stop)
        if not moved.any():
            return 0.0
        changed, parts = zip(*(self._shuffled(moved, order) for order in shuffles), strict=True)
        count, pool = len(self.rows), stack_sparse([self.rows, *parts])
        firsts = first_equal(pool)[count:]
        fresh = np.flatnonzero(firsts == np.arange(count, len(pool)))
        anew = self.predicted
        if len(fresh):
            with rows_numbered(np.concatenate(changed)[fresh]):
                anew = self.predict(self.model, pool[count + fresh])
        known = {
            name: np.concatenate([before, getattr(anew, name)])
            for name, before in vars(self.predicted).items()
            if before is not None
        }
        places = np.where(firsts < count, firsts, count + fresh.searchsorted(firsts - count))
        scores = []
        for numbers in changed:
            sources = np.arange(count)
            sources[numbers], places = np.split(places, [len(numbers)])
            patched = OutOfFold(**{name: array[sources] for name, array in known.items()})
            scores.append(patched.tally(self.truth, self.model).score(self.metric))
        rise = float(np.mean(np.array(scores) - self.score))
        return rise if self.metric in LOWER_IS_BETTER else 0.0 - rise

    def _shuffled(self, moved: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, SparseRows]:
        """The rows that give or take an entry, once row i's `moved` ones go to row order[i]."""
        givers, touched = self.owners[moved], np.zeros(len(order), bool)
        touched[givers] = touched[order[givers]] = True
        owners = self.owners.copy()
        owners[moved] = order[givers]
        entries = np.flatnonzero(touched[owners])
        owners, indices = owners[entries], self.rows.indices[entries]
        in_order = np.argsort(owners << 32 | indices, kind="stable")
        starts = starts_from(np.bincount(owners, minlength=len(order))[touched])
        values = self.rows.values[entries[in_order]]
        return np.flatnonzero(touched), SparseRows(
            starts, indices[in_order], values, self.rows.width
        )

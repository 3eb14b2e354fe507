"""-v on rows that may be on disk, where nothing is held for every row."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.base.memory import require_memory
from csvm.learn.large.intake import Intake
from csvm.learn.options import Options, seed_of
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import make_folds
from csvm.learn.selection.scoring import OutOfFold, Predictor, pooled
from csvm.learn.train import cross_validate, fold_model, warn_before_folds
from csvm.model.model import Model
lazy from csvm.base.blocks.scratch import DiskList
lazy from csvm.learn.large.source import Part

_BYTES_TO_RANK = 64  # For each row, besides its scores.


class _Folds:
    """Rows go by a hash. But that would deal few groups unevenly, so the sample's are dealt out."""

    def __init__(self, sample: Problem, count: int, options: Options) -> None:
        self.count, self._seed = count, seed_of(options)
        if sample.groups is not None:
            folds = make_folds(sample, count, options.seed)
            self.count, homes = len(folds), np.empty(len(sample), int)
            for number, rows in enumerate(folds):
                homes[rows] = number
            self._groups, firsts = np.unique(sample.groups, return_index=True)
            self._homes = homes[firsts]

    def of(self, part: Part) -> np.ndarray:
        homes = part.hashed(self.count, self._seed)
        if (groups := part.groups) is None:
            return homes
        places = self._groups.searchsorted(groups).clip(max=len(self._groups) - 1)
        return np.where(self._groups[places] == groups, self._homes[places], homes)

    def outside(self, fold: int, part: Part) -> np.ndarray:
        return self.of(part) != fold


def out_of_fold(
    intake: Intake, options: Options, metrics: tuple[str, ...]
) -> Iterator[tuple[np.ndarray, OutOfFold, list[str] | None]]:
    """Some rows' targets, out-of-fold predictions and ids at a time, in the file's order."""
    problem, source, sample = intake.problem, intake.source, intake.sample
    count = options.folds or 0
    if source is None or sample is None:
        yield problem.targets, cross_validate(problem, options, count, metrics), intake.table.ids
        return
    predict = Predictor.of(problem, options, *metrics)
    if predict.class_scores:
        size = len(source) * (16 * len(problem.labels) + _BYTES_TO_RANK)
        require_memory(size, "ranking every row", "Raise --memory, or choose another --score.")
    models: DiskList[Model] = DiskList()
    dealt = _Folds(problem, count, options)
    warn_before_folds(problem, options)
    for fold in range(dealt.count):
        keep = partial(dealt.outside, fold)
        kept = np.flatnonzero(keep(sample))
        if not problem.weights[kept].any():
            raise CsvmError("all rows with a weight fall in one fold. Check -W, -w and the qids.")
        whole = source.whole(problem.task, keep, 1 - 1 / dealt.count)
        with rows_numbered(kept):
            part = problem.subset(kept).as_sample_of(whole, source.columns)
            models.append(fold_model(options, part))
        del part
    for some, ids in source.in_file_order():
        homes = dealt.of(some)
        folds = {fold: np.flatnonzero(homes == fold) for fold in np.unique(homes).tolist()}
        parts = []
        for fold, rows in folds.items():
            with source.table_of(some).naming_lines(), rows_numbered(rows):
                parts.append(predict(models[fold], some.rows[rows]))
        yield some.labels, pooled(parts, list(folds.values())), ids

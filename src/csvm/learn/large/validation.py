"""-v on rows that may be on disk, where nothing is held for every row."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from csvm.base.errors import CsvmError, rows_numbered
from csvm.base.memory import require_memory
from csvm.learn.large.intake import Intake
from csvm.learn.options import Options, seed_of
from csvm.learn.selection.scoring import OutOfFold, Predictor, pooled
from csvm.learn.train import cross_validate, train
from csvm.model.model import Model
lazy from csvm.base.blocks.scratch import DiskList
lazy from csvm.learn.large.source import Part

_BYTES_TO_RANK = 64  # For each row, besides its scores.


def _outside(fold: int, count: int, seed: int, part: Part) -> np.ndarray:
    return part.folds(count, seed) != fold


def out_of_fold(
    intake: Intake, options: Options, metrics: tuple[str, ...]
) -> Iterator[tuple[np.ndarray, OutOfFold, list[str] | None]]:
    """Some rows' targets, out-of-fold predictions and ids at a time, in the file's order."""
    problem, source, sample, seed = intake.problem, intake.source, intake.sample, seed_of(options)
    count = options.folds or 0
    if source is None or sample is None:
        yield problem.targets, cross_validate(problem, options, count, metrics), intake.table.ids
        return
    predict = Predictor.of(problem, options, *metrics)
    if predict.class_scores:
        size = len(source) * (16 * len(problem.labels) + _BYTES_TO_RANK)
        require_memory(size, "ranking every row", "Raise --memory, or choose another --score.")
    models: DiskList[Model] = DiskList()
    for fold in range(count):
        keep = partial(_outside, fold, count, seed)
        kept = np.flatnonzero(keep(sample))
        if not problem.weights[kept].any():
            raise CsvmError("all rows with a weight fall in one fold. Check -W, -w and the qids.")
        whole = source.whole(problem.task, keep, 1 - 1 / count)
        with rows_numbered(kept):
            part = problem.subset(kept).as_sample_of(whole, source.columns)
            models.append(train(part, options).model)
        del part
    for some, ids in source.in_file_order():
        homes = some.folds(count, seed)
        folds = {fold: np.flatnonzero(homes == fold) for fold in np.unique(homes).tolist()}
        parts = []
        for fold, rows in folds.items():
            with source.table_of(some).naming_lines(), rows_numbered(rows):
                parts.append(predict(models[fold], some.rows[rows]))
        yield some.labels, pooled(parts, list(folds.values())), ids

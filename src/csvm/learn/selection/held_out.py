"""The held-out loop: fit some rows, predict others. -v, -b 1, -C and --tune all run through it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from csvm.base.errors import rows_numbered
from csvm.base.parallel import distributed_map
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import others
from csvm.model.model import Model
from csvm.rows import Rows

ModelPath = Callable[[Problem, Sequence[Options]], Iterator[Model]]
"""Gives a model of raw rows for each of some options in turn."""


class Split(NamedTuple):
    """The numbers of the rows to fit, and of those to predict.

    With no `train`, the test rows stay in with weight zero, so that no rows are copied.
    """

    train: np.ndarray | None
    test: np.ndarray


class FoldSplits(Sequence[Split]):
    """Each fold against the others. Made on demand, as all at once would take folds x rows."""

    def __init__(self, folds: list[np.ndarray]) -> None:
        self.folds = folds

    def __len__(self) -> int:
        return len(self.folds)

    def __getitem__(self, at: Any) -> Any:
        return Split(others(self.folds, at), self.folds[at])


def held_out[Fitted, Result](
    fit: Callable[[Problem], Fitted],
    predict: Callable[[Fitted, Rows], Result],
    problem: Problem,
    splits: Sequence[Split],
    label: str | None = None,
) -> list[Result]:
    """For each split, `predict` of its test rows by the `fit` of its training rows.

    Splits run side by side, on Dask too, so both functions must pickle. `label` names the stage.
    """
    return distributed_map(_one_split, (fit, predict, problem, splits), range(len(splits)), label)


def _one_split[Result](
    job: tuple[Callable, Callable[..., Result], Problem, Sequence[Split]], at: int
) -> Result:
    fit, predict, problem, splits = job
    return next(held_out_path(lambda part: [fit(part)], predict, problem, splits[at]))


def held_out_path[Fitted, Result](
    fit_path: Callable[[Problem], Iterable[Fitted]],
    predict: Callable[[Fitted, Rows], Result],
    problem: Problem,
    split: Split,
) -> Iterator[Result]:
    """`predict` of one split's test rows by each fit in turn. A fit is made only when asked for."""
    numbers: np.ndarray | range = range(len(problem))
    if split.train is None:
        part = replace(problem, row_weights=problem.row_weights.copy())
        part.row_weights[split.test] = 0
    else:
        part = problem.subset(numbers := split.train)
    rows = problem.rows[split.test]

    def fits() -> Iterator[Fitted]:
        with rows_numbered(numbers):
            yield from fit_path(part)

    for fitted in fits():
        with rows_numbered(split.test):
            result = predict(fitted, rows)
        yield result


def hiding(sample: Problem, tested: np.ndarray, kept: np.ndarray) -> Callable[[Problem], Problem]:
    """What takes the weight from the sample's `tested` rows in a block, with copies and groups.

    A row that also occurs among the `kept` ones is common, and stays.
    """
    keys = [sample.rows.fingerprints()] + ([] if sample.groups is None else [sample.groups])
    return partial(_without, [np.setdiff1d(some[tested], some[kept]) for some in keys])


def _without(hidden: list[np.ndarray], block: Problem) -> Problem:
    weights = block.row_weights
    for keys, own in zip(hidden, (block.rows.fingerprints(), block.groups), strict=False):
        if own is not None and len(keys):
            weights = weights * (keys.take(keys.searchsorted(own), mode="clip") != own)
    return replace(block, row_weights=weights)


def predict_rows[Fitted, Result](
    predict: Callable[[Fitted, Rows], Result], problem: Problem, fitted: Fitted, rows: np.ndarray
) -> Result:
    """`predict` of the rows with these numbers, by a fit that was made some other way."""
    with rows_numbered(rows):
        return predict(fitted, problem.rows[rows])

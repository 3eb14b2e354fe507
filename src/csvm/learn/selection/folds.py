"""Cutting rows into folds: as LIBSVM and LIBLINEAR do, or with equal rows kept together."""

from dataclasses import replace

import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError
from csvm.learn.problem import Problem
from csvm.learn.selection.copies import copies_of, joined
from csvm.model.model import CLASSIFY

FOLDS = 5
"""For -b 1, and for a search without -v."""

_loops = loops.load("shuffle")


class Shuffler:
    """With no seed, the stream of an unseeded glibc rand(), which the originals draw from."""

    def __init__(self, seed: int | None = None) -> None:
        self._rng = None if seed is None else np.random.default_rng(seed)
        terms = [pow(16807, exponent, 2**31 - 1) for exponent in range(31)]
        self._recent, self._oldest = np.array(terms), 3
        self._draw(np.arange(310))  # glibc discards this many.

    def _draw(self, items: np.ndarray) -> None:
        self._oldest = _loops.shuffle(items, self._recent, self._oldest)

    def shuffled(self, items: np.ndarray) -> np.ndarray:
        if self._rng is not None:
            return self._rng.permutation(items)
        shuffled = np.array(items, np.int64)
        self._draw(shuffled)
        return shuffled


def _cut(items: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(items, len(items) * np.arange(1, count) // count)


def plain_folds(rows: int, count: int, shuffler: Shuffler) -> list[np.ndarray]:
    """Shuffled row numbers, cut into near-equal folds."""
    return _cut(shuffler.shuffled(np.arange(rows)), count)


def stratified_folds(classes: np.ndarray, count: int, shuffler: Shuffler) -> list[np.ndarray]:
    """Each fold takes its share of every class, in class order. A fold may be empty."""
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
    shares = [_cut(shuffler.shuffled(rows), count) for rows in members]
    return [np.concatenate(parts) for parts in zip(*shares, strict=True)]


def grouped_folds(groups: np.ndarray, count: int, shuffler: Shuffler) -> list[np.ndarray]:
    """No group is split. Larger groups go first, each to the fold with the fewest rows."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise CsvmError("all rows share one qid, so no fold can be held out.")
    order = shuffler.shuffled(np.arange(len(sizes)))
    homes, filled = np.empty(len(sizes), np.int64), [0] * min(count, len(sizes))
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        homes[group] = home = filled.index(min(filled))
        filled[home] += int(sizes[group])
    return [np.flatnonzero(homes[numbers] == fold) for fold in range(len(filled))]


def make_folds(
    problem: Problem, count: int, seed: int | None, stratify: bool = True
) -> list[np.ndarray]:
    """The row numbers of at most `count` non-empty folds. svm-train stratifies; LIBLINEAR not."""
    return _checked(_cut_into_folds(problem, count, Shuffler(seed), stratify), problem.weights)


def choose_folds(
    problem: Problem, count: int, seed: int | None, stratify: bool = True
) -> list[np.ndarray]:
    """`make_folds` where no original's must be matched: a row's copies share its fold."""
    if (firsts := copies_of(problem.rows)) is None:
        return make_folds(problem, count, seed, stratify)
    if problem.groups is not None:
        groups = _joined(problem.groups, firsts)
        folds = _cut_into_folds(replace(problem, groups=groups), count, Shuffler(seed), stratify)
    else:
        originals = np.flatnonzero(firsts == np.arange(len(firsts)))
        parts = _cut_into_folds(problem.part(originals), count, Shuffler(seed), stratify)
        folds = [np.flatnonzero(np.isin(firsts, originals[part])) for part in parts]
    if sum(problem.weights[fold].any() for fold in folds) < 2:
        return make_folds(problem, count, seed, stratify)
    return folds


def _joined(groups: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Groups that share a row become one, unless that would leave little to hold out."""
    linked = joined(np.unique(groups, return_inverse=True)[1], firsts)
    return linked if 2 * np.bincount(linked).max() <= len(linked) else groups


def _checked(folds: list[np.ndarray], weights: np.ndarray) -> list[np.ndarray]:
    if len(folds) > 1 and sum(weights[fold].any() for fold in folds) < 2:
        raise CsvmError(
            "all rows with a weight above zero fall in one fold, so the others have nothing to "
            "learn from. Change -W or -w, or leave out -v, -b 1 and --tune."
        )
    return folds


def _cut_into_folds(
    problem: Problem, count: int, shuffler: Shuffler, stratify: bool
) -> list[np.ndarray]:
    if problem.groups is not None:
        return grouped_folds(problem.groups, count, shuffler)
    if problem.task == CLASSIFY and count < len(problem) and stratify:
        folds = [fold for fold in stratified_folds(problem.classes, count, shuffler) if len(fold)]
        if len(folds) > 1:
            return folds
    return plain_folds(len(problem), min(count, len(problem)), shuffler)


def of_classes_in_one_fold(problem: Problem, folds: list[np.ndarray]) -> np.ndarray:
    """The rows whose class has no weight outside one fold."""
    homes = np.zeros(len(problem.labels), int)
    for fold in folds:
        homes += np.bincount(problem.classes[fold], problem.row_weights[fold], len(homes)) > 0
    return np.flatnonzero(homes[problem.classes] == 1)


def others(folds: list[np.ndarray], held_out: int) -> np.ndarray:
    """The training rows of a fold: the other folds, joined in order."""
    return np.concatenate(folds[:held_out] + folds[held_out + 1 :])

"""-b 1 as LIBSVM does it: a sigmoid for each pair of classes, fitted on five folds of that pair."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.parallel import checkpoint
from csvm.base.progress import stage
from csvm.learn.exact.pairs import Folding, Pairs, Solution
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.options import C_SVC
from csvm.learn.problem import Problem
from csvm.learn.selection.folds import FOLDS, Shuffler, make_folds, of_classes_in_one_fold
from csvm.learn.selection.platt import fit_sigmoid
from csvm.model.calibration.coupling import MARKS, DensityMarks, PairwiseSigmoids

_MANY_ROWS, _LOOSE_TOLERANCE = 2000, 0.05


def held_out_scores(
    pairs: Pairs, settings: ExactSettings, solution: Solution, shuffler: Shuffler
) -> np.ndarray:
    """The table of decision values that the sigmoids are fitted on."""
    problem = pairs.problem
    folds = np.zeros((len(problem), pairs.classes - 1), np.int8)
    by_group = np.full(len(problem), -1, np.int8)
    if problem.groups is not None:
        grouped = make_folds(problem, FOLDS, settings.asked.seed)
        for number, fold in enumerate(grouped):
            by_group[fold] = number
        # No fold could score a class that it holds out whole, so its pairs ignore the groups.
        by_group[of_classes_in_one_fold(problem, grouped)] = -1
    for first, second in combinations(range(pairs.classes), 2):
        early, late = pairs.members[first], pairs.members[second]
        count, numbers = len(early) + len(late), np.concatenate([by_group[early], by_group[late]])
        if numbers.min() < 0:
            cuts = (np.arange(1, count + 1) * FOLDS - 1) // count
            numbers[shuffler.shuffled(np.arange(count))] = cuts
        folds[early, second - 1], folds[late, first] = np.split(numbers, [len(early)])
    # Two numbers are fitted to these scores, and small errors in many of them average out.
    if settings.svm_type == C_SVC and 2 * len(problem) > _MANY_ROWS * pairs.classes:
        settings = replace(
            settings, tol=max(settings.tol, min(50 * settings.tol, _LOOSE_TOLERANCE))
        )
    return pairs.scores(settings, Folding(folds, range(FOLDS)), solution)


def pairwise_sigmoids(problem: Problem, scores: np.ndarray, balanced: bool) -> PairwiseSigmoids:
    """A sigmoid for each pair of classes, from the table that `held_out_scores` gives.

    As in LIBSVM, they ignore a plain -w. If `balanced`, they follow the class weights.
    """
    members = [np.flatnonzero(problem.classes == one) for one in range(len(problem.labels))]
    sigmoids: list[tuple[float, float]] = []
    with stage("Fitting sigmoids") as advance:
        for first, second in combinations(range(len(members)), 2):
            checkpoint()
            early, late = members[first], members[second]
            values = np.concatenate([scores[early, second - 1], scores[late, first]])
            rows = np.concatenate([early, late])
            class_weights = problem.class_weights[problem.classes[rows]] if balanced else None
            positive = np.arange(len(values)) < len(early)
            guess = sigmoids[-1] if sigmoids else None
            sigmoids.append(
                fit_sigmoid(values, positive, problem.row_weights[rows], guess, class_weights)
            )
            advance(2 / len(members) / (len(members) - 1))
    return PairwiseSigmoids(*np.array(sigmoids).T.copy())


def density_marks(scores: np.ndarray) -> DensityMarks:
    """One-class probabilities, from the training rows' decision values."""
    marks = DensityMarks.fit(scores)
    if marks is None:
        raise CsvmError(
            f"one-class probabilities need {MARKS // 2} training rows on each side of the "
            "boundary. Change -n, or leave out -b 1."
        )
    return marks

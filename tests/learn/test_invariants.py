"""What holds in every mode, whatever the scaling, the probabilities and the target's unit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.api.parameters import parameters_from
from csvm.learn.modes import MODES, check_options, learner_for, mode_of
from csvm.learn.options import Options, command_line
from csvm.learn.pose import pose
from csvm.learn.train import cross_validate, train, tune
from csvm.model.model import REGRESS
from tests.support import blobs, raw

# These standardise a regression's target. The originals' -c, -p and -e are in its units.
UNITLESS = [
    {},
    {"clusters": 4, "distance": "diagonal"},
    {"paper": True},
    {"map": "fourier", "components": 40},
    {"map": "nystroem", "components": 20, "clusters": 3},
    {"map": "powerset", "kernel": "poly", "degree": 2, "coef0": 1.0},
    {"map": "auto", "kernel": "poly", "degree": 2, "coef0": 1.0},
    {"map": "auto", "tol": 0.002},
    {"kernel": "laplacian"},
    {"kernel": "chi2"},
]
AS_THE_ORIGINALS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "clusters": 3},
    {"kernel": "rbf", "distance": "full"},
    {"liblinear": True},
]
EVERY = UNITLESS + AS_THE_ORIGINALS
MATRIX, LABELS = blobs(120, features=3, noise=1.0)
MATRIX = abs(MATRIX)
ROWS, VALUES = raw(MATRIX), np.sin(MATRIX[:, 0]) + 0.3 * MATRIX[:, 1]


def over(modes):
    return pytest.mark.parametrize("mode", modes, ids=lambda mode: command_line(Options(**mode)))


scaling = pytest.mark.parametrize("scale", [False, True])
probabilities = pytest.mark.parametrize("probability", [None, 1])
tasks = pytest.mark.parametrize("unit", [None, 1e-4])


def posed(mode, unit, **more):
    """A classification if there is no `unit`, and otherwise a regression."""
    options = Options(**mode | more)
    if unit:
        options.svm_type = learner_for(options).usual_svm_type(REGRESS)
    check_options(options)
    return pose(ROWS, unit * VALUES if unit else LABELS, options), options


def typed(line):
    options = Options(**parameters_from(line))
    check_options(options)
    return options


def test_the_table_has_every_mode():
    assert {mode_of(Options(**mode)) for mode in EVERY} == set(MODES)


@over(EVERY)
@scaling
@probabilities
@tasks
def test_the_printed_options_refit_to_the_same_model(mode, scale, probability, unit):
    problem, options = posed(mode, unit, scale=scale, probability=probability)
    model = train(problem, options).model
    again = train(problem, typed(model.origin.options)).model
    scores = model.scores(ROWS)
    assert vars(again.origin) == vars(model.origin)
    assert_array_equal(again.scores(ROWS), scores)
    assert again.laplace_scale == model.laplace_scale
    if probability and not unit:
        assert_array_equal(again.probabilities(scores), model.probabilities(scores))


@over(UNITLESS)
@scaling
@probabilities
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_the_targets_unit_changes_nothing_else(mode, scale, probability, unit):
    plain, other = (
        train(*posed(mode, one, scale=scale, probability=probability)).model for one in (1, unit)
    )
    assert_allclose(other.predict(ROWS) / unit, plain.predict(ROWS), atol=0.02 * VALUES.std())
    if probability:
        assert other.laplace_scale / unit == pytest.approx(plain.laplace_scale, rel=0.02)


@over([*EVERY, {"C": 1.0, "lam": 1.0, "clusters": 8, "overlap": 2}])
@pytest.mark.parametrize(("unit", "metric"), [(None, "auc"), (1e-4, "mae")])
def test_a_trials_score_is_that_of_its_options(mode, unit, metric):
    """Warm starts along a path equal a refit only to the solver's tolerance."""
    problem, options = posed(mode, unit, tune=True, folds=2, metric=metric)
    search = tune(problem, options)
    for trial in {search.winner, *search.trials[:: len(search.trials) // 3 or 1]}:
        refit = cross_validate(problem, replace(typed(trial.options), metric=metric), 2)
        score = refit.tally(problem.targets, problem).score(metric)
        warm = mode_of(typed(trial.options)).original
        assert trial.score == pytest.approx(score, rel=0.03 if warm else 1e-4, abs=0)


def test_a_trial_with_probabilities_scores_as_its_options_do():
    problem, options = posed({"paper": True, "clusters": 2, "lam": 1.0}, None, probability=1)
    winner = tune(problem, replace(options, folds=2, metric="log-loss")).winner
    refit = cross_validate(problem, typed(winner.options), 2).tally(problem.targets, problem)
    assert winner.score == pytest.approx(refit.score("log-loss"))


def test_rows_far_from_zero_are_centred_for_the_fit_and_for_its_folds():
    matrix = np.random.default_rng(0).normal(size=(600, 2)) + 100
    rows, labels = raw(matrix), 1.0 * (np.linalg.norm(matrix - 100, axis=1) > 1.2)
    options = Options(kernel="poly", degree=2, coef0=1.0, map="auto", scale=True, probability=1)
    model = train(pose(rows, labels, options), options).model
    likeliest = model.labels[model.probabilities(model.scores(rows)).argmax(axis=1)]
    assert min(np.mean(model.predict(rows) == labels), np.mean(likeliest == labels)) > 0.95

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC

from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.files.model_file import read_model, write_model
from csvm.learn.maps.learner import fit_mapped
from csvm.learn.maps.table import map_rows
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import resolve, train
from csvm.rows import SparseRows
from tests.features.map_support import bits, histograms
from tests.support import blobs, fitted, raw, write_rows

BITS = bits(rows=400, features=8, share=0.4)
PARITY = (BITS[:, 0] != BITS[:, 1]) + 1.0
EVERY_MAP = [
    {"kernel": "poly", "map": "powerset", "coef0": 1.0, "gamma": 1.0},
    {"kernel": "poly", "map": "powerset", "degree": 2, "gamma": 1.0, "hash_bits": 28},
    {"kernel": "poly", "map": "powerset", "gamma": 1.0, "min_support": 20, "hash_bits": 12},
    {"map": "powerset"},
    {"map": "fourier", "components": 301},
    {"map": "fourier", "hash_bits": 20},
    {"kernel": "exp-chi2", "map": "fourier", "components": 300},
    {"kernel": "laplacian", "components": 100},
    {"kernel": "sigmoid", "map": "nystroem", "gamma": 0.3, "coef0": -0.5},
]
ADDITIVE = [
    {"kernel": "chi2"},
    {"kernel": "js", "hash_bits": 28},
    {"kernel": "linear", "map": "auto"},
]


def settled(matrix, targets, **options):
    options = Options(**options)
    return resolve(pose(raw(matrix), targets, options), options)[1]


@pytest.mark.parametrize("clusters", [None, 4])
@pytest.mark.parametrize("options", EVERY_MAP + ADDITIVE, ids=str)
def test_a_map_learns_is_stored_and_is_reproduced_by_its_options(options, clusters, tmp_path):
    targets = PARITY if options in EVERY_MAP else BITS[:, 0]
    options = Options(**options, clusters=clusters, C=30.0)
    problem = pose(raw(BITS), targets, options)
    trained = train(problem, options)
    write_model(trained.model, str(tmp_path / "model"))
    assert (tmp_path / "model").stat().st_size < 1e6
    assert (trained.model.predict(raw(BITS)) == targets).mean() > 0.98

    scores = trained.model.scores(raw(BITS))
    assert_array_equal(read_model(str(tmp_path / "model")).scores(raw(BITS)), scores)
    assert_allclose(trained.model.scores(raw(BITS, sparse=False)), scores, atol=1e-4)
    with using_cores(3):
        assert_array_equal(train(problem, trained.options).model.scores(raw(BITS)), scores)


@pytest.mark.parametrize("options", EVERY_MAP + ADDITIVE, ids=str)
def test_rows_with_no_features_give_the_commoner_class(options):
    options = {**options, "min_support": None}
    model = fitted(np.zeros((1500, 2)), np.arange(1500) % 3 > 0, **options)
    assert model.predict(raw(np.eye(3))).tolist() == [1, 1, 1]


@pytest.mark.parametrize("share", [0.3, 1])
def test_degree_two_is_a_linear_svm_on_the_kernels_factor(share):
    matrix, targets = blobs(rows=120, features=6, classes=2)
    matrix *= bits(120, 6, share)
    values, vectors = np.linalg.eigh((0.2 * matrix @ matrix.T + 1) ** 2)
    factor = vectors * np.sqrt(np.maximum(values, 0))
    oracle = LinearSVC(tol=1e-9, dual=False, class_weight={2: 3}).fit(factor, targets)
    model = fitted(
        matrix, targets, kernel="poly", map="powerset", degree=2, gamma=0.2, coef0=1.0, tol=1e-7,
        class_weight={2: 3},
    )  # fmt: skip
    sign = 1 if model.labels[0] == 2 else -1
    assert_allclose(
        sign * model.scores(raw(matrix))[:, 0], oracle.decision_function(factor), atol=5e-3
    )


@pytest.mark.parametrize("clusters", [1, 5])
def test_folding_nystroems_basis_into_the_weights_keeps_the_scores(clusters):
    matrix, targets = blobs()
    options = settled(matrix, targets, map="nystroem", components=60, clusters=clusters)
    problem = pose(raw(matrix), targets, options)
    learner = resolve(problem, options)[0]
    settings = learner.settle(problem, options)
    mapped = map_rows(settings.row, problem, settings.mapping)
    unfolded, _ = fit_mapped(replace(problem, rows=mapped.rows), settings.options)
    scores = train(problem, options).model.scores(problem.rows)
    assert_allclose(scores, unfolded.scores(mapped.rows), atol=2e-3)


@pytest.mark.parametrize("name", ["fourier", "nystroem", "auto"])
def test_regression_follows_a_large_target(name):
    matrix = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    targets = 1e5 * np.sin(matrix).prod(axis=1) + 1e6
    model = fitted(matrix, targets, svm_type=3, map=name)
    assert np.mean((model.predict(raw(matrix)) - targets) ** 2) < 0.02 * targets.var()


def test_the_largest_index_costs_nothing():
    rows = raw(BITS)
    rows = SparseRows(rows.starts, rows.indices + (2**31 - 9), rows.values, 2**31)
    for chosen in EVERY_MAP:
        options = replace(Options(gamma=0.2, C=30.0), **chosen)
        model = train(pose(rows, PARITY, options), options).model
        assert (model.predict(rows) == PARITY).mean() > 0.98


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (100, {"kernel": "exp-chi2"}, "exact"),
        (100, {"kernel": "exp-chi2", "loss": "hinge"}, "nystroem"),
        (100, {"map": "auto", "clusters": 3}, "nystroem"),
        (100, {"kernel": "chi2"}, "additive"),
        (100, {"kernel": "chi2", "components": 9}, "nystroem"),
        (100, {"kernel": "poly", "map": "auto", "degree": 2}, "powerset"),
        (20_000, {"kernel": "poly", "map": "auto"}, "nystroem"),
        (20_000, {"kernel": "laplacian"}, "nystroem"),
        (20_000, {"kernel": "chi2", "svm_type": 1}, "exact"),
    ],
)
def test_auto(rows, options, expected):
    assert settled(histograms(rows), np.arange(rows) % 2.0, **options).map == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "poly", "map": "fourier"}, "no fourier map. Use --map powerset or nystroem"),
        ({"map": "additive"}, "the rbf kernel has no additive map"),
        ({"kernel": "precomputed", "map": "nystroem"}, "Use --map exact"),
        ({"map": "powerset", "components": 5}, "--components does not apply to --map powerset"),
        ({"map": "fourier", "min_support": 5}, "--min-support does not apply"),
        ({"kernel": "exp-chi2", "hash_bits": 5}, "--hash-bits makes values negative"),
        ({"kernel": "cauchy", "svm_type": 1, "components": 5}, "--components does not apply"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(CsvmError, match=message):
        fitted(BITS, PARITY, **options)


@pytest.mark.parametrize("name", ["fourier", "nystroem"])
def test_a_map_too_large_for_memory_is_refused(name):
    with pytest.raises(CsvmError, match=r"GB of memory.*Lower --components"):
        fitted(np.ones((1_000_000, 1)), np.arange(1_000_000) % 2, map=name, components=1_000_000)


def test_the_commands_name_the_line_that_a_map_cannot_take(csvm, tmp_path):
    spoiled = BITS.copy()
    spoiled[6, 2] = -2
    write_rows(tmp_path / "good", BITS, PARITY)
    write_rows(tmp_path / "bad", spoiled, PARITY)
    for options in (["--kernel", "chi2"], ["--map", "powerset"]):
        said = csvm("train", *options, "-v", 3, "bad", status=1).stderr
        assert "bad, line 7: feature 3 is -2" in said
        csvm("train", *options, "good", "model")
        assert "bad, line 7" in csvm("predict", "bad", "model", "out", status=1).stderr

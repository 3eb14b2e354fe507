import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.base.errors import CsvmError, CsvmWarning
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import train, tune
from tests.support import fitted, raw


def tuned(matrix, labels=None, **options):
    options = Options(svm_type=2, tune=True, **options)
    problem = pose(raw(matrix), np.ones(len(matrix)) if labels is None else labels, options)
    search = tune(problem, options)
    return search, train(problem, search.best).model


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "exp-chi2"])
@pytest.mark.parametrize("width", [0, 400])
def test_scaling_hides_no_anomaly(kernel, width):
    rng = np.random.default_rng(0)
    matrix = np.c_[rng.beta(9, 9, (400, 2)), np.full(400, 3), np.eye(400, width) / 10]
    model = fitted(matrix, np.ones(400), svm_type=2, nu=0.1, scale=True, kernel=kernel, map="exact")
    tests = np.tile(np.r_[0.5, 0.5, 3, np.zeros(width + 1)], (4, 1))
    tests[[1, 2, 3], [2, -1, 0]] = 900, 500, 1e4
    assert model.predict(raw(tests)).tolist() == [1, -1, -1, -1]


@pytest.mark.parametrize("label", [1.0, 0.0])
def test_tuning_on_normal_rows_catches_a_broken_relation(label):
    rng = np.random.default_rng(0)
    load = rng.normal(size=(1500, 1))
    matrix = (load + 0.1 * rng.normal(size=(1500, 3))) * [1, 1e3, 1e-2] + 50
    _, model = tuned(matrix[:1000], np.full(1000, label))
    faults = np.c_[100 - matrix[1000:, 0], matrix[1000:, 1:]][abs(load[1000:, 0]) > 0.7]
    assert np.mean(model.predict(raw(matrix[1000:])) == 1) > 0.9
    assert np.mean(model.predict(raw(faults)) == -1) > 0.9


def test_tuning_takes_wide_rows_and_histogram_kernels():
    rng = np.random.default_rng(0)
    matrix = 1.0 * (rng.random((300, 900)) < 3 / np.arange(3, 903) ** 1.1)
    assert tuned(matrix)[0].winner.score > 0.6
    assert tuned(rng.dirichlet([5] * 4, 200), kernel="exp-chi2")[0].winner.score > 0.7


def test_labelled_outliers_still_judge_the_search():
    matrix = np.random.default_rng(0).normal(size=(200, 2))
    search, _ = tuned(matrix, np.where(np.hypot(*matrix.T) < 2, 1.0, -1.0))
    assert search.winner.metric == "accuracy"


def test_a_precomputed_kernel_has_no_volume_to_tune_by():
    rows = raw(np.c_[np.arange(1, 11), np.eye(10)])
    rows.indices -= 1
    options = Options(svm_type=2, kernel="precomputed")
    with pytest.raises(CsvmError, match="labelled 1 and -1"):
        tune(pose(rows, np.ones(10), options), options)


@pytest.mark.parametrize("nu", [1e-6, 1e-300])
def test_a_tiny_nu_encloses_every_row(nu):
    matrix = np.random.default_rng(0).random((200, 2))
    model, hard = (fitted(matrix, np.ones(200), svm_type=2, nu=one) for one in (nu, 1 / 200))
    assert (model.predict(raw(matrix)) == 1).all() and model.predict(raw(matrix + 3)).max() == -1
    assert_allclose(
        *(one.scores(raw(matrix)) / one.machine.rho for one in (model, hard)), atol=5e-3
    )


def test_a_boundary_around_each_row_is_warned_of():
    matrix = 1000 * np.random.default_rng(0).random((100, 3))
    with pytest.warns(CsvmWarning, match="nearly every row is a support vector"):
        fitted(matrix, np.ones(100), svm_type=2, nu=0.1)

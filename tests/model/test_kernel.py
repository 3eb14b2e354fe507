from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.base.errors import RowError
from csvm.base.stored import InconsistentModel
from csvm.features.kernels.forms import Kernel
from csvm.model.kernel import KernelMachine
from csvm.model.model import CLASSIFY, Model, Origin
from csvm.rows import RAW_WIDTH, DenseRows
from tests.features.test_kernels import by_definition
from tests.support import fitted, raw


def machine_of(name, counts):
    rng, total, classes = np.random.default_rng(0), sum(counts), len(counts)
    vectors = rng.normal(size=(total, 5)) * [1, 0, 1, 1, 0]
    coefficients = rng.normal(size=(total, classes - 1))
    rho = rng.normal(size=classes * (classes - 1) // 2)
    return vectors, KernelMachine(
        Kernel(name, 0.2), raw(vectors), coefficients, rho, np.array(counts)
    )


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "laplacian", "precomputed"])
@pytest.mark.parametrize("counts", [(7, 0), (0, 0), (300, 0, 400, 5)])
@pytest.mark.parametrize("sparse", [True, False])
def test_scores_follow_the_layout_of_libsvm(name, counts, sparse):
    vectors, machine = machine_of(name, counts)
    rows = np.random.default_rng(1).normal(size=(9, 5))
    if name == "precomputed":
        serials = np.arange(len(vectors)) % 5
        machine.vectors, values = DenseRows(serials[:, None] + 1.0).to_sparse(), rows[:, serials]
    else:
        values = by_definition(machine.kernel, rows, vectors)
    owners, expected = np.repeat(np.arange(len(counts)), counts), []
    for i, j in combinations(range(len(counts)), 2):
        column = machine.coefficients.T
        expected.append(values @ ((owners == i) * column[j - 1] + (owners == j) * column[i]))
    assert machine.check(RAW_WIDTH) == len(expected)
    scores = machine.scores(raw(rows, sparse))
    assert_allclose(scores, np.transpose(expected) - machine.rho, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"counts": np.array([4, 4])},
        {"counts": np.array([8, -1])},
        {"rho": np.zeros(2)},
        {"kernel": Kernel("precomputed")},
        {"kernel": Kernel("chi2")},
        {"kernel": Kernel("unknown")},
    ],
)
def test_an_inconsistent_machine_is_refused(change):
    with pytest.raises(InconsistentModel):
        replace(machine_of("rbf", (4, 3))[1], **change).check(RAW_WIDTH)


@pytest.mark.parametrize("per_class", [2, 10])  # Double and single precision.
@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_many_classes_get_the_winner_of_the_whole_vote(name, per_class):
    """Random coefficients make the votes close, and tied. The rows have an unseen feature."""
    rng, classes = np.random.default_rng(0), 70
    counts = rng.integers(0, 2 * per_class, classes)
    vectors = DenseRows(rng.normal(size=(counts.sum(), 3))).to_sparse()
    coefficients = rng.normal(size=(counts.sum(), classes - 1))
    rho = rng.normal(0, 0.1, classes * (classes - 1) // 2)
    machine = KernelMachine(Kernel(name, 0.3), vectors, coefficients, rho, counts)
    model = Model(CLASSIFY, rng.permutation(classes) + 0.0, (), machine, Origin("kernel"))
    rows = DenseRows(rng.normal(size=(100, 4)))
    assert machine.finds_winners
    votes = np.sort(model.class_scores(model.scores(rows)), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()
    assert (model.predict(rows) == model.decide(model.scores(rows))).all()
    if name == "linear":
        rows.values[7] = 1e308
        with pytest.raises(RowError, match=r"row 7: .* overflows"):
            model.predict(rows)


def test_clusters_with_many_classes_get_the_winner_of_the_whole_vote():
    """Each cluster lacks some classes, and the far one has only one."""
    rng, labels = np.random.default_rng(0), np.arange(420) % 70
    matrix = rng.normal(size=(70, 2))[labels] + 0.2 * rng.normal(size=(420, 2))
    matrix[labels == 5] += 50
    model = fitted(matrix, labels, kernel="rbf", gamma=2, clusters=5)
    assert model.machine.finds_winners and model.machine.present.sum(axis=1).min() == 1
    assert (model.predict(raw(matrix)) == model.decide(model.scores(raw(matrix)))).all()

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm.base.stored import InconsistentModel
from csvm.features.kernels.forms import Kernel
from csvm.model.kernel import KernelMachine
from csvm.rows import RAW_WIDTH, DenseRows
from tests.features.test_kernels import by_definition
from tests.support import raw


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

import numpy as np
from numpy.testing import assert_allclose

from csvm.model.calibration.coupling import DensityMarks, PairwiseSigmoids, couple


def test_coupling_recovers_the_probabilities_behind_consistent_pairs():
    p = np.random.default_rng(0).dirichlet(np.full(5, 4), size=40)
    earlier, later = np.triu_indices(5, 1)
    assert_allclose(couple(p[:, earlier] / (p[:, earlier] + p[:, later])), p, atol=0.01)


def test_a_row_is_coupled_alike_whatever_rows_come_with_it():
    chances = np.random.default_rng(1).random((30, 6))
    assert_allclose(couple(chances), [couple(row[None])[0] for row in chances], atol=1e-14)


def test_two_classes_use_the_clipped_sigmoid():
    sigmoids = PairwiseSigmoids(np.array([-2.0]), np.array([0.5]))
    first = sigmoids.probabilities(np.array([[1.0], [-1e9]]), 2)[:, 0]
    assert_allclose(first, [1 / (1 + np.exp(-1.5)), 1e-7])


def test_density_marks():
    marks = DensityMarks.fit(np.r_[-5:0, 1:6].astype(float))
    assert_allclose(marks.marks, np.arange(-4.5, 5))
    normal = marks.probabilities(np.array([[-9.0], [-4], [0.1], [9]]), 2)[:, 0]
    assert_allclose(normal, [0.001, 0.1, 0.5, 0.999])
    assert DensityMarks.fit(np.r_[-4:20].astype(float)) is None

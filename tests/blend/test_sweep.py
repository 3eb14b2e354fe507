"""The leaves' own descent solves the problem of the general dual solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csvm import loops
from csvm.rows import DenseRows
from csvm.solvers.linear.dual import Expanded, Loss, solve

ROWS, TREES, LEAVES = 90, 5, 4
STRENGTHS = LEAF, LINEAR, BIAS = 0.2, 0.25, 0.1


@pytest.mark.parametrize(("outputs", "regress"), [(1, True), (1, False), (3, False), (19, False)])
def test_sweeps_reach_the_general_solvers_optimum(outputs, regress):
    rng, real = np.random.default_rng(0), np.float32
    dense = rng.normal(size=(ROWS, 7)).astype(real)
    rare = (rng.normal(size=(ROWS, 11)) * (rng.random((ROWS, 11)) < 0.15)).astype(real)
    leaves = (rng.integers(LEAVES, size=(ROWS, TREES)) + LEAVES * np.arange(TREES)).astype(np.int32)
    costs, classes = rng.uniform(0.2, 2, ROWS), dense[:, :3].argmax(axis=1) * 1.0
    if regress:
        loss, targets = Loss(np.sin(dense[:, 0], dtype=float), None, costs), np.sin(dense[:, :1])
    else:
        loss = Loss(classes, np.arange(outputs, dtype=float), costs)
        targets = np.where(classes[:, None] == loss.positives, real(1), real(-1))

    features = np.hstack(
        [np.eye(TREES * LEAVES)[leaves].sum(axis=1), dense, np.ones((ROWS, 1)), rare]
    )
    factors = np.sqrt(np.repeat([LEAF, LINEAR, BIAS, LINEAR], [TREES * LEAVES, 7, 1, 11]))
    best = solve(Expanded(DenseRows(features * factors)), loss, 1e-10, keep_duals=True)

    sparse = DenseRows(rare).to_sparse().astype(real)
    norms = LINEAR * (np.square(dense).sum(axis=1) + np.square(rare).sum(axis=1)) + real(BIAS)
    shapes = (ROWS, outputs), (TREES * LEAVES, outputs), (outputs, 8), (11, outputs)
    duals, leaf_w, dense_w, rare_w = (np.zeros(shape, real) for shape in shapes)
    order = np.concatenate([rng.permutation(ROWS) for _ in range(300)]).astype(np.uint32)
    loops.load("leaves").sweep(
        order, leaves, np.ones(TREES, real), STRENGTHS, dense,
        sparse.starts, sparse.indices, sparse.values, norms, targets, (0.5 / costs).astype(real),
        regress, duals, leaf_w, dense_w, rare_w, np.empty(outputs, real),
    )  # fmt: skip
    assert_allclose(duals, best.duals, atol=1e-3)
    assert_allclose(
        np.vstack([leaf_w, dense_w.T, rare_w]), factors[:, None] * best.weights, atol=1e-3
    )

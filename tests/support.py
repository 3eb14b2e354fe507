"""Small generated problems, and ways to hand them to the code under test."""

import numpy as np

from csvm.learn.modes import check_options
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import train
from csvm.rows import DenseRows


def blobs(rows=300, features=4, classes=3, seed=0, noise=0.5):
    """Three blobs for each class, so that no line separates them. Labels count from 1."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(3 * classes, features)) * 1.5
    owners = rng.integers(len(centres), size=rows)
    return centres[owners] + noise * rng.normal(size=(rows, features)), owners % classes + 1.0


def raw(matrix, sparse=True):
    """A matrix as the rows of a file whose indices count from 1."""
    rows = DenseRows(np.ascontiguousarray(matrix, np.float64), first=1)
    return rows.to_sparse() if sparse else rows


def fitted(matrix, targets, sparse=True, weights=None, **options):
    options = Options(**options)
    check_options(options)
    problem = pose(raw(matrix, sparse), np.asarray(targets, float), options, weights)
    return train(problem, options).model


def write_rows(path, matrix, targets):
    with open(path, "w") as file:
        for target, row in zip(np.asarray(targets).tolist(), matrix.tolist(), strict=True):
            entries = (f"{index}:{value!r}" for index, value in enumerate(row, 1) if value)
            print(f"{target:.17g}", *entries, file=file)
    return path

"""Ways to train the blend, and to read what it says of itself."""

import re

import numpy as np

from csvm.learn.blend.task import BlendSettings, Task
from csvm.learn.modes import check_options
from csvm.learn.options import Options
from csvm.learn.pose import pose
from csvm.learn.train import train
from csvm.rows import DenseRows, SparseRows
from tests.support import raw


def trained(matrix, targets, weights=None, groups=None, **options):
    options = Options(**options)
    check_options(options)
    return train(pose(raw(matrix), np.asarray(targets, float), options, weights, groups), options)


def held_out_score(result):
    """The accuracy, as a share, or the R^2 that training prints."""
    value, percent = re.search(r"Held-out \S+ = (\S+?)(%?) ", "\n".join(result.log)).groups()
    return float(value) / (100 if percent else 1)


def task_of(targets, classes=None, weights=1.0):
    """A task with no features, all of whose rows are held out."""
    count = len(targets)
    return Task(
        DenseRows(np.zeros((count, 0), np.float32)), SparseRows.empty(count, np.float32),
        targets.astype(np.float32), classes, np.ones(count, np.float32) * weights,
        np.arange(count), np.zeros(count, int), BlendSettings(asked=Options(), effort=1),
    )  # fmt: skip

"""Small problems that go through blocks, under a bound far below any that --memory takes."""

from contextlib import contextmanager

import numpy as np

from csvm.learn.large import bound, intake
from csvm.learn.modes import check_options
from csvm.learn.options import Options
from csvm.learn.train import train
from tests.support import raw


@contextmanager
def in_blocks(monkeypatch, sample=2000, block=1000):
    """Any rows are too many for memory, which holds a sample and blocks of about these sizes."""
    with monkeypatch.context() as patch:
        patch.setattr(intake, "_need_in_memory", lambda *_: np.inf)
        patch.setattr(intake, "_footprint", lambda *_: (0, 1000))
        patch.setattr(intake, "_MOST_SAMPLED", sample)
        patch.setattr(bound.Bound, "block_bytes", 1000 * block)
        patch.setattr(bound.Bound, "run_bytes", 100_000)
        yield


@contextmanager
def taken(matrix, targets, weights=None, groups=None, **options):
    options = Options(memory="8G", **options)
    check_options(options)
    targets = np.asarray(targets, float)
    with intake.taken_in_memory(raw(matrix), targets, options, weights, groups) as found:
        assert found.problem.whole and len(found.problem) < len(targets) / 2
        yield found


def streamed(matrix, targets, weights=None, **options):
    with taken(matrix, targets, weights, **options) as found:
        return train(found.problem, found.options).model

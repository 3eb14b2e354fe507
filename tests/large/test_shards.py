"""Blocks on a real Dask cluster."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from csvm import ClusteredSVC, CsvmError
from csvm.base.blocks.shards import Shards
from tests.cluster import started
from tests.support import blobs

pytestmark = pytest.mark.usefixtures("blocks")

X, Y = blobs(12_000)
LINEAR = {"liblinear": True, "bias": 1, "C": 0.1}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


def fit(address, **options):
    return ClusteredSVC(memory="8G", scheduler=address, **options).fit(X[:8000], Y[:8000])


@pytest.mark.parametrize(
    "options", [{}, LINEAR, {"kernel": "rbf", "clusters": 8}], ids=["default", "linear", "exact"]
)
def test_shards_do_as_well_as_one_machine(cluster, options):
    before = cluster.tasks_run()
    ours, its = (fit(at, **options).score(X[8000:], Y[8000:]) for at in (cluster.address, None))
    assert ours > its - 0.005
    assert cluster.tasks_run() > before


def test_the_answer_outlives_a_worker_and_does_not_depend_on_their_number(tmp_path, monkeypatch):
    each, rounds = Shards._each, []

    def dying(self, call):
        rounds.append(self.shards)
        if len(rounds) in (5, last):
            os.kill(cluster.workers.pop(), signal.SIGKILL)
        return each(self, call)

    with started(tmp_path, 2) as cluster:
        with_two, last = fit(cluster.address, **LINEAR).decision_function(X), None
        monkeypatch.setattr(Shards, "_each", dying)
        assert_array_equal(fit(cluster.address, **LINEAR).decision_function(X), with_two)
        assert len(cluster.workers) == 1 and np.min(rounds) > 2
        assert_array_equal(fit(cluster.address, **LINEAR).decision_function(X), with_two)
        last = len(rounds) + 3
        monkeypatch.setattr("csvm.base.scheduler.WORKER_SECONDS", 1)
        with pytest.raises(CsvmError, match="workers"):
            fit(cluster.address, **LINEAR)

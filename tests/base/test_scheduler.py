"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_array_equal

from csvm import ClusteredSVC, CsvmError, CsvmWarning
from csvm.base import scheduler
from csvm.base.errors import RowError
from csvm.base.parallel import distributed_map, using_cores
from csvm.base.progress import watched_by
from tests.base import remote_tasks
from tests.cluster import started
from tests.support import blobs, write_rows

DATA = np.arange(100_000.0)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


@pytest.mark.parametrize("options", [["-v", "3", "--predictions", "out"], ["-b", "1"]], ids=str)
def test_the_commands_results_equal_the_local_runs(cluster, csvm, tmp_path, options):
    write_rows(tmp_path / "rows", *blobs(1500, classes=5))
    local = csvm("train", *options, "rows", "out")
    expected, before = (tmp_path / "out").read_bytes(), cluster.tasks_run()
    remote = csvm("train", *options, "--scheduler", cluster.address, "rows", "out")
    assert (remote.stdout, remote.stderr) == (local.stdout, local.stderr)
    assert (tmp_path / "out").read_bytes() == expected
    assert cluster.tasks_run() > before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"liblinear": True, "svm_type": 2},
        {"kernel": "rbf", "probability": True},
        {"kernel": "rbf", "clusters": 3},
        {"kernel": "rbf", "C": 2, "tune": True, "folds": 2},
    ],
    ids=["classes", "primal", "pairs", "clusters", "trials"],
)
def test_an_estimators_results_equal_the_local_fits(cluster, options):
    X, y = blobs(1500, classes=6)
    before = cluster.tasks_run()
    local, remote = (
        ClusteredSVC(**options, jobs=1, scheduler=at).fit(X, y) for at in (None, cluster.address)
    )
    assert_array_equal(remote.decision_function(X), local.decision_function(X))
    assert cluster.tasks_run() > before


def test_work_reaches_both_workers_and_its_progress_is_shown(cluster):
    shares = []

    @contextmanager
    def watcher(label):
        yield shares.append

    with using_cores(1, cluster.address), watched_by(watcher):
        assert (
            set(distributed_map(remote_tasks.where, DATA, range(16), "Working")) == cluster.workers
        )
    assert shares == [1 / 16] * 16


def test_nested_work_stays_on_its_worker_with_one_blas_thread(cluster):
    with using_cores(1, cluster.address):
        for worker, nested, blas in distributed_map(remote_tasks.surroundings, DATA, range(2)):
            assert worker in cluster.workers and nested == [worker] * 2 and blas == {1}


def test_small_work_stays_at_home(cluster):
    with using_cores(1, cluster.address):
        assert distributed_map(remote_tasks.where, DATA[:10], range(2)) == [os.getpid()] * 2


def test_an_array_is_sent_once_however_many_calls_hold_it(cluster):
    def copies(dask_scheduler):
        tasks = dask_scheduler.tasks.values()
        return {task.key: len(task.who_has) for task in tasks if task.nbytes >= 800_000}

    with using_cores(1, cluster.address):
        distributed_map(remote_tasks.where, (DATA, "first"), range(2))
        held = cluster.ask_scheduler(copies)
        distributed_map(remote_tasks.where, ["second", DATA.copy()], range(2))
        assert cluster.ask_scheduler(copies) == held
    assert list(held.values()) == [2]


def test_warnings_and_the_earliest_refusal_come_back(cluster):
    with using_cores(1, cluster.address), pytest.warns(CsvmWarning) as caught:
        with pytest.raises(RowError) as refusal:
            distributed_map(remote_tasks.complain, DATA, range(5))
        distributed_map(remote_tasks.complain, DATA, range(2))  # The cluster is still usable.
    assert refusal.value.row == 2
    assert [str(one.message) for one in caught] == [f"item {n} is odd" for n in (0, 1, 2, 0, 1)]


def test_an_abandoned_task_stops(cluster, tmp_path):
    with using_cores(1, cluster.address), pytest.raises(RowError):
        distributed_map(remote_tasks.refuse_or_run_on, (DATA, tmp_path), range(2))
    deadline = time.monotonic() + 30
    while not (tmp_path / "stopped").exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_paused_workers_are_not_called_absent(cluster, monkeypatch):
    def pause_above(share, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = share

    monkeypatch.setattr(scheduler, "WORKER_SECONDS", 0.2)
    with Client(cluster.address, set_as_default=False) as client:
        client.run(pause_above, 1e-9)
        try:
            while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.running)):
                time.sleep(0.05)
            with using_cores(1, cluster.address), pytest.raises(CsvmError, match="are paused"):
                distributed_map(remote_tasks.where, DATA, range(2))
        finally:
            client.run(pause_above, 0.8)
            client.wait_for_workers(2, timeout=60)


def test_a_run_outlives_one_worker_and_reports_the_loss_of_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "WORKER_SECONDS", 0.2)
    with started(tmp_path, 2) as cluster, using_cores(1, cluster.address):
        sums = distributed_map(remote_tasks.kill_once, (DATA, tmp_path / "victim"), range(8))
        assert sums == [DATA[item::8].sum() for item in range(8)]
        assert int((tmp_path / "victim").read_text()) in cluster.workers
        with pytest.raises(CsvmError, match="lost its scheduler or its workers"):
            distributed_map(remote_tasks.kill, DATA, [None, None])
        with pytest.raises(CsvmError, match="has no workers"):
            distributed_map(remote_tasks.where, DATA, range(2))


def test_the_loss_of_the_scheduler_is_reported(tmp_path):
    with (
        started(tmp_path, 1) as cluster,
        pytest.raises(CsvmError, match="lost its scheduler"),
        using_cores(1, cluster.address),
    ):
        distributed_map(remote_tasks.kill, DATA, [cluster.scheduler] * 2)


def test_an_unreachable_scheduler_is_one_line_and_no_model(csvm, tmp_path):
    write_rows(tmp_path / "rows", *blobs(20))
    with socket.socket() as closed:  # Bound, so that the port is ours, but not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = csvm("train", "--scheduler", address, "rows", "model", status=1, timeout=30)
    [line] = done.stderr.splitlines()
    assert f"can't reach a Dask scheduler at {address}" in line
    assert not (tmp_path / "model").exists()


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    for kind in (CsvmError, ImportError):
        with pytest.raises(kind, match=r"pip install '\.\[dask\]'$"), using_cores(1, "unused"):
            pass

"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

from distributed import Client

from tests.conftest import ROOT


@dataclass
class Started:
    address: str
    scheduler: int
    workers: set[int]

    def ask_scheduler(self, question):
        with Client(self.address, set_as_default=False) as client:
            return client.run_on_scheduler(question)

    def tasks_run(self):
        return self.ask_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@contextmanager
def started(folder, workers):
    processes = []
    path = os.pathsep.join([str(ROOT), *filter(None, [os.getenv("PYTHONPATH")])])  # For the tasks.

    def start(program, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{program}", *local, *arguments],
            env={**os.environ, "OPENBLAS_NUM_THREADS": "2", "PYTHONPATH": path},
            cwd=folder,
            stderr=subprocess.DEVNULL,
        )
        processes.append(process)
        return process.pid

    try:
        card = folder / "scheduler.json"
        scheduler_pid = start("scheduler", "--port", "0", "--scheduler-file", card)
        options = ["--scheduler-file", card, "--nthreads", "1", "--no-nanny"]
        pids = {start("worker", *options, "--local-directory", folder) for _ in range(workers)}
        deadline = time.monotonic() + 60
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(card.read_text())["address"]
        if workers:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=60)
        yield Started(address, scheduler_pid, pids)
    finally:
        for process in processes:
            process.kill()
            process.wait()

"""Run a job once, and keep every run in a CSV file."""

import csv
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import fmean

from benchmarks.datasets import Dataset, rows_of
from benchmarks.jobs import PYTHON_PEERS, Job

DONE, STOPPED, FAILED = "done", "stopped", "failed"
_PRINTED_ACCURACY = re.compile(r"Accuracy = ([\d.]+)%")


@dataclass
class Run:
    data: str
    job: str
    status: str = DONE
    whole: float = 0.0  # Seconds of wall time. For a stopped run, when it was stopped.
    fit: float | None = None
    predict: float | None = None
    calls: float | None = None  # Both. In Python, these leave out starting up and reading.
    step: float | None = None  # What a probe timed.
    score: float | None = None  # Accuracy from 0 to 1, or R^2.
    peak_mb: float = 0.0


def read_runs(path: Path) -> list[Run]:
    if not path.exists():
        return []
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    return [Run(*row[:3], *(float(cell) if cell else None for cell in row[3:])) for row in rows]


def append_runs(path: Path, runs: list[Run]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if not file.tell():
            writer.writerow(field.name for field in fields(Run))
        for run in runs:
            cells = asdict(run).values()
            writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in cells)


def measure(job: Job, data: Dataset, limit: float) -> Run:
    run, times = Run(data.name, job.label), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train").symlink_to(data.train)
        (folder / "test").symlink_to(data.test)
        # So that the first job on a set does not pay for the disk.
        subprocess.run(["cat", data.train, data.test], stdout=subprocess.DEVNULL, check=True)
        for command in job.commands:
            status, seconds, peak_mb = _execute(command, folder, limit - run.whole)
            times.append(seconds)
            run.whole, run.peak_mb = sum(times), max(run.peak_mb, peak_mb)
            if status and run.whole >= limit:
                mark = folder / "fitting"  # estimate.py leaves it once it has read the rows.
                calls = None if job.tool in PYTHON_PEERS else limit
                if mark.exists():
                    calls = time.time() - mark.stat().st_mtime
                return Run(data.name, job.label, STOPPED, limit, calls=calls, peak_mb=run.peak_mb)
            if status:
                print(*(folder / "stderr").read_text(errors="replace").splitlines()[-1:])
                return Run(data.name, job.label, FAILED, run.whole)
        run.fit, run.predict = times[0], times[1] if len(times) > 1 else None
        with (folder / "stdout").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1000))
            printed = file.read().decode(errors="replace")
        if timed_itself := re.search(r"^\{.*\}$", printed, re.MULTILINE):
            vars(run).update(json.loads(timed_itself[0]))
        run.calls = run.fit + (run.predict or 0)
        if not job.scored:
            return run
        if (folder / "out").exists():
            run.score = _score(folder / "out", data)
        elif accuracies := _PRINTED_ACCURACY.findall(printed):
            run.score = float(accuracies[-1]) / 100
    return run


def _execute(command: tuple[str, ...], folder: Path, limit: float) -> tuple[int, float, float]:
    """The exit status, the seconds and the peak resident megabytes."""
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
            process_group=0,
        )  # fmt: skip

    def stop() -> None:  # The whole group: svm-easy starts programs of its own.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    timer = threading.Timer(limit, stop)
    timer.start()
    try:
        _, child.returncode, usage = os.wait4(child.pid, 0)
        return child.returncode, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6
    except KeyboardInterrupt:
        stop()
        raise
    finally:
        timer.cancel()


def _score(predictions: Path, data: Dataset) -> float:
    """Every tool is scored here, from the file that it wrote."""
    if data.table:
        rows = zip(rows_of(predictions), rows_of(data.test), strict=True)
        next(rows)
        return fmean(one.split(b",")[1] == other.rpartition(b",")[2] for one, other in rows)
    said, true = (
        [float(row.split(None, 1)[0]) for row in rows_of(path) if not row.startswith(b"label")]
        for path in (predictions, data.test)
    )
    pairs = zip(said, true, strict=True)
    if not data.regression:
        return sum(one == other for one, other in pairs) / len(true)
    mean = sum(true) / len(true)
    return 1 - sum((one - other) ** 2 for one, other in pairs) / sum((y - mean) ** 2 for y in true)

"""The full table: a row for each case and peer, as CSV."""

import csv
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.compare import Results, missed_goals, rival
from benchmarks.datasets import Dataset
from benchmarks.jobs import CORES, PYTHON_PEERS, python_for, versions
from benchmarks.measure import DONE, STOPPED, Run


@dataclass
class Row:
    case: str
    data: str
    source: str
    rows: float
    metric: str
    part: str
    job: str
    status: str
    score: float | None  # In points.
    seconds: float | None
    mb: float | None
    peer: str = ""
    peer_status: str = ""
    peer_score: float | None = None
    peer_seconds: float | None = None
    peer_mb: float | None = None
    rival: str = ""  # "yes" for the peer that the case is judged by.
    goal_missed: str = ""

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def over(self) -> bool:
        """The peer was stopped, so its time and the speed-up are lower bounds."""
        return self.peer_status == STOPPED

    @property
    def lead(self) -> float | None:
        return None if None in (self.score, self.peer_score) else self.score - self.peer_score


def _figures(run: Run, part: str) -> tuple:
    seconds = getattr(run, part) if run.status in (DONE, STOPPED) else None
    score = None if run.score is None else round(100 * run.score, 2)
    return run.job, run.status, score, seconds and float(f"{seconds:.3g}"), round(run.peak_mb)


def rows_for(cases: list[Case], results: Results, datasets: dict[str, Dataset]) -> list[Row]:
    rows = []
    for case in cases:
        if (ours := results.median(case.data, case.ours)) is None:
            continue
        data = datasets[case.data]
        metric = "100 R2" if data.regression else "accuracy"
        cells = case.topic, data.name, data.source, data.rows, metric, case.part
        cells += _figures(ours, case.part)
        peers = [run for job in case.peers if (run := results.median(case.data, job))]
        best = rival(case, ours, peers)
        missed = "; ".join(missed_goals(case, ours, best))
        for peer in peers:
            verdict = ("yes", missed) if peer is best else ()
            rows.append(Row(*cells, *_figures(peer, case.part), *verdict))
        if best is None:
            rows.append(Row(*cells, goal_missed=missed))
    return rows


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Row))
        writer.writerows(map(astuple, rows))


def read(path: Path) -> list[Row]:
    def value(field, cell):
        return cell if field.type is str else float(cell) if cell else None

    with path.open(newline="") as file:
        _, *lines = csv.reader(file)
    return [Row(*map(value, fields(Row), cells, strict=False)) for cells in lines]


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    tools = []
    for python in dict.fromkeys([sys.executable, *map(python_for, PYTHON_PEERS)]):
        found = versions(python)
        names = ["NumPy", *(name for name in PYTHON_PEERS if python_for(name) == python)]
        listed = (f"{name} {found[name.lower()]}" for name in names if name.lower() in found)
        tools.append(f"Python {found['python']} with {', '.join(listed)}")
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "-Wf", r"${Package} ${Version}\n", "libsvm-tools", "liblinear-tools"]
        tools += subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return (
        f"{processor[1] if processor else platform.processor()} ({platform.machine()}), "
        f"{CORES} cores, {memory:.0f} GiB. {'; '.join(tools)}."
    )

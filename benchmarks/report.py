"""The results as Markdown."""

import os
import platform
import re
import shutil
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.compare import (
    CLEARLY_LESS_ACCURATE,
    Comparison,
    Results,
    compare,
    less_accurate,
)
from benchmarks.datasets import Dataset
from benchmarks.jobs import CORES, INTELEX, MULTICORE
from benchmarks.measure import DONE, STOPPED, Run

LEGEND = f"""\
A time is a whole job, training and then prediction, unless a part is named. Figures are medians of
interleaved runs; a job that takes over a few seconds runs once. The score is test accuracy in
percent, or R². The speed-up is the peer's time over csvm's, so below 1 is a loss.

The peer shown is the fastest that is at most {100 * CLEARLY_LESS_ACCURATE:g} points less accurate.
† marks a peer that is further behind, shown because no peer tried was closer. "over" marks a run
that was stopped there: its score is unknown, and its memory is the peak until then.

Python peers read the files with scikit-learn's reader and save no model. Peak memory never reads
lower than the benchmark's own, about 20 MB."""


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"Python {platform.python_version()}"]
    for package in ("csvm", "numpy", "scipy", "scikit-learn", INTELEX, MULTICORE):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "-Wf", r"${Package} ${Version}\n", "libsvm-tools", "liblinear-tools"]
        versions += subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    core_type = os.environ.get("OPENBLAS_CORETYPE")
    return (
        f"{processor[1] if processor else platform.processor()} ({platform.machine()}), "
        f"{CORES} cores, {memory:.0f} GiB. {', '.join(versions)}. "
        f"OPENBLAS_CORETYPE was {core_type or 'unset'}."
    )


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def figures(run: Run, data: Dataset, part: str = "whole") -> list[str]:
    """The score, the time and the peak memory."""
    if run.status == STOPPED:
        return ["", f"over {run.whole:.0f} s" + " in all" * (part != "whole"), f"{run.peak_mb:.0f}"]
    if run.status != DONE:
        return ["", run.status, ""]
    score = ""
    if run.score is not None and "-s 2 -n" not in run.job:  # One-class has no labels to match.
        score = f"{run.score:.3f}" if data.regression else f"{100 * run.score:.2f}"
    return [score, duration(getattr(run, part)), f"{run.peak_mb:.0f}"]


def _table(header: str, rows: list[list[str]]) -> str:
    names = header.split(",")
    numeric = ("score", "time", "MB", "speed-up", "fit", "predict", "step", "runs")
    rule = ["---:" if name in numeric else "---" for name in names]
    return "\n".join(f"| {' | '.join(row)} |" for row in [names, rule, *rows])


def _row(one: Comparison, data: Dataset, start_up: float) -> list[str]:
    case, peer = one.case, one.peer
    topic = case.topic + (f", {case.part}" if case.part in ("fit", "predict") else "")
    if case.topic == "reading" and one.ours.step:
        topic += f", {data.size / one.ours.step / 1e6:.0f} MB/s"
    cells = [topic, case.data, f"`{case.ours.label}`", *figures(one.ours, data, case.part)]
    if peer is None:
        cells += [""] * 4
    else:
        mark = " †" * less_accurate(peer, one.ours)
        cells += [f"`{peer.job}`{mark}", *figures(peer, data, case.part)]
    speedup = (
        "" if one.speedup is None else "over " * (peer.status == STOPPED) + f"{one.speedup:.2f}"
    )
    return [*cells, speedup, ", ".join(one.misses(start_up))]


def markdown(cases: list[Case], results: Results, datasets: dict[str, Dataset], setup: str) -> str:
    compared = [one for case in cases if (one := compare(case, results))]
    compared.sort(key=lambda one: one.speedup or float("inf"))
    sections: dict[str, list[list[str]]] = {"Against peers": [], "Against csvm or a baseline": []}
    start_up = results.start_up()
    for one in compared:
        inward = all(job.ours or job.tool in ("Python", "NumPy") for job in one.case.peers)
        list(sections.values())[inward].append(_row(one, datasets[one.case.data], start_up))
    parts = [setup, LEGEND]
    header = "case,data,job,score,time,MB,peer,score,time,MB,speed-up,goal missed"
    for title, rows in sections.items():
        parts += [f"## {title}", _table(header, rows)] if rows else []
    return "\n\n".join(parts) + "\n"


def every_job(results: Results, datasets: dict[str, Dataset]) -> str:
    """Also the peers that were not the best, and so are not in the comparisons."""
    rows = []
    for (name, job), runs in sorted(results.runs.items()):
        if runs and name in datasets:
            run = results.median(name, job)
            times = [duration(run.fit), duration(run.predict), str(len(runs))]
            if run.step is None:
                rows.append([name, f"`{job}`", *figures(run, datasets[name]), *times])
    return _table("data,job,score,time,MB,fit,predict,runs", rows) + "\n"

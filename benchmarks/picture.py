"""Accuracy against the time of a whole job, a panel for each of a few data sets."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from benchmarks.cases import Case
from benchmarks.compare import Results
from benchmarks.jobs import INTELEX, Job
from benchmarks.measure import DONE

PREFERRED = ("letter", "ijcnn1", "w8a", "connect-4")
STYLES = {
    "csvm, no options": ("#0b5cad", "o", 110),
    "csvm, exact RBF": ("#5aa9e6", "D", 55),
    "LIBLINEAR, no options": ("#777777", "v", 60),
    "LIBSVM, no options": ("#e9a23b", "^", 60),
    "LIBSVM, RBF": ("#c8501e", "s", 55),
    f"{INTELEX}, RBF": ("#3f8f4f", "P", 70),
}


def _series(job: Job) -> str:
    return (
        f"{job.tool}, {'exact RBF' if job.ours else 'RBF'}"
        if job.setting
        else f"{job.tool}, no options"
    )


def draw(cases: list[Case], results: Results, path: Path) -> None:
    points: dict[str, dict] = {}
    for case in cases:
        if case.topic == "default" or (case.topic == "exact" and case.speedup):
            for job in (case.ours, *case.peers):
                run = results.median(case.data, job.label)
                if run and run.status == DONE and "-s" not in case.ours.setting:
                    points.setdefault(case.data, {})[_series(job)] = run
    names = sorted(points, key=lambda name: (*PREFERRED, name).index(name))[: len(PREFERRED)]
    if not names:
        return
    figure = Figure(figsize=(max(2.7 * len(names), 7), 3.3), layout="constrained")
    legend = {}
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for series, run in points[name].items():
            colour, marker, size = STYLES[series]
            legend[series] = axes.scatter(run.whole, 100 * run.score, size, colour, marker=marker)
        axes.set(title=name, xscale="log", xlabel="seconds to train and predict")
        axes.margins(0.15)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    figure.axes[0].set_ylabel("test accuracy, %")
    shown = [series for series in STYLES if series in legend]
    handles = [legend[series] for series in shown]
    figure.legend(handles, shown, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)

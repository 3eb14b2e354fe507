"""Accuracy against time, with a panel for each of some of the README's data sets."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from benchmarks.jobs import INTELEX
from benchmarks.publish.sheet import Row
from benchmarks.publish.tables import PEERS, headline_sets, tool

STYLES = {
    "csvm": ("#0b5cad", "o", 110),
    "LIBLINEAR": ("#777777", "v", 60),
    INTELEX: ("#c8501e", "s", 55),
    "LightGBM": ("#3f8f4f", "P", 70),
    "CatBoost": ("#e9a23b", "D", 50),
}
PANELS = 4  # In each row.


def draw(rows: list[Row], path: Path) -> None:
    figure, legend = Figure(figsize=(2.7 * PANELS, 5.6), layout="constrained"), {}
    titles = "Data that was used to develop csvm", "Data that was not"
    for strip, title, sets in zip(figure.subfigures(2), titles, headline_sets(rows), strict=True):
        strip.suptitle(title, fontweight="bold")
        for place, group in enumerate(sets[:PANELS], 1):
            axes, first = strip.add_subplot(1, min(len(sets), PANELS), place), group[0]
            points = {
                tool(row.peer): (row.peer_seconds, row.peer_score) for row in group if row.peer
            }
            for name, (seconds, score) in (points | {"csvm": (first.seconds, first.score)}).items():
                if score is not None and score > 0:
                    colour, marker, size = STYLES[name]
                    legend[name] = axes.scatter(seconds, score, size, colour, marker=marker)
            unit = "accuracy, %" if first.metric == "accuracy" else "100 R²"
            axes.set(
                title=first.data, xscale="log", xlabel="seconds to fit and predict", ylabel=unit
            )
            axes.margins(0.15)
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
            axes.set_axisbelow(True)
    shown = [name for name in STYLES if name in legend]
    labels = [PEERS.get(name, name) for name in shown]
    figure.legend(
        map(legend.get, shown), labels, loc="outside lower center", ncols=5, frameon=False
    )
    figure.savefig(path, dpi=120)

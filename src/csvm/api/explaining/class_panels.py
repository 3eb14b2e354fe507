"""A classifier's panels of the report page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from csvm.model.metrics import ClassTally
from csvm.model.model import Model

COLOUR = "#2a6fb0"
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1}
_MOST_CURVES, _MOST_POINTS, _WIDEST_MATRIX, _MOST_BARS = 6, 2000, 12, 12
_BINS, _LONGEST_NAME = 10, 28


def plain(name: str) -> str:
    """A user's text, short enough for a label, and not taken for mathematics."""
    name = "".join(char if char.isprintable() else "?" for char in name)
    short = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
    return short.replace("$", r"\$")


def _unit_square(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set(title=title, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _instead(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])


def draw_curves(roc: Axes, precision: Axes, tally: ClassTally, words: dict[float, str]) -> None:
    """Of many classes, those that are hardest to find. A dot marks what the model now predicts."""
    curves = sorted(tally.curves(), key=lambda pair: pair[1].score("average-precision"))
    sought = f"“{words[curves[0][0]]}”" if len(curves) == 1 else "the class"
    which = f", {_MOST_CURVES} hardest classes" if len(curves) > _MOST_CURVES else ""
    found = f"Share of {sought} found"
    _unit_square(roc, f"ROC curve{which}", "Share of other rows wrongly flagged", found)
    _unit_square(
        precision, f"Precision and recall{which}", found, "Share of flagged rows that are right"
    )
    if not curves:
        for axes in (roc, precision):
            _instead(axes, "It needs rows of two classes.")
        return
    classes = tally.per_class()
    for number, (label, curve) in enumerate(curves[:_MOST_CURVES]):
        colour, now = f"C{number}" if number else COLOUR, classes[label]
        some = np.linspace(
            0, len(curve.scores) - 1, min(len(curve.scores), _MOST_POINTS), dtype=int
        )
        name = f"“{words[label]}”: " if len(curves) > 1 else ""
        recall, precisions = np.r_[0, curve.recall[some]], curve.precision[np.r_[0, some]]
        alarms = np.r_[0, curve.false_positive_rate[some]]
        roc.plot(alarms, recall, color=colour, label=f"{name}area {curve.score('auc'):.3f}")
        average = f"{name}average {curve.score('average-precision'):.3f}"
        precision.step(recall, precisions, color=colour, label=average)
        wrong = sum(
            count for (truth, value), count in tally.confusion.items() if truth != value == label
        )
        if wrong or now["recall"]:  # Otherwise nothing is flagged, and there is no precision.
            precision.plot(now["recall"], now["precision"], "o", color=colour)
        roc.plot(wrong / (tally.count - now["rows"]), now["recall"], "o", color=colour)
    roc.plot([0, 1], [0, 1], label="guessing", **GUIDE)
    if len(curves) == 1:
        precision.axhline(now["rows"] / tally.count, label="guessing", **GUIDE)
    for axes in (roc, precision):
        axes.plot([], [], "o", color="0.3", label="as it now predicts")
        axes.legend(loc="lower right" if axes is roc else "best", fontsize=9, edgecolor="none")


def draw_calibration(
    axes: Axes, model: Model, truth: np.ndarray, chances: np.ndarray | None, words: dict[float, str]
) -> None:
    """Of two classes, the larger label's probability. Of more, the likeliest class's."""
    two = len(model.labels) == 2
    event = f"“{words[model.labels[model.positive]]}”" if two else "the likeliest class"
    _unit_square(
        axes,
        "Can the probabilities be trusted?",
        f"Probability given to {event}",
        "How often it was so",
    )
    if chances is None:
        _instead(axes, "This model gives no probabilities.")
        return
    named = np.full(len(truth), model.positive) if two else chances.argmax(axis=1)
    given, right = chances[np.arange(len(truth)), named], truth == model.labels[named]
    bins = np.minimum(given * _BINS, _BINS - 1).astype(int)
    counts = np.bincount(bins)
    said, seen = (np.bincount(bins, one)[counts > 0] / counts[counts > 0] for one in (given, right))
    # Wilson's interval, which a bin of few rows needs.
    rows = counts[counts > 0]
    middle, half = (
        (rows * seen + 2) / (rows + 4),
        2 * np.sqrt(rows * seen * (1 - seen) + 1) / (rows + 4),
    )
    axes.vlines(said, middle - half, middle + half, color=COLOUR, alpha=0.4)
    axes.plot(said, seen, "o-", color=COLOUR, label="seen, with its 95% range")
    axes.plot([0, 1], [0, 1], label="perfect", **GUIDE)
    axes.legend(loc="upper left", fontsize=9, edgecolor="none")


def draw_confusion(axes: Axes, tally: ClassTally, words: dict[float, str]) -> None:
    labels = list(tally.per_class())
    if len(labels) > _WIDEST_MATRIX:
        worst = tally.confusions()[:_MOST_BARS]
        draw_bars(axes, [(f"{words[one]} taken for {words[other]}", n) for one, other, n in worst])
        axes.set(title="The commonest mistakes", xlabel="Rows")
        axes.locator_params(axis="x", integer=True)
        return
    counts, names = np.array(tally.matrix(labels)), [words[label] for label in labels]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        share = shares[row, column]
        text = f"{count:,}\n{share:.0%} of the class" if len(labels) < 4 else f"{count:,}"
        colour = "white" if share > 0.6 else "black" if count else "0.7"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    tilted = max(map(len, names)) * len(names) > 50
    axes.set_xticks(
        range(len(names)), names, rotation=30 * tilted, ha="right" if tilted else "center"
    )
    axes.set_yticks(range(len(names)), names)
    axes.set(title="What was taken for what", xlabel="Predicted", ylabel="Actual")


def draw_bars(axes: Axes, bars: list[tuple[str, Any]]) -> None:
    """From the top down."""
    axes.barh(range(len(bars)), [size for _, size in bars], color=COLOUR)
    axes.set_yticks(range(len(bars)), [name for name, _ in bars])
    axes.invert_yaxis()

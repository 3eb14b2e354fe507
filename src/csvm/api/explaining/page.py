"""One page on how well a model does, for someone who did not train it."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from csvm.api.explaining import class_panels
from csvm.api.explaining.class_panels import COLOUR, GUIDE, plain
from csvm.base.errors import CsvmError, rows_numbered
from csvm.learn.options import spell
from csvm.learn.selection.importance import Importances, importances
from csvm.learn.selection.space import rounded
from csvm.model.metrics import ClassTally, Coverage, RegressionTally
from csvm.model.model import ONE_CLASS, REGRESS, Model
from csvm.rows import Rows

_MOST_SCORES, _MOST_DOTS, _MOST_BARS = 20_000_000, 4000, 12
_LEVEL = 0.9
_SCORE_WORDS = {"auc": "area under the ROC curve", "r2": "R²"}


def report_page(
    model: Model,
    rows: Rows,
    truth: np.ndarray,
    columns: dict[str, range],
    class_names: Mapping[float, Any],
    title: str | None = None,
    drawn_from: int = 0,
) -> Figure:
    """Rows whose `truth` is NaN are left out, and so are some if their scores would not fit.

    `drawn_from` is how many rows there are, if `rows` is a sample.
    """
    known = np.flatnonzero(~np.isnan(truth))
    if not len(known):
        raise CsvmError("a report needs rows with labels.")
    chosen = np.random.default_rng(0).permutation(known)[: _MOST_SCORES // (model.outputs + 1) + 1]
    found = None if model.machine.last_kernel_column else importances(model, rows, truth, columns)
    sampled = f"\nThe rows were drawn at random from {drawn_from:,}." * (drawn_from > len(rows))
    rows, truth = rows[chosen], truth[chosen]
    target = model.encoding.label if model.encoding else ""
    figure = Figure((12, 8.4), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.12, w_pad=0.12)  # type: ignore[union-attr, call-arg]
    with rows_numbered(chosen):
        if model.task == REGRESS:
            *panels, last = figure.subplots(2, 2).flat
            facts = _regression(panels, model, rows, truth, plain(target) or "value")
        else:
            *panels, last = figure.subplot_mosaic("aabbcc;dddeee").values()
            facts = _classification(panels, model, rows, truth, class_names)
    if found:
        _draw_importances(last, found)
    else:
        last.set_axis_off()
    heading = textwrap.fill(title or f"How well the model predicts {plain(target)}", 110)
    heading = heading.replace("$", r"\$") if title else heading
    figure.suptitle(f"{heading}\n{facts}{sampled}", fontsize=13, linespacing=1.6)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _classification(
    panels: list[Axes], model: Model, rows: Rows, truth: np.ndarray, names: Mapping[float, Any]
) -> str:
    names = {1.0: "normal", -1.0: "outlier"} if model.task == ONE_CLASS else names
    labels = np.union1d(truth, model.labels).tolist()
    words = {label: plain(spell(names.get(label, label))) for label in labels}
    scores, tally = model.scores(rows), ClassTally(model.labels)
    by_class = model.class_scores(scores) if model.outputs else np.ones((len(rows), 1))
    tally.add(truth, model.decide(scores), by_class)
    class_panels.draw_curves(panels[0], panels[1], tally, words)
    chances = model.probabilities(scores) if model.has_probabilities else None
    class_panels.draw_calibration(panels[2], model, truth, chances, words)
    class_panels.draw_confusion(panels[3], tally, words)
    commonest = np.unique(truth, return_counts=True)[1].max() / len(truth)
    facts = (
        f"It is right on {tally.score('accuracy'):.1%} of {len(truth):,} rows. "
        f"Always naming the commonest class would be right on {commonest:.1%}."
    )
    sought = model.labels[model.positive]
    if len(model.labels) == 2 and (one := tally.per_class().get(sought)):
        facts += f"\nIt finds {one['recall']:.0%} of “{words[sought]}”, "
        facts += f"and is right about {one['precision']:.0%} of the rows that it calls so."
    return facts


def _regression(
    panels: list[Axes], model: Model, rows: Rows, truth: np.ndarray, target: str
) -> str:
    against, residuals, spread = panels
    predicted, tally = model.predict(rows), RegressionTally()
    tally.add(truth, predicted)
    errors, some = truth - predicted, slice(_MOST_DOTS)
    dots: dict[str, Any] = {"s": 9, "c": COLOUR, "alpha": 0.35, "lw": 0, "rasterized": True}
    against.scatter(predicted[some], truth[some], **dots)
    against.axline((truth[0], truth[0]), slope=1, label="a perfect prediction", **GUIDE)
    against.set(
        title="Actual against predicted", xlabel=f"Predicted {target}", ylabel=f"Actual {target}"
    )
    against.legend(loc="lower right", frameon=False)
    residuals.scatter(predicted[some], errors[some], **dots)
    residuals.axhline(0, **GUIDE)
    residuals.set(
        title="Errors by prediction", xlabel=f"Predicted {target}", ylabel="Actual minus predicted"
    )
    low, high = np.quantile(errors, [0.005, 0.995], method="nearest")
    spread.hist(errors, 40, range=(low, high) if low < high else None, color=COLOUR)
    spread.axvline(0, **GUIDE)
    spread.set(
        title="Sizes of the errors (the middle 99%)", xlabel="Actual minus predicted", ylabel="Rows"
    )
    for axes in panels:
        axes.locator_params(nbins=6)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    facts = (
        f"On {len(truth):,} rows it is off by {rounded(tally.score('mae')):,.10g} on average, "
        f"and explains {tally.score('r2'):.1%} of the variance."
    )
    if model.intervals and model.intervals.highest_level >= _LEVEL:
        coverage = Coverage()
        coverage.add(truth, model.intervals.around(rows, predicted, _LEVEL))
        facts += f" Its {_LEVEL:.0%} intervals hold {coverage.share:.1%}."
    return facts


def _draw_importances(axes: Axes, found: Importances) -> None:
    class_panels.draw_bars(
        axes, [(plain(name), cost) for name, cost in found.costs.items()][:_MOST_BARS]
    )
    words = _SCORE_WORDS.get(found.metric, found.metric)
    axes.set(title="What the model relies on", xlabel=f"Fall in {words} when shuffled")
    if found.metric == "accuracy":
        axes.xaxis.set_major_formatter(PercentFormatter(1))

"""The picture of a model: decision regions, rows and cluster centres."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from csvm.base.errors import rows_numbered
from csvm.cli import contents
from csvm.cli.plotting.views import View, affordable_rows, view_of
from csvm.files.data import Table
from csvm.learn.options import spell
from csvm.model.model import ONE_CLASS, REGRESS, Model

MOST_ROWS_USED, MOST_ROWS_DRAWN = 20_000, 4000
_MOST_IN_LEGEND = 30
_TINT = 0.25


def draw_model(
    model: Model,
    table: Table,
    title: str | None = None,
    class_names: dict[float, str] | None = None,
    drawn_from: int = 0,
) -> Figure:
    """A row without a label is drawn as it is predicted. `drawn_from` counts a sample's file."""
    # In random order, so that no class is painted over the others.
    chosen = np.random.default_rng(0).permutation(len(table))
    chosen = chosen[: min(MOST_ROWS_USED, affordable_rows(table.rows))]
    rows, truth = table.rows[chosen], table.labels[chosen]
    with table.naming_lines(), rows_numbered(chosen):
        predicted = model.predict(rows)
        owners = contents.nearest_clusters(model, rows)
    view = view_of(model, rows, predicted)
    truth = np.where(np.isnan(truth) | (model.task == ONE_CLASS), predicted, truth)

    figure = Figure((6.4, 5), layout="constrained")
    axes = figure.add_subplot()
    points = view.points
    if len(view.ticks) == 1:
        points = np.column_stack([points, truth])
        _draw_curve(axes, view, points)
    elif model.task == REGRESS:
        _draw_values(axes, view, truth)
    else:
        _draw_classes(axes, view, truth, model, class_names or contents.class_names(model))
    if owners is not None:
        _draw_centres(axes, cluster_means(points, owners))

    drawn, total = min(len(table), MOST_ROWS_DRAWN), max(len(table), drawn_from)
    sampled = f"{drawn} of {total} rows." if drawn < total else ""
    if note := f"{view.note} {sampled}".strip():
        axes.set_title(note, fontsize="x-small")
    heading = textwrap.fill(title or model.origin.options, 72, break_on_hyphens=False)
    figure.suptitle(heading, fontsize=11, parse_math=False)
    axes.set_xlabel(view.names[0], parse_math=False)
    axes.set_ylabel([*view.names, "label"][1], parse_math=False)
    if entries := len(axes.get_legend_handles_labels()[0]):
        legend = figure.legend(loc="outside lower center", ncols=min(entries, 9), frameon=False,
                               fontsize="small", columnspacing=1, handletextpad=0.2)  # fmt: skip
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def cluster_means(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A model's own centres lie in its clustering space, so each is drawn at its rows' mean."""
    _, owners, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(owners, values) / sizes for values in points.T])


def _draw_centres(axes: Axes, centres: np.ndarray) -> None:
    across, up = centres.T
    size = np.clip(2000 / len(centres), 14, 70)
    rim = {"edgecolors": "white", "linewidths": size / 100}
    axes.scatter(across, up, size, "black", marker="X", label="cluster centres", **rim)


def _draw_rows(axes: Axes, points: np.ndarray, **style: Any) -> None:
    across, up = points[:MOST_ROWS_DRAWN].T
    size = np.clip(12_000 / len(points), 5, 30)
    axes.scatter(across, up, size, linewidths=size / 50, edgecolors="white", **style)


def _draw_image(axes: Axes, view: View, colours: np.ndarray) -> None:
    across, up = view.ticks
    extent = (across[0], across[-1], up[0], up[-1])
    axes.imshow(colours, origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def _draw_curve(axes: Axes, view: View, points: np.ndarray) -> None:
    _draw_rows(axes, points, label="rows")
    axes.plot(view.ticks[0], view.predicted, color="C1", label="prediction")


def _draw_values(axes: Axes, view: View, truth: np.ndarray) -> None:
    scale, colours = Normalize(truth.min(), truth.max()), colormaps["viridis"]
    _draw_image(axes, view, colours(scale(view.predicted), alpha=0.7))
    _draw_rows(axes, view.points, c=truth[:MOST_ROWS_DRAWN], norm=scale, cmap=colours)
    axes.figure.colorbar(axes.collections[-1], label="target (rows) and prediction (shade)")


def _draw_classes(
    axes: Axes, view: View, truth: np.ndarray, model: Model, names: dict[float, str]
) -> None:
    labels = np.union1d(model.labels, truth)
    if len(labels) <= 10:
        palette = colormaps["tab10"](np.arange(len(labels)))
    else:
        palette = colormaps["turbo"](np.linspace(0.03, 0.97, len(labels)))
    regions = labels.searchsorted(view.predicted)
    _draw_image(axes, view, 1 - _TINT * (1 - palette[regions, :3]))
    if len(labels) <= 10 and not view.note:
        for region in np.unique(regions)[1:]:
            axes.contour(*view.ticks, regions == region, [0.5], colors="0.25", linewidths=0.8)
    _draw_rows(axes, view.points, c=palette[labels.searchsorted(truth[:MOST_ROWS_DRAWN])])
    if len(labels) <= _MOST_IN_LEGEND:
        names = {1: "normal", -1: "outlier"} if model.task == ONE_CLASS else names
        for label, colour in zip(labels.tolist(), palette, strict=True):
            name = names.get(label, spell(label))
            axes.scatter([], [], 25, color=colour, label=name)

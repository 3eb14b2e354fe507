"""Where rows lie in a picture, and what a model predicts around them."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.spatial import KDTree

from csvm.api.explaining.columns import commonest, feature_names
from csvm.base.errors import CsvmError, RowError
from csvm.features.clustering.space import Space
from csvm.features.columns import Columns
from csvm.model.model import REGRESS, Model
from csvm.rows import DenseRows, Rows, SparseRows

GRID = 400
_MARGIN = 0.06
_NEIGHBOURS = 15
_WIDEST_DENSE, _MOST_DENSE_VALUES = 1000, 4_000_000


@dataclass(eq=False)
class View:
    points: np.ndarray  # (rows, axes); there is one axis only if there is one feature
    names: list[str]  # of the axes
    ticks: list[np.ndarray]  # the grid's positions along each axis
    predicted: np.ndarray  # on the grid: (y, x), or (x,)
    note: str = ""


def affordable_rows(rows: SparseRows) -> int:
    """How many of them may be projected, which can make them dense."""
    width = len(Columns.fit(rows))
    return _MOST_DENSE_VALUES // width if 0 < width <= _WIDEST_DENSE else len(rows)


def view_of(model: Model, rows: SparseRows, predicted: np.ndarray) -> View:
    """`predicted` is what the model says of `rows`."""
    columns = commonest(rows)
    if not len(columns):
        raise CsvmError("every value in the data is 0, so there is nothing to draw.")
    if len(columns) > 2:
        return _projected(model, columns.apply(rows), predicted)
    points = columns.to_array(rows, np.float64)
    ticks = [_ticks(values, GRID) for values in points.T]
    mesh = np.meshgrid(*ticks)
    grid = DenseRows(np.column_stack([axis.ravel() for axis in mesh])).to_sparse()
    try:
        around = model.predict(
            SparseRows(grid.starts, columns.used[grid.indices], grid.values, rows.width)
        )
    except RowError as error:
        raise CsvmError(f"the model refuses a point between the rows: {error.cause}") from None
    known = feature_names(model)
    names = [known.get(index, f"feature {index}") for index in columns.used.tolist()]
    return View(points, names, ticks, around.reshape(mesh[0].shape))


def _ticks(values: np.ndarray, count: int) -> np.ndarray:
    low, high = float(values.min()), float(values.max())
    if max(-low, high) > 1e300:
        raise CsvmError("the data has values too large to draw. Scale it with csvm-scale.")
    margin = _MARGIN * (high - low or abs(high) or 1)
    # Some kernels take no negative values, so an axis that has none stops at 0.
    return np.linspace(max(low - margin, 0) if low >= 0 else low - margin, high + margin, count)


def _projected(model: Model, rows: Rows, predicted: np.ndarray) -> View:
    """Most rows lie far off any plane, so regions follow the rows' predictions, not the plane's."""
    rows = rows.to_sparse().with_values(rows.values / abs(rows.values).max())
    if rows.width <= _WIDEST_DENSE:
        values = rows.to_array(np.float64)
        extents = np.ptp(values, axis=0)
        values -= values.mean(axis=0)
        values /= np.where(extents > 0, extents, 1)
        rows = DenseRows(values)
    else:  # Text, whose features share a unit, and whose first component would be its length.
        rows = rows.scaled(1 / np.sqrt(rows.squared_norms() + np.finfo(float).tiny))
    points = Space.fit(rows, np.random.default_rng(0), components=2).points(rows)
    points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
    ticks = [_ticks(values, GRID // 2) for values in points.T]
    ranks = range(1, min(_NEIGHBOURS, len(points) // 20 + 1) + 1)
    nearby = predicted[KDTree(points).query(np.dstack(np.meshgrid(*ticks)), ranks)[1]]
    if model.task == REGRESS:
        around, summary = nearby.mean(axis=2), "mean"
    else:
        votes = (nearby[..., None] == nearby[..., None, :]).sum(axis=3)
        around = np.take_along_axis(nearby, votes.argmax(axis=2)[..., None], axis=2)[..., 0]
        summary = "commonest"
    note = f"Projected from {rows.width} features. Shade: the nearest rows' {summary} prediction."
    return View(points, ["principal component 1", "principal component 2"], ticks, around, note)

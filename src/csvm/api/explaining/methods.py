"""The estimators' counterparts of --report, --importance and csvm-info's weights."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
lazy from matplotlib.figure import Figure

from csvm.api import inputs
from csvm.api.explaining.columns import columns_of, feature_names
from csvm.api.parameters import naming_parameters
from csvm.base.errors import CsvmError
from csvm.base.extras import require_extra
from csvm.model.metrics import OF_PROBABILITIES, OF_RANKS, check_score
from csvm.model.model import REGRESS, Model
from csvm.rows import Rows
lazy from csvm.api.explaining.coefficients import largest_weights
lazy from csvm.api.explaining.page import report_page
lazy from csvm.learn.selection.importance import importances
lazy from csvm.learn.selection.scoring import Predictor
lazy from csvm.model.report import summary


class Explaining:
    """A part of `Estimator`. A column goes by its name in a data frame, or else by its position."""

    _first: int

    if TYPE_CHECKING:

        def _fitted(self) -> Model: ...
        def _new_rows(self, X: Any) -> Rows: ...
        def _cores(self) -> AbstractContextManager[None]: ...

    def _truth(self, y: Any, count: int) -> tuple[np.ndarray, dict[float, Any]]:
        """The targets as the model numbers them, and the class that each number stands for."""
        return inputs.as_numbers(inputs.as_vector(y, count), count, "y"), {}

    def _labelled(self, X: Any, y: Any) -> tuple[Rows, np.ndarray, dict[float, Any]]:
        if not len(rows := self._new_rows(X)):
            raise CsvmError("a score needs at least one row.")
        return rows, *self._truth(y, len(rows))

    def _columns(self, rows: Rows) -> dict[Any, range]:
        model = self._fitted()
        if feature_names(model):
            return columns_of(model, rows)
        return {one.start - self._first: one for one in columns_of(model, rows).values()}

    def report(self, X: Any, y: Any, metrics: Sequence[str] | str = ()) -> dict[str, Any]:
        """What csvm-predict --json --report prints, with `metrics` for its --score."""
        model, (rows, truth, names) = self._fitted(), self._labelled(X, y)
        metrics = (metrics,) if isinstance(metrics, str) else tuple(metrics)
        with naming_parameters(), self._cores():
            for metric in metrics:
                check_score(metric, model.task == REGRESS)
            needs = (bool(kind.intersection(metrics)) for kind in (OF_RANKS, OF_PROBABILITIES))
            predicted = Predictor(model.labels, *needs)(model, rows)
            if predicted.probabilities is not None:  # Which would name the likeliest class.
                predicted.values = model.predict(rows)
            return summary(predicted.tally(truth, model), metrics, True, names)

    def importances(self, X: Any, y: Any = None, metric: str | None = None) -> dict[Any, float]:
        """What the score loses when each column is shuffled, the largest loss first."""
        model = self._fitted()
        rows, truth = (self._new_rows(X), None) if y is None else self._labelled(X, y)[:2]
        with naming_parameters(), self._cores():
            return importances(model, rows, truth, self._columns(rows), metric).costs

    def largest_weights(self, count: int | None = 10) -> list[tuple[Any, tuple, float]]:
        """A linear model's, as csvm-info lists them: the feature, its classes, and the weight."""
        model = self._fitted()
        try:
            weights = largest_weights(model, count)
        except AttributeError:
            raise CsvmError("the model is not linear in its features. Use importances.") from None
        features, classes = feature_names(model), self._class_names()
        return [
            (features.get(index, index - self._first), tuple(map(classes.get, labels)), value)
            for index, labels, value in weights
        ]

    def _class_names(self) -> dict[float, Any]:
        return {}

    def plot_report(self, X: Any, y: Any, title: str | None = None) -> Figure:
        """The page of csvm-plot --report, as a matplotlib figure."""
        require_extra("plot", "matplotlib", "plot_report")
        model, (rows, truth, names) = self._fitted(), self._labelled(X, y)
        columns = {
            f"column {name}" if isinstance(name, int) else name: features
            for name, features in self._columns(rows).items()
        }
        with self._cores():
            return report_page(model, rows, truth, columns, names, title)

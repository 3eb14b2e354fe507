"""Writing predictions: in svm-predict's format, or for a table, as CSV.

To write more about each row, add its columns in `PlainAnswers.write` and `TableAnswers._columns`.
"""

from itertools import combinations
from typing import BinaryIO

import numpy as np

from csvm.base.errors import CsvmError
from csvm.files.output import prediction_lines, probability_header
from csvm.files.streams import table_suffix
from csvm.learn.options import spell
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS
from csvm.model.predictions import Predictions
lazy from csvm.tables.writing import Column, header_line, lines


class PlainAnswers:
    """A line of numbers for each row."""

    def __init__(self, stream: BinaryIO, task: str, labels: np.ndarray) -> None:
        self.stream, self.task, self.labels = stream, task, labels
        self._started = False

    def write(self, predicted: Predictions, ids: list[str] | None = None) -> None:
        """Whatever `predicted` holds is written."""
        if not self._started and predicted.probabilities is not None:
            self.stream.write(probability_header(self.task, self.labels))
        self._started = True
        extras = predicted.probabilities, predicted.scores
        self.stream.write(
            prediction_lines(predicted.values, *extras, intervals=predicted.intervals)
        )


class TableAnswers(PlainAnswers):
    """Named columns, with the user's own ids and labels."""

    def __init__(
        self,
        stream: BinaryIO,
        task: str,
        labels: np.ndarray,
        names: dict[float, str],
        id_name: str,
        separator: str,
        pairwise: bool = False,
    ) -> None:
        super().__init__(stream, task, labels)
        self.id_name, self.separator, self.pairwise = id_name, separator, pairwise
        self._named = bool(names) and task == CLASSIFY
        names = {1.0: "normal", -1.0: "outlier"} if task == ONE_CLASS else names
        self._names = {label: names.get(label, spell(label)) for label in labels.tolist()}
        self._order = np.argsort(labels).tolist() if task == CLASSIFY else [0, 1]

    def write(self, predicted: Predictions, ids: list[str] | None = None) -> None:
        columns = self._columns(predicted, ids)
        header = b"" if self._started else header_line(columns, self.separator)
        self._started = True
        self.stream.write(header + lines(columns, self.separator))

    def _columns(self, predicted: Predictions, ids: list[str] | None) -> list[Column]:
        columns = [] if ids is None else [Column(self.id_name, ids)]
        if self._named:
            labels = list(map(self._names.__getitem__, predicted.values.tolist()))
            columns.append(Column("prediction", labels))
        else:
            form = "%r" if self.task == REGRESS else "%d"
            columns.append(Column("prediction", predicted.values, form))
        if (ends := predicted.intervals) is not None:
            columns += [Column("low", ends[:, 0], "%r"), Column("high", ends[:, 1], "%r")]
        names = list(self._names.values())
        if (chances := predicted.probabilities) is not None:
            columns += [Column(f"probability_{names[at]}", chances[:, at]) for at in self._order]
        if (scores := predicted.scores) is not None:
            columns += map(Column, self._score_names(names, scores.shape[1]), scores.T, strict=True)
        return columns

    def _score_names(self, names: list[str], count: int) -> list[str]:
        """A positive value favours the class that is named first."""
        if self.task != CLASSIFY:
            return ["decision"]
        if self.pairwise or count < len(names):
            return [f"decision_{one}_vs_{other}" for one, other in combinations(names, 2)]
        return [f"decision_{name}" for name in names]


def separator_for(path: str) -> str:
    if (suffix := table_suffix(path)) not in ("", ".csv", ".tsv"):
        raise CsvmError(f"predictions are written as CSV, not as {suffix}. End {path} in .csv.")
    return "\t" if suffix == ".tsv" else ","

"""A fitted model: its steps, its machine, and what the scores mean."""

from dataclasses import dataclass

import numpy as np

from csvm.base.errors import CsvmError, RowError
from csvm.base.stored import Stored, require, require_array
from csvm.features.step import Step, fill_by_blocks
from csvm.model.calibration.intervals import Intervals
from csvm.model.calibration.sigmoids import Calibration
from csvm.model.machine import Machine
from csvm.model.training_range import TrainingRange
from csvm.rows import RAW_WIDTH, Rows
from csvm.tables.encoding import Encoding

CLASSIFY, REGRESS, ONE_CLASS = "classification", "regression", "one-class"
_SCORES_AT_ONCE = 1 << 22
_OVERFLOW = "its values are so large that the score overflows"


@dataclass(eq=False)
class Origin(Stored):
    """How a model was made. Text models from other programs say little of it."""

    mode: str  # default, paper, kernel, map or linear; linear prints as LIBLINEAR does
    options: str = ""
    rows: int = 0
    first_index: int = 1  # 0 if the training rows had a feature 0
    last_index: int = 0
    class_names: str = ""  # From Python, if labels are not whole numbers: JSON, by label number.
    feature_names: str = ""  # From a data frame: a JSON list.


@dataclass(eq=False)
class Model(Stored):
    task: str
    labels: np.ndarray  # float64, in LIBSVM's class order; (1, -1) for one-class; none to regress
    steps: tuple[Step, ...]
    machine: Machine
    origin: Origin
    calibration: Calibration | None = None
    laplace_scale: float | None = None  # Of a regression's held-out residuals.
    training_range: TrainingRange | None = None
    encoding: Encoding | None = None  # How a table's columns become raw rows.
    threshold: float | None = None  # The probability from which the larger of two labels wins.
    intervals: Intervals | None = None

    @property
    def positive(self) -> int:
        """Of two classes, the position of the one that a threshold and f1 are about."""
        return int(self.labels.argmax())

    @property
    def outputs(self) -> int:
        classes = len(self.labels)
        if self.task != CLASSIFY or classes == 2:
            return 1
        return classes * (classes - 1) // 2 if self.machine.pairwise else classes

    def scores(self, rows: Rows) -> np.ndarray:
        """Decision values of raw rows, (rows, outputs), as `Machine` describes them."""
        if len(rows) == 1:
            return self._score_block(rows)
        return fill_by_blocks(self._score_block, rows, self.outputs, np.float64, self._block_rows)

    def predict(self, rows: Rows) -> np.ndarray:
        """Labels or values for raw rows, without ever holding all their scores."""
        if self.machine.finds_winners and self.threshold is None:
            size = min([self.machine.block_rows, *(step.block_rows for step in self.steps)])
            return self.labels[fill_by_blocks(self._winners, rows, 1, np.int64, size).ravel()]
        if len(rows) == 1:
            return self.decide(self._score_block(rows))

        def predict_block(block: Rows) -> np.ndarray:
            return self.decide(self._score_block(block))[:, None]

        return fill_by_blocks(predict_block, rows, 1, np.float64, self._block_rows).ravel()

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The prediction that each row of scores makes. Ties go as they do in LIBSVM."""
        if self.task == REGRESS:
            return scores[:, 0]
        if self.threshold is not None:
            reached = self.probabilities(scores)[:, self.positive] >= self.threshold
            return np.sort(self.labels).take(reached)
        if len(self.labels) == 2:
            return self.labels.take(scores[:, 0] <= 0)
        return self.labels[self.class_scores(scores).argmax(axis=1)]

    def class_scores(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes), highest for the predicted class: votes if the machine is pairwise."""
        classes = len(self.labels)
        if classes == 2:
            return np.hstack([scores, -scores])
        if not self.machine.pairwise:
            return scores
        wins, votes, start = (scores > 0).T.copy(), np.zeros((classes, len(scores)), np.int32), 0
        for first in range(classes - 1):
            against_later = wins[start : start + classes - 1 - first]
            votes[first] += against_later.sum(axis=0, dtype=np.int32)
            votes[first + 1 :] += ~against_later
            start += len(against_later)
        return votes.T

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None or self.laplace_scale is not None or not self.outputs

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes) in the order of `labels`."""
        if not self.outputs:
            return np.ones((len(scores), 1))
        if self.calibration is None:
            raise CsvmError("the model has no probabilities. Train it with -b 1.")
        return self.calibration.probabilities(scores, len(self.labels))

    @property
    def _block_rows(self) -> int:
        sizes = [step.block_rows for step in self.steps]
        return min(*sizes, self.machine.block_rows, _SCORES_AT_ONCE // (self.outputs + 1) + 1)

    def _score_block(self, rows: Rows) -> np.ndarray:
        with np.errstate(all="ignore"):
            scores = self.machine.scores(self._mapped(rows))
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise RowError(row, _OVERFLOW)
        return scores

    def _winners(self, rows: Rows) -> np.ndarray:
        with np.errstate(all="ignore"):
            winners = self.machine.winners(self._mapped(rows))
        for row in np.flatnonzero(winners < 0)[:1]:
            raise RowError(row, _OVERFLOW)
        return winners[:, None]

    def _mapped(self, rows: Rows) -> Rows:
        for step in self.steps:
            rows = step.apply(rows)
        return rows

    def check(self) -> None:
        require(self.task in (CLASSIFY, REGRESS, ONE_CLASS), "its task is unknown")
        require_array(self.labels, np.float64, {REGRESS: 0, ONE_CLASS: 2}.get(self.task))
        require(len(self.labels) or self.task == REGRESS, "it has no classes")
        require(len(set(self.labels.tolist())) == len(self.labels), "a class is repeated")
        require(self.origin.first_index in (0, 1), "its first index is impossible")
        if self.training_range is not None:
            self.training_range.check()
        if self.encoding is not None:
            self.encoding.check()
        width = RAW_WIDTH
        for step in self.steps:
            width = step.check(width)
        require(self.machine.check(width) == self.outputs, "its scores do not match its classes")
        if self.calibration is not None:
            require(self.task != REGRESS, "a regression has class probabilities")
            self.calibration.check(self.outputs)
        if self.threshold is not None:
            two = self.task == CLASSIFY and len(self.labels) == 2
            require(two and self.calibration, "its threshold has no probability to cut")
        if self.intervals is not None:
            require(self.task == REGRESS, "only a regression has intervals")
            self.intervals.check(RAW_WIDTH)

"""What the estimators share: parameters, fitting, checks on new rows, and saving.

scikit-learn's protocol is followed by hand. Inheriting it would cost its import, about a second.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from sklearn.utils import InputTags, Tags, TargetTags

from csvm.api import frames, inputs
from csvm.api.explaining.methods import Explaining
from csvm.api.labels import stored_names
from csvm.api.parameters import jobs_from, naming_parameters, parameters_from
from csvm.api.routing import Routing
from csvm.base.blas import one_blas_thread
from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import using_cores
from csvm.files.model_file import write_model
from csvm.files.streams import check_outputs
from csvm.learn.large.intake import taken_in_memory
from csvm.learn.modes import LIBSVM, check_options, for_table, learner_for, original_of
from csvm.learn.options import Options
from csvm.learn.train import train, tune
from csvm.model.model import REGRESS, Model
from csvm.rows import DenseRows, Rows
from csvm.tables.encoding import Encoding
lazy from csvm.api.explaining.coefficients import coefficients_of

_DEFAULTS = {option.name: option.default for option in fields(Options)}


class NotFittedError(CsvmError, AttributeError):
    """Stands in for scikit-learn's."""


class Estimator(Options, Routing, Explaining):
    """Its parameters are the fields of `Options`, and so the options of csvm-train."""

    task: ClassVar[str]

    model_: Model
    options_: dict[str, Any]
    """The parameters that reproduce the model, with every choice filled in."""
    trials_: str
    """After a search, its trials as CSV."""
    n_features_in_: int
    feature_names_in_: np.ndarray

    def _parameters(self) -> list[str]:
        return [option.name for option in fields(self) if option.init]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **parameters: Any) -> Self:
        known = self._parameters()
        for name in parameters.keys() - known:
            raise CsvmError(f"Invalid parameter {name!r}. Use one of {', '.join(known)}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if value is not _DEFAULTS[name]
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=True),
            input_tags=InputTags(sparse=True, pairwise=self.kernel == "precomputed"),
        )

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**deepcopy(self.get_params()))
        if self._requests:
            twin._requests = self._requests
        return twin

    @property
    def coef_(self) -> np.ndarray:
        """(outputs, features), or (features,) in regression, if the model is linear in them."""
        weights = self._coefficients()[0]
        return weights[0] if self.task == REGRESS else weights

    @property
    def intercept_(self) -> np.ndarray:
        """(outputs,), likewise."""
        return self._coefficients()[1]

    def _coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        return coefficients_of(self._fitted(), self._first, self._width)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `load_model` and csvm-predict. It appears whole or not at all."""
        model = self._fitted()
        check_outputs([os.fspath(path)], [])
        write_model(model, os.fspath(path))

    def _training_rows(self, X: Any) -> tuple[Rows, Encoding | None]:
        first = 0 if inputs.first_index(X) == 0 else 1
        if frames.is_frame(X) and self.kernel != "precomputed":
            with self._cores():
                rows, encoding = frames.training_rows(X)
        else:
            rows, encoding = inputs.as_rows(X, first), None
        shape = (len(rows), rows.width - first)
        if 0 in shape:
            what = "feature(s)" if len(rows) else "sample(s)"
            raise CsvmError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")
        if self.kernel != "precomputed" or first == 0:
            return rows, encoding
        if shape[0] != shape[1]:
            raise CsvmError(f"a precomputed kernel must be a square matrix, not {shape}.")
        # As in a data file, feature 0 numbers the training rows.
        gram = X.toarray() if inputs.is_sparse(X) else rows.values
        return DenseRows(np.column_stack([np.arange(1.0, len(rows) + 1), gram])).to_sparse(), None

    def _fit(
        self,
        X: Any,
        rows: Rows,
        encoding: Encoding | None,
        targets: np.ndarray,
        weights: Any,
        groups: Any,
        **changes: Any,
    ) -> None:
        """Train with the parameters, as amended by `changes`."""
        weights, groups = inputs.as_weights(weights, len(rows)), inputs.as_groups(groups, len(rows))
        parameters: dict[str, Any] = {
            name: bool(value) if isinstance(value, np.bool_) else value  # As from an array's grid.
            for name, value in (self.get_params() | changes).items()
        }
        parameters["jobs"] = jobs_from(self.jobs)
        options, search = Options(**parameters), None
        encoded = encoding and not encoding.positional
        with naming_parameters():
            self._check(options)
            with (
                self._cores(options.scheduler),
                taken_in_memory(rows, targets, options, weights, groups) as intake,
            ):
                problem, options = intake.problem, intake.options
                if encoded:
                    options = for_table(problem, options)
                if options.tune:
                    search = tune(problem, options)
                    options = search.best
                model = train(problem, options, search).model
        names = inputs.column_names(X)
        first = 0 if inputs.first_index(X) == 0 and options.kernel != "precomputed" else 1
        model.origin = replace(
            model.origin,
            first_index=min(first, model.origin.first_index),
            feature_names=json.dumps(names) if names and not encoded else "",
        )
        model.encoding = encoding
        self._adopt(model, from_file=inputs.first_index(X) is not None)
        if encoded:  # With the columns that were left out, and in the frame's order.
            self.n_features_in_ = len(X.columns)
            self.feature_names_in_ = np.array(list(map(str, X.columns)), object)
        if search:
            self.trials_ = search.as_csv()

    def _check(self, options: Options) -> None:
        if not isinstance(options.class_weight, dict | None):
            raise CsvmError('class_weight must be a dict, "balanced" or None, for classes only.')
        check_options(options)
        if (task := learner_for(options).task(options)) != self.task:
            name = type(self).__name__
            raise CsvmError(f"-s {options.svm_type} is {task}, and {name} does {self.task}.")
        if (options.folds or options.metric) and not options.tune:
            raise CsvmError("-v and --score shape a search, so they need --tune.")

    def _adopt(self, model: Model, from_file: bool) -> None:
        """Take on a fitted model. `from_file`: its features are numbered as a data file's."""
        for stale in ("trials_", "feature_names_in_", "n_features_in_"):
            vars(self).pop(stale, None)
        origin = model.origin
        self.model_, self.options_ = model, parameters_from(origin.options)
        for name in self.options_.keys() - self._parameters():  # As from csvm-train -s 2 -k 1.
            del self.options_[name]
        self._first = 1 if self.options_.get("kernel") == "precomputed" else origin.first_index
        self._from_file = from_file
        self._width = origin.last_index + 1 - self._first
        # LIBSVM's text shows only the features that its support vectors use.
        self._may_be_wider = not origin.rows and original_of(origin.mode) == LIBSVM
        if not self._may_be_wider:
            self.n_features_in_ = self._width
        if origin.feature_names:
            names = stored_names(origin.feature_names, self._width)
            self.feature_names_in_, self._from_file = np.array(names, object), False
        elif model.encoding:
            self.feature_names_in_ = np.array(list(model.encoding.features()), object)
            self.n_features_in_ = len(self.feature_names_in_)

    def _fitted(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            error = inputs.sklearn_class("NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit.") from None

    @contextmanager
    def _cores(self, scheduler: str | None = None) -> Iterator[None]:
        with one_blas_thread(), using_cores(jobs_from(self.jobs), scheduler):
            yield

    def _apply(self, method: Callable[[Rows], np.ndarray], X: Any) -> np.ndarray:
        """One of the model's methods on new rows."""
        rows = self._new_rows(X)
        if len(rows) == 1:  # Setting up threads would take longer than the row does.
            return method(rows)
        with self._cores():
            return method(rows)

    def _new_rows(self, X: Any) -> Rows:
        encoding = self.model_.encoding
        if not encoding or (rows := frames.new_rows(X, encoding)) is None:
            return self._rows_in_order(X)
        return rows

    def _rows_in_order(self, X: Any) -> Rows:
        numbered = None
        if type(X) is not np.ndarray:
            self._check_names(X)
            numbered = inputs.first_index(X) if self._from_file else None
        first = self._first if numbered is None else numbered
        if first < self._first and self.model_.origin.rows and self.kernel != "precomputed":
            warn("X's file has index 0, and the training rows had none. Are both numbered alike?")
        rows = inputs.as_rows(X, first)
        if rows.width - first != self._width:
            self._check_width(X, rows.width - first)
        return rows

    def _check_names(self, X: Any) -> None:
        if hasattr(self, "feature_names_in_") and (names := inputs.column_names(X)):
            for column, (name, known) in enumerate(
                zip(names, self.feature_names_in_, strict=False)
            ):
                if name != known:
                    raise CsvmError(
                        "The feature names should match those that were passed during fit: "
                        f"column {column} is {name!r}, and was {known!r}."
                    )

    def _check_width(self, X: Any, width: int) -> None:
        """A data file has no fixed width: absent features are 0, and new ones are allowed."""
        # From a file without index 0, such a matrix would be shifted by one column.
        ambiguous = self._from_file and self._first == 0 and inputs.first_index(X) is None
        if (self._may_be_wider and width > self._width) or (
            self._from_file and inputs.is_sparse(X) and not ambiguous
        ):
            return
        name = type(self).__name__
        message = (
            f"X has {width} features, but {name} is expecting {self._width} features as input."
        )
        if ambiguous:
            raise CsvmError(
                f"{message} Its training file counted from index 0, and X does not say how its "
                "own did. Read both files in one call of read_libsvm."
            )
        if not self._from_file:
            raise CsvmError(message)
        warn(message)

"""scikit-learn's linear estimators. Only `fit` is replaced: the rest reads `coef_`."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm._base import _get_liblinear_solver_type
from sklearn.svm._classes import _validate_dual_parameter
from sklearn.utils import check_random_state, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from csvm.api.explaining.coefficients import coefficients_of
from csvm.api.inputs import as_numbers, as_rows
from csvm.base.errors import CsvmError
from csvm.learn.modes import check_options, learner_for
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.model.model import CLASSIFY, REGRESS
from csvm.svm.running import solving, threads
from csvm.svm.validation import RemembersValidParameters, is_plain_matrix, is_whole_vector


class LinearSVC(RemembersValidParameters, svm.LinearSVC):
    """Linear support vector classification. See `sklearn.svm.LinearSVC`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = _validated(self, X, y, sample_weight)
        if y.dtype.kind not in "iub" or 2 * len(np.unique(y)) > len(y):  # Else it has no remarks.
            check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        options = _options(self, X, self.penalty, self.multi_class)
        if len(self.classes_) < 2:
            raise CsvmError(
                "This solver needs samples of at least 2 classes in the data, "
                f"but the data contains only one class: {self.classes_[0]!r}"
            )
        labels = np.arange(len(self.classes_), dtype=float)
        if self.class_weight == "balanced":
            sizes = np.bincount(classes, weights)
            factors = sizes.mean() / np.where(sizes > 0, sizes, np.inf)
        elif self.class_weight is None:
            factors = np.ones(len(labels))
        else:
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise CsvmError("class_weight must hold numbers of 0 or more.")
        rows = as_rows(X, 1)
        problem = Problem(CLASSIFY, rows, labels[classes], weights, labels, classes, factors)
        # Crammer and Singer's two classes have opposite weights, and this is their difference.
        twice = self.multi_class == "crammer_singer" and len(labels) == 2
        _fit(self, problem, options, 2 if twice else 1)
        return self


class LinearSVR(RemembersValidParameters, svm.LinearSVR):
    """Linear support vector regression. See `sklearn.svm.LinearSVR`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = _validated(self, X, y, sample_weight)
        options = _options(self, X, "l2", "ovr")
        options.epsilon = float(self.epsilon)
        targets, classes = as_numbers(y, len(y), "y"), np.zeros(len(y), np.int64)
        rows = as_rows(X, 1)
        _fit(
            self,
            Problem(REGRESS, rows, targets, weights, np.empty(0), classes, np.ones(1)),
            options,
        )
        self.coef_: np.ndarray = self.coef_.ravel()
        return self


def _validated(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """A weight of 0 or less leaves a row out."""
    estimator._validate_params()
    if is_plain_matrix(estimator, X) and is_whole_vector(y) and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
    else:
        X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=np.float64, order="C")
    weights = np.maximum(_check_sample_weight(weights, X, dtype=np.float64), 0)
    if not weights.any():
        raise CsvmError("Invalid input - all samples have zero or negative weights.")
    return X, y, weights


def _options(estimator: Any, X: Any, penalty: str, multi_class: str) -> Options:
    dual = _validate_dual_parameter(estimator.dual, estimator.loss, penalty, multi_class, X)
    return Options(
        liblinear=True,
        svm_type=_get_liblinear_solver_type(multi_class, penalty, estimator.loss, dual),
        C=float(estimator.C),
        tol=float(estimator.tol),
        bias=float(estimator.intercept_scaling) if estimator.fit_intercept else None,
        seed=int(check_random_state(estimator.random_state).randint(2**31 - 1)),
    )


def _fit(estimator: Any, problem: Problem, options: Options, factor: float = 1) -> None:
    learner = learner_for(options)
    with threads(200 * problem.rows.values.size), solving():
        check_options(options)
        fit = learner.fit(problem, learner.settle(problem, options))
    weights, intercepts = coefficients_of(
        learner.assemble(problem, fit), 1, estimator.n_features_in_
    )
    estimator.coef_ = factor * weights
    estimator.intercept_ = factor * intercepts if estimator.fit_intercept else 0.0
    estimator.n_iter_ = int(max(fit.iterations))
    if estimator.verbose:
        print("[LibLinear]", end="")
        print(*fit.log, sep="\n")
    if not fit.converged:
        message = "The solver failed to converge. Scale the data, lower C or raise tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

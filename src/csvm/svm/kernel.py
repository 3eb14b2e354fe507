"""scikit-learn's kernel estimators, with the methods that would call LIBSVM replaced.

Its `fit` validates and settles gamma, calls `_dense_fit` or `_sparse_fit` for LIBSVM's arrays,
and then turns their signs if there are two classes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config, svm
from sklearn.base import ClassifierMixin

from csvm.api.inputs import as_numbers, as_rows
from csvm.base.errors import CsvmError
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.learn.exact.settings import settle
from csvm.learn.learner import Fit
from csvm.learn.modes import learner_for
from csvm.learn.options import C_SVC, Options
from csvm.learn.problem import Problem
from csvm.model.calibration.coupling import PairwiseSigmoids
from csvm.model.kernel import KernelMachine
from csvm.model.model import CLASSIFY, ONE_CLASS, Model
from csvm.rows import DenseRows
from csvm.svm.running import solving, threads
from csvm.svm.validation import RemembersValidParameters, is_plain_matrix, is_whole_vector

_HARD_MARGIN = 1e100  # Stands for an infinite C.


class _ExactSolver(RemembersValidParameters, svm._base.BaseLibSVM):
    def _dense_fit(
        self, X: Any, y: np.ndarray, weights: Any, svm_type: int, kernel: str, random_seed: int
    ) -> None:
        if callable(self.kernel):
            self._BaseLibSVM__Xfit = X  # Where `_compute_kernel` looks for the training rows.
            X = self._compute_kernel(X)
            if X.shape != (len(y), len(y)):
                raise CsvmError(
                    f"the kernel must give a {len(y)} x {len(y)} matrix, not {X.shape}."
                )
        options = Options(
            svm_type=svm_type,
            kernel=kernel,
            C=min(float(self.C), _HARD_MARGIN),
            nu=float(self.nu),
            epsilon=float(self.epsilon),
            tol=float(self.tol),
            cache_size=self.cache_size,
            probability=int(self.probability != "deprecated" and self.probability),
            seed=random_seed,
        )
        learner = learner_for(options)
        problem = self._pose(X, y, weights, learner.task(options), options)
        with threads(len(y) * (X.size + 100 * len(y))), solving():
            settings = replace(
                settle(problem, options),
                # Here a gamma of 0 means 0, and not the default.
                function=Kernel(kernel, float(self._gamma), int(self.degree), float(self.coef0)),
                most_steps=np.inf if self.max_iter < 0 else self.max_iter,
            )
            fit = learner.fit(problem, settings)
        self._model = learner.assemble(problem, fit)
        self._adopt(fit, X, kernel)
        if self.verbose:
            print(*fit.log, sep="\n")
        self._warn_from_fit_status()

    _sparse_fit = _dense_fit

    def _validate_targets(self, y: Any) -> np.ndarray:
        if is_whole_vector(y) and self.class_weight is None and isinstance(self, ClassifierMixin):
            classes = np.unique(y)
            if 2 <= len(classes) <= len(y) // 2:
                self.classes_, self.class_weight_ = classes, np.ones(len(classes))
                return classes.searchsorted(y).astype(np.float64)
        return super()._validate_targets(y)

    def _validate_for_predict(self, X: Any) -> Any:
        vectors = getattr(self, "support_vectors_", None)  # Empty if the kernel is a matrix.
        if (
            isinstance(vectors, np.ndarray)
            and is_plain_matrix(self, X)
            and vectors.shape == (self._n_support.sum(), X.shape[1])
        ):
            return X
        return super()._validate_for_predict(X)

    def _pose(self, X: Any, y: np.ndarray, weights: Any, task: str, options: Options) -> Problem:
        """Classes are in sorted order, and a weight of 0 or less leaves a row out."""
        rows = as_rows(X, 1)
        if options.kernel == PRECOMPUTED:  # Feature 0 numbers the rows.
            rows = DenseRows(np.column_stack([np.arange(1.0, len(y) + 1), X]))
        weights = as_numbers(weights, len(y), "sample_weight") if len(weights) else np.ones(len(y))
        weights = np.maximum(weights, 0)
        if not weights.any():
            raise CsvmError("Invalid input - all samples have zero or negative weights.")
        if task != CLASSIFY:
            labels = np.array([1.0, -1.0] if task == ONE_CLASS else [])
            return Problem(task, rows, y, weights, labels, np.zeros(len(y), np.int64), np.ones(1))
        classes, labels = y.astype(np.int64), np.arange(len(self.classes_), dtype=float)
        if np.count_nonzero(np.bincount(classes, weights)) < 2:
            raise CsvmError(
                "Invalid input - all samples with positive weights belong to the same class."
            )
        factors = self.class_weight_ if options.svm_type == C_SVC else np.ones(len(labels))
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise CsvmError("class_weight must hold numbers of 0 or more.")
        return Problem(task, rows, y, weights, labels, classes, factors)

    def _adopt(self, fit: Fit, X: Any, kernel: str) -> None:
        machine, sigmoids = fit.machine, fit.calibration
        assert isinstance(machine, KernelMachine) and fit.support is not None
        self.support_ = fit.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if kernel == PRECOMPUTED else X[fit.support]
        self.dual_coef_, self.intercept_ = machine.coefficients.T, -machine.rho
        if self._sparse:
            as_array = get_config().get("sparse_interface") == "sparray"
            container = sparse.csr_array if as_array else sparse.csr_matrix
            self.support_vectors_ = container(self.support_vectors_)
            self.dual_coef_ = container(_with_stored_zeros(self.dual_coef_))
        self._n_support = machine.counts.astype(np.int32)
        self._probA = self._probB = np.empty(0)
        if isinstance(sigmoids, PairwiseSigmoids):
            self._probA, self._probB = sigmoids.slopes, sigmoids.offsets
        self._num_iter = np.asarray(fit.iterations, np.int32)
        self.fit_status_ = int(not fit.converged)

    def _apply(self, method: Any, X: Any) -> np.ndarray:
        """One of `Model`'s methods on validated rows, or on their kernel values."""
        if callable(self.kernel) and X.shape[1] != self.shape_fit_[0]:
            raise CsvmError(
                f"X.shape[1] = {X.shape[1]} should be equal to {self.shape_fit_[0]}, "
                "the number of samples at training time"
            )
        rows = as_rows(X, 1)
        if len(rows) == 1:  # Setting up threads would take longer than the row does.
            return method(self._model, rows)
        with threads(len(self.support_) * (X.size + 20 * len(rows))):
            return method(self._model, rows)

    def _dense_predict(self, X: Any) -> np.ndarray:
        return self._apply(Model.predict, self._compute_kernel(X))

    def _dense_decision_function(self, X: Any) -> np.ndarray:
        return self._apply(Model.scores, X)

    def _dense_predict_proba(self, X: Any) -> np.ndarray:
        return self._apply(
            lambda model, rows: model.probabilities(model.scores(rows)), self._compute_kernel(X)
        )

    _sparse_predict = _dense_predict
    _sparse_decision_function = _dense_decision_function
    _sparse_predict_proba = _dense_predict_proba


def _with_stored_zeros(matrix: np.ndarray) -> sparse.csr_array:
    """scikit-learn stores every dual coefficient, and its users read them from `.data`."""
    stored = sparse.csr_array(np.ones(matrix.shape))
    stored.data = matrix.flatten()
    return stored


class SVC(_ExactSolver, svm.SVC):
    """C-support vector classification. See `sklearn.svm.SVC`."""


class NuSVC(_ExactSolver, svm.NuSVC):
    """Nu-support vector classification. See `sklearn.svm.NuSVC`."""


class SVR(_ExactSolver, svm.SVR):
    """Epsilon-support vector regression. See `sklearn.svm.SVR`."""


class NuSVR(_ExactSolver, svm.NuSVR):
    """Nu-support vector regression. See `sklearn.svm.NuSVR`."""


class OneClassSVM(_ExactSolver, svm.OneClassSVM):
    """Outlier detection. See `sklearn.svm.OneClassSVM`."""

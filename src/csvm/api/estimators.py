"""The estimators. docs/python.md lists their parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
lazy from sklearn.utils import ClassifierTags, RegressorTags

from csvm.api import inputs
from csvm.api.base import Estimator
from csvm.api.labels import Labels
from csvm.api.parameters import naming_parameters, parameters_from
from csvm.base.errors import CsvmError
from csvm.learn.modes import learner_for
from csvm.learn.options import PROBABILITY
from csvm.model.kernel import KernelMachine
from csvm.model.linear import LinearMachine
from csvm.model.metrics import RegressionTally, accuracy, warn_of_other_labels
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS, Model
from csvm.model.predictions import intervals_of, with_threshold


def _probability(value: Any, name: str) -> float:
    if not PROBABILITY.accepts(value):
        raise CsvmError(f"{name} must be {PROBABILITY.wording}, not {value!r}.")
    return float(value)


@dataclass(eq=False, repr=False, kw_only=True)
class ClusteredSVC(Estimator):
    """A classifier that takes csvm-train's options. With none, a blend of SVMs.

    >>> ClusteredSVC().fit([[0.0], [1.0]], ["low", "high"]).predict([[0.9]])
    array(['high'], dtype='<U4')
    """

    task = CLASSIFY
    class_weight: Any = None
    """Multipliers of C by label, or "balanced"."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one group stay in one fold, when searching or fitting probabilities."""
        rows, encoding = self._training_rows(X)
        labels, targets = Labels.encode(inputs.as_vector(y, len(rows)))
        changes: dict[str, Any] = {}
        if isinstance(self.class_weight, dict):
            changes = {"class_weight": labels.numbered(self.class_weight)}
        elif self.class_weight == "balanced":
            changes = {"class_weight": None, "balanced": True}
        self._fit(X, rows, encoding, targets, sample_weight, groups, **changes)
        self.model_.origin.class_names = labels.within(self.model_).as_stored()
        self._name_classes(labels)
        return self

    def _adopt(self, model: Model, from_file: bool) -> None:
        super()._adopt(model, from_file)
        self._name_classes(Labels.of(model))

    def _name_classes(self, labels: Labels) -> None:
        self._labels = labels.within(self.model_)
        self.classes_ = self._labels.classes
        if weights := parameters_from(self.model_.origin.options).get("class_weight"):
            name_of = dict(zip(labels.numbers.tolist(), labels.classes.tolist(), strict=True))
            self.options_["class_weight"] = {name_of.get(n, n): w for n, w in weights.items()}

    def _class_names(self) -> dict[float, Any]:
        return dict(zip(self._labels.numbers.tolist(), self.classes_.tolist(), strict=True))

    def _truth(self, y: Any, count: int) -> tuple[np.ndarray, dict[float, Any]]:
        """Classes that the model lacks are numbered after its own."""
        (given, numbers), names = Labels.encode(inputs.as_vector(y, count)), self._class_names()
        places = given.numbers.searchsorted(numbers)
        rows = dict(zip(given.classes.tolist(), np.bincount(places).tolist(), strict=True))
        warn_of_other_labels(rows, list(names.values()))
        number_of = {name: number for number, name in names.items()}
        for name in given.classes.tolist():
            names[number_of.setdefault(name, max(names) + 1)] = name
        own = np.array([number_of[name] for name in given.classes.tolist()])
        return own[places], names

    @property
    def threshold_(self) -> float | None:
        """The probability from which the second of two classes is predicted, if one is set."""
        return self._fitted().threshold

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """By this `threshold` or the model's. With neither, the class with the top score."""
        model = self._fitted()
        if threshold is not None:
            with naming_parameters():
                model = with_threshold(model, _probability(threshold, "threshold"))
        return self._labels.decode(self._apply(model.predict, X))

    def decision_function(self, X: Any) -> np.ndarray:
        """(rows, classes) in the order of `classes_`; for two, (rows,), positive for the second."""
        model = self._fitted()
        scores = self._apply(model.scores, X).astype(np.float64, copy=False)
        if len(model.labels) == 2:
            return scores[:, 0] if model.labels[0] > model.labels[1] else -scores[:, 0]
        by_class = _graded_votes(model, scores) if model.machine.pairwise else scores
        return by_class[:, model.labels.argsort()]

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """(rows, classes) in the order of `classes_`. Exists only if there are probabilities."""
        if hasattr(self, "model_"):
            available = self.model_.has_probabilities
        else:
            available = learner_for(self).gives_probabilities(self)
        if not available:
            raise AttributeError("predict_proba needs a model fitted with probability=True.")

        def predict_proba(X: Any) -> np.ndarray:
            model = self._fitted()
            chances = self._apply(lambda rows: model.probabilities(model.scores(rows)), X)
            return chances[:, model.labels.argsort()]

        return predict_proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        predicted = self._apply(self._fitted().predict, X)
        weights = inputs.as_score_weights(sample_weight, len(predicted))
        return accuracy(self._truth(y, len(predicted))[0], predicted, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def _graded_votes(model: Model, scores: np.ndarray) -> np.ndarray:
    """Each class's votes, plus under half a vote that grows with its summed margins."""
    votes = model.class_scores(scores)
    margins, start = np.zeros(votes.shape), 0
    for first in range(len(model.labels) - 1):
        against_later = scores[:, start : (start := start + len(model.labels) - 1 - first)]
        margins[:, first] += against_later.sum(axis=1)
        margins[:, first + 1 :] -= against_later
    graded = votes + margins / (3 * (abs(margins) + 1))
    # A tie in votes goes to the class met first, as in LIBSVM, so that one must come out on top.
    winners = votes.argmax(axis=1)
    upset = np.flatnonzero(graded.argmax(axis=1) != winners)
    graded[upset, winners[upset]] = np.nextafter(graded[upset].max(axis=1), np.inf)
    return graded


class ClusteredSVR(Estimator):
    """A regressor that takes csvm-train's options. An unset `svm_type` is 3, or LIBLINEAR's 11."""

    task = REGRESS

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        rows, encoding = self._training_rows(X)
        targets = inputs.as_numbers(inputs.as_vector(y, len(rows)), len(rows), "y")
        usual = learner_for(self).usual_svm_type(REGRESS)
        svm_type = usual if self.svm_type is None else self.svm_type
        self._fit(X, rows, encoding, targets, sample_weight, groups, svm_type=svm_type)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(self._fitted().predict, X)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """(rows, 2): ends that hold the target with probability `level`. Needs probability=True."""
        model, level = self._fitted(), _probability(level, "level")
        with naming_parameters():
            intervals = intervals_of(model, level)
        return self._apply(lambda rows: intervals.around(rows, model.predict(rows), level), X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2, the share of the targets' variance that the predictions explain."""
        predicted, errors = self.predict(X), RegressionTally()
        truth = inputs.as_numbers(inputs.as_vector(y, len(predicted)), len(predicted), "y")
        errors.add(truth, predicted, inputs.as_score_weights(sample_weight, len(predicted)))
        return errors.score("r2")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _unusable(default: Any = None) -> Any:
    return field(default=default, init=False)


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVM(Estimator):
    """LIBSVM's one-class SVM, which is csvm-train -s 2."""

    task = ONE_CLASS
    # Options for labels, clusters, maps and LIBLINEAR's bias are not its parameters.
    C: None = _unusable()
    epsilon: None = _unusable()
    class_weight: None = _unusable()
    threshold: None = _unusable()
    balanced: bool = _unusable(False)
    paper: bool = _unusable(False)
    clusters: None = _unusable()
    lam: None = _unusable()
    overlap: None = _unusable()
    distance: None = _unusable()
    loss: None = _unusable()
    components: None = _unusable()
    min_support: None = _unusable()
    bias: None = _unusable()
    free_bias: bool = _unusable(False)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is ignored."""
        rows, encoding = self._training_rows(X)
        usual = learner_for(self).usual_svm_type(ONE_CLASS)
        svm_type = usual if self.svm_type is None else self.svm_type
        self._fit(X, rows, encoding, np.ones(len(rows)), sample_weight, None, svm_type=svm_type)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """1 for a row like the training rows, and -1 for an outlier."""
        return self._apply(self._fitted().predict, X).astype(np.int64)

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive for a row like the training rows."""
        return self._apply(self._fitted().scores, X)[:, 0]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, y, sample_weight).predict(X)

    @property
    def offset_(self) -> float:
        """LIBSVM's rho. With clusters, each has its own, and this is 0."""
        machine = self._fitted().machine
        if isinstance(machine, LinearMachine):
            return -float(machine.intercepts[0])
        return float(machine.rho[0]) if isinstance(machine, KernelMachine) else 0.0

    def score_samples(self, X: Any) -> np.ndarray:
        """The decision values plus `offset_`: the higher, the more like the training rows."""
        return self.decision_function(X) + self.offset_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "outlier_detector", False
        return tags

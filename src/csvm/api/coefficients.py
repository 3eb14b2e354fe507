"""A linear model's weights, laid out as scikit-learn's `coef_` and `intercept_`."""

import numpy as np

from csvm.features.columns import Columns
from csvm.model.kernel import KernelMachine
from csvm.model.linear import LinearMachine
from csvm.model.model import CLASSIFY, Model


def coefficients_of(model: Model, first: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(outputs, width) weights of the features from `first` on, and (outputs,) intercepts.

    Classes are sorted. A positive score favours the second of only two, or the first of a pair.
    """
    used, weights, intercepts = _line_of(model)
    coefficients = np.zeros((len(intercepts), width))
    coefficients[:, used - first] = weights.T
    order, signs = np.arange(len(intercepts)), np.ones(len(intercepts))
    if model.task == CLASSIFY and len(model.labels) == 2:
        signs *= np.sign(model.labels[0] - model.labels[1])
    elif model.task == CLASSIFY and model.machine.pairwise:
        earlier, later = (model.labels[side] for side in np.triu_indices(len(model.labels), 1))
        order = np.lexsort((np.maximum(earlier, later), np.minimum(earlier, later)))
        signs = np.sign(later - earlier)
    elif model.task == CLASSIFY:
        order = model.labels.argsort()
    return (signs[:, None] * coefficients)[order] + 0.0, (signs * intercepts)[order] + 0.0


def _line_of(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The raw features that count, their (features, outputs) weights, and the intercepts."""
    match model.steps, model.machine:
        case (Columns() as columns,), LinearMachine(clusters=None) as line:
            return columns.used, line.weights * np.float64(line.unit), line.intercepts
        case (), KernelMachine() as machine if machine.kernel.name == "linear":
            return machine.columns.used, machine.linear_weights(), -machine.rho
    raise AttributeError(
        "coef_ and intercept_ need a model that is linear in the features as given: "
        "liblinear=True or kernel='linear', without scale, tune, clusters or hash_bits."
    )

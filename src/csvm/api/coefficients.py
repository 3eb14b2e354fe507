"""A linear model's weights, laid out as scikit-learn's `coef_` and `intercept_`."""

import numpy as np

from csvm.features.columns import Columns
from csvm.features.scaling.affine import AffineScaling
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.model.kernel import KernelMachine
from csvm.model.linear import LinearMachine
from csvm.model.model import CLASSIFY, Model

_NOT_LINEAR = (
    "coef_ and intercept_ need a model that is linear in the features as given, "
    "such as that of liblinear=True or kernel='linear', without scale or tune."
)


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
    match model.machine:
        case LinearMachine(clusters=None) as line:
            used, intercepts = np.arange(len(line.weights)), line.intercepts
            weights = line.weights * np.float64(line.unit)
        case KernelMachine() as machine if machine.kernel.name == "linear":
            used, weights, intercepts = machine.columns.used, machine.linear_weights(), -machine.rho
        case _:
            raise AttributeError(_NOT_LINEAR)
    if model.encoding and not model.encoding.positional:
        raise AttributeError(_NOT_LINEAR)
    for step in reversed(model.steps):
        used, slopes, shifts = _sources(step, used)
        weights, intercepts = slopes[:, None] * weights, intercepts + shifts @ weights
    return used, weights, intercepts


def _sources(step: Step, used: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For some of a step's outputs, the input, slope and shift that each is made from."""
    match step:
        case Columns():
            return step.used[used], np.ones(len(used)), np.zeros(len(used))
        case DenseScaling() if step.straight:
            slopes = step.gain * step.inverse_spans[used]
            shifts = -slopes * step.middles[used] - step.gain * step.means[used]
            return step.columns.used[used], slopes, shifts
        case SparseScaling() if step.straight:
            return step.columns.used[used], step.gain * step.factors[used], np.zeros(len(used))
        case AffineScaling():
            positions, _ = step.columns.positions(used.astype(np.int32))  # -1 passes as it is.
            slopes = np.append(step.factors, 1)[positions]
            return used, slopes, -slopes * np.append(step.offsets, 0)[positions]
    raise AttributeError(_NOT_LINEAR)

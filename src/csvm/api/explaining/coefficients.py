"""A linear model's weights, as scikit-learn's `coef_` and `intercept_`, or the largest ones."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from csvm.features.columns import Columns
from csvm.features.scaling.affine import AffineScaling
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.model.blend import Blend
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


class Weight(NamedTuple):
    feature: int  # Its raw index.
    labels: tuple[float, ...]  # The class that a positive weight favours, and in a pair, the other.
    value: float


def largest_weights(model: Model, count: int | None) -> list[Weight]:
    """The machine's own, so of features as scaled, whose sizes compare. None is all but zeros."""
    steps: tuple[Step, ...] = model.steps
    match model.machine:
        case Blend() as blend if blend.scaling.rare and not len(blend.scaling.columns):  # Text.
            weights = blend.unit * blend.rare_weights[:, blend.order]
            used, steps = np.arange(len(weights)), (*steps, blend.scaling.rare)
        case _:
            used, weights, _ = _machine_line(model)
    for step in reversed(steps):
        if isinstance(step, DenseScaling | SparseScaling):  # Even if it bends, it keeps the order.
            step = step.columns
        used = _sources(step, used)[0]
    labels = model.labels.tolist() if model.task == CLASSIFY else []
    sides: list[tuple[float, ...]] = [(label,) for label in labels] or [()]
    if len(labels) == 2:
        sides, weights = [(max(labels),)], weights * np.sign(labels[0] - labels[1])
    elif labels and model.machine.pairwise:
        sides = list(combinations(labels, 2))
    order = np.argsort(-abs(weights), axis=None, kind="stable")[: np.count_nonzero(weights)][:count]
    return [
        Weight(int(used[row]), sides[output], float(weights[row, output]))
        for row, output in zip(*np.unravel_index(order, weights.shape), strict=True)
    ]


def _machine_line(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_line_of`, for the features that the machine is given."""
    match model.machine:
        case LinearMachine(clusters=None) as line:
            return (
                np.arange(len(line.weights)),
                line.weights * np.float64(line.unit),
                line.intercepts,
            )
        case KernelMachine() as machine if machine.kernel.name == "linear":
            return machine.columns.used, machine.linear_weights(), -machine.rho
    raise AttributeError(_NOT_LINEAR)


def _line_of(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The raw features that count, their (features, outputs) weights, and the intercepts."""
    used, weights, intercepts = _machine_line(model)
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

"""LIBLINEAR's text models: a header, then a line of weights for each feature and for the bias."""

import numpy as np

from csvm.base.parallel import spans
from csvm.features.columns import Columns
from csvm.files.printing import exact_lines
from csvm.files.streams import writing
from csvm.files.text.header import Header, header_text
from csvm.model.calibration.sigmoids import Sigmoids
from csvm.model.linear import LinearMachine
from csvm.model.machine import NoChoice
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS, Model, Origin

SOLVER_NAMES = {
    0: "L2R_LR",
    1: "L2R_L2LOSS_SVC_DUAL",
    2: "L2R_L2LOSS_SVC",
    3: "L2R_L1LOSS_SVC_DUAL",
    4: "MCSVM_CS",
    5: "L1R_L2LOSS_SVC",
    6: "L1R_LR",
    7: "L2R_LR_DUAL",
    11: "L2R_L2LOSS_SVR",
    12: "L2R_L2LOSS_SVR_DUAL",
    13: "L2R_L1LOSS_SVR_DUAL",
    21: "ONECLASS_SVM",
}
_SOLVERS = {name: number for number, name in SOLVER_NAMES.items()}
LOGISTIC_SOLVERS = (0, 6, 7)
_CRAMMER_SINGER, _ONE_CLASS = 4, 21
_WEIGHTS_AT_ONCE = 1 << 16


def read(header: Header) -> Model:
    solver = _SOLVERS[header.choice("solver_type", _SOLVERS)]
    if solver == _ONE_CLASS:
        task, labels = ONE_CLASS, np.array([1.0, -1.0])
    else:
        task, labels = (REGRESS, np.zeros(0)) if solver >= 11 else (CLASSIFY, header.labels())
    outputs = len(labels) if len(labels) > 2 else 1
    features, bias = header.whole("nr_feature"), header.number("bias")
    columns = len(labels) if solver == _CRAMMER_SINGER else outputs
    table = header.weights("nr_feature", features + (bias >= 0), columns)

    origin = Origin("linear", f"-s {solver} --liblinear", last_index=features)
    origin.options += f" -B {bias!r}" if bias >= 0 else ""
    if len(labels) == 1:
        return Model(task, labels, (), NoChoice(), origin)
    with np.errstate(over="ignore"):  # Prediction refuses a score that overflows.
        intercepts = bias * table[-1, :outputs] if bias >= 0 else np.zeros(outputs)
    if task == ONE_CLASS:
        intercepts -= header.number("rho")
    machine = LinearMachine(np.ascontiguousarray(table[:features, :outputs]), intercepts)
    logistic = solver in LOGISTIC_SOLVERS
    calibration = Sigmoids(-np.ones(outputs), np.zeros(outputs)) if logistic else None
    steps = (Columns(np.arange(1, features + 1, dtype=np.int32)),)
    return Model(task, labels, steps, machine, origin, calibration)


def write(model: Model, solver: int, bias: float, path: str) -> None:
    """`model` comes from the linear mode, with no step but the renumbering of features."""
    features, classify = model.origin.last_index, model.task == CLASSIFY
    header = {
        "solver_type": SOLVER_NAMES[solver],
        "nr_class": len(model.labels) if classify else 2,
        "label": model.labels if classify else None,
        "nr_feature": features,
        "bias": bias,
    }
    used, weights, intercepts = np.zeros(0, np.int32), np.zeros((0, 1)), np.zeros(1)
    if isinstance(model.machine, LinearMachine):
        (columns,) = model.steps
        assert isinstance(columns, Columns)
        used, weights, intercepts = columns.used, model.machine.weights, model.machine.intercepts
    if solver == _ONE_CLASS:
        header["rho"] = -intercepts[0]
    if solver == _CRAMMER_SINGER and len(model.labels) == 2:  # Each class has a column even then.
        weights, intercepts = np.hstack([weights, -weights]), np.append(intercepts, -intercepts)
    with writing(path) as stream:
        stream.write(header_text(header, "w"))
        for span in spans(features, _WEIGHTS_AT_ONCE // len(intercepts) + 1):
            first, stop = np.searchsorted(used, [span.start + 1, span.stop + 1])
            table = np.zeros((span.stop - span.start, len(intercepts)))
            table[used[first:stop] - 1 - span.start] = weights[first:stop]
            stream.write(exact_lines(table, b" \n"))
        if bias >= 0:
            stream.write(exact_lines(intercepts[None] / (bias or 1), b" \n"))

"""LIBSVM's text models: a header, then each support vector after its coefficients."""

import numpy as np

from csvm.features.columns import Columns
from csvm.features.kernels.forms import FORMS, PRECOMPUTED, Kernel
from csvm.files.printing import ENTRY_BYTES, RowPrinter, exact_lines, write_pieces
from csvm.files.streams import writing
from csvm.files.text.header import Header, header_text
from csvm.model.calibration.coupling import MARKS, DensityMarks, PairwiseSigmoids
from csvm.model.kernel import KernelMachine
from csvm.model.machine import NoChoice
from csvm.model.model import CLASSIFY, ONE_CLASS, REGRESS, Model, Origin
from csvm.rows import RAW_WIDTH

_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
_TASKS = (CLASSIFY, CLASSIFY, ONE_CLASS, REGRESS, REGRESS)
_KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
_DIGITS = 8  # Of a support vector's values, as in LIBSVM.


def read(header: Header) -> Model:
    svm_type = _TYPES.index(header.choice("svm_type", _TYPES))
    task, kernel, total = _TASKS[svm_type], _kernel(header), header.whole("total_sv")
    if task == CLASSIFY:
        labels = header.labels()
        counts = header.wholes("nr_sv", len(labels))
        if counts.sum() != total:
            raise header.fault("nr_sv", f"adds up to {counts.sum()}, but total_sv is {total}")
    else:
        labels, counts = np.array([1.0, -1.0] if task == ONE_CLASS else []), np.array([total, 0])
    pairs = len(counts) * (len(counts) - 1) // 2
    # LIBSVM writes an infinite rho for a class of weight 0, and for one class with -n 1.
    rho = header.numbers("rho", pairs, saturating=True)
    coefficients, vectors = header.vectors("total_sv", total, max(len(counts) - 1, 1))
    origin = Origin("kernel", f"-s {svm_type} --kernel {kernel.name}")
    origin.options += "".join(f" -{_flag(name)} {it!r}" for name, it in kernel.parameters.items())
    origin.options += " -b 1" if "probA" in header or "prob_density_marks" in header else ""
    origin.first_index = int(vectors.indices.min(initial=1))
    # A precomputed kernel's support vector is just the number of the feature that holds it.
    highest = vectors.values.max(initial=0) if kernel.name == PRECOMPUTED else vectors.width - 1
    origin.last_index = int(np.clip(highest, 0, RAW_WIDTH - 1))
    if not pairs:
        return Model(task, labels, (), NoChoice(), origin)

    machine = KernelMachine(
        kernel, vectors, coefficients, rho, counts, svm_type, double_precision=True
    )
    model = Model(task, labels, (), machine, origin)
    if task == CLASSIFY and ("probA" in header or "probB" in header):
        slopes, offsets = header.numbers("probA", pairs), header.numbers("probB", pairs)
        model.calibration = PairwiseSigmoids(slopes, offsets)
    elif task == REGRESS and "probA" in header:
        model.laplace_scale = header.number("probA")
    elif task == ONE_CLASS and "prob_density_marks" in header:
        model.calibration = DensityMarks(header.numbers("prob_density_marks", MARKS))
    return model


def _flag(parameter: str) -> str:
    return {"gamma": "g", "degree": "d", "coef0": "r"}[parameter]


def _kernel(header: Header) -> Kernel:
    kernel = Kernel(_KERNELS[header.choice("kernel_type", _KERNELS)])
    for name in FORMS[kernel.name].parameters:
        setattr(kernel, name, header.whole(name) if name == "degree" else header.number(name))
    return kernel


def write(model: Model, path: str) -> None:
    """`model` is an exact SVM with one of LIBSVM's kernels, and has no steps."""
    machine, calibration, classify = model.machine, model.calibration, model.task == CLASSIFY
    assert not model.steps
    if isinstance(machine, NoChoice):
        alone = {"svm_type": "c_svc", "kernel_type": "linear", "nr_class": 1, "total_sv": 0}
        with writing(path) as stream:
            stream.write(header_text({**alone, "rho": [], "label": model.labels, "nr_sv": 0}, "SV"))
        return
    assert isinstance(machine, KernelMachine)
    sigmoids = calibration if isinstance(calibration, PairwiseSigmoids) else None
    header = {
        "svm_type": _TYPES[machine.svm_type],
        "kernel_type": {ours: theirs for theirs, ours in _KERNELS.items()}[machine.kernel.name],
        **{name: machine.kernel.parameters.get(name) for name in ("degree", "gamma", "coef0")},
        "nr_class": len(machine.counts),
        "total_sv": len(machine.vectors),
        "rho": machine.rho,
        "label": model.labels if classify else None,
        "probA": sigmoids.slopes if sigmoids else model.laplace_scale,
        "probB": sigmoids.offsets if sigmoids else None,
        "prob_density_marks": calibration.marks if isinstance(calibration, DensityMarks) else None,
        "nr_sv": machine.counts if classify else None,
    }
    columns = Columns.fit(machine.vectors)
    vectors = columns.apply(machine.vectors).to_sparse().astype(float)
    printer, coefficients = RowPrinter(columns.used, _DIGITS), machine.coefficients
    sizes = printer.sizes(vectors) + ENTRY_BYTES * coefficients.shape[1]
    with writing(path) as stream:
        stream.write(header_text(header, "SV"))
        write_pieces(
            stream, sizes, lambda at: printer.text(exact_lines(coefficients[at]), vectors[at])
        )

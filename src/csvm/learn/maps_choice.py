"""Which map a kernel gets, and which options go with it."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.kernels.forms import FORMS, PRECOMPUTED, Kernel
from csvm.features.maps import additive, fourier, powerset
from csvm.learn.one_vs_rest import centre_and_spread, with_linear_defaults
from csvm.learn.options import DECLARED, KERNEL, Options, check_options, flag_of, given
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS

KERNELS_OF = {
    "powerset": powerset.KERNELS,
    "fourier": tuple(fourier.SPECTRA),
    "additive": tuple(additive.SPECTRA),
    "nystroem": tuple(name for name in FORMS if name != PRECOMPUTED),
}
_MAPS_OF_OPTION = {"components": ("fourier", "nystroem"), "min_support": ("powerset",)}
_FEW_KERNEL_VALUES = 2e8
_FEW_SUBSETS = 1000  # In a row. Nystroem's rows cost about as much.


def choose_map(problem: Problem, kernel: Kernel, options: Options) -> str:
    """The map asked for, once checked, or the best one. `auto` stays for rows that need none."""
    name = options.map if options.map not in (None, "auto") else _best(problem, kernel, options)
    assert name is not None
    if name in KERNELS_OF and kernel.name not in KERNELS_OF[name]:
        others = [other for other, kernels in KERNELS_OF.items() if kernel.name in kernels]
        raise CsvmError(
            f"the {kernel.name} kernel has no {name} map. "
            f"Use --map {' or '.join([*others, 'exact'])}."
        )
    for option, homes in _MAPS_OF_OPTION.items():
        if getattr(options, option) is not None and name not in homes:
            raise CsvmError(
                f"{flag_of(option)} does not apply to --map {name}. "
                f"It goes with --map {' or '.join(homes)}."
            )
    if options.hash_bits and kernel.form.histograms and name in ("fourier", "nystroem"):
        raise CsvmError(
            f"--hash-bits makes values negative, which the {kernel.name} kernel cannot take "
            f"with --map {name}. Leave it out."
        )
    return name


def _best(problem: Problem, kernel: Kernel, options: Options) -> str:
    if options.svm_type in (1, 2, 4) or kernel.name == PRECOMPUTED:
        return "exact"
    if options.min_support is not None:
        return "powerset"
    if options.components is None:
        if kernel.name in additive.SPECTRA:
            return "additive"
        if kernel.name == "linear":
            return "auto"
        if kernel.name == "poly" and _suits_power_set(problem, kernel):
            return "powerset"
    needs_map = any(KERNEL not in DECLARED[name].modes for name in given(options))
    if not needs_map and options.clusters in (None, 1) and _is_small(problem):
        return "exact"
    return "nystroem"


def _suits_power_set(problem: Problem, kernel: Kernel) -> bool:
    sample = problem.rows[np.arange(0, len(problem), len(problem) // 1000 + 1)].to_sparse()
    if kernel.coef0 < 0 or powerset.entries_per_row(kernel, sample).mean() > _FEW_SUBSETS:
        return False
    values = problem.rows.values
    return powerset.takes_reals(kernel) or bool(((values == 0) | (values == 1)).all())


def _is_small(problem: Problem) -> bool:
    """An exact kernel pairs each row with those of one or two classes at a time."""
    largest_pair = np.sort(np.bincount(problem.classes))[-2:].sum()
    return bool(len(problem) * largest_pair <= _FEW_KERNEL_VALUES)


def exact_options(problem: Problem, options: Options) -> Options:
    """The options with which the exact solver stands in for a map."""
    options = replace(options, map="exact")
    check_options(options)
    if problem.task == REGRESS:
        # A map standardises the target. LIBSVM's own defaults would suit only a spread near 1.
        cost = float(f"{centre_and_spread(problem)[1]:.2g}")
        settled = with_linear_defaults(problem, options, cost, 0)
        epsilon = settled.epsilon if options.svm_type == 3 else options.epsilon
        options = replace(options, C=settled.C, epsilon=epsilon)
    return options

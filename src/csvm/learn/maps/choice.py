"""Which map a kernel gets, and which options go with it."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.features.maps import powerset
from csvm.learn.maps.table import IDENTITY, MAPS, is_binary
from csvm.learn.one_vs_rest import usual_epsilon
from csvm.learn.options import EPSILON_SVR, KERNEL_ONLY, Options, flag_of, given
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS

EXACT = "exact"
_NEED_A_MAP = {"lam", "overlap", "loss", "components", "min_support", "hash_bits"}
_FEW_KERNEL_VALUES = 2e8
_FEW_SUBSETS = 1000  # In a row. Nystroem's rows cost about as much.
_EXACT_TOLERANCE = 0.001


def choose_map(problem: Problem, kernel: Kernel, options: Options) -> str:
    """The map asked for, once checked, or else the best one for the raw rows, or `EXACT`."""
    name = options.map if options.map and options.map != "auto" else _best(problem, kernel, options)
    row = MAPS.get(name)
    if row and kernel.name not in row.kernels:
        others = [one for one in MAPS if kernel.name in MAPS[one].kernels and one != IDENTITY]
        raise CsvmError(
            f"the {kernel.name} kernel has no {name} map. "
            f"Use --map {' or '.join([*others, EXACT])}."
        )
    for option in given(options):
        homes = [one for one in MAPS if option in MAPS[one].options]
        if homes and name not in homes:
            raise CsvmError(
                f"{flag_of(option)} does not apply to --map {name}. "
                f"It goes with --map {' or '.join(homes)}."
            )
    if row and row.hashes_first and options.hash_bits and kernel.form.histograms:
        raise CsvmError(
            f"--hash-bits makes values negative, which the {kernel.name} kernel cannot take "
            f"with --map {name}. Leave it out."
        )
    return name


def _best(problem: Problem, kernel: Kernel, options: Options) -> str:
    if options.svm_type in KERNEL_ONLY or kernel.name == PRECOMPUTED:
        return EXACT
    if options.min_support is not None:
        return "powerset"
    if options.components is None:
        for name in ("additive", IDENTITY):
            if kernel.name in MAPS[name].kernels:
                return name
        if kernel.name == "poly" and _suits_power_set(problem, kernel):
            return "powerset"
    needs_map = _NEED_A_MAP & given(options).keys() or options.clusters not in (None, 1)
    return EXACT if not needs_map and _is_small(problem) else "nystroem"


def _suits_power_set(problem: Problem, kernel: Kernel) -> bool:
    rows = problem.rows
    sample = rows[np.arange(0, len(rows), len(rows) // 1000 + 1)].to_sparse()
    if kernel.coef0 < 0 or powerset.entries_per_row(kernel, sample).mean() > _FEW_SUBSETS:
        return False
    return powerset.takes_reals(kernel) or is_binary(rows)


def _is_small(problem: Problem) -> bool:
    """An exact kernel pairs each row with those of one or two classes at a time."""
    if problem.whole:
        return False
    largest_pair = np.sort(np.bincount(problem.classes))[-2:].sum()
    return bool(len(problem) * largest_pair <= _FEW_KERNEL_VALUES)


def in_target_units(problem: Problem, options: Options) -> Options:
    """For the exact solver in a map's place. A map standardises the target, and LIBSVM does not."""
    if problem.task != REGRESS:
        return options
    unit = float(f"{problem.target_deviation:.2g}")
    options = replace(options, tol=float(f"{(options.tol or _EXACT_TOLERANCE) * unit:.3g}"))
    if options.tune:  # Which searches the other two in those units.
        return options
    if options.svm_type == EPSILON_SVR and options.epsilon is None:
        options = replace(options, epsilon=usual_epsilon(problem))
    return replace(options, C=options.C or unit)

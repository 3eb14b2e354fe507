"""The steps that come before a learner: hashing, scaling and a learned distance."""

from dataclasses import replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.base.memory import require_memory
from csvm.features.columns import Columns
from csvm.features.scaling.dense import DenseScaling
from csvm.features.scaling.sparse import SparseScaling
from csvm.features.step import Step
from csvm.learn.distinct import distinct_rows
from csvm.learn.options import DEFAULT, KERNEL, LIBSVM_KERNELS, LINEAR, MAP, Options, mode_of
from csvm.learn.problem import Problem
from csvm.model.model import ONE_CLASS, REGRESS
from csvm.rows import Rows

Prepared = tuple[tuple[Step, ...], Problem, Options]

_ALWAYS_DENSE_WIDTH, _LEAST_DENSITY, _WIDE_DENSITY, _WIDE = 256, 0.02, 0.1, 2000
_WILD_SPANS, _WILD_WEIGHT = 1000, 0.01


def prepare(problem: Problem, options: Options) -> Prepared:
    """The steps that the options ask for, the problem after them, and gamma if they affect it."""
    mode, steps = mode_of(options), list[Step]()
    if options.hash_bits and mode in (DEFAULT, LINEAR):
        from csvm.features.maps.hashing import Hashing

        steps.append(Hashing(options.hash_bits))
        problem = replace(problem, rows=steps[0].apply_all(problem.rows))
    stretched = mode == KERNEL and options.distance in ("diagonal", "full")
    if mode == DEFAULT or not (options.scale or stretched):
        return tuple(steps), problem, options
    if options.kernel == "precomputed":
        raise CsvmError("--scale and --distance change features, and -t 4 has none.")
    if mode in (KERNEL, MAP) and (options.kernel or "rbf") in LIBSVM_KERNELS and not options.gamma:
        options = replace(options, gamma=1.0 if stretched else 1 / max(problem.rows.width - 1, 1))
    steps += _learned_distance(problem, options) if stretched else [_scaling(problem, options)]
    rows = problem.rows
    for step in steps[-1 - stretched :]:
        rows = step.apply_all(rows)
    return tuple(steps), replace(problem, rows=rows), options


def _needs_zeros_and_signs(problem: Problem, options: Options) -> bool:
    if mode_of(options) not in (KERNEL, MAP):
        return False
    from csvm.features.kernels.forms import Kernel

    kernel = Kernel(options.kernel or "rbf")
    kernel.check_rows(problem.rows)  # Here the refusal can still quote the file.
    return kernel.form.histograms or options.map == "powerset" or options.min_support is not None


def _scaling(problem: Problem, options: Options) -> Step:
    """What --scale means: features from -1 to 1, or rows of length 1 if they are wide."""
    rows, columns = problem.rows, Columns.fit(problem.rows)
    if _needs_zeros_and_signs(problem, options):
        return SparseScaling.to_unit_range(rows, columns)
    if not holds_densely(rows, len(columns)):
        return SparseScaling.fit(rows, columns, problem.task != REGRESS)[0]
    shuffled = np.random.default_rng([options.seed or 0, 1]).permutation(len(rows))
    return DenseScaling.fit(rows, shuffled, columns, False, _regressed(problem))


def _learned_distance(problem: Problem, options: Options) -> list[Step]:
    from csvm.features.clustering.metric import Stretch
    from csvm.learn.pilot import Pilot

    if problem.task == ONE_CLASS:
        raise CsvmError("--distance is learned from labels, which -s 2 ignores.")
    if _needs_zeros_and_signs(problem, options):
        raise CsvmError(f"--distance makes negative values, which {options.kernel} cannot take.")
    scaling, shuffled = scaled(problem, options.seed)
    space = Pilot(shuffled, options.seed).space(options.distance or "plain")
    return [scaling, Stretch(space.padded(max(space.width, 1)))]


def _regressed(problem: Problem) -> np.ndarray | None:
    return problem.tame_targets if problem.task == REGRESS else None


def holds_densely(rows: Rows, features: int) -> bool:
    """Whether centring, which fills in the zeros, is affordable."""
    if features <= _ALWAYS_DENSE_WIDTH:
        return True
    density = rows.count_nonzero() / (len(rows) * features)
    return density >= (_WIDE_DENSITY if features > _WIDE else _LEAST_DENSITY)


def scaled(problem: Problem, seed: int | None) -> tuple[Step, Problem]:
    """The default model's scaling, and the problem's distinct rows, scaled and in random order."""
    chosen, row_weights = distinct_rows(problem, np.random.default_rng([seed or 0, 1]))
    columns = Columns.fit(problem.rows)
    step: Step
    rows: Rows
    if holds_densely(problem.rows, len(columns)):
        require_memory(4 * len(chosen) * len(columns), "the scaled rows", "Use --liblinear.")
        step = DenseScaling.fit(problem.rows, chosen, columns, True, _regressed(problem))
        rows = step.apply_to(problem.rows, chosen)
        if problem.task == REGRESS:
            # Squashed, a wild row still sits in a far corner, where it would steer a squared loss.
            wild = step.farthest(problem.rows)[chosen] > _WILD_SPANS
            row_weights[wild] *= _WILD_WEIGHT if wild.mean() < 0.01 else 1
    else:
        step, rows = SparseScaling.fit(problem.rows[chosen], columns, problem.task != REGRESS)
    groups = None if problem.groups is None else problem.groups[chosen]
    targets, classes = problem.targets[chosen], problem.classes[chosen]
    return step, replace(
        problem, rows=rows, targets=targets, row_weights=row_weights, classes=classes, groups=groups
    )

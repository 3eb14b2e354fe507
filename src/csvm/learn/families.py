"""What --tune searches: families of models, each with a ladder of values for every unset option."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from csvm.features.kernels.forms import FORMS, gamma_from_distances
from csvm.learn.default import TOLERANCE, wants_no_clusters
from csvm.learn.one_vs_rest import centre_and_spread, with_linear_defaults
from csvm.learn.options import DISTANCES, KERNEL, LINEAR, MAP, PAPER, Options, mode_of
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
from csvm.rows import DenseRows, Rows

Point = tuple[int, ...]
CLUSTERED = "clustered"
SHARE = "share of the usual clusters"
"""An axis that stands for -k, whose best value grows with the sample."""
_MOST_EXACT_ROWS = 100_000


@dataclass(eq=False)
class Axis:
    name: str
    values: list[Any]
    start: int
    scan: list[int] = field(default_factory=list)  # The places that the first round tries.


@dataclass(eq=False)
class Family:
    """Values along the last axis are fitted one after another, and share their work."""

    name: str
    options: Options
    axes: list[Axis]

    def __post_init__(self) -> None:
        """An option that the user gave is not searched."""
        self.axes = [axis for axis in self.axes if _is_unset(self.options, axis.name)]
        self.best: Point = tuple(axis.start for axis in self.axes)

    def at(self, point: Point) -> tuple[Options, float | None]:
        """The options at a point, and the share of the usual clusters if that is searched."""
        values = {axis.name: axis.values[at] for axis, at in zip(self.axes, point, strict=True)}
        share = values.pop(SHARE, None)
        return replace(self.options, **values), share


def _is_unset(options: Options, name: str) -> bool:
    value = getattr(options, "clusters" if name == SHARE else name)
    return value in (None, "auto") or (name == "gamma" and value == 0)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _costs(unit: float = 1.0, start: float = 8.0) -> Axis:
    exponents = range(-9, 16, 2)
    values = [
        2.0**exponent if unit == 1 else _rounded(unit * 2.0**exponent) for exponent in exponents
    ]
    middle = exponents.index(round(math.log2(start)))
    return Axis("C", values, middle, list(range(middle - 2, middle + 3)))


def _gammas(typical: float) -> Axis:
    middle = round(math.log2(typical))
    values = [2.0 ** (middle + step) for step in range(-10, 15)]
    return Axis("gamma", values, 10, [6, 8, 10, 12, 14])


def _tubes(problem: Problem) -> list[Axis]:
    if problem.task != REGRESS:
        return []
    spread = centre_and_spread(problem)[1]
    return [
        Axis("epsilon", [_rounded(spread * share) for share in (0.005, 0.02, 0.06, 0.15, 0.4)], 2)
    ]


def _kernel_family(name: str, problem: Problem, options: Options, rows: Rows | None) -> Family:
    """`rows` are as the kernel will see them; None if their mean squared norm is 1."""
    form, axes, unit = FORMS[options.kernel or "rbf"], [], 1.0
    if "gamma" in form.parameters:
        axes.append(
            _gammas(0.5 if rows is None else gamma_from_distances(rows, form.gamma_from or "rbf"))
        )
    if options.svm_type != 4:
        axes += _tubes(problem)
    if problem.task == REGRESS and options.map in (None, "exact") and mode_of(options) == KERNEL:
        # LIBSVM's C and -e are in the target's units.
        unit = centre_and_spread(problem)[1]
        options = replace(options, tol=options.tol or _rounded(1e-3 * unit))
    if options.svm_type in (1, 2):
        nus = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7]
        return Family(name, options, [*axes, Axis("nu", nus, 4, [2, 4, 6])])
    return Family(name, options, [*axes, _costs(unit)])


def _clustered_family(problem: Problem, options: Options, rows: Rows) -> Family:
    tubes = _tubes(problem) if options.epsilon is None else []
    filled = with_linear_defaults(problem, options, 1.0, TOLERANCE)
    options = replace(filled, C=options.C, epsilon=options.epsilon)
    if wants_no_clusters(rows, options):
        return Family("linear", replace(options, clusters=1), [*tubes, _costs(start=2)])
    axes = [
        Axis("distance", list(DISTANCES), 1, [0, 1, 2]),
        Axis(SHARE, [0.25, 0.5, 1.0, 2.0, 4.0], 2),
        Axis("overlap", [4, 8, 16, 32], 1 + (len(problem) < _MOST_EXACT_ROWS)),
        *tubes,
        Axis("C", [0.06, 0.25, 1.0, 4.0, 16.0], 2),
        Axis("lam", [0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0], 5, [2, 3, 4, 5, 6]),
    ]
    return Family(CLUSTERED, options, axes)


def rbf_options(problem: Problem, options: Options) -> Options | None:
    """The RBF machine that competes with the default model, unless the options rule it out."""
    if any(getattr(options, name) is not None for name in ("lam", "overlap", "loss", "hash_bits")):
        return None
    clusters = options.clusters or ("auto" if len(problem) > _MOST_EXACT_ROWS else None)
    return replace(options, kernel="rbf", clusters=clusters, scale=True, distance=None)


def families_for(
    problem: Problem, options: Options, rows: Rows, rbf_rows: Rows | None
) -> list[Family]:
    """`rows` are scaled for the options' own mode, and `rbf_rows` for `rbf_options`."""
    mode = mode_of(options)
    if mode in (KERNEL, MAP):
        stretched = options.distance in ("diagonal", "full")
        return [
            _kernel_family(options.kernel or "rbf", problem, options, None if stretched else rows)
        ]
    if mode == LINEAR:
        return [Family("linear", options, [*_tubes(problem), _costs(start=0.5)])]
    if mode == PAPER:
        counts = Axis("clusters", [2**power for power in range(13)], 4, [2, 4, 6])
        lambdas = Axis("lam", [0.01, 0.1, 1.0, 10.0, 100.0], 2)
        return [Family(PAPER, options, [counts, lambdas, *_tubes(problem), _costs(start=0.5)])]
    families = [_clustered_family(problem, options, rows)]
    if rbf := rbf_options(problem, options):
        usual = DISTANCES if isinstance(rows, DenseRows) else ("plain",)
        for distance in [options.distance] if options.distance else usual:
            if distance == "plain":
                families.append(_kernel_family("rbf", problem, rbf, rbf_rows))
            else:
                stretched_rbf = replace(rbf, distance=distance, scale=False)
                families.append(_kernel_family(f"rbf-{distance}", problem, stretched_rbf, None))
    return families

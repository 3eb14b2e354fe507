"""What --tune searches: a grid with an axis for each unset option."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from csvm.features.kernels.defaults import gamma_from_distances
from csvm.features.kernels.forms import Kernel
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.model.model import REGRESS
from csvm.rows import Rows

Point = tuple[int, ...]
"""A position on each axis."""


class Axis(NamedTuple):
    name: str  # An option's.
    values: Sequence[Any]
    start: int
    scan: Sequence[int] = ()  # The positions that the first round tries.


@dataclass(eq=False)
class SearchSpace:
    """Put last the axis along which fits share their work."""

    name: str
    options: Options
    axes: list[Axis]
    for_rows: Callable[[Options, int], Options] = lambda options, rows: options
    """Turns the axes' values into options for so many rows, if they depend on that."""
    trial_tol: float | None = None  # If trials may stop sooner than the final fit.

    def __post_init__(self) -> None:
        """An option that the user gave is not searched. As in LIBSVM, a gamma of 0 is unset."""
        given = vars(self.options) | {"gamma": self.options.gamma or None}
        self.axes = [axis for axis in self.axes if given[axis.name] in (None, "auto")]

    def at(self, point: Point, rows: int) -> Options:
        """The options at a point, for a fit of so many rows."""
        values = {axis.name: axis.values[at] for axis, at in zip(self.axes, point, strict=True)}
        return self.for_rows(replace(self.options, **values), rows)


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def cost_axis(start: float = 8.0, unit: float = 1.0) -> Axis:
    """Odd powers of two, times `unit`."""
    powers = [2.0**exponent for exponent in range(-9, 16, 2)]
    middle = powers.index(start)
    values = powers if unit == 1 else [rounded(unit * power) for power in powers]
    return Axis("C", values, middle, range(middle - 2, middle + 3))


def gamma_axes(kernel: Kernel, rows: Rows | None) -> list[Axis]:
    """If the kernel has a gamma. `rows` are as it sees them; None if their mean square is 1."""
    if "gamma" not in kernel.form.parameters:
        return []
    typical = 0.5 if rows is None else gamma_from_distances(rows, kernel.form.gamma_from or "rbf")
    middle = round(math.log2(typical))
    values = [2.0 ** (middle + step) for step in range(-10, 15)]
    return [Axis("gamma", values, 10, [6, 8, 10, 12, 14])]


def epsilon_axes(problem: Problem) -> list[Axis]:
    """-p, if the problem is a regression."""
    if problem.task != REGRESS:
        return []
    shares = (0.005, 0.02, 0.06, 0.15, 0.4)
    return [Axis("epsilon", [rounded(problem.target_deviation * share) for share in shares], 2)]

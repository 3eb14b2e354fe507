"""The maps, one to a row of `MAPS`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from csvm.features.columns import Columns
from csvm.features.kernels.forms import FORMS, PRECOMPUTED, Kernel
from csvm.features.maps import additive, fourier, powerset
from csvm.features.maps.common import share_filled
from csvm.features.maps.hashing import Hashing
from csvm.features.maps.nystroem import Nystroem
from csvm.features.maps.quadratic import Quadratic
from csvm.features.step import Step
from csvm.learn.kernels import kernel_for
from csvm.learn.options import Options
from csvm.learn.problem import Problem
from csvm.rows import Rows

_DENSE_QUADRATIC = 0.5  # From this share of non-zeros, a matrix of all products is quicker.


@dataclass(eq=False)
class Mapped:
    """Fitted steps with the training rows under them."""

    steps: tuple[Step, ...]
    problem: Problem
    basis: np.ndarray | None = None  # If `rows` are the steps' output times this matrix.

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    def then(self, step: Step | None) -> Mapped:
        return (
            self if step is None else Mapped((*self.steps, step), self.problem.then(step.apply_all))
        )

    def compacted(self) -> Mapped:
        """With only the columns in use."""
        return self.then(self.problem.columns())


class MapSettings(NamedTuple):
    kernel: Kernel
    components: int  # 0 for a map that has none.
    min_support: int
    hashing: Hashing | None
    seed: int

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 7])


class Map(NamedTuple):
    fit: Callable[[Mapped, MapSettings], Mapped]
    kernels: Collection[str]
    options: tuple[str, ...] = ()  # Those that only some maps take.
    components: int = 0  # The default.
    hashes_first: bool = False  # Whether it is fitted on hashed rows, which have signs.
    has_degree: bool = False  # Whether it takes -d with any kernel.
    keeps_zeros: Callable[[Rows, Options], bool] = lambda rows, options: False  # Under --scale.


def _identity(mapped: Mapped, settings: MapSettings) -> Mapped:
    return mapped.then(settings.hashing).compacted()


def _additive(mapped: Mapped, settings: MapSettings) -> Mapped:
    mapped = mapped.then(
        additive.Additive.fit(settings.kernel, mapped.rows, None, mapped.problem.columns())
    )
    return _identity(mapped, settings) if settings.hashing else mapped


def _fourier(mapped: Mapped, settings: MapSettings) -> Mapped:
    kernel, components = settings.kernel, settings.components
    return mapped.then(fourier.fit_fourier(kernel, mapped.rows, components, settings.rng()))


def _nystroem(mapped: Mapped, settings: MapSettings) -> Mapped:
    step = Nystroem.fit(settings.kernel, mapped.rows, settings.components, settings.rng())
    basis = step.basis()
    return Mapped(
        (*mapped.steps, step), mapped.problem.then(partial(step.features, basis=basis)), basis
    )


def _power_set(mapped: Mapped, settings: MapSettings) -> Mapped:
    kernel, hashing, rows = settings.kernel, settings.hashing, mapped.rows
    if settings.min_support > 1:  # Pruning needs the trie, so the hash is a step of its own.
        mapped = mapped.then(powerset.PowerSet.fit(kernel, rows, settings.min_support))
        return _identity(mapped, settings) if hashing else mapped
    if hashing:
        return mapped.then(powerset.PowerSet.fit(kernel, rows, hashing=hashing)).compacted()
    if kernel.name == "poly" and kernel.degree == 2 and kernel.coef0 >= 0:
        columns = Columns.fit(rows)
        if share_filled(rows, len(columns)) > _DENSE_QUADRATIC:
            return mapped.then(Quadratic(kernel, columns))
    return mapped.then(powerset.PowerSet.fit(kernel, rows))


def is_binary(rows: Rows) -> bool:
    return bool(((rows.values == 0) | (rows.values == 1)).all())


def _needs_zeros(rows: Rows, options: Options) -> bool:
    """Zeros keep the subsets few. Dense real values have none to keep, and need centring."""
    if options.min_support is not None or is_binary(rows):
        return True
    dense = share_filled(rows, len(Columns.fit(rows))) > _DENSE_QUADRATIC
    return not (dense and powerset.takes_reals(kernel_for(rows, replace(options, gamma=1.0))))


IDENTITY = "auto"
"""The linear kernel needs no map, so for it `auto` stays as it is."""
MAPS = {
    "powerset": Map(
        _power_set, powerset.KERNELS, ("min_support",), has_degree=True, keeps_zeros=_needs_zeros
    ),
    "fourier": Map(_fourier, fourier.SPECTRA, ("components",), 2000, hashes_first=True),
    "additive": Map(_additive, additive.SPECTRA),
    "nystroem": Map(_nystroem, FORMS.keys() - {PRECOMPUTED}, ("components",), 1000, True),
    IDENTITY: Map(_identity, ("linear",)),
}


def map_rows(row: Map, problem: Problem, settings: MapSettings) -> Mapped:
    """Fit a map. The mapped rows are float32."""
    mapped = row.fit(
        Mapped((), problem).then(settings.hashing if row.hashes_first else None), settings
    )
    return replace(mapped, problem=mapped.problem.then(methodcaller("astype", np.float32)))

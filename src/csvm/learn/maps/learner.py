"""Kernel maps as a mode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.kernels.defaults import settle_kernel
from csvm.features.maps.hashing import Hashing
from csvm.learn.clustered.machine import machines, settle_clusters
from csvm.learn.footprint import Footprint
from csvm.learn.kernels import kernel_for, scaled_for_kernel
from csvm.learn.learner import Fit, Learner
from csvm.learn.maps.choice import EXACT, choose_map, in_target_units
from csvm.learn.maps.table import MAPS, Map, MapSettings, map_rows
from csvm.learn.one_vs_rest import SvmSettings, settle_svm
from csvm.learn.options import KERNEL_ONLY, Options, flag_of, given, seed_of
from csvm.learn.preprocess import Prepared
from csvm.learn.problem import Problem
from csvm.model.linear import LinearMachine
lazy from csvm.learn.selection.space import SearchSpace, cost_axis, epsilon_axes, gamma_axes

TOLERANCE = 0.01
_PROBED_ROWS = 200


@dataclass(eq=False, kw_only=True)
class MappedSettings(SvmSettings):
    """The clusters' settings wait for the mapped rows."""

    row: Map
    mapping: MapSettings


class MapLearner(Learner[MappedSettings]):
    path_options = ("C",)

    def check(self, options: Options) -> None:
        for name in ("lam", "overlap"):
            if name in given(options) and options.clusters is None:
                raise CsvmError(
                    f"{flag_of(name)} shapes clusters, and a kernel map has none. Add -k."
                )
        super().check(options)
        if options.svm_type in KERNEL_ONLY and options.map not in (None, "auto"):
            raise CsvmError(f"-s {options.svm_type} needs an exact kernel. Use --map exact.")

    def resolve(self, problem: Problem, options: Options) -> Options:
        # The choice does not depend on gamma, whose default would take a pass over the rows.
        kernel = settle_kernel(problem.rows, options.kernel, 1.0, options.degree, options.coef0)
        options = replace(options, kernel=kernel.name, map=choose_map(problem, kernel, options))
        return in_target_units(problem, options) if options.map == EXACT else options

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        keep_zeros = options.scale and MAPS[str(options.map)].keeps_zeros(problem.rows, options)
        return scaled_for_kernel(problem, options, keep_zeros)

    def settle(self, problem: Problem, options: Options) -> MappedSettings:
        row, kernel = MAPS[str(options.map)], kernel_for(problem.rows, options)
        components = options.components or row.components
        hashing = Hashing(options.hash_bits) if options.hash_bits else None
        mapping = MapSettings(
            kernel, components, options.min_support or 1, hashing, seed_of(options)
        )
        parameters: dict = kernel.parameters | ({"degree": kernel.degree} if row.has_degree else {})
        options = replace(options, components=components or None, **parameters)
        svm = settle_svm(problem, options, TOLERANCE)
        return MappedSettings(**vars(svm), row=row, mapping=mapping)

    def fit(self, problem: Problem, settings: MappedSettings) -> Fit:
        return next(self.fit_path(problem, [settings]))

    def fit_path(self, problem: Problem, path: Sequence[MappedSettings]) -> Iterator[Fit]:
        mapped = map_rows(path[0].row, problem, path[0].mapping)
        for settings in path:
            machine, options = fit_mapped(mapped.problem, settings.options)
            if mapped.basis is not None:
                machine = _folded(machine, mapped.basis)
            yield Fit(mapped.steps, machine, options)

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        """A map's width is known, or else shows on a few rows."""
        if components := options.components or MAPS[str(options.map)].components:
            components = min(components, problem.size) if options.map == "nystroem" else components
            size, weights = 4.0 * components, components
            fixed = 4 * components * min(problem.rows.width, len(problem.columns()))
            fixed += 40 * components**2 * (options.map == "nystroem")
        else:
            some = problem.part(np.arange(0, len(problem), len(problem) // _PROBED_ROWS + 1))
            _, some, options = self.prepare(some, options)
            settings = self.settle(some, options)
            rows = map_rows(settings.row, some, settings.mapping).rows
            size, weights, fixed = 4 * rows.nbytes / len(rows), rows.width, 0
        usual = Footprint.of(problem, 2, clustered=options.clusters not in (None, 1), width=weights)
        return Footprint(usual.fixed + fixed, usual.per_row + 1.2 * size)

    def search_space(self, problem: Problem, options: Options) -> SearchSpace:
        rows = self.prepare(problem, options).problem.rows
        kernel = kernel_for(rows, options)
        axes = [*gamma_axes(kernel, rows), *epsilon_axes(problem), cost_axis()]
        return SearchSpace(kernel.name, options, axes)


def fit_mapped(problem: Problem, options: Options) -> tuple[LinearMachine, Options]:
    """A bias and any clusters on top of mapped rows, and the options with the clusters' choices."""
    settings = settle_svm(problem, replace(options, distance="plain"), TOLERANCE)
    if options.clusters not in (None, 1):
        order = np.random.default_rng([settings.seed, 1]).permutation(len(problem))
        settings = settle_clusters(problem, settings, order)
    return next(machines(problem, [settings])), replace(settings.options, distance=None)


def _folded(machine: LinearMachine, basis: np.ndarray) -> LinearMachine:
    """The machine that scores x as this one scores x @ basis."""

    def fold(matrix: np.ndarray) -> np.ndarray:
        product = basis.astype(np.float64) @ matrix
        return product.astype(np.float32 if machine.clusters else basis.dtype)

    clusters = machine.clusters
    if clusters:
        space = replace(clusters.space, projection=fold(clusters.space.projection))
        clusters = replace(clusters, space=space)
    return replace(machine, weights=fold(machine.weights), clusters=clusters)

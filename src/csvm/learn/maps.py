"""A kernel by its explicit map: the mapped rows, a bias and one linear SVM."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel, settle_kernel
from csvm.features.maps.additive import Additive
from csvm.features.maps.common import share_filled
from csvm.features.maps.fourier import fit_fourier
from csvm.features.maps.hashing import Hashing
from csvm.features.maps.nystroem import Nystroem
from csvm.features.maps.powerset import PowerSet
from csvm.features.maps.quadratic import Quadratic
from csvm.features.step import Step
from csvm.learn.default import fit_clustered
from csvm.learn.maps_choice import choose_map, exact_options
from csvm.learn.one_vs_rest import with_linear_defaults
from csvm.learn.options import Options
from csvm.learn.problem import Fit, Problem
from csvm.model.linear import LinearMachine
from csvm.rows import Rows

COST, TOLERANCE = 1.0, 0.01
COMPONENTS = {"fourier": 2000, "nystroem": 1000}
_DENSE_QUADRATIC = 0.5  # From this share of non-zeros, a matrix of all products is quicker.


@dataclass(eq=False)
class Mapped:
    """A fitted map with the training rows under it. It serves any C, loss, weights or clusters."""

    steps: tuple[Step, ...]
    rows: Rows  # float32
    basis: np.ndarray | None = None  # If `rows` are the steps' output times this matrix.

    def fit(self, problem: Problem, options: Options) -> Fit:
        """`options` are those that made the map, but for the solver's and the clusters'."""
        options = with_linear_defaults(problem, options, COST, TOLERANCE)
        machine, options = fit_clustered(self.rows, problem, options)
        if self.basis is not None:
            machine = _folded(machine, self.basis)
        return Fit(self.steps, machine, options)


def fit(problem: Problem, options: Options) -> Fit:
    options = settle_map(problem, options)
    if options.map == "exact":
        from csvm.learn import exact  # A map should not pay for importing it.

        return exact.fit(problem, options)
    return map_rows(problem.rows, options).fit(problem, options)


def settle_map(problem: Problem, options: Options) -> Options:
    """Fill in the kernel, its parameters and its map, which may turn out to be `exact`."""
    kernel = settle_kernel(
        problem.rows, options.kernel, options.gamma, options.degree, options.coef0
    )
    name = choose_map(problem, kernel, options)
    options = replace(options, kernel=kernel.name, map=name, **kernel.parameters)
    if name == "exact":
        return exact_options(problem, options)
    if name == "powerset":
        return replace(options, degree=kernel.degree)
    return replace(options, components=options.components or COMPONENTS.get(name))


def map_rows(rows: Rows, options: Options) -> Mapped:
    """Fit the map to raw rows. `options` are from `settle_map`, and do not say `exact`."""
    kernel = settle_kernel(rows, options.kernel, options.gamma, options.degree, options.coef0)
    hashing = Hashing(options.hash_bits) if options.hash_bits else None
    rng = np.random.default_rng([options.seed or 0, 7])
    steps: list[Step] = []
    basis = None

    def through(step: Step) -> Rows:
        steps.append(step)
        return step.apply_all(rows)

    if options.map == "additive":  # Hashed afterwards, as it cannot take the hash's signs.
        rows = through(Additive.fit(kernel, rows))
    elif options.map == "powerset":
        least = options.min_support or 1
        rows = through(_power_set(kernel, rows, least, hashing))
        if hashing and least == 1:
            rows, hashing = through(Columns.fit(rows)), None
    if hashing:
        rows = through(hashing)

    if options.map == "fourier":
        rows = through(fit_fourier(kernel, rows, options.components or 0, rng))
    elif options.map == "nystroem":
        nystroem = Nystroem.fit(kernel, rows, options.components or 0, rng)
        steps.append(nystroem)
        basis = nystroem.basis()
        rows = nystroem.features(rows, basis)
    elif hashing or not steps:
        rows = through(Columns.fit(rows))
    return Mapped(tuple(steps), rows.astype(np.float32), basis)


def _power_set(kernel: Kernel, rows: Rows, least: int, hashing: Hashing | None) -> Step:
    """Pruning needs the trie, so then the hash is left to a step of its own."""
    if least > 1:
        return PowerSet.fit(kernel, rows, least)
    if kernel.name == "poly" and kernel.degree == 2 and kernel.coef0 >= 0 and not hashing:
        columns = Columns.fit(rows)
        if share_filled(rows, len(columns)) > _DENSE_QUADRATIC:
            return Quadratic(kernel, columns)
    return PowerSet.fit(kernel, rows, hashing=hashing)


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

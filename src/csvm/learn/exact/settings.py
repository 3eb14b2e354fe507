"""The exact solver's settings, with LIBSVM's defaults."""

from dataclasses import dataclass, replace

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.kernels.forms import Kernel
from csvm.learn.kernels import kernel_for
from csvm.learn.learner import Settings
from csvm.learn.options import C_SVC, EPSILON_SVR, KERNEL_ONLY, NU_SVC, NU_SVR, Options, bytes_in
from csvm.learn.problem import Problem
from csvm.solvers.smo.cache import CacheBudget

TOLERANCE = 0.001
ROWS_PER_CLUSTER = 4000
"""For -k auto. Smaller clusters are little quicker, and lose accuracy on noisy data."""
_FEWEST_CLUSTERS = 4  # With each row in two, fewer would be slower than none.
_DEFAULT_MEGABYTES = 640
_USED_BY = {"C": (C_SVC, EPSILON_SVR, NU_SVR), "nu": KERNEL_ONLY, "epsilon": (EPSILON_SVR,)}


@dataclass(eq=False, kw_only=True)
class ExactSettings(Settings):
    svm_type: int
    function: Kernel
    C: float
    nu: float
    epsilon: float
    tol: float
    clusters: int
    budget: CacheBudget
    most_steps: float = np.inf  # For each dual, if fewer than the solver's own limit.

    @property
    def calibrates(self) -> bool:
        """Whether pairs of classes get sigmoids."""
        return bool(self.asked.probability) and self.svm_type in (C_SVC, NU_SVC)


def settle(problem: Problem, options: Options) -> ExactSettings:
    """Refuses what this kind of SVM cannot do with these rows."""
    kernel, svm_type = kernel_for(problem.rows, options), options.svm_type or C_SVC
    idle: dict = {name: None for name, users in _USED_BY.items() if svm_type not in users}
    parameters: dict = dict.fromkeys(("gamma", "degree", "coef0")) | kernel.parameters
    settings = ExactSettings(
        asked=replace(options, kernel=kernel.name, **parameters, **idle),
        unused=(*idle, *(["clusters"] if options.clusters is None else [])),
        svm_type=svm_type,
        function=kernel,
        C=options.C or 1.0,
        nu=options.nu or 0.5,
        epsilon=0.1 if options.epsilon is None else options.epsilon,
        tol=options.tol or TOLERANCE,
        clusters=_cluster_count(problem, options),
        budget=CacheBudget(cache_bytes(options)),
    )
    if svm_type == NU_SVC:
        _check_nu(problem, settings)
    return settings


def cache_bytes(options: Options) -> float:
    """-m, within a quarter of --memory."""
    size = (options.cache_size or _DEFAULT_MEGABYTES) * 2.0**20
    return size if options.memory is None else min(size, bytes_in(options.memory) / 4)


def _cluster_count(problem: Problem, options: Options) -> int:
    if options.clusters != "auto":
        return int(options.clusters or 1)
    count = problem.size // ROWS_PER_CLUSTER
    if problem.whole:
        return max(count, _FEWEST_CLUSTERS)
    return count if count >= _FEWEST_CLUSTERS else 1


def _check_nu(problem: Problem, settings: ExactSettings) -> None:
    if settings.asked.balanced:
        raise CsvmError("--balanced weights C, which -s 1 does not have. Use -s 0.")
    sizes = np.bincount(problem.classes, problem.row_weights)
    small, large = sizes[sizes > 0].min(), sizes.max()
    if settings.nu * (small + large) / 2 > small:
        most = 2 * small / (small + large)
        unit = 10 ** (np.floor(np.log10(most)) - 2)
        raise CsvmError(
            f"specified nu is infeasible: classes of {small:g} and {large:g} rows allow "
            f"-n {most // unit * unit:.3g} at most."
        )

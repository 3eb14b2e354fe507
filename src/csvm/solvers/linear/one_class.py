"""The linear one-class SVM (Schoelkopf et al., 2001), whose score is w.x - rho.

    minimise  1/2 |w|^2,   w = sum_i a_i x_i,   where  0 <= a_i <= u_i,  sum_i a_i = nu sum_i u_i

This is the kernel solver's dual. Frank-Wolfe steps, which cost two products with the rows each,
first put nearly every a_i on its final bound.
"""

import numpy as np

from csvm.features.kernels.blocks import Layout, Panel
from csvm.features.kernels.forms import Kernel
from csvm.rows import Rows
from csvm.solvers.linear.newton import Primal
from csvm.solvers.smo.cache import CacheBudget
from csvm.solvers.smo.duals import Duals
from csvm.solvers.smo.gram import ComputedGram
from csvm.solvers.smo.solver import solve

_FRANK_WOLFE_STEPS = 10
_CACHE_BYTES = 8 << 20  # Small blocks suit a kernel whose whole gradient is cheap.


class _LinearGram(ComputedGram):
    def matrix(self) -> np.ndarray:
        """Few rows are ever in a block, so the others are not laid out."""
        return Panel(self.layout.points(self.rows[self.members], float), kept=True).own_matrix()


def minimise_one_class(rows: Rows, bounds: np.ndarray, nu: float, tolerance: float) -> Primal:
    """w, followed by -rho, once no KKT condition is off by `tolerance`. `bounds` is u.

    Scores go with |x|^2 and the sum of a, so the tolerance is lowered where those are small.
    """
    tolerance *= min(float(rows.squared_norms().mean()) / 100, 1) or 1
    tolerance *= min(nu * float(bounds.sum()), 1)
    count, alphas = len(rows), _start(rows, bounds, nu)
    gram = _LinearGram(Layout.of(Kernel("linear"), rows), rows, np.arange(count), single=False)
    zeros, steps = np.zeros((1, count)), np.zeros(1, np.int64)
    duals = Duals(alphas[None], zeros.copy(), zeros, bounds[None], 0.0, count, steps)
    solve(gram, duals, tolerance, CacheBudget(_CACHE_BYTES))
    kkt, w = duals.check_kkt(), rows.transposed_dot(duals.beta.T).ravel()
    support, converged = int(np.count_nonzero(duals.beta)), bool(kkt.gaps[0] <= tolerance)
    return Primal(np.append(w, kkt.multipliers), w @ w / 2, int(steps[0]), support, converged)


def _start(rows: Rows, bounds: np.ndarray, nu: float) -> np.ndarray:
    """The corner of the feasible set that the last Frank-Wolfe step heads for."""
    w = rows.transposed_dot(nu * bounds[:, None])
    for _ in range(_FRANK_WOLFE_STEPS):
        order, corner = np.argsort(rows.dot(w).ravel()), np.empty(len(rows))
        before = np.cumsum(bounds[order]) - bounds[order]
        corner[order] = (nu * bounds.sum() - before).clip(0, bounds[order])
        direction = rows.transposed_dot(corner[:, None]) - w
        slope, curvature = np.vdot(w, direction), np.vdot(direction, direction)
        if not -slope > 1e-7 * np.vdot(w, w):
            break
        w += min(-slope / curvature, 1) * direction
    return corner

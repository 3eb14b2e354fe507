"""The loss's Hessian X' D X, carried from step to step."""

from typing import NamedTuple

import numpy as np

from csvm.solvers.linear.design import Design

_SAME = 1e-14  # Of the largest curvature.
_ROUNDING = 1e-13
_EXACT_UPDATES = 1e10  # In a larger X' D X, taking rows out would leave errors beside the penalty.


class Hessian(NamedTuple):
    curvatures: np.ndarray  # D
    gram: np.ndarray  # X' D X
    peaks: np.ndarray  # The largest that its diagonal has been, which sets its rounding errors.

    @classmethod
    def of(cls, design: Design, curvatures: np.ndarray, earlier: Hessian | None) -> Hessian:
        """Few rows change sides between steps, or values of C: only they are added."""
        level = curvatures.max(initial=0)
        if earlier and level and 0 < earlier.gram.max() < _EXACT_UPDATES:
            ratio = level / earlier.curvatures.max()
            change = curvatures - ratio * earlier.curvatures
            change[abs(change) <= _SAME * level] = 0
            if 2 * np.count_nonzero(change) < np.count_nonzero(curvatures):
                gram = ratio * earlier.gram + design.gram(change.clip(0))
                peaks = np.maximum(ratio * earlier.peaks, gram.diagonal())
                return cls(curvatures, gram - design.gram((-change).clip(0)), peaks)
        gram = design.gram(curvatures)
        return cls(curvatures, gram, gram.diagonal().copy())

    def block(self, chosen: np.ndarray) -> np.ndarray:
        """Those rows and columns, raised so that rounding leaves no negative curvature."""
        return self.gram[np.ix_(chosen, chosen)] + np.diag(_ROUNDING * self.peaks[chosen])

"""What the training rows say about a new row that equals some of them."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require, require_array
from csvm.rows import Rows


@dataclass(eq=False)
class Recurring(Stored):
    """Such a row's scores move a share of the way to those rows' mean target."""

    fingerprints: np.ndarray  # uint64 (distinct rows,), ascending
    means: np.ndarray  # float32 (distinct rows, outputs)
    shares: np.ndarray  # float32 (distinct rows,)

    def correct(self, rows: Rows, scores: np.ndarray) -> None:
        """Change the raw rows' `scores` in place."""
        keys = rows.fingerprints()
        places = self.fingerprints.searchsorted(keys).clip(max=len(self.shares) - 1)
        known = np.flatnonzero(self.fingerprints[places] == keys)
        places = places[known]
        scores[known] += self.shares[places, None] * (self.means[places] - scores[known])

    def check(self, outputs: int) -> None:
        require_array(self.fingerprints, np.uint64, None)
        require_array(self.means, np.float32, len(self.fingerprints), outputs)
        require_array(self.shares, np.float32, len(self.fingerprints))
        require(len(self.shares), "its recurring rows are missing")

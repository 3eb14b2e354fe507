"""Short cuts past scikit-learn's checks, which are a third of a small fit.

Each takes only input on which the check would do nothing, and leaves the rest to it.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_IMMUTABLE = {bool, int, float, str, type(None)}
_MOST_REMEMBERED = 1024

_valid_parameters: set[tuple] = set()


class RemembersValidParameters(BaseEstimator):
    def _validate_params(self) -> None:
        values = tuple(getattr(self, name, None) for name in self._parameter_constraints)
        types = tuple(map(type, values))  # 1 == 1.0 == True, but not to the check.
        key = (type(self), types, values) if _IMMUTABLE.issuperset(types) else ()
        if key not in _valid_parameters:
            super()._validate_params()
            if key and len(_valid_parameters) < _MOST_REMEMBERED:
                _valid_parameters.add(key)


def is_plain_matrix(estimator: BaseEstimator, X: Any) -> bool:
    """Whether X needs no converting, and the estimator has no column names to compare."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype == np.float64
        and X.flags.c_contiguous
        and not hasattr(estimator, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )


def is_whole_vector(y: Any) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iub"

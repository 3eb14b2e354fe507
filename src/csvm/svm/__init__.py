"""`sklearn.svm` on csvm's solvers: the same classes, parameters, defaults and fitted attributes."""

from csvm.base.extras import require_extra

require_extra("sklearn", "sklearn", "csvm.svm")

from sklearn.svm import l1_min_c  # noqa: E402

from csvm.svm.kernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM  # noqa: E402
from csvm.svm.linear import LinearSVC, LinearSVR  # noqa: E402

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]

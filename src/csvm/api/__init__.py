"""The Python front: estimators in scikit-learn's manner, which do not need scikit-learn."""

from csvm.api.estimators import ClusteredSVC, ClusteredSVR, OneClassSVM
from csvm.api.loading import load_model, read_libsvm
from csvm.base.errors import CsvmError, CsvmWarning

__all__ = [
    "ClusteredSVC",
    "ClusteredSVR",
    "CsvmError",
    "CsvmWarning",
    "OneClassSVM",
    "load_model",
    "read_libsvm",
]

"""A tuned kernel SVM's accuracy at a linear SVM's cost."""

# Lazily, as the commands must set up BLAS before NumPy loads.
lazy from csvm.api import ClusteredSVC, ClusteredSVR, OneClassSVM, load_model, read_libsvm
lazy from csvm.base.errors import CsvmError, CsvmWarning

__all__ = [
    "ClusteredSVC",
    "ClusteredSVR",
    "CsvmError",
    "CsvmWarning",
    "OneClassSVM",
    "load_model",
    "read_libsvm",
]

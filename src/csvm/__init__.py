"""A tuned kernel SVM's accuracy at a linear SVM's cost."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "ClusteredSVC",
    "ClusteredSVR",
    "CsvmError",
    "CsvmWarning",
    "OneClassSVM",
    "load_model",
    "read_libsvm",
]

if TYPE_CHECKING:
    from csvm.api import ClusteredSVC, ClusteredSVR, OneClassSVM, load_model, read_libsvm
    from csvm.base.errors import CsvmError, CsvmWarning
else:
    # Nothing is imported until it is asked for: the commands must set up BLAS before NumPy loads.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'csvm' has no attribute {name!r}")
        return getattr(import_module("csvm.api"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]

"""A pytest plugin that puts csvm's classes in `sklearn.svm`, and takes its solvers away."""

import pytest
import sklearn.svm

import csvm.svm
from tests.svm.known_failures import KNOWN_FAILURES


class NoSolver:
    """Stands where scikit-learn's estimators look for LIBSVM and LIBLINEAR."""

    def __getattr__(self, name):
        raise AssertionError(f"scikit-learn's own solver was asked for {name}")


def pytest_configure():
    for name in csvm.svm.__all__:
        setattr(sklearn.svm, name, getattr(csvm.svm, name))
    sklearn.svm._base.libsvm = sklearn.svm._base.libsvm_sparse = NoSolver()
    sklearn.svm._base.liblinear = NoSolver()


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := KNOWN_FAILURES.get(item.name) or KNOWN_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))

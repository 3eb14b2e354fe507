"""A pytest plugin that puts csvm's classes in `sklearn.svm`, and takes its solvers away."""

import sklearn.svm

import csvm.svm


class NoSolver:
    """Stands where scikit-learn's estimators look for LIBSVM and LIBLINEAR."""

    def __getattr__(self, name):
        raise AssertionError(f"scikit-learn's own solver was asked for {name}")


def pytest_configure():
    for name in csvm.svm.__all__:
        setattr(sklearn.svm, name, getattr(csvm.svm, name))
    sklearn.svm._base.libsvm = sklearn.svm._base.libsvm_sparse = NoSolver()
    sklearn.svm._base.liblinear = NoSolver()

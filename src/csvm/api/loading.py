"""Data files and model files, for Python."""

import os
from typing import Any

from csvm.api.estimators import ClusteredSVC, ClusteredSVR, OneClassSVM
from csvm.base.parallel import using_cores
from csvm.files.data import read_table
from csvm.files.model_file import read_model
from csvm.model.model import CLASSIFY, REGRESS
lazy from csvm.api.matrices import as_matrices


def load_model(path: str | os.PathLike[str]) -> ClusteredSVC | ClusteredSVR | OneClassSVM:
    """The fitted estimator in any file that csvm-predict takes. No code in the file is run."""
    model = read_model(os.fspath(path))
    estimator: ClusteredSVC | ClusteredSVR | OneClassSVM
    if model.task == CLASSIFY:
        estimator = ClusteredSVC()
    else:
        estimator = ClusteredSVR() if model.task == REGRESS else OneClassSVM()
    estimator._adopt(model, from_file=True)
    return estimator.set_params(**estimator.options_)


def read_libsvm(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], labelled: bool = True
) -> tuple[Any, ...]:
    """X and y of each file in turn: a SciPy `csr_array`, and float64 labels (0 if not `labelled`).

    The matrices have the same columns. Column j is index j + 1, or j if any file uses index 0.
    """
    with using_cores(None):
        tables = [read_table(os.fspath(one), labelled) for one in (path, *more)]
    matrices = as_matrices([table.rows for table in tables])
    return tuple(
        part for X, table in zip(matrices, tables, strict=True) for part in (X, table.labels)
    )

"""What the solvers run inside, when scikit-learn's estimators call them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from csvm.api.parameters import jobs_from, naming_parameters
from csvm.base.blas import one_blas_thread
from csvm.base.errors import CsvmError, muted
from csvm.base.parallel import using_cores

_WORTH_THREADS = 1 << 23  # With less, they would only wait for each other to leave the interpreter.


@contextmanager
def threads(work: int) -> Iterator[None]:
    """CSVM_JOBS, or else OMP_NUM_THREADS, by which joblib gives each worker its share.

    `work` is a rough count of the arithmetic.
    """
    share = os.environ.get("OMP_NUM_THREADS", "")
    jobs = jobs_from(None) or (int(share) if share.isdecimal() else None)
    jobs = 1 if work < _WORTH_THREADS else jobs
    with one_blas_thread(), using_cores(jobs):
        yield


@contextmanager
def solving() -> Iterator[None]:
    """Without csvm's warnings and advice, which name options that these estimators lack."""
    try:
        with muted(), naming_parameters(), np.errstate(all="ignore"):
            yield
    except CsvmError as error:
        raise CsvmError(str(error).partition(". ")[0]) from None

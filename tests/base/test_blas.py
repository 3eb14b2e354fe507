import threading
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from csvm.base import blas
from csvm.base.blas import one_blas_thread
from csvm.base.parallel import thread_map, using_cores


def blas_threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


def test_the_limit_holds_until_the_last_of_overlapping_threads_leaves():
    blas._libraries.cache_clear()
    if (before := blas_threads()) == {1}:
        pytest.skip("BLAS has one thread already")
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_threads).result() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before
        with threadpool_limits(3):  # Neither thread has kept control.
            assert blas_threads() == {3}


def test_the_hosts_own_limit_comes_back():
    with threadpool_limits(3):
        with one_blas_thread():
            assert blas_threads() == {1}
        assert blas_threads() == {3}


class LimitedByThread(threading.local):
    """As MKL is."""

    num_threads = 8
    internal_api = "mkl"

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_limit_for_each_thread_reaches_the_helpers(monkeypatch):
    library, both = LimitedByThread(), threading.Barrier(2, timeout=30)
    controller = ThreadpoolController()
    controller.lib_controllers = [library]
    monkeypatch.setattr(blas, "_libraries", lambda with_scipy: controller)
    with one_blas_thread(), using_cores(2):
        assert thread_map(lambda _: (both.wait(), library.num_threads)[1], range(2)) == [1, 1]
    assert library.num_threads == 8

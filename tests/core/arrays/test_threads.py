import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from covaria import Moments
from covaria.core.arrays import threads
from covaria.core.arrays.threads import in_parallel
from tests.samples import LDA, blobs, close


def limits():
    return [pool["num_threads"] for pool in threadpool_info()]


def test_the_blas_limit_survives_concurrent_fits_and_errors():
    X, y = blobs(20_000, 20)
    before = limits()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: Moments.of(X, y), range(12)))
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number, [1, 0, 2])
    assert limits() == before
    with threadpool_limits(1):
        alone = Moments.of(X, y)
    for moments in results:
        close(moments.covariance(), alone.covariance(), 1e-12)


def test_no_thread_is_used_beyond_the_limit():
    with threadpool_limits(1):
        assert set(in_parallel(lambda _: threading.get_ident(), range(8))) == {
            threading.get_ident()
        }


def on_two_threads(function):
    """Each call waits for the other, so one thread alone would fail."""
    both = threading.Barrier(2, timeout=20)
    return in_parallel(lambda _: (both.wait(), function())[1], range(2))


def test_another_thread_can_set_its_limit_after_a_fit():
    def limited(count):
        with threadpool_limits(count, "blas"):
            return threads.allowed_threads()

    with threads.single_threaded_blas():
        pass
    with ThreadPoolExecutor(1) as pool:
        assert [pool.submit(limited, count).result() for count in (1, 2)] == [1, 2]


class LimitedByThread(threading.local):
    """A BLAS like MKL."""

    count = 2
    lib_controllers = property(lambda self: [self])

    def get_num_threads(self):
        return self.count

    @contextmanager
    def limit(self, limits):
        before, self.count = self.count, limits
        yield
        self.count = before


def test_a_limit_that_each_thread_keeps_is_set_on_each(monkeypatch):
    blas = LimitedByThread()
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    assert on_two_threads(blas.get_num_threads) == [1, 1]
    assert blas.count == 2


def test_the_cores_are_used_where_no_blas_is_found(monkeypatch):
    none = ThreadpoolController().select(user_api="no such")
    monkeypatch.setattr(threads, "_blas", lambda: none)
    for variable in threads.THREAD_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    assert threads.allowed_threads() == 3
    assert len(set(on_two_threads(threading.get_ident))) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.allowed_threads() == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("shape", [(20, 4), (10, 100), (7000, 100)])
def test_a_forked_child_fits_a_polars_frame(shape):
    X, y = blobs(*shape)
    half = pl.DataFrame(X, orient="row")
    frame = pl.concat([half[:9], half[9:]], rechunk=False)
    labels = pl.Series(np.array(["b", "a", "c"])[y])
    labels.sort()  # Starts Polars' threads, which the child will lack.
    expected = LDA().fit(frame, labels).typicality(frame[:20])

    def check():
        close(LDA().fit(frame, labels).typicality(frame[:20]), expected)

    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_the_earliest_items_error_is_raised_even_if_a_later_one_fails_first():
    has_failed = threading.Event()

    def fail(number):
        if number == 0:
            has_failed.wait(1)
        has_failed.set()
        raise ValueError(number)

    with pytest.raises(ValueError, match="0"):
        in_parallel(fail, [0, 1])

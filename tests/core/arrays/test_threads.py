import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from covaria import Moments
from covaria.core.arrays.threads import in_parallel
from tests.samples import blobs, close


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

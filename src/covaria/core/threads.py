"""Run work on as many threads as BLAS may use, each with single-threaded BLAS."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# The least work that repays starting a thread.
THREAD_OPERATIONS = 4e6
# The BLAS limit is global to the process, so one call at a time may lower and restore it.
_limit_owner = threading.Lock()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def allowed_threads() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yields how many threads the caller may use instead: 1 in a nested or concurrent call."""
    if not _limit_owner.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = allowed_threads()
        with _blas().limit(limits=1):
            yield allowed
    finally:
        _limit_owner.release()


def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], operations: float = math.inf
) -> list[Result]:
    """Apply `function` to each item; on threads, if `operations` multiply-adds repay them."""
    if len(items) > 1 and operations >= 2 * THREAD_OPERATIONS:
        with single_threaded_blas() as allowed:
            if allowed > 1:
                with ThreadPoolExecutor(min(allowed, len(items))) as pool:
                    return list(pool.map(function, items))
    return [function(item) for item in items]


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of `step` items; the last may be shorter."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def shares(count: int, operations: float, most: int | None = None) -> list[slice]:
    """Split `count` items evenly among as many threads as `operations` multiply-adds repay."""
    worthwhile = int(operations // THREAD_OPERATIONS)
    if worthwhile < 2:
        return [slice(0, count)]
    workers = max(1, min(allowed_threads(), worthwhile, count if most is None else most))
    return spans(count, -(-count // workers))

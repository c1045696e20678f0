"""Run work on as many threads as BLAS may use, each with single-threaded BLAS."""

import functools
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# The least work, in multiply-adds, that is worth starting a thread for.
THREAD_OPERATIONS = 1.2e7
# The BLAS limit may be global to the process, so one call at a time may lower and restore it.
_limit_owner = threading.Lock()
# Thread limits of a BLAS that threadpoolctl cannot see, such as Apple's.
THREAD_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork. It starts them on demand."""
    return ThreadPoolExecutor(1024, thread_name_prefix="covaria")


def allowed_threads() -> int:
    """As many as BLAS may use; where none is found, as many as there are cores."""
    if libraries := _blas().lib_controllers:
        return int(min(library.get_num_threads() for library in libraries))
    for setting in map(os.environ.get, THREAD_VARIABLES):
        if setting and setting.isdigit() and int(setting):
            return int(setting)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yields how many threads the caller may use instead: 1 in a nested or concurrent call."""
    if not _limit_owner.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = allowed_threads()
        with _blas().limit(limits=1):
            # While another thread has a limit in force, OpenBLAS ignores this one's.
            yield 1 if _blas().lib_controllers and allowed_threads() > 1 else allowed
    finally:
        _limit_owner.release()


def blas_for(operations: float) -> AbstractContextManager[Any]:
    """Limit BLAS to one thread for medium-sized work.

    More would gain nothing, and would then busy-wait on the cores that the next scan needs.
    """
    return single_threaded_blas() if 1e4 < operations < 5e7 else nullcontext()


def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], operations: float = math.inf
) -> list[Result]:
    """Map `function` over the items, on threads if `operations` multiply-adds justify them.

    Of several errors, that of the earliest item is raised, as it would be without threads.
    """
    if len(items) < 2 or operations < 2 * THREAD_OPERATIONS:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting, errors = deque(range(len(items))), dict[int, Exception]()

    def work() -> None:
        try:
            while waiting:
                try:
                    index = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[index] = function(items[index])
                except Exception as error:
                    errors[index] = error
                    return
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads take nothing new.

    def assist() -> None:
        with _blas().limit(limits=1):  # MKL, and OpenBLAS on OpenMP, keep a limit for each thread.
            work()

    with single_threaded_blas() as allowed:
        others = [_pool(os.getpid()).submit(assist) for _ in range(min(allowed, len(items)) - 1)]
        try:
            work()
        finally:
            wait(others)
    for other in others:
        other.result()
    if errors:
        raise errors.pop(min(errors))
    return results


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of `step` items; the last may be shorter."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def shares(count: int, operations: float, most: int | None = None) -> list[slice]:
    """Split `count` items evenly among as many threads as `operations` multiply-adds justify."""
    worthwhile = int(operations // THREAD_OPERATIONS)
    if worthwhile < 2:
        return [slice(0, count)]
    workers = max(1, min(allowed_threads(), worthwhile, count if most is None else most))
    return spans(count, -(-count // workers))

"""Run work on as many threads as BLAS may use, each with single-threaded BLAS."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# The BLAS limit is global to the process, so one call at a time may lower and restore it.
_limit_owner = threading.Lock()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def allowed_threads() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to each item. Nested and concurrent calls stay on their own thread."""
    if len(items) > 1 and _limit_owner.acquire(blocking=False):
        try:
            workers = min(allowed_threads(), len(items))
            if workers > 1:
                with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
                    return list(pool.map(function, items))
        finally:
            _limit_owner.release()
    return [function(item) for item in items]


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of `step` items; the last may be shorter."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def shares(count: int, operations: float, most: int | None = None) -> list[slice]:
    """Split `count` items evenly among as many threads as `operations` multiply-adds repay."""
    worthwhile = int(operations // 4e6)
    if worthwhile < 2:
        return [slice(0, count)]
    workers = max(1, min(allowed_threads(), worthwhile, count if most is None else most))
    return spans(count, -(-count // workers))

"""How hot loops are compiled, and spread over threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba

from gridzoo.core.code_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_UNCOUNTED: dict[str, Any] = _OPTIONS | {"_nrt": False}
_INLINED: dict[str, Any] = _UNCOUNTED | {"forceinline": True, "no_cpython_wrapper": True}
_most_threads = ContextVar("most_threads", default=1024)
_MIN_OPERATIONS_PER_THREAD = 2_000_000  # about a millisecond, which repays starting a thread


def compiled(function: Function) -> Function:
    """Compile on first use, and cache on disk."""
    return _cached(function, _OPTIONS)


def in_place(function: Function) -> Function:
    """Compile a loop that allocates nothing, so that its array views need no reference counts."""
    return _cached(function, _UNCOUNTED)


def inlined(function: Function) -> Function:
    """Compile a helper into the `in_place` loops that call it."""
    return numba.njit(**_INLINED)(function)


def _cached(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = cache_for(function)  # where `cache=True` puts numba's own
    return dispatcher


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Hold `run_threaded` to `count` threads."""
    token = _most_threads.set(count)
    try:
        yield
    finally:
        _most_threads.reset(token)


def run_threaded(loop: Callable[[int, int], None], count: int, operations_each: int) -> None:
    """Call `loop(start, stop)` over `range(count)`, on up to `NUMBA_NUM_THREADS` threads.

    The threads end with the call, so a later fork inherits none. A call from inside such a loop starts no more.
    """
    worthwhile = count * operations_each // _MIN_OPERATIONS_PER_THREAD
    threads = min(numba.config.NUMBA_NUM_THREADS, _most_threads.get(), count, worthwhile)  # type: ignore[attr-defined]
    if threads <= 1:
        return loop(0, count)
    edges = [count * thread // threads for thread in range(threads + 1)]
    with ThreadPoolExecutor(threads, initializer=_most_threads.set, initargs=(1,)) as pool:
        for share in [pool.submit(loop, start, stop) for start, stop in pairwise(edges)]:
            share.result()

"""The one pool of threads, which stay alive between calls."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")

MAX_THREADS = 1024
_most_threads = ContextVar("most_threads", default=MAX_THREADS)


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    token = _most_threads.set(count)
    try:
        yield
    finally:
        _most_threads.reset(token)


def usable_threads() -> int:
    """`NUMBA_NUM_THREADS`, which is all cores unless it is set, or any lower limit."""
    return min(numba.config.NUMBA_NUM_THREADS, _most_threads.get())  # type: ignore[attr-defined]


def shares_of(count: int, least_each: int) -> list[slice]:
    """`range(count)` in even parts, one for each thread that it can keep busy."""
    n_shares = max(min(usable_threads(), count // max(least_each, 1)), 1)
    return [slice(*ends) for ends in pairwise(count * share // n_shares for share in range(n_shares + 1))]


def on_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`work` on each part at once. It starts no threads of its own, and all have ended before an error is raised."""
    if len(parts) <= 1 or usable_threads() == 1:
        return [work(part) for part in parts]
    with limited_threads(1), _libraries().limit(limits=1, user_api="blas"):
        others = [_pool().submit(work, part) for part in parts[1:]]
        try:
            first = work(parts[0])
        finally:
            wait(others)
    return [first, *(each.result() for each in others)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "gridzoo", initializer=_most_threads.set, initargs=(1,))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked child has none of its parent's threads

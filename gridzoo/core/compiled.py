"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from gridzoo.core.code_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_UNCOUNTED: dict[str, Any] = _OPTIONS | {"_nrt": False}
_INLINED: dict[str, Any] = _UNCOUNTED | {"forceinline": True, "no_cpython_wrapper": True}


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

"""Refusing the first faulty element of a table, by name."""

import numpy as np

from gridzoo.core.batch import Bools
from gridzoo.core.errors import InputError


def refuse_any(is_faulty: Bools, kind: str, fault: str, ids: np.ndarray | None = None) -> None:
    """With no `ids`, an element is named by its row, from 1."""
    if is_faulty.any():
        raise InputError(f"{element(kind, int(is_faulty.argmax()), len(is_faulty), ids)} {fault}")


def element(kind: str, position: int, count: int, ids: np.ndarray | None) -> str:
    return f"{kind} {position + 1} of {count}" if ids is None else f"{kind} {ids.item(position)!r}"

"""Frozen dataclasses of arrays that share a leading batch axis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class Batch:
    """Base of dataclasses whose arrays have one row per instance, also inside a dict or a nested batch.

    A field of any other type, such as a `Network`, is shared by all rows.
    """

    def __len__(self) -> int:
        return len(next(arrays_in(self)))

    def __getitem__(self, rows: slice | Ints | None) -> Self:
        """The given rows. `None` adds the batch axis to arrays that lack it."""
        if isinstance(rows, np.ndarray):
            return self.map_arrays(lambda array: array.take(rows, axis=0))
        return self.map_arrays(lambda array: array[rows])

    def split(self) -> list[Self]:
        """Each row as a batch of one, several times faster than slicing them one by one."""
        return [self._with_fields(fields) for fields in _each_row(vars(self), len(self))]

    def arrays_of_numbers(self) -> Iterator[np.ndarray]:
        return (array for array in arrays_in(self) if not array.dtype.hasobject)

    def map_arrays(self, change: Callable[..., np.ndarray], *others: Self) -> Self:
        """A batch of `change(array, *the same array of each other batch)`."""
        return self._with_fields(map_arrays(change, vars(self), *map(vars, others)))

    def with_rows(self, rows: Ints, replacement: Self) -> Self:
        """A copy in which `rows` are those of `replacement`."""

        def overwrite(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            merged = old.copy()
            merged[rows] = new
            return merged

        return self.map_arrays(overwrite, replacement)

    def _with_fields(self, fields: dict[str, Any]) -> Self:
        batch = object.__new__(type(self))
        object.__setattr__(batch, "__dict__", fields)
        return batch


_BATCHED = (np.ndarray, Batch, dict)
AnyBatch = TypeVar("AnyBatch", bound=Batch)


def arrays_in(value: Any) -> Iterator[np.ndarray]:
    """Those of an array, a batch or a dict of them, in a fixed order."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, _BATCHED):
        for each in (value if isinstance(value, dict) else vars(value)).values():
            yield from arrays_in(each)


def map_arrays(change: Callable[..., Any], value: Any, *peers: Any) -> Any:
    """An array, a batch or a dict of them, with `change(array, *the same array of each peer)` for each array."""
    if isinstance(value, np.ndarray):
        return change(value, *peers)
    if isinstance(value, Batch):
        return value.map_arrays(change, *peers)
    return {
        name: map_arrays(change, each, *[peer[name] for peer in peers]) if isinstance(each, _BATCHED) else each
        for name, each in value.items()
    }


def rows_of(arrays: np.ndarray | dict[str, np.ndarray]) -> list[Any]:
    """Each row of an array, or of a dict of them, without the batch axis."""
    if isinstance(arrays, dict):
        return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]
    return list(arrays)


def _each_row(value: Any, count: int) -> Iterable[Any]:
    if isinstance(value, np.ndarray):
        return value[:, None]
    if isinstance(value, Batch):
        return value.split()
    if isinstance(value, dict) and value:
        columns = [_each_row(each, count) for each in value.values()]
        return [dict(zip(value, row, strict=False)) for row in zip(*columns, strict=False)]
    return repeat(value, count)


def concatenate(batches: Sequence[AnyBatch]) -> AnyBatch:
    first, *others = batches
    return first.map_arrays(lambda *arrays: np.concatenate(arrays), *others) if others else first


def gathered(parts: Sequence[tuple[slice | Ints, Any]], count: int) -> Any:
    """One array of `count` rows, or a dict of them, from pairs of some rows and their own. What a part lacks is 0."""
    if isinstance(parts[0][1], dict):
        keys = dict.fromkeys(key for _, part in parts for key in part)
        return {key: gathered([(rows, part[key]) for rows, part in parts if key in part], count) for key in keys}
    shape = map(max, zip(*(part.shape[1:] for _, part in parts), strict=True))
    whole = np.zeros((count, *shape), parts[0][1].dtype)
    for rows, part in parts:
        corner: Any = rows, *map(slice, part.shape[1:])
        whole[corner] = part
    return whole

"""Frozen dataclasses of arrays that share a leading batch axis."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class Batch:
    """Base of dataclasses whose arrays, and nested batches, have one row per instance.

    A field of any other type, such as a `Network`, is shared by all rows.
    """

    def __len__(self) -> int:
        return next(len(value) for value in vars(self).values() if isinstance(value, _BATCHED))

    def __getitem__(self, rows: slice | Ints | None) -> Self:
        """The given rows. `None` adds the batch axis to arrays that lack it."""
        if isinstance(rows, np.ndarray):
            return self.map_arrays(lambda array: array.take(rows, axis=0))
        return self.map_arrays(lambda array: array[rows])

    def split(self) -> list[Self]:
        """Each row as a batch of one, several times faster than slicing them one by one."""
        columns = [
            value[:, None]
            if isinstance(value, np.ndarray)
            else value.split()
            if isinstance(value, Batch)
            else repeat(value)
            for value in vars(self).values()
        ]
        names, rows = tuple(vars(self)), []
        for values in zip(*columns, strict=False):
            rows.append(object.__new__(type(self)))
            rows[-1].__dict__.update(zip(names, values, strict=False))
        return rows

    def arrays_of_numbers(self) -> Iterator[np.ndarray]:
        """Its own and those of its nested batches, in a fixed order."""
        for value in vars(self).values():
            if isinstance(value, Batch):
                yield from value.arrays_of_numbers()
            elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
                yield value

    def map_arrays(self, change: Callable[..., np.ndarray], *others: Self) -> Self:
        """A batch of `change(array, *the same array of each other batch)`."""
        result = object.__new__(type(self))
        fields = vars(result)
        for name, value in vars(self).items():
            if isinstance(value, _BATCHED):
                peers = [getattr(other, name) for other in others]
                value = value.map_arrays(change, *peers) if isinstance(value, Batch) else change(value, *peers)
            fields[name] = value
        return result

    def with_rows(self, rows: Ints, replacement: Self) -> Self:
        """A copy in which `rows` are those of `replacement`."""

        def overwrite(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            merged = old.copy()
            merged[rows] = new
            return merged

        return self.map_arrays(overwrite, replacement)


_BATCHED = (np.ndarray, Batch)
AnyBatch = TypeVar("AnyBatch", bound=Batch)


def concatenate(batches: Sequence[AnyBatch]) -> AnyBatch:
    first, *others = batches
    return first.map_arrays(lambda *arrays: np.concatenate(arrays), *others) if others else first

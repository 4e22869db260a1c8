"""Counter-based random numbers: each row of a batch has its own stream, whatever the batch."""

import secrets
from collections.abc import Sequence
from hashlib import blake2b
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError

Keys = NDArray[np.uint64]
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


class Draws:
    """One SplitMix64 stream per key. Every method returns an array with a row per stream."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._drawn = 0

    @classmethod
    def named(cls, name: str, count: int) -> "Draws":
        """`count` equal streams that depend on `name` alone. Tell them apart with `branch`."""
        return cls(np.full(count, hash_to_seed(name), dtype=np.uint64))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Ints | slice) -> "Draws":
        return Draws(self.keys[rows])

    def branch(self, numbers: ArrayLike) -> "Draws":
        """Independent streams, one for each pair of a key and its number."""
        per_row = np.empty_like(self.keys)
        per_row[:] = numbers
        return Draws(_branch_keys(self.keys, per_row))

    def uniform(self, low: float, high: float, *shape: int) -> Floats:
        count = prod(shape)
        self._drawn += count
        values = _uniform(self.keys, self._drawn - count, count, float(low), float(high - low))
        return values.reshape(len(self), *shape)

    def integers(self, low: int | Ints, high: int | Ints, *shape: int) -> Ints:
        """Whole numbers from `low` to `high`, both included."""
        return low + (self.uniform(0, 1, *shape) * (high - low + 1)).astype(np.int64)


def as_seeds(seeds: Sequence[int | None] | np.ndarray) -> Keys:
    """Slot seeds as 64-bit words. `None` takes one from the operating system."""
    if isinstance(seeds, np.ndarray) and seeds.dtype == np.uint64:
        return seeds
    for seed in seeds:
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"a seed must be a whole number from 0 up, not {seed!r}")
    return np.array([secrets.randbits(62) if seed is None else int(seed) % 2**64 for seed in seeds], np.uint64)


def hash_to_seed(label: object) -> int:
    """A 62-bit seed. Neighbouring labels give distant seeds, so their slots share no stream."""
    return int.from_bytes(blake2b(str(label).encode(), digest_size=8).digest()) >> 2


@compiled
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def _branch_keys(keys: Keys, numbers: Keys) -> Keys:
    branched = np.empty_like(keys)
    for row in range(len(keys)):
        branched[row] = _mix(keys[row] ^ _mix(numbers[row] + _GOLDEN_STEP))
    return branched


@compiled
def _uniform(keys: Keys, drawn: int, count: int, low: float, span: float) -> Floats:
    values = np.empty((len(keys), count))
    for row in range(len(keys)):
        for column in range(count):
            bits = _mix(keys[row] + np.uint64(drawn + column + 1) * _GOLDEN_STEP)
            values[row, column] = low + span * (np.int64(bits >> np.uint64(11)) * 2.0**-53)
    return values

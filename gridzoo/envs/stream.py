"""Each slot's endless series of episodes, drawn ahead in blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.batch import Batch, Ints, map_arrays
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import check_memory
from gridzoo.core.threads import shares_of, usable_threads
from gridzoo.tasks.base import Task
from gridzoo.tasks.observation import Observation

_SINGLES_AT_ONCE = 64
_SURELY_FITS = 2000  # slots
_STATE_COPIES = 4  # the state, the next one, the episodes drawn ahead, and scratch
_LEAST_EPISODES_PER_THREAD = 32
_LEAST_BYTES_PER_THREAD = 2_000_000  # with less, the threads would mostly wait for their turns to run Python


@dataclass(frozen=True, eq=False)
class Observed(Batch):
    """A state and its view. A whole block of starts is observed at once, which is far quicker than one by one."""

    state: Any
    observation: Observation


def observed_starts(task: Task[Any], draws: Draws) -> Observed:
    state = task.draw(draws)
    return Observed(state, task.observe(state))


class EpisodeStream:
    """Episode k of a slot is a function of its seed and k, so the block ahead is only a cache.

    The block is a ring of `depth` layers, and episode k of slot s lies at row `(k % depth) * slots + s`.
    It starts one deep, so that a seeded reset draws only what it needs, and doubles as it is used up.
    """

    def __init__(self, task: Task[Any], n_slots: int) -> None:
        self._task = task
        self._slots = np.arange(n_slots)
        self._seeds = np.zeros(n_slots, dtype=np.uint64)
        self._next = np.zeros(n_slots, dtype=np.int64)
        self.forget_block()

    def forget_block(self) -> None:
        self._block: Any = None
        self._singles: list[Any] = []  # a lone slot's next rows of the block, last first
        self._depth = 0
        self._drawn_until = self._next.copy()

    def __getstate__(self) -> dict[str, Any]:
        light = object.__new__(EpisodeStream)
        vars(light).update(vars(self))
        light.forget_block()
        return vars(light)

    def position(self) -> tuple[Keys, Ints]:
        return self._seeds.copy(), self._next.copy()

    def set_position(self, seeds: Keys, numbers: Ints) -> None:
        self._seeds[:] = seeds
        self._next[:] = numbers
        self.forget_block()

    def take(self, slots: Ints) -> Any:
        """The start of the next episode in each of `slots`."""
        rows = np.empty(len(slots), dtype=np.int64)
        while not _advance(slots, self._next, self._drawn_until, self._depth, rows):
            self._refill()
        first = int(rows[0])
        if len(self._slots) > 1:
            return self._block[slice(first, first + len(rows)) if (np.diff(rows) == 1).all() else rows]
        self._singles = self._singles or self._block[first : first + _SINGLES_AT_ONCE].split()[::-1]
        return self._singles.pop()

    def _refill(self) -> None:
        n_slots = len(self._slots)
        depth = max(1, min(2 * self._depth, self._task.block_size // n_slots))
        numbers = self._next + (np.arange(depth)[:, None] - self._next) % depth
        stale = np.flatnonzero((numbers >= self._drawn_until) | (depth != self._depth))
        draws = self._task.episode_draws(self._seeds[stale % n_slots], numbers.ravel()[stale])
        fresh = draw_in_blocks(partial(observed_starts, self._task), self._task, draws)
        self._block = fresh if len(stale) == numbers.size else self._block.with_rows(stale, fresh)
        self._singles = []
        self._depth = depth
        self._drawn_until = self._next + depth


def check_batch_fits(task: Task[Any], count: int) -> None:
    if count >= _SURELY_FITS:
        check_memory(_STATE_COPIES * count * _bytes_each(task), f"{count:,} environments")


def shares_for(task: Task[Any], count: int) -> list[slice]:
    """The rows of each thread. An episode's size stands for its work."""
    if count < 2 * _LEAST_EPISODES_PER_THREAD or usable_threads() == 1 or not task.is_thread_safe:
        return [slice(0, count)]
    return shares_of(count, max(_LEAST_EPISODES_PER_THREAD, _LEAST_BYTES_PER_THREAD // _bytes_each(task)))


def _bytes_each(task: Task[Any]) -> int:
    return sum(array.nbytes for array in observed_starts(task, task.episode_draws([0])).arrays_of_numbers())


def room_for(count: int, like: Any) -> Any:
    """Unfilled arrays of `count` rows, shaped otherwise as those of `like`."""
    return map_arrays(lambda array: np.empty((count, *array.shape[1:]), array.dtype), like)


def draw_in_blocks(draw: Callable[[Draws], Any], task: Task[Any], draws: Draws) -> Any:
    """`draw(draws)`, in bounded memory."""
    size = task.block_size
    first = draw(draws[:size])
    if len(draws) <= size:
        return first
    whole = room_for(len(draws), first)
    for at in range(0, len(draws), size):
        whole[at : at + size].map_arrays(np.copyto, draw(draws[at : at + size]) if at else first)
    return whole


@compiled
def _advance(slots: Ints, next_number: Ints, drawn_until: Ints, depth: int, rows: Ints) -> bool:
    """Write the block's row of each slot's next episode, and count it as taken. False if one is not drawn yet."""
    for slot in slots:
        if next_number[slot] == drawn_until[slot]:
            return False
    for index, slot in enumerate(slots):
        rows[index] = next_number[slot] % depth * len(next_number) + slot
        next_number[slot] += 1
    return True

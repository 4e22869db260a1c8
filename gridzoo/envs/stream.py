"""Each slot's endless series of episodes, drawn ahead in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.batch import Batch, Ints, concatenate
from gridzoo.core.compiled import compiled, run_threaded
from gridzoo.core.draws import Draws, as_seeds
from gridzoo.core.errors import check_memory
from gridzoo.tasks.base import Task
from gridzoo.tasks.observation import Observation

_SINGLES_AT_ONCE = 64
_SURELY_FITS = 2000  # slots
_STATE_COPIES = 4  # the state, the next one, the episodes drawn ahead, and scratch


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

    def seed(self, slots: Ints, seeds: Sequence[int | None]) -> None:
        self._seeds[slots] = as_seeds(seeds)
        self._next[slots] = 0
        self.forget_block()

    def position(self) -> list[np.ndarray]:
        return [self._seeds, self._next]

    def upcoming_draws(self) -> Draws:
        return self._task.episode_draws(self._seeds, self._next)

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
        one = observed_starts(task, task.episode_draws([0]))
        check_memory(
            _STATE_COPIES * count * sum(array.nbytes for array in one.arrays_of_numbers()), f"{count:,} environments"
        )


def draw_in_blocks(draw: Callable[[Draws], Any], task: Task[Any], draws: Draws) -> Any:
    """`draw(draws)`, in bounded memory, and on every core if there is enough of it."""
    blocks: dict[int, Any] = {}

    def draw_share(start: int, stop: int) -> None:
        for at in range(start, stop, task.block_size):
            blocks[at] = draw(draws[at : min(at + task.block_size, stop)])

    run_threaded(draw_share, len(draws), task.draw_operations)
    return concatenate([blocks[at] for at in sorted(blocks)])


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

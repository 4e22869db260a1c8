"""Running episodes, in one shard or in several that each have a thread. Results are the same either way."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gridzoo.core.batch import Ints, concatenate, gathered, map_arrays
from gridzoo.core.draws import Keys
from gridzoo.core.threads import on_threads
from gridzoo.envs.stream import EpisodeStream, Observed, room_for
from gridzoo.tasks.base import Task, Transition

Rows = int | slice | Ints


class Shard:
    def __init__(self, task: Task[Any], count: int) -> None:
        self._task = task
        self._count = count
        self._stream = EpisodeStream(task, count)
        self.now: Any = None  # an `Observed`, once it has been reset

    def observation(self, rows: Rows) -> Any:
        return map_arrays(lambda array: array[rows].copy(), self.now.observation)

    def of_state(self, read: Callable[[Any], Any]) -> Any:
        return read(self.now.state)

    def step(self, actions: np.ndarray) -> Transition[Any]:
        step = self._task.step(self.now.state, actions)
        self.move_to(step.state)
        return step

    def move_to(self, state: Any) -> None:
        if state is not self.now.state:  # a task of one step leaves it as it was
            self.now = Observed(state, self._task.observe(state))

    def restart(self, slots: Ints) -> None:
        if len(slots):
            fresh = self._stream.take(slots)
            self.now = fresh if len(slots) == self._count else self.now.with_rows(slots, fresh)

    def position(self) -> tuple[Keys, Ints]:
        """Each slot's seed, and the number of its next episode."""
        return self._stream.position()

    def set_position(self, seeds: Keys, numbers: Ints) -> None:
        self._stream.set_position(seeds, numbers)


class Shards:
    """The methods of one `Shard`, over several. `now` is put together only when it is asked for."""

    def __init__(self, task: Task[Any], shares: Sequence[slice]) -> None:
        self._parts = [(rows, Shard(task, rows.stop - rows.start)) for rows in shares]
        self._count = shares[-1].stop
        self._whole: Any = None

    def _on_each(self, work: Callable[[slice, Shard], Any]) -> list[Any]:
        return on_threads(lambda part: work(*part), self._parts)

    def _gathered(self, results: Sequence[Any]) -> Any:
        return gathered([(rows, result) for (rows, _), result in zip(self._parts, results, strict=True)], self._count)

    @property
    def now(self) -> Any:
        if self._whole is None:
            self._whole = concatenate([shard.now for _, shard in self._parts])
        return self._whole

    @now.setter
    def now(self, whole: Observed) -> None:
        self._whole = whole
        for rows, shard in self._parts:
            shard.now = whole[rows]

    def observation(self, rows: Rows) -> Any:
        _, first = self._parts[0]
        whole = room_for(self._count, first.now.observation)

        def copy_in(own: slice, shard: Shard) -> None:
            map_arrays(lambda target, source: np.copyto(target[own], source), whole, shard.now.observation)

        self._on_each(copy_in)
        return map_arrays(lambda array: array[rows], whole)

    def of_state(self, read: Callable[[Any], Any]) -> Any:
        return self._gathered(self._on_each(lambda _, shard: shard.of_state(read)))

    def step(self, actions: np.ndarray) -> Transition[Any]:
        """It has no `state`."""
        self._whole = None
        steps = self._on_each(lambda rows, shard: shard.step(actions[rows]))
        _, *outcomes = zip(*steps, strict=True)
        return Transition(None, *map(self._gathered, outcomes))

    def restart(self, slots: Ints) -> None:
        self._whole = None
        self._on_each(
            lambda rows, shard: shard.restart(slots[(slots >= rows.start) & (slots < rows.stop)] - rows.start)
        )

    def position(self) -> tuple[Keys, Ints]:
        seeds, numbers = zip(*(shard.position() for _, shard in self._parts), strict=True)
        return np.concatenate(seeds), np.concatenate(numbers)

    def set_position(self, seeds: Keys, numbers: Ints) -> None:
        for rows, shard in self._parts:
            shard.set_position(seeds[rows], numbers[rows])

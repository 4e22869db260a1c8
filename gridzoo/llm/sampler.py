"""Episodes by seed for text play, from tasks that are made once and drawn in blocks."""

import os
import threading
from functools import lru_cache
from typing import Any

from gridzoo.core.draws import as_seeds
from gridzoo.registry import make_task, task_class
from gridzoo.tasks.base import Instance, Task

_MOST_AT_ONCE = 256


class Dealer:
    """While seeds come in order, or are left to chance, each block drawn is twice the last."""

    def __init__(self, task: Task[Any]) -> None:
        self.task, self._lock = task, threading.Lock()
        self._ready: list[Any] = []  # the coming starts, last first
        self._next_seed = -1
        self._size = 0
        self._random_in: int | None = None  # the process that chose the seeds; one forked from it chooses its own

    def deal(self, seed: int | None, instance: Instance | None = None) -> Any:
        """The start of the episode that follows `reset(seed=seed)`, or of the given one."""
        if instance is not None:
            return self.task.load(instance, self.task.episode_draws([seed]))
        with self._lock:
            is_next = self._random_in == os.getpid() if seed is None else type(seed) is int and seed == self._next_seed
            if not is_next:
                self._next_seed, self._ready, self._size = int(as_seeds([seed])[0]), [], 0
                self._random_in = os.getpid() if seed is None else None
            if not self._ready:
                is_searched = getattr(self.task.options, "score", False)
                self._size = 1 if is_searched else max(1, min(2 * self._size, _MOST_AT_ONCE, self.task.block_size))
                seeds = range(self._next_seed, self._next_seed + self._size)
                self._ready = self.task.draw(self.task.episode_draws(seeds)).split()[::-1]
            self._next_seed += 1
            return self._ready.pop()


def dealer_for(env_id: str, options: dict[str, Any]) -> Dealer:
    """The same one again for the same options, unless they name a file, which may have changed."""
    is_plain = all(isinstance(value, str | int | float | None) for value in options.values())
    if is_plain and not (options and task_class(env_id).options_schema.paths_in(options)):
        return _kept_dealer(str(env_id), **options)
    return Dealer(make_task(env_id, **options))


@lru_cache(maxsize=32, typed=True)
def _kept_dealer(env_id: str, /, **options: Any) -> Dealer:
    return Dealer(make_task(env_id, **options))

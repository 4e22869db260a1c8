"""Episodes by seed for text play, from tasks that are made once and drawn in blocks."""

import os
import threading
from functools import lru_cache
from typing import Any

from gridzoo.core.draws import as_seeds
from gridzoo.registry import task_class
from gridzoo.tasks.base import Instance

_MOST_AT_ONCE = 256


class EpisodeSampler:
    """While seeds come in order, or are left to chance, each block drawn is twice the last."""

    def __init__(self, env_id: str, /, **options: Any) -> None:
        self.task = task_class(env_id)(**options)
        self._lock = threading.Lock()
        self._ready: list[Any] = []  # the coming starts, last first
        self._next_seed = -1
        self._block_size = 0
        self._random_in: int | None = None  # the process that chose the seeds; one forked from it chooses its own

    def start(self, seed: int | None, instance: Instance | None = None) -> Any:
        """The first state of the episode that follows `reset(seed=seed)`, or of the given one."""
        if instance is not None:
            return self.task.load(instance, self.task.episode_draws([seed]))
        with self._lock:
            is_next = self._random_in == os.getpid() if seed is None else type(seed) is int and seed == self._next_seed
            if not is_next:
                self._next_seed = int(as_seeds([seed])[0])
                self._random_in = os.getpid() if seed is None else None
                self._ready = []
                self._block_size = 0
            if not self._ready:
                is_searched = getattr(self.task.options, "score", False)  # and so too slow to draw ahead
                most = 1 if is_searched else min(_MOST_AT_ONCE, self.task.block_size)
                self._block_size = max(1, min(2 * self._block_size, most))
                seeds = range(self._next_seed, self._next_seed + self._block_size)
                self._ready = self.task.draw(self.task.episode_draws(seeds)).split()[::-1]
            self._next_seed += 1
            return self._ready.pop()


_cached_sampler = lru_cache(maxsize=32, typed=True)(EpisodeSampler)


def sampler_for(env_id: str, options: dict[str, Any]) -> EpisodeSampler:
    """The same one again for the same options, unless they name a file, which may have changed."""
    is_plain = all(isinstance(value, str | int | float | None) for value in options.values())
    if is_plain and not (options and task_class(env_id).options_schema.paths_in(options)):
        return _cached_sampler(str(env_id), **options)
    return EpisodeSampler(env_id, **options)

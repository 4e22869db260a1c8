"""A batch of running episodes: the one loop under every adapter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from gridzoo.core.batch import Ints
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.envs.stream import EpisodeStream
from gridzoo.tasks.base import Instance, Task, Transition

RENDER_MODES = ["ansi"]


class Slots:
    """Checks actions, steps the task and restarts the slots that it is told to."""

    def __init__(self, task: Task[Any], count: int) -> None:
        if not (isinstance(count, int | np.integer) and count >= 1):
            raise InputError(f"the number of environments must be 1 or more, not {count!r}")
        self.task = task
        self.every = np.arange(count)
        self._stream = EpisodeStream(task, count)
        self._state: Any = None
        self._is_given = False  # whether the slots play an instance that the user gave
        self._action_shape = (count, *(task.action_space.shape or ()))

    @property
    def state(self) -> Any:
        if self._state is None:
            raise ResetNeeded("call reset() first")
        return self._state

    def observation(self) -> np.ndarray:
        return self.state.observation.copy()

    def instance(self, slot: int) -> Instance:
        return self.task.describe(self.state[slot : slot + 1])

    def baseline_actions(self, name: str) -> np.ndarray:
        if name not in self.task.baselines:
            raise unknown_name("baseline", name, self.task.baselines)
        return self.task.baselines[name](self.state).astype(self.task.action_space.dtype)

    def render(self, slot: int, mode: str | None) -> str | None:
        if mode is not None and mode not in RENDER_MODES:
            raise NotImplementedError(f"render_mode {mode!r} draws nothing: use 'ansi'")
        return None if mode is None else self.task.statement(self.instance(slot))

    def reset(self, slots: Ints, seed: int | Sequence[int | None] | None, options: dict[str, Any] | None) -> None:
        """Restart `slots`. A whole-number `seed` gives slot i the seed + i."""
        for key in options or ():
            if key != "instance":
                raise unknown_name("reset option", key, ["instance"])
        instance = (options or {}).get("instance")
        if len(slots) < len(self.every) and (instance is not None or self._is_given or self._state is None):
            raise InputError("reset every slot together the first time, and before and after a given instance")
        if seed is not None:
            seeds = seed if isinstance(seed, Sequence | np.ndarray) else [seed + i for i in range(len(self.every))]
            if len(seeds) != len(self.every):
                raise InputError(f"there are {len(seeds)} seeds for {len(self.every)} environments")
            seeded = [slot for slot in slots if seeds[slot] is not None]
            self._stream.seed(np.array(seeded, dtype=np.int64), [seeds[slot] for slot in seeded])
        if instance is None:
            return self.restart(slots)
        given = self.task.load(instance, self._stream.upcoming_draws()[:1])
        if given.observation.shape[1:] != self.task.observation_space.shape:
            raise InputError("instance: it does not fit this environment's spaces, as it has other units or lines")
        self._state, self._is_given = given[np.zeros(len(slots), dtype=np.int64)], True

    def restart(self, slots: Ints) -> None:
        """Start the next episode in each of `slots`."""
        fresh = self._stream.take(slots)
        if len(slots) == len(self.every):
            self._state, self._is_given = fresh, False
        else:
            self._state = self._state.with_rows(slots, fresh)

    def checked(self, actions: Any) -> np.ndarray:
        """`actions` inside their space, or an `InputError`."""
        try:
            array = np.asarray(actions, dtype=np.float64, order="C")
        except (TypeError, ValueError):
            raise InputError("an action must be an array of numbers") from None
        if array.shape != self._action_shape:
            given = array.shape[1:] if len(self.every) == 1 == len(np.atleast_1d(array)) else array.shape
            wanted = self._action_shape[1:] if given != array.shape else self._action_shape
            raise InputError(f"the action has shape {given}, and must have shape {wanted}")
        if np.count_nonzero(np.isnan(array)):
            raise InputError("the action holds NaN")
        return np.minimum(np.maximum(array, -1.0), 1.0)

    def step(self, actions: Any) -> Transition[Any]:
        transition = self.task.step(self.state, self.checked(actions))
        self._state = transition.state
        return transition


def checked_render_mode(mode: str | None) -> str | None:
    """SB3's `make_vec_env` always asks for "rgb_array", so Gymnasium's picture modes are let through."""
    known = [*RENDER_MODES, "rgb_array", "human"]
    if mode is not None and mode not in known:
        raise unknown_name("render_mode", mode, known)
    return mode

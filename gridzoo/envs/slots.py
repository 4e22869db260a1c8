"""A batch of running episodes: the one loop under every adapter."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from gridzoo.core.batch import Bools, Ints, map_arrays
from gridzoo.core.draws import as_seeds
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.envs.rendering import Renderer
from gridzoo.envs.shards import Rows, Shard, Shards
from gridzoo.envs.stream import Observed, check_batch_fits, shares_for
from gridzoo.tasks.base import Instance, Task, Transition
from gridzoo.tasks.episode import Move
from gridzoo.tasks.tuning import baseline


class Slots:
    """Checks actions, steps the task and restarts the slots that it is told to."""

    def __init__(self, task: Task[Any], count: int, render_mode: str | None = None) -> None:
        if not (isinstance(count, int | np.integer) and count >= 1):
            raise InputError(f"the number of environments must be 1 or more, not {count!r}")
        check_batch_fits(task, count)
        self.task = task
        self.every = np.arange(count)
        self._renderer = None if render_mode is None else Renderer(task, count, render_mode)
        shares = [] if self._renderer else shares_for(task, count)
        self._shards: Any = Shards(task, shares) if len(shares) > 1 else Shard(task, count)
        self._has_begun = False
        self._is_given = False  # whether the slots play an instance that the user gave

    def _begun(self) -> Any:
        if not self._has_begun:
            raise ResetNeeded("call reset() first")
        return self._shards

    @property
    def now(self) -> Observed:
        return self._begun().now

    @property
    def state(self) -> Any:
        return self.now.state

    @state.setter
    def state(self, state: Any) -> None:
        """Of a single environment."""
        self._begun().move_to(state)

    def observation(self, rows: Rows = slice(None)) -> Any:
        """A copy, which is the caller's own."""
        return self._begun().observation(rows)

    def action_masks(self) -> Bools:
        return self._begun().of_state(self.task.action_masks)

    def layout(self) -> str:
        return str([(array.dtype, array.shape) for array in self.now.arrays_of_numbers()])

    def saved(self) -> list[bytes]:
        """The numbers that decide all coming steps."""
        return [array.tobytes() for array in (*self.now.arrays_of_numbers(), *self._shards.position())]

    def restore(self, saved: Sequence[bytes]) -> None:
        """After a reset, go on as the twin that gave `saved`."""
        now = self.now.map_arrays(np.copy)
        for array, content in zip(now.arrays_of_numbers(), saved[:-2], strict=True):
            array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
        self._shards.now = now
        self.restore_streams(saved)

    def restore_streams(self, saved: Sequence[bytes]) -> None:
        self._shards.set_position(np.frombuffer(saved[-2], np.uint64), np.frombuffer(saved[-1], np.int64))

    def instance(self, slot: int) -> Instance:
        return self.task.describe(self.state[slot : slot + 1])

    def visible(self) -> dict[str, np.ndarray]:
        return self._begun().of_state(self.task.visible_arrays)

    def baseline_actions(self, name: str) -> np.ndarray:
        return baseline(self.task, name)(self.state).astype(self.task.action_space.dtype)

    def render(self, slot: int) -> Any:
        return self._renderer.render(slot, self.state) if self._renderer else None

    def show(self) -> None:
        """In `human` mode, every reset and step is drawn unasked. The window shows the first slot."""
        if self._renderer and self._renderer.mode == "human":
            self.render(0)

    def reset(self, slots: Ints, seed: int | Sequence[int | None] | None, options: dict[str, Any] | None) -> None:
        """Restart `slots`. A whole-number `seed` gives slot i the seed + i."""
        for key in options or ():
            if key not in ("instance", "task_id"):
                raise unknown_name("reset option", key, ["instance", "task_id"])
        instance = (options or {}).get("instance")
        task_id = (options or {}).get("task_id")
        if task_id is not None:
            if instance is not None:
                raise InputError("reset takes an instance or a task_id, not both")
            instance = self.task.instance_named(str(task_id))
        if len(slots) < len(self.every) and (instance is not None or self._is_given or not self._has_begun):
            raise InputError("reset every slot together the first time, and before and after a given instance")
        if not self._has_begun:  # only now, so that copies made before the first reset differ
            self._seed(self.every, [None] * len(self.every))
        if seed is None and instance is None:
            return self.restart(slots)
        seeds = self._each_seed(seed)
        given = None if instance is None else self._loaded(instance, seeds[0])  # if refused, nothing has changed
        if seed is not None:
            seeded = [slot for slot in slots if seeds[slot] is not None]
            self._seed(np.array(seeded, dtype=np.int64), [seeds[slot] for slot in seeded])
        if given is None:
            return self.restart(slots)
        self._shards.now = given[np.zeros(len(slots), dtype=np.int64)]
        self._has_begun = self._is_given = True
        if self._renderer:
            self._renderer.restart(slots, in_same_step=False)

    def _seed(self, slots: Ints, seeds: Sequence[int | None]) -> None:
        all_seeds, numbers = self._shards.position()
        all_seeds[slots] = as_seeds(seeds)
        numbers[slots] = 0
        self._shards.set_position(all_seeds, numbers)

    def _each_seed(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        count = len(self.every)
        if seed is None:
            return [None] * count
        if isinstance(seed, int | np.integer):
            return range(seed, seed + count)
        if not isinstance(seed, Sequence | np.ndarray) or len(seed) != count:
            raise InputError(f"seed must be a whole number, or a list of {count}")
        return seed

    def _loaded(self, instance: Instance, seed: int | None) -> Any:
        draws = (
            self.task.episode_draws(*self._shards.position())[:1] if seed is None else self.task.episode_draws([seed])
        )
        state = self.task.load(instance, draws)
        given = Observed(state, self.task.observe(state))
        first_row = itemgetter((0,) * (1 + len(self.task.agent_axis)))
        space = self.task.observation_space
        shapes = {key: each.shape for key, each in space.items()} if isinstance(space, spaces.Dict) else space.shape
        if map_arrays(lambda array: first_row(array).shape, given.observation) != shapes:
            raise InputError("instance: it does not fit this environment's spaces, as it has other units or lines")
        return given

    def restart(self, slots: Ints, in_same_step: bool = False) -> None:
        """Start the next episode in each of `slots`."""
        self._shards.restart(slots)
        self._has_begun = True
        self._is_given &= len(slots) < len(self.every)
        if self._renderer:
            self._renderer.restart(slots, in_same_step)

    def step(self, actions: Any) -> Transition[Any]:
        actions = self.task.checked(actions, len(self.every))
        if self._renderer:
            return self.follow(self.task.step(self.state, actions), actions)
        return self._begun().step(actions)

    def follow(self, transition: Transition[Any], actions: np.ndarray | None = None) -> Transition[Any]:
        """Move on by a step that the task has taken from `state`."""
        if self._renderer:
            self._renderer.add(Move(self.state, actions, transition))
        self.state = transition.state
        return transition

"""Any task as a native `gymnasium.vector.VectorEnv`."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gridzoo.core.batch import Bools, map_arrays, rows_of
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.envs.rendering import RENDER_FPS, RENDER_MODES
from gridzoo.envs.single import TaskEnv
from gridzoo.envs.slots import Slots
from gridzoo.tasks.base import Info, Instance, Transition
from gridzoo.tasks.many_grids import new_task

_VECTOR_ARGUMENTS = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps")


class TaskVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Slot i, after `reset(seed=s)`, plays the episodes of a single environment seeded s + i."""

    def __init__(
        self,
        num_envs: int,
        task: str,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.max_episode_steps = None if max_episode_steps == -1 else max_episode_steps  # as in `gymnasium.make`
        if self.max_episode_steps is not None and not (
            isinstance(max_episode_steps, int | np.integer) and max_episode_steps >= 1
        ):
            raise InputError(f"max_episode_steps must be a whole number from 1 up, not {max_episode_steps!r}")
        self.task = new_task(resolve_name(task), **options)
        self._slots = Slots(self.task, num_envs, render_mode)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise unknown_name("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode]) from None
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": RENDER_MODES, "render_fps": RENDER_FPS}
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._is_over = np.zeros(num_envs, dtype=bool)
        self._elapsed_steps = np.zeros(num_envs, dtype=np.int64)
        self._user_attributes: dict[str, tuple[Any, ...]] = {}

    @property
    def instance(self) -> list[Instance]:
        """Each slot's raw data."""
        return [self._slots.instance(slot) for slot in range(self.num_envs)]

    @property
    def visible(self) -> dict[str, np.ndarray]:
        """All that the agent may know now, in MW and $, with a row for each slot."""
        return self._slots.visible()

    def baseline_action(self, name: str) -> np.ndarray:
        """What the baseline `name`, such as "reference", would do now in each slot."""
        return self._slots.baseline_actions(name)

    def action_masks(self) -> Bools:
        """The choices that each slot can carry out now."""
        return self._slots.action_masks()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each slot, the attribute `name` of a single environment, or its result if it is a method."""
        if name in ("baseline_action", "action_masks"):
            return tuple(getattr(self, name)(*args, **kwargs))
        if name == "instance":
            return tuple(self.instance)
        if name == "visible":
            return tuple(rows_of(self.visible))
        if name == "render":
            return self.render() or (None,) * self.num_envs
        if name in self._user_attributes:
            return tuple(each(*args, **kwargs) if callable(each) else each for each in self._user_attributes[name])
        shared = self._shared_attributes()
        if name not in shared:
            raise AttributeError(f'the slots have no {name!r}: for whole environments, use vectorization_mode="sync"')
        return (shared[name],) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Keep a value of your own with each slot: one for all, or a list or tuple of one each."""
        if hasattr(TaskEnv, name) or name in self._shared_attributes():
            raise AttributeError(f"cannot set {name!r}, which the slots share: give options to make_vec")
        each = tuple(values) if isinstance(values, list | tuple) else (values,) * self.num_envs
        if len(each) != self.num_envs:
            raise InputError(f"there are {len(each)} values for {self.num_envs} environments")
        self._user_attributes[name] = each

    def _shared_attributes(self) -> dict[str, Any]:
        spec = self.spec
        if spec is not None:
            options = {key: value for key, value in spec.kwargs.items() if key not in _VECTOR_ARGUMENTS}
            spec = replace(spec, kwargs=options, max_episode_steps=self.max_episode_steps)
        return {
            "task": self.task,
            "spec": spec,
            "metadata": TaskEnv.metadata,
            "render_mode": self.render_mode,
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
            "_max_episode_steps": self.max_episode_steps,  # `TimeLimit`'s name, which trainers ask for
        }

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed if isinstance(seed, int) else None)
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, with at least one True")
        self._slots.reset(np.flatnonzero(mask), seed, options)
        self._is_over = self._is_over & ~mask
        self._elapsed_steps[mask] = 0
        self._slots.show()
        return self._slots.observation(), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, Bools, Bools, dict[str, Any]]:
        slots = self._slots
        was_over = self._is_over
        any_was_over = was_over.any()
        if any_was_over and self.autoreset_mode == AutoresetMode.DISABLED:
            raise ResetNeeded("an episode is over: call reset(options={'reset_mask': ...})")
        if any_was_over and was_over.all():
            self.task.checked(actions, self.num_envs)
            step: Transition[Any] = Transition(
                None, np.zeros(self.num_envs), np.zeros(self.num_envs, dtype=bool), {}, {}
            )
        else:
            step = slots.step(actions)
        _, reward, done, info, result = step
        if any_was_over:
            slots.restart(np.flatnonzero(was_over))
            reward = np.where(was_over, 0.0, reward)
            done = done & ~was_over
        slots.show()
        truncated = self._count_step(was_over, done)
        ended = done | truncated
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._is_over = ended
            return slots.observation(), reward, done, truncated, _masked(info, ~was_over) | _masked(result, done)

        infos = _masked(info, ~ended)
        if "cost" in info:  # it belongs with this step's reward, so a slot that has restarted has it too
            infos |= {"cost": info["cost"].copy(), "_cost": np.ones(self.num_envs, dtype=bool)}
        if ended.any():
            infos |= _masked({"final_obs": slots.observation()}, ended)
            infos |= {"final_info": _masked(info, ended) | _masked(result, done), "_final_info": ended}
            slots.restart(np.flatnonzero(ended), in_same_step=True)
        return slots.observation(), reward, done, truncated, infos

    def _count_step(self, was_over: Bools, done: Bools) -> Bools:
        """Which slots have reached `max_episode_steps`. As under `TimeLimit`, they may also be done."""
        if self.max_episode_steps is None:
            return np.zeros(self.num_envs, dtype=bool)
        self._elapsed_steps += ~was_over
        truncated = self._elapsed_steps >= self.max_episode_steps
        self._elapsed_steps[done | truncated] = 0
        return truncated

    def render(self) -> Any:
        if self.render_mode == "human":
            return self._slots.show()
        return tuple(self._slots.render(slot) for slot in range(self.num_envs))


def _masked(info: Info, holds: Bools) -> dict[str, Any]:
    """Gymnasium's layout: each key that holds in some slot, zero elsewhere, and its mask under "_key"."""
    count = np.count_nonzero(holds)
    if count == 0:
        return {}
    masks = dict(zip([f"_{key}" for key in info], np.tile(holds, (len(info), 1)), strict=True))
    if count == len(holds):
        return info | masks
    return map_arrays(lambda values: (values.T * holds).T, info) | masks

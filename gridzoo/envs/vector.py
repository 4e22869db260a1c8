"""Any task as a native `gymnasium.vector.VectorEnv`."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.envs.slots import Slots
from gridzoo.envs.trail import RENDER_FPS, RENDER_MODES
from gridzoo.tasks.base import Info, Instance


class TaskVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Slot i, after `reset(seed=s)`, plays the episodes of a single environment seeded s + i."""

    def __init__(
        self,
        num_envs: int,
        task: str,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.task = resolve_name(task)(**options)
        self._slots = Slots(self.task, num_envs, render_mode)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise unknown_name("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode]) from None
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": RENDER_MODES, "render_fps": RENDER_FPS}
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._is_over = np.zeros(num_envs, dtype=bool)

    @property
    def instance(self) -> list[Instance]:
        """Each slot's raw data."""
        return [self._slots.instance(slot) for slot in range(self.num_envs)]

    def baseline_action(self, name: str) -> np.ndarray:
        """What the baseline `name`, such as "reference", would do now in each slot."""
        return self._slots.baseline_actions(name)

    def action_masks(self) -> Bools:
        """The choices that each slot can carry out now."""
        return self.task.action_masks(self._slots.state)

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
        self._slots.show()
        return self._slots.observation(), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, Bools, Bools, dict[str, Any]]:
        slots, was_over, truncated = self._slots, self._is_over, np.zeros(self.num_envs, dtype=bool)
        any_was_over = was_over.any()
        if any_was_over and self.autoreset_mode == AutoresetMode.DISABLED:
            raise ResetNeeded("an episode is over: call reset(options={'reset_mask': ...})")
        reward: Floats
        info: Info
        result: Info
        if any_was_over and was_over.all():
            self.task.checked(actions, self.num_envs)
            reward, done, info, result = np.zeros(self.num_envs), truncated.copy(), {}, {}
        else:
            _, reward, done, info, result = slots.step(actions)
        if any_was_over:
            slots.restart(np.flatnonzero(was_over))
            reward, done = np.where(was_over, 0.0, reward), done & ~was_over
        slots.show()
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._is_over = done.copy()
            return slots.observation(), reward, done, truncated, _masked(info, ~was_over) | _masked(result, done)

        infos = _masked(info, ~done)
        if done.any():
            infos |= _masked({"final_obs": slots.observation()}, done)
            infos |= {"final_info": _masked(info | result, done), "_final_info": done.copy()}
            slots.restart(np.flatnonzero(done), in_same_step=True)
        return slots.observation(), reward, done, truncated, infos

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
    return {key: (values.T * holds).T for key, values in info.items()} | masks

"""Any task as a native Stable-Baselines3 `VecEnv`."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gridzoo.core.errors import InputError
from gridzoo.envs.slots import Slots, checked_render_mode
from gridzoo.tasks.base import Task


class TaskVecEnv(VecEnv):
    """Resets in the same step, and reports each episode's return and length as SB3's `Monitor` does."""

    def __init__(self, task: Task[Any], n_envs: int, render_mode: str | None = None) -> None:
        self.task, self.render_mode = task, checked_render_mode(render_mode)
        self._slots = Slots(task, n_envs)
        self._returns, self._lengths = np.zeros(n_envs), np.zeros(n_envs, dtype=np.int64)
        super().__init__(n_envs, task.observation_space, task.action_space)

    def reset(self) -> np.ndarray:
        options = self._options[0]
        if any(other != options for other in self._options):
            raise InputError("every slot must have the same reset options")
        self._slots.reset(self._slots.every, self._seeds if self._seeds[0] is not None else None, options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return self._slots.observation()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        state, reward, done, info, result = self._slots.step(self._actions)
        self._returns += reward
        self._lengths += 1
        ended = np.flatnonzero(done)
        infos = [] if len(ended) == self.num_envs else _rows({key: values.tolist() for key, values in info.items()})
        if len(ended):
            columns = {key: values[ended].tolist() for key, values in (info | result).items()}
            totals = zip(self._returns[ended].tolist(), self._lengths[ended].tolist(), strict=True)
            columns["episode"] = [{"r": total, "l": length} for total, length in totals]
            columns["terminal_observation"] = list(state.observation[ended])
            final_infos = _rows(columns)
            if infos:
                for slot, final_info in zip(ended.tolist(), final_infos, strict=True):
                    infos[slot] = final_info
            infos = infos or final_infos
            self._returns[ended], self._lengths[ended] = 0, 0
            self._slots.restart(ended)
        return self._slots.observation(), reward.astype(np.float32), done, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "instance":
            return [self._slots.instance(slot) for slot in self._get_indices(indices)]
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: give options to make_sb3_vec")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        slots = self._get_indices(indices)
        if method_name == "render":
            return [self._slots.render(slot, self.render_mode) for slot in slots]
        if method_name == "baseline_action":
            return list(self._slots.baseline_actions(*args, **kwargs)[list(slots)])
        raise AttributeError(f"the environment has no method {method_name!r}")

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """One dict per slot. Copying a template and filling it by column is the quickest way to build them."""
    template = dict.fromkeys(columns, False) | {"TimeLimit.truncated": False}
    rows = [template.copy() for _ in next(iter(columns.values()))]
    for key, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    return rows

"""Any task as a native Stable-Baselines3 `VecEnv`."""

from math import prod
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gridzoo.core.batch import Ints, map_arrays, rows_of
from gridzoo.core.draws import as_seeds, hash_to_seed
from gridzoo.core.errors import InputError
from gridzoo.envs.rendering import RENDER_FPS, RENDER_MODES
from gridzoo.envs.slots import Slots
from gridzoo.tasks.base import Task


class TaskVecEnv(VecEnv):
    """Resets in the same step, and reports each episode's return and length as SB3's `Monitor` does.

    A game has a slot for each of its agents: slot `i * n_agents + a` is agent a in game i.
    """

    def __init__(self, task: Task[Any], n_envs: int, render_mode: str | None = None) -> None:
        self.task = task
        self.render_mode = render_mode
        self._slots = Slots(task, n_envs, render_mode)
        self.n_agents = prod(task.agent_axis)
        count = n_envs * self.n_agents
        self._returns = np.zeros(count)
        self._lengths = np.zeros(count, dtype=np.int64)
        super().__init__(count, task.observation_space, task.action_space)
        self.metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Returns each slot's own seed. SB3's seed + i would let two runs share all of their streams but one."""
        first = hash_to_seed(as_seeds([seed])[0])
        self._seeds = [first + slot // self.n_agents for slot in range(self.num_envs)]
        return self._seeds

    def reset(self) -> np.ndarray:
        options = self._options[0]
        if any(other != options for other in self._options):
            raise InputError("every slot must have the same reset options")
        self._slots.reset(self._slots.every, self._seeds[0], options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return self._observation()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        _, reward, done, info, result = self._slots.step(self._by_episode(self._actions))
        episodes_ended = np.flatnonzero(done)
        reward = self._by_slot(reward)
        done = self._by_slot(done)
        info, result = (map_arrays(self._by_slot, each) for each in (info, result))
        self._returns += reward
        self._lengths += 1
        ended = np.flatnonzero(done)
        infos = [] if len(ended) == self.num_envs else _rows({key: _entries(values) for key, values in info.items()})
        if len(ended):
            columns = {key: _entries(values[ended]) for key, values in (info | result).items()}
            totals = zip(self._returns[ended].tolist(), self._lengths[ended].tolist(), strict=True)
            columns["episode"] = [{"r": total, "l": length} for total, length in totals]
            columns["terminal_observation"] = rows_of(self._observation(episodes_ended))
            final_infos = _rows(columns)
            if infos:
                for slot, final_info in zip(ended.tolist(), final_infos, strict=True):
                    infos[slot] = final_info
            infos = infos or final_infos
            self._returns[ended] = self._lengths[ended] = 0
            self._slots.restart(episodes_ended, in_same_step=True)
        self._slots.show()
        return self._observation(), reward.astype(np.float32), done, infos

    def _observation(self, episodes: Ints | slice = slice(None)) -> Any:
        return map_arrays(self._by_slot, self._slots.observation(episodes))

    def _by_slot(self, values: np.ndarray) -> np.ndarray:
        if not self.task.agent_axis:
            return values
        return values.repeat(self.n_agents) if values.ndim == 1 else values.reshape(-1, *values.shape[2:])

    def _by_episode(self, actions: np.ndarray) -> np.ndarray:
        if not self.task.agent_axis:
            return actions
        shape = (self.num_envs, *(self.action_space.shape or ()))
        if np.shape(actions) != shape:
            raise InputError(f"the action has shape {np.shape(actions)}, and must have shape {shape}")
        return np.reshape(actions, (-1, self.n_agents, *shape[1:]))

    def layout(self) -> str:
        """Differs between two environments unless one can `restore` what the other has `saved`."""
        return self._slots.layout()

    def saved(self) -> list[bytes]:
        return [self._returns.tobytes(), self._lengths.tobytes(), *self._slots.saved()]

    def restore(self, saved: list[bytes]) -> None:
        """After a reset, go on as the twin that gave `saved`."""
        self._returns[:] = np.frombuffer(saved[0])
        self._lengths[:] = np.frombuffer(saved[1], np.int64)
        self._slots.restore(saved[2:])

    def restart_after(self, saved: list[bytes]) -> np.ndarray:
        """Begin the episodes that follow those in `saved`, whatever its layout. Returns their observations."""
        self._slots.restore_streams(saved)
        return self.reset()

    @property
    def visible(self) -> dict[str, np.ndarray]:
        """All that the agent may know now, in MW and $, with a row for each slot."""
        return map_arrays(self._by_slot, self._slots.visible())

    def action_masks(self) -> np.ndarray:
        """The choices that each slot can carry out now."""
        return self._slots.action_masks()

    def get_images(self) -> list[Any]:
        return [self._slots.render(slot) for slot in self._slots.every.tolist()]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "instance":
            return [self._slots.instance(slot // self.n_agents) for slot in self._get_indices(indices)]
        if attr_name == "visible":
            rows = rows_of(self.visible)
            return [rows[slot] for slot in self._get_indices(indices)]
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: give options to make_sb3_vec")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        slots = self._get_indices(indices)
        if method_name == "action_masks":
            return list(self.action_masks()[list(slots)])
        if method_name == "render":
            return [self._slots.render(slot // self.n_agents) for slot in slots]
        if method_name == "baseline_action" and not self.task.agent_axis:
            return list(self._slots.baseline_actions(*args, **kwargs)[list(slots)])
        raise AttributeError(f"the environment has no method {method_name!r}")

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""


def _entries(values: np.ndarray) -> list[Any]:
    """Rows stay arrays: thousands of small lists would keep the garbage collector busy."""
    return values.tolist() if values.ndim == 1 else list(values.copy())


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """One dict per slot. Copying a template and filling it by column is the quickest way to build them."""
    template = dict.fromkeys(columns, False) | {"TimeLimit.truncated": False}
    rows = [template.copy() for _ in next(iter(columns.values()))]
    for key, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    return rows

"""Any task as a `gymnasium.Env`: a batch of one."""

from pkgutil import resolve_name
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from gridzoo.envs.rendering import RENDER_FPS, RENDER_MODES
from gridzoo.envs.slots import Slots
from gridzoo.tasks.base import Instance, Transition
from gridzoo.tasks.many_grids import new_task

StepResult = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class TaskEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self.task = new_task(resolve_name(task), **options)
        self.render_mode = render_mode
        self.observation_space = self.task.observation_space
        self.action_space = self.task.action_space
        self._slots = Slots(self.task, 1, render_mode)
        self._is_over = False

    @property
    def instance(self) -> Instance:
        """This episode's raw data, with its hidden future. `reset(options={"instance": ...})` plays it."""
        return self._slots.instance(0)

    @property
    def visible(self) -> dict[str, np.ndarray]:
        """All that the agent may know now, in MW and $."""
        return {name: values[0] for name, values in self._slots.visible().items()}

    def baseline_action(self, name: str) -> np.ndarray:
        """What the baseline `name`, such as "reference", would do now."""
        return self._slots.baseline_actions(name)[0]

    def action_masks(self) -> np.ndarray:
        """The choices that can be carried out now, side by side, as MaskablePPO takes them."""
        return self._slots.action_masks()[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._slots.reset(self._slots.every, seed, options)
        self._is_over = False
        self._slots.show()
        return self._slots.observation(0), {}

    def step(self, action: np.ndarray) -> StepResult:
        self._running_state()
        return self._result_of(self._slots.step([action]))

    def _running_state(self) -> Any:
        if self._is_over:
            raise ResetNeeded("the episode is over: call reset()")
        return self._slots.state

    def _result_of(self, transition: Transition[Any]) -> StepResult:
        _, reward, done, info, result = transition
        self._is_over = done.item()
        self._slots.show()
        info = {key: values.tolist()[0] for key, values in (info | result if self._is_over else info).items()}
        return self._slots.observation(0), reward.item(), self._is_over, False, info

    def render(self) -> Any:
        return self._slots.render(0)

"""Any game as a PettingZoo environment: a batch of one."""

from copy import deepcopy
from operator import itemgetter
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

from gridzoo.core.batch import map_arrays
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.envs.rendering import RENDER_FPS, RENDER_MODES
from gridzoo.envs.slots import Slots
from gridzoo.tasks.base import Instance
from gridzoo.tasks.observation import observation_box

ByAgent = dict[str, Any]


class GameEnv(ParallelEnv[str, np.ndarray, np.ndarray]):
    def __init__(self, game: str, render_mode: str | None = None, **options: Any) -> None:
        self.task = resolve_name(game)(**options)
        self.metadata = {
            "name": type(self.task).__name__,
            "render_modes": RENDER_MODES,
            "render_fps": RENDER_FPS,
            "is_parallelizable": True,
        }
        self.render_mode = render_mode
        self.possible_agents = list(self.task.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: deepcopy(self.task.observation_space) for agent in self.possible_agents}
        self.action_spaces = {agent: deepcopy(self.task.action_space) for agent in self.possible_agents}
        self.state_space = observation_box(self.task.global_size)
        self._slots = Slots(self.task, 1, render_mode)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def instance(self) -> Instance:
        """This episode's raw data. `reset(options={"instance": ...})` plays it."""
        return self._slots.instance(0)

    @property
    def visible(self) -> ByAgent:
        """All that each agent may know now, in MW and $."""
        return self._by_agent(map_arrays(itemgetter(0), self._slots.visible()))

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        # PettingZoo's own tests pass unknown options, and want them ignored.
        self._slots.reset(self._slots.every, seed, {"instance": (options or {}).get("instance")})
        self.agents = list(self.possible_agents)
        self._slots.show()
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        agents = self.agents
        if not agents:
            raise ResetNeeded("no episode is running: call reset()")
        if actions.keys() != self.action_spaces.keys():
            for name in actions.keys() - set(agents):
                raise unknown_name("agent", name, agents)
            raise InputError(f"there is no action for {', '.join(agent for agent in agents if agent not in actions)}")
        _, reward, done, info, _ = self._slots.step([[actions[agent] for agent in agents]])
        infos: ByAgent = {agent: {} for agent in agents}
        for key, values in info.items():
            for agent, value in zip(
                agents, values[0].tolist() if values.ndim > 1 else values.tolist() * len(agents), strict=True
            ):
                infos[agent][key] = value
        is_over = done.item()
        self._slots.show()
        self.agents = [] if is_over else agents
        observations = self._observations()
        rewards = dict(zip(agents, reward[0].tolist(), strict=True))
        return observations, rewards, dict.fromkeys(agents, is_over), dict.fromkeys(agents, False), infos

    def _observations(self) -> ByAgent:
        return self._by_agent(self._slots.observation(0))

    def _by_agent(self, seen: Any) -> ByAgent:
        return {agent: map_arrays(itemgetter(row), seen) for row, agent in enumerate(self.possible_agents)}

    def state(self) -> np.ndarray:
        return self.task.global_view(self._slots.state)[0]

    def render(self) -> Any:
        return self._slots.render(0)


def aec_env(game: str, **options: Any) -> AECEnv[str, np.ndarray, np.ndarray]:
    """Agents bid in turn, unseen by each other, and the game moves on after the last."""
    return parallel_to_aec(GameEnv(game, **options))

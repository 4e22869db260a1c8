"""Independent learners in one game: each agent's own SB3 model, running its own unchanged `learn`."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

from gridzoo.core.batch import map_arrays


class _AbandonedError(Exception):
    """Another learner has failed."""


class IndependentLearners:
    """Gives each agent a `VecEnv` of its own slots in `env`, whose slots go agent by agent within each game.

    Each learner has a thread, but they take strict turns, so a run is as repeatable as a loop.
    The game steps when the last of them has acted.
    """

    def __init__(self, env: VecEnv, n_agents: int) -> None:
        self.env = env
        self.agent_envs = [_AgentEnv(self, agent, n_agents) for agent in range(n_agents)]
        self._turns = [threading.Semaphore(0) for _ in range(n_agents)]
        self._actions = np.zeros((env.num_envs, *(env.action_space.shape or ())), dtype=np.float32)
        self._failure: BaseException | None = None
        self.outcome: Any = None

    def run(self, learners: Sequence[Callable[[], object]]) -> None:
        """Run one learner per agent to its end. They must take equally many steps. The last runs in this thread.

        `env` has been reset, and each learner has its first observations.
        """
        last = len(learners) - 1
        threads = [threading.Thread(target=self._play, args=each, daemon=True) for each in enumerate(learners[:-1])]
        for thread in threads:
            thread.start()
        self._turns[0].release()
        self._play(last, learners[last])
        for thread in threads:
            thread.join()
        if self._failure:
            raise self._failure

    def act(self, agent: int, actions: np.ndarray) -> None:
        """Hand in this agent's actions, and wait until the game has stepped and it is its turn again."""
        n_agents = len(self.agent_envs)
        self._actions[agent::n_agents] = actions
        if agent == n_agents - 1:
            self.outcome = self.env.step(self._actions)
        self._turns[(agent + 1) % n_agents].release()
        self._wait(agent)

    def _wait(self, agent: int) -> None:
        self._turns[agent].acquire()
        if self._failure:
            raise _AbandonedError

    def _play(self, agent: int, learner: Callable[[], object]) -> None:
        try:
            self._wait(agent)
            learner()
            self._turns[(agent + 1) % len(self.agent_envs)].release()
        except BaseException as error:  # Ctrl-C too
            self._failure = self._failure or error
            for turn in self._turns:
                turn.release()


class _AgentEnv(VecEnvWrapper):
    def __init__(self, game: IndependentLearners, agent: int, n_agents: int) -> None:
        super().__init__(game.env)
        self.num_envs = game.env.num_envs // n_agents
        self._game = game
        self._agent = agent
        self._slots = slice(agent, None, n_agents)

    def reset(self) -> np.ndarray:
        raise RuntimeError("the game is reset for every agent at once")

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        self._game.act(self._agent, self._actions)
        *arrays, infos = self._game.outcome
        observations, rewards, dones = (map_arrays(lambda array: array[self._slots].copy(), each) for each in arrays)
        return observations, rewards, dones, infos[self._slots]

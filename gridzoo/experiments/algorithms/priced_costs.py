"""The reward of `lagrangian`, and the dual ascent on its multiplier.

The learner is paid (reward - weight x exchange x cost) / (1 + weight). `exchange` is fixed once, to make the first
costs as large as the first rewards, so no setting depends on a task's units. The division bounds the critic's targets.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

_WEIGHT_RANGE = (1e-4, 1e4)  # so that it can come back, after a target that was slack or out of reach


class PricedCosts(VecEnvWrapper):
    def __init__(self, env: VecEnv, target_cost: float, rate: float) -> None:
        super().__init__(env)
        self._target_cost = target_cost
        self._rate = rate
        self._weight = 1.0
        self._exchange = 0.0  # reward per unit of cost; 0 until a cost has been seen
        self.recent_cost: float | None = None  # the mean of the episodes that the last update saw
        self._running = np.zeros((2, env.num_envs))  # each slot's size of reward, and its cost, so far in its episode
        self._ended: list[np.ndarray] = []  # the same, of episodes that have ended since the last update

    @property
    def multiplier(self) -> float:
        """In reward per unit of cost."""
        return self._weight * self._exchange

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        costs = np.array([info["cost"] for info in infos])
        self._running += np.abs(rewards), costs
        if dones.any():
            self._ended.append(self._running[:, dones])
            self._running[:, dones] = 0
        priced = (rewards - self.multiplier * costs) / (1 + self._weight)
        return observations, priced.astype(np.float32), dones, infos

    def update(self) -> None:
        """Raise the weight if the episodes that have ended cost more than the target, and lower it if less."""
        if not self._ended:
            return
        reward_size, cost = np.hstack(self._ended).mean(axis=1).tolist()
        self._ended = []
        self.recent_cost = cost
        if cost and not self._exchange:
            self._exchange = (reward_size or 1.0) / cost
        if self._exchange and cost != self._target_cost:
            excess = (cost - self._target_cost) / max(cost, self._target_cost)  # in [-1, 1]
            self._weight = float(np.clip(self._weight * np.exp(self._rate * excess), *_WEIGHT_RANGE))

    def state_dict(self) -> dict[str, Any]:
        """Just after an update."""
        numbers = {"weight": self._weight, "exchange": self._exchange, "recent_cost": self.recent_cost}
        return numbers | {"running": self._running.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._weight = state["weight"]
        self._exchange = state["exchange"]
        self.recent_cost = state["recent_cost"]
        self._running = np.array(state["running"])

"""PPO that keeps an episode's mean constraint cost within a budget, by putting a price on it that it also learns."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from gridzoo.core.errors import InputError
from gridzoo.experiments.algorithms import ppo
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.tasks.base import Task


class Hyperparameters(ppo.Hyperparameters):
    cost_budget: float = Field(default=0.0, ge=0)  # for the mean over episodes of the sum of `info["cost"]`
    budget_share: float = Field(default=0.7, gt=0, le=1)  # that training aims at, to leave room for other episodes
    multiplier_rate: float = Field(default=0.1, gt=0, le=10)  # the most that its logarithm moves in an update

    def method(self) -> str:
        return f"(budget {self.cost_budget:g}) {super().method()}"


class Lagrangian(ppo.Ppo):
    hyperparameters_schema = Hyperparameters

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        if task.agent_axis:
            raise InputError(f"algo lagrangian is for one agent, and {config.env} has several")
        super().check(config, task)

    @property
    def cost_budget(self) -> float:
        return self.config.hyperparameters.cost_budget

    def _training_env(self) -> Any:
        from gridzoo.experiments.algorithms.priced_costs import PricedCosts

        tuned = self.config.hyperparameters
        self._priced = PricedCosts(self.env, tuned.budget_share * tuned.cost_budget, tuned.multiplier_rate)
        return self._priced

    def learn(self, between_updates: Callable[[], None]) -> None:
        def after_moving_the_multiplier() -> None:
            self._priced.update()
            between_updates()

        super().learn(after_moving_the_multiplier)

    def curve_point(self) -> dict[str, float | None]:
        return {"train_constraint_cost": self._priced.recent_cost, "multiplier": self._priced.multiplier}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"priced_costs": self._priced.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._priced.load_state_dict(state["priced_costs"])

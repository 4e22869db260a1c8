"""Fictitious play: each agent's policy is the running average of its best responses to the others' averages.

The game's exact payoff of every choice on the menu teaches one network what each is worth. Its soft best response
teaches the policy, ever more slowly. Only the present step's reward counts.

Where best responses chase each other in a circle, their plain averages go on circling. So in training each agent
sometimes plays its present best response, which shows the others where its average is heading, and damps the circle.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, cast

import numpy as np
from gymnasium import spaces
from pydantic import Field

from gridzoo.core.batch import Floats
from gridzoo.core.draws import hash_to_seed
from gridzoo.core.errors import InputError, Schema, check_memory, needs_extra
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.training.learner import Learner
from gridzoo.registry import make_task
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import Move, play
from gridzoo.tasks.game import Game
from gridzoo.tasks.policy import Memoryless

_PROBE_EPISODES = 128  # of random play, which set the scales
_LAST_VALUE_RATE = 0.2  # of the first


class FictitiousSettings(Schema):
    fineness: int = Field(default=32, ge=2, le=1000)  # of the menu
    n_bins: int = Field(default=64, ge=1, le=1000)  # of each feature
    net_arch: list[Annotated[int, Field(ge=1, le=4096)]] = Field(default=[128, 128], max_length=16)
    learning_rate: float = Field(default=2e-3, gt=0, le=1)
    last_rate_share: float = Field(default=0.03, gt=0, le=1)  # what the policy's rate falls to
    temperature: float = Field(default=0.05, gt=0)  # of the best response, as a share of a usual reward
    final_temperature: float = Field(default=0.005, gt=0)
    anticipation: float = Field(default=0.2, ge=0, le=1)  # how often, in training, the best response is played


class FictitiousPlay(Learner):
    hyperparameters_schema = FictitiousSettings
    defaults: ClassVar = {"steps": 100_000, "n_envs": 64, "validations": 1}

    def __init__(self, config: RunConfig) -> None:
        with needs_extra("train"):
            import torch

            from gridzoo.experiments.mixed_policy import MixedPolicy, dense_network

        super().__init__(config)
        tuned = config.hyperparameters
        torch.set_num_threads(config.threads)
        torch.manual_seed(config.seed)
        self._game = cast(Game[Any], make_task(config.env, **config.options))
        menus = [self._game.menu(agent, tuned.fineness) for agent in range(len(self._game.agents))]
        rng = np.random.default_rng(config.seed)

        def at_random(state: Any) -> Floats:
            return np.stack([rng.choice(menu.low, len(state)) for menu in menus], axis=1)

        moves = list(play(self._game, Memoryless(at_random), self._new_episodes(rng, _PROBE_EPISODES)))
        seen = np.concatenate([self._game.observe(move.before) for move in moves])
        self._usual_reward = float(np.median([np.abs(move.step.reward).mean(axis=1) for move in moves])) or 1.0
        self._policies = [
            MixedPolicy(menu, seen[:, agent], tuned.n_bins, tuned.net_arch) for agent, menu in enumerate(menus)
        ]
        self._values = [dense_network(policy.sizes) for policy in self._policies]
        self._networks = torch.nn.ModuleList([torch.nn.ModuleList(self._policies), torch.nn.ModuleList(self._values)])
        self._optimiser = torch.optim.Adam([{"params": each.parameters()} for each in self._networks], fused=True)
        self._returns: list[float] = []

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        if not isinstance(task, Game):
            raise InputError(f"{config.algo} is for a game, and {type(task).__name__} has one agent")
        if config.policies == "separate":
            raise InputError(f"{config.algo} keeps a policy for each agent in one model: leave policies out")
        if not isinstance(task.observation_space, spaces.Box):
            raise InputError(f"{config.algo} takes a flat observation: features or raw")
        for agent in range(len(task.agents)):
            menu = task.menu(agent, config.hyperparameters.fineness)
            check_memory(4 * config.n_envs * menu.low.nbytes, f"{config.n_envs:,} environments")

    @classmethod
    def can_play(cls, config: RunConfig, trained_on: Task[Any], task: Task[Any]) -> bool:
        return super().can_play(config, trained_on, task) and trained_on.agent_axis == task.agent_axis

    @property
    def policy(self) -> Any:
        return self._policies

    def learn(self, between_updates: Callable[[], None]) -> None:
        """Whole episodes at a time, so that a checkpoint needs to hold none."""
        while self.steps < self.config.steps:
            if self.steps:
                between_updates()
            rng = np.random.default_rng(hash_to_seed((self.config.seed, self.steps)))
            returns: Any = 0
            for move in play(self._game, self._playing(rng), self._new_episodes(rng, self.config.n_envs)):
                self._update(move, rng)
                self.steps += self.config.n_envs
                returns = returns + move.step.reward
            self._returns = np.ravel(returns).tolist()

    def _new_episodes(self, rng: np.random.Generator, count: int) -> Any:
        return self._game.draw(self._game.episode_draws(rng.integers(2**62, size=count, dtype=np.uint64)))

    @property
    def _progress(self) -> float:
        return min(self.steps / self.config.steps, 1.0)

    def _best_response(self, value: Any) -> Any:
        tuned = self.config.hyperparameters
        temperature = tuned.temperature * (tuned.final_temperature / tuned.temperature) ** self._progress
        return (value.detach() / temperature).softmax(dim=1)

    def _playing(self, rng: np.random.Generator) -> Memoryless:
        def act(state: Any) -> Floats:
            seen = np.asarray(self._game.observe(state))
            actions = []
            for agent, policy in enumerate(self._policies):
                encoded = policy.encoded(seen[:, agent])
                best_response = self._best_response(self._values[agent](encoded))
                shares = policy.shares(encoded).lerp(best_response, self.config.hyperparameters.anticipation)
                actions.append(policy.sample(shares, np.arange(len(seen)), rng.random((len(seen), 2))))
            return np.stack(actions, axis=1)

        return Memoryless(act)

    def _update(self, move: Move, rng: np.random.Generator) -> None:
        tuned = self.config.hyperparameters
        of_policies, of_values = self._optimiser.param_groups
        of_policies["lr"] = tuned.learning_rate * tuned.last_rate_share**self._progress
        of_values["lr"] = tuned.learning_rate * (1 - (1 - _LAST_VALUE_RATE) * self._progress)
        seen = np.asarray(self._game.observe(move.before))
        self._optimiser.zero_grad()
        for agent, policy in enumerate(self._policies):
            tried = policy.actions(slice(None), rng.random((len(seen), 1, 1)))
            payoffs = self._game.payoffs(move.before, np.asarray(move.action), agent, tried) / self._usual_reward
            self._loss(agent, seen[:, agent], payoffs).backward()
        self._optimiser.step()

    def _loss(self, agent: int, observation: Floats, payoffs: Floats) -> Any:
        policy = self._policies[agent]
        encoded = policy.encoded(observation)
        log_shares = policy.logits(encoded).log_softmax(dim=1)
        shares = log_shares.detach().exp()
        payoff = encoded.new_tensor(payoffs)
        advantage = payoff - (shares * payoff).sum(dim=1, keepdim=True)
        value = self._values[agent](encoded)
        best_response = self._best_response(value)
        weight = 1 + shares.shape[1] * (shares + best_response) / 2  # the choices in play need the finest values
        return (weight * (value - advantage) ** 2).mean() - (best_response * log_shares).sum(dim=1).mean()

    def recent_returns(self) -> list[float]:
        return self._returns

    def state_dict(self) -> dict[str, Any]:
        return {"networks": self._networks.state_dict(), "optimiser": self._optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._networks.load_state_dict(state["networks"])
        self._optimiser.load_state_dict(state["optimiser"])

"""Whatever a user calls a policy, as the `Players` of a game."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.tasks.game import Game, Memoryless, Players


def as_players(game: Game[Any], policy: Any) -> Players:
    """A strategy's name, a run folder, an SB3 model or one for each agent, or a function of observations."""
    if isinstance(policy, str) and policy in game.baseline_names():
        return game.fixed_players(policy)
    if isinstance(policy, str | os.PathLike):
        run = RunFolder.find(policy, game.baseline_names())
        from gridzoo.experiments.models import load_models  # imports torch

        policy = load_models(run, game)
    models = list(policy) if isinstance(policy, list | tuple) else [policy]
    if models and all(hasattr(model, "predict") for model in models):
        if len(models) not in (1, len(game.agents)):
            raise InputError(f"there are {len(models)} models for {len(game.agents)} agents")
        for model in models:
            check_spaces(model, game)
        networks = [getattr(model, "policy", model) for model in models]
        lstm = getattr(networks[0], "lstm_actor", None)
        return Players(_Networks(networks), 2 * lstm.num_layers * lstm.hidden_size if lstm else 0)
    if callable(policy):
        return Players(Memoryless(policy))
    raise not_a_policy(policy)


def not_a_policy(policy: object) -> InputError:
    return InputError(f"a policy is a baseline's name, a run folder, an SB3 model or a function, not {policy!r}")


def check_spaces(model: Any, task: Any) -> None:
    if model.observation_space != task.observation_space or model.action_space != task.action_space:
        raise InputError("the model does not fit this environment's spaces")


@dataclass(frozen=True)
class _Networks:
    """SB3 policies that act deterministically: one that all agents share, or one for each."""

    policies: list[Any]

    def __call__(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        if len(self.policies) == 1:
            return _predict(self.policies[0], observation, memory)
        each = [
            _predict(policy, observation[:, [agent]], memory[:, [agent]]) for agent, policy in enumerate(self.policies)
        ]
        return np.hstack([actions for actions, _ in each]), np.hstack([memory for _, memory in each])


def _predict(policy: Any, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
    rows, state = observation.reshape(-1, observation.shape[2]), None
    if memory.size:  # (rows, 2 x layers x hidden) here, and two of (layers, rows, hidden) in SB3
        state = tuple(memory.reshape(len(rows), 2, policy.lstm_actor.num_layers, -1).transpose(1, 2, 0, 3).copy())
    actions, state = policy.predict(rows, state=state, deterministic=True)
    if memory.size:
        memory = np.array(state).transpose(2, 0, 1, 3).reshape(memory.shape)
    return actions.reshape(*observation.shape[:2], -1), memory

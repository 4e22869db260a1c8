"""Whatever a user calls a policy, as the `Players` of a game."""

import inspect
import os
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.errors import InputError
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.tasks.base import Task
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
        agents = _Agents([_RowMemory(Predictor(model, game)) for model in models])
        return Players(agents, max(each.size for each in agents.policies))
    if callable(policy):
        return Players(Memoryless(policy))
    raise not_a_policy(policy)


def not_a_policy(policy: object) -> InputError:
    return InputError(f"a policy is a baseline's name, a run folder, an SB3 model or a function, not {policy!r}")


class Predictor:
    """Anything with SB3's `predict`, acting deterministically on observations scaled as they were in its training."""

    def __init__(self, model: Any, task: Task[Any]) -> None:
        self.observation_shape = task.observation_space.shape
        for name in ("observation_space", "action_space"):
            if getattr(model, name, getattr(task, name)) != getattr(task, name):
                raise InputError("the model does not fit this environment's spaces")
        self._normaliser = _normaliser_of(model)
        self._parameters = set(inspect.signature(model.predict).parameters)
        self.takes_masks = "action_masks" in self._parameters
        # SB3's algorithms cannot be pickled, and their networks can. Any other `predict` may do more than pass on.
        is_plain = getattr(model.predict, "__module__", "").startswith(("stable_baselines3.", "sb3_contrib."))
        self._model = getattr(model, "policy", model) if is_plain else model

    def __call__(self, observation: Floats, state: Any, is_first: bool, masks: Bools | None = None) -> tuple[Any, Any]:
        """The actions, and a recurrent model's next state."""
        if self._normaliser is not None:
            observation = self._normaliser.normalize_obs(observation)
        optional = {"episode_start": np.full(len(observation), is_first), "action_masks": masks}
        taken = {name: value for name, value in optional.items() if name in self._parameters}
        return self._model.predict(observation, state=state, deterministic=True, **taken)


def _normaliser_of(model: Any) -> Any:
    """Its `VecNormalize`. A saved model shows that it had one only by the raw observations that it kept."""
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    is_on_policy = hasattr(model, "rollout_buffer")  # the others keep raw observations in any case
    if normaliser is None and is_on_policy and model._last_original_obs is not None:
        raise InputError(
            "the model was trained under VecNormalize, and loaded without it: load it with env=VecNormalize.load(...), "
            "or pass model.policy if its observations were not normalised"
        )
    return normaliser


class _RowMemory:
    """A `Predictor` whose state is one row of numbers for each episode, so that episodes can be copied and restarted.

    A row is 1 once its episode has begun, and then each array of the state.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        # An array's axis of episodes is the one that grows with their number.
        two, three = (predictor(np.zeros((n, *predictor.observation_shape), np.float32), None, True)[1] for n in (2, 3))
        self._is_one_array = isinstance(two, np.ndarray)
        self._axes = []
        self._samples = []  # one episode's part of each array
        for fewer, more in zip(self._arrays(two), self._arrays(three), strict=True):
            axes = np.flatnonzero(np.not_equal(fewer.shape, more.shape))
            if len(axes) != 1:
                raise InputError("each array of a recurrent model's state must have one axis of episodes")
            self._axes.append(axes[0])
            self._samples.append(fewer.take(0, axis=axes[0]))
        self._ends = np.cumsum([1, *(sample.size for sample in self._samples)])
        self.size = int(self._ends[-1])

    def __call__(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        is_first = not memory[:, 0].any()
        actions, state = self._predictor(observation, None if is_first else self._state_of(memory), is_first)
        memory = np.ones_like(memory)
        for array, axis, start, end in zip(self._arrays(state), self._axes, self._ends, self._ends[1:], strict=False):
            memory[:, start:end] = np.moveaxis(array, axis, 0).reshape(len(memory), -1)
        return actions, memory

    def _state_of(self, memory: Floats) -> Any:
        parts = np.split(memory, self._ends, axis=1)[1:-1]
        arrays = tuple(
            np.moveaxis(part.reshape(-1, *sample.shape), 0, axis).astype(sample.dtype, order="C")
            for part, sample, axis in zip(parts, self._samples, self._axes, strict=True)
        )
        return arrays[0] if self._is_one_array else arrays or None

    @staticmethod
    def _arrays(state: Any) -> list[np.ndarray]:
        arrays = [] if state is None else list(state) if isinstance(state, tuple | list) else [state]
        if not all(isinstance(array, np.ndarray) for array in arrays):
            raise InputError("in a game, a recurrent model's state must be a NumPy array, or a tuple of them")
        return arrays


@dataclass(frozen=True)
class _Agents:
    """One policy that all agents share, or one for each."""

    policies: list[_RowMemory]

    def __call__(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        shares = len(self.policies)
        all_actions = []
        memories = []
        for policy, seen, own in zip(
            self.policies, np.split(observation, shares, axis=1), np.split(memory, shares, axis=1), strict=True
        ):
            rows = prod(seen.shape[:2])
            actions, after = policy(seen.reshape(rows, -1).copy(), own.reshape(rows, -1))
            all_actions.append(np.reshape(actions, (*seen.shape[:2], -1)))
            memories.append(after.reshape(own.shape))
        return np.hstack(all_actions), np.hstack(memories)

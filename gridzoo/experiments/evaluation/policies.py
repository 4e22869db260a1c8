"""Whatever a user calls a policy, as a `Policy`. Only baselines are given the state: the others see its observation."""

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.batch import map_arrays
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.registry import learner_class
from gridzoo.tasks.base import Task
from gridzoo.tasks.game import Game
from gridzoo.tasks.observation import Observation
from gridzoo.tasks.policy import Memoryless, Policy
from gridzoo.tasks.tuning import baseline

# A baseline's name, a run folder, a model with SB3's `predict` or a list of one for each agent, or a function
# from a batch of observations to one of actions.
UserPolicy = Any
LUCKY_NUMBERS = 4  # uniform in [0, 1), for each row of a game's policy that names `luck`


def loaded(task: Task[Any], given: UserPolicy) -> UserPolicy:
    """A run folder's models. Any other policy passes through."""
    if not isinstance(given, str | os.PathLike) or given in task.baseline_names():
        return given
    run = RunFolder.find(given, task.baseline_names())
    run.warn_of_another_revision()
    return learner_class(run.config().algo).load(run, task)


def as_policy(task: Task[Any], given: UserPolicy, draws: Draws) -> Policy:
    """For one batch of episodes, whose streams are `draws`."""
    given = loaded(task, given)
    if isinstance(given, str):
        own_draws = draws.branch(2**63)  # an attempt number that no instance reaches
        is_random = given == "random"
        return Memoryless(partial(task.random_actions, draws=own_draws) if is_random else baseline(task, given))
    if isinstance(given, type):
        raise InputError(f"the policy {given.__name__} is a class: give an instance of it")
    each = given if isinstance(given, list | tuple) else [given]
    if not (each and all(hasattr(model, "predict") or callable(model) for model in each)):
        raise InputError(f"a policy is a baseline's name, a run folder, an SB3 model or a function, not {given!r}")
    n_agents = int(np.prod(task.agent_axis))
    if len(each) not in (1, n_agents):
        raise InputError(f"there are {len(each)} models for {n_agents} agents")
    return _Models(task, [_Model(model, task) for model in each])


def load_policy(task: Task[Any], given: UserPolicy) -> Policy:
    """One whose memory a state can hold, as that of a firm against its rivals does. A run has its own observation."""
    if isinstance(given, str | os.PathLike) and given not in task.baseline_names():
        trained = RunFolder.find(given, task.baseline_names()).config().options
        task = type(task)(**task.options.given() | {"observation": trained.get("observation", "features")})
    return _MemoryByRow(as_policy(task, given, task.episode_draws([0])), task)


class _Model:
    """A function, or anything with a `predict`, acting deterministically on observations scaled as in its training."""

    def __init__(self, model: Any, task: Task[Any]) -> None:
        for name in ("observation_space", "action_space"):
            if getattr(model, name, getattr(task, name)) != getattr(task, name):
                raise InputError("the model does not fit this environment's spaces")
        self._normaliser = _normaliser_of(model)
        self._is_function = not hasattr(model, "predict")
        # SB3's algorithms cannot be pickled, and their networks can. Any other `predict` may do more than pass on.
        home = "" if self._is_function else getattr(model.predict, "__module__", "")
        model = getattr(model, "policy", model) if home.startswith(("stable_baselines3.", "sb3_contrib.")) else model
        self._act = model if self._is_function else model.predict
        self.keywords = _keywords(self._act, self._is_function)

    def predict(self, observation: Observation, state: Any, **optional: Any) -> tuple[Any, Any]:
        """It is given those of the other arguments that it takes."""
        if self._normaliser is not None:
            observation = self._normaliser.normalize_obs(observation)
        offered = optional | {"state": state, "deterministic": True}
        answer = self._act(observation, **{name: offered[name] for name in offered.keys() & self.keywords})
        has_state = isinstance(answer, tuple) and not self._is_function
        return answer if has_state else (answer, None)


def _keywords(act: Callable[..., Any], is_function: bool) -> set[str]:
    try:
        parameters = list(inspect.signature(act).parameters.values())
    except ValueError:  # a compiled function may not say
        return set()
    named = {each.name for each in parameters[1:]}
    if is_function:
        return named & {"action_masks", "episode_start", "luck"}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return named | ({"state", "episode_start", "deterministic"} if takes_any else set())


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


@dataclass(frozen=True)
class _Models:
    """One model, or one for each agent of a game. Each is given a row for every episode and agent that it plays."""

    task: Task[Any]
    models: Sequence[_Model]

    def __call__(self, state: Any, memory: list[Any] | None) -> tuple[Any, list[Any]]:
        observation = self.task.observe(state)
        n_rows = len(state) * int(np.prod(self.task.agent_axis)) // len(self.models)
        optional: dict[str, Any] = {"episode_start": np.full(n_rows, memory is None)}
        if any("action_masks" in model.keywords for model in self.models):
            optional["action_masks"] = self.task.action_masks(state)
        luck = None
        if isinstance(self.task, Game) and any("luck" in model.keywords for model in self.models):
            luck = self.task.luck(state).uniform(0, 1, *self.task.agent_axis, LUCKY_NUMBERS)
        answers = []
        for agent, model in enumerate(self.models):
            own_rows = partial(self._rows_of, agent)
            optional |= {} if luck is None else {"luck": own_rows(luck)}
            answers.append(model.predict(map_arrays(own_rows, observation), memory and memory[agent], **optional))
        all_actions, memory = map(list, zip(*answers, strict=True))
        if not (self.task.agent_axis and all(np.shape(actions)[:1] == (n_rows,) for actions in all_actions)):
            return all_actions[0], memory  # the task names any wrong shape
        return np.hstack([np.reshape(each, (len(state), -1, *np.shape(each)[1:])) for each in all_actions]), memory

    def _rows_of(self, agent: int, seen: np.ndarray) -> np.ndarray:
        """A copy, which the model may change."""
        own = seen[:, agent :: len(self.models)].reshape(-1, *seen.shape[2:]) if self.task.agent_axis else seen
        return own.copy()


class _MemoryByRow:
    """A policy whose memory has a row per episode, so that episodes can be copied and restarted."""

    def __init__(self, policy: Policy, task: Task[Any]) -> None:
        self._policy = policy
        # An array's axis of episodes is the one that grows with their number.
        self._pattern, longer = (policy(task.draw(task.episode_draws(range(count))), None)[1] for count in (2, 3))
        pairs = zip(_leaves(self._pattern), _leaves(longer), strict=True)
        self._axes = [np.flatnonzero(np.not_equal(fewer.shape, more.shape)).tolist() for fewer, more in pairs]
        if any(len(axes) != 1 for axes in self._axes):
            raise InputError("each array of a recurrent rival's state must have one axis of episodes")

    def __call__(self, state: Any, memory: dict[int, np.ndarray] | None) -> tuple[Any, dict[int, np.ndarray]]:
        rows = (each.reshape(-1, *each.shape[2:]) for each in (memory or {}).values())
        arrays = (np.moveaxis(each, 0, axes).copy() for each, axes in zip(rows, self._axes, strict=True))
        actions, after = self._policy(state, None if memory is None else _refilled(self._pattern, arrays))
        moved = (np.moveaxis(array, axes, 0) for array, axes in zip(_leaves(after), self._axes, strict=True))
        return actions, {key: array.reshape(len(state), -1, *array.shape[1:]) for key, array in enumerate(moved)}


def _leaves(memory: Any) -> list[np.ndarray]:
    if isinstance(memory, tuple | list):
        return [array for each in memory for array in _leaves(each)]
    if not isinstance(memory, np.ndarray | None):
        raise InputError("a recurrent rival's state must be a NumPy array, or a tuple of them")
    return [] if memory is None else [memory]


def _refilled(pattern: Any, arrays: Iterator[np.ndarray]) -> Any:
    """The inverse of `_leaves`."""
    if isinstance(pattern, tuple | list):
        return tuple(_refilled(each, arrays) for each in pattern)
    return None if pattern is None else next(arrays)

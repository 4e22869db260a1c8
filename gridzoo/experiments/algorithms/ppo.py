"""PPO, with or without memory or masks, as a `Learner`: its settings, and their checks. `sb3.py` has the models."""

from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any, Literal

from gymnasium import spaces
from pydantic import Field, PositiveInt

from gridzoo.core.errors import InputError, Schema, check_memory, unknown_name
from gridzoo.experiments.algorithms.stock import Sb3Models
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.tasks.base import Task

MAX_LAYERS = 1000
BYTES_PER_WEIGHT = 16  # itself, its gradient, and Adam's two moments
BYTES_PER_ACTIVATION = 12  # before and after its function, and its gradient
_BYTES_PER_STORED_NUMBER = 12  # a rollout is copied as it is flattened and shuffled
_GRAPH_LAYERS = 3  # about, that a line or a unit goes through in a round


class Hyperparameters(Schema):
    """Stable-Baselines3's own, under its names, but for those with a comment."""

    n_steps: int = Field(default=16, ge=2)
    batch_size: int = Field(default=1024, ge=2)
    n_epochs: int = Field(default=3, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    final_learning_rate: float | None = Field(default=None, ge=0)  # reached in a straight line
    gamma: float = Field(default=0.99, ge=0, le=1)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    clip_range: float = Field(default=0.2, gt=0)
    ent_coef: float = 0.0
    vf_coef: float = Field(default=0.5, ge=0)
    max_grad_norm: float = Field(default=0.5, gt=0)
    net_arch: list[PositiveInt] = Field(default=[64, 64], max_length=MAX_LAYERS)
    value_net_arch: list[PositiveInt] | None = Field(default=None, max_length=MAX_LAYERS)  # the critic's, if it differs
    activation: Literal["tanh", "relu", "silu"] = "tanh"
    log_std_init: float = -0.7
    final_log_std: float | None = None  # a ceiling on the learned value, which falls in a straight line to this
    reward_scale: float = Field(default=1.0, gt=0)  # what the learner's rewards are multiplied by
    bounded_mean: bool = False  # keep the policy's mean inside the action space
    ordered_choices: bool = False  # treat the choices of a MultiDiscrete as levels
    reward_knee: float | None = Field(default=None, gt=0)  # past it, the size of a reward grows as its logarithm
    lstm_hidden_size: int = Field(default=64, ge=1)
    graph_rounds: int = Field(default=4, ge=0, le=MAX_LAYERS)  # of the graph policy. With 0, a graph is flattened
    graph_width: int = Field(default=32, ge=2, multiple_of=2)
    entry_width: int = Field(default=0, ge=0)  # of one network that all entries of the action share, in place of an MLP
    imitation_steps: int = Field(default=0, ge=0)  # of the `teacher`'s play, which it copies before PPO starts
    imitation_epochs: int = Field(default=4, ge=1)  # how often it sees each, on average
    imitation_batch_size: int = Field(default=512, ge=1)
    imitation_learning_rate: float = Field(default=3e-3, gt=0)  # falls in a straight line to 0
    teacher: str = "reference"

    def has_graph_policy(self, config: RunConfig) -> bool:
        """An LSTM takes a graph flattened."""
        return config.options.get("observation") == "graph" and config.algo != "lstm" and self.graph_rounds > 0

    def method(self) -> str:
        """What a table must say beside the algorithm's name."""
        return f"after imitating {self.teacher}" if self.imitation_steps else ""


class Ppo(Sb3Models):
    hyperparameters_schema = Hyperparameters

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        _check_model(config, task)
        _check_rollout(config, task)
        if config.hyperparameters.imitation_steps:
            _check_imitation(config, task)

    @classmethod
    def can_play(cls, config: RunConfig, trained_on: Task[Any], task: Task[Any]) -> bool:
        if not (config.hyperparameters.has_graph_policy(config) and task.options.observation == "graph"):
            return super().can_play(config, trained_on, task)
        same_columns = trained_on.view.columns == task.view.columns
        return same_columns and bool(
            (task.visible and task.visible.acts_on) or trained_on.action_space == task.action_space
        )

    @classmethod
    def load(cls, run: RunFolder, task: Task[Any]) -> list[Any]:
        from gridzoo.experiments.algorithms.sb3 import load_models

        config = run.config()
        if config.options.get("observation", "features") != task.options.observation:
            raise InputError(f"the model in {run.path} was not trained on observation={task.options.observation}")
        _check_model(config, task)
        return load_models(run, task)

    def __init__(self, config: RunConfig) -> None:
        from gridzoo.experiments.algorithms.sb3 import Models

        super().__init__(config)
        device = self.device_for(_work_per_update(config, self.env.task))
        self._training = Models(config, self._training_env(), device)
        self.models = self._training.each

    def _training_env(self) -> Any:
        """A subclass may wrap it, to change the reward."""
        return self.env

    @property
    def policy(self) -> list[Any]:
        return self.models

    def learn(self, between_updates: Callable[[], None]) -> None:
        self._training.learn(self._count_steps, between_updates)
        self._count_steps()


def _check_model(config: RunConfig, task: Task[Any]) -> None:
    tuned = config.hyperparameters
    space = task.action_space
    is_box = isinstance(space, spaces.Box)
    misfits = {
        "algo maskable": config.algo == "maskable" and is_box,
        "bounded_mean": tuned.bounded_mean and not is_box,
        "final_log_std": tuned.final_log_std is not None and not is_box,
        "ordered_choices": tuned.ordered_choices and not isinstance(space, spaces.MultiDiscrete),
    }
    for setting, is_misfit in misfits.items():
        if is_misfit:
            raise InputError(f"{setting} does not suit {config.env}, whose actions are a {type(space).__name__}")
    if tuned.entry_width and not (task.features_per_entry and task.has_features and config.algo != "lstm"):
        raise InputError("entry_width needs features with a row for each entry of the action, and no LSTM: set it to 0")
    weights = _n_weights(config, task)
    n_models = prod(task.agent_axis) if config.policies == "separate" else 1
    check_memory(BYTES_PER_WEIGHT * weights * n_models, f"net_arch: a network of {weights:,} weights")


def _check_imitation(config: RunConfig, task: Task[Any]) -> None:
    if config.algo == "lstm" or task.agent_axis:
        raise InputError("imitation_steps is for one agent with no memory: set it to 0")
    if config.hyperparameters.teacher not in task.baselines:
        raise unknown_name("teacher", config.hyperparameters.teacher, task.baselines)


def _check_rollout(config: RunConfig, task: Task[Any]) -> None:
    tuned = config.hyperparameters
    steps = tuned.n_steps * config.n_envs * prod(task.agent_axis)
    numbers_each = spaces.flatdim(task.observation_space) + 4 * _memory_size(config)
    check_memory(_BYTES_PER_STORED_NUMBER * steps * numbers_each, f"a rollout of {steps:,} steps")
    batch_size = min(tuned.batch_size, steps)
    activations = batch_size * _n_activations(config, task)
    check_memory(BYTES_PER_ACTIVATION * activations, f"net_arch: a batch of {batch_size:,} through its layers")


def _work_per_update(config: RunConfig, task: Task[Any]) -> int:
    tuned = config.hyperparameters
    slots = config.n_envs * (prod(task.agent_axis) if config.policies == "shared" else 1)
    each = (
        _n_activations(config, task) * tuned.graph_width
        if config.hyperparameters.has_graph_policy(config)
        else _n_weights(config, task)
    )
    return each * min(tuned.batch_size, tuned.n_steps * slots)


def _n_activations(config: RunConfig, task: Task[Any]) -> int:
    if not config.hyperparameters.has_graph_policy(config):
        shared = 2 * config.hyperparameters.entry_width * prod(task.action_space.shape or ())
        return shared + sum(map(sum, _layer_widths(config, task)))
    tuned = config.hyperparameters
    n_lines, n_units = task.view.sizes["line"], task.view.sizes["unit"]
    return tuned.graph_rounds * (_GRAPH_LAYERS * tuned.graph_width * (n_lines + n_units) + n_lines * n_units)


def _n_weights(config: RunConfig, task: Task[Any]) -> int:
    if config.hyperparameters.has_graph_policy(config):
        return config.hyperparameters.graph_rounds * 3 * _GRAPH_LAYERS * config.hyperparameters.graph_width**2
    dense = sum(before * after for widths in _layer_widths(config, task) for before, after in pairwise(widths))
    dense += 3 * config.hyperparameters.entry_width**2
    return dense + 8 * _memory_size(config) ** 2  # four gates, in the actor and in the critic


def _memory_size(config: RunConfig) -> int:
    return config.hyperparameters.lstm_hidden_size if config.algo == "lstm" else 0


def _layer_widths(config: RunConfig, task: Task[Any]) -> tuple[list[int], list[int]]:
    """Of the actor and of the critic, from input to output."""
    tuned = config.hyperparameters
    first = [spaces.flatdim(task.observation_space), *filter(None, [_memory_size(config)])]
    actor = [*first, *tuned.net_arch, spaces.flatdim(task.action_space)]
    return actor, [*first, *(tuned.value_net_arch or tuned.net_arch), 1]

"""Soft actor-critic (Haarnoja et al., 2018), from Stable-Baselines3."""

from itertools import pairwise
from math import prod
from typing import Any, ClassVar, Literal

from gymnasium import spaces
from pydantic import Field, NonNegativeFloat, PositiveInt

from gridzoo.core.errors import InputError, Schema, check_memory
from gridzoo.experiments.algorithms.ppo import BYTES_PER_ACTIVATION, BYTES_PER_WEIGHT, MAX_LAYERS
from gridzoo.experiments.algorithms.stock import Sb3Learner
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.tasks.base import Task

_N_NETWORKS = 5  # the actor, two critics and their targets


class Hyperparameters(Schema):
    """Stable-Baselines3's own, under its names."""

    learning_rate: float = Field(default=1e-3, gt=0)
    buffer_size: int = Field(default=200_000, ge=1)
    learning_starts: int = Field(default=4096, ge=0)
    batch_size: int = Field(default=256, ge=1)
    gradient_steps: int = Field(default=1, ge=1)  # after each step of all `n_envs`
    tau: float = Field(default=0.02, gt=0, le=1)
    gamma: float = Field(default=0.95, ge=0, le=1)
    ent_coef: NonNegativeFloat | Literal["auto"] = "auto"
    net_arch: list[PositiveInt] = Field(default=[128, 128], max_length=MAX_LAYERS)


class Sac(Sb3Learner):
    hyperparameters_schema = Hyperparameters
    defaults: ClassVar = {"steps": 500_000, "n_envs": 32, "validations": 10}

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        super().check(config, task)
        if not isinstance(task.action_space, spaces.Box):
            kind = type(task.action_space).__name__
            raise InputError(f"algo sac does not suit {config.env}, whose actions are a {kind}")
        tuned = config.hyperparameters
        n_inputs = _n_inputs(task)
        weights = _n_weights(task, tuned)
        check_memory(BYTES_PER_WEIGHT * weights, f"net_arch: networks of {weights:,} weights")
        activations = _N_NETWORKS * tuned.batch_size * (n_inputs + sum(tuned.net_arch))
        check_memory(BYTES_PER_ACTIVATION * activations, f"a batch of {tuned.batch_size:,}")
        check_memory(8 * tuned.buffer_size * n_inputs, f"a buffer of {tuned.buffer_size:,} steps")  # float32, twice

    def new_model(self, env: Any) -> Any:
        from stable_baselines3 import SAC

        tuned = self.config.hyperparameters
        device = self.device_for(_n_weights(env.task, tuned) * tuned.batch_size)
        settings = tuned.model_dump()
        policy_kwargs = {"net_arch": settings.pop("net_arch"), "optimizer_kwargs": {"fused": True}}
        policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
        return SAC(policy, env, policy_kwargs=policy_kwargs, seed=self.config.seed, device=device, **settings)


def _n_inputs(task: Task[Any]) -> int:
    """Of a critic."""
    return spaces.flatdim(task.observation_space) + spaces.flatdim(task.action_space)


def _n_weights(task: Task[Any], tuned: Hyperparameters) -> int:
    return _N_NETWORKS * sum(map(prod, pairwise([_n_inputs(task), *tuned.net_arch])))

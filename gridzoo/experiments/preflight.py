"""Every check that a run can fail, made before it trains or touches a file. None needs torch."""

from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any, get_args

from gymnasium import spaces

from gridzoo.core.errors import InputError, check_memory
from gridzoo.envs.stream import check_batch_fits
from gridzoo.experiments.config import RunConfig
from gridzoo.grid.profiles import Split
from gridzoo.registry import make_task
from gridzoo.tasks.base import Task
from gridzoo.tasks.game import Game

MAX_EPISODES = 10**7
_BYTES_PER_WEIGHT = 16  # itself, its gradient, and Adam's two moments
_BYTES_PER_ACTIVATION = 12  # before and after its function, and its gradient
_BYTES_PER_STORED_NUMBER = 12  # a rollout is copied as it is flattened and shuffled


def playable_task(env_id: str, options: dict[str, Any]) -> Task[Any]:
    """Making it reads its files, and drawing an episode shows that its filters let one pass."""
    task = make_task(env_id, **options)
    task.draw(task.episode_draws([0]))
    return task


def check_run(config: RunConfig, task_for: Callable[[str, dict[str, Any]], Task[Any]] = playable_task) -> None:
    train, val, test = (task_for(config.env, config.options | {"split": split}) for split in get_args(Split))
    check_batch_fits(train, config.n_envs)
    check_episodes(val, config.val_episodes, "val_episodes")
    check_episodes(test, config.test_episodes or test.test_episodes, "test_episodes")
    check_model(config, train)
    _check_rollout(config, train)


def check_episodes(task: Task[Any], episodes: int, subject: str = "episodes") -> None:
    episodes = min(episodes, task.most_episodes)
    if episodes > MAX_EPISODES:
        raise InputError(f"{subject}: {episodes:,} are past the limit of {MAX_EPISODES:,}")
    if isinstance(task, Game):  # whose episodes are played as one batch
        check_batch_fits(task, episodes)


def check_model(config: RunConfig, task: Task[Any]) -> None:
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
    weights = sum(before * after for widths in _layer_widths(config, task) for before, after in pairwise(widths))
    weights += 8 * _memory_size(config) ** 2  # four gates, in the actor and in the critic
    n_models = prod(task.agent_axis) if config.policies == "separate" else 1
    check_memory(_BYTES_PER_WEIGHT * weights * n_models, f"net_arch: a network of {weights:,} weights")


def _check_rollout(config: RunConfig, task: Task[Any]) -> None:
    tuned = config.hyperparameters
    steps = tuned.n_steps * config.n_envs * prod(task.agent_axis)
    numbers_each = spaces.flatdim(task.observation_space) + 4 * _memory_size(config)
    check_memory(_BYTES_PER_STORED_NUMBER * steps * numbers_each, f"a rollout of {steps:,} steps")
    batch_size = min(tuned.batch_size, steps)
    activations = batch_size * sum(map(sum, _layer_widths(config, task)))
    check_memory(_BYTES_PER_ACTIVATION * activations, f"net_arch: a batch of {batch_size:,} through its layers")


def _memory_size(config: RunConfig) -> int:
    return config.hyperparameters.lstm_hidden_size if config.algo == "lstm" else 0


def _layer_widths(config: RunConfig, task: Task[Any]) -> tuple[list[int], list[int]]:
    """Of the actor and of the critic, from input to output."""
    tuned = config.hyperparameters
    first = [spaces.flatdim(task.observation_space), *filter(None, [_memory_size(config)])]
    actor = [*first, *tuned.net_arch, spaces.flatdim(task.action_space)]
    return actor, [*first, *(tuned.value_net_arch or tuned.net_arch), 1]

"""Every check that a run can fail, made before it trains or touches a file. None needs torch."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, get_args

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.data.splits import Split
from gridzoo.envs.stream import check_batch_fits
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.registry import learner_class, make_task
from gridzoo.tasks.base import Task
from gridzoo.tasks.game import Game

MAX_EPISODES = 10**7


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
    learner_class(config.algo).check(config, train)


def check_can_train() -> None:
    with needs_extra("train"):
        if not find_spec("stable_baselines3"):
            raise ModuleNotFoundError(name="stable_baselines3")


def check_episodes(task: Task[Any], episodes: int, subject: str = "episodes") -> None:
    episodes = min(episodes, task.most_episodes)
    if episodes > MAX_EPISODES:
        raise InputError(f"{subject}: {episodes:,} are past the limit of {MAX_EPISODES:,}")
    if isinstance(task, Game):  # whose episodes are played as one batch
        check_batch_fits(task, episodes)

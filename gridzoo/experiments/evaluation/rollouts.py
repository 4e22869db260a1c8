"""Any policy's play, step by step: for pictures and for data sets."""

from pathlib import Path
from typing import Any

import numpy as np

from gridzoo.core.errors import InputError
from gridzoo.envs.rendering import RENDER_FPS
from gridzoo.experiments.evaluation.evaluate import shared_options
from gridzoo.experiments.evaluation.policies import UserPolicy, as_policy, loaded
from gridzoo.registry import make_task
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import Episode, Move, play


def task_and_policy(env_id: str, policy: UserPolicy | None, options: dict[str, Any]) -> tuple[Task[Any], UserPolicy]:
    """By default, the reference, or else the first baseline. A run folder brings its options."""
    task = make_task(env_id, **shared_options(env_id, [policy], options))
    policy = policy or ("reference" if "reference" in task.baselines else next(iter(task.baselines)))
    if isinstance(policy, str) and policy in task.reply_baselines and policy not in task.baselines:
        raise InputError(f"{policy} is graded as a reply, so it has no actions to play")
    return task, loaded(task, policy)


def moves_of(task: Task[Any], policy: UserPolicy, seeds: np.ndarray | list[int]) -> list[Move]:
    draws = task.episode_draws(seeds)
    return list(play(task, as_policy(task, policy, draws), task.draw(draws)))


def render(env_id: str, policy: UserPolicy | None, out: Path, seed: int, options: dict[str, Any]) -> None:
    """One episode as a GIF, or its end as a PNG."""
    from gridzoo.plots.frames import frame_of, save_frames

    if out.suffix.lower() not in (".png", ".gif"):
        raise InputError(f"{out}: --out must end in .png or .gif")
    task, policy = task_and_policy(env_id, policy, {"split": "test"} | options)
    moves = moves_of(task, policy, [seed])
    states = [moves[0].before, *(move.step.state for move in moves)]
    shown = range(len(states)) if out.suffix.lower() == ".gif" else [len(moves)]
    frames = [frame_of(task.as_shown(Episode(task, moves[:count], states[count]))) for count in shown]
    save_frames(frames, out, 1 / RENDER_FPS if len(frames) > 20 else 1.0)

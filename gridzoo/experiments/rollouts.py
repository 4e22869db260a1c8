"""Any policy's play, step by step: for pictures and for data sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gridzoo.core.errors import InputError
from gridzoo.envs.slots import Slots
from gridzoo.envs.trail import RENDER_FPS
from gridzoo.experiments.evaluation import Policy, actor_for, loaded, shared_options
from gridzoo.registry import make_task
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import Move
from gridzoo.tasks.game import Game


def task_and_policy(env_id: str, policy: Policy | None, options: dict[str, Any]) -> tuple[Task[Any], Policy]:
    """By default, the reference, or a game's first strategy. A run folder brings its options."""
    task = make_task(env_id, **shared_options(env_id, [policy], options))
    policy = policy or task.baseline_names()[0 if isinstance(task, Game) else -1]
    if isinstance(policy, str) and policy in task.reply_baselines and policy not in task.baselines:
        raise InputError(f"{policy} is graded as a reply, so it has no actions to play")
    return task, loaded(env_id, task, policy)


def moves_of(slots: Slots, policy: Policy, first_seed: int) -> Iterator[Move]:
    """Until every slot has ended once. Slot i plays the episode of `first_seed` + i."""
    slots.reset(slots.every, first_seed, None)
    act = actor_for(slots.task, policy, slots.task.episode_draws(first_seed + slots.every))
    has_ended = np.zeros(len(slots.every), dtype=bool)
    while not has_ended.all():
        before, action = slots.state, slots.task.checked(act(slots), len(has_ended))
        move = Move(before, action, slots.step(action))
        has_ended |= move.step.done
        yield move


def render(env_id: str, policy: Policy | None, out: Path, seed: int, options: dict[str, Any]) -> None:
    """One episode as a GIF, or its end as a PNG."""
    from gridzoo.plots.frames import save_frames

    if out.suffix.lower() not in (".png", ".gif"):
        raise InputError(f"{out}: --out must end in .png or .gif")
    task, policy = task_and_policy(env_id, policy, {"split": "test"} | options)
    slots, is_film = Slots(task, 1, "rgb_array"), out.suffix.lower() == ".gif"
    slots.reset(slots.every, seed, None)
    frames = [slots.render(0)] if is_film else []
    frames += [slots.render(0) for move in moves_of(slots, policy, seed) if is_film or move.step.done[0]]
    save_frames(frames, out, 1 / RENDER_FPS if len(frames) > 20 else 1.0)

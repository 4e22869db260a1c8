"""`make_sb3_vec`, apart from its class so that naming it does not import torch."""

from typing import TYPE_CHECKING, Any

from gridzoo.core.errors import needs_extra
from gridzoo.registry import make_task

if TYPE_CHECKING:
    from gridzoo.envs.sb3 import TaskVecEnv


def make_sb3_vec(
    env_id: str, n_envs: int = 1, seed: int | None = None, *, render_mode: str | None = None, **options: Any
) -> "TaskVecEnv":
    """A native SB3 `VecEnv`, in which slot i plays as a single environment seeded `hash_to_seed(seed) + i`.

    For a game, `n_envs` counts games, and each has a slot per agent.
    """
    with needs_extra("train"):
        from gridzoo.envs.sb3 import TaskVecEnv

    env = TaskVecEnv(make_task(env_id, **options), n_envs, render_mode)
    if seed is not None:
        env.seed(seed)
    return env

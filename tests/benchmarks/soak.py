"""A million steps of random and extreme actions in each environment: `python -m tests.benchmarks.soak`."""

import gymnasium
import numpy as np
import psutil

import gridzoo
from gridzoo.registry import GAMES, TASKS, short_name
from tests.benchmarks.tables import print_header, print_row

SLOTS, STEPS = 500, 2000


def extremes(space, rng):
    if space.dtype == np.float32:
        return rng.choice([-np.inf, -1, 0, 1, 1e30], space.shape).astype(np.float32)
    samples = [space.sample() for _ in range(9)]
    return np.where(rng.random(space.shape) < 0.5, np.min(samples, axis=0), np.max(samples, axis=0))


def soak(env_id, difficulty):
    """The MB that the process gains after the first fifth of the steps."""
    env, rng = gridzoo.make_sb3_vec(env_id, SLOTS, seed=0, difficulty=difficulty), np.random.default_rng(0)
    actions, observations = (
        gymnasium.vector.utils.batch_space(each, env.num_envs) for each in (env.action_space, env.observation_space)
    )
    env.reset()
    for step in range(STEPS):
        if step == STEPS // 5:
            settled = psutil.Process().memory_info().rss
        if step % 100 < 50:
            chosen = actions.sample() if step % 2 else extremes(actions, rng)
        elif step % 100 == 50:  # one action, held in every slot
            chosen = np.repeat(extremes(actions, rng)[:1], env.num_envs, axis=0)
        seen, rewards, _, infos = env.step(chosen)
        assert seen in observations and np.isfinite(rewards).all()
        assert np.isfinite(
            np.hstack([value for info in infos[::25] for value in info.values() if not isinstance(value, dict)])
        ).all()
    return (psutil.Process().memory_info().rss - settled) / 1e6


if __name__ == "__main__":
    print_header(f"MB gained over {SLOTS * STEPS:,} steps", "easy", "medium", "hard")
    for each in TASKS | GAMES:
        print_row(short_name(each), *(f"{soak(each, level):z.0f}" for level in ("easy", "medium", "hard")))

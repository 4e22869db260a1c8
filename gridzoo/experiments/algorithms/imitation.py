"""Before PPO starts, its policy may learn to copy a baseline, such as the reference.

This is DAgger (Ross, Gordon and Bagnell, 2011): after the first batch of episodes the policy itself plays, and the
teacher says what it would have done, so that the policy also learns to recover from its own mistakes.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from gridzoo.core.draws import hash_to_seed
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.tasks.base import Task
from gridzoo.tasks.episode import play
from gridzoo.tasks.tuning import Baseline, baseline

Examples = dict[str, torch.Tensor]  # "advice", any "masks", and the observation's arrays

_MOST_PER_STEP = 10  # of PPO, so that a run that is asked to be short is short
_KEPT_NUMBERS = 100_000_000  # of the latest examples' observations: 400 MB
_EXAMPLES_AT_ONCE = 8192
_MASKED = -1e7  # sb3-contrib gives a masked choice a logit of -1e8
_CLOSE_ENOUGH = 0.02  # of an action. Past it the loss is linear, so that a policy follows a jump and does not blur it


def imitate(model: Any, task: Task[Any], config: RunConfig, between_updates: Callable[[], None]) -> None:
    tuned = config.hyperparameters
    policy = model.policy
    optimiser = torch.optim.Adam(policy.parameters(), fused=True)
    is_deep = tuned.has_graph_policy(config)
    n_steps = min(tuned.imitation_steps, _MOST_PER_STEP * config.steps)
    capacity = min(n_steps, _KEPT_NUMBERS // spaces.flatdim(task.observation_space))
    kept: Examples = {}
    n_seen = 0
    for examples in _examples(policy, task, baseline(task, tuned.teacher), hash_to_seed(("imitation", config.seed))):
        kept = kept or {key: each.new_empty((capacity, *each.shape[1:])) for key, each in examples.items()}
        rows = torch.arange(n_seen, n_seen + len(examples["advice"])) % capacity
        for key, new in examples.items():
            kept[key][rows] = new
        optimiser.param_groups[0]["lr"] = tuned.imitation_learning_rate * (1 - n_seen / n_steps)
        n_seen += len(rows)
        for _ in range(max(1, tuned.imitation_epochs * len(rows) // tuned.imitation_batch_size)):
            batch = torch.randint(min(n_seen, capacity), (tuned.imitation_batch_size,))
            optimiser.zero_grad()
            _loss(policy, {key: store[batch] for key, store in kept.items()}).backward()
            if is_deep:
                torch.nn.utils.clip_grad_norm_(policy.parameters(), tuned.max_grad_norm)
            optimiser.step()
        between_updates()
        if n_seen >= n_steps:
            return


def _examples(policy: Any, task: Task[Any], teacher: Baseline, first_seed: int) -> Iterator[Examples]:
    """Observations, the teacher's actions and any masks, from training episodes, a batch of those at a time."""
    n_episodes = min(task.block_size, 64)
    for number in count():
        is_first = number == 0
        steps = []

        def student(state: Any, memory: None) -> tuple[np.ndarray, None]:
            observation = task.observe(state)
            advice = teacher(state)
            masks = [task.action_masks(state)] if hasattr(policy.action_dist, "apply_masking") else []
            seen = observation if isinstance(observation, dict) else {"": observation}
            named = {f"seen {key}": each for key, each in seen.items()} | dict(zip(["masks"], masks, strict=False))
            steps.append(named | {"advice": advice.astype(np.float32)})  # noqa: B023
            if is_first:  # noqa: B023
                return advice, None
            return policy.predict(observation, **dict(zip(["action_masks"], masks, strict=False)))[0], None

        start = task.draw(task.episode_draws(range(first_seed, first_seed + n_episodes), number))
        has_ended = np.cumsum([move.step.done for move in play(task, student, start)], axis=0) > 0
        is_running = np.vstack([np.ones(n_episodes, dtype=bool), ~has_ended[:-1]])
        arrays = {key: np.array([step[key] for step in steps])[is_running] for key in steps[0]}
        yield {key: torch.tensor(each, device=policy.device) for key, each in arrays.items()}
        n_episodes = min(task.block_size, max(1, _EXAMPLES_AT_ONCE // len(steps)))


def _loss(policy: Any, batch: Examples) -> torch.Tensor:
    advice = batch["advice"]
    seen = {key.removeprefix("seen "): each for key, each in batch.items() if key.startswith("seen ")}
    masks = [batch["masks"]] if "masks" in batch else []
    distribution = policy.get_distribution(seen.get("", seen), *masks)
    if isinstance(policy.action_space, spaces.Box):
        action = distribution.mode()
        action = torch.where((advice.abs() == 1) & (action * advice > 1), advice, action)  # it will be clipped to that
        return torch.nn.functional.smooth_l1_loss(action, advice, beta=_CLOSE_ENOUGH)
    log_probability = distribution.log_prob(advice)
    return -torch.where(log_probability > _MASKED, log_probability, 0).mean()  # a masked choice cannot be copied

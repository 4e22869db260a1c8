"""All that Stable-Baselines3 models need to go on between two updates, as tensors and plain data."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.save_util import recursive_getattr

from gridzoo.core.batch import map_arrays
from gridzoo.envs.sb3 import TaskVecEnv
from gridzoo.experiments.algorithms.sb3 import begin


def state_of(models: Sequence[Any], env: TaskVecEnv) -> dict[str, Any]:
    shuffler: Any = np.random.get_state(legacy=False)  # noqa: NPY002
    shuffler["state"]["key"] = shuffler["state"]["key"].tolist()
    return {
        "layout": env.layout(),
        "env": [torch.tensor(np.frombuffer(each, np.uint8)) for each in env.saved()],
        "torch_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state() if _is_on_gpu(models) else None,
        "numpy_random": shuffler,  # SB3 draws its batches with it
        "models": [
            {
                "parameters": model.get_parameters(),
                "variables": {name: recursive_getattr(model, name) for name in model._get_torch_save_params()[1]},
                "steps": model.num_timesteps,
                "episodes": list(model.ep_info_buffer),
                "observations": map_arrays(torch.tensor, model._last_obs),
                "starts": torch.tensor(model._last_episode_starts),
                "memory": [list(pair) for pair in getattr(model, "_last_lstm_states", ())],
            }
            for model in models
        ],
    }


def restore(models: Sequence[Any], env: TaskVecEnv, state: dict[str, Any]) -> None:
    """Put new `models` where the saved ones were, on whichever device they are now."""
    for model, saved in zip(models, state["models"], strict=True):
        model.set_parameters(saved["parameters"])
        for name, tensor in saved.get("variables", {}).items():
            recursive_getattr(model, name).data.copy_(tensor.data)
        model.num_timesteps = saved["steps"]
        model.ep_info_buffer = deque(saved["episodes"], maxlen=model._stats_window_size)
        model.ep_success_buffer = deque(maxlen=model._stats_window_size)
        seen = saved["observations"]
        model._last_obs = {key: seen[key].numpy() for key in seen} if isinstance(seen, dict) else seen.numpy()
        model._last_episode_starts = saved["starts"].numpy()
        if saved["memory"]:
            model._last_lstm_states = RNNStates(
                *(tuple(each.to(model.device) for each in pair) for pair in saved["memory"])
            )
    episodes = [each.numpy().tobytes() for each in state["env"]]
    if state.get("layout") == env.layout():
        env.restore(episodes)
    else:  # another release saved it, so only the episodes that were running are lost
        begin(models, env, env.restart_after(episodes))
    torch.set_rng_state(state["torch_random"])
    if _is_on_gpu(models) and state.get("cuda_random") is not None:
        torch.cuda.set_rng_state(state["cuda_random"])
    np.random.set_state(state["numpy_random"])  # noqa: NPY002


def _is_on_gpu(models: Sequence[Any]) -> bool:
    return models[0].device.type == "cuda"

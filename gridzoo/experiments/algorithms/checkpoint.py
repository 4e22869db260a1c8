"""All that a training run needs to go on between two updates, as tensors and plain data, so loading runs no code."""

import io
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates

from gridzoo.core.batch import map_arrays
from gridzoo.core.errors import InputError
from gridzoo.core.paths import write_whole
from gridzoo.experiments.algorithms.sb3 import Models


def save_checkpoint(file: Path, models: Models, progress: dict[str, Any]) -> None:
    shuffler: Any = np.random.get_state(legacy=False)  # noqa: NPY002
    shuffler["state"]["key"] = shuffler["state"]["key"].tolist()
    content = {
        "progress": progress,
        "layout": models.env.layout(),
        "env": [torch.tensor(np.frombuffer(each, np.uint8)) for each in models.env.saved()],
        "torch_random": torch.get_rng_state(),
        "numpy_random": shuffler,  # SB3 draws its batches with it
        "models": [
            {
                "parameters": model.get_parameters(),
                "steps": model.num_timesteps,
                "episodes": list(model.ep_info_buffer),
                "observations": map_arrays(torch.tensor, model._last_obs),
                "starts": torch.tensor(model._last_episode_starts),
                "memory": [list(pair) for pair in getattr(model, "_last_lstm_states", ())],
            }
            for model in models.each
        ],
    }
    written = io.BytesIO()  # torch reports a full disk as a RuntimeError
    torch.save(content, written)
    write_whole(file, written.getvalue())


def load_checkpoint(file: Path, models: Models) -> dict[str, Any]:
    """Put new `models` where the saved ones were. Returns the `progress` that was saved with them."""
    try:
        content = torch.load(file, weights_only=True)
        for model, saved in zip(models.each, content["models"], strict=True):
            model.set_parameters(saved["parameters"])
            model.num_timesteps = saved["steps"]
            model.ep_info_buffer = deque(saved["episodes"], maxlen=model._stats_window_size)
            model.ep_success_buffer = deque(maxlen=model._stats_window_size)
            seen = saved["observations"]
            model._last_obs = {key: seen[key].numpy() for key in seen} if isinstance(seen, dict) else seen.numpy()
            model._last_episode_starts = saved["starts"].numpy()
            if saved["memory"]:
                model._last_lstm_states = RNNStates(*map(tuple, saved["memory"]))
        episodes = [each.numpy().tobytes() for each in content["env"]]
        if content.get("layout") == models.env.layout():
            models.env.restore(episodes)
        else:  # another release saved it, so only the episodes that were running are lost
            models.begin(models.env.restart_after(episodes))
    except Exception as error:  # torch raises many kinds for a damaged file
        raise InputError(f"{file} cannot be resumed from ({type(error).__name__}): delete it to start again") from error
    torch.set_rng_state(content["torch_random"])
    np.random.set_state(content["numpy_random"])  # noqa: NPY002
    return content["progress"]

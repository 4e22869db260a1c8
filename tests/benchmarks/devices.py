"""Training on one core against a GPU, and what `device=auto` takes: python -m tests.benchmarks.devices"""

import time

from gridzoo.experiments.runs.config import resolve_config
from gridzoo.registry import learner_class
from tests.benchmarks.tables import print_header, print_row

GRAPH = {"observation": "graph", "n_steps": 8, "batch_size": 1024, "n_epochs": 2}
SETTINGS = {
    "3 × 80, batches of 2,048 (tuned)": {},
    "3 × 128": {"net_arch": [128] * 3},
    "3 × 192": {"net_arch": [192] * 3},
    "3 × 512": {"net_arch": [512] * 3},
    "2 × 64, batches of 256": {"net_arch": [64] * 2, "batch_size": 256},
    "LSTM": {"algo": "lstm", "n_steps": 8},
    "Graph policy": GRAPH,
    "Graph policy on 118 buses": GRAPH | {"case": "case118_ieee"},
}


def learner_on(device, settings):
    config = resolve_config("DCOPF", settings | {"device": device, "imitation_steps": 0})
    rollout = config.n_envs * config.hyperparameters.n_steps
    return learner_class(config.algo)(config.model_copy(update={"steps": 4 * rollout}))


def steps_per_second(device, settings):
    """Of the last three of four updates, with their rollouts."""
    learner, times = learner_on(device, settings), []
    learner.learn(lambda: times.append(time.perf_counter()))
    return 0.75 * learner.steps / (time.perf_counter() - times[1])


if __name__ == "__main__":
    print_header("`DCOPF`", "CPU, steps/s", "GPU, steps/s", "`auto` takes")
    for label, settings in SETTINGS.items():
        speeds = (f"{steps_per_second(device, settings):,.0f}" for device in ("cpu", "cuda"))
        print_row(label, *speeds, learner_on("auto", settings).models[0].device.type)

"""One training run: learn on `train`, keep the model that is best on `val`, and score it on `test`."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from gridzoo.core.draws import Draws
from gridzoo.core.errors import needs_extra
from gridzoo.core.paths import user_path
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.evaluation import compare, play
from gridzoo.experiments.models import new_model
from gridzoo.experiments.report import Report
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.registry import make_task, task_class

with needs_extra("train"):
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from threadpoolctl import threadpool_limits


def train(config: RunConfig, out: str | Path, overwrite: bool = False, progress: bool = True) -> list[Report]:
    """Fill the run folder `out`. Returns the test reports of the baselines and, last, of the model."""
    run = RunFolder(out)
    run.check_is_free(overwrite)
    config = _with_absolute_paths(config)
    torch.set_num_threads(config.threads)
    started = time.perf_counter()
    bar = Progress(
        *Progress.get_default_columns(), TimeElapsedColumn(), console=Console(stderr=True), disable=not progress
    )
    with threadpool_limits(config.threads):
        model = new_model(config)
        coach = _Coach(config, run, bar)
        coach.val_task.draw(Draws.named("first draw", 1))  # any fault in the options shows before a file is touched
        run.start(config)
        with bar:
            model.learn(config.steps, callback=coach)
    seconds = time.perf_counter() - started
    policies = [*task_class(config.env).baseline_names(), run.path]
    *baselines, trained = reports = compare(config.env, policies, config.test_episodes, 0, {})
    run.save_scores(
        {
            "steps": model.num_timesteps,
            "seconds": round(seconds, 1),
            "best_step": coach.best_step,
            "test": trained.summary() | {"policy": config.algo},
            "baselines": [report.summary() for report in baselines],
        }
    )
    return reports


def _with_absolute_paths(config: RunConfig) -> RunConfig:
    """So that the run folder finds its case from anywhere."""
    paths = {
        key: str(user_path(value).resolve())
        for key, value in config.options.items()
        if isinstance(value, str | Path) and Path(value).suffix and user_path(value).is_file()
    }
    return config.model_copy(update={"options": config.options | paths})


class _Coach(BaseCallback):
    """Between updates: narrows exploration, validates, saves the best model and shows progress."""

    def __init__(self, config: RunConfig, run: RunFolder, bar: Progress) -> None:
        super().__init__()
        self.val_task = make_task(config.env, **config.options, split="val")
        self.best_step, self._best_score = 0, -np.inf
        self._config, self._run, self._bar = config, run, bar
        self._bar_task = bar.add_task("training", total=config.steps)
        self._curve: list[dict[str, Any]] = []
        self._started, self._next_validation = time.perf_counter(), 1

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        done_share, tuned = self.model.num_timesteps / self._config.steps, self._config.hyperparameters
        if tuned.final_log_std is not None and hasattr(self.model.policy, "log_std"):
            ceiling = tuned.log_std_init + done_share * (tuned.final_log_std - tuned.log_std_init)
            self.model.policy.get_parameter("log_std").data.clamp_(max=ceiling)
        if done_share * self._config.validations >= self._next_validation:
            self._next_validation = int(done_share * self._config.validations) + 1
            self._validate()
        self._bar.update(self._bar_task, completed=self.model.num_timesteps)

    def _on_training_end(self) -> None:
        self._validate()
        self._bar.update(self._bar_task, completed=self._config.steps)

    def _validate(self) -> None:
        report = play(self.val_task, self.model, "val", self._config.val_episodes)
        steps = self.model.num_timesteps
        self._curve.append(
            {
                "steps": steps,
                "seconds": round(time.perf_counter() - self._started, 2),
                "train_return": float(
                    np.mean([episode["r"] for episode in self.model.ep_info_buffer or [{"r": np.nan}]])
                ),
                "val_return": float(report.results["return"].mean()),
                "val_score": report.mean_score,
                "val_feasible_share": report.feasible_share,
                "val_mean_gap": report.mean_gap,
            }
        )
        self._run.save_curve(self._curve)
        if report.mean_score > self._best_score:
            self.best_step, self._best_score = steps, report.mean_score
            self._run.save_model(self.model)
        self._bar.update(self._bar_task, description=f"val score {report.mean_score:.3f}")
        if not (self._bar.disable or self._bar.console.is_terminal):  # a log file shows no live bar
            self._bar.console.print(f"{steps:,} steps: val score {report.mean_score:.4f}")

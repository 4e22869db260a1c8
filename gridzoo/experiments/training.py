"""One training run: learn on `train`, keep the model that is best on `val`, and score it on `test`."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from gridzoo.core.errors import needs_extra
from gridzoo.core.paths import user_path
from gridzoo.envs.slots import Slots
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.evaluation import compare, graded_task, play
from gridzoo.experiments.models import Learners
from gridzoo.experiments.players import as_players
from gridzoo.experiments.report import AnyReport
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.registry import make_task, task_class
from gridzoo.tasks.base import Task
from gridzoo.tasks.game import Game, Players

with needs_extra("train"):
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from threadpoolctl import threadpool_limits


def train(config: RunConfig, out: str | Path, overwrite: bool = False, progress: bool = True) -> list[AnyReport]:
    """Fill the run folder `out`. Returns the test reports of the baselines and, last, of the model."""
    run = RunFolder(out)
    run.check_is_free(overwrite)
    config = _with_absolute_paths(config)
    torch.set_num_threads(config.threads)
    started = time.perf_counter()
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), disable=not progress)
    with threadpool_limits(config.threads):
        learners = Learners(config)
        coach = _Coach(config, learners, run, bar)
        for task in (coach.val_task, graded_task(config.env, config.options)):
            task.draw(task.episode_draws([0]))  # any fault in the options shows before a file is touched
        run.start(config)
        with bar:
            learners.learn(coach)
    seconds = time.perf_counter() - started
    policies = [*task_class(config.env).baseline_names(), run.path]
    *baselines, trained = reports = compare(config.env, policies, config.test_episodes, 0, {})
    run.save_scores(
        {
            "steps": learners.steps,
            "seconds": round(seconds, 1),
            "best_step": coach.best_step,
            "test": trained.summary() | {"policy": config.algo},
            "baselines": [report.summary() for report in baselines],
        }
    )
    return reports


def _plain_task(env_id: str, options: dict[str, Any]) -> Task[Any]:
    return make_task(env_id, **options | {"score": False})


def _with_absolute_paths(config: RunConfig) -> RunConfig:
    """So that the run folder finds its case, its profile and its rivals from anywhere."""
    paths = {
        key: str(path.resolve())
        for key, value in config.options.items()
        if isinstance(value, str | Path) and (path := user_path(value)).exists()
        if (path.suffix and path.is_file()) or RunFolder(path).versions_file.exists()
    }
    return config.model_copy(update={"options": config.options | paths})


class _Coach(BaseCallback):
    """Between updates: narrows exploration, validates, saves the best models and shows progress."""

    def __init__(self, config: RunConfig, learners: Learners, run: RunFolder, bar: Progress) -> None:
        super().__init__()
        make = _plain_task if task_class(config.env).validates_by_return else graded_task
        self.val_task = make(config.env, config.options | {"split": "val"})
        self.best_step, self._best_merit = 0, -np.inf
        self._config, self._learners, self._run, self._bar = config, learners, run, bar
        self._bar_task = bar.add_task("training", total=config.steps)
        self._curve: list[dict[str, Any]] = []
        self._started, self._next_validation = time.perf_counter(), 1
        self._movement = _Movement(self.val_task, learners.models) if isinstance(self.val_task, Game) else None

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        done_share, tuned = self._learners.steps / self._config.steps, self._config.hyperparameters
        if tuned.final_log_std is not None:
            ceiling = tuned.log_std_init + done_share * (tuned.final_log_std - tuned.log_std_init)
            for model in self._learners.models:
                model.policy.log_std.data.clamp_(max=ceiling)
        if done_share * self._config.validations >= self._next_validation:
            self._next_validation = int(done_share * self._config.validations) + 1
            self._validate()
        self._bar.update(self._bar_task, completed=self._learners.steps)

    def _on_training_end(self) -> None:
        self._validate()
        self._bar.update(self._bar_task, completed=self._config.steps)

    def _validate(self) -> None:
        models, steps = self._learners.models, self._learners.steps
        report = play(self.val_task, models if self._movement else models[0], "val", self._config.val_episodes)
        returns = [episode["r"] for model in models for episode in model.ep_info_buffer]
        point: dict[str, Any] = {"steps": steps, "seconds": round(time.perf_counter() - self._started, 2)}
        point |= {"train_return": float(np.mean(returns))} if returns else {"train_return": np.nan}
        point |= {f"val_{name}": value for name, value in report.curve_point().items()}
        self._curve.append(point | ({"policy_movement": self._movement.since_last()} if self._movement else {}))
        self._run.save_curve(self._curve)
        if report.merit > self._best_merit or not self.best_step:
            self.best_step, self._best_merit = steps, report.merit
            self._run.save_models(models)
        self._bar.update(self._bar_task, description=f"val {report.headline()}")
        if not (self._bar.disable or self._bar.console.is_terminal):  # a log file shows no live bar
            self._bar.console.print(f"{steps:,} steps: val {report.headline()}", highlight=False)


class _Movement:
    """How far a game's policies still move: the mean change in their actions, on the play of the last validation."""

    def __init__(self, game: Game[Any], models: list[Any]) -> None:
        self._game, self._players = game, as_players(game, models)
        self._observations, self._actions = self._record(self._players)

    def since_last(self) -> float:
        memory, changes = self._players.first_memory(self._observations[0]), []
        for observation, before in zip(self._observations, self._actions, strict=True):
            actions, memory = self._players.act(observation, memory)
            changes.append(np.abs(actions - before).mean())
        self._observations, self._actions = self._record(self._players)
        return float(np.mean(changes))

    def _record(self, players: Players) -> tuple[list[np.ndarray], list[np.ndarray]]:
        slots, observations, all_actions = Slots(self._game, 16), [], []
        slots.reset(slots.every, 0, None)
        memory, is_over = players.first_memory(slots.observation()), False
        while not is_over:
            observations.append(slots.observation())
            actions, memory = players.act(observations[-1], memory)
            all_actions.append(actions)
            is_over = bool(slots.step(actions).done.all())
        return observations, all_actions

"""One training run: learn on `train`, keep the model that is best on `val`, and score it on `test`."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before threads are limited.
from rich.progress import Progress

from gridzoo.core.compiled import limited_threads
from gridzoo.core.errors import needs_extra
from gridzoo.core.paths import locked
from gridzoo.core.progress import progress_bar
from gridzoo.envs.slots import Slots
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.evaluation import compare, graded_task, play
from gridzoo.experiments.inputs import Input, read_inputs, with_absolute_paths
from gridzoo.experiments.models import Learners
from gridzoo.experiments.players import as_players
from gridzoo.experiments.preflight import check_run
from gridzoo.experiments.report import AnyReport
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.registry import make_task, task_class
from gridzoo.tasks.game import Game, Players

with needs_extra("train"):
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from threadpoolctl import threadpool_limits

    from gridzoo.experiments.checkpoint import load_checkpoint, save_checkpoint
    from gridzoo.experiments.tensorboard_log import append_events

_CHECKPOINT_SECONDS = 5.0


class Paused(Exception):
    """Training has used its time, and has left a checkpoint."""


def train(
    config: RunConfig,
    out: str | Path,
    overwrite: bool = False,
    progress: bool = True,
    seconds: float = np.inf,
    inputs: Mapping[str, Input] | None = None,
) -> list[AnyReport]:
    """Fill the run folder `out`, or go on with an unfinished run of the same config there.

    Returns the test reports of the baselines and, last, of the model. Raises `Paused` after `seconds` of training.
    A sweep gives the `inputs` that it has read, for a config that it has checked.
    """
    run = RunFolder(out)
    if inputs is None:
        config = config.with_options(with_absolute_paths(config.env, config.options))
        check_run(config)
        inputs = read_inputs(config.env, config.options)
    run.check_is_free(overwrite=True)  # before a lock is put among someone else's files
    torch.set_num_threads(config.threads)
    with locked(run.path, "training"), threadpool_limits(config.threads), limited_threads(config.threads):
        is_same_run = not overwrite and run.is_start_of(config, inputs)
        if is_same_run and run.checkpoint_file.exists():
            run.keep_inputs(config, inputs)
        else:
            run.check_is_free(overwrite or is_same_run)
            run.start(config, inputs)
        copies = {key: str(copy) for key, copy in run.copies().items()}
        return _train_and_test(config.with_options(config.options | copies), run, progress, seconds)


def _train_and_test(config: RunConfig, run: RunFolder, progress: bool, seconds: float) -> list[AnyReport]:
    learners = Learners(config)
    bar = progress_bar(progress)
    coach = _Coach(config, learners, run, bar, seconds)
    if run.checkpoint_file.exists():
        coach.record = _Record(**load_checkpoint(run.checkpoint_file, learners))
    else:
        learners.reset()
    if progress:
        start = f"resuming at {learners.steps:,} of" if learners.steps else "training for"
        bar.console.print(f"{run.path}: {start} {config.steps:,} steps", highlight=False, soft_wrap=True)
    with bar:
        learners.learn(coach)
    policies = [*task_class(config.env).baseline_names(), run.path]
    *baselines, trained = reports = compare(config.env, policies, config.test_episodes, 0, config.options)
    record = coach.record
    run.finish(
        {
            "steps": learners.steps,
            "seconds": round(record.seconds, 1),
            "cpu_seconds": round(record.cpu_seconds, 1),
            "best_step": record.best_step,
            "test": trained.summary() | {"policy": config.algo},
            "baselines": [report.summary() for report in baselines],
        }
    )
    return reports


@dataclass
class _Record:
    curve: list[dict[str, Any]] = field(default_factory=list)
    next_validation: int = 1
    best_step: int = 0
    best_merit: float = -np.inf
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    movement: Any = None


class _Coach(BaseCallback):
    """Between updates: narrows exploration, validates, saves the best models and a checkpoint, and shows progress."""

    def __init__(self, config: RunConfig, learners: Learners, run: RunFolder, bar: Progress, seconds: float) -> None:
        super().__init__()
        options, self.record = config.options | {"split": "val"}, _Record()
        by_return = task_class(config.env).validates_by_return
        self.val_task = (
            make_task(config.env, **options | {"score": False}) if by_return else graded_task(config.env, options)
        )
        self._config, self._learners, self._run, self._bar, self._seconds = config, learners, run, bar, seconds
        self._bar_task = bar.add_task("training", total=config.steps)

    def _on_training_start(self) -> None:
        self._clocks, self._first_step = (time.perf_counter(), time.process_time()), self._learners.steps
        self._pause_at, self._next_checkpoint = self.record.seconds + self._seconds, 0.0
        if isinstance(self.val_task, Game) and self.record.movement is None:
            self.record.movement = _recorded_play(self.val_task, as_players(self.val_task, self._learners.models))
        self._run.events_file.unlink(missing_ok=True)  # it may have points from after the checkpoint
        append_events(self._run.events_file, self.record.curve)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        self._learners.check_is_finite()
        done_share, tuned, record = self._learners.steps / self._config.steps, self._config.hyperparameters, self.record
        if tuned.final_log_std is not None:
            ceiling = tuned.log_std_init + done_share * (tuned.final_log_std - tuned.log_std_init)
            for model in self._learners.models:
                model.policy.log_std.data.clamp_(max=ceiling)
        if done_share * self._config.validations >= record.next_validation:
            record.next_validation = int(done_share * self._config.validations) + 1
            self._validate()
        self._bar.update(self._bar_task, completed=self._learners.steps)
        self._count_time()
        if self._learners.steps > self._first_step and record.seconds >= min(self._next_checkpoint, self._pause_at):
            save_checkpoint(self._run.checkpoint_file, self._learners, asdict(record))
            self._next_checkpoint = record.seconds + _CHECKPOINT_SECONDS
            if record.seconds >= self._pause_at:
                raise Paused

    def _on_training_end(self) -> None:
        self._learners.check_is_finite()
        self._validate()
        self._bar.update(self._bar_task, completed=self._config.steps)

    def _count_time(self) -> None:
        before, self._clocks = self._clocks, (time.perf_counter(), time.process_time())
        self.record.seconds += self._clocks[0] - before[0]
        self.record.cpu_seconds += self._clocks[1] - before[1]

    def _validate(self) -> None:
        models, steps, record, task = self._learners.models, self._learners.steps, self.record, self.val_task
        report = play(task, models if isinstance(task, Game) else models[0], "val", self._config.val_episodes)
        returns = [episode["r"] for model in models for episode in model.ep_info_buffer]
        self._count_time()
        point: dict[str, Any] = {"steps": steps, "seconds": round(record.seconds, 2)}
        point["train_return"] = float(np.mean(returns)) if returns else float("nan")
        point |= {
            f"val_{name}": value if value is None else float(value) for name, value in report.curve_point().items()
        }
        if isinstance(task, Game):
            point["policy_movement"] = _movement(as_players(task, models), *record.movement)
            record.movement = _recorded_play(task, as_players(task, models))
        record.curve.append(point)
        self._run.save_curve(record.curve)
        append_events(self._run.events_file, [point])
        if report.merit > record.best_merit or not record.best_step:
            record.best_step, record.best_merit = steps, float(report.merit)
            self._run.save_models(models)
        self._bar.update(self._bar_task, description=f"val {report.headline()}")
        if not (self._bar.disable or self._bar.console.is_terminal):  # a log file shows no live bar
            self._bar.console.print(f"{steps:,} steps: val {report.headline()}", highlight=False)


def _recorded_play(game: Game[Any], players: Players) -> list[torch.Tensor]:
    """The observations and the actions of a few episodes, by step."""
    slots, observations, all_actions = Slots(game, 16), [], []
    slots.reset(slots.every, 0, None)
    memory, is_over = players.first_memory(slots.observation()), False
    while not is_over:
        observations.append(slots.observation())
        actions, memory = players.act(observations[-1], memory)
        all_actions.append(actions)
        is_over = bool(slots.step(actions).done.all())
    return [torch.tensor(np.array(each)) for each in (observations, all_actions)]


def _movement(players: Players, observations: torch.Tensor, earlier_actions: torch.Tensor) -> float:
    """How far a game's policies still move: the mean change in their actions on a recorded play."""
    memory, changes = players.first_memory(observations[0].numpy()), []
    for observation, before in zip(observations.numpy(), earlier_actions.numpy(), strict=True):
        actions, memory = players.act(observation, memory)
        changes.append(np.abs(actions - before).mean())
    return float(np.mean(changes))

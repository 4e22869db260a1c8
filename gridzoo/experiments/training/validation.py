"""What happens between a learner's updates: validation, the best model so far, checkpoints and progress."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from rich.progress import Progress

from gridzoo.experiments.evaluation.evaluate import report_on
from gridzoo.experiments.evaluation.policies import as_policy
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.training.learner import Learner
from gridzoo.experiments.training.tensorboard_log import append_events
from gridzoo.registry import make_task, task_class
from gridzoo.tasks.episode import play
from gridzoo.tasks.game import Game

_CHECKPOINT_SECONDS = 5.0
_MOVEMENT_EPISODES = 16


class Paused(Exception):
    """Training has used its time, and has left a checkpoint."""


@dataclass
class History:
    curve: list[dict[str, Any]] = field(default_factory=list)
    next_validation: int = 1
    best_step: int = 0
    best_merit: float = -np.inf
    best_excess: float = 0.0  # of the best model's constraint cost over its budget
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    movement: Any = None  # its last entry is a game's actions at the last validation, by step


class Validator:
    def __init__(self, config: RunConfig, learner: Learner, run: RunFolder, history: History, bar: Progress) -> None:
        self._config = config
        self._learner = learner
        self._run = run
        self._history = history
        self._bar = bar
        self._bar_task = bar.add_task("training", total=config.steps)
        kind = task_class(config.env)
        options = kind.options_schema.with_score(config.options, not kind.validates_by_return)
        self._task = make_task(config.env, **options, split="val")
        names = [] if isinstance(self._task, Game) else kind.baselines_to_beat()
        self._baselines: list[Any] = [report_on(self._task, name, name, config.val_episodes) for name in names]
        self._clocks = time.perf_counter(), time.process_time()
        self._first_step = learner.steps
        self._next_checkpoint = 0.0
        if isinstance(self._task, Game) and history.movement is None:
            self._record_actions()
        run.events_file.unlink(missing_ok=True)  # it may have points from after the checkpoint
        append_events(run.events_file, history.curve)

    def between_updates(self, pause_at_seconds: float) -> None:
        history = self._history
        validations_due = self._learner.steps / self._config.steps * self._config.validations
        if validations_due >= history.next_validation:
            history.next_validation = int(validations_due) + 1
            self.validate()
        self._bar.update(self._bar_task, completed=self._learner.steps)
        self._count_time()
        if self._learner.steps > self._first_step and history.seconds >= min(self._next_checkpoint, pause_at_seconds):
            self._learner.save_checkpoint(self._run.checkpoint_file, asdict(history))
            self._next_checkpoint = history.seconds + _CHECKPOINT_SECONDS
            if history.seconds >= pause_at_seconds:
                raise Paused

    def validate(self) -> None:
        history = self._history
        steps = self._learner.steps
        report = report_on(self._task, self._learner.policy, "val", self._config.val_episodes)
        report = report.beside(self._baselines) if self._baselines else report
        self._count_time()
        point: dict[str, Any] = {
            "steps": steps,
            "seconds": round(history.seconds, 2),
            "train_return": float(np.mean(self._learner.recent_returns() or [np.nan])),
            **self._learner.curve_point(),
        }
        point |= {f"val_{name}": value and float(value) for name, value in report.curve_point().items()}
        if isinstance(self._task, Game):
            point["policy_movement"] = self._policy_movement()
            self._record_actions()
        history.curve.append(point)
        self._run.save_curve(history.curve)
        append_events(self._run.events_file, [point])
        excess = self._excess(report)
        merit = self._merit(report)
        if (-excess, merit) > (-history.best_excess, history.best_merit) or not history.best_step:
            history.best_step = steps
            history.best_excess = excess
            history.best_merit = float(np.nan_to_num(merit, nan=-np.inf))
            self._learner.save(self._run)
        self._bar.update(self._bar_task, completed=steps, description=f"val {report.headline()}")
        if not (self._bar.disable or self._bar.console.is_terminal):  # a log file shows no live bar
            self._bar.console.print(f"{steps:,} steps: val {report.headline()}", highlight=False)

    def _merit(self, report: Any) -> float:
        """A score punishes violations, so selecting by it would bring back a penalty that has been taken out."""
        is_taken_out = self._task.reward_penalty == "optional" and not self._task.options.penalty
        return report.mean_return if is_taken_out else report.merit

    def _excess(self, report: Any) -> float:
        """By the top of the cost's interval: of many models near the budget, some pass by the luck of the episodes."""
        budget = self._learner.cost_budget
        return 0.0 if budget is None else max(report.constraint_cost_bound - budget, 0.0)

    def _count_time(self) -> None:
        wall, cpu = self._clocks
        self._clocks = time.perf_counter(), time.process_time()
        self._history.seconds += self._clocks[0] - wall
        self._history.cpu_seconds += self._clocks[1] - cpu

    def _policy_and_start(self) -> tuple[Any, Any]:
        draws = self._task.episode_draws(range(_MOVEMENT_EPISODES))
        return as_policy(self._task, self._learner.policy, draws), self._task.draw(draws)

    def _record_actions(self) -> None:
        moves = play(self._task, *self._policy_and_start())
        self._history.movement = [np.array([move.action for move in moves]).tolist()]

    def _policy_movement(self) -> float:
        """How far a game's policies still move: the mean change in their actions, on the play last recorded."""
        policy, start = self._policy_and_start()
        recorded = iter(np.array(self._history.movement[-1]))
        changes = []

        def replay(state: Any, memory: Any) -> tuple[np.ndarray, Any]:
            actions, memory = policy(state, memory)
            before = next(recorded)
            changes.append(np.abs(actions - before).mean())
            return before, memory

        list(play(self._task, replay, start))
        return float(np.mean(changes))

"""What an algorithm is. Training, sweeps, evaluation and reports know nothing else about one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol

from gridzoo.core.errors import Schema
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.tasks.base import Task


class Learner(Protocol):
    """One run's models. Its module is imported to check a config, so it should import torch only to learn or load."""

    hyperparameters_schema: ClassVar[type[Schema]]

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        """Raise `InputError` for settings that do not suit the task, or that would not fit in memory."""

    @classmethod
    def load(cls, run: RunFolder, task: Task[Any]) -> Any:
        """The `policy` that `save` left in a run."""

    def __init__(self, config: RunConfig) -> None:
        """Untrained, and seeded by the config."""

    @property
    def steps(self) -> int:
        """Of the environment so far. A game's step counts once, however many agents act in it."""

    @property
    def policy(self) -> Any:
        """As `gridzoo.evaluate` takes it."""

    def recent_returns(self) -> list[float]:
        """Of its last training episodes."""

    def learn(self, between_updates: Callable[[], None]) -> None:
        """Up to the config's steps. `between_updates` validates it and saves checkpoints, and may raise to stop it."""

    def save(self, run: RunFolder) -> None:
        """Its models, under the names of `run.model_files`."""

    def save_checkpoint(self, file: Path, progress: dict[str, Any]) -> None:
        """All that it needs to go on, with the trainer's `progress`, which is plain data."""

    def load_checkpoint(self, file: Path) -> dict[str, Any]:
        """Before it learns. Returns the `progress`."""

"""What an algorithm is. Training, sweeps, evaluation and reports know nothing else about one."""

import io
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.errors import InputError, Schema, needs_extra
from gridzoo.core.paths import write_whole
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.device import choose_device
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.registry import make_task
from gridzoo.tasks.base import Task


class Learner(ABC):
    """One run's model. A subclass writes the abstract members, and the rest follow from those."""

    hyperparameters_schema: ClassVar[type[Schema]] = Schema
    defaults: ClassVar[Mapping[str, Any]] = {}  # of a run's other settings, such as `steps` and `n_envs`
    steps: int = 0  # of the environment so far. A game's step counts once, however many agents act in it

    def __init__(self, config: RunConfig) -> None:
        """Untrained, and seeded by the config."""
        self.config = config

    @property
    @abstractmethod
    def policy(self) -> Any:
        """As `gridzoo.evaluate` takes it."""

    @abstractmethod
    def learn(self, between_updates: Callable[[], None]) -> None:
        """Up to the config's steps. `between_updates` validates it and saves checkpoints, and may raise to stop it."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that it needs to go on, as tensors and plain data, so that loading it runs no code."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from there. It is called on a new learner, with every tensor on the CPU."""

    @property
    def cost_budget(self) -> float | None:
        """For an episode's mean constraint cost. A model that keeps it on `val` is preferred to any that does not."""
        return None

    def device_for(self, work_per_update: float) -> str:
        """Where its networks go, "cpu" or "cuda". The work of a dense one is its weights times the batch size."""
        return choose_device(self.config.device, work_per_update)

    def recent_returns(self) -> list[float]:
        """Of its last training episodes, for the curve."""
        return []

    def curve_point(self) -> dict[str, float | None]:
        """Columns of its own, for the curve."""
        return {}

    @classmethod
    def check(cls, config: RunConfig, task: Task[Any]) -> None:
        """Raise `InputError` for settings that do not suit the task, or that would not fit in memory."""
        if config.policies == "separate":
            raise InputError(f"{config.algo} trains one policy for all agents: set policies=shared")

    @classmethod
    def can_play(cls, config: RunConfig, trained_on: Task[Any], task: Task[Any]) -> bool:
        """Whether what it learned on one task fits another. A policy that fits any grid may say so."""
        return (trained_on.observation_space, trained_on.action_space) == (task.observation_space, task.action_space)

    def save(self, run: RunFolder) -> None:
        """Its model, under the name that `run.model_files` gives."""
        _save(run.model_files(1)[0], self.state_dict())

    @classmethod
    def load(cls, run: RunFolder, task: Task[Any]) -> Any:
        """The `policy` that `save` left in a run, to play `task` on the CPU."""
        config = run.on_own_copies(run.config()).on_device("cpu")
        if not cls.can_play(config, make_task(config.env, **config.options), task):
            raise InputError(f"the model in {run.path} does not fit this environment's spaces")
        with _own_random_numbers():
            learner = cls(config)
        (file,) = run.model_files(1)
        with _reading(f"{file} cannot be read", "train it again"):
            learner.load_model(file)
        return learner.policy

    def load_model(self, file: Path) -> None:
        """The inverse of `save`."""
        self.load_state_dict(_load(file))

    def save_checkpoint(self, file: Path, progress: dict[str, Any]) -> None:
        """With the trainer's `progress`, which is plain data."""
        _save(file, self.state_dict() | {"progress": progress, "learner_steps": self.steps})

    def load_checkpoint(self, file: Path) -> dict[str, Any]:
        """Before it learns. Returns the `progress`."""
        with _reading(f"{file} cannot be resumed from", "delete it to start again"):
            state = _load(file)
            progress = state.pop("progress")
            self.steps = state.pop("learner_steps", 0)
            self.load_state_dict(state)
        return progress


def _save(file: Path, state: dict[str, Any]) -> None:
    import torch

    written = io.BytesIO()  # torch reports a full disk as a RuntimeError
    torch.save(state, written)
    written.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(written):
        raise InputError(f"a learner's state_dict must hold only tensors and plain data, not {unsafe[0]}")
    write_whole(file, written.getvalue())


def _load(file: Path) -> dict[str, Any]:
    import torch

    return torch.load(file, map_location="cpu", weights_only=True)


@contextmanager
def _own_random_numbers() -> Iterator[None]:
    """A learner may seed the global generators, which the caller may be using."""
    with needs_extra("train"):
        import torch
    pythons = random.getstate()
    numpys = np.random.get_state()  # noqa: NPY002
    gpus_in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus_in_use):
        yield
    random.setstate(pythons)
    np.random.set_state(numpys)  # noqa: NPY002


@contextmanager
def _reading(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch raises many kinds for a damaged file
        raise InputError(f"{fault} ({type(error).__name__}): {remedy}") from error

"""A sweep's file, as the list of runs that it asks for. All of it is checked before any run starts."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, get_args

import numpy as np
from pydantic import Field

from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.core.paths import user_path
from gridzoo.core.yaml_files import read_yaml
from gridzoo.experiments.config import RunConfig, check_fits, input_files, merged, resolve_config, with_absolute_paths
from gridzoo.registry import make_task, short_name
from gridzoo.tasks.base import Difficulty, Task

MAX_RUNS = 10_000


class _Axes(Schema):
    """What a sweep's file, or one of its groups, holds beside the keys of a run's config."""

    grid: dict[str, list[Any]] = Field(default={})  # every combination is a run; the keys are those of --set, and env
    stress: dict[str, dict[str, Any]] = Field(default={})  # by name, options to test each trained policy under
    other_difficulties: bool = True  # and to test it on those, where the spaces are the same
    groups: list[dict[str, Any]] = Field(default=[{}], min_length=1)  # each is laid over the rest of the file


@dataclass(frozen=True)
class Trial:
    """Other options that a trained policy is tested under."""

    key: str  # changes whenever the options, or a file that they name, do
    label: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str  # of its run folder. It changes whenever the config, or a file that it names, does
    config: RunConfig
    settings: dict[str, Any]  # its place in the grid
    trials: tuple[Trial, ...]
    plays_baselines: bool = False  # in its trials. One run does so for all that share its environment and options


def read_sweep(path: Path) -> list[Job]:
    """Seed by seed, so that a sweep that is cut short has every setting."""
    content, subject = read_yaml(user_path(path)), str(path)
    groups = [_group(content, own, subject) for own in _split(content, subject)[0].groups]
    count = sum(prod(map(len, axes.grid.values())) for axes, _ in groups)
    if count > MAX_RUNS:
        raise InputError(f"{subject}: it asks for {count:,} runs, past the limit of {MAX_RUNS:,}")
    planner, jobs = _Planner(), dict[str, Job]()
    for axes, base in groups:
        for values in product(*axes.grid.values()):
            settings = dict(zip(axes.grid, values, strict=True))
            try:
                job = planner.job(base, settings, axes)
            except InputError as error:
                place = ", ".join(
                    f"{key}={value}"
                    for key, value in ({"env": base.get("env")} | settings).items()
                    if value is not None
                )
                raise InputError(
                    f"{subject}: {str(error).removeprefix('config: ')}" + f" (for {place})" * bool(place)
                ) from None
            earlier = jobs.get(job.name, job)
            jobs[job.name] = replace(
                earlier, trials=tuple({each.key: each for each in earlier.trials + job.trials}.values())
            )
    return list(_sharing_baselines(sorted(jobs.values(), key=lambda job: job.config.seed)))


def _split(content: Mapping[str, Any], subject: str) -> tuple[_Axes, dict[str, Any]]:
    known = [*RunConfig.model_fields, "when", *_Axes.model_fields]
    for key in content.keys() - set(known):
        if key in ("seeds", "envs", "algos"):
            raise InputError(f"{subject}: write {key} as grid: {{{key[:-1]}: [...]}}")
        raise InputError(f"{subject}: {unknown_name('key', key, known)}")
    for key in (key for key in ("env", "algo", "seed", "steps") if isinstance(content.get(key), list)):
        raise InputError(f"{subject}: to try several values of {key}, list them under grid")
    axes = validated(
        _Axes, {key: content[key] for key in content.keys() & _Axes.model_fields if content[key] is not None}, subject
    )
    for key in (key for key, values in axes.grid.items() if not values):
        raise InputError(f"{subject}: grid: {key} has no values")
    return axes, {key: value for key, value in content.items() if key not in _Axes.model_fields}


def _group(content: Mapping[str, Any], own: Mapping[str, Any], subject: str) -> tuple[_Axes, dict[str, Any]]:
    """What a group sets for itself replaces the file's axis of that name."""
    if "groups" in own:
        raise InputError(f"{subject}: a group cannot have groups")
    _split(own, f"{subject}: groups")
    fixed = {
        *own,
        *(key for name in ("options", "hyperparameters") if isinstance(own.get(name), dict) for key in own[name]),
    }
    grid = {key: values for key, values in (content.get("grid") or {}).items() if key.rpartition(".")[2] not in fixed}
    return _split(merged({**content, "grid": grid}, own), subject)


class _Planner:
    """Makes each distinct task once, which reads its files and checks its options."""

    def __init__(self) -> None:
        self._tasks: dict[str, Task[Any]] = {}
        self._contents: dict[Path, str] = {}
        self._trials: dict[str, tuple[Trial, ...]] = {}

    def job(self, base: dict[str, Any], settings: dict[str, Any], axes: _Axes) -> Job:
        others = {key: value for key, value in settings.items() if key != "env"}
        config = resolve_config(base | {"env": settings.get("env", base.get("env"))}, others)
        config = config.model_copy(update={"options": with_absolute_paths(config.options)})
        check_fits(config, self._task(config.env, config.options).action_space)
        name = f"{short_name(config.env)}-{config.algo}-seed{config.seed}"
        # Defaults are left out, so that a new setting renames no run. So no default may ever change.
        key = self._key(config.model_dump(mode="json", exclude={"options"}, exclude_defaults=True), config.options)
        setting = self._key([config.env, config.policies, axes.stress, axes.other_difficulties], config.options)
        if setting not in self._trials:
            self._trials[setting] = tuple(self._each_trial(config, axes))
        return Job(f"{name}-{key}", config, settings, self._trials[setting])

    def _each_trial(self, config: RunConfig, axes: _Axes) -> Iterator[Trial]:
        own = self._task(config.env, config.options)

        def trial(label: str, changes: dict[str, Any]) -> tuple[Trial, Task[Any]]:
            options = config.options | with_absolute_paths(changes)
            task = self._task(config.env, options)
            same_agents = config.policies == "shared" or task.agent_axis == own.agent_axis
            if (task.observation_space, task.action_space) != (
                own.observation_space,
                own.action_space,
            ) or not same_agents:
                raise InputError(f"stress: {label} changes the spaces, so a trained policy cannot play it")
            return Trial(self._key(None, options), label, options), task

        for difficulty in get_args(Difficulty) if axes.other_difficulties else ():
            try:
                other, task = trial(difficulty, {"difficulty": difficulty})
                if not np.array_equal(*(each.draw(each.episode_draws(range(4))).observation for each in (own, task))):
                    yield other
            except InputError:
                continue  # other spaces, or no instance at all
        yield from (trial(label, changes)[0] for label, changes in axes.stress.items())

    def _task(self, env_id: str, options: dict[str, Any]) -> Task[Any]:
        key = self._key(env_id, options)
        if key not in self._tasks:
            self._tasks[key] = make_task(env_id, **{"split": "test"} | options)
        return self._tasks[key]

    def _key(self, settings: Any, options: dict[str, Any]) -> str:
        """A file counts by what it holds, not by where it is."""
        by_content = dict(options)
        for option, files in input_files(options).items():
            for file in set(files) - self._contents.keys():
                with file.open("rb") as opened:
                    self._contents[file] = hashlib.file_digest(opened, "sha256").hexdigest()
            by_content[option] = [self._contents[file] for file in files]
        return hashlib.sha256(json.dumps([settings, by_content], sort_keys=True, default=str).encode()).hexdigest()[:12]


def _sharing_baselines(jobs: list[Job]) -> Iterator[Job]:
    seen = set()
    for job in jobs:
        tests = job.config.env, job.config.test_episodes, *(trial.key for trial in job.trials)
        yield replace(job, plays_baselines=tests not in seen)
        seen.add(tests)

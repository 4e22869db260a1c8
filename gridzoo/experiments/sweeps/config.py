"""A sweep's file, as the list of runs that it asks for. All of it is checked before any run starts."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, get_args

from pydantic import Field

from gridzoo.core.batch import arrays_in
from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.core.paths import user_path
from gridzoo.core.yaml_files import read_yaml
from gridzoo.experiments.runs.config import RunConfig, hyperparameter_names, resolve_config
from gridzoo.experiments.runs.inputs import Input, digests_of, input_paths, with_absolute_paths
from gridzoo.experiments.runs.preflight import check_run, playable_task
from gridzoo.registry import TASKS, learner_class, short_name, task_class
from gridzoo.tasks.base import Task
from gridzoo.tasks.options import Difficulty, with_entries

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
    inputs: dict[str, Input]


@dataclass(frozen=True)
class Job:
    name: str  # of its run folder. It changes whenever the config, a file that it names or the task does
    config: RunConfig
    inputs: dict[str, Input]  # as they were when the sweep began
    settings: dict[str, Any]  # its options, and its place in the grid
    trials: tuple[Trial, ...]
    plays_baselines: bool = False  # in its trials. One run does so for all that share its environment and options


def read_sweep(path: Path) -> list[Job]:
    """Seed by seed, so that a sweep that is cut short has every setting."""
    subject = str(path)
    shared, base = _split(read_yaml(user_path(path)), subject)
    groups = [_group(shared, own, f"{subject}: groups") for own in shared.groups]
    count = sum(prod(map(len, axes.grid.values())) for axes, _ in groups)
    if count > MAX_RUNS:
        raise InputError(f"{subject}: it asks for {count:,} runs, past the limit of {MAX_RUNS:,}")
    planner = _Planner()
    jobs: dict[str, Job] = {}
    for axes, own in groups:
        for values in product(*axes.grid.values()):
            settings = {"env": own.get("env") or base.get("env")} | dict(zip(axes.grid, values, strict=True))
            try:
                job = planner.job(base, own, settings, axes)
            except InputError as error:
                place = ", ".join(f"{key}={value}" for key, value in settings.items())
                raise InputError(f"{subject}: {str(error).removeprefix('config: ')} (for {place})") from None
            trials = {each.key: each for each in jobs.get(job.name, job).trials + job.trials}
            jobs[job.name] = replace(job, trials=tuple(trials.values()))
    return list(_sharing_baselines(sorted(jobs.values(), key=lambda job: job.config.seed)))


def _split(content: Mapping[str, Any], subject: str) -> tuple[_Axes, dict[str, Any]]:
    """The keys that are a sweep's own, and the run's config that is left."""
    known = [*RunConfig.model_fields, "when", *_Axes.model_fields]
    for key in content.keys() - set(known):
        raise InputError(f"{subject}: {_misplaced(str(key)) or unknown_name('key', key, known)}")
    for key in ("env", "algo", "seed", "steps"):
        if isinstance(content.get(key), list):
            raise InputError(f"{subject}: to try several values of {key}, list them under grid")
    own = {key: value for key, value in content.items() if key in _Axes.model_fields and value is not None}
    for key, values in own["grid"].items() if isinstance(own.get("grid"), dict) else ():
        if isinstance(values, dict):
            raise InputError(f"{subject}: grid: put the keys of {key} directly under grid")
    axes = validated(_Axes, own, subject)
    names = [_axis_name(key) for key in axes.grid]
    for name, values in zip(names, axes.grid.values(), strict=True):
        if not values or names.count(name) > 1:
            raise InputError(f"{subject}: grid: {name} {'is given twice' if values else 'has no values'}")
    return axes, {key: value for key, value in content.items() if key not in _Axes.model_fields}


def _misplaced(key: str) -> str | None:
    if key in ("seeds", "envs", "algos"):
        return f"write {key} as grid: {{{key[:-1]}: [...]}}"
    options = {name for env_id in TASKS for name in task_class(env_id).options_schema.model_fields}
    section = "options" if key in options else "hyperparameters" if key in hyperparameter_names() else None
    return section and f"put {key} under {section}, or a list of values under grid"


def _axis_name(key: str) -> str:
    return key.rpartition(".")[2]


def _group(shared: _Axes, content: Mapping[str, Any], subject: str) -> tuple[_Axes, dict[str, Any]]:
    """Its axes, and its own config. What it sets for itself replaces the file's axis of that name."""
    if "groups" in content:
        raise InputError(f"{subject}: a group cannot have groups")
    axes, own = _split(content, subject)
    fixed = {key for name, value in own.items() for key in (value if isinstance(value, dict) else [name])}
    fixed |= set(map(_axis_name, axes.grid))
    grid = {key: values for key, values in shared.grid.items() if _axis_name(key) not in fixed} | axes.grid
    tests_others = (axes if "other_difficulties" in axes.model_fields_set else shared).other_difficulties
    return _Axes(grid=grid, stress=shared.stress | axes.stress, other_difficulties=tests_others), own


class _Planner:
    """Reads each input file once, and makes each distinct task once, which checks its options."""

    def __init__(self) -> None:
        self._tasks: dict[str, Task[Any]] = {}
        self._trials: dict[str, tuple[Trial, ...]] = {}
        self._read = cache(Input.read)

    def job(self, base: dict[str, Any], own: dict[str, Any], settings: dict[str, Any], axes: _Axes) -> Job:
        others = {key: value for key, value in settings.items() if key != "env"}
        config = resolve_config(base | {"env": settings["env"]}, others, own)
        config = config.with_options(with_absolute_paths(config.env, config.options))
        check_run(config, self._task)
        name = f"{short_name(config.env)}-{config.algo}-seed{config.seed}"
        # Defaults are left out, so that a new setting renames no run. So no default may ever change.
        identity = config.model_dump(mode="json", exclude={"options", "device"}, exclude_defaults=True)
        identity = {key: value for key, value in identity.items() if value != {}}
        revision = task_class(config.env).revision
        key = self._key(identity | {"revision": revision} if revision > 1 else identity, config.env, config.options)
        setting = self._key(
            [config.env, config.policies, axes.stress, axes.other_difficulties], config.env, config.options
        )
        if setting not in self._trials:
            self._trials[setting] = tuple(self._each_trial(config, axes))
        return Job(
            f"{name}-{key}",
            config,
            self._inputs(config.env, config.options),
            config.options | others,
            self._trials[setting],
        )

    def _each_trial(self, config: RunConfig, axes: _Axes) -> Iterator[Trial]:
        own = self._task(config.env, config.options)

        def trial(label: str, changes: dict[str, Any]) -> tuple[Trial, Task[Any]]:
            options = config.options | with_absolute_paths(config.env, changes)
            task = self._task(config.env, options)
            same_agents = config.policies == "shared" or task.agent_axis == own.agent_axis
            if not (same_agents and learner_class(config.algo).can_play(config, own, task)):
                raise InputError(f"stress: {label} changes the spaces, so a trained policy cannot play it")
            return Trial(self._key(None, config.env, options), label, options, self._inputs(config.env, options)), task

        for difficulty in get_args(Difficulty) if axes.other_difficulties else ():
            try:
                other, task = trial(f"difficulty={difficulty}", {"difficulty": difficulty})
                if _first_observations(own) != _first_observations(task):
                    yield other
            except InputError:
                continue  # other spaces, or no instance at all
        yield from (trial(label, changes)[0] for label, changes in axes.stress.items())

    def _task(self, env_id: str, options: dict[str, Any]) -> Task[Any]:
        options = {"split": "test"} | options
        key = self._key(env_id, env_id, options)
        if key not in self._tasks:
            self._tasks[key] = playable_task(env_id, options)
        return self._tasks[key]

    def _inputs(self, env_id: str, options: dict[str, Any]) -> dict[str, Input]:
        return {key: self._read(path) for key, path in input_paths(env_id, options).items()}

    def _key(self, settings: Any, env_id: str, options: dict[str, Any]) -> str:
        """A file counts by what it holds, not by where it is."""
        text = json.dumps(
            [settings, with_entries(options, digests_of(self._inputs(env_id, options)))], sort_keys=True, default=str
        )
        return hashlib.sha256(text.encode()).hexdigest()[:12]


def _first_observations(task: Task[Any]) -> list[bytes]:
    return [array.tobytes() for array in arrays_in(task.observe(task.draw(task.episode_draws(range(4)))))]


def _sharing_baselines(jobs: list[Job]) -> Iterator[Job]:
    seen = set()
    for job in jobs:
        tests = job.config.env, job.config.test_episodes, *(trial.key for trial in job.trials)
        yield replace(job, plays_baselines=tests not in seen)
        seen.add(tests)

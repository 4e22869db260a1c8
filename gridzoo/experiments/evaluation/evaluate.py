"""Scoring any policy on a fixed set of episodes."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from gridzoo.core.batch import concatenate
from gridzoo.core.errors import InputError
from gridzoo.core.threads import on_threads
from gridzoo.envs.stream import shares_for
from gridzoo.experiments.evaluation.policies import UserPolicy, as_policy, loaded
from gridzoo.experiments.evaluation.report import AnyReport, GameReport, Report
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.runs.preflight import check_episodes
from gridzoo.registry import full_id, make_task, task_class
from gridzoo.tasks.base import Info, Task
from gridzoo.tasks.episode import results_of
from gridzoo.tasks.game import Game
from gridzoo.tasks.options import with_entries

_MAX_BATCH = 2048


def evaluate(env_id: str, policy: UserPolicy, episodes: int | None = None, seed: int = 0, **options: Any) -> Any:
    """Play `policy` on the test split, unless `split` says otherwise. Returns a `Report`, or a game's `GameReport`.

    Episode i is the one that follows `reset(seed=seed + i)`, whatever the policy.
    A run folder brings the options that it was trained with, and `options` overrides them.
    """
    task = _graded_task(env_id, [policy], options)
    return _report(task, policy, episodes, seed)


def compare(
    env_id: str, policies: Sequence[UserPolicy], episodes: int | None, seed: int, options: dict[str, Any]
) -> list[AnyReport]:
    """`evaluate` for several policies on the same episodes, each beside the best baseline."""
    task = _graded_task(env_id, policies, options)
    reports: list[Any] = [_report(task, policy, episodes, seed) for policy in policies]
    if isinstance(task, Game):
        return reports
    played = {policy: report for policy, report in zip(policies, reports, strict=True) if isinstance(policy, str)}
    baselines = [played.get(name) or _report(task, name, episodes, seed) for name in task.baselines_to_beat()]
    return [report.beside(baselines) for report in reports]


def _graded_task(env_id: str, policies: Sequence[UserPolicy], options: dict[str, Any]) -> Task[Any]:
    options = {"split": "test"} | shared_options(env_id, policies, options)
    return make_task(env_id, **task_class(env_id).options_schema.with_score(options))


def _report(task: Task[Any], policy: UserPolicy, episodes: int | None, seed: int) -> AnyReport:
    count = task.test_episodes if episodes is None else episodes
    return report_on(task, loaded(task, policy), name_of(policy), count, seed)


def name_of(policy: UserPolicy) -> str:
    return str(policy) if isinstance(policy, str | os.PathLike) else getattr(policy, "__name__", "model")


def shared_options(env_id: str, policies: Sequence[UserPolicy], given: dict[str, Any]) -> dict[str, Any]:
    """`given`, over the options that the run folders among `policies` were trained with, and their inputs then."""
    fields = task_class(env_id).options_schema.model_fields
    runs = [run for policy in policies if (run := _run_folder(env_id, policy))]
    trained = [with_entries(run.config().options, run.digests()) for run in runs]
    options = {}
    for key in sorted({key for each in trained for key in each} & fields.keys() - given.keys()):
        first, *others = (each.get(key, fields[key].default) for each in trained)
        if any(other != first for other in others):
            raise InputError(f"the runs were trained with different values of {key}: choose one with --set")
        options[key] = first
    return options | (runs[0].trained_inputs(options) if runs else {}) | given


def _run_folder(env_id: str, policy: UserPolicy) -> RunFolder | None:
    names = task_class(env_id).baseline_names()
    if not isinstance(policy, str | os.PathLike) or policy in names:
        return None
    run = RunFolder.find(policy, names)
    if run.config().env != full_id(env_id):
        raise InputError(f"{policy} was trained on {run.config().env}, not {full_id(env_id)}")
    return run


def report_on(task: Task[Any], policy: UserPolicy, name: str, episodes: int, seed: int = 0) -> AnyReport:
    for meaning, value, least in (("episodes", episodes, 1), ("seed", seed, 0)):
        if not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{meaning} must be a whole number from {least} up, not {value!r}")
    check_episodes(task, episodes)
    seeds = range(seed, seed + min(episodes, task.most_episodes))
    notes = task.notes() | ({"split": f"none ({task.in_every_split})"} if task.in_every_split else {})
    if isinstance(task, Game):
        draws = task.episode_draws(seeds)
        metrics, tables = task.assess(as_policy(task, policy, draws), task.draw(draws))
        return GameReport(name, len(seeds), metrics, task.metric, notes, task.footnote, tables)
    size = min(task.block_size, _MAX_BATCH)
    batches = [_results(task, policy, seeds[first : first + size]) for first in range(0, len(seeds), size)]
    results = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return Report(
        name, results, tuple(task.rubric), task.classes(results), notes, _is_reply(task, policy), task.measures
    )


def _is_reply(task: Task[Any], policy: UserPolicy) -> bool:
    return isinstance(policy, str) and policy in task.reply_baselines


def _results(task: Task[Any], policy: UserPolicy, seeds: range) -> Info:
    draws = task.episode_draws(seeds)
    start = concatenate(on_threads(lambda rows: task.draw(draws[rows]), shares_for(task, len(seeds))))
    if _is_reply(task, policy):
        return task.reply_baselines[policy](task, start)
    return results_of(task, as_policy(task, policy, draws), start)

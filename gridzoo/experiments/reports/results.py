"""Run folders gathered into tables: a row for each setting and policy, over its seeds."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.sweeps.run import INDEX_FILE, read_index, run_folder
from gridzoo.registry import GAMES, TASKS, short_name, task_class
from gridzoo.tasks.base import Metric, Task
from gridzoo.tasks.options import by_entry, with_entries

Summary = dict[str, Any]
Row = dict[str, Any]
_RESAMPLES = 2000


class Progress(NamedTuple):
    """A run's values on `val` of its task's metric."""

    metric: Metric
    steps: Floats
    values: Floats
    baseline: float | None  # the best one's, on the same episodes

    @classmethod
    def read(cls, file: Path, metric: Metric) -> "Progress":
        with file.open(encoding="utf-8") as opened:
            points = list(csv.DictReader(opened))
        if not points[-1].get(f"val_{metric.name}"):  # a score takes too long to validate by
            metric = Metric("return", "return")
        steps = np.array([float(point["steps"]) for point in points])
        values = np.array([float(point[f"val_{metric.name}"] or "nan") for point in points])
        baseline = points[-1].get("val_baseline")
        return cls(metric, steps, values, float(baseline) if baseline else None)


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    config: RunConfig
    scores: dict[str, Any]
    trials: dict[str, dict[str, Any]]  # by label
    curve: Progress


@dataclass(frozen=True)
class Setting:
    """The runs that met the same test episodes."""

    env: str
    options: str
    policies: dict[str, list[Run]]  # by algorithm and whatever else tells them apart

    @property
    def title(self) -> str:
        return f"{self.env}, {self.options}" if self.options else self.env

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.policies.values() for run in runs]

    @property
    def task(self) -> type[Task[Any]]:
        return _task_of(self.runs[0].config)

    def measure_labels(self) -> dict[str, str]:
        """A task that is not installed here has its measures' own names."""
        return {name: name for name in self.runs[0].scores["test"].get("measures", {})} | dict(self.task.measures)

    def rows(self) -> list[Row]:
        """The trained policies, and then the baselines."""
        trained = [
            self._row(label, [run.scores["test"] for run in runs])
            | {"seeds": len(runs), "steps": runs[0].scores["steps"]}
            | {"train_seconds": float(np.mean([run.scores.get("cpu_seconds", run.scores["seconds"]) for run in runs]))}
            for label, runs in self.policies.items()
        ]
        return trained + [self._row(each["policy"], [each]) for each in self.runs[0].scores["baselines"]]

    def trial_rows(self) -> list[Row]:
        rows = []
        for trial in dict.fromkeys(label for run in self.runs for label in run.trials):
            for label, runs in self.policies.items():
                if tested := [run.trials[trial]["test"] for run in runs if trial in run.trials]:
                    rows.append({"trial": trial, **self._row(label, tested), "seeds": len(tested)})
            baselines = max((run.trials[trial]["baselines"] for run in self.runs if trial in run.trials), key=len)
            rows += [{"trial": trial, **self._row(each["policy"], [each])} for each in baselines]
        return rows

    def _row(self, policy: str, summaries: Sequence[Summary]) -> Row:
        """One summary for each seed. One seed has no interval."""

        def known(key: str) -> list[float]:
            found = ((each | each.get("measures", {})).get(key) for each in summaries)
            return [value for value in found if value is not None]

        metric = self.task.metric
        row: Row = {"policy": policy, "metric": metric.name, "episodes": summaries[0]["episodes"]}
        values = np.array(known(metric.key))
        if len(values):
            row["mean"] = float(values.mean())
            row["iqm"] = float(interquartile_mean(values))
        if len(values) > 1:
            row["mean_low"], row["mean_high"] = interval_of(np.mean, values).tolist()
            row["iqm_low"], row["iqm_high"] = interval_of(interquartile_mean, values).tolist()
        if all(each.get("versus") for each in summaries):
            row |= _versus([each["versus"] for each in summaries])
        over_seeds: dict[str, Any] = {"feasible_share": np.mean, "mean_gap": np.mean, "worst_gap": max}
        is_safe_rl = self.runs[0].config.options.get("penalty") is False
        for key in ["mean_return", "mean_constraint_cost"] if is_safe_rl else ["mean_constraint_cost"]:
            if len(known(key)) == len(summaries):  # older runs lack it
                over_seeds[key] = np.mean
        over_seeds |= dict.fromkeys(self.measure_labels(), np.mean)
        return row | {key: float(combined(known(key))) for key, combined in over_seeds.items() if known(key)}


interquartile_mean = partial(stats.trim_mean, proportiontocut=0.25)


def interval_of(statistic: Callable[..., Any], values: Floats) -> Floats:
    """The 95% percentile bootstrap interval over the first axis, as its low end and its high end."""
    if len(values) == 1:
        return values.repeat(2, axis=0)
    ordered = np.sort(values, axis=0) if values.ndim == 1 else values  # so that the order of the seeds changes nothing
    found = stats.bootstrap([ordered], statistic, n_resamples=_RESAMPLES, method="percentile", rng=0)
    return np.array(found.confidence_interval)


def _versus(by_seed: Sequence[dict[str, Any]]) -> Row:
    """The seeds meet the same episodes, so the variance over those does not shrink. That over seeds adds to it."""
    differences = np.array([each["difference"] for each in by_seed])
    row = {"baseline": by_seed[0]["baseline"], "difference": float(differences.mean())}
    if all(each["margin"] is not None for each in by_seed):
        of_episodes = np.mean([each["margin"] for each in by_seed])
        of_seeds = stats.t.ppf(0.975, len(by_seed) - 1) * stats.sem(differences) if len(by_seed) > 1 else 0.0
        row["difference_margin"] = float(np.hypot(of_episodes, of_seeds))
    return row


def _task_of(config: RunConfig) -> type[Task[Any]]:
    """One that is not installed here has the defaults."""
    return task_class(config.env) if config.env in TASKS | GAMES else Task


def read_runs(folder: Path) -> tuple[list[Run], dict[str, str]]:
    """The finished runs under a folder, but those that their sweep no longer asks for; and why others are not whole."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    folder = folder.resolve()
    runs = []
    left_out = {}
    sweeps = [file.parent for file in (folder.parent / INDEX_FILE, *sorted(folder.rglob(INDEX_FILE))) if file.exists()]
    listed = {run_folder(sweep, name).path: labels for sweep in sweeps for name, labels in read_index(sweep).items()}
    found = {file.parent for file in folder.rglob("versions.json")}
    copied = {copy for path in found for copy in RunFolder(path).copies().values()}  # as another run's rivals
    others = sorted(path for path in found - copied if path.parent.parent not in sweeps)
    for run in map(RunFolder, [path for path in listed if path.is_relative_to(folder)] + others):
        if run.error_file.exists():
            left_out[run.path.name] = f"failed: {run.error_file.read_text(encoding='utf-8').partition(chr(10))[0]}"
        try:
            runs.append(_finished_run(run, listed.get(run.path)))
        except InputError as error:
            left_out.setdefault(run.path.name, str(error))
    if not runs:
        causes = "".join(f" ({name}: {cause})" for name, cause in list(left_out.items())[:3])
        raise InputError(f"{folder} holds no finished run{causes}")
    return runs, left_out


def _finished_run(run: RunFolder, trial_labels: dict[str, str] | None) -> Run:
    """`trial_labels` are, by key, those that its sweep asks for."""
    scores = run.scores()
    if not scores.keys() >= {"steps", "seconds", "test", "baselines"}:
        raise InputError("its scores.json is damaged" if scores else "not finished")
    config = run.config()
    try:
        curve = Progress.read(run.curve_file, _task_of(config).metric)
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        raise InputError("its curve.csv is missing, empty or damaged") from None
    found = run.trials()
    labels = {key: each["label"] for key, each in found.items()} if trial_labels is None else trial_labels
    return Run(run, config, scores, {labels[key]: found[key] for key in labels if key in found}, curve)


def by_setting(runs: Sequence[Run], left_out: dict[str, str]) -> list[Setting]:
    """Input files count by what they held. A run that repeats another's config and seed is added to `left_out`."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        options = with_entries(_own_options(run), run.folder.digests())
        identity = [run.config.env, run.folder.revision(), options, run.scores["test"]["episodes"]]
        groups.setdefault(json.dumps(identity, sort_keys=True), []).append(run)
    settings = []
    titles: Counter[tuple[str, str]] = Counter()
    for group in groups.values():
        options = _own_options(group[0])
        files = {key: Path(value).name for key, value in by_entry(options).items() if _is_path(value)}
        options = with_entries(options, files)
        env = short_name(group[0].config.env)
        words = _in_words(options | _caveats(group[0]))
        titles[env, words] += 1
        if titles[env, words] > 1:
            words += f" (as in {group[0].folder.path.name})"
        settings.append(Setting(env, words.strip(), _by_policy(group, left_out)))
    return settings


def _caveats(run: Run) -> dict[str, Any]:
    """Its task's revision, if that is not the one installed; and its split, if it was not scored on a held-out one."""
    present = _task_of(run.config).revision
    revision = {} if run.folder.revision() == present else {"revision": run.folder.revision()}
    return revision | {key: value for key, value in run.scores["test"].get("notes", {}).items() if key == "split"}


def _own_options(run: Run) -> dict[str, Any]:
    """Less the one that every task has and that is often spelt out."""
    return {key: value for key, value in run.config.options.items() if (key, value) != ("difficulty", "medium")}


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()


def _by_policy(runs: Sequence[Run], left_out: dict[str, str]) -> dict[str, list[Run]]:
    """A label names the settings that differ among the runs of its algorithm."""
    others = {"env", "options", "seed", "device", "hyperparameters"}
    flat = [run.config.model_dump(exclude=others) | run.config.hyperparameters.model_dump() for run in runs]
    seen: dict[tuple[str, str], set[str]] = {}
    for settings in flat:
        for key, value in settings.items():
            seen.setdefault((settings["algo"], key), set()).add(str(value))
    policies: dict[str, dict[int, Run]] = {}
    for run, settings in zip(runs, flat, strict=True):
        differing = {key: value for key, value in settings.items() if len(seen[settings["algo"], key]) > 1}
        by_seed = policies.setdefault(f"{run.config.label} {_in_words(differing)}".strip(), {})
        if (first := by_seed.setdefault(run.config.seed, run)) is not run:
            left_out[run.folder.path.name] = f"it repeats the config and seed of {first.folder.path.name}"
    return {label: list(by_seed.values()) for label, by_seed in policies.items()}


def _in_words(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())

"""Run folders gathered into tables: a row for each setting and policy, over its seeds."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import trim_mean

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.experiments.sweep import INDEX_FILE, read_index, run_folder
from gridzoo.registry import GAMES, TASKS, short_name, task_class

Summary = dict[str, Any]
Row = dict[str, Any]
_RESAMPLES = 2000
_GAME_METRIC = "exploitability_share"
_BESIDE = ("feasible_share", "mean_gap", "joint_profit", "collusion_index")


class Progress(NamedTuple):
    """A run's values on `val` of what its models were selected by."""

    metric: str
    steps: Floats
    values: Floats

    @classmethod
    def read(cls, file: Path) -> "Progress":
        with file.open(encoding="utf-8") as opened:
            points = list(csv.DictReader(opened))
        metric = next((name for name in (_GAME_METRIC, "score") if points[-1].get(f"val_{name}")), "return")
        steps = np.array([float(point["steps"]) for point in points])
        return cls(metric, steps, np.array([float(point[f"val_{metric}"] or "nan") for point in points]))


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

    def measure_labels(self) -> dict[str, str]:
        """A task that is not installed here has its measures' own names."""
        env_id, names = self.runs[0].config.env, self.runs[0].scores["test"].get("measures", {})
        labels = task_class(env_id).measures if env_id in TASKS else {}
        return {name: labels.get(name, name) for name in names}

    def rows(self) -> list[Row]:
        """The trained policies, and then the baselines."""
        trained = [
            _row(label, [run.scores["test"] for run in runs])
            | {"seeds": len(runs), "steps": runs[0].scores["steps"]}
            | {"train_seconds": float(np.mean([run.scores.get("cpu_seconds", run.scores["seconds"]) for run in runs]))}
            for label, runs in self.policies.items()
        ]
        return trained + [_row(each["policy"], [each]) for each in self.runs[0].scores["baselines"]]

    def trial_rows(self) -> list[Row]:
        rows = []
        for trial in dict.fromkeys(label for run in self.runs for label in run.trials):
            for label, runs in self.policies.items():
                if tested := [run.trials[trial]["test"] for run in runs if trial in run.trials]:
                    rows.append({"trial": trial, **_row(label, tested), "seeds": len(tested)})
            baselines = max((run.trials[trial]["baselines"] for run in self.runs if trial in run.trials), key=len)
            rows += [{"trial": trial, **_row(each["policy"], [each])} for each in baselines]
        return rows


def bootstrap(values: Floats) -> tuple[Floats, Floats]:
    """The 95% percentile intervals of the mean and of the interquartile mean, over the first axis."""
    resampled = np.sort(values, axis=0) if values.ndim == 1 else values
    resampled = resampled[np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))]
    means, middles = resampled.mean(axis=1), trim_mean(resampled, 0.25, axis=1)
    return np.percentile(means, [2.5, 97.5], axis=0), np.percentile(middles, [2.5, 97.5], axis=0)


def _row(policy: str, summaries: Sequence[Summary]) -> Row:
    """One summary for each seed. One seed has no interval."""

    def known(key: str, among: Iterable[Summary] = summaries) -> list[float]:
        return [each[key] for each in among if each.get(key) is not None]

    first = summaries[0]
    row: Row = {
        "policy": policy,
        "metric": "score" if "mean_score" in first else _GAME_METRIC,
        "episodes": first["episodes"],
    }
    if len(values := np.array(known("mean_score" if "mean_score" in first else _GAME_METRIC))):
        row |= {"mean": float(values.mean()), "iqm": float(trim_mean(values, 0.25))}
    if len(values) > 1:
        row |= dict(
            zip(("mean_low", "mean_high", "iqm_low", "iqm_high"), np.ravel(bootstrap(values)).tolist(), strict=True)
        )
    row |= {key: float(np.mean(known(key))) for key in _BESIDE if known(key)}
    row |= {"worst_gap": max(known("worst_gap"))} if known("worst_gap") else {}
    measures = [each.get("measures", {}) for each in summaries]
    return row | {key: float(np.mean(known(key, measures))) for key in measures[0]}


def read_runs(folder: Path) -> tuple[list[Run], dict[str, str]]:
    """The finished runs under a folder, but those that their sweep no longer asks for; and why others are not whole."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    folder, runs, left_out = folder.resolve(), [], {}
    sweeps = [file.parent for file in (folder.parent / INDEX_FILE, *sorted(folder.rglob(INDEX_FILE))) if file.exists()]
    listed = {run_folder(sweep, name).path: labels for sweep in sweeps for name, labels in read_index(sweep).items()}
    others = sorted(file.parent for file in folder.rglob("versions.json") if file.parent.parent.parent not in sweeps)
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
    try:
        curve = Progress.read(run.curve_file)
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        raise InputError("its curve.csv is missing, empty or damaged") from None
    found = run.trials()
    labels = {key: each["label"] for key, each in found.items()} if trial_labels is None else trial_labels
    return Run(run, run.config(), scores, {labels[key]: found[key] for key in labels if key in found}, curve)


def by_setting(runs: Sequence[Run], left_out: dict[str, str]) -> list[Setting]:
    """Input files count by what they held. A run that repeats another's config and seed is added to `left_out`."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        options = _own_options(run) | run.folder.digests()
        identity = [run.config.env, run.folder.revision(), options, run.scores["test"]["episodes"]]
        groups.setdefault(json.dumps(identity, sort_keys=True), []).append(run)
    settings, titles = [], Counter[tuple[str, str]]()
    for group in groups.values():
        options = {key: Path(value).name if _is_path(value) else value for key, value in _own_options(group[0]).items()}
        env = short_name(group[0].config.env)
        words = _in_words(options | _caveats(group[0]))
        titles[env, words] += 1
        words += f" (as in {group[0].folder.path.name})" * (titles[env, words] > 1)
        settings.append(Setting(env, words.strip(), _by_policy(group, left_out)))
    return settings


def _caveats(run: Run) -> dict[str, Any]:
    """Its task's revision, if that is not the one installed; and its split, if it was not scored on a held-out one."""
    env_id = run.config.env
    present = task_class(env_id).revision if env_id in TASKS | GAMES else 1
    revision = {} if run.folder.revision() == present else {"revision": run.folder.revision()}
    return revision | {key: value for key, value in run.scores["test"].get("notes", {}).items() if key == "split"}


def _own_options(run: Run) -> dict[str, Any]:
    """Less the one that every task has and that is often spelt out."""
    return {key: value for key, value in run.config.options.items() if (key, value) != ("difficulty", "medium")}


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()


def _by_policy(runs: Sequence[Run], left_out: dict[str, str]) -> dict[str, list[Run]]:
    """A label names the settings that differ among the runs of its algorithm."""
    others = {"env", "options", "seed", "hyperparameters"}
    flat = [run.config.model_dump(exclude=others) | run.config.hyperparameters.model_dump() for run in runs]
    seen: dict[tuple[str, str], set[str]] = {}
    for settings in flat:
        for key, value in settings.items():
            seen.setdefault((settings["algo"], key), set()).add(str(value))
    policies: dict[str, dict[int, Run]] = {}
    for run, settings in zip(runs, flat, strict=True):
        differing = {key: value for key, value in settings.items() if len(seen[settings["algo"], key]) > 1}
        by_seed = policies.setdefault(f"{settings['algo']} {_in_words(differing)}".strip(), {})
        if (first := by_seed.setdefault(run.config.seed, run)) is not run:
            left_out[run.folder.path.name] = f"it repeats the config and seed of {first.folder.path.name}"
    return {label: list(by_seed.values()) for label, by_seed in policies.items()}


def _in_words(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())

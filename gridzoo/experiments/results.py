"""Run folders gathered into tables: a row for each setting and policy, over its seeds."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import trim_mean

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.experiments.config import RunConfig
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.experiments.sweep import INDEX_FILE, read_index, run_folder
from gridzoo.registry import TASKS, short_name, task_class

Summary = dict[str, Any]
Row = dict[str, Any]
_RESAMPLES = 2000
_GAME_METRIC = "exploitability_share"
_BESIDE = ("feasible_share", "mean_gap", "joint_profit", "collusion_index")


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    config: RunConfig
    scores: dict[str, Any]
    trials: dict[str, dict[str, Any]]  # by label

    def curve(self) -> tuple[str, Floats, Floats]:
        """What models were selected by, and its steps and values."""
        with self.folder.curve_file.open(encoding="utf-8") as file:
            points = list(csv.DictReader(file))
        name = next((name for name in (_GAME_METRIC, "score") if points[-1].get(f"val_{name}")), "return")
        steps, values = (
            np.array([float(point.get(key) or "nan") for point in points]) for key in ("steps", f"val_{name}")
        )
        return name, steps, values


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
        if not ((scores := run.scores()) and run.curve_file.exists()):
            left_out.setdefault(run.path.name, "it has no curve.csv" if scores else "not finished")
            continue
        found = run.trials()
        labels = listed.get(run.path, {key: each["label"] for key, each in found.items()})
        runs.append(Run(run, run.config(), scores, {labels[key]: found[key] for key in labels if key in found}))
    if not runs:
        raise InputError(f"{folder} holds no finished run")
    return runs, left_out


def by_setting(runs: Sequence[Run], left_out: dict[str, str]) -> list[Setting]:
    """Input files count by what they held. A run that repeats another's config and seed is added to `left_out`."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        identity = [run.config.env, _own_options(run) | run.folder.inputs(), run.scores["test"]["episodes"]]
        groups.setdefault(json.dumps(identity, sort_keys=True), []).append(run)
    settings, titles = [], Counter[tuple[str, str]]()
    for group in groups.values():
        options = {key: Path(value).name if _is_path(value) else value for key, value in _own_options(group[0]).items()}
        env, words = short_name(group[0].config.env), _in_words(options)
        titles[env, words] += 1
        words += f" (as in {group[0].folder.path.name})" * (titles[env, words] > 1)
        settings.append(Setting(env, words.strip(), _by_policy(group, left_out)))
    return settings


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

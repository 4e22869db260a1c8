"""Run folders gathered into tables: a row for each setting and policy, over its seeds."""

import csv
import json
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
from gridzoo.registry import short_name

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
    """The finished runs of a sweep, or all that lie under any other folder; and why each of the others is not."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    wanted: list[tuple[RunFolder, dict[str, str] | None]]
    if (folder / INDEX_FILE).exists():
        wanted = [(run_folder(folder, name), labels) for name, labels in read_index(folder).items()]
    else:
        wanted = [(RunFolder(file.parent), None) for file in sorted(folder.rglob("versions.json"))]
    runs, left_out = [], {}
    for run, labels in wanted:
        if run.error_file.exists():
            left_out[run.path.name] = f"failed: {run.error_file.read_text(encoding='utf-8').splitlines()[0]}"
        if not run.scores_file.exists():
            left_out.setdefault(run.path.name, "not finished")
            continue
        try:
            scores, found = json.loads(run.scores_file.read_bytes()), run.trials()
        except ValueError:
            left_out[run.path.name] = "its scores are damaged: delete its folder, and run it again"
            continue
        labels = {key: each["label"] for key, each in found.items()} if labels is None else labels
        runs.append(
            Run(run, run.config(), scores, {label: found[key] for key, label in labels.items() if key in found})
        )
    if not runs:
        raise InputError(f"{folder} holds no finished run")
    return runs, left_out


def by_setting(runs: Sequence[Run]) -> list[Setting]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        key = json.dumps([run.config.env, run.config.options, run.scores["test"]["episodes"]], sort_keys=True)
        groups.setdefault(key, []).append(run)
    names = [
        Path(path).name for path in {value for run in runs for value in run.config.options.values() if _is_path(value)}
    ]
    settings = []
    for group in groups.values():
        options = group[0].config.options
        shown = {
            key: Path(value).name if _is_path(value) and names.count(Path(value).name) == 1 else value
            for key, value in options.items()
        }
        settings.append(Setting(short_name(group[0].config.env), _in_words(shown), _by_policy(group)))
    return settings


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()


def _by_policy(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """A label names the settings that differ among the runs of its algorithm. A seed counts once."""
    flat = [
        run.config.model_dump(exclude={"env", "options", "seed", "hyperparameters"})
        | run.config.hyperparameters.model_dump()
        for run in runs
    ]
    seen: dict[tuple[str, str], set[str]] = {}
    for settings in flat:
        for key, value in settings.items():
            seen.setdefault((settings["algo"], key), set()).add(str(value))
    policies: dict[str, dict[int, Run]] = {}
    for run, settings in zip(runs, flat, strict=True):
        differing = {key: value for key, value in settings.items() if len(seen[settings["algo"], key]) > 1}
        policies.setdefault(f"{settings['algo']} {_in_words(differing)}".strip(), {}).setdefault(run.config.seed, run)
    return {label: list(by_seed.values()) for label, by_seed in policies.items()}


def _in_words(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())

"""What a training run leaves on disk. `docs/training.md` describes each file."""

import csv
import io
import json
import os
import platform
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from gridzoo.core.errors import InputError, unknown_name, validated
from gridzoo.core.paths import read_json, replacing, user_path, write_whole
from gridzoo.core.yaml_files import read_yaml
from gridzoo.experiments.config import RunConfig, input_digests

FORMAT_VERSION = 1
_PACKAGES = ("gridzoo", "gymnasium", "numba", "numpy", "scipy", "torch", "stable-baselines3", "sb3-contrib")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config_file = self.path / "config.yaml"
        self.versions_file = self.path / "versions.json"
        self.curve_file = self.path / "curve.csv"
        self.scores_file = self.path / "scores.json"
        self.trials_file = self.path / "trials.json"
        self.checkpoint_file = self.path / "checkpoint.pt"
        self.error_file = self.path / "error.txt"
        self.tensorboard_folder = self.path / "tensorboard"

    @classmethod
    def find(cls, policy: str | os.PathLike[str], baselines: Sequence[str]) -> "RunFolder":
        """The folder that a policy names, if it is none of the `baselines`."""
        run = cls(Path(policy))
        if run.path.exists():
            return run
        if isinstance(policy, str) and len(run.path.parts) == 1:
            raise unknown_name("policy", policy, baselines)
        raise InputError(f"{policy}: no such run folder")

    def check_is_free(self, overwrite: bool) -> None:
        """Refuse to touch anything but an empty folder or, if asked, an earlier run."""
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        if not (self.versions_file.exists() and self.config_file.exists()):
            raise InputError(f"{self.path} exists and is not a run folder: choose another --out")
        if not overwrite:
            raise InputError(f"{self.path} already holds a run: choose another --out, or pass --overwrite")

    def is_unfinished(self, config: RunConfig) -> bool:
        """Whether it holds the start of this very run."""
        is_same = self.versions_file.exists() and self.config() == config
        return is_same and not self.scores() and self.inputs() in ({}, input_digests(config.options))

    def scores(self) -> dict[str, Any]:
        """Empty until the run has finished."""
        return read_json(self.scores_file)

    def inputs(self) -> dict[str, str]:
        """By option, what its input files held when it started."""
        return read_json(self.versions_file).get("inputs", {})

    def describe(self, config: RunConfig) -> None:
        write_whole(self.config_file, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))
        if not self.versions_file.exists():
            write_whole(self.versions_file, json.dumps({"format": FORMAT_VERSION}))

    def start(self, config: RunConfig) -> None:
        results = self.scores_file, self.trials_file, self.curve_file, self.checkpoint_file
        for earlier in (*results, *self.model_files(1), *self.path.glob("model_[0-9]*.zip")):
            earlier.unlink(missing_ok=True)
        self.describe(config)
        versions = {
            "format": FORMAT_VERSION,
            "inputs": input_digests(config.options),
            "python": platform.python_version(),
        }
        write_whole(self.versions_file, json.dumps(versions | {name: version(name) for name in _PACKAGES}, indent=2))

    def config(self) -> RunConfig:
        if not self.versions_file.exists():
            raise InputError(f"{self.path} is not a run folder: it has no {self.versions_file.name}")
        found = read_yaml(self.versions_file).get("format")
        if found != FORMAT_VERSION:
            raise InputError(f"{self.path} has run format {found}, and this gridzoo reads format {FORMAT_VERSION}")
        return validated(RunConfig, read_yaml(self.config_file), str(self.config_file))

    def model_files(self, count: int) -> list[Path]:
        """One model, or one for each agent."""
        return [self.path / ("model.zip" if count == 1 else f"model_{agent}.zip") for agent in range(count)]

    def save_models(self, models: Sequence[Any]) -> None:
        with ExitStack() as drafts:  # all are written before any takes its place
            for model, file in zip(models, self.model_files(len(models)), strict=True):
                model.save(drafts.enter_context(replacing(file)))

    def save_curve(self, points: Sequence[Mapping[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(points[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(points)
        write_whole(self.curve_file, text.getvalue())

    def finish(self, scores: Mapping[str, Any]) -> None:
        write_whole(self.scores_file, json.dumps(scores, indent=2))
        self._tidy()

    def _tidy(self) -> None:
        for leftover in (self.checkpoint_file, *self.path.glob(".draft-*")):
            leftover.unlink(missing_ok=True)

    def trials(self) -> dict[str, Any]:
        """Its scores under other options, by the sweep's key for them."""
        return read_json(self.trials_file)

    def save_trial(self, key: str, scores: Mapping[str, Any]) -> None:
        write_whole(self.trials_file, json.dumps(self.trials() | {key: scores}, indent=2))

    def packed(self) -> dict[str, bytes]:
        """Every file but the config, whose paths hold on one machine only."""
        files = (file for file in self.path.rglob("[!.]*") if file.is_file() and file != self.config_file)
        return {file.relative_to(self.path).as_posix(): file.read_bytes() for file in files}

    def unpack(self, files: Mapping[str, bytes]) -> None:
        """What marks progress is written after what it vouches for."""
        shutil.rmtree(self.tensorboard_folder, ignore_errors=True)
        for name in sorted(files, key=lambda name: name in (self.checkpoint_file.name, self.scores_file.name)):
            if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
                raise InputError(f"{name} lies outside the run folder")
            with replacing(self.path / name) as draft:
                draft.write_bytes(files[name])
        if self.scores_file.exists():
            self._tidy()

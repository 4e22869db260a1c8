"""What a training run leaves on disk. `docs/training.md` describes each file. Any other file there is the user's."""

import csv
import io
import json
import os
import platform
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from gridzoo.core.errors import DataWarning, InputError, unknown_name, validated
from gridzoo.core.paths import LOCK_FILE, read_json, replacing, user_path, write_whole
from gridzoo.core.yaml_files import read_yaml
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.inputs import Input, agent_models, digest_at, digests_of, files_at
from gridzoo.registry import GAMES, TASKS, short_name, task_class
from gridzoo.tasks.options import by_entry, with_entries

FORMAT_VERSION = 1
_PACKAGES = ("gridzoo", "gymnasium", "numba", "numpy", "scipy", "torch", "stable-baselines3", "sb3-contrib")


@contextmanager
def numbered_folder(parent: Path, name: str) -> Iterator[Path]:
    """The first of `name`-1, `name`-2, ... that no one else has made. It goes again if it is left empty."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = parent / f"{name}-{number}"
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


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
        self.events_file = self.path / "tensorboard" / "events.out.tfevents.gridzoo"

    @classmethod
    def find(cls, policy: str | os.PathLike[str], baselines: Sequence[str]) -> "RunFolder":
        """The folder that a policy names, if it is none of the `baselines`."""
        run = cls(Path(policy))
        if run.path.exists():
            return run
        if isinstance(policy, str) and len(run.path.parts) == 1:
            raise unknown_name("policy", policy, baselines)
        raise InputError(f"{policy}: no such run folder")

    def config(self) -> RunConfig:
        if not self.versions_file.exists():
            raise InputError(f"{self.path} is not a run folder: it has no {self.versions_file.name}")
        found = read_yaml(self.versions_file).get("format")
        if found != FORMAT_VERSION:
            raise InputError(f"{self.path} has run format {found}, and this gridzoo reads format {FORMAT_VERSION}")
        config = validated(RunConfig, read_yaml(self.config_file), str(self.config_file))
        defaults = task_class(config.env).earlier_defaults if config.env in TASKS | GAMES else {}
        return config.with_options({**defaults.get(self.revision(), {}), **config.options})

    def scores(self) -> dict[str, Any]:
        """Empty until the run has finished."""
        return read_json(self.scores_file)

    def trials(self) -> dict[str, Any]:
        """Its scores under other options, by the sweep's key for them."""
        return read_json(self.trials_file)

    def revision(self) -> int:
        """Of the task that it was trained on."""
        return read_json(self.versions_file).get("revision", 1)

    def digests(self) -> dict[str, str]:
        """By option, what its input files held when it started."""
        return read_json(self.versions_file).get("inputs", {})

    def copies(self) -> dict[str, Path]:
        """By option, its own copy of each input that it has kept."""
        return {key: self.path / copy for key, copy in read_json(self.versions_file).get("copies", {}).items()}

    def on_own_copies(self, config: RunConfig) -> RunConfig:
        """`config`, reading this run's copies in place of its input files."""
        return config.with_options(
            with_entries(config.options, {key: str(copy) for key, copy in self.copies().items()})
        )

    def trained_input(self, option: str) -> str:
        """A path that holds what this input held in training: the run's copy, or else the original."""
        original = by_entry(self.config().options)[option]
        digest = self.digests()[option]
        present = digest_at(Path(original))
        if digest_at(self.copies().get(option)) == digest:
            if present not in (None, digest):
                message = f"{original} has changed since {self.path} was trained, so the run's own copy is played"
                warnings.warn(f"{message}: set {option} to play the new one", DataWarning, stacklevel=2)
            return str(self.copies()[option])
        if present != digest:
            fault = "has changed" if present else "is gone"
            raise InputError(f"{original} {fault} since {self.path} was trained: set {option} to say what to play")
        return original

    def trained_inputs(self, names: Collection[str]) -> dict[str, Any]:
        """Those of the options with these `names` that hold inputs, each with its `trained_input`."""
        options = {name: value for name, value in self.config().options.items() if name in names}
        keys = self.digests().keys() & by_entry(options).keys()
        changed = with_entries(options, {key: self.trained_input(key) for key in keys})
        return {name: changed[name] for name in {key.partition(".")[0] for key in keys}}

    def inputs_to_repeat(self, source: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        """If `source` is this run's config: the files that it was trained on, less those that `settings` replace."""
        if user_path(source) != self.config_file or not self.versions_file.exists():
            return {}
        replaced = {key.rpartition(".")[2] for key in settings}
        return self.trained_inputs(self.config().options.keys() - replaced)

    def warn_of_another_revision(self) -> None:
        env_id = self.config().env
        present = task_class(env_id).revision
        if self.revision() != present:
            message = f"{self.path} was trained on revision {self.revision()} of {short_name(env_id)}"
            warnings.warn(f"{message}, and now plays revision {present}", DataWarning, stacklevel=2)

    def model_files(self, count: int) -> list[Path]:
        """One model, or one for each agent."""
        return [self.path / ("model.zip" if count == 1 else f"model_{agent}.zip") for agent in range(count)]

    def saved_models(self, config: RunConfig) -> list[Path]:
        """The files here under the names that a run of `config` gives its models."""
        if config.policies == "separate":
            return agent_models(self.path)
        return list(self.path.glob("model.zip"))

    def is_unfinished(self) -> bool:
        return self.versions_file.exists() and not self.scores()

    def differs_from(self, config: RunConfig, inputs: Mapping[str, Input]) -> str:
        """Why it cannot go on as a run of this config and these inputs, or "". A file counts by what it holds."""
        own = self.config().on_device(config.device)
        own, config = (each.with_options(with_entries(each.options, dict.fromkeys(inputs))) for each in (own, config))
        if own != config:
            return "it has other settings"
        if not self.checkpoint_file.exists():
            return ""
        if self.revision() != task_class(config.env).revision:
            return f"it began on revision {self.revision()} of {short_name(config.env)}"
        if self.digests() != digests_of(inputs):
            return f"its input files have changed, and `gridzoo train {self.config_file}` uses its own copies"
        return ""

    def check_is_free(self, overwrite: bool) -> None:
        """Refuse to touch anything but an empty folder or, if asked, an earlier run."""
        if not self.path.exists() or (
            self.path.is_dir() and {file.name for file in self.path.iterdir()} <= {LOCK_FILE}
        ):
            return
        if not (self.versions_file.exists() and self.config_file.exists()):
            raise InputError(f"{self.path} exists and is not a run folder: choose another --out")
        if not overwrite:
            raise InputError(f"{self.path} already holds a run: choose another --out, or pass --overwrite")

    def describe(self, config: RunConfig) -> None:
        write_whole(self.config_file, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))
        if not self.versions_file.exists():
            record = {"format": FORMAT_VERSION, "revision": task_class(config.env).revision}
            write_whole(self.versions_file, json.dumps(record))

    def start(self, config: RunConfig, inputs: Mapping[str, Input]) -> None:
        """In place of any earlier run."""
        earlier = self._own_results()
        needed = [self._inputs_folder(key) / name for key, each in inputs.items() for name in each.files]
        for file in needed + self._files_named_as_models(config):
            if file.exists() and file not in earlier:
                raise InputError(f"{file} is not the earlier run's, and would be replaced: move it")
        for file in earlier:
            file.unlink(missing_ok=True)
        self.describe(config)
        self.keep_inputs(config, inputs)

    def keep_inputs(self, config: RunConfig, inputs: Mapping[str, Input]) -> None:
        """Copy them in, and record what else the results depend on."""
        copies = {key: each.copy_to(self._inputs_folder(key)) for key, each in inputs.items()}
        record = {
            "format": FORMAT_VERSION,
            "revision": task_class(config.env).revision,
            "inputs": digests_of(inputs),
            "copies": {key: copy.relative_to(self.path).as_posix() for key, copy in copies.items()},
            "python": platform.python_version(),
        }
        write_whole(self.versions_file, json.dumps(record | {name: version(name) for name in _PACKAGES}, indent=2))

    def _files_named_as_models(self, config: RunConfig) -> list[Path]:
        """A game has fewer than a thousand agents, so a higher number is no model's."""
        pattern = r"model_(0|[1-9]\d?\d?)" if config.policies == "separate" else "model"
        return [file for file in self.path.glob("model*.zip") if re.fullmatch(pattern, file.stem)]

    def _inputs_folder(self, option: str) -> Path:
        return self.path / "inputs" / option

    def _own_results(self) -> list[Path]:
        """The scores come first, so that a run that is half removed does not count as finished."""
        files = [self.scores_file, self.trials_file, self.curve_file, self.checkpoint_file, self.events_file]
        if self.versions_file.exists():
            files += self.saved_models(self.config())
        copied = [file for copy in self.copies().values() for file in files_at(copy)]
        return files + [file for file in copied if file.resolve().is_relative_to(self.path.resolve())]

    def save_models(self, models: Sequence[Any]) -> None:
        with ExitStack() as drafts:  # all are written before any takes its place
            for model, file in zip(models, self.model_files(len(models)), strict=True):
                content = io.BytesIO()  # torch reports a full disk as a RuntimeError
                model.save(content)
                drafts.enter_context(replacing(file)).write_bytes(content.getvalue())

    def save_curve(self, points: Sequence[Mapping[str, Any]]) -> None:
        text = io.StringIO()
        columns = dict.fromkeys(key for point in points for key in point)  # a resumed run may have gained some
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(points)
        write_whole(self.curve_file, text.getvalue())

    def save_trial(self, key: str, scores: Mapping[str, Any]) -> None:
        write_whole(self.trials_file, json.dumps(self.trials() | {key: scores}, indent=2))

    def finish(self, scores: Mapping[str, Any]) -> None:
        write_whole(self.scores_file, json.dumps(scores, indent=2))
        self._tidy()

    def _tidy(self) -> None:
        for leftover in (self.checkpoint_file, *self.path.glob(".draft-*")):
            leftover.unlink(missing_ok=True)

    def packed(self) -> dict[str, bytes]:
        files = (file for file in self.path.rglob("[!.]*") if file.is_file())
        return {file.relative_to(self.path).as_posix(): file.read_bytes() for file in files}

    def unpack(self, files: Mapping[str, bytes]) -> None:
        """What marks progress is written after what it vouches for."""
        for name in sorted(files, key=lambda name: name in (self.checkpoint_file.name, self.scores_file.name)):
            if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
                raise InputError(f"{name} lies outside the run folder")
            write_whole(self.path / name, files[name])
        if self.scores_file.exists():
            self._tidy()

"""The files that options name, such as a case or a run of rivals. Each is read once, and counts by what it holds."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.core.paths import write_whole
from gridzoo.registry import task_class
from gridzoo.tasks.options import with_entries

MAX_INPUT_MB = 1000


@dataclass(frozen=True)
class Input:
    """What a file held, or the files that are read of a folder, by name."""

    files: Mapping[str, bytes] = field(repr=False)
    is_folder: bool

    @classmethod
    def read(cls, path: Path) -> "Input":
        files = files_at(path)
        if sum(file.stat().st_size for file in files) > MAX_INPUT_MB * 10**6:
            raise InputError(f"{path}: it is larger than the limit of {MAX_INPUT_MB:,} MB")
        return cls({file.name: file.read_bytes() for file in files}, path.is_dir())

    @cached_property
    def digest(self) -> str:
        each = "".join(hashlib.sha256(content).hexdigest() for content in self.files.values())
        series = "".join(
            name for name in self.files if self.is_folder and "-" in name
        )  # PyPSA's: only a name says of what
        return hashlib.sha256((each + series).encode()).hexdigest()

    def copy_to(self, folder: Path) -> Path:
        """Returns what an option must name to read the copy."""
        for name, content in self.files.items():
            write_whole(folder / name, content)
        return folder if self.is_folder else folder / next(iter(self.files))


def agent_models(run: Path) -> list[Path]:
    """Of a run whose agents each have their own: model_0.zip, model_1.zip and so on, up to the first gap."""
    return list(takewhile(Path.exists, (run / f"model_{agent}.zip" for agent in count())))


def files_at(path: Path) -> list[Path]:
    """The file itself, a PyPSA folder's tables or a run folder's models. Empty if it is none of those."""
    if (path / "versions.json").exists():
        models = [*path.glob("model.zip"), *agent_models(path)]
        return [path / "config.yaml", path / "versions.json", *sorted(models)]
    if (path / "buses.csv").exists():
        return sorted(path.glob("*.csv"))
    return [path] if path.is_file() else []


def digest_at(path: Path | None) -> str | None:
    return Input.read(path).digest if path and files_at(path) else None


def input_paths(env_id: str, options: Mapping[str, Any]) -> dict[str, Path]:
    """The options that name something on disk."""
    return {key: path for key, path in task_class(env_id).options_schema.paths_in(options).items() if files_at(path)}


def read_inputs(env_id: str, options: Mapping[str, Any]) -> dict[str, Input]:
    return {key: Input.read(path) for key, path in input_paths(env_id, options).items()}


def digests_of(inputs: Mapping[str, Input]) -> dict[str, str]:
    return {key: each.digest for key, each in inputs.items()}


def with_absolute_paths(env_id: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return with_entries(options, {key: str(path.resolve()) for key, path in input_paths(env_id, options).items()})

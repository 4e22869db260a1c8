"""The options that every task takes, and which of them name files."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gridzoo.core.errors import Schema
from gridzoo.core.paths import user_path
from gridzoo.data.splits import Split
from gridzoo.solvers.lp import Solver

Difficulty = Literal["easy", "medium", "hard"]
ObservationKind = Literal["features", "raw", "graph"]


@dataclass(frozen=True)
class NamesFile:
    """Marks an option whose text is a path, `unless` it is one of these bundled names."""

    unless: Collection[str] = ()


class Options(Schema):
    """What every task takes."""

    difficulty: Difficulty = "medium"
    split: Split = "train"
    solver: Solver = "auto"
    observation: ObservationKind = "features"
    penalty: bool = True  # whether violations lower the reward. They are in `info["cost"]` either way

    def given(self) -> dict[str, Any]:
        """Those that were set."""
        return {key: getattr(self, key) for key in sorted(self.model_fields_set)}

    @classmethod
    def paths_in(cls, options: Mapping[str, Any]) -> dict[str, Path]:
        """The options that name a file or a folder: those declared as `NamesFile`, and any with a file's suffix."""
        paths = {}
        for key, value in by_entry(options).items():
            if isinstance(value, str | os.PathLike) and (field := cls.model_fields.get(key.partition(".")[0])):
                declared = [each for each in field.metadata if isinstance(each, NamesFile)]
                if value not in declared[0].unless if declared else Path(value).suffix:
                    paths[key] = user_path(value)
        return paths

    @classmethod
    def has_slow_score(cls, options: dict[str, Any]) -> bool:
        """Whether, under these options, a score takes a search or a long solve, and comes only with `score=True`."""
        return "score" in cls.model_fields

    @classmethod
    def with_score(cls, options: dict[str, Any], is_scored: bool = True) -> dict[str, Any]:
        return options | {"score": is_scored} if cls.has_slow_score(options) else options

    @classmethod
    def for_training(cls, options: dict[str, Any]) -> dict[str, Any]:
        """The user's options, with any change that keeps a run's three splits apart."""
        return options


def by_entry(options: Mapping[str, Any]) -> dict[str, Any]:
    """With a key for each of a list of cases: "case.0", "case.1" and so on."""
    cases = options.get("case")
    listed = enumerate(cases) if isinstance(cases, list | tuple) else ()
    return {**options, **{f"case.{place}": case for place, case in listed}}


def with_entries(options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`options` with `changes`, whose keys may be those of `by_entry`."""
    whole = {**options, **{key: value for key, value in changes.items() if "." not in key}}
    if isinstance(whole.get("case"), list | tuple):
        whole["case"] = [changes.get(f"case.{place}", case) for place, case in enumerate(whole["case"])]
    return whole

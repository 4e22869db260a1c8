"""A run's settings: the tuned file for its environment, then the user's file, then single settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import yaml
from pydantic import Field, PositiveInt

from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.registry import full_id, short_name, task_class
from gridzoo.tasks.base import Difficulty

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the tuned files inside the package, and a checkout beside it.
TUNED_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
MAX_CONFIG_BYTES = 1_000_000

Algo = Literal["ppo", "lstm"]


class Hyperparameters(Schema):
    """Stable-Baselines3's own, under its names, but for the two `final_` values."""

    n_steps: int = Field(default=16, ge=2)
    batch_size: int = Field(default=1024, ge=2)
    n_epochs: int = Field(default=3, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    final_learning_rate: float | None = Field(default=None, ge=0)  # reached in a straight line
    gamma: float = Field(default=0.99, ge=0, le=1)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    clip_range: float = Field(default=0.2, gt=0)
    ent_coef: float = 0.0
    vf_coef: float = Field(default=0.5, ge=0)
    max_grad_norm: float = Field(default=0.5, gt=0)
    net_arch: list[PositiveInt] = Field(default=[64, 64])
    value_net_arch: list[PositiveInt] | None = None  # the critic's layers, if they differ
    activation: Literal["tanh", "relu", "silu"] = "tanh"
    log_std_init: float = -0.7
    final_log_std: float | None = None  # a ceiling on the learned value, which falls in a straight line to this
    lstm_hidden_size: int = Field(default=64, ge=1)


class RunConfig(Schema):
    env: str
    options: dict[str, Any] = Field(default={})
    algo: Algo = "ppo"
    seed: int = Field(default=0, ge=0, lt=2**32)
    steps: int = Field(default=1_000_000, ge=1)
    n_envs: int = Field(default=512, ge=1)
    threads: int = Field(default=1, ge=1)  # of torch
    validations: int = Field(default=20, ge=1)
    val_episodes: int = Field(default=2000, ge=1)
    test_episodes: int = Field(default=1000, ge=1)
    hyperparameters: Hyperparameters = Hyperparameters()


def resolve_config(source: str | Path | Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> RunConfig:
    """The whole config for an environment's name, a YAML file or its contents, with `settings` on top.

    A setting's key names a field of the config, an option of the environment, or a hyperparameter.
    """
    is_file = isinstance(source, str | Path) and Path(source).suffix.lower() in (".yaml", ".yml")
    subject = str(source) if is_file else "config"
    given = dict(source) if isinstance(source, Mapping) else read_yaml(Path(source)) if is_file else {"env": source}
    if "env" not in given:
        raise InputError(f"{subject}: env is missing")
    env_id = full_id(str(given["env"]))
    tuned_file = TUNED_FOLDER / f"{short_name(env_id)}.yaml"
    layers = [read_yaml(tuned_file) if tuned_file.exists() else {}, given, _nested(env_id, settings or {})]
    known_conditions = [*get_args(Algo), *get_args(Difficulty), *task_class(env_id).options_schema.model_fields]

    def merge(conditions: list[str]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for layer in layers:
            variants: Any = layer.get("when", {})
            if not (isinstance(variants, dict) and all(isinstance(part, dict) for part in variants.values())):
                raise InputError(f"{subject}: when must map conditions to settings")
            for word in {word for name in variants for word in str(name).split()} - set(known_conditions):
                raise unknown_name(f"condition in {subject}", word, known_conditions)
            applied = [part for name, part in variants.items() if set(str(name).split()) <= set(conditions)]
            for part in [layer, *applied]:
                merged = _merged(merged, part)
        merged.pop("when", None)
        return merged | {"env": env_id}

    plain = validated(RunConfig, merge([]), subject)
    options = validated(task_class(env_id).options_schema, plain.options, f"{subject}: options")
    if "split" in plain.options:
        raise InputError("split cannot be set: a run trains on train, is selected on val and is scored on test")
    chosen = [name for name, value in plain.options.items() if value not in (None, False)]
    return validated(RunConfig, merge([plain.algo, options.difficulty, *chosen]), subject)


def _nested(env_id: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    sections = {
        "": [name for name in RunConfig.model_fields if name != "env"],
        "options": list(task_class(env_id).options_schema.model_fields),
        "hyperparameters": list(Hyperparameters.model_fields),
    }
    section_of = {name: section for section, names in sections.items() for name in names}
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        prefix, _, name = key.rpartition(".")
        if name not in section_of or prefix not in ("", section_of[name]):
            raise unknown_name("setting", key, section_of)
        nested = _merged(nested, {section_of[name]: {name: value}} if section_of[name] else {name: value})
    return nested


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, which reach into its sections."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(merged.get(key), dict) and isinstance(value, dict | None):
            value = merged[key] | (value or {})
        merged[key] = value
    return merged


class _Loader(yaml.SafeLoader):
    """Builds plain data only, reads 3e-4 as a number, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def parse_yaml(text: str | bytes, subject: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{subject}{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{subject}: not readable as YAML: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: a config may hold at most {MAX_CONFIG_BYTES:,} bytes")
        content = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: a config must be a mapping of keys to values")
    return content

"""A run's settings: the tuned file for its environment, then the user's file, then single settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, ValidationInfo, field_validator

from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.core.threads import MAX_THREADS
from gridzoo.core.yaml_files import read_yaml
from gridzoo.experiments.runs.device import Device
from gridzoo.registry import ALGORITHMS, GAMES, full_id, learner_class, short_name, task_class
from gridzoo.tasks.options import Difficulty, ObservationKind

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the tuned files inside the package, and a checkout beside it.
TUNED_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class RunConfig(Schema):
    env: str
    options: dict[str, Any] = Field(default={})
    algo: str = "ppo"
    policies: Literal["shared", "separate"] = "shared"  # among the agents of a game
    seed: int = Field(default=0, ge=0, lt=2**32)
    steps: int = Field(default=1_000_000, ge=1)
    n_envs: int = Field(default=512, ge=1)
    threads: int = Field(default=1, ge=1, le=MAX_THREADS)  # of torch and of the environment
    device: Device = "auto"  # no part of what a run is: it may go on, or be reused, on another
    validations: int = Field(default=20, ge=1)
    val_episodes: int = Field(default=2000, ge=1)
    test_episodes: int | None = Field(default=None, ge=1)  # by default, the task's own number
    hyperparameters: Any = Field(default={}, validate_default=True)  # as its algorithm's `hyperparameters_schema`

    @field_validator("algo")
    @classmethod
    def _is_registered(cls, algo: str) -> str:
        learner_class(algo)
        return algo

    @field_validator("hyperparameters")
    @classmethod
    def _suit_the_algorithm(cls, given: Any, info: ValidationInfo) -> Any:
        if "algo" not in info.data:  # which is refused already
            return given
        return validated(learner_class(info.data["algo"]).hyperparameters_schema, given, "")

    @property
    def label(self) -> str:
        """The algorithm, with anything that its hyperparameters' `method` says of how it was helped."""
        return f"{self.algo} {getattr(self.hyperparameters, 'method', str)()}".strip()

    def with_options(self, options: dict[str, Any]) -> "RunConfig":
        return self.model_copy(update={"options": options})

    def on_device(self, device: Device) -> "RunConfig":
        return self.model_copy(update={"device": device})


def resolve_config(
    source: str | Path | Mapping[str, Any],
    settings: Mapping[str, Any] | None = None,
    over: Mapping[str, Any] | None = None,
) -> RunConfig:
    """The whole config for an environment's name, a YAML file or its contents, with `settings` on top.

    `over` is one more config, laid between the two.

    A setting's key names a field of the config, an option of the environment, or a hyperparameter.
    """
    is_file = isinstance(source, str | Path) and Path(source).suffix.lower() in (".yaml", ".yml")
    subject = str(source) if is_file else "config"
    given = dict(source) if isinstance(source, Mapping) else read_yaml(Path(source)) if is_file else {"env": source}
    if not given.get("env"):
        raise InputError(f"{subject}: env is missing")
    env_id = full_id(str(given["env"]))
    own_layers = [given, dict(over or {}), _nested(env_id, settings or {})]
    tuned = _tuned(env_id, next((layer["algo"] for layer in reversed(own_layers) if "algo" in layer), None), subject)
    layers = [tuned, *own_layers]
    schema = task_class(env_id).options_schema
    blocks = [_conditional_blocks(layer.pop("when", None), env_id, tuned["algo"], subject) for layer in layers]

    def merge(conditions: set[str]) -> RunConfig:
        whole: dict[str, Any] = {}
        for layer, conditional in zip(layers, blocks, strict=True):
            for part in [layer, *(block for words, block in conditional if words <= conditions)]:
                whole = _merged(whole, part)
        return validated(RunConfig, whole | {"env": env_id}, subject)

    plain = merge(set())
    options = validated(schema, plain.options, f"{subject}: options")
    if "split" in plain.options:
        raise InputError("split cannot be set: a run trains on train, is selected on val and is scored on test")
    if plain.policies == "separate" and env_id not in GAMES:
        raise InputError(f"policies=separate is for a game, and {short_name(env_id)} has one agent")
    set_options = (name for name, value in plain.options.items() if value)
    conditions = {plain.algo, plain.policies, options.difficulty, options.observation, *set_options}
    set_hyperparameters = (name for name, value in merge(conditions).hyperparameters if value)
    config = merge(conditions.union(set_hyperparameters))
    return config.with_options(schema.for_training(config.options))


def _tuned(env_id: str, algo: Any, subject: str) -> dict[str, Any]:
    """The environment's tuned file. If that was tuned for an unrelated `Learner`, only what does not depend on one."""
    file = TUNED_FOLDER / f"{short_name(env_id)}.yaml"
    tuned = {"algo": "ppo"} | (read_yaml(file) if file.exists() else {})
    algo = validated(RunConfig, {"env": env_id, "algo": tuned["algo"] if algo is None else algo}, subject).algo
    learner = learner_class(algo)
    if not issubclass(learner, learner_class(tuned["algo"])):
        tuned = {key: tuned[key] for key in tuned.keys() & {"options", "val_episodes", "test_episodes"}}
    return dict(learner.defaults) | tuned | {"algo": algo}


def _conditional_blocks(when: Any, env_id: str, algo: str, subject: str) -> list[tuple[set[str], dict[str, Any]]]:
    """Each block of settings, and the words that must all hold for it. All are checked, whether they hold or not."""
    if when is None:
        return []
    if not (isinstance(when, dict) and all(isinstance(block, dict) for block in when.values())):
        raise InputError(f"{subject}: when must map conditions to settings")
    known = [
        *ALGORITHMS,
        "shared",
        "separate",
        *get_args(Difficulty),
        *get_args(ObservationKind),
        *task_class(env_id).options_schema.model_fields,
        *hyperparameter_names(),
    ]
    for condition, block in when.items():
        for word in set(str(condition).split()) - set(known):
            raise unknown_name(f"condition in {subject}", word, known)
        for key in block.keys() & {"env", "algo", "policies", "options"}:
            raise InputError(f"{subject}: when: {condition}: {key} decides the conditions, so it cannot depend on them")
        named = next((word for word in str(condition).split() if word in ALGORITHMS), algo)
        validated(RunConfig, block | {"env": env_id, "algo": named}, f"{subject}: when: {condition}")
    return [(set(str(condition).split()), block) for condition, block in when.items()]


def hyperparameter_names() -> list[str]:
    """Of any algorithm."""
    return [name for algo in ALGORITHMS for name in learner_class(algo).hyperparameters_schema.model_fields]


def _nested(env_id: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    sections = {
        "": [name for name in RunConfig.model_fields if name != "env"],
        "options": list(task_class(env_id).options_schema.model_fields),
        "hyperparameters": hyperparameter_names(),
    }
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        prefix, _, name = key.rpartition(".")
        # In this order, so that no algorithm's own name takes over a setting of every run.
        homes = [section for section, names in sections.items() if name in names and prefix in ("", section)]
        if not homes:
            raise unknown_name("setting", key, [name for names in sections.values() for name in names])
        nested = _merged(nested, {homes[0]: {name: value}} if homes[0] else {name: value})
    return nested


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, which reach into its sections."""
    whole = dict(base)
    for key, value in changes.items():
        if isinstance(whole.get(key), dict) and isinstance(value, dict | None):
            value = whole[key] | (value or {})
        whole[key] = value
    return whole

"""What a server offers, and what a client may ask of it. A client names no file: only the server's owner does."""

import threading
from typing import Any

from pydantic import Field

from gridzoo.core.errors import InputError, Schema, unknown_name
from gridzoo.data.splits import Split
from gridzoo.llm.sampler import EpisodeSampler
from gridzoo.llm.session import Session
from gridzoo.llm.sessions.starting import session_class, start_session, text_sampler
from gridzoo.registry import TASKS, full_id, short_name, task_class
from gridzoo.tasks.base import Difficulty


class Reset(Schema):
    task_id: str = Field(max_length=200)
    seed: int | None = Field(default=None, ge=0, lt=2**63)  # by default a secret one
    difficulty: Difficulty | None = None
    split: Split | None = None


class UnknownTask(InputError):
    pass


class Catalogue:
    def __init__(self, options: dict[str, Any]) -> None:
        """Each task takes those of `options` that it has."""
        known = {
            env_id: task_class(env_id).options_schema.model_fields.keys()
            for env_id in TASKS
            if session_class(task_class(env_id))
        }
        all_known = set().union(*known.values())
        if unknown := options.keys() - all_known:
            raise unknown_name("option", min(unknown), sorted(all_known))
        self._options = {
            env_id: {"split": "test"} | {key: options[key] for key in options.keys() & keys}
            for env_id, keys in known.items()
        }
        self._samplers: dict[tuple[Any, ...], EpisodeSampler] = {}
        self._lock = threading.Lock()
        self._named = {name: env_id for env_id in known for name in self._sampler(env_id).task.instance_names()}

    def listing(self) -> list[dict[str, Any]]:
        about = {env_id: (task_class(env_id).__doc__ or "").split("\n")[0] for env_id in self._options}
        ids = {short_name(env_id): env_id for env_id in self._options} | self._named
        return [{"task_id": name, "env": env_id, "description": about[env_id]} for name, env_id in ids.items()]

    def start(self, reset: Reset) -> Session:
        try:
            env_id = self._named.get(reset.task_id) or full_id(reset.task_id)
        except InputError:
            env_id = ""
        if env_id not in self._options:
            raise UnknownTask(str(unknown_name("task_id", reset.task_id, [each["task_id"] for each in self.listing()])))
        sampler = self._sampler(env_id, **reset.model_dump(include={"difficulty", "split"}, exclude_none=True))
        instance = self._sampler(env_id).task.instance_named(reset.task_id) if reset.task_id in self._named else None
        return start_session(sampler, reset.seed, instance)

    def _sampler(self, env_id: str, **asked: Any) -> EpisodeSampler:
        with self._lock:
            key = env_id, *asked.items()
            if key not in self._samplers:
                self._samplers[key] = text_sampler(env_id, self._options[env_id] | asked)
            return self._samplers[key]

"""What a server offers, and what a client may ask of it. A client names no file: only the server's owner does."""

import threading
from typing import Any

from pydantic import Field

from gridzoo.core.errors import InputError, Schema, unknown_name
from gridzoo.data.profiles.profile import Split
from gridzoo.llm.sampler import Dealer
from gridzoo.llm.session import Session
from gridzoo.llm.sessions.starting import deal_session, session_class, text_dealer
from gridzoo.registry import TASKS, full_id, short_name, task_class
from gridzoo.tasks.base import Difficulty


class Reset(Schema):
    task_id: str = Field(max_length=200)
    seed: int | None = Field(default=None, ge=0, lt=2**63)  # by default a secret one
    difficulty: Difficulty | None = None
    split: Split | None = None


class UnknownTask(InputError):
    pass


def _has_text(env_id: str) -> bool:
    return session_class(task_class(env_id)) is not None


class Catalogue:
    def __init__(self, options: dict[str, Any]) -> None:
        """Each task takes those of `options` that it has."""
        known = {env_id: task_class(env_id).options_schema.model_fields.keys() for env_id in TASKS if _has_text(env_id)}
        for key in options.keys() - set().union(*known.values()):
            raise unknown_name("option", key, sorted(set().union(*known.values())))
        self._options = {
            env_id: {"split": "test"} | {key: options[key] for key in options.keys() & keys}
            for env_id, keys in known.items()
        }
        self._dealers: dict[tuple[Any, ...], Dealer] = {}
        self._lock = threading.Lock()
        self._named = {name: env_id for env_id in known for name in self._dealer(env_id).task.instance_names()}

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
        dealer = self._dealer(env_id, **reset.model_dump(include={"difficulty", "split"}, exclude_none=True))
        is_named = reset.task_id in self._named
        return deal_session(
            dealer, reset.seed, self._dealer(env_id).task.instance_named(reset.task_id) if is_named else None
        )

    def _dealer(self, env_id: str, **asked: Any) -> Dealer:
        with self._lock:
            key = env_id, *asked.items()
            if key not in self._dealers:
                self._dealers[key] = text_dealer(env_id, self._options[env_id] | asked)
            return self._dealers[key]

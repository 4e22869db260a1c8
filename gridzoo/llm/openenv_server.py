"""Every task as an OpenEnv environment. An episode lives on one websocket."""

import secrets
from functools import partial
from typing import Any

from pydantic import ConfigDict

from gridzoo import __version__
from gridzoo.core.errors import InputError, needs_extra, validated
from gridzoo.llm.catalogue import Catalogue, Reset
from gridzoo.llm.session import Session

with needs_extra("openenv"):
    from fastapi.responses import JSONResponse
    from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
    from openenv.core.env_server.types import ConcurrencyConfig, EnvironmentMetadata


class GridAction(Action):
    """A `reply` in words, or else the fields of an action."""

    model_config = ConfigDict(extra="allow")
    reply: str | None = None


class GridObservation(Observation):
    """`reward` is 0 until the end, and then the score."""

    text: str
    snapshot: dict[str, Any]
    info: dict[str, Any]


class GridEnvironment(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self._catalogue, self._episode_id = catalogue, ""
        self._session: Session | None = None

    def reset(self, seed: int | None = None, episode_id: str | None = None, **given: Any) -> GridObservation:
        self._session = self._catalogue.start(validated(Reset, {"task_id": "task_easy", "seed": seed} | given, "reset"))
        self._episode_id = episode_id or secrets.token_hex(8)
        tools = [tool.definition() for tool in self._session.tools]
        return GridObservation(
            text=self._session.prompt, snapshot=self._session.snapshot(), info={"tools": tools}, reward=0.0
        )

    def step(self, action: GridAction, timeout_s: float | None = None, **_: Any) -> GridObservation:
        session = self._session
        if session is None:
            raise InputError("no episode is running: reset first, on the same /ws connection")
        turn = session.act(action.model_extra) if action.reply is None else session.send(action.reply)
        verdict = session.grade() if turn.done else None
        info = (
            turn.info
            | {"step_reward": turn.reward.score}
            | ({"breakdown": verdict.parts, "reason": verdict.reason} if verdict else {})
        )
        return GridObservation(
            text=turn.text,
            snapshot=session.snapshot(),
            info=info,
            done=turn.done,
            reward=verdict.score if verdict else 0.0,
        )

    @property
    def state(self) -> State:
        if self._session is None:
            return State()
        return State(episode_id=self._episode_id, step_count=self._session.turns, **self._session.snapshot())

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name="gridzoo", description="Graded power-grid tasks.", version=__version__)


def make_app(options: dict[str, Any] | None = None, max_episodes: int = 1000, idle_seconds: float = 1800) -> Any:
    limits = ConcurrencyConfig(max_concurrent_envs=max_episodes, session_timeout=idle_seconds)
    factory = partial(GridEnvironment, Catalogue(options or {}))
    app = create_fastapi_app(factory, GridAction, GridObservation, concurrency_config=limits, env_name="gridzoo")
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": ascii(str(error))[1:-1]}, 422))
    return app


def __getattr__(name: str) -> Any:
    """The `app` of the manifest, made only if it is asked for."""
    if name != "app":
        raise AttributeError(name)
    return make_app()

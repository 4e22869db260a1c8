"""Every task as an OpenEnv environment. An episode lives on one websocket."""

import asyncio
import os
import secrets
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from pydantic import ConfigDict

from gridzoo.core.errors import InputError, needs_extra, validated
from gridzoo.core.version import __version__
from gridzoo.llm.serving.catalogue import Catalogue, Reset
from gridzoo.llm.session import Session
from gridzoo.llm.sessions.starting import DEFAULT_TASK_ID

with needs_extra("openenv"):
    from fastapi.responses import JSONResponse
    from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
    from openenv.core.env_server.types import ConcurrencyConfig, EnvironmentMetadata

_LONGEST_WAIT_SECONDS = 40  # OpenEnv's client gives up on a step after 60, and the episode is lost
_NOT_READY = "Not played: the reference that scores this episode is still being planned. Send the action again."


class GridAction(Action):
    """A `reply` in words, or else the fields of an action."""

    model_config = ConfigDict(extra="allow")
    reply: str | None = None


class GridObservation(Observation):
    """`reward` is 0 until the end, and then the score."""

    text: str
    snapshot: dict[str, Any]
    info: dict[str, Any]


def _observation(session: Session, text: str, info: dict[str, Any]) -> GridObservation:
    if not session.done:
        return GridObservation(text=text, snapshot=session.snapshot(), info=info, reward=0.0)
    verdict = session.grade()
    info = info | {"breakdown": verdict.parts, "reason": verdict.reason}
    return GridObservation(text=text, snapshot=session.snapshot(), info=info, done=True, reward=verdict.score)


class GridEnvironment(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, catalogue: Catalogue, planners: Executor) -> None:
        super().__init__()
        self._catalogue = catalogue
        self._planners = planners
        self._episode_id = ""
        self._session: Session | None = None
        self._preparation: Future[None] | None = None  # of a slow grade

    def reset(self, seed: int | None = None, episode_id: str | None = None, **given: Any) -> GridObservation:
        session = self._catalogue.start(validated(Reset, {"task_id": DEFAULT_TASK_ID, "seed": seed} | given, "reset"))
        self.close()
        self._session = session
        self._episode_id = episode_id or secrets.token_hex(8)
        return _observation(session, session.prompt, {"tools": [tool.definition() for tool in session.tools]})

    def step(self, action: GridAction, timeout_s: float | None = None, **_: Any) -> GridObservation:
        session = self._session
        if session is None:
            raise InputError("no episode is running: reset first, on the same /ws connection. An idle one expires")
        if not self._wait_for_grade(session) and session.may_end_next_turn:
            return _observation(session, _NOT_READY, {"step_reward": 0.0, "played": False})
        turn = session.act(action.model_extra) if action.reply is None else session.send(action.reply)
        return _observation(session, turn.text, turn.info | {"step_reward": turn.reward.score})

    def _wait_for_grade(self, session: Session) -> bool:
        """Whether the last step would be quick. A slow grade begins at the first step, and each one waits a while."""
        if not session.has_slow_grade:
            return True
        self._preparation = self._preparation or self._planners.submit(session.prepare_grade)
        return bool(wait([self._preparation], _LONGEST_WAIT_SECONDS).done)

    def close(self) -> None:
        if self._preparation:
            self._preparation.cancel()
        self._preparation = None

    @property
    def state(self) -> State:
        if self._session is None:
            return State()
        return State(episode_id=self._episode_id, step_count=self._session.turns, **self._session.snapshot())

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name="gridzoo", description="Graded power-grid tasks.", version=__version__)


def _closing_idle_sockets(app: Any, idle_seconds: float) -> Any:
    """OpenEnv's own timeout only stops counting an episode, which then lives on for as long as its socket."""

    async def serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def receive_in_time() -> dict[str, Any]:
            try:
                return await asyncio.wait_for(receive(), idle_seconds)
            except TimeoutError:
                return {"type": "websocket.disconnect", "code": 1001}  # the app then ends the episode, and hangs up

        await app(scope, receive_in_time if scope["type"] == "websocket" else receive, send)

    return serve


def make_app(options: dict[str, Any] | None = None, max_episodes: int = 1000, idle_seconds: float = 1800) -> Any:
    limits = ConcurrencyConfig(max_concurrent_envs=max_episodes, session_timeout=idle_seconds)
    factory = partial(GridEnvironment, Catalogue(options or {}), ThreadPoolExecutor(os.cpu_count()))
    app = create_fastapi_app(factory, GridAction, GridObservation, concurrency_config=limits, env_name="gridzoo")
    app.add_middleware(_closing_idle_sockets, idle_seconds=idle_seconds)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": ascii(str(error))[1:-1]}, 422))
    return app


def __getattr__(name: str) -> Any:
    """The `app` of the manifest, made only if it is asked for."""
    if name != "app":
        raise AttributeError(name)
    return make_app()

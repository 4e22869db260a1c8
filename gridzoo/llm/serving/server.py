"""Every task over HTTP. `docs/serving.md` lists the routes."""

import asyncio
import json
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gridzoo.core.errors import InputError, Schema, needs_extra
from gridzoo.core.version import __version__
from gridzoo.llm.problem import Verdict
from gridzoo.llm.serving.catalogue import Catalogue, Reset, UnknownTask
from gridzoo.llm.session import Session, Turn

with needs_extra("serve"):
    import uvicorn
    from fastapi import FastAPI, HTTPException, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import JSONResponse
    from starlette.middleware.body_limit import RequestBodyLimitMiddleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

MAX_BODY_BYTES = 2_000_000
_MOST_KEPT_CHARACTERS = 20_000  # of an action in the history
_MOST_KEPT_BRACKETS = 500  # deeper nesting could not be written out again
_LOOPBACK = ["127.0.0.1", "localhost", "::1", "[::1]"]


class _Named(Schema):
    session_id: str


class _Step(_Named):
    action: Any


class _AsciiJson(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()  # a client's text may be no valid Unicode


@dataclass
class _Episode:
    task_id: str
    session: Session
    history: list[dict[str, Any]]
    used_at: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class _Episodes:
    def __init__(self, most: int, idle_seconds: float) -> None:
        self._most = most
        self._idle_seconds = idle_seconds
        self._by_id: dict[str, _Episode] = {}
        self._lock = threading.RLock()
        self._threads = ThreadPoolExecutor(most)  # made as needed, so that no episode waits for another's

    def count(self) -> int:
        with self._lock:
            self._by_id = {key: each for key, each in self._by_id.items() if not self._has_expired(each)}
            return len(self._by_id)

    def check_has_room(self) -> None:
        if len(self._by_id) >= self._most and self.count() >= self._most:
            raise HTTPException(429, f"the server holds its limit of {self._most} episodes: POST /close one, or wait")

    def add(self, episode: _Episode) -> str:
        session_id = secrets.token_urlsafe(16)
        with self._lock:
            self.check_has_room()
            self._by_id[session_id] = episode
        return session_id

    async def remove(self, session_id: str) -> None:
        async with self._find(session_id).lock:  # it keeps its place for as long as it has a thread
            with self._lock:
                self._by_id.pop(session_id, None)

    async def run(self, session_id: str, job: Callable[[_Episode], dict[str, Any]]) -> _AsciiJson:
        """An episode's requests take turns, and hold no thread while they wait: a grade may take a minute."""
        episode = self._find(session_id)
        async with episode.lock:
            try:
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads, lambda: _AsciiJson({"session_id": session_id} | job(episode))
                )
            finally:
                episode.used_at = time.monotonic()

    def _find(self, session_id: str) -> _Episode:
        with self._lock:
            episode = self._by_id.get(session_id)
            if episode is None or self._has_expired(episode):
                raise HTTPException(
                    404, f"unknown session_id: it is wrong, closed, or was idle for {self._idle_seconds:g} s"
                )
            episode.used_at = time.monotonic()
            return episode

    def _has_expired(self, episode: _Episode) -> bool:
        return episode.used_at < time.monotonic() - self._idle_seconds and not episode.lock.locked()


def _graded(verdict: Verdict) -> dict[str, Any]:
    return {"score": verdict.score, "breakdown": verdict.parts, "reason": verdict.reason}


def _step_result(session: Session, turn: Turn) -> dict[str, Any]:
    return {
        "observation": session.snapshot() | {"text": turn.text},
        "reward": _graded(turn.reward),
        "done": turn.done,
        "info": turn.info,
    }


def _step(action: Any, episode: _Episode) -> dict[str, Any]:
    session = episode.session
    if session.done:
        raise HTTPException(409, "the episode is over, by its last step or by /grade: POST /grade for its score")
    kept = _kept(action)
    turn = session.send(action) if isinstance(action, str) else session.act(action)
    result = _step_result(session, turn)
    episode.history.append({"action": kept, **result})
    return {"step_result": result}


def _state(episode: _Episode) -> dict[str, Any]:
    session = episode.session
    return {"task_id": episode.task_id, "done": session.done, **session.snapshot(), "history": episode.history}


def make_app(options: dict[str, Any] | None = None, max_episodes: int = 1000, idle_seconds: float = 1800) -> FastAPI:
    catalogue = Catalogue(options or {})
    episodes = _Episodes(max_episodes, idle_seconds)
    # The usual pages of API docs load their scripts from the internet.
    app = FastAPI(title="gridzoo", version=__version__, docs_url=None, redoc_url=None)

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> _AsciiJson:
        return _AsciiJson({"detail": str(error)[:1000]}, 404 if isinstance(error, UnknownTask) else 422)

    @app.exception_handler(RequestValidationError)
    def refuse_request(request: Request, error: RequestValidationError) -> _AsciiJson:
        fault = error.errors()[0]
        if isinstance(fault.get("input"), bytes):
            return refuse(request, InputError("the body must be JSON, sent with Content-Type: application/json"))
        place = ".".join(map(str, fault["loc"]))
        return refuse(request, InputError(f"{place}: {fault['msg'].removeprefix('Value error, ')}"))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "episodes": episodes.count(), "max_episodes": max_episodes}

    @app.get("/tasks")
    def tasks() -> dict[str, Any]:
        return {"tasks": catalogue.listing()}

    @app.post("/reset")
    def reset(body: Reset) -> _AsciiJson:
        episodes.check_has_room()
        session = catalogue.start(body)
        tools = [tool.definition() for tool in session.tools]
        result = _step_result(session, Turn(session.prompt, Verdict(0.0, {}, "The episode has begun."), False, {}))
        session_id = episodes.add(_Episode(body.task_id, session, [{"action": None, **result}]))
        return _AsciiJson({"session_id": session_id, "task_id": body.task_id, "tools": tools, "step_result": result})

    @app.post("/step")
    async def step(body: _Step) -> _AsciiJson:
        return await episodes.run(body.session_id, partial(_step, body.action))

    @app.post("/grade")
    async def grade(body: _Named) -> _AsciiJson:
        return await episodes.run(body.session_id, lambda episode: {"grader_result": _graded(episode.session.grade())})

    @app.get("/state")
    async def state(session_id: str) -> _AsciiJson:
        return await episodes.run(session_id, _state)

    @app.post("/close")
    async def close(body: _Named) -> dict[str, Any]:
        await episodes.remove(body.session_id)
        return {"closed": body.session_id}

    return app


def _kept(action: Any) -> Any:
    """The action as the history holds it."""
    try:
        text = json.dumps(action, allow_nan=False)
    except (ValueError, RecursionError):
        raise InputError("an action must be plain JSON, with no NaN or infinity") from None
    is_small = len(text) <= _MOST_KEPT_CHARACTERS and text.count("[") + text.count("{") < _MOST_KEPT_BRACKETS
    return action if is_small else f"{text[:200]}... ({len(text):,} characters)"


def guarded(app: Any, host: str) -> Any:
    """With a limit on bodies. On loopback, a web page that rebinds its own name to this machine is refused too."""
    limited = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)
    return TrustedHostMiddleware(limited, _LOOPBACK, www_redirect=False) if host in _LOOPBACK else limited


def serve(app: Any, host: str, port: int) -> None:
    config = uvicorn.Config(guarded(app, host), access_log=False, log_level="warning", ws_max_size=MAX_BODY_BYTES)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or else each reply waits 40 ms for an ACK
        shown_host = f"[{host}]" if family == socket.AF_INET6 else host
        print(f"Serving on http://{shown_host}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
        uvicorn.Server(config).run([listener])

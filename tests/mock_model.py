"""A chat endpoint on loopback, whose replies a test chooses."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import gridzoo
from gridzoo.registry import full_id
from tests.tasks.probes import probe

# An environment, its options, and its seeds.
EVERY_TASK = [
    *(
        (env, {}, range(3))
        for env in ("EconomicDispatch", "DCOPF", "N1Security", "MultiperiodDispatch", "NodalPricing")
    ),
    ("UnitCommitment", {}, range(2)),
    ("NetworkCommitment", {}, range(1)),
    ("EmergencyOps", {}, range(2)),
    ("EmergencyOps", {"scenario": "task_hard"}, range(1)),
    ("GenCoBidding", {}, range(1)),
]


def reference_play(env, seed, **options):
    """The prompt of a test episode, the reference's actions, and their score."""
    session, actions = gridzoo.make_session(env, seed, split="test", **options), []
    while not session.done:
        actions.append(session.reference_action())
        session.act(actions[-1])
    return session.prompt, actions, session.grade().score


def completion(content=None, finish_reason="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **more}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return 200, {
        "id": "mock",
        "object": "chat.completion",
        "created": 0,
        "model": "mock",
        "choices": [choice],
        "usage": usage,
    }


def playing_scripts(scripts):
    """A model that knows the actions for each prompt. It calls tools if it is offered any, and otherwise writes."""

    def reply(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        action = dict(scripts[request["messages"][0]["content"]][turn])
        if not request.get("tools"):
            return completion(f"Let me {{think}}.\n```json\n{json.dumps(action)}\n```")
        function = {"name": action.pop("action_type", "offer"), "arguments": json.dumps(action)}
        return completion(
            None, "tool_calls", tool_calls=[{"id": f"call{turn}", "type": "function", "function": function}]
        )

    return reply


def calling(*functions):
    calls = [{"id": f"call{number}", "type": "function", "function": each} for number, each in enumerate(functions)]
    return completion(None, "tool_calls", tool_calls=calls)


def error(status, message):
    return status, {"error": {"message": message}}


def strict(reply):
    """`reply`, behind a server that refuses any history which one of the real ones would."""

    def checked(request):
        said = [message for message in request["messages"] if message["role"] == "assistant"]
        calls = [call["function"] for message in said for call in message.get("tool_calls", ())]
        try:
            assert all(message.get("content") or message.get("tool_calls") for message in said)
            assert len(calls) == sum(message["role"] == "tool" for message in request["messages"])
            for call in calls:
                assert re.fullmatch(r"[\w-]{1,64}", call["name"])
                json.dumps(dict(json.loads(call["arguments"]).items()), allow_nan=False)
        except (AssertionError, AttributeError, ValueError):
            return error(500, "Bad history")
        return reply(request)

    return checked


@contextmanager
def mock_model(reply):
    """Yields its base URL, and the requests so far. `reply` maps one to a status and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request | {"authorization": self.headers["Authorization"]})
            status, body = reply(requests[-1])
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                "retry-after-ms": 1,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):  # the client may have timed out
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
        server.shutdown()


def full_marks(env):
    """What the reference scores. Against a bound, that is short of 1 by the gap of its MILP."""
    return pytest.approx(1, abs=0.02 if probe(full_id(env)).is_scored_by_a_bound else 1e-4)

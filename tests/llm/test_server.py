"""`gridzoo serve`, as a real process on loopback."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient

from gridzoo.llm.serving import server
from gridzoo.llm.sessions.emergency_ops import EmergencySession
from tests.mock_model import EVERY_TASK, reference_play
from tests.serving import serving

NO_OP = {"action_type": "no_op"}


@pytest.fixture(scope="module")
def client():
    with serving() as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as connected:
        yield connected


def reset(client, task_id, **more):
    return client.post("/reset", json={"task_id": task_id, **more}).raise_for_status().json()


def step(client, session_id, action):
    return client.post("/step", json={"session_id": session_id, "action": action})


def grade(client, session_id):
    return client.post("/grade", json={"session_id": session_id}).raise_for_status().json()["grader_result"]


@pytest.mark.parametrize(("env", "options", "seeds"), EVERY_TASK, ids=str)
def test_the_references_play_scores_the_same_and_the_state_has_its_history(client, env, options, seeds):
    prompt, actions, score = reference_play(env, 0, **options)
    opening = reset(client, options.get("scenario", env), seed=0)
    results = [
        opening["step_result"],
        *(step(client, opening["session_id"], each).json()["step_result"] for each in actions),
    ]
    assert results[0]["observation"]["text"] == prompt and [each["done"] for each in results[-2:]] == [False, True]
    graded = grade(client, opening["session_id"])
    assert graded["score"] == score == results[-1]["info"]["score"] and graded["reason"] and graded["breakdown"]
    assert all(
        each.keys() == {"observation", "reward", "done", "info"} and each["reward"].keys() == graded.keys()
        for each in results
    )
    state = client.get("/state", params={"session_id": opening["session_id"]}).json()
    assert state["history"] == [
        {"action": action, **each} for action, each in zip([None, *actions], results, strict=True)
    ]
    shown = json.dumps(state).replace('"beats_reference"', "")  # a part of the final grade
    assert not any(word in shown for word in ("fails_at", "wind_share", "reference", "seed", 'trips"'))


def test_tasks_and_health(client):
    ids = {each["task_id"] for each in client.get("/tasks").json()["tasks"]}
    assert {"task_easy", "task_medium", "task_hard", *(env for env, _, _ in EVERY_TASK)} < ids
    assert client.get("/health").json()["status"] == "ok"
    assert reset(client, "gridzoo/DCOPF-v0")["step_result"] != reset(client, "DCOPF")["step_result"]
    assert "grid_state" in reset(client, "task_easy")["step_result"]["observation"]


def test_100_interleaved_episodes_equal_each_alone(client):
    def script(number):
        rng = np.random.default_rng(number)
        scripts = {
            "DCOPF": ['Perhaps {"dispatch_mw": [100, 100, 100]}'],
            "UnitCommitment": [
                {"action_type": "act", "actions": [{"stop": f"STEAM0{rng.integers(7, 10)}"}]},
                {"action_type": "advance_clock"},
            ]
            * 3,
            "task_medium": [
                {"action_type": "shed_load", "zone_id": "zone_industry", "shed_mw": mw} for mw in rng.uniform(0, 250, 5)
            ],
            "EmergencyOps": [
                {"action_type": "send_field_crew", "line_id": f"line_{line}"} for line in rng.integers(1, 9, 5)
            ],
        }
        return list(scripts.items())[number % 4]

    def playing(number):
        task_id, actions = script(number)
        opening = reset(client, task_id, seed=number)
        yield opening["step_result"]
        yield from (step(client, opening["session_id"], action).json()["step_result"] for action in actions)
        yield grade(client, opening["session_id"])

    alone, running = [list(playing(number)) for number in range(100)], [playing(number) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        rounds = [list(pool.map(lambda episode: next(episode, None), running)) for _ in range(8)]
    assert [list(filter(None, each)) for each in zip(*rounds, strict=True)] == alone


def test_bad_requests_get_a_clear_4xx_and_leave_episodes_whole(client):
    own, twin, ended, day = (
        reset(client, name)["session_id"] for name in ("task_easy", "task_easy", "DCOPF", "UnitCommitment")
    )
    step(client, ended, "No answer.")

    def raw(body, session_id=own):
        content = f'{{"session_id": "{session_id}", "action": {body}}}'
        return client.post("/step", content=content, headers={"content-type": "application/json"})

    for response, status, cause in [
        (step(client, "nobody", NO_OP), 404, "unknown session_id"),
        (client.get("/state", params={"session_id": "nobody"}), 404, "unknown session_id"),
        (client.post("/reset", json={"task_id": "task_esay"}), 404, "did you mean 'task_easy'"),
        (client.post("/reset", json={"task_id": "GenCoMarket"}), 404, "unknown task_id"),
        (client.post("/reset", json={"task_id": "DCOPF", "case": "/a/file.m"}), 422, "unknown key 'case'"),
        (client.post("/reset", json={"task_id": "DCOPF", "seed": -1}), 422, "seed"),
        (client.post("/step", json={"session_id": own}), 422, "action"),
        (step(client, own, {"action_type": "fly"}), 422, "unknown action_type"),
        (step(client, own, {"action_type": "shed_load"}), 422, "needs zone_id"),
        (step(client, own, [1]), 422, "JSON object"),
        (step(client, reset(client, "DCOPF")["session_id"], {"dispatch_mw": "all"}), 422, "dispatch_mw must be"),
        (step(client, ended, "Again."), 409, "over"),
        (raw('{"action_type": "act", "actions": [NaN]}', day), 422, "NaN"),
        (raw('{"action_type": "\\ud800"}'), 422, "unknown action_type"),
        (raw("{"), 422, "JSON"),
        (raw("[" * 100_000 + "]" * 100_000), 400, "parsing"),
        (step(client, own, "x" * 2_100_000), 413, "Too Large"),
        (
            client.post("/step", content=iter([b" " * 100_000] * 21), headers={"content-type": "application/json"}),
            413,
            "Too Large",
        ),
        (client.get("/health", headers={"host": "rebound.example"}), 400, "host"),
    ]:
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert step(client, own, NO_OP).json()["step_result"] == step(client, twin, NO_OP).json()["step_result"]
    assert step(client, own, "x" * 1_000_000).status_code == 200
    assert len(client.get("/state", params={"session_id": own}).text) < 50_000


def test_grading_ends_an_episode_so_that_it_tells_nothing_of_the_future(client):
    own = reset(client, "task_hard")["session_id"]
    assert grade(client, own) == grade(client, own) and step(client, own, NO_OP).status_code == 409


def test_a_full_server_refuses_new_episodes_and_drops_none_until_they_are_idle(monkeypatch):
    small, clock = (
        TestClient(server.make_app({"difficulty": "easy"}, max_episodes=2, idle_seconds=1000)),
        time.monotonic,
    )
    first, second = (reset(small, "task_easy")["session_id"] for _ in range(2))
    assert small.post("/reset", json={"task_id": "DCOPF"}).status_code == 429
    monkeypatch.setattr(server.time, "monotonic", lambda: clock() + 600)
    assert step(small, first, NO_OP).status_code == 200
    monkeypatch.setattr(server.time, "monotonic", lambda: clock() + 1200)
    assert [step(small, each, NO_OP).status_code for each in (first, second)] == [200, 404]
    monkeypatch.undo()
    small.post("/close", json={"session_id": first}).raise_for_status()
    assert small.get("/health").json()["episodes"] == 1 and reset(small, "DCOPF")


@pytest.mark.parametrize("n_episodes", [1, 50], ids=["one polled", "many at once"])
def test_slow_grades_hold_up_no_other_client(monkeypatch, n_episodes):
    may_finish, real_grade, arrivals = threading.Event(), EmergencySession.grade, threading.Semaphore(0)
    monkeypatch.setattr(EmergencySession, "grade", lambda session: may_finish.wait(60) and real_grade(session))
    app = server.make_app()

    async def counting(scope, receive, send):
        if scope.get("path") == "/grade":
            arrivals.release()
        await app(scope, receive, send)

    def another_client():
        return step(shared, reset(shared, "DCOPF")["session_id"], "No answer.").status_code

    with TestClient(counting) as shared, ThreadPoolExecutor(51) as pool:
        slow = [reset(shared, "task_easy")["session_id"] for _ in range(n_episodes)]
        polls = [
            pool.submit(grade, shared, slow[number % n_episodes]) for number in range(50)
        ]  # FastAPI has 40 threads
        try:
            assert all(arrivals.acquire(timeout=30) for _ in polls)
            assert pool.submit(another_client).result(timeout=20) == 200
        finally:
            may_finish.set()
        assert len({poll.result()["score"] for poll in polls}) == 1

"""OpenEnv's own client and validator. It needs the `openenv` extra, which `make test-extras` installs."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from openenv.core import GenericEnvClient

import gridzoo
from gridzoo.llm.serving import openenv_server
from gridzoo.tasks.unit_commitment import plays
from tests.helpers import ROOT
from tests.mock_model import EVERY_TASK, full_marks, reference_play
from tests.serving import serving


@pytest.fixture(scope="module")
def url():
    with serving("--openenv") as address:
        yield address


@pytest.mark.parametrize(("env", "options", "seeds"), EVERY_TASK, ids=str)
def test_the_references_play_scores_the_same(url, env, options, seeds):
    with GenericEnvClient(base_url=url).sync() as client:
        for seed in seeds:
            prompt, actions, score = reference_play(env, seed, **options)
            assert client.reset(task_id=options.get("scenario", env), seed=seed).observation["text"] == prompt
            *earlier, last = [client.step(action) for action in actions]
            assert not any(each.done or each.reward for each in earlier)
            assert last.done and last.reward == score == full_marks(env)


def test_a_reset_that_names_no_task_plays_the_easy_emergency(url):
    with GenericEnvClient(base_url=url).sync() as client:
        assert client.reset().observation["text"] == gridzoo.make_session("EmergencyOps", task_id="task_easy").prompt


def test_bad_input_is_refused_and_leaves_the_episode_whole(url):
    with GenericEnvClient(base_url=url).sync() as client:
        with pytest.raises(RuntimeError, match="reset first"):
            client.step({"action_type": "no_op"})
        client.reset(task_id="task_easy")
        for call, cause in [
            (lambda: client.reset(task_id="task_easy", case="/a/file.m"), "unknown key"),
            (lambda: client.step({"action_type": "request_emergency_reserve", "reserve_mw": float("nan")}), "finite"),
            (lambda: client.step({"action_type": "fly"}), "unknown action_type"),
        ]:
            with pytest.raises(RuntimeError, match=cause):
                call()
        assert client.state()["step_count"] == 0 and "fails_at" not in str(client.state())
        assert [client.step({"reply": 'Wait. {"action_type": "no_op"}'}).done for _ in range(6)] == [False] * 5 + [True]
        with pytest.raises(RuntimeError, match="over"):
            client.step({"action_type": "no_op"})
    assert httpx.post(f"{url}/step", json={"action": {"reply": ""}}).status_code == 422


def test_the_manifest_and_the_server_pass_openenvs_validator(url):
    validate = [Path(sys.executable).with_name("openenv"), "validate"]
    for arguments in ([ROOT / "gridzoo" / "llm", "--level", "static", "--skip-build"], ["--url", url]):
        done = subprocess.run([*validate, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_an_idle_episode_expires_and_frees_its_place():
    with serving("--openenv", "--idle-seconds", "1", "--max-episodes", "1") as url:
        idler, newcomer = (GenericEnvClient(base_url=url).sync() for _ in range(2))
        with idler:
            idler.reset(task_id="task_easy")
            for _ in range(4):  # each in time, and together past the limit
                time.sleep(0.3)
                idler.step({"action_type": "no_op"})
            time.sleep(2)
            with newcomer:
                assert newcomer.reset(task_id="task_easy").observation["text"]
            with pytest.raises(RuntimeError, match="expires"):
                idler.step({"action_type": "no_op"})


def test_no_step_waits_long_for_a_planned_days_score(monkeypatch):
    may_finish, days = threading.Event(), []

    def slow_plans(worlds, policy):
        days.extend(worlds)
        return [may_finish.wait(10) and {"cost": 2e6, "shed_mwh": 0.0, "actions": []} for _ in worlds]

    monkeypatch.setattr(plays, "_computed", slow_plans)
    monkeypatch.setattr(openenv_server, "_LONGEST_WAIT_SECONDS", 0.05, raising=False)
    with TestClient(openenv_server.make_app()) as client, client.websocket_connect("/ws") as socket:

        def ask(kind, **data):
            socket.send_json({"type": kind, "data": data})
            return socket.receive_json()["data"]

        ask("reset", task_id="UnitCommitment", split="val", seed=0)
        *_, held = [ask("step", action_type="advance_clock") for _ in range(6)]
        assert not held["done"] and held["observation"]["info"]["played"] is False
        monkeypatch.setattr(openenv_server, "_LONGEST_WAIT_SECONDS", 30)
        may_finish.set()
        last = ask("step", action_type="advance_clock")
    assert len(days) == 1 and last["done"]
    assert last["reward"] == gridzoo.make_session("UnitCommitment", 0, split="val").grade().score > 0

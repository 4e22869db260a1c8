"""OpenEnv's own client and validator. It needs the `openenv` extra, which `make test-extras` installs."""

import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from openenv.core import GenericEnvClient

from tests.helpers import ROOT
from tests.mock_model import EVERY_TASK, reference_play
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
            assert last.done and last.reward == score == pytest.approx(1, abs=1e-4)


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

"""The real `vf-eval` against a mock model. It needs the `verifiers` extra, which `make test-extras` installs."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gridzoo
from tests.mock_model import (
    EVERY_TASK,
    calling,
    completion,
    error,
    full_marks,
    mock_model,
    playing_scripts,
    reference_play,
    strict,
)


def traces(folder, url, env, options, count, *more):
    command = [Path(sys.executable).with_name("vf-eval"), "gridzoo-vf", "--no-rich", "-m", "mock", "-o", folder]
    command += ["--client.base-url", url, "--client.api-key-var", "MOCK_KEY", "-n", str(count), *more]
    command += ["--env.taskset.env", env, "--env.taskset.options", json.dumps(options)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=folder.parent, env=os.environ | {"MOCK_KEY": "k"}
    )
    assert done.returncode == 0 and "running without a platform run" in done.stdout + done.stderr, done.stderr
    (file,) = folder.rglob("traces.jsonl")
    episodes = [json.loads(line) for line in file.read_text().splitlines()]
    assert len(episodes) == count and not any(episode.get("errors") for episode in episodes)
    return [trace for episode in episodes for trace in episode["traces"]]


def test_the_references_play_scores_the_same_with_no_shell_and_no_upload(tmp_path):
    plays = [[reference_play(env, seed, **options) for seed in seeds] for env, options, seeds in EVERY_TASK]
    scripts = {prompt: actions for each in plays for prompt, actions, _ in each}
    with mock_model(playing_scripts(scripts)) as (url, requests), ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(traces, tmp_path / str(number), url, env, options, len(seeds))
            for number, (env, options, seeds) in enumerate(EVERY_TASK)
        ]
        for (env, *_), run, expected in zip(EVERY_TASK, runs, plays, strict=True):
            assert not any(trace["errors"] for trace in run.result())
            scores = {trace["task"]["data"]["prompt"]: trace["rewards"]["grade"]["score"] for trace in run.result()}
            assert scores == {prompt: score for prompt, _, score in expected}
            assert min(scores.values()) == full_marks(env)
            assert {trace["agent"]["config"]["runtime"]["type"] for trace in run.result()} == {"subprocess"}
    offered = {tool["function"]["name"] for request in requests for tool in request.get("tools", ())}
    assert len(offered) == 6 + 10 + 1 and not offered & {"bash", "shell"}


def test_a_model_that_gives_up_is_graded_on_an_idle_day_and_a_turn_limit_is_no_error(tmp_path):
    with mock_model(lambda request: completion("I would rather not.")) as (url, _):
        (trace,) = traces(tmp_path / "out", url, "UnitCommitment", {}, 1, "--env.agent.max-turns", "2")
    assert (
        not trace["errors"]
        and trace["rewards"]["grade"]["score"] == gridzoo.evaluate("UnitCommitment", "nothing", 1).mean_score
    )


def test_rate_limits_a_malformed_call_and_a_full_context_leave_the_true_score(tmp_path):
    calls = [
        {"name": "no_op", "arguments": '{"cut": '},  # it goes back mended, and must not be replayed so
        {"name": "dispatch_generator", "arguments": '{"generator_id": "gen_hydro", "target_mw": 200}'},
    ]
    replies = [error(429, "Slow down"), calling(*[calls[0]] * 4), error(429, "Slow down"), calling(calls[1])]
    replies += [error(400, "Full"), completion("OK"), error(400, "Full")]  # the control comes between
    with mock_model(strict(lambda request: replies.pop(0))) as (url, _):
        (trace,) = traces(tmp_path / "out", url, "EmergencyOps", {"scenario": "task_easy"}, 1)

    def score_of(*functions):
        session = gridzoo.make_session("EmergencyOps", task_id="task_easy")
        session.answer({"tool_calls": [{"id": "1", "function": each} for each in functions]})
        return session.grade().score

    assert not trace["errors"] and not replies and "Reply with OK" not in json.dumps(trace)
    assert trace["rewards"]["grade"]["score"] == score_of(calls[1]) != score_of(*[{"name": "no_op"}] * 4, calls[1])


def test_the_hosted_endpoint_is_used_only_with_its_own_key(monkeypatch):
    from verifiers.v1.clients import EvalClientConfig

    from gridzoo.llm.client.vf import check_endpoint_was_chosen

    monkeypatch.setattr("verifiers.v1.configs.client.load_prime_config", dict)
    for name in ("PRIME_API_KEY", "PRIME_INFERENCE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MOCK_KEY", "k")
    for config in (EvalClientConfig(), EvalClientConfig(api_key_var="MOCK_KEY")):
        with pytest.raises(ValueError, match="no endpoint was chosen"):
            check_endpoint_was_chosen(config)
    monkeypatch.setenv("PRIME_API_KEY", "k")
    check_endpoint_was_chosen(EvalClientConfig())

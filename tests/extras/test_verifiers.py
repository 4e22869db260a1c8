"""The real `vf-eval` against a mock model. It needs the `verifiers` extra, which `make test-extras` installs."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.mock_model import EVERY_TASK, completion, mock_model, playing_scripts, reference_play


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
        for run, expected in zip(runs, plays, strict=True):
            assert not any(trace["errors"] for trace in run.result())
            scores = {trace["task"]["data"]["prompt"]: trace["rewards"]["grade"]["score"] for trace in run.result()}
            assert scores == {prompt: score for prompt, _, score in expected} and min(scores.values()) == pytest.approx(
                1, abs=1e-4
            )
            assert {trace["agent"]["config"]["runtime"]["type"] for trace in run.result()} == {"subprocess"}
    offered = {tool["function"]["name"] for request in requests for tool in request.get("tools", ())}
    assert len(offered) == 6 + 8 + 1 and not offered & {"bash", "shell"}


def test_a_model_that_gives_up_is_graded_on_an_idle_day_and_a_turn_limit_is_no_error(tmp_path):
    import gridzoo

    with mock_model(lambda request: completion("I would rather not.")) as (url, _):
        (trace,) = traces(tmp_path / "out", url, "UnitCommitment", {}, 1, "--env.agent.max-turns", "2")
    assert (
        not trace["errors"]
        and trace["rewards"]["grade"]["score"] == gridzoo.evaluate("UnitCommitment", "nothing", 1).mean_score
    )

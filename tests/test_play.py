"""`gridzoo play`, against mock endpoints on loopback."""

import itertools
import json
import threading

import pytest

from gridzoo.experiments.model_play import Endpoint
from tests import prompt_solver
from tests.mock_model import EVERY_TASK, completion, mock_model, playing_scripts, reference_play

KEY = "sk-a-secret-of-the-test"


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.delenv("API_BASE_URL", raising=False)
    for name, value in {"OPENAI_API_KEY": KEY, "HF_TOKEN": "hf_another_secret", "MODEL_NAME": "org/mock"}.items():
        monkeypatch.setenv(name, value)


def solving(request):
    return completion(json.dumps(prompt_solver.answer(request["messages"][0]["content"])))


@pytest.mark.parametrize("tools", ["--tools", "--no-tools"])
@pytest.mark.parametrize(("env", "options", "seeds"), EVERY_TASK[4:], ids=str)
def test_the_references_play_scores_the_same(run, env, options, seeds, tools):
    plays = [reference_play(env, seed, **options) for seed in seeds]
    settings = [f"--set={key}={value}" for key, value in options.items()]
    with mock_model(playing_scripts({prompt: actions for prompt, actions, _ in plays})) as (url, requests):
        code, out, _ = run("play", env, "--base-url", url, "--episodes", len(seeds), tools, "--json", *settings)
    own = json.loads(out)[-1]
    assert (code, own["policy"], own["counts"]["full marks"]) == (0, "org/mock", len(seeds))
    assert own["mean_score"] == pytest.approx(sum(score for _, _, score in plays) / len(seeds))
    assert ("tools" in requests[0]) == (tools == "--tools" and env != "NodalPricing")


def test_outcomes_are_counted_apart_and_a_second_run_plays_only_what_failed(run, tmp_path, monkeypatch):
    replies = iter(
        [
            lambda request: (429, {}),  # and then, on the retry, the next
            solving,
            lambda request: completion('{"dispatch_mw": [1', "length"),
            lambda request: completion("No idea."),
            lambda request: completion(
                json.dumps({"dispatch_mw": [0] * request["messages"][0]["content"].count('"bus"')})
            ),
            lambda request: (401, {"error": {"message": f"Bad key {request['authorization']}"}}),
            lambda request: (200, {"choices": []}),
            solving,
            solving,
        ]
    )
    with mock_model(lambda request: next(replies)(request)) as (url, requests):
        monkeypatch.setenv("API_BASE_URL", url)
        code, out, err = run("play", "DCOPF", "--episodes", 6, "--concurrency", 1)
        assert code == 1 and "1 full marks, 1 lower marks, 1 unreadable, 1 truncated, 2 endpoint failures" in out
        rows = {line.split("  ")[0]: line.split("  ", 1)[-1].split() for line in out.splitlines()}
        assert rows["org/mock"][0::2][:2] == ["0.275", "25.0%"] and rows["org/mock, the 3 not truncated"][0] == "0.367"
        assert (
            rows["merit-order"]
            == run("eval", "DCOPF", "--episodes", 4)[1].split("merit-order")[1].splitlines()[0].split()
        )
        saved = "".join(file.read_text() for file in tmp_path.rglob("*.json"))
        assert "No idea." in saved and "Bad key Bearer [key]" in saved and KEY not in saved + out + err
        code, out, _ = run("play", "DCOPF", "--episodes", 6, "--concurrency", 1)
        assert code == 0 and "3 full marks" in out and len(requests) == 9
        assert {request["authorization"] for request in requests} == {f"Bearer {KEY}"}
        (folder,) = (tmp_path / "plays").iterdir()
        assert "another value of temperature" in run("play", "DCOPF", "--out", folder, "--temperature", 1)[2]


def test_completions_as_other_servers_write_them(run, tmp_path):
    def call(name, **more):
        return completion(None, tool_calls=[{"function": {"name": name, **more}}])

    replies = [
        (200, {"error": {"message": "Rate limit upstream"}}),
        completion("Half a", "error"),
        call("dispatch_generator", arguments={"generator_id": "gen_hydro", "target_mw": 200}),
        call("no_op", arguments=None),
        completion(
            [{"type": "thinking", "thinking": "{"}, {"type": "text", "text": '{"action_type": "no_op"}'}], tool_calls=[]
        ),
        call("shed_load", arguments='{"zone_id": '),
        (400, {"error": {"message": "This model's maximum context length is 9 tokens"}}),
    ]
    with mock_model(lambda request: replies.pop(0)) as (url, requests):
        code, out, _ = run("play", "EmergencyOps", "--base-url", url, "--episodes", 1, "--set", "scenario=task_easy")
    said = [message["content"].split("\n")[0] for message in requests[-1]["messages"][2::2]]
    assert said == ["Carried out."] * 3 + ["Not understood: the arguments are no valid JSON object."]
    assert code == 0 and "1 truncated, 0 endpoint failures" in out


def test_a_key_that_could_not_be_sent_is_refused_unseen(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-first\nsecond")
    code, _, err = run("play", "DCOPF", "--base-url", "http://127.0.0.1:9/v1")
    assert code == 2 and "line break" in err and "second" not in err


def test_episodes_run_at_once(run):
    together = threading.Barrier(4, timeout=30)
    with mock_model(lambda request: (together.wait(), solving(request))[1]) as (url, _):
        assert (
            "8 full marks" in run("play", "EconomicDispatch", "--base-url", url, "--episodes", 8, "--concurrency", 4)[1]
        )


def test_an_endpoint_that_is_down_is_given_up_on(run):
    calls = itertools.count()
    with mock_model(lambda request: (next(calls), (404, {"error": {"message": "no such model"}}))[1]) as (url, _):
        code, out, err = run("play", "DCOPF", "--base-url", url, "--episodes", 500)
    assert (
        (code, out) == (1, "") and "500 episodes are not scored" in err and "no such model" in err and next(calls) < 20
    )


def test_a_hugging_face_token_goes_only_to_hugging_face_and_no_endpoint_is_assumed(run):
    hosts = [
        "https://router.huggingface.co",
        "http://router.huggingface.co",
        "https://huggingface.co.example",
        "https://nothuggingface.co",
    ]
    assert [Endpoint(f"{host}/v1").key for host in hosts] == ["hf_another_secret", KEY, KEY, KEY]
    code, _, err = run("play", "DCOPF")
    assert code == 2 and "--base-url" in err
    code, _, err = run("play", "DCOPF", "--base-url", "http://me:hunter2@127.0.0.1:9/v1")
    assert code == 2 and "hunter2" not in err

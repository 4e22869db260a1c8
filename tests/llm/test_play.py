"""`gridzoo play`, against mock endpoints on loopback."""

import itertools
import json
import shutil
import threading

import pytest

import gridzoo
from gridzoo.experiments.evaluation.model_play import Endpoint
from gridzoo.registry import full_id, task_class
from tests import prompt_solver
from tests.helpers import ROOT
from tests.mock_model import EVERY_TASK, calling, completion, error, mock_model, playing_scripts, reference_play, strict
from tests.tasks.probes import probe

KEY = "sk-a-secret-of-the-test"
NO_OP = calling({"name": "no_op", "arguments": "{}"})
RELEASED = ROOT / "tests" / "released" / "play_format_1"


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
    n_full = 0 if probe(full_id(env)).is_scored_by_a_bound else len(seeds)
    assert (code, own["policy"], own["counts"]["full marks"]) == (0, "org/mock", n_full)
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
        assert rows["org/mock"][0::5][:2] == ["0.275", "25.0%"] and rows["org/mock, the 3 not truncated"][0] == "0.367"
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


def played(run, url, *more, env="EmergencyOps"):
    """The exit status, and the model's row if it has one."""
    code, out, _ = run("play", env, "--base-url", url, "--episodes", 1, "--retries", 0, "--json", *more)
    return code, (json.loads(out) or [None])[-1]


def has_spoken(request):
    return len(request["messages"]) > 1


def is_the_episode(request):
    return len(request["messages"][0]["content"]) > 100


def idle_score():
    return pytest.approx(gridzoo.evaluate("EmergencyOps", "nothing", 1).mean_score)


MISTAKES = {
    "cut-off arguments": calling({"name": "shed_load", "arguments": '{"zone_id": '}),
    "empty arguments": calling({"name": "no_op", "arguments": ""}),
    "a list as arguments": calling({"name": "no_op", "arguments": "[1]"}),
    "NaN": calling({"name": "shed_load", "arguments": '{"shed_mw": NaN}'}),
    "a sentence as a name": calling({"name": "do nothing, please", "arguments": "{}"}),
    "no name": calling({"arguments": "{}"}),
    "too many calls": calling(*[{"name": "no_op", "arguments": "{}"}] * 3),
    "silence": completion(None),
    "half a character": completion("\ud83d"),
    "filtered": completion(None, "content_filter"),
    "a call that the server cannot read": error(500, "Failed to parse tool call arguments as JSON"),
    "a call that the server refuses": error(400, "tool_use_failed"),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_models_own_mistake_stays_in_the_score(run, monkeypatch, mistake):
    monkeypatch.setattr("gridzoo.llm.session._MOST_CALLS", 2)
    with mock_model(strict(lambda request: NO_OP if has_spoken(request) else mistake)) as (url, _):
        code, own = played(run, url)
    assert code == 0 and own["mean_score"] == idle_score()


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        error(422, "`inputs` tokens + `max_new_tokens` must be <= 8192"),
        error(413, "Words that nobody has foreseen"),
    ],
    ids=str,
)
def test_a_conversation_that_outgrows_the_model_is_scored_in_whatever_words_it_is_refused(run, refusal):
    with mock_model(lambda request: refusal if has_spoken(request) and is_the_episode(request) else NO_OP) as (url, _):
        code, own = played(run, url)
    assert (code, own["counts"]["truncated"], own["mean_score"]) == (0, 1, idle_score())


@pytest.mark.parametrize(
    "fault", [error(400, "Your credit is too low"), error(429, "Too many tokens a minute")], ids=str
)
def test_an_endpoint_that_fails_in_mid_episode_is_not_held_against_the_model(run, fault):
    with mock_model(lambda request: fault if has_spoken(request) else NO_OP) as (url, _):
        assert played(run, url) == (1, None)


def test_a_model_that_never_stops_is_scored_until_it_is_given_more_time(run):
    has_finished = threading.Event()

    def rambling(request):
        return solving(request) if is_the_episode(request) and has_finished.wait(30) else completion("OK")

    with mock_model(rambling) as (url, _):
        code, own = played(run, url, "--timeout", 0.5, env="DCOPF")
        has_finished.set()
        assert (code, own["counts"]["truncated"], own["mean_score"]) == (0, 1, 0)
        assert played(run, url, "--timeout", 0.5, env="DCOPF") == (code, own)
        assert played(run, url, env="DCOPF")[1]["counts"]["full marks"] == 1


def limiting(obeyed, refused):
    """A server whose model writes 5,000 tokens, unless the field that it obeys says otherwise."""

    def reply(request):
        if refused in request:
            return error(400, f"Unsupported parameter: '{refused}' is not supported with this model.")
        status, body = completion("Hmm", "length") if obeyed in request else solving(request)
        return status, body | {"usage": {"completion_tokens": request.get(obeyed, 5000)}}

    return reply


@pytest.mark.parametrize("is_other_refused", [True, False])
@pytest.mark.parametrize(("obeyed", "other"), list(itertools.permutations(["max_tokens", "max_completion_tokens"])))
def test_max_tokens_holds_under_either_name(run, obeyed, other, is_other_refused):
    with mock_model(limiting(obeyed, is_other_refused and other)) as (url, requests):
        code, out, _ = run("play", "DCOPF", "--base-url", url, "--episodes", 3, "--concurrency", 1, "--max-tokens", 50)
    assert code == 0 and "3 truncated" in out and len(requests) <= 4


@pytest.mark.parametrize("refused", [None, "max_tokens", "max_completion_tokens"])
def test_an_endpoint_that_ignores_max_tokens_is_refused(run, refused):
    with mock_model(limiting(None, refused)) as (url, _):
        code, out, err = run("play", "DCOPF", "--base-url", url, "--episodes", 1, "--max-tokens", 50)
    assert (code, out) == (2, "") and "ignores --max-tokens" in err


@pytest.fixture
def resume(run, tmp_path, monkeypatch):
    """Runs the command that stored a released play. Its URL names a port of long ago, so the mock is its proxy."""
    shutil.copytree(RELEASED, tmp_path / "plays", ignore=shutil.ignore_patterns("printed.json"))
    base_url = json.loads(next(RELEASED.glob("*/settings.json")).read_text())["base_url"]
    with mock_model(solving) as (url, requests):
        monkeypatch.setenv("http_proxy", url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        arguments = ["--base-url", base_url, "--episodes", 2, "--max-tokens", 900, "--json"]
        yield lambda env, *more: (*run("play", env, *arguments, *more), len(requests))


@pytest.mark.parametrize("env", ["MultiperiodDispatch", "DCOPF"])
def test_a_released_play_resumes_whole_while_its_revision_stands(resume, tmp_path, monkeypatch, env):
    monkeypatch.setattr(task_class(full_id(env)), "revision", 1, raising=False)
    printed = json.loads((RELEASED / "printed.json").read_text())[env]
    (folder,) = (tmp_path / "plays").glob(f"{env}-*")
    for more in ([], ["--out", folder]):
        code, out, _, n_requests = resume(env, *more)
        own = json.loads(out)[-1]
        assert (code, n_requests) == (0, 0)
        assert all(own[key] == printed[key] for key in ("episodes", "mean_score", "parts", "counts"))
    assert list((tmp_path / "plays").glob(f"{env}-*")) == [folder]


def test_no_episode_is_reused_across_revisions(resume, tmp_path, monkeypatch):
    monkeypatch.setattr(task_class(full_id("DCOPF")), "revision", 2, raising=False)
    (old,) = (tmp_path / "plays").glob("DCOPF-*")
    code, _, err, n_requests = resume("DCOPF", "--out", old)
    assert (code, n_requests) == (2, 0) and "revision 1 of DCOPF" in err and "revision 2" in err
    for _ in range(2):
        code, out, _, n_requests = resume("DCOPF")
        assert (code, n_requests, json.loads(out)[-1]["counts"]["full marks"]) == (0, 2, 2)
    (new,) = set((tmp_path / "plays").glob("DCOPF-*")) - {old}
    assert json.loads((new / "settings.json").read_text())["revision"] == 2
    assert all(
        file.read_bytes() == (RELEASED / file.relative_to(old.parent)).read_bytes() for file in old.rglob("*.json")
    )

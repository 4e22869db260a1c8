"""Text play: the same episodes and scores as Gymnasium's, complete prompts, and no leaks."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridzoo
from gridzoo.experiments.evaluation import export
from gridzoo.registry import full_id
from gridzoo.solvers import lp
from gridzoo.tasks.nodal_pricing import task as nodal_pricing
from tests import prompt_solver
from tests.helpers import edited_case, refused
from tests.mock_model import EVERY_TASK, reference_play
from tests.rollouts import ANSWERABLE

WITH_TOOLS = ["UnitCommitment", "EmergencyOps", "GenCoBidding"]


def session_for(env, seed=0, **options):
    return gridzoo.make_session(env, seed, split="test", **options)


@pytest.mark.parametrize(("env", "options", "seeds"), EVERY_TASK, ids=str)
def test_the_references_play_scores_the_same_as_text_and_in_gymnasium(env, options, seeds):
    expected = gridzoo.evaluate(env, "reference", len(seeds), **options).scores
    for seed in seeds:
        session, (_, actions, score) = session_for(env, seed, **options), reference_play(env, seed, **options)
        for action in actions:
            turn = session.send(f'Not {{"x": 1}} but\n```json\n{json.dumps(action | {"why": "so"})}\n```\nDone.')
        assert turn.done and session.grade().score == score == pytest.approx(expected[seed], abs=1e-4)


@pytest.mark.parametrize(("env", "idle"), list(zip(WITH_TOOLS, ["nothing", "nothing", "truthful"], strict=True)))
def test_a_player_who_says_nothing_runs_out_of_turns_and_scores_as_idle_play(env, idle):
    session, expected = session_for(env), gridzoo.evaluate(env, idle, 1)
    turns = [session.send("Hmm.") for _ in range(session.max_turns)]
    assert "Not understood" in turns[0].text and [turn.done for turn in turns[-2:]] == [False, True]
    assert session.result == pytest.approx({key: expected.results[key][0] for key in session.result})
    with refused("the episode is over"):
        session.send("More.")


def test_play_short_of_the_reference_scores_the_same_too():
    env, session = (
        gymnasium.make("gridzoo/EmergencyOps-v0", score=True, split="test").unwrapped,
        session_for("EmergencyOps", 3),
    )
    env.reset(seed=3)
    for choice in [5, 29, 26] + [1] * 9:
        turn, (_, reward, done, _, info) = session.act(env.order_of(choice).model_dump()), env.step(choice)
        assert (turn.reward.score, turn.done) == (reward, done)
    assert 0 < session.grade().score == info["score"] < 1
    bidder = session_for("GenCoBidding")
    turns = [bidder.act({"offers": [60, 60, 60]}) for _ in range(48)]  # twice the firm's cost of 30
    assert bidder.grade().score == gridzoo.evaluate("GenCoBidding", "mid-markup", 1).mean_score
    assert "You offered [60.0, 60.0, 60.0]" in turns[0].text
    assert "You offered [30.0, 45.0, 90.0]" in session_for("GenCoBidding").act({"offers": [999, 45, -5]}).text


@pytest.mark.parametrize(
    "options", [{"difficulty": level} for level in ("easy", "medium", "hard")] + [{"case": "case39_epri"}], ids=str
)
@pytest.mark.parametrize("env_id", ANSWERABLE)
def test_a_solver_that_reads_only_the_prompt_scores_1(env_id, options):
    options = {} if "case" in options and "Multiperiod" in env_id else options
    for seed in range(12):
        problem = gridzoo.make_problem(env_id, seed=seed, **options)
        assert problem.grade(json.dumps(prompt_solver.answer(problem.prompt))).score == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("env_id", ANSWERABLE)
def test_another_optimum_changes_no_prompt_snapshot_or_error(env_id, monkeypatch):
    def seen(instance):
        session = gridzoo.make_session(env_id, instance=instance)
        with pytest.raises(ValueError) as error:
            session.act({"dispatch_mw": []})
        return (
            session.prompt,
            session.snapshot(),
            str(error.value),
            session.send("No idea."),
        ), session.reference_action()

    instances, solve = [gridzoo.make_problem(env_id, seed=seed).instance for seed in range(4)], lp.solve
    views, answers = zip(*map(seen, instances), strict=True)
    monkeypatch.setattr(lp, "solve", lambda program, *rest: solve(program._replace(cost=-program.cost), *rest))
    monkeypatch.setattr(nodal_pricing, "one_right_answer", lambda *_: {})
    other_views, other_answers = zip(*map(seen, instances), strict=True)
    assert other_views == views and other_answers != answers


def with_another_future(env):
    """An instance, one that differs only after its first step or in its reference, and actions up to there."""
    game = gymnasium.make(full_id(env), split="test").unwrapped
    game.reset(seed=0)
    first = game.instance
    if env == "EmergencyOps":
        doomed = [{"fails_at": 2} | line for line in first["lines"]]
        return first, first | {"lines": doomed}, [{"action_type": "send_field_crew", "line_id": "line_1"}]
    if env == "GenCoBidding":
        known = first | {"forecast_mw": first["load_mw"]}
        return known, known | {"load_mw": first["load_mw"][:1] + [200] * 47}, [{"offers": [50, 60, 70]}]
    row = game.task.instance_named(game.task.instance_names()[0])
    changes = {
        "demand": first["demand"][:4] + [1] * 20,
        "trips": dict.fromkeys(first["init_on"], 4) | {k: v for k, v in first["trips"].items() if v < 4},
    }
    looks = [{"action_type": name} for name in ("get_system", "get_status", "get_forecast", "simulate")]
    looks += [{"action_type": "act", "actions": [{"start": name, "hour": 23} for name in first["init_on"]]}]
    other = row | {"world": first | changes, "reference": {"cost": 1, "shed_mwh": 0}}
    return row, other, [*looks, {"action_type": "advance_clock"}, *looks]


@pytest.mark.parametrize("env", WITH_TOOLS)
def test_the_future_and_the_reference_change_no_prompt_tool_reply_or_snapshot(env):
    *instances, actions = with_another_future(env)
    sessions = [gridzoo.make_session(env, instance=instance) for instance in instances]
    first, second = (
        [each.prompt, *((each.send("?"), each.act(action), each.snapshot()) for action in actions)] for each in sessions
    )
    assert first == second and sessions[0].grade().reason != sessions[1].grade().reason


def test_unit_commitment_has_six_tools_and_three_trials_a_step():
    session = session_for("UnitCommitment")

    def call(name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        (message,) = session.answer({"tool_calls": [{"id": "7", "function": function}]})
        assert (message["role"], message["tool_call_id"]) == ("tool", "7")
        return message["content"]

    assert len(session.tools) == 6 and "NUCLEAR01, nuclear, 396, 400" in call("get_system")
    assert "Order 1 accepted\nOrder 2 refused: unknown unit" in call("act", actions=[{"stop": "CT17"}, {"stop": "X"}])
    assert ["Added cost" in call("simulate", until=8) for _ in range(4)] == [True, True, True, False]
    assert "It is hour 4" in call("advance_clock") and "Added cost" in call("simulate")
    assert "left in this step: 2" in call("get_status") and "did you mean 'get_forecast'" in call("forecast")


PIECES = [
    '{"action_type": ',
    '"act"',
    '"simulate"',
    '"shed_load"',
    '"offer"',
    '{"offers": ',
    ', "actions": ',
    ', "until": ',
]
PIECES += [
    ', "zone_id": "zone_1"',
    ', "shed_mw": ',
    "[1, 2, 3]",
    "[{}]",
    "NaN",
    "1e999",
    "-1",
    "null",
    "{}",
    "}",
    '"\\ud800"',
]


@pytest.mark.parametrize("env", WITH_TOOLS)
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join), min_size=11, max_size=11)
)
def test_no_text_breaks_a_session(env, replies):
    session = session_for(env)
    for reply in replies:
        session.send(reply)
        session.answer(
            {"tool_calls": [{"id": "1", "function": {"name": session.tools[-2:][0].name, "arguments": reply}}]}
        )
    assert 0 <= session.grade().score <= 1


def test_problems_follow_their_seeds_in_any_order_and_a_changed_file_is_read_again(tmp_path):
    env = gymnasium.make("gridzoo/DCOPF-v0").unwrapped
    for seed in [*range(20), 5, 5, 6, None, None, 7, np.int64(8)]:
        instance = gridzoo.make_problem("DCOPF", seed=seed).instance
        assert (instance == (env.reset(seed=None if seed is None else int(seed)) and env.instance)) == (
            seed is not None
        )
    before = gridzoo.make_problem("DCOPF", 0, case=str(edited_case(tmp_path))).prompt
    assert gridzoo.make_problem("DCOPF", 0, case=str(edited_case(tmp_path, ("150", "140")))).prompt != before
    with refused("cannot be played as text: GenCoBidding is one of its firms"):
        gridzoo.make_session("GenCoMarket")
    with refused("cannot be played as text, with these options"):
        gridzoo.make_session("MultiperiodDispatch", forecast_noise=0.1)


@pytest.mark.parametrize("env", ["NodalPricing", *WITH_TOOLS])
def test_exported_prompts_are_those_of_their_seeds_in_disjoint_splits(tmp_path, env):
    export.export_prompts(full_id(env), tmp_path / "set", 40, 0, {})
    rows = [
        json.loads(line) for split in ("train", "val", "test") for line in (tmp_path / "set" / f"{split}.jsonl").open()
    ]
    assert len({json.dumps(row["instance"]) for row in rows}) == len(rows) == (110 if env == "UnitCommitment" else 120)
    row = rows[-1]
    session = gridzoo.make_session(row["env"], row["seed"], **row["options"])
    assert session.prompt == row["prompt"] and len(session.tools) == len(row.get("tools", ()))
    assert "tools" in row or session.send(row["reference_reply"]).reward.score == 1


def test_text_play_needs_no_framework():
    code = "import gridzoo, sys; gridzoo.make_session('EmergencyOps', task_id='task_easy').grade(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "openai", "fastapi", "matplotlib"} & set(loaded)

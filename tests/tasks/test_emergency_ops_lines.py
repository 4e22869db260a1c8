"""How EmergencyOps's lines heat, cool, trip and are switched."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridzoo
from gridzoo.plots.emergency import _heat_in_words
from gridzoo.tasks.emergency_ops.observation import FEATURES
from tests.tasks.test_emergency_ops_dynamics import ENV_ID, by_id, order, random_play, started


def feeder(limits_mw=(100,), demand_mw=500, target_mw=100, steps=8):
    """A plant that feeds a town over parallel lines."""
    lines = [
        {"id": f"line_{number}", "from_bus": "plant", "to_bus": "town", "limit_mw": limit_mw}
        for number, limit_mw in enumerate(limits_mw, 1)
    ]
    return {
        "steps": steps,
        "budget": 2000,
        "buses": ["plant", "town"],
        "lines": lines,
        "generators": [{"id": "gas", "bus": "plant", "max_mw": 600, "target_mw": target_mw, "price_per_mw": 0}],
        "zones": [{"id": "homes", "bus": "town", "demand_mw": demand_mw, "priority": "high"}],
    }


def playing(instance, **options):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    env.reset(options={"instance": instance})
    return env


def carried_mw(env, targets_mw):
    """The first line's flow after each."""
    return [
        order(env, "dispatch_generator", "gas", mw) and by_id(env, "lines", "flow_mw")["line_1"] for mw in targets_mw
    ]


def test_a_line_pulsed_to_five_times_its_limit_trips_at_once_and_scores_0():
    env = playing(feeder(), score=True)
    infos = [order(env, "dispatch_generator", "gas", mw)[4] for mw in [500, 100] * 4]
    assert [info["served"] for info in infos] == [0] * 8 and infos[-1]["score"] == 0
    assert {"line_1_overload", "line_1_outage"} <= by_id(env, "alerts", "id").keys()


@pytest.mark.parametrize(
    ("targets_mw", "flows_mw"),
    [
        ([200, 100], [200, 100]),
        ([201], [0]),
        ([101, 101], [101, 0]),
        ([110, 100, 100, 101], [110, 100, 100, 0]),  # at its limit it does not cool
        ([150, 0, 99, 101], [150, 0, 99, 0]),  # 75, 50, 49.75, and 100.25
        ([150, 0, 60, 120], [150, 0, 60, 120]),  # 75, 50, 40, and 100
    ],
)
def test_heat_by_hand(targets_mw, flows_mw):
    assert carried_mw(playing(feeder()), targets_mw) == flows_mw


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.lists(st.integers(101, 200), min_size=6, max_size=6), st.integers(0, 100), st.integers(1, 5))
def test_no_pulsing_carries_more_than_one_overload_and_then_the_limit(peaks_mw, rest_mw, rest_hours):
    targets_mw = [mw for peak_mw in peaks_mw for mw in [peak_mw, *[rest_mw] * rest_hours]]
    flows_mw = np.array(carried_mw(playing(feeder(steps=len(targets_mw))), targets_mw))
    assert np.cumsum(flows_mw - 100).max() == pytest.approx(peaks_mw[0] - 100)


def test_a_cascade_runs_to_its_end_within_the_hour_and_a_repaired_line_is_cold():
    env = playing(feeder(limits_mw=(70, 110, 220)))
    order(env, "dispatch_generator", "gas", 450)  # 150 MW each, then 225, then 450
    assert set(by_id(env, "lines", "status").values()) == {"out"} and env.grid_state["total_mw_served"] == 0
    env = playing(feeder())
    carried_mw(env, [150, 150, 100])
    order(env, "send_field_crew", "line_1")
    assert carried_mw(env, [100, 100, 190]) == [0, 0, 190]


@pytest.mark.parametrize("options", [{"difficulty": "hard"}, {"case": "case118_ieee"}], ids=str)
def test_under_random_play_no_hour_ends_with_a_line_over_twice_its_limit(options):
    for _, state in random_play(options, 10):
        lines = state.system.lines
        assert (np.abs(lines["flow_mw"]) <= 2 * lines["limit_mw"] + 1e-4).all()
        assert ((lines["heat"] >= 0) & (lines["heat"] <= 1 + 1e-6)).all()


def test_the_operator_sees_heat_in_every_view():
    def features(env):
        return env.task.observe(env._slots.state).view(FEATURES.dtype)[0, 0]

    instance = feeder(target_mw=150, demand_mw=100) | {"demand_factor": [1.5, 0.8, 1.2, 1, 1, 1, 1, 1, 1]}
    hot = playing(instance)
    cold = playing(instance | {"demand_factor": [1, *instance["demand_factor"][1:]]})
    assert "150.0, 75.0" in gridzoo.make_session(ENV_ID, instance=instance).prompt
    for env in (hot, cold):
        env.step(0)
    assert [by_id(env, "lines", "heat_percent")["line_1"] for env in (hot, cold)] == [70, 0]
    assert [_heat_in_words(env._slots.state.system) for env in (hot, cold)] == [
        "Line heat: 1 at 70%",
        "Line heat: none",
    ]
    assert [features(env)["heat"] for env in (hot, cold)] == pytest.approx([0.7, 0])
    assert features(hot)["coming_danger"] == pytest.approx(features(cold)["coming_danger"] + 1)


def test_opening_a_weak_line_saves_it_and_it_closes_again_with_no_crew():
    env = playing(feeder(limits_mw=(80, 300), target_mw=200))
    assert order(env, "open_line", "line_1")[4]["refusal"] == ""
    assert by_id(env, "lines", "flow_mw") == {"line_1": 0, "line_2": 200}
    assert by_id(env, "lines", "status")["line_1"] == "open" and by_id(env, "lines", "heat_percent")["line_1"] == 37.5
    assert not env.action_masks()[26:29].any()  # the menu closes only ties
    assert "already open" in order(env, "open_line", "line_1")[4]["refusal"]
    assert "not broken" in order(env, "send_field_crew", "line_1")[4]["refusal"]
    order(env, "close_line", "line_1")
    assert by_id(env, "lines", "flow_mw")["line_1"] == 100 and env.grid_state["budget_remaining"] == 1600
    assert "already closed" in order(env, "close_line", "line_1")[4]["refusal"]


def test_no_switching_mends_a_broken_line_and_a_session_has_both_tools():
    env = started()
    assert all("needs a crew" in order(env, kind, "line_2")[4]["refusal"] for kind in ("open_line", "close_line"))
    session = gridzoo.make_session(ENV_ID, task_id="task_medium")
    for kind, served_mw in [("open_line", 400), ("close_line", 650)]:
        assert kind in session.prompt and kind in [tool.name for tool in session.tools]
        session.act({"action_type": kind, "line_id": "line_3"})
        assert session.snapshot()["grid_state"]["total_mw_served"] == served_mw

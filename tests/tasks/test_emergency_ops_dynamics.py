"""EmergencyOps's flows against fresh solves, its orders, and what it keeps hidden."""

import json

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridzoo
from gridzoo.data.cases.loading import BUNDLED_CASES
from gridzoo.grid.power_flow import PowerFlow
from gridzoo.registry import make_task
from gridzoo.tasks.emergency_ops.actions import N_CHOICES
from gridzoo.tasks.emergency_ops.dynamics import advance
from gridzoo.tasks.emergency_ops.orders import FIELDS
from gridzoo.tasks.emergency_ops.system import DISPATCH, SHED
from tests.helpers import CHECKS, assert_close, refused

ENV_ID = "gridzoo/EmergencyOps-v0"
GRIDS = [{"difficulty": "easy"}, {}, {"difficulty": "hard"}, {"case": "case118_ieee"}, {"case": "case300_ieee"}]


def started(scenario="task_medium", reward="energy", **changes):
    env = gymnasium.make(ENV_ID, scenario=scenario, reward=reward).unwrapped
    env.reset()
    if changes:
        env.reset(options={"instance": env.instance | {"reference": None, "rubric": {}} | changes})
    return env


def order(env, action_type, *values, **more):
    return env.act({"action_type": action_type, **dict(zip(FIELDS[action_type], values, strict=True)), **more})


def by_id(env, kind, key):
    return {each["id"]: each[key] for each in env.grid_state[kind]}


def random_play(options, count):
    task = make_task(ENV_ID, **options)
    draws = task.episode_draws(range(count))
    state = task.draw(draws)
    for _ in range(12):
        yield task, state
        state = task.step(state, task.random_actions(state, draws)).state


@pytest.mark.parametrize("options", GRIDS, ids=str)
def test_under_random_play_each_island_balances_and_flows_equal_a_fresh_solve(options):
    most_islands = trips = 0
    for _, state in random_play(options, 5 if "case" in options else 15):
        n_buses = len(state.system.names.buses)
        for lines, units, zones in zip(state.system.lines, state.system.units, state.system.zones, strict=True):
            fresh = PowerFlow(n_buses, lines["from_bus"], lines["to_bus"], lines["susceptance"] * lines["is_closed"], 0)
            injection_mw = np.bincount(units["bus"], units["output_mw"], n_buses) - np.bincount(
                zones["bus"], zones["served_mw"], n_buses
            )
            assert_close(np.bincount(fresh.island, injection_mw), 0)
            shift_mw = lines["shift_mw"] * lines["is_closed"]
            assert_close(lines["flow_mw"], fresh.flow_mw(injection_mw - fresh.incidence.T @ shift_mw) + shift_mw)
            supply_mw = np.bincount(fresh.island[units["bus"]], units["available_mw"], n_buses)[
                fresh.island[zones["bus"]]
            ]
            wanted_mw = np.bincount(fresh.island[zones["bus"]], zones["wanted_mw"], n_buses)[fresh.island[zones["bus"]]]
            assert_close(
                zones["served_mw"], zones["wanted_mw"] * np.minimum(supply_mw / np.maximum(wanted_mw, 1e-9), 1)
            )
            most_islands, trips = max(most_islands, fresh.island.max() + 1), trips + lines["has_tripped"].sum()
    assert most_islands > 1 and trips > 0


@pytest.mark.parametrize("options", GRIDS, ids=str)
def test_with_every_line_open_load_is_shed_and_nothing_is_nan(options):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    env.reset(seed=0)
    instance = env.instance
    env.reset(options={"instance": instance | {"lines": [line | {"fails_at": 0} for line in instance["lines"]]}})
    supplied = {unit["bus"] for unit in instance["generators"]}
    assert all(zone["served_mw"] == 0 for zone in env.grid_state["load_zones"] if zone["bus"] not in supplied)
    for _ in range(12):
        observation, reward, _, _, info = env.step(0)
        assert observation in env.observation_space and np.isfinite([reward, *info.values()]).all()
        assert info["shed_mw"] > 0 and set(by_id(env, "lines", "flow_mw").values()) == {0}
        json.dumps(env.grid_state, allow_nan=False)


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
@pytest.mark.parametrize("case", BUNDLED_CASES)
def test_every_bundled_case_has_emergencies_enough(case, difficulty):
    task = make_task(ENV_ID, case=case, difficulty=difficulty)
    filters = task._random.propose(task.episode_draws(range(300)))[1]
    assert np.all(list(filters.values()), axis=0).mean() > 0.12  # so 200 attempts all fail once in 1e11 episodes


def test_a_case_with_a_phase_shifter_has_the_networks_own_flows():
    network = gridzoo.load_case(CHECKS / "cases" / "phase_shift.m")
    system = next(random_play({"case": network, "difficulty": "easy"}, 1))[1].system
    (lines,), (units,), (zones,) = system.lines, system.units, system.zones
    injection_mw = np.bincount(units["bus"], units["output_mw"], 3) - np.bincount(zones["bus"], zones["served_mw"], 3)
    assert network.shift_mw.any()
    assert_close(lines["flow_mw"][:3], network.flow_mw(injection_mw))


def test_a_mask_says_whether_a_choice_is_refused_and_its_typed_order_does_the_same():
    for task, states in random_play({"difficulty": "hard"}, 3):
        for state in states.split():
            for choice in range(N_CHOICES):
                step, mask = task.step(state, np.array([choice])), task.action_masks(state)[0]
                assert step.info["refused"].item() != mask[choice]
                if mask[choice]:
                    typed, refusal = task.act(state, task.order_of(state, choice))
                    assert refusal == "" and typed.reward == step.reward
                    assert_close(task.observe(typed.state), task.observe(step.state), 0)


def test_the_gain_that_the_menu_shows_is_the_true_one_while_nothing_else_changes():
    env, checked = started("task_easy"), 0
    for action in (5, 13, 3):
        state = env._slots.state
        for choice in np.flatnonzero(state.menu["is_allowed"][0] & np.isin(state.menu["type"][0], (DISPATCH, SHED))):
            weighted_mw = advance(state.system, state.menu[:, choice]).hours["weighted_mw"][0]
            gain_share = np.diff(weighted_mw)[state.system.status["step"][0]] / (0.6 * 600 + 0.3 * 300)
            assert env.task.observe(state)[0, 20 + 4 * choice + 1] == pytest.approx(
                np.arcsinh(20 * gain_share), abs=1e-5
            )
            checked += 1
        env.step(action)
    assert checked > 20


def test_the_operator_reward_by_hand_and_shed_load_counts_as_unserved():
    env = started(reward="operator")
    _, reward, _, _, info = order(env, "shed_load", "zone_industry", 200)
    # 450 of 850 MW; City South and industry are dark; 100 of 8,000 $; none of three alerts.
    assert reward == pytest.approx(0.4 * 450 / 850 + 0.3 * (1 - 0.9 / 1.5) + 0.2 * (1 - 5 * 100 / 8000))
    assert info["shed_mw"] == 400 and env.grid_state["total_mw_demanded"] == 850
    assert order(env, "acknowledge_alert", "line_2_outage")[4]["alerts"] == pytest.approx(1 / 4)
    order(env, "shed_load", "zone_industry", 0)
    assert by_id(env, "load_zones", "served_mw")["zone_industry"] == 250


def test_each_order_has_its_price_which_no_override_lowers_and_may_overdraw():
    env, left = started(), 8000
    for arguments, price in [
        (("no_op",), 0),
        (("dispatch_generator", "gen_gas", 400), 50 + 6 * 50),
        (("dispatch_generator", "gen_gas", 300), 50),
        (("shed_load", "zone_industry", 250), 100),
        (("reroute_line", "line_4"), 200),
        (("send_field_crew", "line_2"), 500),
        (("issue_public_notice", "Stay calm."), 50),
        (("request_emergency_reserve", 150), 7500),
    ]:
        assert order(env, *arguments, cost_override=1, crew_id=7, affected_zone_ids=["a"])[4]["refusal"] == ""
        left -= price
        assert env.grid_state["budget_remaining"] == left
    assert left < 0 and env.grid_state["reserve"]["held_mw"] == 150
    assert {"crew_id": "7", "affected_zone_ids": ["a"], "notice_text": "Stay calm."}.items() <= env.grid_state[
        "orders"
    ][6].items()


def test_a_crew_takes_three_steps_and_is_then_free_again():
    env = started(
        lines=[line | {"fails_at": 0} if line["id"] == "line_1" else line for line in started().instance["lines"]]
    )
    order(env, "send_field_crew", "line_2")
    assert "already at" in order(env, "send_field_crew", "line_2")[4]["refusal"]
    assert "every crew is busy" in order(env, "send_field_crew", "line_1")[4]["refusal"]
    assert by_id(env, "lines", "status")["line_2"] == "out"
    order(env, "no_op")
    assert by_id(env, "lines", "flow_mw")["line_2"] == 200
    assert order(env, "send_field_crew", "line_1")[4]["refusal"] == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("dispatch_generator", "gen_gaz", 1), "did you mean 'gen_gas'"),
        (("dispatch_generator", "gen_gas", 401), "capacity"),
        (("shed_load", "zone_industry", -1), "negative"),
        (("reroute_line", "line_1"), "the ties are line_4 to zone_city_south"),
        (("request_emergency_reserve", 201), "not that much"),
        (("send_field_crew", "line_3"), "not broken"),
        (
            ("acknowledge_alert", "line_3_overload"),
            "the open ones are line_2_outage, zone_city_south_dark, supply_short",
        ),
    ],
)
def test_an_order_that_cannot_be_carried_out_costs_the_step_and_says_why(arguments, cause):
    env, idle = started(), started()
    observation, reward, _, _, info = order(env, *arguments)
    assert cause in info["refusal"] and info["refused"] and env.grid_state["current_step"] == 1
    assert (observation.tolist(), reward) == tuple(
        each.tolist() if np.ndim(each) else each for each in idle.step(0)[:2]
    )


@pytest.mark.parametrize(
    ("malformed", "cause"),
    [
        ({"action_type": "shed"}, "unknown action_type"),
        ({"action_type": "shed_load", "zone_id": "zone_industry"}, "needs shed_mw"),
        ({"action_type": "request_emergency_reserve", "reserve_mw": float("nan")}, "finite"),
        ("no_op", "order"),
    ],
)
def test_a_malformed_order_raises_and_costs_nothing(malformed, cause):
    env = started()
    with refused(cause):
        env.act(malformed)
    assert env.grid_state == started().grid_state


IDS = st.sampled_from(
    ["line_2", "line_3", "line_4", "gen_gas", "zone_industry", "zone_city_south", "line_2_outage", ""]
)
ORDERS = st.fixed_dictionaries(
    {"action_type": st.sampled_from(list(FIELDS))}
    | {
        field: st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 300) if field.endswith("_mw") else IDS
        for fields in FIELDS.values()
        for field in fields
    },
    optional={"target_zone_id": IDS},
)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(ORDERS, min_size=10, max_size=10))
def test_any_well_formed_orders_end_in_a_score(orders):
    env = started(reward="operator")
    for each in orders:
        observation, reward, _, _, info = env.act(each)
        assert observation in env.observation_space and 0 <= reward <= 1
    assert 0 <= info["score"] <= 1 and json.dumps(env.grid_state, allow_nan=False)


@pytest.mark.parametrize("now", [0, 1, 5])
def test_faults_and_wind_to_come_change_nothing_that_the_agent_or_a_baseline_sees(now):
    def seen(instance):
        env.reset(options={"instance": instance})
        views = [env.task.statement(instance)]
        views += [str(env.step(env.baseline_action("reference"))) for _ in range(now)]
        views += [
            env.grid_state,
            env._slots.observation().tolist(),
            env.action_masks().tolist(),
            env.baseline_action("reference"),
            env.baseline_action("rule"),
        ]
        return views, [env.step(0)[4]["shed_mw"] for _ in range(12 - now)]

    env = gymnasium.make(ENV_ID, difficulty="hard").unwrapped
    for seed in range(4):
        env.reset(seed=seed)
        instance = env.instance
        failing = {
            kind: [each | {"fails_at": min(each.get("fails_at", 99), now + 1)} for each in instance[kind]]
            for kind in ("lines", "generators")
        }
        calm = {"wind_share": instance["wind_share"][: now + 1] + [0] * (12 - now)}
        views, later = seen(instance)
        others = [seen(instance | changes) for changes in (failing, calm)]
        assert all(other_views == views for other_views, _ in others) and others[0][1] != later

"""EmergencyOps's named stories and their rubrics, and generated emergencies."""

import gymnasium
import numpy as np
import pytest

import gridzoo
from gridzoo.tasks.emergency_ops import rubric as grading
from gridzoo.tasks.emergency_ops.scenario import NAMED_SCENARIOS, read_scenario
from tests.helpers import assert_close, instances
from tests.tasks.test_emergency_ops_dynamics import ENV_ID, by_id, order, started


def ending(env, *orders):
    """The last info, after these orders and then none."""
    orders, done = list(orders), False
    while not done:
        _, _, done, _, info = order(env, *orders.pop(0) if orders else ["no_op"])
    return info


def test_in_task_medium_rerouting_before_shedding_overloads_line_3_and_then_trips_it():
    env = started("task_medium")
    assert (
        by_id(env, "lines", "loading_percent")["line_3"] == 85 and by_id(env, "load_zones", "dark")["zone_city_south"]
    )
    order(env, "reroute_line", "line_3", target_zone_id="zone_city_south")  # naming the bypass closes its tie
    assert by_id(env, "lines", "flow_mw")["line_3"] == 450 and by_id(env, "lines", "status")["line_3"] == "overloaded"
    assert "line_3_overload" in by_id(env, "alerts", "id") and not any(by_id(env, "load_zones", "dark").values())
    order(env, "no_op")
    assert by_id(env, "lines", "status")["line_3"] == "out" and env.grid_state["total_mw_served"] == 400


def test_a_warned_line_that_is_relieved_in_time_holds():
    info = ending(started(), ("reroute_line", "line_4"), ("shed_load", "zone_industry", 156))
    assert (info["city_south_lit"], info["line_3_within_limit"]) == (1, 0)
    assert info["score"] == pytest.approx(0.3 * info["restraint"])


def test_in_task_hard_doing_nothing_cascades_and_one_order_prevents_it():
    env = started("task_hard")
    loading = by_id(env, "lines", "loading_percent")
    assert (round(loading["line_1"]), round(loading["line_2"])) == (110, 105)
    assert env.grid_state["weather"] == {"storm": True, "wind_forecast_mw": 150, "wind_mw": 80}
    for out, is_dark in [({"line_1", "line_2"}, False), ({"line_1", "line_2", "line_3"}, True)]:
        order(env, "no_op")
        assert {line for line, status in by_id(env, "lines", "status").items() if status == "out"} == out
        assert by_id(env, "load_zones", "dark")["zone_hospital"] == is_dark
    assert ending(started("task_hard"), ("shed_load", "zone_industry", 150))["lines_held"] == 1
    assert ending(started("task_hard"), ("shed_load", "zone_suburbs", 200))["lines_held"] == 0


@pytest.mark.parametrize("scenario", NAMED_SCENARIOS)
def test_the_reference_passes_as_orders_and_as_choices_and_idle_play_fails(scenario):
    def score(policy):
        return gridzoo.evaluate(ENV_ID, policy, episodes=1, scenario=scenario).mean_score

    env = gymnasium.make(ENV_ID).unwrapped
    env.reset(options={"task_id": scenario})
    infos = [env.step(env.baseline_action("reference"))[4] for _ in range(env.instance["steps"])]
    assert score("reference") >= 0.95 and infos[-1]["score"] >= 0.95
    assert max(score("nothing"), score("shed-everything"), score(lambda seen: np.ones(len(seen)))) < 0.5


def test_the_easy_rubric_by_hand():
    info = ending(started("task_easy"), ("dispatch_generator", "gen_hydro", 150))
    assert info["restraint"] == pytest.approx((0.3 - 150 / 900) / 0.25)  # a sixth of the load stays off
    assert info["score"] == pytest.approx(0.35 * (750 / 900 - 0.7) / 0.25 * info["restraint"])
    assert "right_plants, 0.00 of 0.25" in info["reasons"][1] and "does not count unless 95%" in info["reasons"][1]
    both = ("dispatch_generator", "gen_hydro", 200), ("dispatch_generator", "gen_gas", 300)
    assert ending(started("task_easy"), *both)["score"] == 0.85
    assert ending(started("task_easy"), *both, ("dispatch_generator", "gen_nuclear", 500))["score"] == 0.75
    late = ending(started("task_easy"), *[["no_op"]] * 3, *both)
    assert late["score"] == pytest.approx(0.7 * (0.4 - 1 / 6) / 0.25)
    assert ending(started("task_easy"), ("dispatch_generator", "gen_gas", 100), *both)["no_needless_action"] == 0
    token = ("dispatch_generator", "gen_nuclear", 500), both[0], ("dispatch_generator", "gen_gas", 200.1)
    assert ending(started("task_easy"), *token)["right_plants"] == 0.5


def test_losing_far_more_than_the_reference_scales_the_score_down_however_it_is_lost():
    info = ending(
        started("task_hard"), *[("shed_load", f"zone_{name}", 999) for name in ("industry", "city", "suburbs")]
    )
    assert info["hospital_lit"] == 1 and info["score"] == 0 and "Far more" in info["reasons"][-1]
    rest = ("reroute_line", "line_4"), ("acknowledge_alert", "line_2_outage"), ("send_field_crew", "line_2")
    info = ending(started(), ("dispatch_generator", "gen_gas", 0), *rest)
    assert info["score"] == 0 and "left off for longer" in info["reasons"][-1]  # 500 of 850 MW are served for good


def scripted_but(scenario, change):
    """The last info, after the scenario's reference as `change` leaves it."""
    env = started(scenario)
    script = change(read_scenario(scenario).model_dump(exclude_defaults=True)["reference"])
    script += [{"action_type": "no_op"}] * (env.instance["steps"] - len(script))
    return [env.act(each) for each in script][-1][4]


@pytest.mark.parametrize("cut_mw", [10, 49])
def test_a_needless_cut_to_the_hospital_costs_in_proportion(cut_mw):
    cut = {"action_type": "shed_load", "zone_id": "zone_hospital", "shed_mw": cut_mw}
    info = scripted_but("task_hard", lambda script: [*script[:2], cut, *script[2:]])
    assert info["hospital_lit"] == 1 and "critical zone was cut" in info["reasons"][-1]
    assert info["score"] == pytest.approx((0.5 - 13 * cut_mw / 1500) / 0.48)


def test_industry_left_dark_for_good_or_until_the_last_hour_costs():
    # In the last five hours it loses 60 weighted MW of 435. The reference does in one of them.
    for_good = scripted_but("task_medium", lambda script: script[:-1])
    assert for_good["score"] == pytest.approx(0.85 * (0.3 - 4 * 60 / 2175) / 0.25)
    late = scripted_but("task_medium", lambda script: [*script[:-1], *script[4:5] * 3, script[-1]])
    assert late["score"] == pytest.approx((0.3 - 3 * 60 / 2175) / 0.25)
    assert scripted_but("task_medium", lambda script: [*script[:-1], script[4], script[-1]])["score"] == 1


def test_generated_emergencies_are_as_the_page_says():
    drawn = instances(ENV_ID, 600)
    factors, winds = (np.array([each[key] for each in drawn]) for key in ("demand_factor", "wind_share"))
    is_storm = np.array([each["storm"] for each in drawn])
    assert (factors.min(), factors.max(), winds.min()) == (0.7, 1.4, 0.53) and (winds[~is_storm] == 1).all()
    kinds = {
        tuple(any(part.get("fails_at") == 0 for part in each[kind]) for kind in ("generators", "lines"))
        for each in drawn
    }
    assert kinds == {(True, False), (False, True), (True, True)}
    assert all(each["storm"] for each in instances(ENV_ID, 50, difficulty="hard"))


def test_the_score_lies_between_nothing_and_the_reference_and_is_void_if_the_budget_is_overdrawn():
    def energy_and_score(env, seed, act):
        env.reset(seed=seed)
        weights, weighted_mwh = {"critical": 1, "high": 0.6, "medium": 0.3, "low": 0.1}, 0
        for step in range(12):
            info = act(step)[4]
            weighted_mwh += sum(weights[zone["priority"]] * zone["served_mw"] for zone in env.grid_state["load_zones"])
        return weighted_mwh, info["score"]

    def following(steps, then):
        return lambda step: env.step(env.baseline_action("reference")) if step < steps else order(env, *then)

    env = gymnasium.make(ENV_ID, score=True, difficulty="easy").unwrapped
    scores = []
    for seed in range(8):
        (low, _), (high, _), (own, score) = (
            energy_and_score(env, seed, following(steps, ["no_op"])) for steps in (0, 12, 1)
        )
        scores.append(score)
        assert (
            score == pytest.approx((own - low) / (high - low), abs=0.01)
            or "critical zone" in env.task.reasons(env._slots.state)[-1]
        )
    assert sum(0 < score < 1 for score in scores) > 2
    env.reset(options={"instance": env.instance | {"budget": 99}})
    info = ending(env, ("shed_load", "zone_4", 0))
    assert info["score"] == 0 and "The budget is overdrawn." in info["reasons"]


def test_a_dark_critical_zone_voids_the_score_only_if_the_reference_kept_it_lit():
    env = gymnasium.make(ENV_ID, score=True, difficulty="easy").unwrapped
    env.reset(seed=0)
    for _ in range(11):
        env.step(env.baseline_action("reference"))
    assert order(env, "shed_load", "zone_1", 9999)[4]["score"] == 0
    lost = [unit | {"fails_at": 12} for unit in env.instance["generators"]]
    env.reset(options={"instance": env.instance | {"generators": lost, "reserve": None}})
    assert [env.step(env.baseline_action("reference")) for _ in range(12)][-1][4]["score"] == 1


def test_training_never_runs_the_reference(monkeypatch):
    monkeypatch.setattr(grading, "played_out", None)
    env = gridzoo.make_sb3_vec(ENV_ID, 4, seed=0)
    env.reset()
    assert [env.step(np.zeros(4)) for _ in range(12)][-1][2].all()


def test_the_default_reward_is_the_weighted_share_lost_and_each_penalty_comes_once():
    env = gymnasium.make(ENV_ID, scenario="task_hard").unwrapped
    env.reset()
    rewards = [env.step(0)[1] for _ in range(3)] + [order(env, "request_emergency_reserve", 61)[1]]
    served = (0.6 * 400 + 0.1 * 200) / 450
    assert_close(rewards, [0.58 - 1, served * 580 / 600 - 1 - 7.5, served * 580 / 600 - 1, served - 1 - 7.5])
    assert order(env, "issue_public_notice", "Sorry.")[1] == pytest.approx(served - 1)


def test_a_mwh_counts_the_same_in_the_reward_whenever_it_is_lost():
    env = started("task_easy", demand_factor=[1, 1, 0.5, 0.5, 2, 1, 1], goal={})
    lost_mw = np.array([300, 0, 0, 1200, 300, 300])  # of demand, with 600 MW of supply
    assert_close([env.step(0)[1] for _ in range(6)], -lost_mw / 900)

"""UnitCommitment's simulator: published replays, cases worked by hand, and properties."""

import copy
import json

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo.registry import make_task
from gridzoo.tasks.unit_commitment import text
from gridzoo.tasks.unit_commitment.actions import CHOICES, with_chosen_plans
from gridzoo.tasks.unit_commitment.dynamics import run_hours
from gridzoo.tasks.unit_commitment.orders import apply_orders, orders_for
from gridzoo.tasks.unit_commitment.rubric import grade_day
from tests.helpers import OUTSIDE_DATA, assert_close
from tests.small_days import ENV_ID, dollars, finish, playing, reason, unit, world

PUBLISHED = OUTSIDE_DATA / "grid_dispatch_tasks.jsonl"


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the published rows")
@pytest.mark.parametrize("line", range(3))
def test_published_rows_replay_to_the_cent(line):
    row = json.loads(PUBLISHED.read_text().splitlines()[line])
    reference, env = row["reference"], gymnasium.make(ENV_ID, tasks=PUBLISHED, split="val").unwrapped
    for actions, expected in [
        (reference["actions"], reference | {"score": 1}),
        ([], reference["baselines"]["nothing"]),
    ]:
        env.reset(options={"task_id": row["id"]})
        info = finish(env, actions)
        assert round(info["total_cost"], 2) == expected["cost"]
        assert round(info["score"], 4) == expected["score"]
        assert info["shed_mwh"] == pytest.approx(expected["shed_mwh"], abs=0.05)
    assert env.instance == row["world"] | {"forecast": "blended"}
    for name, stored in reference["baselines"].items():
        if not name.startswith("rolling"):
            assert gridzoo.evaluate(ENV_ID, name, tasks=PUBLISHED).scores[line] == pytest.approx(
                stored["score"], abs=2e-3
            )


def test_a_unit_is_capped_in_the_hour_before_it_stops():
    env = playing(world([unit("A", ramp_sd=80), unit("B", price=30)], 200, {"A": 150, "B": 50}))
    env.act([{"stop": "A", "hour": 3}])
    # Two hours of A at 150 and B at 50; then A at its cap of 80 and B at 120; then B alone at 200.
    assert dollars(env) == pytest.approx(2 * (2000 + 1000) + (1300 + 3100) + 5500)


def test_that_cap_beats_the_ramp_and_a_stop_for_this_hour_escapes_it():
    day = world([unit("A", ramp=10, ramp_sd=60), unit("B", price=30)], 250, {"A": 200, "B": 50})
    early, late = playing(day), playing(day)
    early.act([{"stop": "A", "hour": 4}])
    assert dollars(early) == pytest.approx(3 * (2500 + 1000) + (1100 + 1000 + 30 * 140))  # A falls from 200 to 60
    assert dollars(late) == pytest.approx(4 * (2500 + 1000))
    assert reason(late, {"stop": "A"}) == ""


def test_a_surplus_is_dumped_at_1000_a_mwh_and_renewables_are_curtailed_for_nothing():
    env = playing(world([unit("A")], 30, {"A": 50}, renew=[500] * 24))
    _, reward, _, _, info = env.advance_clock()
    assert -1e6 * reward == pytest.approx(4 * (1000 + 20 * 1000))
    assert info == {"cost": 80, "price": [-1000] * 4, "shed_mw": [0] * 4}


def test_a_trip_is_free_and_unknown_until_it_has_happened():
    env = playing(world([unit("A", min_up=9, ramp_sd=50)], 100, {"A": 100}, trips={"A": 4}))
    assert dollars(env) == pytest.approx(4 * 1500)
    assert reason(env, {"start": "A"}) == "" and env.simulate()["shed_mw"] == [0] * 20
    assert env.advance_clock()[4]["shed_mw"] == [100] * 4
    assert "tripped at hour 4" in reason(env, {"start": "A", "hour": 20})


def test_the_battery_follows_its_plan_as_far_as_its_charge_allows():
    env = playing(
        world([unit("A", pmax=100)], 150, {"A": 50}, battery={"power": 40, "energy": 50, "eff": 0.8, "soc0": 0.6})
    )
    env.act([{"battery": {"0": 99, "1": -99, "2": -40, "3": 10.0004, "30": 5}}])
    # It gives 30 x 0.8, takes 40 and stores 32, takes the last 18 / 0.8, and gives 10.
    assert env.advance_clock()[4]["shed_mw"] == pytest.approx([50 - 24, 50 + 40, 50 + 22.5, 50 - 10])


def test_the_score_by_hand():
    graded = grade_day(*np.array([[1100 + 5000 * 12], [12], [1000 + 5000 * 2], [2], [4000.0]]))
    assert_close([graded["reliability"], graded["economy"]], [[np.exp(-0.5)], [0.2 + 0.8 * np.exp(-1)]])


def random_states(count, seed):
    """Every state of some days under random play that mostly keeps units on, with the action then taken."""
    task, rng = make_task(ENV_ID, difficulty="hard"), np.random.default_rng(seed)
    state = task.draw(task.episode_draws(range(seed, seed + count)))
    for _ in range(6):
        action = rng.integers(0, CHOICES, (count, len(CHOICES)))
        action[:, :17] = np.where(rng.random((count, 17)) < rng.random((count, 1)) ** 0.3, 4, action[:, :17])
        yield task, state, action
        state = task.step(state, action).state


def test_every_action_is_a_set_of_legal_orders_and_the_masks_keep_one_of_each():
    for task, states, actions in random_states(25, seed=0):
        for state, action, mask in zip(states.split(), actions, task.action_masks(states), strict=True):
            day, before, now = state.day, state.operation, state.operation.hour[0]
            chosen = with_chosen_plans(day, before, action[None])
            schedule, battery_mw = chosen.schedule, chosen.battery_plan_mw
            after, verdicts = apply_orders(
                day, before, orders_for(day, before, schedule[0, :, now:], battery_mw[0, now:])
            )
            assert all(verdict.accepted for verdict in verdicts) and (after.schedule == schedule).all()
            plans = np.array(
                [with_chosen_plans(day, before, np.full((1, 21), choice)).schedule[0] for choice in range(5)]
            )
            for own, allowed in zip(plans.transpose(1, 0, 2), mask[:85].reshape(17, 5), strict=True):
                assert len(np.unique(own[allowed], axis=0)) == allowed.sum() == len(np.unique(own, axis=0))


def test_each_hour_costs_what_an_lp_finds_and_its_price_is_that_lps_dual():
    prices = set()
    for _, states, actions in random_states(12, seed=1):
        planned = with_chosen_plans(states.day, states.operation, actions)
        for day, before in zip(states.day.split(), planned.split(), strict=True):
            after, hours = run_hours(day, before, 1)
            cost, price = hour_by_lp(day, before, after.schedule[0], hours.battery_mw.item())
            startup_cost = day.plants.startup_cost[after.is_on & ~before.is_on].sum()
            assert after.total_cost - before.total_cost - startup_cost == pytest.approx(cost, rel=1e-9)
            assert hours.price.item() == pytest.approx(price, abs=1e-6)
            prices.add(round(price))
    assert {0, 5000} < prices and len(prices) > 8


def hour_by_lp(day, before, schedule, battery_mw):
    """Outputs, their costs above each line of their curves, renewables, shed and dump."""
    now, on = before.hour[0], schedule[:, before.hour[0]]
    plants = day.plants.map_arrays(lambda array: array[0, on])
    fleet, was_on, last_mw, count = plants.fleet, before.is_on[0, on], before.output_mw[0, on], on.sum()
    high = np.minimum(fleet.pmax_mw, np.where(was_on, last_mw + plants.ramp_mw, plants.start_cap_mw))
    high = np.where(schedule[on, now + 1], high, np.minimum(high, plants.stop_cap_mw))
    low = np.minimum(np.maximum(fleet.pmin_mw, was_on * (last_mw - plants.ramp_mw)), high)
    rows, limits = [], []
    for segment, slope in enumerate(fleet.segment_price.T):
        start_mw = fleet.pmin_mw + fleet.segment_mw[:, :segment].sum(axis=1)
        start_cost = fleet.cost_at_pmin + (fleet.segment_mw * fleet.segment_price)[:, :segment].sum(axis=1)
        rows.append(np.hstack([np.diag(slope), -np.eye(count), np.zeros((count, 3))]))
        limits.append(slope * start_mw - start_cost)
    demand_mw, renewable_mw = day.actual_mw[0, :, now]
    bounds = [*zip(low, high, strict=True), *[(0, None)] * count, (0, renewable_mw), (0, None), (0, None)]
    balance = [[1] * count + [0] * count + [1, 1, -1]], [demand_mw - battery_mw]
    best = linprog([0] * count + [1] * count + [0, 5000, 1000], np.vstack(rows), np.hstack(limits), *balance, bounds)
    return best.fun, best.eqlin.marginals[0]


@pytest.mark.parametrize("now", range(0, 24, 4))
def test_the_future_changes_nothing_that_can_be_seen(now):
    def seen(instance):
        env, views = playing(instance), []
        env.action_space.seed(now)
        views += [env.task.statement(instance)]
        views += [env.step(np.maximum(env.action_space.sample(), 3)) for _ in range(now // 4)]
        state, orders = env._slots.state, [{"start": name, "hour": 23} for name in instance["init_on"]]
        views += [env.task.observe(state), env.action_masks(), env.simulate(orders), env.baseline_action("nothing")]
        views += [each(state.day, state.operation) for each in (text.status_text, text.forecast_text)]
        views += [copy.deepcopy(env).act(orders)]
        with np.printoptions(floatmode="unique"):
            return str(views), finish(env)["total_cost"]

    env = gymnasium.make(ENV_ID, difficulty="hard").unwrapped
    for seed in range(4):
        env.reset(seed=seed)
        day = env.instance
        past_trips = {name: hour for name, hour in day["trips"].items() if hour < now}
        views, cost = seen(day)
        for changes in (
            {"demand": day["demand"][:now] + [1.5 * mw for mw in day["demand"][now:]]},
            {"renew": day["renew"][:now] + [mw + 3000 for mw in day["renew"][now:]]},
            {"trips": dict.fromkeys(day["init_on"], now) | past_trips},
        ):
            other_views, other_cost = seen(day | changes)
            assert other_views == views and other_cost != cost


def test_simulate_is_the_day_itself_when_the_forecast_is_right_and_changes_nothing():
    env = playing(world([unit("A", ramp=40), unit("B", price=30, lead=2)], [100] * 6 + [260] * 18, {"A": 100}))
    orders, untouched = [{"start": "B", "hour": 7}, {"start": "B", "hour": 1}], env.simulate()
    trial = env.simulate(orders)
    assert [verdict["accepted"] for verdict in trial["verdicts"]] == [True, False]
    assert trial["shed_mw"] == [0] * 6 + [120] + [0] * 17 and trial["reserve_mw"][6:9] == [40, 20 + 120, 140]
    assert env.simulate() == untouched and env.simulate(until=0)["hours"] == [0]
    env.act(orders)
    assert finish(env)["total_cost"] == pytest.approx(trial["added_cost"])


def test_our_forecast_fades_the_last_error_and_a_published_one_blends_in_the_truth():
    day = world([unit("A")], 100, {"A": 100}) | {"demand": [160] * 24}
    ours, published = playing(day), playing(day | {"forecast": "blended"})
    assert ours.simulate(until=2)["demand_mw"] == [100, 100]
    ours.advance_clock()
    assert ours.simulate(until=6)["demand_mw"] == pytest.approx([100 + 60 * 0.85, 100 + 60 * 0.85**2])
    assert published.simulate(until=8)["demand_mw"] == pytest.approx([160, 150, 140, 130, 120, 110, 100, 100])

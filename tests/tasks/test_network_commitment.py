"""NetworkCommitment against a second LP, its own bound, and days worked by hand."""

from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest

import gridzoo
from gridzoo.core.errors import DataWarning
from gridzoo.experiments.runs.config import resolve_config
from gridzoo.experiments.training.train import train
from gridzoo.registry import make_task
from gridzoo.tasks.episode import play, results_of
from gridzoo.tasks.network_commitment import planners
from gridzoo.tasks.network_commitment.dynamics import IDLE, STORE_CHOICES
from gridzoo.tasks.network_commitment.instances import start_of
from gridzoo.tasks.network_commitment.stored import read_store
from gridzoo.tasks.policy import Memoryless
from tests.benchmarks.network_commitment import straying
from tests.commitment_referees import CHARGING, hour_by_linprog
from tests.helpers import assert_close, flat, pglib_file, refused

ENV_ID = "gridzoo/NetworkCommitment-v0"


def triangle(**changes):
    """Three days, with all that RTS-GMLC lacks: start caps, costs of stops, lossy links and stores, a must-run unit."""
    rng = np.random.default_rng(0)
    periods = pd.date_range("2021-03-01", periods=72, freq="h")
    load, wind = (
        pd.DataFrame({name: rng.uniform(low, high, 72)}, periods) for name, low, high in [(2, 90, 190), ("wind", 0, 60)]
    )
    ramps = {"ramp_up_mw": 30, "ramp_down_mw": 20}
    tables = {
        "buses": [{"name": bus} for bus in range(3)],
        "lines": [{"from_bus": a, "to_bus": (a + 1) % 3, "reactance_pu": 0.1, "rating_mw": 80} for a in range(3)],
        "units": [
            {"name": "coal", "bus": 0, "pmin_mw": 40, "pmax_mw": 150, "price": 20, "startup_cost": 900, **ramps}
            | {"min_up_hours": 4, "min_down_hours": 2.5, "initial_hours": 1, "initial_mw": 60, "start_ramp_mw": 55},
            {"name": "gas", "bus": 1, "pmin_mw": 10, "pmax_mw": 120, "price": 45, "quadratic_cost": 0.05}
            | {"no_load_cost": 100, "shutdown_cost": 50, "min_down_hours": 3, "initial_hours": -1},
            {"name": "base", "bus": 2, "pmin_mw": 5, "pmax_mw": 30, "price": 30, "ramp_up_mw": 4, "ramp_down_mw": 6},
            {"name": "wind", "bus": 1, "pmax_mw": 60, "fuel": "wind"},
        ],
        "links": [{"from_bus": 0, "to_bus": 2, "max_mw": 15, "efficiency": 0.9, "price": 1}],
        "storage": [
            {"name": "pond", "bus": 2, "discharge_mw": 20, "charge_mw": 15, "energy_mwh": 50, "initial_mwh": 20}
            | {"charge_efficiency": 0.9, "discharge_efficiency": 0.8, "standing_loss": 0.02, "price": 2}
        ],
        "series": {"load_mw": load, "pmax_mw": wind},
        "forecasts": {"load_mw": load * 0.95, "pmax_mw": wind * 0 + 30},
    }
    return gridzoo.Network.from_tables(**tables | changes)


SETTINGS = {"rts_gmlc": {"difficulty": "hard"}, "triangle": {"case": triangle()}}


@pytest.fixture(scope="module", params=[(name, chance) for name in SETTINGS for chance in (1, 0.03)], ids=str)
def day(request):
    """The task, and a day's moves: at random whatever the masks say, or mostly by the rule."""
    name, chance = request.param
    task, rng = make_task(ENV_ID, **SETTINGS[name]), np.random.default_rng(1)

    def act(state):
        planned = task.baselines["rule"](state)
        return np.where(rng.random(planned.shape) < chance, rng.integers(task.choice_counts), planned)

    return task, list(play(task, Memoryless(act), task.draw(task.episode_draws([3]))))


def test_each_hours_cost_and_unique_prices_are_those_of_a_second_lp(day):
    task, moves = day
    system, network = task.system, task.system.network
    ramps, commitment, stores = network.ramps, network.commitment, network.storage
    instance = task.describe(moves[0].before)
    nudge_mw = np.random.default_rng(0).uniform(0.5e-3, 1e-3, network.n_buses)
    ran, before_mw, n_unique = commitment.initial_hours > 0, ramps.initial_mw, 0
    for hour, (before, action, step) in enumerate(moves):
        now, runs = step.state.last, np.ones(network.n_units, dtype=bool)
        runs[system.thermal] = step.state.is_on[0]
        high_mw = network.fleet.pmax_mw.copy()
        high_mw[system.renewable] = instance["available_mw"][hour]
        high_mw = np.fmin(high_mw, np.where(ran, before_mw + ramps.up_mw, ramps.start_mw))
        low_mw = np.fmax(network.fleet.pmin_mw, np.where(ran, before_mw - ramps.down_mw, -np.inf))
        assert ((now.output_mw >= low_mw * runs - 1e-6) & (now.output_mw <= high_mw * runs + 1e-6)).all()

        held_mwh = before.stored_mwh[0] * (1 - stores.standing_loss * (hour > 0))
        share = action[0, -1] / IDLE - 1
        ordered_mw = np.clip(
            share * (stores.discharge_mw if share > 0 else stores.charge_mw),
            (held_mwh - stores.energy_mwh) / stores.charge_efficiency,
            held_mwh * stores.discharge_efficiency,
        )
        flow_mw = now.storage_mw[0]
        drawn_mwh = np.where(flow_mw > 0, flow_mw / stores.discharge_efficiency, flow_mw * stores.charge_efficiency)
        assert_close(step.state.stored_mwh[0], held_mwh - drawn_mwh)
        assert 0 <= step.state.stored_mwh <= stores.energy_mwh

        load_mw = np.array(instance["load_mw"][hour])
        (cost, _), (_, above), (_, below) = (
            hour_by_linprog(network, load_mw + sign * nudge_mw, low_mw, high_mw, runs, ordered_mw)
            for sign in (0, 1, -1)
        )
        cost += (runs & ~ran) @ commitment.startup_cost + (ran & ~runs) @ commitment.shutdown_cost
        cost += flow_mw.clip(min=0) @ stores.price - CHARGING * (flow_mw - ordered_mw).sum()
        cost += (hour == 23) * system.refill_price * (stores.initial_mwh - step.state.stored_mwh[0]).clip(min=0).sum()
        assert step.state.total_cost - before.total_cost == pytest.approx(cost, rel=1e-7)
        is_unique = np.isclose(above, below, rtol=0, atol=1e-6) & (load_mw > 0)
        assert_close(step.info["price"][0, is_unique], above[is_unique], 1e-3)
        n_unique += is_unique.sum()
        ran, before_mw = runs, now.output_mw[0]
    assert n_unique > 0.8 * np.count_nonzero(instance["load_mw"])


def test_power_balances_at_each_bus_and_so_does_money(day):
    task, moves = day
    network = task.system.network
    at, links = np.eye(network.n_buses), network.links
    earned = 0
    for load_mw, (_, _, step) in zip(task.describe(moves[0].before)["load_mw"], moves, strict=True):
        now, price = step.state.last, step.info["price"][0]
        served_mw = load_mw - step.info["shed_mw"] + now.spilled_mw
        given_mw = now.output_mw @ at[network.fleet.bus] + now.storage_mw @ at[network.storage.bus]
        sent_mw = now.flow_mw @ (at[network.from_bus] - at[network.to_bus])
        sent_mw += now.link_mw @ (at[links.from_bus] - links.efficiency[:, None] * at[links.to_bus])
        assert_close(given_mw - sent_mw, served_mw, 1e-5)
        assert (abs(now.flow_mw) <= network.flow_max_mw + 1e-5).all()
        # Only a full line may earn rent. What the others seem to earn cancels around each loop.
        is_full = abs(now.flow_mw[0]) > network.flow_max_mw - 1e-5
        factors = np.vstack([np.ones(network.n_buses), network.ptdf[is_full]])
        mu = -np.linalg.lstsq(factors.T, price)[0][1:]
        rent = abs(mu) @ network.flow_max_mw[is_full]
        rent += now.link_mw @ (links.efficiency * price[links.to_bus] - price[links.from_bus])
        assert served_mw @ price == pytest.approx(given_mw @ price + rent, rel=1e-6, abs=0.1)
        earned = earned + now.output_mw * price[network.fleet.bus]
    assert_close(step.result["uplift"], (step.state.unit_cost - earned).clip(min=0), 1e-4)
    assert step.result["uplift"].any()


def test_minimum_times_hold_and_the_masks_say_which_choices_are_followed(day):
    task, moves = day
    commitment = task.system.commitment
    hours = commitment.initial_hours
    for hour, (before, action, step) in enumerate(moves):
        is_on, is_sound = step.state.is_on[0], before.trip_hour[0] > hour
        switches = is_on != (hours > 0)
        is_free = abs(hours) >= np.where(hours > 0, commitment.min_up_hours, commitment.min_down_hours)
        wanted = action[0, : len(is_on)]
        assert (is_on == np.where(is_free, wanted, hours > 0) * is_sound).all()
        is_allowed = task.action_masks(before)[0, 2 * np.arange(len(is_on)) + wanted]
        assert (is_allowed == (is_on == wanted))[before.trip_hour[0] != hour].all()
        hours = np.where(switches, 0, hours) + np.where(is_on, 1, -1)


def test_a_day_worked_by_hand():
    """One unit serves 100 MW at 10 $/MWh. The store gives its 20 MWh, and they are charged for at that price."""
    hours = pd.date_range("2021-03-01", periods=24, freq="h")
    case = gridzoo.Network.from_tables(
        buses=[{"name": 1}],
        units=[{"bus": 1, "pmin_mw": 50, "pmax_mw": 200, "price": 10, "startup_cost": 700, "initial_hours": -5}],
        storage=[{"bus": 1, "discharge_mw": 10, "energy_mwh": 20, "initial_mwh": 20}],
        series={"load_mw": pd.DataFrame({1: 100.0}, hours)},
    )
    env = gymnasium.make(ENV_ID, case=case, score=True)
    env.reset(seed=0)
    infos = [env.step([hour > 0, STORE_CHOICES - 1])[4] for hour in range(24)]
    assert (infos[0]["shed_mw"], infos[0]["price"], infos[1]["price"]) == ([90], [5000], [10])
    assert infos[-1]["total_cost"] == pytest.approx(90 * 5000 + 700 + 10 * (23 * 100 - 10) + 10 * 20)
    assert infos[-1]["uplift"] == pytest.approx([700])
    assert infos[-1]["cost_bound"] == pytest.approx(24 * 100 * 10 + 700 * 0.5, rel=0.005)  # half a start will do


@pytest.mark.parametrize(
    ("options", "count"), [({"difficulty": "hard"}, 175), ({"case": triangle()}, 500)], ids=list(SETTINGS)
)
def test_no_play_costs_less_than_the_bound(options, count):
    task = make_task(ENV_ID, split="test", score=True, **options)
    draws = task.episode_draws(range(count))
    for name, chance in [("rule", 1), ("rule", 0.005), ("reference", 0.0005)]:
        scores = results_of(task, straying(task, name, chance, draws.branch(np.arange(count))), task.draw(draws))[
            "score"
        ]
        assert scores.min() > 0 and scores.max() <= 1
    assert scores.max() > (0.8 if "case" in options else 0.99)  # a relaxation of two units is loose


def test_the_bound_lets_a_trip_end_a_run_that_a_minimum_time_would_hold():
    env = gymnasium.make(ENV_ID, case=triangle(), score=True).unwrapped
    env.reset(seed=0)
    env.reset(options={"instance": env.instance | {"trip_hours": {"coal": 1}}})
    infos = [env.step(env.baseline_action("reference"))[4] for _ in range(24)]
    assert 0.95 < infos[-1]["score"] <= 1 and env.visible["unit_has_tripped"].tolist() == [True, False, False, False]


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
def test_the_stored_plans_and_bounds_are_those_of_these_rules(difficulty):
    reference = gridzoo.evaluate(ENV_ID, "reference", difficulty=difficulty)
    assert reference.mean_score >= 0.98 and reference.scores.max() <= 1
    for name in read_store()[difficulty]["tuned"]:
        assert 0.6 < gridzoo.evaluate(ENV_ID, name, difficulty=difficulty).mean_score < reference.mean_score
    system = make_task(ENV_ID, difficulty=difficulty).system
    start = start_of(system, system.days.in_split("val")[[20]])
    assert planners.bounds(start) == pytest.approx(planners.perfect_foresight(start, "relaxed").cost)


@pytest.mark.parametrize("kind", ["features", "raw", "graph"])
def test_the_future_changes_nothing_that_the_agent_sees_or_that_a_fair_baseline_does(kind):
    env = gymnasium.make(ENV_ID, case=triangle(), observation=kind).unwrapped
    env.reset(seed=0)
    instance = env.instance
    other = instance | {key: instance[key][:9] + instance[key][:15] for key in ("load_mw", "available_mw")}

    def seen(given):
        shown = [flat(env.reset(options={"instance": given})[0]).tolist(), env.task.statement(given)]
        for _ in range(10):
            actions = [env.baseline_action(name) for name in ["rule", "rolling"][: 1 + (kind == "features")]]
            shown += [np.ravel(actions).tolist(), env.action_masks().tolist(), flat(env.visible).tolist()]
            observation, *outcome = env.step(actions[0])
            shown.append([flat(observation).tolist(), outcome])
        return shown

    first, second = seen(instance), seen(other | {"trip_hours": {"coal": 9}})
    assert first[:-1] == second[:-1] and first[-1] != second[-1]


def test_easy_has_true_forecasts_and_hard_has_trips_and_tighter_lines():
    easy, medium, hard = (make_task(ENV_ID, difficulty=each, split="test") for each in ("easy", "medium", "hard"))
    days = [task.instance_named(task.instance_names()[0]) for task in (easy, medium, hard)]
    assert [day["available_mw"] == day["forecast_available_mw"] for day in days] == [True, False, False]
    trips = [(task.draw(task.episode_draws(range(35))).trip_hour < 24).mean() for task in (medium, hard)]
    assert trips == [0, pytest.approx(0.04, abs=0.015)]
    assert_close(hard.system.network.flow_max_mw, 0.8 * medium.system.network.flow_max_mw)


def test_it_runs_on_500_buses_with_a_users_load_file(tmp_path):
    time = pd.date_range("2024-05-01", periods=24 * 12, freq="h")
    pd.DataFrame({"time": time, "demand_mw": 900 + 200 * np.sin(time.hour / 4)}).to_csv(
        tmp_path / "load.csv", index=False
    )
    options = {"case": pglib_file("case500_goc"), "profile": tmp_path / "load.csv"}
    envs = gymnasium.make_vec(ENV_ID, 2, **options)
    envs.reset(seed=0)
    for _ in range(24):
        observations, rewards, done, _, info = envs.step(envs.baseline_action("all-on"))
    assert done.all() and observations in envs.observation_space and np.isfinite(rewards).all()
    assert info["price"].shape == (2, 500) and (info["total_cost"] > 0).all()


def test_a_unit_with_no_limit_can_serve_the_load_alone_and_spills_nothing():
    units = [{"bus": 1, "pmax_mw": np.inf, "price": 10}, {"bus": 1, "pmin_mw": 60, "pmax_mw": 70, "price": 50}]
    load = pd.DataFrame({1: 100.0}, pd.date_range("2021-03-01", periods=24, freq="h"))
    case = gridzoo.Network.from_tables(buses=[{"name": 1}], units=units, series={"load_mw": load})
    env = gymnasium.make(ENV_ID, case=case)
    env.reset(seed=0)
    assert [env.step([1, 0])[4] for _ in range(24)][-1]["total_cost"] == pytest.approx(24 * 100 * 10)


def test_a_day_of_short_periods_at_full_wind_can_be_named_and_a_forecast_adds_no_capacity():
    time = pd.date_range("2021-03-01", periods=24 * 12, freq="5min")
    wind_mw = {f"wind {size_mw}": size_mw for size_mw in (33.3, 60.1, 70.7)}
    case = gridzoo.Network.from_tables(
        buses=[{"name": 1, "load_mw": 300}],
        units=[{"name": name, "bus": 1, "pmax_mw": size_mw} for name, size_mw in ({"gas": 200} | wind_mw).items()],
        series={"pmax_mw": pd.DataFrame(wind_mw, time)},
        forecasts={"pmax_mw": pd.DataFrame({"gas": 250.0}, time)},
    )
    env = gymnasium.make(ENV_ID, case=case).unwrapped
    env.reset(options={"task_id": "2021-03-01"})
    assert_close(env.instance["available_mw"][0], list(wind_mw.values()))
    assert env.task.system.capacity_mw == 200


def test_what_cannot_be_played_is_named():
    case = triangle()
    with pytest.warns(DataWarning, match="output before a stop"):
        make_task(ENV_ID, case=replace(case, ramps=replace(case.ramps, stop_mw=np.full(4, 50.0))))
    with refused("no unit that can be started"):
        make_task(ENV_ID, case=replace(case, commitment=case.commitment.always_on(4)))
    with refused("takes one case"):
        make_task(ENV_ID, case=[case, "case5_pjm"], observation="graph")
    env = gymnasium.make(ENV_ID, case=case).unwrapped
    env.reset(seed=0)
    for change, cause in [
        ({"load_mw": [[1, 2, 3]]}, "24 rows of 3"),
        ({"available_mw": [[61]] * 24}, "between 0 and"),
        ({"trip_hours": {"cole": 3}}, "coal"),
        ({"date": "soon"}, "date"),
    ]:
        with refused(cause):
            env.reset(options={"instance": env.instance | change})


def test_a_session_follows_orders_and_says_which_it_ignored():
    session = gridzoo.make_session(ENV_ID, 0, case=triangle())
    assert "ramp MW/h, ramp down MW/h, max MW in its first hour" in session.prompt
    assert "coal, 0, 40, 150, 800, 20, 30, 20, 55," in session.prompt
    for orders, cause in [
        ({"start": ["cole"]}, "coal"),
        ({"start": ["gas"], "stop": ["gas"]}, "both"),
        ({"stop": 3}, "stop"),
    ]:
        with refused(cause):
            session.act({"action_type": "advance_clock"} | orders)
    turn = session.act({"action_type": "advance_clock", "stop": ["coal"], "storage_mw": {"pond": 8}})
    assert turn.text.startswith("Ignored, as they are held or have tripped: coal.\nHour 1.")
    assert "pond holds 10 MWh" in turn.text and 0 < session.grade().score < 1


def test_the_shared_policy_treats_units_alike_and_keeps_the_masks(tmp_path):
    from gridzoo.experiments.algorithms.sb3 import load_models
    from gridzoo.experiments.runs.folder import RunFolder

    small = {"case": "case5_pjm", "steps": 96, "n_envs": 4, "validations": 1, "val_episodes": 1, "test_episodes": 1}
    train(resolve_config(ENV_ID, small), tmp_path, progress=False)
    task = make_task(ENV_ID, case="case5_pjm")
    (model,) = load_models(RunFolder(tmp_path), task)
    seen = task.observe(task.draw(task.episode_draws(range(30))))
    start = seen.shape[1] - 5 * task.features_per_entry
    reversed_rows = np.hstack([seen[:, :start], seen[:, start:].reshape(30, 5, -1)[:, ::-1].reshape(30, -1)])
    action = model.predict(seen, deterministic=True)[0]
    assert action.std() > 0 and (model.predict(reversed_rows, deterministic=True)[0] == action[:, ::-1]).all()
    assert model.predict(seen, action_masks=np.tile([False, True], (30, 5)))[0].all()
    with refused("entry_width needs"):
        train(resolve_config("UnitCommitment", {"entry_width": 8}), tmp_path / "other", progress=False)

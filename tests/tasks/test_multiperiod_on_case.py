"""MultiperiodDispatch on a case, against a linear program in bus angles that shares no code with it."""

import json
from dataclasses import replace
from itertools import islice

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import gridzoo
from gridzoo.registry import make_task
from gridzoo.tasks.episode import play, results_of
from gridzoo.tasks.multiperiod_dispatch import MultiperiodDispatch
from gridzoo.tasks.multiperiod_dispatch.on_case import reference
from gridzoo.tasks.policy import Memoryless
from tests.helpers import assert_close, flat, refused

ENV = "gridzoo/MultiperiodDispatch-v0"
TIME = pd.date_range("2021-06-01", periods=72, freq="h")
SHAPE = 1 - 0.3 * np.cos(np.arange(72) * np.pi / 12)
LOAD_MW = np.outer(SHAPE, [0, 60, 150, 40])
WIND_MW = 60 + 50 * np.sin(np.arange(72) / 5)
GAS_PRICE = 50 + 10 * np.sin(np.arange(72))

# Buses 0 to 2 are a triangle, and a link feeds bus 3. The controls are coal, gas, wind, oil, the store and the link.
INCIDENCE = np.array([[1, -1, 0, 0], [1, 0, -1, 0], [0, 1, -1, 0]])
REACTANCE = np.array([0.1, 0.1, 0.2])
RATING_MW = np.array([200, 85, 200])
INJECTS = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0], [-1, 0, 0, 0.95]])


def network(load_mw=LOAD_MW, wind_mw=WIND_MW, coal_price=10):
    def series(load_mw, wind_mw):
        return {"load_mw": pd.DataFrame(load_mw, TIME), "pmax_mw": pd.DataFrame({"wind": wind_mw}, TIME)}

    store = {"bus": 2, "discharge_mw": 20, "energy_mwh": 60, "initial_mwh": 30, "standing_loss": 0.01, "price": 1}
    return gridzoo.Network.from_tables(
        buses=[{"name": bus, "load_mw": peak} for bus, peak in enumerate(LOAD_MW.max(axis=0))],
        lines=[
            {"from_bus": ends.argmax(), "to_bus": ends.argmin(), "reactance_pu": x, "rating_mw": rating}
            for ends, x, rating in zip(INCIDENCE, REACTANCE, RATING_MW, strict=True)
        ],
        units=[
            {
                "name": "coal",
                "bus": 0,
                "pmin_mw": 20,
                "pmax_mw": 300,
                "price": coal_price,
                "ramp_up_mw": 15,
                "ramp_down_mw": 25,
            },
            {"name": "gas", "bus": 2, "pmax_mw": 250, "price": 50},
            {"name": "wind", "bus": 1, "pmax_mw": 110},
            {"name": "oil", "bus": 3, "pmax_mw": 80, "price": 90},
        ],
        storage=[store | {"charge_efficiency": 0.9, "discharge_efficiency": 0.8}],
        links=[{"from_bus": 0, "to_bus": 3, "max_mw": 25, "efficiency": 0.95, "price": 2}],
        series=series(load_mw, wind_mw) | {"price": pd.DataFrame({"gas": GAS_PRICE}, TIME)},
        forecasts=series(1.02 * LOAD_MW, 0.9 * WIND_MW),
    )


def day_of(instance):
    hours = TIME.date.astype(str) == instance["date"]
    scale = np.outer(instance["load_scale_by_hour"], instance["load_scale_by_bus"])
    return LOAD_MW[hours] * scale, WIND_MW[hours], GAS_PRICE[hours]


def least_cost(instance, power_mw=None):
    """An hour's variables are four outputs, discharge, the link, charge, energy and four angles. None if infeasible."""
    load_mw, wind_mw, gas_price = day_of(instance)
    hour, before, one = np.eye(24), np.eye(24, k=-1), np.eye(12)
    flow = np.hstack([np.zeros((3, 8)), INCIDENCE / REACTANCE[:, None]])
    balance = np.hstack([INJECTS.T, -INJECTS[4:5].T, np.zeros((4, 5))]) - INCIDENCE.T @ flow
    energy = np.kron(hour, one[7] + one[4] / 0.8 - 0.9 * one[6]) - np.kron(before, 0.99 * one[7])
    rise = np.kron((hour - before)[1:], one[0])
    low = np.tile([20, *[0] * 7, *[-np.inf] * 4], (24, 1))
    high = np.array([[300, 250, wind, 80, 20, 25, 20, 60, *[np.inf] * 4] for wind in wind_mw])
    if power_mw is not None:
        held_mw = np.column_stack([power_mw.clip(min=0), -power_mw[:, 4].clip(max=0)])
        low[:, :7], high[:, :7] = np.maximum(low[:, :7], held_mw - 1e-6), np.minimum(high[:, :7], held_mw + 1e-6)
    return linprog(
        np.ravel([[10, gas, 0, 90, 1, 2, *[0] * 6] for gas in gas_price]),
        A_ub=np.vstack([np.kron(hour, flow), -np.kron(hour, flow), rise, -rise]),
        b_ub=np.concatenate([np.tile(RATING_MW, 48), np.full(23, 15), np.full(23, 25)]),
        A_eq=np.vstack([np.kron(hour, balance), energy]),
        b_eq=np.append(load_mw, 30 * hour[0]),
        bounds=np.column_stack([low.ravel(), high.ravel()]),
    ).fun


def luck(task, count):
    draws = task.episode_draws(range(count)).branch(1)
    return lambda state: task.random_actions(state, draws)


def started(count, **options):
    task = make_task(ENV, **{"case": network(), "score": True} | options)
    return task, task.draw(task.episode_draws(range(count)))


def test_the_reference_costs_what_a_separate_program_does():
    task, start = started(4)
    results = results_of(task, Memoryless(task.baselines["reference"]), start)
    assert_close(results["score"], 1)
    np.testing.assert_allclose(results["total_cost"], [least_cost(task.describe(day)) for day in start.split()], 1e-8)


def test_random_play_is_feasible_just_where_a_separate_program_says_so_and_costs_the_same():
    task, start = started(30)
    at_random = luck(task, 30)
    moves = list(play(task, Memoryless(lambda state: at_random(state) - [0.8, 0, 0, 0, 0, 0]), start))
    power_mw = np.stack([move.step.state.power_mw for move in moves], axis=1)
    result = moves[-1].step.result
    costs = [least_cost(task.describe(day), own) for day, own in zip(start.split(), power_mw, strict=True)]
    is_feasible = np.array([cost is not None for cost in costs])
    assert 0 < is_feasible.sum() < 30
    assert result["feasible"][is_feasible].all()
    assert (result["feasible"] > is_feasible).sum() <= 2  # by the tolerance
    np.testing.assert_allclose(result["total_cost"][is_feasible], [cost for cost in costs if cost], 1e-6)
    assert (power_mw[..., 4] > 1).any() and (power_mw[..., 4] < -1).any()


@pytest.mark.parametrize("case", [network(), "case30_ieee", "rts_gmlc"], ids=["by hand", "case30_ieee", "rts_gmlc"])
def test_no_play_costs_less_than_the_optimum(case):
    """Each of a few days is played many times: greedily, at random, and by the reference with a little noise."""
    task, days = started(3, case=case)
    count = 60 if case == "rts_gmlc" else 600
    start = days[np.arange(count) % 3]
    at_random = luck(task, count)
    noise = np.geomspace(1e-5, 3, count)[:, None]
    for name in ("myopic", "reference"):
        noisy = Memoryless(lambda state, act=task.baselines[name]: act(state) + noise * at_random(state))
        assert (results_of(task, noisy, start)["total_cost"] >= reference.optimal_cost(start.day) * (1 - 1e-9)).all()


def test_the_reference_is_solve_schedule_on_the_true_day():
    env = gymnasium.make(ENV, case=network(), score=True).unwrapped
    env.reset(options={"instance": {"date": "2021-06-02"}})
    infos = [env.step(env.baseline_action("reference"))[4] for _ in range(24)]
    assert infos[-1]["total_cost"] == pytest.approx(gridzoo.solve_schedule(network(), periods="2021-06-02").cost, 1e-5)


def test_a_store_that_would_burn_energy_leaves_the_reference_feasible_and_above_its_bound():
    task, start = started(2, case=network(coal_price=-200, load_mw=0.5 * LOAD_MW))
    results = results_of(task, Memoryless(task.baselines["reference"]), start)
    assert results["feasible"].all() and (results["total_cost"] > reference.optimal_cost(start.day) + 1).all()


def test_other_loads_and_wind_later_change_nothing_that_is_seen_or_that_the_rule_does():
    def views(task, state):
        return task.visible_arrays(state), task.observe(state)

    def seen(case):
        task, start = started(1, case=case, split="test", score=False)
        return [
            (task.situation(before), *(flat(each).tolist() for each in (*views(task, before), action, step.reward)))
            for before, action, step in islice(play(task, Memoryless(task.baselines["rule"]), start), 13)
        ]

    later = np.where(np.arange(72) >= 60, 0.8, 1)
    usual = seen(network())
    for other in (seen(network(load_mw=LOAD_MW * later[:, None])), seen(network(wind_mw=WIND_MW * later))):
        assert other[:12] == usual[:12] and other[12] != usual[12]


def test_training_solves_nothing(monkeypatch):
    monkeypatch.setattr(reference, "optimal_day", None)
    task, start = started(2, score=False)
    assert "score" not in results_of(task, Memoryless(task.baselines["rule"]), start)


def test_without_the_penalty_the_return_is_the_fuel_bill():
    task, start = started(5, penalty=False)
    totals = []
    for act in (task.baselines["myopic"], luck(task, 5)):
        moves = list(play(task, Memoryless(act), start))
        bill = sum(move.before.play(move.step.state.power_mw).cost for move in moves)
        totals.append(sum(move.step.reward for move in moves) + 2.75 * bill / start.day.usual_cost)
        assert any(move.step.info["cost"].any() for move in moves)
    assert_close(*totals)


def test_the_rule_is_near_the_optimum_and_returns_rank_as_scores_do():
    task, start = started(8, case="case30_ieee", split="val")
    players = task.baselines["reference"], task.baselines["rule"], task.baselines["myopic"]
    played = [results_of(task, Memoryless(act), start) for act in players]
    scores, returns = ([results[key].mean() for results in played] for key in ("score", "return"))
    assert scores[1] > 0.98 > 0.8 > scores[2]
    assert returns == sorted(returns, reverse=True)
    assert task.baseline_names() == MultiperiodDispatch.baseline_names()
    assert gridzoo.evaluate(ENV, "merit-order", 4, case="case30_ieee").feasible_share < 1


def test_a_user_file_of_loads_and_a_list_of_cases(tmp_path):
    pd.DataFrame({"time": TIME, "demand_mw": 1000 * SHAPE}).to_csv(tmp_path / "load.csv", index=False)
    options = {"case": ["case5_pjm", "case14_ieee"], "observation": "graph", "profile": tmp_path / "load.csv"}
    report = gridzoo.evaluate(ENV, "reference", 6, **options)
    assert_close(report.scores, 1)
    assert set(report.results["grid"]) == {0, 1}


def test_text_play_of_the_reference_scores_1_and_its_factors_predict_flows():
    session = gridzoo.make_session(ENV, seed=0, case=network())
    rows = session.snapshot()["text"].splitlines()
    merit_mw = json.loads(next(row for row in rows if row.startswith("Merit order")).rpartition(": ")[2])
    lines = [json.loads(row.strip("[], ")) for row in rows if '"factors"' in row]
    task, start = started(1)
    best_mw = np.array(session.reference_action()["power_mw"])
    injection_mw = best_mw @ INJECTS - day_of(task.describe(start))[0][0]
    per_angle = INCIDENCE / REACTANCE[:, None]
    flow_mw = per_angle @ np.linalg.pinv(INCIDENCE.T @ per_angle) @ injection_mw
    assert len(lines) == 3
    for line in lines:
        predicted_mw = line["flow_mw"] + line["factors"] @ (best_mw - merit_mw)
        assert predicted_mw == pytest.approx(flow_mw[line["line"]], abs=0.5)
    with refused("power_mw"):
        session.act({"power_mw": [1, 2]})
    while not session.done:
        turn = session.send(json.dumps(session.reference_action()))
    assert session.grade().score == pytest.approx(1) and "kept every limit" in turn.text


def test_a_unit_with_no_limit_can_charge_a_large_store():
    case = gridzoo.Network.from_tables(
        buses=[{"name": 1}],
        units=[{"name": "grid", "bus": 1, "pmax_mw": np.inf, "price": 10, "ramp_up_mw": 1000}],
        storage=[{"bus": 1, "discharge_mw": 10, "charge_mw": 50, "energy_mwh": 50}],
        series={
            "load_mw": pd.DataFrame({1: 10.0}, TIME),
            "price": pd.DataFrame({"grid": 50 - 40 * (TIME.hour == 0)}, TIME),
        },
    )
    env = gymnasium.make(ENV, case=case, score=True).unwrapped
    env.reset(options={"instance": {"date": "2021-06-01"}})
    infos = [env.step(env.baseline_action("reference"))[4] for _ in range(24)]
    assert infos[-1]["total_cost"] == pytest.approx(60 * 10 + 180 * 50, 1e-5)


def test_what_cannot_be_played_is_named():
    with refused("profile needs a case"):
        make_task(ENV, profile="gb")
    with refused("forecast_noise is for generated days"):
        make_task(ENV, case="case5_pjm", forecast_noise=0.1)
    with refused("no load to serve"):
        make_task(ENV, case=replace(gridzoo.load_case("case5_pjm"), load_mw=np.zeros(5)))
    env = gymnasium.make(ENV, case=network(), score=True)
    for instance, cause in [
        ({"date": "2020-01-01"}, "days run from 2021-06-01 to 2021-06-03"),
        ({"date": "2021-06-01", "load_scale_by_bus": [1]}, "needs 4"),
        ({"date": "2021-06-01", "load_scale_by_hour": [9] * 24}, "no dispatch"),
    ]:
        with refused(cause):
            env.reset(options={"instance": instance})

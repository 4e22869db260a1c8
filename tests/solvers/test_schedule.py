"""`solve_schedule` against PyPSA's costs, a program assembled apart, finite differences and cases worked by hand."""

import json
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from gridzoo import Network, load_case, solve_dcopf, solve_schedule
from gridzoo.grid.horizon import Horizon
from gridzoo.grid.series import Series, Varying
from gridzoo.solvers import over_time
from gridzoo.solvers.problems.day import Rules, optimal_day
from tests.helpers import CHECKS, assert_close, refused
from tests.random_days import random_tables, refereed_cost

EXPECTED = json.loads((CHECKS / "schedules" / "expected.json").read_text())


def one_bus(load_mw, units, **more):
    rows = [{"bus": 0} | unit for unit in units]
    return Network.from_tables(buses=[{"name": 0}], units=rows, series={"load_mw": {0: load_mw}}, **more)


@pytest.mark.parametrize("name", EXPECTED)
def test_pypsas_costs_and_prices(name):
    result = solve_schedule(CHECKS / "schedules" / name, EXPECTED[name]["commit"])
    assert result.cost == pytest.approx(EXPECTED[name]["cost"], abs=1e-3)
    if "lmp" in EXPECTED[name]:
        assert_close(result.lmp, EXPECTED[name]["lmp"], 1e-3)


@pytest.mark.parametrize("commit", [False, True])
def test_random_days_cost_what_a_separate_program_finds(commit):
    costs = []
    for seed in range(25):
        tables = random_tables(seed)
        network = Network.from_tables(**tables)
        result = solve_schedule(network, commit, gap=0)
        costs.append(result.cost)
        assert result.cost == pytest.approx(refereed_cost(tables, commit), rel=1e-6, nan_ok=True), seed
        if result.feasible:
            weight = result.horizon.weight
            discharge_cost = result.cost - result.unit_cost.sum() - weight @ result.link_mw @ network.links.price
            assert discharge_cost >= weight @ result.storage_mw[:, 0].clip(min=0) - 1e-6
            assert discharge_cost <= weight.sum() * 25
            assert (abs(result.flow_mw) <= network.flow_max_mw + 1e-6).all()
    assert np.isfinite(costs).sum() >= 15


@pytest.fixture
def short_windows(monkeypatch):
    """Windows of two periods, however little congestion there is. The list grows with each start that they give."""
    starts = []
    start_from = over_time.WarmProgram.start_from
    monkeypatch.setattr(over_time, "_WINDOW_PERIODS", 2)
    monkeypatch.setattr(over_time, "_WINDOW_VARIABLES", 0)
    monkeypatch.setattr(over_time._Problem, "is_congested", lambda _: True)
    monkeypatch.setattr(over_time.WarmProgram, "start_from", lambda *basis: starts.append(start_from(*basis)))
    return starts


def test_a_start_from_windows_changes_no_cost(short_windows):
    for seed in range(25):
        tables = random_tables(seed)
        result = solve_schedule(Network.from_tables(**tables))
        assert result.cost == pytest.approx(refereed_cost(tables, False), rel=1e-9, nan_ok=True), seed
    assert len(short_windows) >= 10


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_window_may_need_what_an_earlier_one_saw_no_reason_to_store(short_windows, cyclic):
    store = {"bus": 0, "discharge_mw": 10, "energy_mwh": 10, "cyclic": cyclic}
    result = solve_schedule(one_bus([5, 5, 5, 10, 20], [{"pmax_mw": 10, "price": 1}], storage=[store]))
    assert result.cost == pytest.approx(45)
    assert not short_windows


def test_windows_that_nothing_ties_leave_the_whole_no_step_to_take(monkeypatch):
    monkeypatch.setattr(over_time, "_WINDOW_VARIABLES", 0)
    steps = []
    optimum = over_time._Problem.optimum

    def counting_steps(problem, answer):
        steps.append(problem._program._highs.getInfo().simplex_iteration_count)
        return optimum(problem, answer)

    monkeypatch.setattr(over_time._Problem, "optimum", counting_steps)
    network = load_case("case118_ieee")
    loads_mw = np.linspace(0.95, 1.05, 60)[:, None] * network.load_mw
    result = optimal_day(replace(Horizon.of(network, np.zeros(60, dtype=int)), load_mw=loads_mw), Rules())
    assert steps == [0]
    assert_close(result.lmp, solve_dcopf(network, loads_mw).lmp, 1e-4)


def test_prices_are_the_cost_of_one_more_mwh():
    horizon = Horizon.of(Network.from_tables(**random_tables(1)), np.arange(6))
    result = optimal_day(horizon, Rules())
    assert np.ptp(result.lmp[:, :4], axis=1).max() > 1
    for period, bus in np.ndindex(result.lmp.shape):
        load_mw = horizon.load_mw.copy()
        load_mw[period, bus] += 1e-3
        more = optimal_day(replace(horizon, load_mw=load_mw), Rules()).cost - result.cost
        assert more / (1e-3 * horizon.weight[period]) == pytest.approx(result.lmp[period, bus], abs=1e-3)


def test_commitment_prices_and_uplift_by_hand():
    base = {"name": "base", "pmax_mw": 100, "price": 10}
    peaker = {"name": "peaker", "pmin_mw": 30, "pmax_mw": 50, "price": 40, "startup_cost": 500, "initial_hours": -1}
    result = solve_schedule(one_bus([80, 110, 80], [base, peaker]), commit=True)
    frames = result.to_frames()
    assert frames["on"]["peaker"].tolist() == [False, True, False]
    assert_close(frames["lmp"][0], [10, 10, 10])  # the peaker is at its minimum, so the base unit is marginal
    assert result.cost == pytest.approx(3 * 800 + 1200 + 500)
    assert_close(frames["uplift"]["uplift"], [0, 1200 + 500 - 300])


@pytest.mark.parametrize(("case", "factor"), [("case24_ieee_rts", None), ("case73_ieee_rts", 1.3), ("case5_pjm", 1.5)])
def test_periods_that_nothing_ties_are_dcopfs_also_with_quadratic_costs_and_outages(case, factor):
    network = load_case(case).with_limits_scaled(0.75 if factor is None else 1)
    loads_mw = np.array([[0.7], [0.85], [0.95]]) * network.load_mw
    load = Varying.of_columns(loads_mw, np.arange(network.n_buses))
    series = Series(np.arange(3), np.ones(3), np.ones(3), {"load_mw": load})
    result = solve_schedule(network.with_series(series), emergency_factor=factor)
    hours = solve_dcopf(network, loads_mw, emergency_factor=factor)
    assert result.cost == pytest.approx(hours.cost.sum(), rel=1e-9)
    assert_close(result.lmp, hours.lmp, 1e-3)


def test_commitment_with_quadratic_costs_and_a_unit_with_no_limit():
    grid = {"pmin_mw": -np.inf, "pmax_mw": np.inf, "quadratic_cost": 0.1}
    plant = {"pmax_mw": 200, "quadratic_cost": 0.1, "no_load_cost": 300, "committable": True}
    result = solve_schedule(one_bus([70, 100], [grid, plant]), commit=True, gap=0)
    assert result.on[:, 1].tolist() == [False, True]  # sharing a load d saves d^2 / 20
    assert result.cost == pytest.approx(490 + 500 + 300, abs=1e-3)
    assert_close(result.lmp[:, 0], [14, 10], 1e-3)


def test_shedding_spilling_refill_reserve_and_the_relaxation():
    plant = {"pmin_mw": 50, "pmax_mw": 100, "price": 10, "no_load_cost": 100, "committable": True}
    store = {"bus": 0, "discharge_mw": 10, "energy_mwh": 10, "initial_mwh": 10}
    horizon = Horizon.of(one_bus([40, 130], [plant], storage=[store]), np.arange(2))
    assert not optimal_day(horizon, Rules("whole")).feasible
    rules = Rules("whole", shed_price=5000, spill_price=1000)
    day = optimal_day(horizon, rules)
    assert_close([day.spilled_mw[:, 0], day.shed_mw[:, 0]], [[10, 0], [0, 20]])
    assert day.cost == pytest.approx(600 + 1100 + 10 * 1000 + 20 * 5000)
    assert optimal_day(horizon, replace(rules, refill_price=70)).cost == pytest.approx(day.cost + 700)
    assert optimal_day(horizon, replace(rules, reserve_mw=[60, 0])).cost == pytest.approx(day.cost + 10 * 500)
    relaxed = optimal_day(horizon, replace(rules, commitment="relaxed"))
    assert_close(relaxed.on[:, 0], [0.4, 1])
    assert relaxed.cost_bound == pytest.approx(440 + 1100 + 20 * 5000)


def test_a_day_of_rts_gmlc_balances_and_keeps_its_limits():
    network = load_case("rts_gmlc")
    result = solve_schedule(network, commit=True, periods="2020-07-15")
    assert (result.times[0], len(result.times)) == ("2020-07-15T00:00", 24)
    assert_close(result.dispatch_mw.sum(axis=1) + result.storage_mw[:, 0], result.horizon.load_mw.sum(axis=1), 1e-5)
    assert (result.dispatch_mw <= result.horizon.pmax_mw * result.on + 1e-5).all()
    assert (abs(result.flow_mw) <= network.flow_max_mw + 1e-5).all()
    assert result.cost_bound <= result.cost <= 1.0001 * result.cost_bound
    assert result.unit_cost.sum() == pytest.approx(result.cost)


@pytest.mark.parametrize("periods", [[1, 2], (1, 2), range(1, 3), slice(1, 3), np.array([False, True, True, False])])
def test_periods_picks_some(periods):
    assert solve_schedule(one_bus([1, 2, 4, 8], [{"pmax_mw": 9, "price": 1}]), periods=periods).cost == 6


@pytest.mark.parametrize(
    ("periods", "count"),
    [
        ("2030-01-02", 24),
        (date(2030, 1, 2), 24),
        (np.datetime64("2030-01-02"), 24),
        (["2030-01-02", "2030-01-03"], 48),
        (slice(date(2030, 1, 2), date(2030, 1, 3)), 48),
        (datetime(2030, 1, 2), 1),
        (pd.date_range("2030-01-02", periods=5, freq="h"), 5),
    ],
)
def test_a_date_is_all_of_its_periods_and_a_time_is_one(periods, count):
    load_mw = pd.Series(1, pd.date_range("2030-01-01", periods=96, freq="h"))
    result = solve_schedule(one_bus(load_mw, [{"pmax_mw": 9}]), periods=periods)
    assert (result.times[0], len(result.times)) == ("2030-01-02T00:00", count)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periods": "2021-01-01"}, "has 8,784 periods, from 2020-01-01"),
        ({"periods": slice(8780, 8790)}, "has 8,784 periods"),
        ({"periods": [3, 2]}, "in order"),
        ({"periods": []}, "has 8,784 periods"),
        ({"commit": True}, "past the limit"),
        ({"commit": range(24)}, "True or False"),
        ({"gap": -1}, "gap"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with refused(message):
        solve_schedule("rts_gmlc", **options)

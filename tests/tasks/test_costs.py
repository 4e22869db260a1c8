"""Curved costs, limits that stand for none, and tied optima, in the tasks that meet them."""

import json
from dataclasses import replace
from itertools import permutations

import gymnasium
import numpy as np
import pandas as pd
import pytest

import gridzoo
from gridzoo import gencos_v0
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.reach import within_reach
from tests.helpers import CHECKS, assert_close, instances, refused
from tests.referees import instance_opf

ED, OPF, N1, PRICING = (f"gridzoo/{name}-v0" for name in ("EconomicDispatch", "DCOPF", "N1Security", "NodalPricing"))
FLAT_DAYS = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=72, freq="h"), "demand_mw": 1.0})


def curved_case():
    """0.02 a^2 + 10 a + 100 and 0.05 b^2 + 30 b + 50, of 200 MW each, for 150 MW. One line has a limit."""
    return gridzoo.load_case(CHECKS / "cases" / "quadratic.m")


def external_grid_case(name="quadratic"):
    """The first unit has no limits, as pandapower's ext_grid, and nor have the lines."""
    network = gridzoo.load_case(CHECKS / "cases" / f"{name}.m").with_limits_scaled(np.inf)
    return network.with_unit_limits([-1e6, 0], [1e6, 200])


def triangle(*units):
    ends = [(0, 1, None), (0, 2, 80), (1, 2, None)]
    lines = [{"from_bus": a, "to_bus": b, "reactance": 0.1, "limit_mw": limit_mw} for a, b, limit_mw in ends]
    generators = [{"p_min_mw": 0, "p_max_mw": 200} | unit for unit in units]
    return {"n_buses": 3, "loads_mw": [0, 0, 150], "lines": lines, "generators": generators}


def grade(env_id, instance, dispatch_mw):
    return gridzoo.make_problem(env_id, instance=instance).grade(json.dumps({"dispatch_mw": list(dispatch_mw)}))


def test_quadratic_costs_by_hand():
    # 0.2 a + 10 = 0.1 b + 20 and a + b = 200, so each gives 100 MW, for 2,000 + 2,500 $/h.
    units = [
        {"name": "a", "cost": 10, "quadratic_cost": 0.1, "p_min": 20, "p_max": 9999},
        {"name": "b", "cost": 20, "quadratic_cost": 0.05, "p_min": 10, "p_max": 150},
    ]
    problem = gridzoo.make_problem(ED, instance={"units": units, "load_mw": 200})
    assert problem.instance["units"] == units and "square of its output" in problem.prompt
    assert json.loads(problem.reference_reply) == {"a": 100, "b": 100}
    assert problem.grade('{"a": 50, "b": 150}').parts["optimality"] == pytest.approx(4500 / 4875)
    # The load could take `a` to 190 MW, so cmax is 48 $/MWh. The last 0.5 MW of `a` would have cost 14.975 $/h.
    assert problem.grade('{"a": 99.5, "b": 100}').parts["optimality"] == pytest.approx(4500 / (4500 - 14.975 + 48))
    with refused("quadratic_cost"):
        gridzoo.make_problem(ED, instance={"units": [units[0] | {"quadratic_cost": -1}], "load_mw": 200})


def test_a_curve_adds_to_segments_by_hand():
    # Past 50 MW the first unit's marginal cost is 15 + 0.2 a, which meets 30 at 75 MW.
    steps = [{"up_to_mw": 50, "cost": 10}, {"up_to_mw": 200, "cost": 15}]
    curved = {"bus": 2, "cost_per_mwh": 10, "segments": steps, "quadratic_cost": 0.1, "p_min_mw": 10}
    problem = gridzoo.make_problem(OPF, instance=triangle(curved, {"bus": 2, "cost_per_mwh": 30}))
    assert json.loads(problem.reference_reply) == {"dispatch_mw": [75, 75]}


@pytest.mark.parametrize("env_id", [ED, OPF, N1])
@pytest.mark.parametrize("case", [curved_case(), external_grid_case()], ids=["limited", "external"])
def test_the_optimum_of_solve_dcopf_scores_1(env_id, case):
    case = replace(case, quadratic_cost=np.array([0.2, 0.05]))
    options = {"emergency_factor": 2} if env_id == N1 else {}  # at which no outage is left out
    for seed in range(5):
        problem = gridzoo.make_problem(env_id, seed=seed, case=case, difficulty="easy", **options)
        given = problem.instance
        if env_id == ED:
            best = gridzoo.solve_dcopf(case.with_limits_scaled(np.inf), [0, 0, given["load_mw"]])
            reply = dict(zip(["G1", "G2"], best.dispatch_mw, strict=True))
        else:
            best = gridzoo.solve_dcopf(case, given["loads_mw"], emergency_factor=given.get("emergency_factor"))
            reply = {"dispatch_mw": best.dispatch_mw.tolist()}
        assert problem.grade(json.dumps(reply)).score == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("line_scale", [1, 0.6])
def test_the_reference_is_optimal_for_the_costs_that_the_instance_states(line_scale):
    """A dispatch is optimal exactly when no other is cheaper along its own tangents, which HiGHS decides."""
    case = gridzoo.load_case("case24_ieee_rts").with_limits_scaled(line_scale)
    costs = gridzoo.evaluate(OPF, "reference", episodes=20, case=case).results["total_cost"]
    for cost, instance in zip(costs, instances(OPF, 20, case=case), strict=True):
        output_mw = np.array(json.loads(gridzoo.make_problem(OPF, instance=instance).reference_reply)["dispatch_mw"])
        units, keys = instance["generators"], ("quadratic_cost", "cost_per_mwh", "fixed_cost")
        square, price, fixed = (np.array([unit.get(key, 0) for unit in units]) for key in keys)
        assert square.any() and cost == pytest.approx(square @ output_mw**2 + price @ output_mw + fixed.sum())
        slope = price + 2 * square * output_mw
        tangents = [unit | {"cost_per_mwh": each} for unit, each in zip(units, slope, strict=True)]
        assert instance_opf(instance | {"generators": tangents}).fun == pytest.approx(slope @ output_mw, rel=1e-8)


def test_merit_order_follows_the_curves():
    assert_close(gridzoo.evaluate(OPF, "merit-order", episodes=50, case="case24_ieee_rts").scores, 1)


@pytest.mark.filterwarnings("ignore:islands.m has no line limits")
def test_each_island_has_its_own_price():
    network = gridzoo.load_case(CHECKS / "cases" / "islands.m")
    network = replace(network, quadratic_cost=np.full(network.n_units, 0.1))
    best, fleet = gridzoo.solve_dcopf(network), network.fleet
    assert_close(np.bincount(network.island[fleet.bus], best.dispatch_mw), np.bincount(network.island, network.load_mw))
    assert_close(best.lmp[fleet.bus], fleet.segment_price[:, 0] + 0.2 * best.dispatch_mw)


@pytest.mark.parametrize(("env_id", "size"), [(ED, 193), (OPF, 70), (N1, 81)])
def test_models_saved_on_a_quadratic_case_still_fit(env_id, size):
    assert gymnasium.make(env_id, case="case24_ieee_rts").observation_space.shape == (size,)


@pytest.mark.parametrize("env_id", [ED, OPF])
def test_an_instance_in_segments_plays_on_a_quadratic_case(env_id):
    env = gymnasium.make(env_id, case=curved_case()).unwrapped
    env.reset(seed=0)
    instance = env.instance
    for unit in instance.get("units") or instance["generators"]:
        del unit["quadratic_cost"]
        ends_mw = 50, 100, unit.get("p_max") or unit["p_max_mw"]
        unit["segments"] = [{"up_to_mw": mw, "cost": mw / 5} for mw in ends_mw]
    assert env.reset(options={"instance": instance})[0] in env.observation_space
    assert env.step(env.baseline_action("reference"))[4]["score"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["quadratic", "plain"])
def test_an_external_grid_is_cut_to_its_reach(name):
    # It can take the other unit's 200 MW, and give 1.3 times the load of 150 MW.
    case = external_grid_case(name)
    unit = gridzoo.make_problem(OPF, seed=0, case=case).instance["generators"][0]
    assert (unit["p_min_mw"], unit["p_max_mw"]) == (-200, 195)
    assert gridzoo.evaluate(OPF, "random", episodes=100, case=case).results["total_cost"].max() < 10_000
    market = gencos_v0.market(case=case)
    assert market.exchange.price_cap == 1000 and market.units.ramp_up_mw[0] == 97.5
    world = gymnasium.make("gridzoo/EmergencyOps-v0", case=case).unwrapped
    world.reset(seed=0)
    assert max(unit["max_mw"] for unit in world.instance["generators"]) <= 200


def test_offers_are_fitted_to_what_an_external_grid_can_reach():
    # The last third of -200 to 195 MW has a mean marginal cost of 10 + 0.02 x (63.33 + 195). The exact price is 16.
    case, price = external_grid_case(), 10 + 0.02 * (190 / 3 + 195)
    assert_close(gencos_v0.market(case=case, profile=FLAT_DAYS).reset([0]).last.lmp, price)
    problem = gridzoo.make_problem(PRICING, seed=0, case=case, difficulty="easy")
    assert json.loads(problem.reference_reply)["lmp_usd_per_mwh"] == pytest.approx([price] * 3, rel=0.021)


@pytest.mark.parametrize("seed", range(10))
def test_cutting_limits_changes_no_optimum(seed):
    rng, network = np.random.default_rng(seed), gridzoo.load_case("case24_ieee_rts")
    is_external = rng.permutation(network.n_units) < 1 + seed % 3
    fleet = network.fleet
    loose = network.with_unit_limits(
        np.where(is_external, -1e6, fleet.pmin_mw), np.where(is_external, 1e6, fleet.pmax_mw)
    )
    loads_mw = network.load_mw * np.linspace(0.4, 1.29, 6)[:, None]
    # The lines keep a unit under 5,000 MW, and `solve_dcopf` leaves such limits as they are.
    wide = loose.with_unit_limits(loose.fleet.pmin_mw.clip(-5000), loose.fleet.pmax_mw.clip(max=5000))
    expected = gridzoo.solve_dcopf(wide, loads_mw).cost
    for each in (loose, within_reach(loose)):
        np.testing.assert_allclose(gridzoo.solve_dcopf(each, loads_mw).cost, expected, rtol=1e-7)


def test_two_external_grids_are_held_by_their_lines():
    network = gridzoo.load_case(CHECKS / "cases" / "plain.m")
    fleet = Fleet.at_flat_prices(
        np.arange(2), np.ones(2, dtype=bool), np.full(2, -1e6), np.full(2, 1e6), np.array([10, 30])
    )
    network = replace(network, fleet=fleet, flow_min_mw=np.full(3, -100.0), flow_max_mw=np.full(3, 100.0))
    assert_close(within_reach(network).fleet.range_mw, 420)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dispatch_mw", [[150, 0], [60, 90], [100, 50]])
def test_every_tied_optimum_scores_1(order, dispatch_mw):
    units = [{"bus": 1, "cost_per_mwh": 10}, {"bus": 0, "cost_per_mwh": 10}][::order]
    assert grade(OPF, triangle(*units), dispatch_mw[::order]).score == 1
    secure = triangle(*units) | {"emergency_factor": 2}
    assert grade(N1, secure, dispatch_mw[::order]).score == 1
    named = [{"name": name, "cost": 10, "p_min": 0, "p_max": 200} for name in "ab"][::order]
    reply = json.dumps(dict(zip("ab", dispatch_mw, strict=True)))
    assert gridzoo.make_problem(ED, instance={"units": named, "load_mw": 150}).grade(reply).score == 1
    day = {"periods": 2, "units": [unit | {"ramp": 10} for unit in named], "loads_mw": [150, 150]}
    assert grade("MultiperiodDispatch", day, [dispatch_mw[::order]] * 2).score == 1


def test_a_line_that_every_tied_optimum_congests_still_counts():
    # In an optimum bus 0 gives 87 to 90 MW, so line 1 carries 79 to 80 MW, with no shadow price.
    units = [
        {"bus": 0, "cost_per_mwh": 10},
        {"bus": 1, "cost_per_mwh": 10, "p_max_mw": 63},
        {"bus": 1, "cost_per_mwh": 30},
    ]
    for order in map(list, permutations(range(3))):
        verdict = grade(OPF, triangle(*np.array(units)[order]), np.array([0.0, 60, 90])[order])
        assert verdict.parts["feasibility"] == 1 and verdict.parts["congestion"] == 0


def test_with_equal_prices_any_vertex_scores_1_in_any_order():
    rng = np.random.default_rng(0)
    for instance in instances(OPF, 40, difficulty="hard"):
        units = [unit | {"cost_per_mwh": float(rng.choice([20, 20, 20, 40]))} for unit in instance["generators"]]
        tied = instance | {"generators": units}
        for _ in range(3):
            nudged = [unit | {"cost_per_mwh": unit["cost_per_mwh"] + rng.uniform(0, 1e-4)} for unit in units]
            output_mw = instance_opf(tied | {"generators": nudged}).x[: len(units)]
            assert grade(OPF, tied, output_mw).score == pytest.approx(1, abs=1e-7)
        dear_mw = instance_opf(instance).x[: len(units)]
        backwards = grade(OPF, tied | {"generators": units[::-1]}, dear_mw[::-1])
        assert backwards.score == pytest.approx(grade(OPF, tied, dear_mw).score)

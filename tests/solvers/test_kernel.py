"""The LP engines and `solve_dcopf`, against outside values and independent solvers."""

import json
from dataclasses import replace

import numba
import numpy as np
import pytest

from gridzoo import load_case, solve_dcopf
from gridzoo.solvers import lp
from gridzoo.solvers.engine import active_set
from gridzoo.solvers.engine.program import INFEASIBLE, OPTIMAL, LinearProgram
from tests.helpers import CHECKS, assert_close, pglib_file, refused
from tests.random_programs import compare_with_highs, random_program
from tests.referees import read_matpower, tangent_optimum

PGLIB = json.loads((CHECKS / "pglib_dcopf.json").read_text())


def two_units(load_mw):
    """100 MW at 10 $/MWh and 100 MW at 30."""
    rows = [[10, 30]], [[0, 0]], [[100, 100]], [[[1], [1]]], [[-load_mw]], [[0]], [[0]]
    return LinearProgram(*(np.array(row, dtype=float) for row in rows))


def varied_loads(network, count, low=0.75, high=1.0):
    rng = np.random.default_rng(1)
    return network.load_mw * rng.uniform(low, high, (count, 1)) * rng.uniform(0.9, 1.1, (count, network.n_buses))


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("name", PGLIB)
def test_pglib_costs_and_prices(name, solver):
    result, expected = solve_dcopf(load_case(pglib_file(name)), solver=solver), PGLIB[name]
    assert result.feasible is (expected["cost"] is not None)
    if result.feasible:
        assert result.cost == pytest.approx(expected["cost"], rel=1e-6)
    if "lmp" in expected:
        assert_close(result.lmp, expected["lmp"], 0.01)


def test_the_engine_agrees_with_highs_on_awkward_problems():
    counts = compare_with_highs(seed=1, n_problems=3000)
    assert counts["disagreements"] == 0
    assert counts["fallbacks"] <= 3
    assert 300 < counts["infeasible"] < 2000


def test_ties_break_the_same_way_in_either_engine_and_from_any_start():
    rng = np.random.default_rng(2)
    for _ in range(30):
        program = random_program(rng, 8)
        together, reference = lp.solve(program), lp.solve(program, "highs")
        backwards = lp.solve(program.take(np.arange(8)[::-1]))[::-1]
        for other in (reference, backwards):
            assert_close(other.x, together.x)
            assert_close(other.dual, together.dual)


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(("load_mw", "price"), [(0, 10), (100, 10), (100 + 1e-10, 10), (100.001, 30), (200, 30)])
def test_a_unit_that_is_exactly_full_sets_the_price(load_mw, price, solver):
    assert_close(lp.solve(two_units(load_mw), solver).dual, [[price]])


def test_cost_noise_picks_among_equal_offers():
    program = two_units(50)._replace(cost=np.array([[10.0, 10.0]]))
    assert_close(lp.solve(program, cost_noise=np.array([[0.1, 0.9], [0.9, 0.1]])).x, [[50, 0], [0, 50]])


@pytest.mark.parametrize(
    ("status", "x", "dual"),
    [
        (OPTIMAL, [50, 100], 30),  # feasible, but dear
        (OPTIMAL, [100, 40], 30),  # short of the load
        (OPTIMAL, [150, 0], 10),  # past a bound
        (OPTIMAL, [100, 50], 10),  # the right dispatch at the wrong price
        (OPTIMAL, [np.nan, 50], 30),
        (INFEASIBLE, [0, 0], 1),
    ],
)
def test_a_wrong_claim_of_the_engine_goes_to_highs(monkeypatch, status, x, dual):
    def lie(*arguments):
        for written, value in zip(arguments[-3:], (status, x, dual), strict=True):
            written[:] = value

    monkeypatch.setattr(active_set, "solve_range", lie)
    before = lp.counts.fallbacks
    solution = lp.solve(two_units(150))
    assert_close([*solution.x[0], *solution.dual[0]], [100, 50, 30])
    assert lp.counts.fallbacks == before + 1


@pytest.mark.parametrize(
    "name", ["case5_pjm", "case24_ieee_rts__api", "case118_ieee", "case300_ieee", "case500_goc__api"]
)
def test_a_batch_is_optimal_and_keeps_the_identities(name):
    network, case = load_case(pglib_file(name)), read_matpower(pglib_file(name))
    loads_mw = varied_loads(network, 40)
    loads_mw[3] *= 5
    result = solve_dcopf(network, loads_mw)
    assert not result.feasible[3]
    assert all(
        np.isnan(numbers[3]).all()
        for numbers in (result.cost, result.dispatch_mw, result.flow_mw, result.lmp, result.mu)
    )
    for row in np.flatnonzero(result.feasible)[-8:]:
        case["bus"][:, 2], case["bus"][:, 4] = loads_mw[row], 0
        assert result.cost[row] == pytest.approx(tangent_optimum(case, result.dispatch_mw[row]), rel=1e-8)
        assert_close(solve_dcopf(network, loads_mw[row]).dispatch_mw, result.dispatch_mw[row], 1e-5)
        injection_mw = np.bincount(network.fleet.bus, result.dispatch_mw[row], network.n_buses) - loads_mw[row]
        assert_close(result.flow_mw[row], network.flow_mw(injection_mw))
        assert_close(result.lmp[row], result.lmp[row, network.reference_bus] - network.ptdf.T @ result.mu[row])
        assert (result.mu[row] * result.flow_mw[row] >= 0).all()
    assert result.feasible.sum() >= 8


@pytest.mark.parametrize("name", ["case5_pjm", "case24_ieee_rts__api", "case118_ieee__api"])
def test_prices_are_the_derivative_of_cost(name):
    network = load_case(pglib_file(name))
    nudge_mw = 1e-3 * np.eye(network.n_buses)
    more, less = (solve_dcopf(network, network.load_mw + sign * nudge_mw).cost for sign in (1, -1))
    assert_close((more - less) / 2e-3, solve_dcopf(network).lmp, 1e-3)


def test_quadratic_costs_meet_at_equal_marginal_cost():
    # 0.02 a^2 + 10 a and 0.05 b^2 + 30 b, with no line limit: 0.04 a + 10 = 0.1 b + 30 and a + b = 600.
    network = load_case(CHECKS / "cases" / "quadratic.m").with_limits_scaled(100)
    fleet = replace(network.fleet, pmax_mw=np.full(2, 900.0), segment_mw=np.full((2, 1), 900.0))
    result = solve_dcopf(replace(network, fleet=fleet), [[0, 0, 600], [0, 0, 500], [0, 0, 1800], [0, 0, 0]])
    assert_close(result.dispatch_mw, [[4000 / 7, 200 / 7], [500, 0], [900, 900], [0, 0]], 1e-7)
    assert_close(result.lmp[:2, 0], [230 / 7, 30], 1e-7)


@pytest.mark.parametrize("name", ["case2000_goc__sad", "case2312_goc__api"])
def test_ill_conditioned_quadratic_cases_settle(name):
    result = solve_dcopf(load_case(pglib_file(name)))
    assert result.cost == pytest.approx(tangent_optimum(read_matpower(pglib_file(name)), result.dispatch_mw), rel=1e-6)


def test_threads_change_nothing(monkeypatch):
    network = load_case("case118_ieee")
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(solve_dcopf(network, varied_loads(network, 5000)))
    assert_close(results[0].dispatch_mw, results[1].dispatch_mw, 1e-8)
    assert_close(results[0].lmp, results[1].lmp, 1e-8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"load_mw": [1, 2]}, r"shape \(5,\) or \(batch, 5\)"),
        ({"load_mw": [0, 1, np.nan, 0, 0]}, "NaN"),
        ({"load_mw": "high"}, "array of numbers"),
        ({"solver": "higs"}, "did you mean 'highs'"),
    ],
)
def test_bad_arguments(arguments, cause):
    with refused(cause):
        solve_dcopf("case5_pjm", **arguments)

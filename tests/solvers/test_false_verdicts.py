"""An impossible dispatch is not screened, and a solver's failure is not read as an answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import OptimizeResult, milp

import gridzoo
from gridzoo.core.errors import SolverError
from gridzoo.solvers.engine.highs import solve_sparse
from gridzoo.tasks.unit_commitment.planners import PLANNERS, play_day
from gridzoo.tasks.unit_commitment.rows import FIXED_DAYS_FILE, day_of, read_rows
from tests.helpers import CHECKS, assert_close, refused


@pytest.fixture
def plain():
    """Units at buses 0 and 1, and 150 MW of load at bus 2."""
    return gridzoo.load_case(CHECKS / "cases" / "plain.m").with_unit_limits([20, 20], [120, 120])


def test_a_dispatch_that_misses_the_load_is_refused(plain):
    with refused("dispatch_mw is 50.00 MW short of the load"):
        gridzoo.screen_n1(plain, [50, 50])
    with refused("row 1 of the batch, is 2.00 MW over the load"):
        gridzoo.screen_n1(plain, [[100, 50], [100, 52]])
    with refused("0.50 MW short"):
        gridzoo.screen_n1(plain, [1, 0], [0, 0, 1.5])


def test_each_island_must_balance(plain):
    at_bus_1 = (plain.from_bus == 1) | (plain.to_bus == 1)
    split = replace(plain, reactance_pu=np.where(at_bus_1, np.inf, plain.reactance_pu))
    with refused("50.00 MW short of the load in the island of bus 0"):
        gridzoo.screen_n1(split, [100, 50])
    assert np.abs(gridzoo.screen_n1(split, [100, 50], [0, 50, 100]).flow_mw).max() == pytest.approx(100)


def test_an_output_that_a_unit_cannot_give_is_refused_but_a_unit_may_be_off(plain):
    with refused("130 MW of unit 0, which can give 0 to 120"):
        gridzoo.screen_n1(plain, [130, 20])
    with refused("-10 MW of unit 1"):
        gridzoo.screen_n1(plain, [110, -10], [0, 0, 100])
    assert np.abs(gridzoo.screen_n1(plain, [100, 0], [0, 0, 100]).post_outage_flow_mw).max() == pytest.approx(100)


@pytest.mark.parametrize("name", ["case14_ieee", "case24_ieee_rts", "case118_ieee", "case300_ieee"])
def test_outputs_rounded_to_whole_mw_are_screened(name):
    exact_mw = gridzoo.solve_dcopf(name).dispatch_mw
    assert_close(gridzoo.screen_n1(name, exact_mw.round()).flow_mw, gridzoo.screen_n1(name, exact_mw).flow_mw, 3)


def test_a_model_that_highs_rejects_is_not_called_infeasible():
    def solve(coefficient, wanted):
        one = np.ones(1)
        return solve_sparse(one, 0 * one, one, sparse.csr_array([[coefficient]]), wanted * one, wanted * one)

    assert solve(1.0, 2.0) is None
    with pytest.raises(SolverError, match="Model error"):
        solve(1e16, 5e15)  # x = 0.5 solves it


def test_a_day_that_highs_cannot_plan_is_not_played_without_orders():
    day = day_of(read_rows(FIXED_DAYS_FILE)[0].world)
    day = replace(day, battery=replace(day.battery, efficiency=np.array([1e-16])))
    with pytest.raises(SolverError, match="Model error"):
        play_day(day, PLANNERS["myopic"])


def test_a_search_that_has_no_plan_at_its_limit_of_nodes_goes_on(monkeypatch):
    def slow_to_find(*arguments, options, **model):
        nothing = OptimizeResult(x=None, mip_dual_bound=None, message="limit reached")
        return milp(*arguments, options=options, **model) if options["node_limit"] > 100 else nothing

    day = day_of(read_rows(FIXED_DAYS_FILE)[0].world)
    expected = play_day(day, PLANNERS["myopic"])
    monkeypatch.setattr("gridzoo.solvers.engine.highs.milp", slow_to_find)
    assert play_day(day, PLANNERS["myopic"]) == expected

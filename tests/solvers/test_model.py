"""Named constraints, listed together on one model, against programs that are assembled here by hand."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from gridzoo import load_case
from gridzoo.core.batch import Batch
from gridzoo.core.draws import Draws
from gridzoo.core.errors import SolverError
from gridzoo.grid.limits import LineLimits, OutageLimits
from gridzoo.grid.plants import Battery, Plants
from gridzoo.grid.small_grids import random_topologies
from gridzoo.solvers import lp
from gridzoo.solvers.constraints.commitment import UnitStatus, committed_units, minimum_times
from gridzoo.solvers.constraints.injections import running_units, shedding
from gridzoo.solvers.constraints.network import balance, line_limits
from gridzoo.solvers.constraints.ramps import ramps
from gridzoo.solvers.constraints.storage import storage
from gridzoo.solvers.lazy import solve_lazily
from gridzoo.solvers.model import Model, read
from tests.helpers import assert_close

NETWORK = load_case("case5_pjm")
FLEET = NETWORK.fleet
HOURS = np.arange(24)
LOAD_MW = (0.95 - 0.55 * np.cos(2 * np.pi * HOURS / 24) + 0.25 * (HOURS == 7))[:, None] * NETWORK.load_mw
RAMP_MW = np.array([15.0, 30, 70, 40, 60])
LOAD_BUS = np.flatnonzero(NETWORK.load_mw)
SHED_PRICE = 1000.0
STORE_BUS = np.array([3])
BATTERY = Battery(power_mw=np.array([40.0]), energy_mwh=np.array([120.0]), efficiency=np.array([0.9]))
STORED_MWH = 30.0
LINK_MW, LINK_FROM, LINK_TO, LINK_EFFICIENCY = 50.0, 4, 3, 0.95
FORMS = {"engine": ("auto", False), "highs": ("highs", False), "angles": ("highs", True)}


def listed_day(load_mw=LOAD_MW[None], in_angles=False, has_store=False, fleet=FLEET, limits=None, watched=None):
    model = Model(load_mw, NETWORK, in_angles)
    units = running_units(model, fleet[None])
    ramps(model, units, RAMP_MW)
    lines = line_limits(model, limits or LineLimits(NETWORK), watched)
    balance(model)
    shed = shedding(model, LOAD_BUS, SHED_PRICE)
    store = storage(model, BATTERY.at(STORE_BUS, STORED_MWH)) if has_store else None
    return model, units, lines, shed, store


def cost_of(solution, units, shed):
    output_mw = units.output_mw(solution.x)[0]
    return units.fleet.cost(output_mw).sum() + SHED_PRICE * read(solution.x, shed)[0].sum()


def by_hand(load_mw=LOAD_MW, ramp_mw=RAMP_MW, rating=1.0, may_shed=True, has_store=False, link_mw=0.0, price=None):
    """The day's least cost, or None. Each hour has outputs, shedding, angles, then charge, discharge and a link."""
    output, shed, angle, (charge, discharge, link) = np.split(np.eye(18), [5, 10, 15])
    at_bus = np.eye(5)
    incidence = at_bus[NETWORK.from_bus] - at_bus[NETWORK.to_bus]
    flow = incidence / NETWORK.reactance_pu[:, None] @ angle
    net = at_bus[FLEET.bus].T @ output + shed - incidence.T @ flow
    net[STORE_BUS] += discharge - charge
    net[LINK_FROM] -= link
    net[LINK_TO] += LINK_EFFICIENCY * link
    each_hour = np.eye(24)
    rows = [
        (np.kron(each_hour, net), load_mw.ravel(), load_mw.ravel()),
        (np.kron(each_hour, flow), *np.tile([-rating * NETWORK.flow_max_mw, rating * NETWORK.flow_max_mw], 24)),
        (np.kron(np.diff(each_hour, axis=0), output), *np.tile([-ramp_mw, ramp_mw], 23)),
        (np.kron(np.tri(24), 0.9 * charge - discharge / 0.9), -STORED_MWH, 120 - STORED_MWH),
    ]
    high = np.tile(
        np.r_[FLEET.pmax_mw, np.zeros(5), np.full(5, np.inf), 40 * has_store, 40 * has_store, link_mw], (24, 1)
    )
    high[:, 5:10] = load_mw * may_shed
    low = np.tile(np.r_[FLEET.pmin_mw, np.zeros(5), np.full(5, -np.inf), 0, 0, 0], 24)
    cost = np.zeros((24, 18))
    cost[:, :5] = FLEET.segment_price[:, 0] if price is None else price
    cost[:, 5:10] = SHED_PRICE
    return milp(cost.ravel(), bounds=Bounds(low, high.ravel()), constraints=[LinearConstraint(*r) for r in rows]).fun


@pytest.mark.parametrize("has_store", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_day_with_ramps_lines_and_shedding_matches_an_lp_assembled_separately(form, has_store):
    solver, in_angles = FORMS[form]
    model, units, lines, shed, store = listed_day(in_angles=in_angles, has_store=has_store)
    fallbacks = lp.counts.fallbacks
    solution = model.solve(solver)
    assert lp.counts.fallbacks == fallbacks
    assert cost_of(solution, units, shed) == pytest.approx(by_hand(has_store=has_store), rel=1e-9)

    output_mw = units.output_mw(solution.x)[0]
    injection_mw = output_mw @ np.eye(5)[FLEET.bus] - LOAD_MW
    injection_mw[:, LOAD_BUS] += read(solution.x, shed)[0]
    if has_store:
        injection_mw[:, STORE_BUS] += solution.x[0, store.discharge] - solution.x[0, store.charge]
        assert solution.x[0, store.stored].max() == pytest.approx(120)
    flow_mw = NETWORK.flow_mw(injection_mw)
    assert_close(injection_mw.sum(axis=1), np.zeros(24))
    assert_close(read(solution.row_value, lines)[0], flow_mw)
    assert (np.abs(flow_mw) / NETWORK.flow_max_mw).max() == pytest.approx(1)
    assert (np.abs(np.diff(output_mw, axis=0)) / RAMP_MW).max() == pytest.approx(1)
    assert read(solution.x, shed).sum() > 1


@pytest.mark.parametrize("has_store", [False, True])
def test_each_constraint_of_that_day_binds(has_store):
    cost = by_hand(has_store=has_store)
    assert by_hand(has_store=has_store, ramp_mw=100 * RAMP_MW) < 0.99 * cost
    assert by_hand(has_store=has_store, rating=100) < 0.99 * cost
    assert by_hand(has_store=has_store, may_shed=False) is None
    assert by_hand(has_store=not has_store) != pytest.approx(cost, rel=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_one_variable_may_inject_at_two_buses(form):
    solver, in_angles = FORMS[form]
    model, units, _, shed, _ = listed_day(in_angles=in_angles)
    link = model.variables(1, LINK_MW)
    model.inject(link, np.array([LINK_FROM]), -1)
    model.inject(link, np.array([LINK_TO]), LINK_EFFICIENCY)
    assert cost_of(model.solve(solver), units, shed) == pytest.approx(by_hand(link_mw=LINK_MW), rel=1e-9)
    assert by_hand(link_mw=LINK_MW) < 0.99 * by_hand()


def test_quadratic_costs_join_ramps_and_storage():
    """A convex optimum is also the optimum at its own gradient."""
    fleet = FLEET.with_quadratic_cost(np.full(5, 0.02))
    model, units, _, shed, _ = listed_day(has_store=True, fleet=fleet)
    solution = model.solve()
    output_mw = units.output_mw(solution.x)[0]
    price = FLEET.segment_price[:, 0] + 0.04 * output_mw
    cost = (price * output_mw).sum() + SHED_PRICE * read(solution.x, shed).sum()
    assert cost == pytest.approx(by_hand(has_store=True, price=price), rel=1e-8)


def test_ramps_hold_the_sum_of_a_units_segments():
    model, units, _, shed, _ = listed_day(fleet=FLEET.in_chords(3))
    assert cost_of(model.solve(), units, shed) == pytest.approx(by_hand(), rel=1e-9)


@dataclass(frozen=True, eq=False)
class Days(Batch):
    output_mw: np.ndarray
    flow_mw: np.ndarray


def test_outage_rows_join_a_batch_of_days_lazily():
    limits = OutageLimits(NETWORK, 1.2)
    loads_mw = np.array([0.1, 0.8, 1.0])[:, None, None] * LOAD_MW

    def solve(days, watched, in_angles=False):
        model, units, _, shed, _ = listed_day(loads_mw[days], in_angles, limits=limits, watched=watched)
        x = model.solve().x
        injection_mw = units.output_mw(x) @ np.eye(5)[FLEET.bus] + read(x, shed) @ np.eye(5)[LOAD_BUS] - loads_mw[days]
        return Days(units.output_mw(x), injection_mw @ NETWORK.ptdf.T)

    days = np.arange(3)
    result, watched = solve_lazily(solve, limits, days, np.empty(0, dtype=np.int64))
    assert NETWORK.n_lines <= watched.max() and len(watched) < limits.n_rows
    for in_angles in (False, True):
        whole = solve(days, limits.all_rows(), in_angles)
        assert_close(*((each.output_mw @ FLEET.segment_price[:, 0]).sum(axis=1) for each in (result, whole)), 1e-3)
    after_mw = result.flow_mw[..., None, :] + result.flow_mw[..., None] * NETWORK.lodf
    assert (np.abs(after_mw) / NETWORK.flow_max_mw).max() == pytest.approx(1.2)


def test_each_small_grid_of_a_batch_has_its_own_rows():
    draws = Draws.named("grids", 3).branch(np.arange(3))
    topologies = random_topologies(draws, np.full(3, 5), np.full(3, 2), 5, 6)
    grids = topologies.with_lines(5, draws.uniform(0.1, 0.5, 6), np.full((3, 6), 150.0))

    def shed_mw(grids):
        model = Model(np.tile(LOAD_MW[6:12], (len(grids), 1, 1)), grids)
        ramps(model, running_units(model, FLEET[None]), RAMP_MW)
        shed = shedding(model, LOAD_BUS, SHED_PRICE)
        balance(model)
        line_limits(model, LineLimits(grids))
        return read(model.solve().x, shed).sum(axis=(1, 2))

    together = shed_mw(grids)
    assert np.ptp(together) > 1
    assert_close(together, np.concatenate([shed_mw(grid) for grid in grids.split()]))


def committed_day(in_angles, startup_cost):
    on, hours = np.ones(5, dtype=bool), np.full(5, 3)
    plants = Plants(FLEET, RAMP_MW, FLEET.pmax_mw, FLEET.pmax_mw, hours, hours, 0 * hours, np.full(5, startup_cost))
    free = np.ones((24, 5), dtype=bool)
    model = Model(LOAD_MW[None], NETWORK, in_angles)
    units = committed_units(model, plants, UnitStatus(~on, np.zeros(5), 0 * hours, free, free))
    minimum_times(model, units)
    ramps(model, units, RAMP_MW)
    shed = shedding(model, LOAD_BUS, SHED_PRICE)
    storage(model, BATTERY.at(STORE_BUS, STORED_MWH))
    balance(model)
    line_limits(model, LineLimits(NETWORK))
    return model, units, shed


@pytest.mark.parametrize("in_angles", [False, True])
def test_commitment_joins_lines_ramps_and_storage(in_angles):
    """All five units are needed, and a start costs so much that none starts twice."""
    model, units, shed = committed_day(in_angles, startup_cost=1e4)
    x, bound = model.solve_integer()
    assert_close(x[units.start].sum(axis=0), np.ones(5))
    assert bound <= by_hand(has_store=True) + 5e4 + 1e-3
    output_mw = x[units.above]
    runs_on = x[units.on][1:] + x[units.on][:-1] > 1.5
    assert (np.abs(np.diff(output_mw, axis=0)) / RAMP_MW)[runs_on].max() == pytest.approx(1)
    injection_mw = output_mw @ np.eye(5)[FLEET.bus] + x[shed] @ np.eye(5)[LOAD_BUS] - LOAD_MW
    injection_mw[:, STORE_BUS[0]] -= injection_mw.sum(axis=1)  # what the store gave
    assert (np.abs(NETWORK.flow_mw(injection_mw)) / NETWORK.flow_max_mw).max() == pytest.approx(1)


def test_what_a_form_cannot_hold_is_refused():
    with pytest.raises(SolverError, match="needs `solve_integer`"):
        committed_day(False, 0.0)[0].solve()
    with pytest.raises(SolverError, match="no quadratic costs"):
        listed_day(in_angles=True, fleet=FLEET.with_quadratic_cost(np.ones(5)))[0].solve()
    with pytest.raises(SolverError, match="this is a batch"):
        listed_day(np.stack([LOAD_MW, LOAD_MW]))[0].solve_integer()
    with pytest.raises(SolverError, match="cannot have a batch axis"):
        storage(Model(LOAD_MW[None], NETWORK), replace(BATTERY, efficiency=np.ones((2, 1, 1))).at(STORE_BUS, 0.0))

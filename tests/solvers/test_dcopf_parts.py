"""`solve_dcopf` with DC links, availability, offers and the loss of a unit, against programs assembled apart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from gridzoo import Network, load_case, screen_n1, solve_dcopf
from gridzoo.core.errors import DataWarning
from gridzoo.grid.links import Links
from tests.helpers import assert_close, refused
from tests.random_days import random_tables, refereed_cost


def linked(case, efficiency=0.9):
    numbers = np.array([[-30.0], [60], [efficiency], [2], [0.5]])
    return replace(load_case(case), links=Links(np.array(["cable"]), np.array([4]), np.array([2]), *numbers))


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_a_link_to_an_island_in_one_period(solver):
    for seed in range(8):
        tables = random_tables(seed)
        kept = "name", "bus", "pmin_mw", "pmax_mw", "price", "no_load_cost"
        tables["units"] = [{key: unit[key] for key in kept if key in unit} for unit in tables["units"]]
        result = solve_dcopf(Network.from_tables(**tables | {"storage": None}), period=2, solver=solver)
        tables["storage"][0] |= {"charge_mw": 0, "discharge_mw": 0}
        tables["periods"] = {"hours": [1], "weight": [1]}
        tables["series"] = {name: frame[2:3].reset_index(drop=True) for name, frame in tables["series"].items()}
        assert result.cost == pytest.approx(refereed_cost(tables, False), nan_ok=True)


@pytest.mark.parametrize(("case", "factor"), [("case5_pjm", 2), ("case24_ieee_rts", None), ("case118_ieee", None)])
def test_a_link_is_a_pair_of_loads_at_its_best_flow(case, factor):
    network = linked(case)
    result = solve_dcopf(network, emergency_factor=factor)
    flows_mw = np.append(result.link_mw, np.linspace(-30, 60, 19))
    loads_mw = np.tile(network.load_mw, (20, 1))
    loads_mw[:, 4] += flows_mw
    loads_mw[:, 2] -= 0.9 * flows_mw - 2
    plain = solve_dcopf(case, loads_mw, emergency_factor=factor)
    costs = plain.cost + 0.5 * flows_mw
    assert result.cost == pytest.approx(costs[0]) == np.nanmin(costs)
    assert_close(result.flow_mw, plain.flow_mw[0], 1e-3)
    assert_close(screen_n1(network, result.dispatch_mw, link_mw=result.link_mw).flow_mw, result.flow_mw)
    with refused("give their flows as link_mw"):
        screen_n1(network, result.dispatch_mw)


@pytest.mark.parametrize("case", ["case5_pjm", "case24_ieee_rts", "case118_ieee"])
def test_a_batch_of_availability_and_offers_is_each_edited_case(case):
    network = load_case(case)
    fleet = network.fleet
    rng = np.random.default_rng(0)
    available_mw = fleet.pmax_mw * rng.choice([0, 1, 1, 1, 1.1, 0.95], (6, network.n_units))
    rise = rng.uniform(0, 10, available_mw.shape)
    batch = solve_dcopf(network, 0.6 * network.load_mw, available_mw=available_mw, offer=fleet.linear_price + rise)
    assert batch.feasible.any()
    for cost, high_mw, more in zip(batch.cost, available_mw, rise, strict=True):
        costs = {"cost_at_pmin": fleet.cost_at_pmin + more * fleet.pmin_mw}
        dearer = replace(fleet, segment_price=fleet.segment_price + more[:, None], **costs)
        edited = replace(network, fleet=dearer).with_unit_limits(fleet.pmin_mw * (high_mw > 0), high_mw)
        assert cost == pytest.approx(solve_dcopf(edited, 0.6 * network.load_mw).cost, nan_ok=True)


def cost_with_every_outage(network, load_mw, factor):
    fleet = network.fleet
    ptdf = network.ptdf
    flows = [(ptdf, np.eye(network.n_units), 1)]
    flows += [(ptdf + np.outer(network.lodf[k], ptdf[k]), np.eye(network.n_units), factor) for k in network.outages]
    rows, most = [], []
    for lost in np.flatnonzero(fleet.pmax_mw):
        after = np.eye(network.n_units)
        after[:, lost] = fleet.range_mw / (fleet.range_mw.sum() - fleet.range_mw[lost])
        after[lost, lost] = 0
        flows.append((ptdf, after, factor))
        rows.append(after)
        most.append(fleet.pmax_mw)
    for factors, after, scale in flows:
        for sign in (1, -1):
            rows.append(sign * factors[:, fleet.bus] @ after)
            most.append(scale * network.flow_max_mw + sign * factors @ load_mw)
    bounds = np.column_stack([fleet.pmin_mw, fleet.pmax_mw])
    balance = np.ones((1, network.n_units)), [load_mw.sum()]
    best = linprog(fleet.linear_price, np.vstack(rows), np.concatenate(most), *balance, bounds)
    return fleet.cost(best.x[None])[0] if best.success else np.nan


@pytest.mark.parametrize(("case", "level"), [("case5_pjm", 0.8), ("case39_epri", 0.8), ("case57_ieee", 0.55)])
def test_the_loss_of_a_unit(case, level):
    network = load_case(case)
    network = network.with_unit_limits(pmin_mw=0.05 * network.fleet.pmax_mw)
    loads_mw = np.array([[level], [0.8 * level], [1.3]]) * network.load_mw
    result = solve_dcopf(network, loads_mw, emergency_factor=1.3, unit_outages=True)
    assert result.cost == pytest.approx([cost_with_every_outage(network, mw, 1.3) for mw in loads_mw], nan_ok=True)
    assert result.cost[0] > solve_dcopf(network, loads_mw[0], emergency_factor=1.3).cost + 1
    nudged = solve_dcopf(network, loads_mw[0] + 1e-3 * np.eye(network.n_buses), emergency_factor=1.3, unit_outages=True)
    assert_close((nudged.cost - result.cost[0]) / 1e-3, result.lmp[0], 1e-2)
    after_mw = screen_n1(network, result.dispatch_mw[0], loads_mw[0]).post_unit_outage_flow_mw
    assert (abs(after_mw) <= 1.3 * network.flow_max_mw + 1e-5).all()


def test_one_period_says_what_it_leaves_out_and_keeps_the_names():
    with pytest.warns(DataWarning, match=r"storage \(313_STORAGE_1\); series \(it takes the peak"):
        frames = solve_dcopf("rts_gmlc").to_frames()
    assert frames["dispatch_mw"].loc[0, "121_NUCLEAR_1"] == pytest.approx(400)
    assert (frames["lmp"].columns[0], frames["flow_mw"].columns[0], *frames["link_mw"]) == (101, "A1", "DC1")

"""A day of NetworkCommitment by other means: an hour as an LP in bus angles, and the whole day in PyPSA."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

SHED, SPILL, CHARGING = 5000, 1000, 1000  # $/MWh


def hour_by_linprog(network, load_mw, low_mw, high_mw, runs, ordered_mw):
    """The least cost of fuel, links, shedding, spilling and charging that is cut, and each bus's price."""
    fleet, links = network.fleet, network.links
    at = sparse.eye_array(network.n_buses, format="csc")
    incidence = (at[:, network.from_bus] - at[:, network.to_bus]).T
    per_angle = sparse.diags_array(1 / network.reactance_pu) @ incidence
    n_units, n_segments = fleet.segment_mw.shape
    angle_range = np.append(0, np.full(network.n_buses - 1, np.inf))
    # Columns: what each gives the buses, and its price, least and most.
    blocks = [
        (at[:, fleet.bus], 0, low_mw * runs, high_mw * runs),
        (sparse.csc_array((network.n_buses, n_units)), 1, -np.inf, np.inf),  # each unit's cost
        (-incidence.T @ per_angle, 0, -angle_range, angle_range),
        (at[:, links.to_bus] * links.efficiency - at[:, links.from_bus], links.price, links.min_mw, links.max_mw),
        (at[:, network.storage.bus], CHARGING, 0, -ordered_mw.clip(max=0)),
        (at, SHED, 0, load_mw.clip(min=0)),
        (-at, SPILL, 0, np.inf),
    ]
    cost, low, high = (np.concatenate([np.broadcast_to(b[k], b[0].shape[1]) for b in blocks]) for k in (1, 2, 3))
    pick = sparse.eye_array(len(cost), format="csr")
    output, unit_cost, angle = pick[:n_units], pick[n_units : 2 * n_units], pick[2 * n_units :][: network.n_buses]
    rows, limits = [per_angle @ angle, -per_angle @ angle], [network.flow_max_mw, -network.flow_min_mw]
    knot_mw, knot_cost = fleet.pmin_mw, fleet.cost_at_pmin
    for segment in range(n_segments):  # the cost lies above the line of each segment
        price, width_mw = fleet.segment_price[:, segment], fleet.segment_mw[:, segment]
        rows.append(sparse.diags_array(price) @ output - unit_cost)
        limits.append((price * knot_mw - knot_cost) * runs)
        knot_mw, knot_cost = knot_mw + width_mw, knot_cost + price * width_mw
    wanted_mw = load_mw - at[:, network.storage.bus] @ ordered_mw
    balance = sparse.hstack([block[0] for block in blocks])
    limits = np.concatenate(limits).clip(max=1e9)
    answer = linprog(cost, sparse.vstack(rows), limits, balance, wanted_mw, np.column_stack([low, high]))
    return answer.fun, answer.eqlin.marginals


def day_by_pypsa(horizon, refill_price, gap):
    """The least cost of a day that begins with every unit long on, at an unknown output."""
    import pandas as pd
    import pypsa

    network, commitment, stores, links = horizon.network, horizon.commitment, horizon.storage, horizon.links
    fleet = network.fleet
    day = pypsa.Network(snapshots=range(24))
    buses = pd.Index([f"bus {bus}" for bus in range(network.n_buses)])
    units = pd.Index([f"unit {unit}" for unit in range(network.n_units)], name="name")
    day.add("Bus", buses)
    day.add("Load", buses, bus=buses, p_set=horizon.load_mw)
    day.add("Generator", buses + " shed", bus=buses, p_nom=1, p_max_pu=horizon.load_mw, marginal_cost=SHED)
    day.add("Generator", buses + " spill", bus=buses, p_nom=1e5, p_min_pu=-1, p_max_pu=0, marginal_cost=-SPILL)
    for line in range(network.n_lines):
        ends = {"bus0": buses[network.from_bus[line]], "bus1": buses[network.to_bus[line]]}
        day.add("Line", f"line {line}", **ends, x=network.reactance_pu[line], s_nom=network.flow_max_mw[line])
    for link in range(len(links)):
        ends = {"bus0": buses[links.from_bus[link]], "bus1": buses[links.to_bus[link]]}
        day.add("Link", f"link {link}", **ends, p_nom=network.links.max_mw[link], p_min_pu=-1)
    day.add(
        "StorageUnit",
        "store",
        bus=buses[stores.bus.item()],
        p_nom=stores.discharge_mw.item(),
        max_hours=(stores.energy_mwh / stores.discharge_mw).item(),
        efficiency_store=stores.charge_efficiency.item(),
        efficiency_dispatch=stores.discharge_efficiency.item(),
        state_of_charge_initial=stores.initial_mwh.item(),
    )
    ramp = np.where(network.ramps.up_mw < fleet.pmax_mw, network.ramps.up_mw / fleet.pmax_mw, np.nan)
    day.add(
        "Generator",
        units,
        bus=buses[fleet.bus],
        p_nom=fleet.pmax_mw,
        p_min_pu=fleet.pmin_mw / fleet.pmax_mw,
        p_max_pu=horizon.pmax_mw / fleet.pmax_mw,
        committable=commitment.is_committable,
        marginal_cost=fleet.segment_price[:, 0],
        stand_by_cost=fleet.cost_at_pmin - fleet.segment_price[:, 0] * fleet.pmin_mw,
        start_up_cost=commitment.startup_cost,
        min_up_time=np.ceil(commitment.min_up_hours).astype(int),
        min_down_time=np.ceil(commitment.min_down_hours).astype(int),
        up_time_before=100,
        ramp_limit_up=ramp,
        ramp_limit_down=ramp,
        ramp_limit_start_up=1.0,
        ramp_limit_shut_down=1.0,
    )

    def with_kinks_and_refill(day, _):
        model = day.model
        thermal = commitment.is_committable
        output, on = (model[f"Generator-{name}"].sel(name=units[thermal]) for name in ("p", "status"))
        lacking = model.add_variables(0, name="lacking")
        last_mwh = model["StorageUnit-state_of_charge"].sel(snapshot=23, name="store")
        model.add_constraints(lacking + last_mwh >= stores.initial_mwh.item())
        extra = refill_price * lacking
        knots_mw = fleet.pmin_mw[:, None] + fleet.segment_mw.cumsum(axis=1)
        for kink, rise in enumerate(np.diff(fleet.segment_price).T):
            past = model.add_variables(0, coords=output.coords, name=f"past {kink}")
            model.add_constraints(past - output + on * pd.Series(knots_mw[:, kink], units)[thermal] >= 0)
            extra = extra + (past * pd.Series(rise, units)[thermal]).sum()
        model.objective = model.objective.expression + extra

    options = {"mip_rel_gap": gap, "output_flag": False, "threads": 1}
    day.optimize(extra_functionality=with_kinks_and_refill, solver_options=options, include_objective_constant=False)
    return day.objective

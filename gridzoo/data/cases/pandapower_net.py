"""A pandapower net as a `Network`, from the very tables that `rundcopp` would hand to its solver."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from pandapower.auxiliary import _add_auxiliary_elements, _init_rundcopp_options
from pandapower.opf.make_objective import _get_gen_index
from pandapower.pd2ppc import _pd2ppc

from gridzoo.core.errors import InputError
from gridzoo.data.cases import matpower as mp
from gridzoo.data.cases.limits import check_bus_count
from gridzoo.data.cases.tools import report_cut_off_load, tool_reading
from gridzoo.grid.checks import refuse_any
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW
from gridzoo.grid.network import Network

_NO_RATING_MW = 1e10  # and above, to pandapower's solver
_LIMIT_SLACK_MW = 1e-10  # by which rundcopp widens each unit's range
_COSTS = ["quadratic_cost", "price", "no_load_cost"]


def network_from_pandapower(name: str, source: Any) -> Network:
    with tool_reading("pandapower net"):
        check_bus_count(len(source.bus))
        if source.poly_cost.empty and source.pwl_cost.empty:
            raise InputError("the case has no generator costs, so it has no optimal dispatch")
        net = copy.deepcopy(source)
        ppc, solved_part = _tables_for_solver(net)
        _check_each_cost_has_its_unit(net, len(solved_part["gen"]))
        buses = _buses(net, ppc)
        dispatched = _dispatched(net, solved_part)
        units = _units(source, net, buses, dispatched)
        links = _links(net, buses, dispatched)
        lines = pd.concat([_branches(net, ppc, solved_part["internal"]["branch_is"], buses), _couplers(buses)])
        cut_off_mw = _cut_off_mw(net, buses)
    if not buses["in_service"].any():
        raise InputError("no bus is connected to an ext_grid or a slack gen in service, so pandapower drops them all")
    report_cut_off_load(name, buses.index, cut_off_mw.to_numpy())
    buses["load_mw"] += _fixed_sgen_mw(net).groupby(_hubs(buses, net.sgen["bus"])).sum().reindex(buses.index).fillna(0)
    bus_table = buses[["load_mw", "is_reference", "in_service"]]
    network = Network.from_tables(name=name, buses=bus_table, lines=lines, units=units, links=links)
    _check_is_bounded(network)
    return network


def _tables_for_solver(net: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """MATPOWER's tables of the whole net, and of the part that is solved. The steps are those of `rundcopp`."""
    _init_rundcopp_options(net, True, switch_rx_ratio=0.5, delta=_LIMIT_SLACK_MW, trafo3w_losses="hv")
    # pandapower leaves a branch with one dead end hanging on a new bus. It carries nothing, so it may as well be open.
    net._options["neglect_open_switch_branches"] = True
    dead_buses = net.bus.index[~net.bus["in_service"]]
    net.line.loc[net.line[["from_bus", "to_bus"]].isin(dead_buses).any(axis=1), "in_service"] = False
    _add_auxiliary_elements(net)
    return _pd2ppc(net)


def _check_each_cost_has_its_unit(net: Any, n_units: int) -> None:
    """pandapower may look up a unit that it does not dispatch as -1, and so write its cost over the last unit's."""
    costs = pd.concat([net.pwl_cost[net.pwl_cost["power_type"] == "p"], net.poly_cost])
    if (costs["et"] == "dcline").any() and not np.array_equal(net.gen.index, np.arange(len(net.gen))):
        raise InputError("pandapower misplaces a dcline's cost unless the gens are numbered from 0: renumber them")
    rows = [(_get_gen_index(net, cost.et, cost.element), f"{cost.et} {cost.element}") for cost in costs.itertuples()]
    written = [(row, owner) for row, owner in rows if row in (-1, n_units - 1)]
    if written and written[-1][0] == -1:
        raise InputError(
            f"{written[-1][1]} is not dispatched, and pandapower would give its cost to another unit: remove that cost"
        )


def _check_is_bounded(network: Network) -> None:
    """Trade between units with no limits ends only at the number that stands for none, and pandapower's is not ours."""
    fleet = network.fleet
    is_linear = network.quadratic_cost == 0
    sellers = np.flatnonzero(is_linear & (fleet.pmax_mw == UNLIMITED_UNIT_MW))
    buyers = np.flatnonzero(is_linear & (fleet.pmin_mw == -UNLIMITED_UNIT_MW))
    if len(sellers) == 0 or len(buyers) == 0:
        return
    # Trade between two buses loads no rated line if any mix of those lines' shift factors is the same at both.
    mix = np.random.default_rng(0).uniform(1, 2, network.n_lines) * np.isfinite(network.flow_max_mw)
    loading = network.power_flow.weighted_ptdf(mix[None])[0][fleet.bus]
    island = network.island[fleet.bus]
    for buyer in buyers:
        is_free = (island[sellers] == island[buyer]) & (abs(loading[sellers] - loading[buyer]) < 1e-9)
        is_cheaper = fleet.segment_price[sellers, -1] < fleet.segment_price[buyer, 0]
        if (is_free & is_cheaper).any():
            seller_name, buyer_name = network.ids("units")[[sellers[is_free & is_cheaper][0], buyer]]
            raise InputError(f"{seller_name} can sell to {buyer_name} without limit: set a max_p_mw or a min_p_mw")


def _buses(net: Any, ppc: dict[str, Any]) -> pd.DataFrame:
    """With each three-winding transformer's star point. Of buses that switches fuse, the `hub` holds everything."""
    ids = np.append(net.bus.index, net._pd2ppc_lookups["aux"].get("trafo3w", [])).astype(np.int64)
    buses = pd.DataFrame({"row": net._pd2ppc_lookups["bus"][ids], "hub": ids}, ids)
    buses["hub"] = buses.groupby("row")["hub"].transform("first")
    is_hub = buses["hub"] == buses.index
    bus = ppc["bus"][buses["row"]]
    load_mw = np.where(is_hub, bus[:, mp.PD] + bus[:, mp.GS], 0)
    in_service = bus[:, mp.BUS_TYPE] != mp.ISOLATED
    refuse_any(in_service & np.isnan(load_mw), "bus", "has a load, a shunt or an sgen whose power is no number", ids)
    return buses.assign(load_mw=load_mw, is_reference=is_hub & (bus[:, mp.BUS_TYPE] == mp.REF), in_service=in_service)


def _hubs(buses: pd.DataFrame, bus_ids: pd.Series) -> np.ndarray:
    return buses.loc[bus_ids, "hub"].to_numpy()


def _cut_off_mw(net: Any, buses: pd.DataFrame) -> pd.Series:
    """pandapower's tables have the fixed load that is cut off, but none that is controllable or at a dead bus."""
    loads = net.load[net.load["in_service"]]
    own_mw = (loads["p_mw"] * loads["scaling"]).groupby(_hubs(buses, loads["bus"])).sum()
    return np.fmax(buses["load_mw"], own_mw.reindex(buses.index).fillna(0)).where(~buses["in_service"], 0)


def _branches(net: Any, ppc: dict[str, Any], is_closed: np.ndarray, buses: pd.DataFrame) -> pd.DataFrame:
    names = {kind: [f"{kind} {index}" for index in net[kind].index] for kind in ("line", "trafo", "impedance")}
    names["trafo3w"] = [f"trafo3w {index} {side}" for side in ("hv", "mv", "lv") for index in net.trafo3w.index]
    names["switch"] = [f"switch {index}" for index in net.switch.index[net._impedance_bb_switches.astype(bool)]]
    # An extended ward's branch leads only to a source of reactive power.
    spans = {kind: span for kind, span in net._pd2ppc_lookups["branch"].items() if kind != "xward"}
    rows = [row for span in spans.values() for row in range(*span)]
    branch = ppc["branch"][rows].real
    hub_of_row = buses.groupby("row")["hub"].first()
    reactance_pu = branch[:, mp.BR_X] * np.where(branch[:, mp.TAP] == 0, 1, branch[:, mp.TAP])
    rating_mw = branch[:, mp.RATE_A]
    columns = {
        "from_bus": hub_of_row[branch[:, mp.F_BUS].astype(int)].to_numpy(),
        "to_bus": hub_of_row[branch[:, mp.T_BUS].astype(int)].to_numpy(),
        "reactance_pu": np.where(is_closed[rows], reactance_pu, np.inf),
        "shift_mw": -np.deg2rad(branch[:, mp.SHIFT]) * ppc["baseMVA"] / reactance_pu,
        "rating_mw": np.where(is_closed[rows] & (rating_mw != 0) & (rating_mw < _NO_RATING_MW), rating_mw, np.inf),
    }
    table = pd.DataFrame(columns, [name for kind in spans for name in names[kind]])
    for name in table.index[is_closed[rows] & np.isnan(branch[:, mp.SHIFT])]:
        raise InputError(f"{name} has a phase shift that is no number to pandapower: see its shift and its tap's steps")
    return table


def _couplers(buses: pd.DataFrame) -> pd.DataFrame:
    """A fused bus hangs on its hub by a line with no limit, and so has the same price."""
    fused = buses[buses["hub"] != buses.index]
    columns = {"from_bus": fused["hub"].to_numpy(), "to_bus": fused.index, "reactance_pu": 1.0}
    return pd.DataFrame(columns, [f"coupler {bus}" for bus in fused.index])


def _dispatched(net: Any, ppc: dict[str, Any]) -> pd.DataFrame:
    """The limits and costs of all that pandapower dispatches, by name. Output is positive into the bus."""
    names = []
    for key in net._gen_order:
        kind = key.removesuffix("_controllable")
        if kind != "xward":  # these come last, and give no active power
            names += [f"{kind} {index}" for index in net[kind].index[net._is_elements[key]]]
    gen = ppc["gen"][: len(names)]
    polynomial, curves = mp.costs_of(ppc["gencost"][: len(names)], np.ones(len(names), dtype=bool))
    for unit in [unit for unit, points in curves.items() if len(points) == 2]:  # straight, as pandapower's solver sees
        (low_mw, low_cost), (high_mw, high_cost) = curves.pop(unit)
        price = (high_cost - low_cost) / (high_mw - low_mw)
        polynomial[1:, unit] = price, low_cost - price * low_mw
    limits_mw = gen[:, [mp.PMIN, mp.PMAX]].round(9).clip(-UNLIMITED_UNIT_MW, UNLIMITED_UNIT_MW)
    table = pd.DataFrame(np.hstack([limits_mw, polynomial.T]), names, ["pmin_mw", "pmax_mw", *_COSTS])
    for name in table.index[table.isna().any(axis=1)]:
        raise InputError(f"{name} has a cost or an output that is not a number")
    return table.assign(cost_curve=pd.Series({names[unit]: points for unit, points in curves.items()}, dtype=object))


def _fixed_sgen_mw(net: Any) -> pd.Series:
    """What pandapower has taken off its buses' loads for the static generators that it does not dispatch."""
    output_mw = net.sgen["p_mw"].clip(net.sgen.get("min_p_mw"), net.sgen.get("max_p_mw")) * net.sgen["scaling"]
    return output_mw.where(net._is_elements["sgen"], 0.0)


def _units(source: Any, net: Any, buses: pd.DataFrame, dispatched: pd.DataFrame) -> pd.DataFrame:
    """Every generator, then each load and storage unit that is dispatched."""
    hubs = {
        f"{kind} {index}": hub
        for kind in ("gen", "ext_grid", "sgen", "load", "storage")
        for index, hub in zip(source[kind].index, _hubs(buses, source[kind]["bus"]), strict=True)
        if kind not in ("load", "storage") or f"{kind} {index}" in dispatched.index
    }
    units = dispatched.reindex(list(hubs)).assign(bus=list(hubs.values()))
    fixed_mw = _fixed_sgen_mw(net)[net._is_elements["sgen"]].rename(lambda index: f"sgen {index}")
    units.loc[fixed_mw.index, "pmin_mw"] = units.loc[fixed_mw.index, "pmax_mw"] = fixed_mw
    return units.assign(in_service=units["pmax_mw"].notna(), pmax_mw=units["pmax_mw"].fillna(0))


def _links(net: Any, buses: pd.DataFrame, dispatched: pd.DataFrame) -> list[dict[str, Any]]:
    """pandapower adds a generator at each end, and holds (1 + loss_percent / 100) to + from = -loss_mw, per unit."""
    links = []
    ends = net.gen.index[len(net.gen) - 2 * len(net.dcline) :].to_numpy().reshape(-1, 2)
    for line, (to_gen, from_gen) in zip(net.dcline.itertuples(), ends, strict=True):
        name = f"dcline {line.Index}"
        link = {"name": name, "from_bus": buses.at[line.from_bus, "hub"], "to_bus": buses.at[line.to_bus, "hub"]}
        if not net.dcline["in_service"].any():
            links.append(link | {"max_mw": 0, "in_service": False})
            continue
        if not {f"gen {to_gen}", f"gen {from_gen}"} <= set(dispatched.index):
            raise InputError(f"{name} is out of service or cut off, and pandapower then misreads DC lines: remove it")
        to_end, from_end = (dispatched.loc[f"gen {gen}"] for gen in (to_gen, from_gen))
        other_costs = [*to_end[_COSTS], from_end["quadratic_cost"], from_end["no_load_cost"]]
        is_curved = np.ndim(to_end["cost_curve"]) or np.ndim(from_end["cost_curve"])
        if is_curved or not np.allclose(other_costs, 0, atol=1e-6):
            raise InputError(f"{name} has a cost that is not one price for each MW")
        if np.isnan(line.loss_percent + line.loss_mw):
            raise InputError(f"{name} has a loss that is no number")
        sent_per_mw = 1 + line.loss_percent / 100
        loss_mw = line.loss_mw * net.sn_mva
        link["min_mw"] = max(-from_end["pmax_mw"], to_end["pmin_mw"] * sent_per_mw + loss_mw)
        link["max_mw"] = min(-from_end["pmin_mw"], to_end["pmax_mw"] * sent_per_mw + loss_mw)
        link["efficiency"] = 1 / sent_per_mw
        link["loss_mw"] = loss_mw / sent_per_mw
        link["price"] = -from_end["price"]
        links.append(link)
    return links

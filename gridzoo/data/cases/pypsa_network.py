"""A PyPSA network as a `Network`, with the meaning that it has to `optimize`.

That ignores shunts, angle limits and phase shifts and, where nothing is extendable, every cost of building.
"""

from typing import Any

import numpy as np
import pandas as pd
import pypsa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError
from gridzoo.data.cases.limits import check_bus_count, check_unpacked_size
from gridzoo.data.cases.pypsa_components import Components, output_range
from gridzoo.data.cases.pypsa_units import RAMP_LIMITS, read_units
from gridzoo.data.cases.tools import tool_reading
from gridzoo.grid.network import Network

_BASE_MVA = 100  # PyPSA's own per-unit values are on 1 MVA
_ENDS = {"from_bus": "bus0", "to_bus": "bus1"}
_WITH_SERIES = ("Bus", "Load", "Generator", "Line", "Link", "StorageUnit")


def network_from_pypsa(name: str, source: Any) -> Network:
    with tool_reading("PyPSA network"):
        _check_scope(source)
        weights = source.snapshot_weightings
        hours = weights["stores"].to_numpy(dtype=float)
        if not (weights[["stores", "objective"]] > 0).all(axis=None):
            raise InputError("each snapshot needs weightings above 0")
        buses, load_series = _buses(source)
        units, unit_series = read_units(Components(source, "Generator"), hours)
        links, link_series = _links(Components(source, "Link"))
        storage_units, storage_series = _storage_units(Components(source, "StorageUnit"))
        storage = _joined(storage_units, _stores(Components(source, "Store"), hours), "Store")
        lines = _lines(source)
        periods = pd.DataFrame({"time": source.snapshots, "hours": hours, "weight": weights["objective"].to_numpy()})
    series = load_series | unit_series | link_series | storage_series
    is_one_hour = len(periods) == 1 and (periods[["hours", "weight"]] == 1).all(axis=None)
    return Network.from_tables(
        name=name,
        buses=buses,
        lines=lines,
        units=units,
        links=links,
        storage=storage,
        periods=None if is_one_hour else periods,
        series={quantity: frame for quantity, frame in series.items() if frame.size},
    )


def _check_scope(source: Any) -> None:
    if source.has_scenarios or source.has_periods:
        raise InputError(f"the network has {'scenarios' if source.has_scenarios else 'investment periods'}: pick one")
    check_bus_count(len(source.components["Bus"].static))
    check_unpacked_size(len(source.snapshots) * sum(len(source.components[kind].static) for kind in _WITH_SERIES))
    constraints = source.components["GlobalConstraint"].static
    if len(constraints):
        raise InputError(f"GlobalConstraint {constraints.index[0]!r} is not modelled")
    processes = Components(source, "Process")
    processes.refuse(processes["active"] != 0, "is not modelled")


def _buses(source: Any) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    buses = source.components["Bus"].static
    loads = Components(source, "Load")
    loads.refuse(~loads.static["bus"].isin(buses.index).to_numpy(), "is at a bus that the network does not have")
    each_mw = -loads["sign"] * loads["p_set"]
    loads.refuse(~np.isfinite(each_mw), "has no number for p_set")
    load_mw = pd.DataFrame(each_mw.T, loads.static["bus"]).groupby(level=0).sum().T
    table = pd.DataFrame(
        {"load_mw": load_mw.iloc[0].reindex(buses.index), "is_reference": buses["control"] == "Slack"}, buses.index
    )
    return table, {"load_mw": load_mw.loc[:, (load_mw != load_mw.iloc[0]).any()]}


def _lines(source: Any) -> pd.DataFrame:
    """Lines, then transformers. In an island whose first bus is not AC, flow splits by resistance."""
    grid = pypsa.Network(ignore_standard_types=True)  # a copy, since working out per-unit values writes to the tables
    for kind in ("Bus", "Line", "Transformer", "LineType", "TransformerType"):
        grid.components[kind].static = source.components[kind].static.copy()
    for kind in ("Line", "Transformer"):
        grid.components[kind].dynamic["s_max_pu"] = source.components[kind].dynamic["s_max_pu"]
    grid.set_snapshots(source.snapshots)
    grid.calculate_dependent_values()
    is_ac = grid.components["Bus"].static["carrier"].groupby(_islands(grid)).transform("first") == "AC"
    tables = []
    for branches in (Components(grid, "Line"), Components(grid, "Transformer")):
        branches.refuse_unless_default("s_nom_extendable", "s_nom_set")
        impedance_pu = np.where(is_ac[branches.static["bus0"]], branches["x_pu_eff"][0], branches["r_pu_eff"][0])
        branches.refuse(~np.isfinite(impedance_pu), "has no per-unit impedance: see its s_nom, and its bus's v_nom")
        branches.refuse(impedance_pu == 0, "has an x of 0 or, between buses that are not AC, an r of 0")
        rating_mw = branches.constant(branches.limit("s_max_pu", "s_nom"), "s_max_pu")
        columns = {"reactance_pu": _BASE_MVA * impedance_pu, "rating_mw": rating_mw}
        tables.append(branches.table(_ENDS, columns, required=("reactance_pu",)))
    return _joined(tables[0], tables[1], "Transformer")


def _islands(grid: Any) -> np.ndarray:
    """Of each bus. An inactive branch stays in PyPSA's loops, with no flow, and so holds its ends at one angle."""
    buses = grid.components["Bus"].static.index
    branches = pd.concat({kind: grid.components[kind].static for kind in ("Line", "Transformer")})
    ends = np.stack([buses.get_indexer(branches[end]) for end in _ENDS.values()])
    is_active = branches["active"].to_numpy(dtype=bool)
    for kind, name in branches.index[(ends < 0).any(axis=0)]:
        raise InputError(f"{kind} {name!r} is at a bus that the network does not have")
    (n_islands, island), (n_if_all_active, _) = (
        connected_components(coo_array((np.ones(each.shape[1]), tuple(each)), (len(buses),) * 2), directed=False)
        for each in (ends[:, is_active], ends)
    )
    if n_islands - n_if_all_active < (~is_active).sum():
        in_loop = ~is_active & (island[ends[0]] == island[ends[1]])
        kind, name = branches.index[in_loop if in_loop.any() else ~is_active][0]
        raise InputError(f"{kind} {name!r} is not active, yet PyPSA would keep it in its loops: remove it instead")
    return island


def _links(links: Components) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    links.refuse_unless_default("p_nom_extendable", "p_nom_set", "committable", "marginal_cost_quadratic", "delay")
    links.refuse_unless_default(*RAMP_LIMITS)
    for port in links.static.filter(regex=r"^bus([2-9]|[1-9]\d+)$"):
        links.refuse((links.static[port].fillna("") != "").to_numpy(), f"has a {port}: only two ends are modelled")
    low_mw, high_mw = output_range(links)
    columns = {
        "min_mw": low_mw.min(axis=0),
        "max_mw": high_mw.max(axis=0),
        "efficiency": links.steady("efficiency"),
        "price": links.steady("marginal_cost"),
    }
    series = {"link_min_mw": links.varying(low_mw), "link_max_mw": links.varying(high_mw)}
    return links.table(_ENDS, columns, required=("max_mw",)), series


def _storage_units(units: Components) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    units.refuse_unless_default("p_nom_extendable", "p_nom_set", "marginal_cost_quadratic", "marginal_cost_storage")
    units.refuse_unless_default("p_set", "p_dispatch_set", "p_store_set", "state_of_charge_set", "sign")
    inflow_mw = units["inflow"]
    units.refuse(np.isnan(inflow_mw), "has no number for inflow")
    units.refuse_unless_default("spill_cost", among=(inflow_mw > 0).any(axis=0))
    columns = {
        "discharge_mw": units.constant(units.limit("p_max_pu", "p_nom"), "p_max_pu"),
        "charge_mw": -units.constant(units.limit("p_min_pu", "p_nom"), "p_min_pu"),
        "energy_mwh": units.limit("max_hours", "p_nom")[0],
        "initial_mwh": units.steady("state_of_charge_initial"),
        "cyclic": units.steady("cyclic_state_of_charge") != 0,
        "charge_efficiency": units.steady("efficiency_store"),
        "discharge_efficiency": units.steady("efficiency_dispatch"),
        "standing_loss": units.steady("standing_loss"),
        "inflow_mw": inflow_mw[0],
        "price": units.steady("marginal_cost"),
    }
    table = units.table({"bus": "bus"}, columns, required=("discharge_mw", "energy_mwh"))
    return table, {"inflow_mw": units.varying(inflow_mw)}


def _stores(stores: Components, hours: Floats) -> pd.DataFrame:
    """A store has no limit on its power, so it gets one that its energy keeps it from reaching."""
    stores.refuse_unless_default("e_nom_extendable", "e_nom_set", "sign", "p_set", "e_set")
    stores.refuse_unless_default("marginal_cost_quadratic", "marginal_cost_storage")
    least_mwh = stores.constant(stores.limit("e_min_pu", "e_nom"), "e_min_pu")
    most_mwh = stores.constant(stores.limit("e_max_pu", "e_nom"), "e_max_pu")
    initial_mwh = stores.steady("e_initial")
    price = stores.steady("marginal_cost")
    columns = {
        "discharge_mw": 2 * np.abs([least_mwh, most_mwh, initial_mwh]).sum(axis=0) / hours.min(),
        "energy_mwh": most_mwh,
        "min_energy_mwh": least_mwh,
        "initial_mwh": initial_mwh,
        "cyclic": stores.steady("e_cyclic") != 0,
        "standing_loss": stores.steady("standing_loss"),
        "price": price,
        "charge_price": -price,
    }
    return stores.table({"bus": "bus"}, columns, required=("discharge_mw", "energy_mwh"))


def _joined(first: pd.DataFrame, second: pd.DataFrame, second_kind: str) -> pd.DataFrame:
    """Two kinds of component in one table. If they share a name, the second's names begin with its kind."""
    if first.index.isin(second.index).any():
        second = second.rename(index=lambda name: f"{second_kind} {name}")
    return pd.concat([first, second])

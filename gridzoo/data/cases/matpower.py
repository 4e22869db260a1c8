"""MATPOWER's tables as a `Network`, by MATPOWER's own DC conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.data.cases.limits import check_bus_count
from gridzoo.data.cases.tools import report_cut_off_load
from gridzoo.grid.checks import refuse_any
from gridzoo.grid.costs import fleet_from_costs
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW, Fleet
from gridzoo.grid.links import NO_LINKS, Links
from gridzoo.grid.network import Network

# Columns and codes, under the names that MATPOWER's manual gives them.
BUS_I, BUS_TYPE, PD, GS = 0, 1, 2, 4
GEN_BUS, GEN_STATUS, PMAX, PMIN = 0, 7, 8, 9
F_BUS, T_BUS, BR_X, RATE_A, TAP, SHIFT, BR_STATUS, ANGMIN, ANGMAX = 0, 1, 3, 5, 8, 9, 10, 11, 12
DC_STATUS = 2
MODEL, NCOST, COST = 0, 3, 4
REF, ISOLATED = 3, 4
PW_LINEAR, POLYNOMIAL = 1, 2


def tables_of(module: Any) -> dict[str, Any]:
    """Of what powerio has parsed, unless it lost something."""
    for diagnostic in module.diagnostics:
        if diagnostic.severity in ("error", "warning"):
            raise InputError(f"not read in full: {diagnostic.message}")
    check_bus_count(module.value.n_buses)
    tables = module.value.to_ppc()
    return tables | {"dcline": module.value.hvdc} if module.value.n_hvdc else tables


def network_from_tables(name: str, tables: Mapping[str, Any]) -> Network:
    """`tables` holds `baseMVA`, `bus`, `gen`, `branch` and `gencost`, and perhaps `dcline` and `gen_name`."""
    bus, gen, branch = (tables[table] for table in ("bus", "gen", "branch"))
    if len(gen) == 0:
        raise InputError("the case has no generators")
    if "gencost" not in tables:
        raise InputError("the case has no generator costs (mpc.gencost), or not for every unit, so it has no optimum")
    base_mva = float(tables["baseMVA"])
    if not 0 < base_mva < np.inf:
        raise InputError(f"baseMVA must be a positive number, not {base_mva}")

    bus_ids = bus[:, BUS_I].astype(np.int64)
    live = bus[:, BUS_TYPE] != ISOLATED
    from_bus = _positions(bus_ids, branch[:, F_BUS])
    to_bus = _positions(bus_ids, branch[:, T_BUS])
    closed = (branch[:, BR_STATUS] > 0) & live[from_bus] & live[to_bus]
    tap = np.where(branch[:, TAP] == 0, 1, branch[:, TAP])
    reactance_pu = np.where(closed, branch[:, BR_X] * tap, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):  # `Network` refuses a zero reactance by name
        mw_per_degree = np.deg2rad(base_mva / reactance_pu)
        shift_mw = -mw_per_degree * branch[:, SHIFT]
        flow_min_mw, flow_max_mw = _flow_limits_mw(branch, closed, mw_per_degree)

    unit_bus = _positions(bus_ids, gen[:, GEN_BUS])
    names = tables.get("gen_name", ())
    unit_ids = np.array(names) if len(names) == len(set(names)) == len(gen) else None
    fleet = _fleet(gen, tables["gencost"], unit_bus, (gen[:, GEN_STATUS] > 0) & live[unit_bus], unit_ids)
    report_cut_off_load(name, bus_ids, np.where(live, 0, bus[:, PD]))
    return Network(
        name=name,
        bus_ids=bus_ids,
        load_mw=np.where(live, bus[:, PD] + bus[:, GS], 0),
        bus_in_service=live,
        reference_bus=int(np.argmax(bus[:, BUS_TYPE] == REF)),
        from_bus=from_bus,
        to_bus=to_bus,
        reactance_pu=reactance_pu,
        shift_mw=shift_mw,
        flow_min_mw=flow_min_mw,
        flow_max_mw=flow_max_mw,
        fleet=fleet,
        quadratic_cost=fleet.quadratic_cost,
        unit_ids=unit_ids,
        links=_links(tables.get("dcline", []), bus_ids, live),
    )


def _positions(bus_ids: Ints, labels: Floats) -> Ints:
    """Where each label stands in `bus_ids`. The parser has refused unknown and repeated ones."""
    order = np.argsort(bus_ids)
    return order[np.searchsorted(bus_ids, labels, sorter=order)]


def _flow_limits_mw(branch: Floats, closed: Bools, mw_per_degree: Floats) -> tuple[Floats, Floats]:
    """The rating and the angle limits as one range of flow, since flow = b (angle difference - shift)."""
    if (closed & (branch[:, RATE_A] < 0)).any():
        raise InputError(f"branch {np.argmax(closed & (branch[:, RATE_A] < 0)) + 1} has a negative rating")
    rating_mw = np.where(closed & (branch[:, RATE_A] != 0), branch[:, RATE_A], np.inf)
    angles = branch[:, [ANGMIN, ANGMAX]].clip(-360, 360)
    limited = closed & angles.any(axis=1) & (angles != [-360, 360]).any(axis=1)
    ends_mw = mw_per_degree * (angles.T - branch[:, SHIFT])
    ends_mw = np.where(mw_per_degree < 0, ends_mw[::-1], ends_mw)  # a series capacitor's flow falls with the angle
    lowest_mw, highest_mw = np.where(limited, ends_mw, [[-np.inf], [np.inf]])
    return np.maximum(-rating_mw, lowest_mw), np.minimum(rating_mw, highest_mw)


def _fleet(gen: Floats, gencost: Floats, bus: Ints, present: Bools, ids: np.ndarray | None) -> Fleet:
    pmax_mw = np.where(gen[:, PMAX] == np.inf, UNLIMITED_UNIT_MW, gen[:, PMAX])
    polynomial, curves = costs_of(gencost[: len(gen)], present & np.isfinite(gen[:, PMIN]))
    with np.errstate(invalid="ignore"):  # `Network` refuses an infinite limit by name
        return fleet_from_costs(bus, present, gen[:, PMIN], pmax_mw, polynomial, curves, ids)


def costs_of(gencost: Floats, present: Bools) -> tuple[Floats, dict[int, Floats]]:
    """(c2, c1, c0) by unit, and the (MW, $/h) points of those whose cost is piecewise."""
    polynomial = np.zeros((3, len(gencost)))
    curves = {}
    for unit in np.flatnonzero(present).tolist():
        count = int(gencost[unit, NCOST])
        if gencost[unit, MODEL] == PW_LINEAR:
            curves[unit] = gencost[unit, COST : COST + 2 * count].reshape(-1, 2)
            continue
        coefficients = np.trim_zeros(gencost[unit, COST : COST + count], "f")  # from the highest power
        if len(coefficients) > 3:
            raise InputError(
                f"unit {unit + 1} of {len(gencost)} has a cost of degree {len(coefficients) - 1}: "
                "only linear, piecewise and quadratic costs are solved"
            )
        polynomial[3 - len(coefficients) :, unit] = coefficients
    return polynomial, curves


def _links(dclines: list[dict[str, Any]], bus_ids: Ints, live: Bools) -> Links:
    """As under `toggle_dcline`, where a negative limit holds at the far end."""
    if not dclines:
        return NO_LINKS
    column = {key: np.array([line[key] for line in dclines]) for key in dclines[0] if key not in ("cost", "extras")}
    from_bus = _positions(bus_ids, column["from"])
    to_bus = _positions(bus_ids, column["to"])
    works = column["in_service"] & live[from_bus] & live[to_bus]
    efficiency = np.where(works, 1 - column["loss1"], 1)
    refuse_any(efficiency <= 0, "DC line", "loses all that it carries")
    loss_mw = np.where(works, column["loss0"], 0)
    limits_mw = np.where(works, [column["pmin"], column["pmax"]], 0).clip(-UNLIMITED_UNIT_MW, UNLIMITED_UNIT_MW)
    min_mw, max_mw = np.where(limits_mw < 0, (limits_mw + loss_mw) / efficiency, limits_mw)
    price = np.array([_link_price(line["cost"]) for line in dclines])
    refuse_any(works & np.isnan(price), "DC line", "has a cost that is not one price for each MW")
    ids = 1 + np.arange(len(dclines))
    return Links(ids, from_bus, to_bus, min_mw, max_mw, efficiency, loss_mw, np.where(works, price, 0))


def _link_price(cost: dict[str, Any] | None) -> float:
    """NaN unless the cost is in proportion to the flow."""
    if cost is None:
        return 0.0
    by_power = np.pad(cost["coeffs"][::-1], (0, 2))
    return by_power[1] if cost["model"] == POLYNOMIAL and not np.delete(by_power, 1).any() else np.nan

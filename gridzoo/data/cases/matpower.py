"""MATPOWER's tables as a `Network`, by MATPOWER's own DC conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import InputError
from gridzoo.grid.fleet import UNLIMITED_UNIT_MW, Fleet
from gridzoo.grid.network import Network

# Columns and codes, under the names that MATPOWER's manual gives them.
BUS_I, BUS_TYPE, PD, GS = 0, 1, 2, 4
GEN_BUS, GEN_STATUS, PMAX, PMIN = 0, 7, 8, 9
F_BUS, T_BUS, BR_X, RATE_A, TAP, SHIFT, BR_STATUS, ANGMIN, ANGMAX = 0, 1, 3, 5, 8, 9, 10, 11, 12
MODEL, NCOST, COST = 0, 3, 4
REF, ISOLATED = 3, 4
PW_LINEAR, POLYNOMIAL = 1, 2

MAX_BUSES = 200_000  # the largest public case has 82,000
_PRICE_ROUNDING = 1e-3  # the share by which a piecewise price may fall and not count as concave


def tables_of(module: Any) -> dict[str, Any]:
    """Of what powerio has parsed, unless it lost something."""
    for diagnostic in module.diagnostics:
        if diagnostic.severity in ("error", "warning"):
            raise InputError(f"not read in full: {diagnostic.message}")
    if any(line["in_service"] for line in module.value.hvdc):
        raise InputError("the case has DC lines (mpc.dcline), which are not modelled")
    if module.value.n_buses > MAX_BUSES:
        raise InputError(f"the case has {module.value.n_buses:,} buses, past the limit of {MAX_BUSES:,}")
    return module.value.to_ppc()


def network_from_tables(name: str, tables: Mapping[str, Any]) -> Network:
    """`tables` holds `baseMVA`, `bus`, `gen`, `branch` and `gencost`."""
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
    fleet = _fleet(gen, tables["gencost"], unit_bus, (gen[:, GEN_STATUS] > 0) & live[unit_bus])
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


def _fleet(gen: Floats, gencost: Floats, bus: Ints, present: Bools) -> Fleet:
    pmin_mw = np.where(present, gen[:, PMIN], 0)
    pmax_mw = np.where(present, np.where(gen[:, PMAX] == np.inf, UNLIMITED_UNIT_MW, gen[:, PMAX]), 0)
    n_segments = int(np.where(gencost[:, MODEL] == PW_LINEAR, gencost[:, NCOST] - 1, 1).max(initial=1))
    segment_mw, segment_price = np.zeros((2, len(gen), n_segments))
    cost_at_pmin, quadratic_cost = np.zeros((2, len(gen)))
    for unit in np.flatnonzero(present & np.isfinite(pmin_mw)):
        count = int(gencost[unit, NCOST])
        low_mw, high_mw = pmin_mw[unit], pmax_mw[unit]
        try:
            if gencost[unit, MODEL] == POLYNOMIAL:
                c2, c1, c0 = _convex_quadratic(gencost[unit, COST : COST + count])
                quadratic_cost[unit] = c2
                cost_at_pmin[unit] = c2 * low_mw**2 + c1 * low_mw + c0
                segment_mw[unit, 0] = high_mw - low_mw
                segment_price[unit] = c1 + 2 * c2 * low_mw
            else:
                points = gencost[unit, COST : COST + 2 * count]
                cost_at_pmin[unit], widths_mw, prices = _convex_segments(points, low_mw, high_mw)
                segment_mw[unit, : len(prices)] = widths_mw
                segment_price[unit] = np.pad(prices, (0, n_segments - len(prices)), mode="edge")
        except InputError as error:
            raise InputError(f"unit {unit + 1} of {len(gen)} has {error}") from None
    return Fleet(bus, present, pmin_mw, pmax_mw, cost_at_pmin, segment_mw, segment_price, quadratic_cost)


def _convex_quadratic(coefficients: Floats) -> Floats:
    """(c2, c1, c0), from coefficients that start at the highest power."""
    if coefficients[:-3].any():
        degree = len(np.trim_zeros(coefficients, "f")) - 1
        raise InputError(f"a cost of degree {degree}: only linear, piecewise and quadratic costs are solved")
    padded = np.concatenate([np.zeros(3), coefficients])[-3:]
    if padded[0] < 0:
        raise InputError("a concave quadratic cost: only convex costs are solved")
    return padded


def _convex_segments(points: Floats, pmin_mw: float, pmax_mw: float) -> tuple[float, Floats, Floats]:
    """The cost at pmin, and each segment's width and price. The end segments extend to the unit's limits."""
    output_mw = points[0::2]
    cost = points[1::2]
    if len(output_mw) < 2 or not (np.diff(output_mw) > 0).all():
        raise InputError("a piecewise cost that lacks two or more points of rising output")
    prices = np.diff(cost) / np.diff(output_mw)
    if (np.diff(prices) < -_PRICE_ROUNDING * np.abs(prices[1:])).any():
        raise InputError("a concave piecewise cost, whose price falls: only convex costs are solved")
    if (np.diff(prices) < 0).any():  # a straight line whose points were rounded: pool its prices
        from scipy.optimize import isotonic_regression

        prices = isotonic_regression(prices, weights=np.diff(output_mw)).x
        cost = cost[0] + np.append(0, np.cumsum(prices * np.diff(output_mw)))
    edges_mw = np.concatenate([[pmin_mw], output_mw[1:-1].clip(pmin_mw, pmax_mw), [pmax_mw]])
    cost_at_pmin = np.max(cost[:-1] + prices * (pmin_mw - output_mw[:-1]))  # convex: the highest line
    return float(cost_at_pmin), np.diff(edges_mw), prices

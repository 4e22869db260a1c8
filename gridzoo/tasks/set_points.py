"""Plain ways to meet a load with no optimiser: balanced set-points, and merit order."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.rows import pick, total, total_by_group
from gridzoo.grid.fleet import Fleet
from gridzoo.solvers.engine.price_search import meet_demand

REACH = 0.75  # past 1/2, so that a unit which is meant to sit at a limit stays there under a small shift


def cheapest_first(fleet: Fleet) -> Ints:
    """(batch, units): the units by their first price, with padding last."""
    return np.where(fleet.present, fleet.first_price, np.inf).argsort(axis=1, kind="stable")


@compiled
def balanced_output(
    action: Floats, order: Ints, low_mw: Floats, high_mw: Floats, unit_island: Ints, demand_mw: Floats
) -> Floats:
    """Output in MW, where entry k of `action` sets unit `order[k]` between its two limits.

    A unit runs at the share clip(1/2 + REACH * action + shift, 0, 1) of its range. Each island has
    the one shift that meets its demand, or that comes closest.
    """
    count, n_units = order.shape
    output_mw = np.empty((count, n_units))
    share = np.empty(n_units)
    free_mw = np.empty(n_units)
    for row in range(count):
        for entry in range(n_units):
            share[order[row, entry]] = 0.5 + REACH * action[row, entry]
        for island in range(demand_mw.shape[1]):
            missing_mw = demand_mw[row, island]
            for unit in range(n_units):
                is_here = unit_island[row, unit] == island
                free_mw[unit] = is_here * (high_mw[row, unit] - low_mw[row, unit])
                missing_mw -= is_here * low_mw[row, unit] + share[unit] * free_mw[unit]
            _shift_shares(share, free_mw, missing_mw)
        for unit in range(n_units):
            range_mw = high_mw[row, unit] - low_mw[row, unit]
            output_mw[row, unit] = low_mw[row, unit] + min(max(share[unit], 0.0), 1.0) * range_mw
    return output_mw


@inlined
def _shift_shares(share: Floats, free_mw: Floats, missing_mw: float) -> None:
    """Shift the free units alike. Those past the more exceeded limit stay at it, and the rest make up for them."""
    while True:
        all_free_mw = 0.0
        for unit in range(len(share)):
            all_free_mw += free_mw[unit]
        if all_free_mw == 0:
            return
        above_mw = below_mw = 0.0
        for unit in range(len(share)):
            share[unit] += (free_mw[unit] > 0) * (missing_mw / all_free_mw)
            above_mw += free_mw[unit] * max(share[unit] - 1, 0.0)
            below_mw += free_mw[unit] * max(-share[unit], 0.0)
        if above_mw == below_mw:
            return
        missing_mw = above_mw if above_mw > below_mw else -below_mw
        for unit in range(len(share)):
            free_mw[unit] *= share[unit] <= 1 if missing_mw > 0 else share[unit] >= 0


def set_points(output_mw: Floats, order: Ints, low_mw: Floats, high_mw: Floats) -> Floats:
    """An action that `balanced_output` maps to a balanced `output_mw`."""
    share = (output_mw - low_mw) / np.maximum(high_mw - low_mw, 1e-12)
    return pick(share.clip(0, 1) - 0.5, order) / REACH


def merit_order(fleet: Fleet, unit_island: Ints, demand_mw: Floats) -> tuple[Floats, Ints]:
    """Fill each island's demand from its cheapest segments. Also gives the dearest unit that was raised."""
    if fleet.is_curved:
        return _merit_order_on_curves(fleet, unit_island, demand_mw)
    order = fleet.segment_price.reshape(len(fleet), -1).argsort(axis=1, kind="stable")
    return fill_in_order(order, fleet.pmin_mw, fleet.segment_mw, unit_island, demand_mw)


def _merit_order_on_curves(fleet: Fleet, unit_island: Ints, demand_mw: Floats) -> tuple[Floats, Ints]:
    """Every unit that is part loaded runs at its island's one marginal cost."""
    n_segments = fleet.segment_mw.shape[2]
    first, last, width_mw = (each.reshape(len(fleet), -1) for each in (*fleet.marginal_prices(), fleet.segment_mw))
    missing_mw = demand_mw - total_by_group(fleet.pmin_mw, unit_island, demand_mw.shape[1])
    added_mw, _ = meet_demand(first, last, width_mw, unit_island.repeat(n_segments, axis=1), missing_mw)
    reached = first + 2 * fleet.quadratic_cost.repeat(n_segments, axis=1) * added_mw
    return fleet.output_mw(added_mw), np.where(added_mw > 1e-9, reached, -np.inf).argmax(axis=1) // n_segments


@compiled
def fill_in_order(
    order: Ints, pmin_mw: Floats, segment_mw: Floats, unit_island: Ints, demand_mw: Floats
) -> tuple[Floats, Ints]:
    """`merit_order`, for segments that `order` has already sorted."""
    count, n_units, n_segments = segment_mw.shape
    output_mw = pmin_mw.copy()
    missing_mw = demand_mw.copy()
    last_unit = np.zeros(count, dtype=np.int64)
    for row in range(count):
        for unit in range(n_units):
            missing_mw[row, unit_island[row, unit]] -= pmin_mw[row, unit]
        for entry in range(order.shape[1]):
            unit, segment = divmod(order[row, entry], n_segments)
            added_mw = min(missing_mw[row, unit_island[row, unit]], segment_mw[row, unit, segment])
            if added_mw > 1e-9:
                output_mw[row, unit] += added_mw
                missing_mw[row, unit_island[row, unit]] -= added_mw
                last_unit[row] = unit
    return output_mw, last_unit


def dearest_price(fleet: Fleet, demand_mw: Floats | None = None) -> Floats:
    """cmax, which prices a violation. It is at least 0, so that no violation pays.

    A curve counts as far as any (batch, islands) demand could take it.
    """
    price = fleet.segment_price[..., -1]
    if fleet.is_curved:
        spare_mw = np.inf if demand_mw is None else (total(demand_mw) - total(fleet.pmin_mw))[:, None]
        price = price + 2 * fleet.quadratic_cost * np.minimum(fleet.range_mw, spare_mw)
    return np.maximum.reduce(np.ascontiguousarray(price.T), initial=0.0)

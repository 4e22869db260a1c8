"""Plain ways to meet a load with no optimiser: balanced set-points, and merit order."""

import numpy as np

from gridzoo.core.batch import Floats, Ints, pick
from gridzoo.core.compiled import compiled
from gridzoo.grid.fleet import Fleet


def cheapest_first(fleet: Fleet) -> Ints:
    """(batch, units): the units by their first price, with padding last."""
    return np.where(fleet.present, fleet.segment_price[..., 0], np.inf).argsort(axis=1, kind="stable")


@compiled
def balanced_output(
    action: Floats, order: Ints, low_mw: Floats, high_mw: Floats, unit_island: Ints, demand_mw: Floats
) -> Floats:
    """Output in MW for set-points in [-1, 1], where entry k sets unit `order[k]` between its two limits.

    All of an island's units then move the same share of their room, until they meet its demand or run out.
    """
    count, n_islands = demand_mw.shape
    output_mw = np.empty(low_mw.shape)
    missing_mw, room_mw = np.empty(n_islands), np.empty(n_islands)
    for row in range(count):
        for island in range(n_islands):
            missing_mw[island], room_mw[island] = demand_mw[row, island], 0.0
        for entry in range(order.shape[1]):
            unit, share = order[row, entry], (action[row, entry] + 1) / 2
            output_mw[row, unit] = low_mw[row, unit] + share * (high_mw[row, unit] - low_mw[row, unit])
            missing_mw[unit_island[row, unit]] -= output_mw[row, unit]
        for unit in range(order.shape[1]):
            island = unit_island[row, unit]
            end_mw = high_mw[row, unit] if missing_mw[island] > 0 else low_mw[row, unit]
            room_mw[island] += abs(end_mw - output_mw[row, unit])
        for unit in range(order.shape[1]):
            island = unit_island[row, unit]
            if room_mw[island] > 0:
                end_mw = high_mw[row, unit] if missing_mw[island] > 0 else low_mw[row, unit]
                share = min(abs(missing_mw[island]) / room_mw[island], 1.0)
                output_mw[row, unit] += share * (end_mw - output_mw[row, unit])
    return output_mw


def set_points(output_mw: Floats, order: Ints, low_mw: Floats, high_mw: Floats) -> Floats:
    """The action that `balanced_output` maps to a balanced `output_mw`."""
    share = (output_mw - low_mw) / np.maximum(high_mw - low_mw, 1e-12)
    return pick(2 * share - 1, order).clip(-1, 1)


def merit_order(fleet: Fleet, unit_island: Ints, demand_mw: Floats) -> tuple[Floats, Ints]:
    """Fill each island's demand from its cheapest segments. Also gives the dearest unit that was raised."""
    order = fleet.segment_price.reshape(len(fleet), -1).argsort(axis=1, kind="stable")
    return _fill_in_order(order, fleet.pmin_mw, fleet.segment_mw, unit_island, demand_mw)


@compiled
def _fill_in_order(
    order: Ints, pmin_mw: Floats, segment_mw: Floats, unit_island: Ints, demand_mw: Floats
) -> tuple[Floats, Ints]:
    count, n_units, n_segments = segment_mw.shape
    output_mw, missing_mw, last_unit = pmin_mw.copy(), demand_mw.copy(), np.zeros(count, dtype=np.int64)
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


def range_violation_mw(fleet: Fleet, output_mw: Floats) -> Floats:
    """How far each unit is outside its range."""
    return np.maximum(np.maximum(output_mw - fleet.pmax_mw, fleet.pmin_mw - output_mw), 0)


def dearest_price(fleet: Fleet) -> Floats:
    """cmax, which prices a violation. It is at least 0, so that no violation pays."""
    return np.maximum.reduce(np.ascontiguousarray(fleet.segment_price[..., -1].T), initial=0.0)

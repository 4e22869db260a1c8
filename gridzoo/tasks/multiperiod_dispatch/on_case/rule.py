"""A rule with no optimiser: merit order at prices that look ahead, and the cheapest swaps that relieve the lines."""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick, total, total_by_group
from gridzoo.grid.interface import overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.outlook import AHEAD, Outlook
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.network_days import HOURS
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.single_period.relief import relieve_offers

_SLICES = 6  # of a unit's window, each with a price of its own
_LINK_STEPS = (1 / 2, 1 / 4, 1 / 8)  # of its range
P = dict(ahead=6, weight=1.0, guard=1, margin=0.01, guard_price=10.0, store=1, line_margin=0.0, rounds=1)


class Offers(NamedTuple):
    """Of the units and the stores."""

    edges_mw: Floats  # (batch, controls, offers + 1), rising from the least power to the most
    price: Floats  # (batch, controls, offers)


def rule(state: CaseState) -> Floats:
    seen = Outlook(state)
    system = state.system
    link_mw = _link_flows_mw(seen)
    load_mw = state.load_after(link_mw)
    given = slice(system.stores.stop)
    low_mw, high_mw = state.low_mw[:, given], state.high_mw[:, given]
    value = _stored_value(seen)
    offers = _offers(system, low_mw, high_mw, system.price_rise(state.periods), value, _SLICES)
    power_mw = _dispatch(system, offers, load_mw)
    for _ in range(P["rounds"]):
        price = offers.price + _price_of_the_future(seen, offers, power_mw, load_mw - state.load_mw, value)
        power_mw = _dispatch(system, Offers(offers.edges_mw, price), load_mw)
    return state.action_for(np.hstack([power_mw, link_mw]))


def _price_of_the_future(seen, offers, power_mw, by_links_mw, value):
    system = seen.system
    state = seen.state
    units = system.units
    level_mw = (offers.edges_mw[:, units, 1:] + offers.edges_mw[:, units, :-1]) / 2
    extra = np.zeros(offers.price.shape)
    output_mw = power_mw[:, units]
    rest_mw = np.zeros_like(state.stored_mwh)
    for column, ahead in enumerate(AHEAD[: P["ahead"]]):
        least_mw, most_mw = (each[:, column] for each in seen.coming_limits_mw)
        up_mw, down_mw = ahead * seen.now("ramp_up_mw"), ahead * seen.now("ramp_down_mw")
        load_mw = seen.coming_load_mw[:, column] + by_links_mw
        is_today = seen.is_today[:, column, None, None]

        def then(low_mw, high_mw, scale=1.0):
            window = (np.hstack([each.clip(least_mw, most_mw), rest_mw]) for each in (low_mw, high_mw))
            offers = _offers(system, *window, seen.coming_rise[:, column], value, 1)
            return offers, _dispatch(system, offers, scale * load_mw)

        later, later_mw = then(output_mw - down_mw, output_mw + up_mw)
        price = _prices(system, later, later_mw, load_mw)[:, units, None]
        for reached_mw, sign in ((level_mw + up_mw[..., None], 1), (level_mw - down_mw[..., None], -1)):
            is_held = (reached_mw < most_mw[..., None]) & (reached_mw > least_mw[..., None])
            profit = price - _marginal_cost(system, reached_mw) - seen.coming_rise[:, column, :, None]
            extra[:, units] -= P["weight"] * profit * is_held * (sign * profit > 0) * is_today
        if ahead <= P["guard"]:
            for scale in (1 - P["margin"], 1 + P["margin"]):
                _, safe_mw = then(output_mw - down_mw, output_mw + up_mw, scale)
                is_lost = _is_lost(system, safe_mw, scale * load_mw)[:, None, None] & is_today
                if is_lost.any():
                    _, safe_mw = then(state.low_mw[:, units] - down_mw, state.high_mw[:, units] + up_mw, scale)
                    change_mw = safe_mw[:, units, None] - level_mw
                    wrong = (change_mw < -down_mw[..., None]) * 1.0 - (change_mw > up_mw[..., None])
                    extra[:, units] += P["guard_price"] * system.usual_price * wrong * is_lost
    return extra


def _flow_mw(system, power_mw, load_mw):
    bus = system.bus[None, : power_mw.shape[1]]
    return system.network.flow_mw(total_by_group(power_mw, bus, system.network.n_buses) - load_mw)


def _is_lost(system, power_mw, load_mw):
    return (abs(total(power_mw) - total(load_mw)) > 0.1) | (overload_mw(system.network, _flow_mw(system, power_mw, load_mw)) > 0.1).any(axis=1)


def _prices(system, offers, power_mw, load_mw):
    """(batch, controls): a price for each island and for each full line, fitted to the offers that are partly taken."""
    network = system.network
    count, n_controls = power_mw.shape
    is_partial = (offers.edges_mw[..., :-1] + 1e-6 < power_mw[..., None]) & (power_mw[..., None] < offers.edges_mw[..., 1:] - 1e-6)
    weight = is_partial.any(axis=2) * 1.0
    price = (offers.price * is_partial).sum(axis=2)
    is_full = overload_mw(network, _flow_mw(system, power_mw, load_mw)) > -1.0
    lines = np.flatnonzero(is_full.any(axis=0))
    factors = network.shift_factors(lines, system.bus[:n_controls]) * is_full[:, None, lines]
    islands = np.broadcast_to(np.eye(system.n_islands)[system.island[:n_controls]], (count, n_controls, system.n_islands))
    terms = np.concatenate([islands, factors], axis=2)
    weighted = terms.swapaxes(1, 2) * weight[:, None]
    ridge = np.diag(np.append(np.full(system.n_islands, 1e-9), np.full(len(lines), P.get("ridge", 1e-3))))
    fit = np.linalg.solve(weighted @ terms + ridge, weighted @ (price - system.usual_price)[..., None])
    return system.usual_price + (terms @ fit)[..., 0]


def _marginal_cost(system: System, output_mw: Floats) -> Floats:
    """Of (batch, units, k) outputs."""
    offer = (output_mw[..., None] > system.offer_ends_mw[:, None]).sum(axis=3)
    return system.offer_price[np.arange(len(system.offer_price))[:, None], offer]


def _offers(system: System, low_mw: Floats, high_mw: Floats, rise: Floats, value: Floats, n_slices: int) -> Offers:
    """Each window is cut into equal slices, and wherever its price changes. A store's changes at rest."""
    stores = system.network.storage
    low, high = low_mw[..., None], high_mw[..., None]
    ends_mw = np.pad(system.offer_ends_mw, ((0, len(stores)), (0, 1 if len(stores) else 0)))
    slices_mw = low + (high - low) * np.linspace(0, 1, n_slices + 1)
    edges_mw = np.sort(np.concatenate([slices_mw, ends_mw.clip(low, high)], axis=2))
    level_mw = (edges_mw[..., 1:] + edges_mw[..., :-1]) / 2
    to_discharge = (value / stores.discharge_efficiency + stores.price)[..., None]
    to_charge = (value * stores.charge_efficiency - stores.charge_price)[..., None]
    of_units = _marginal_cost(system, level_mw[:, system.units]) + rise[..., None]
    return Offers(edges_mw, np.hstack([of_units, np.where(level_mw[:, system.stores] > 0, to_discharge, to_charge)]))


def _dispatch(system: System, offers: Offers, load_mw: Floats) -> Floats:
    """(batch, units and stores): merit order, and then swaps."""
    count, n_controls, _ = offers.price.shape
    price = offers.price.reshape(count, -1)
    low_mw = offers.edges_mw[..., 0].copy()
    width_mw = np.diff(offers.edges_mw)
    island = np.tile(system.island[:n_controls], (count, 1))
    merit_mw, _ = fill_in_order(price.argsort(axis=1, kind="stable"), low_mw, width_mw, island, system.by_island(load_mw))
    taken_mw = (merit_mw[..., None] - offers.edges_mw[..., :-1]).clip(0, width_mw)

    def flow_mw() -> Floats:
        return _flow_mw(system, low_mw + taken_mw.sum(axis=2), load_mw)

    rooms_mw = taken_mw.reshape(count, -1), (width_mw - taken_mw).reshape(count, -1)
    relieve_offers(LineLimits(system.network), system.bus[:n_controls], price, *rooms_mw, flow_mw)
    return low_mw + taken_mw.sum(axis=2)


def _stored_value(seen: Outlook) -> Floats:
    """(batch, stores), $/MWh. A store that can run for k hours keeps its energy for the k dearest that are to come."""
    system = seen.system
    state = seen.state
    stores = system.network.storage
    fleet = system.fleet[np.flatnonzero(~system.is_renewable)]
    if not (len(stores) and len(fleet)):
        return np.zeros(state.stored_mwh.shape)
    order = fleet.segment_price.argsort(axis=None)
    supply_mw = fleet.pmin_mw.sum() + np.append(0, fleet.segment_mw.ravel()[order].cumsum())
    net_load_mw = state.day.forecast_load_mw - state.day.forecast_renewables_mw
    price = np.interp(net_load_mw, supply_mw, np.append(0, fleet.segment_price.ravel()[order]))
    coming = seen.rest_of_day(price)[:, 1:]
    dearest_first = np.pad(-np.sort(-coming), ((0, 0), (0, 1)))
    usable_mwh = (state.stored_mwh - stores.min_energy_mwh) * stores.discharge_efficiency
    hours = (usable_mwh / np.maximum(stores.discharge_mw, 1e-9) - P.get("sh", 0.5)).clip(0, HOURS - 1).astype(np.int64)
    return pick(dearest_first, hours) * stores.discharge_efficiency


def _link_flows_mw(seen: Outlook) -> Floats:
    """Each link in turn tries a step either way, and keeps one that leaves merit order cheaper, or the lines freer."""
    system = seen.system
    state = seen.state
    low_mw, high_mw = state.low_mw[:, system.links], state.high_mw[:, system.links]

    def cost_of(link_mw: Floats) -> Floats:
        hour = state.play(state.merit_order_mw(state.low_mw, state.high_mw, link_mw))
        return hour.cost + hour.penalty

    best_mw = seen.myopic_mw[:, system.links].copy()
    least_cost = cost_of(best_mw) if best_mw.size else 0.0
    for step in _LINK_STEPS:
        for change in np.vstack([np.eye(best_mw.shape[1]), -np.eye(best_mw.shape[1])]):
            tried_mw = (best_mw + step * change * (high_mw - low_mw)).clip(low_mw, high_mw)
            cost = cost_of(tried_mw)
            best_mw = np.where((cost < least_cost - 1e-6)[:, None], tried_mw, best_mw)
            least_cost = np.minimum(cost, least_cost)
    return best_mw

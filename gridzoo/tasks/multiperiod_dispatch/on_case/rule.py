"""The rule: clear each hour's offers at prices that count the coming hours."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.rows import pick
from gridzoo.tasks.answerable import VIOLATION_PRICE
from gridzoo.tasks.multiperiod_dispatch.on_case.dynamics import CaseState
from gridzoo.tasks.multiperiod_dispatch.on_case.offers import Cleared, Offers, marginal_cost, middles
from gridzoo.tasks.multiperiod_dispatch.on_case.outlook import Outlook
from gridzoo.tasks.network_days import HOURS

_SLICES = 8  # of a unit's window, each with a price of its own
_TRUST = 0.5  # the share of a guessed profit that counts
_ATTEMPTS = 2  # each checks the coming hours from where the last one would leave the units
_LINK_STEPS = (1 / 2, 1 / 4, 1 / 8)  # of its range


def rule(state: CaseState) -> Floats:
    seen = Outlook(state)
    system = state.system
    link_mw = _link_flows_mw(seen)
    load_mw = state.load_after(link_mw)
    stored_value = _stored_value(seen)
    window = state.low_mw[:, : system.stores.stop], state.high_mw[:, : system.stores.stop]
    offers = Offers.within(system, *window, system.price_rise(state.periods), stored_value, _SLICES)
    best = offers.cleared(load_mw)
    for attempt in range(_ATTEMPTS):
        for column in np.flatnonzero(seen.is_new.any(axis=0)).tolist():
            later = _ComingHour(seen, column, best, load_mw - state.load_mw)
            extra = later.danger() - (later.profit() if attempt == 0 else 0.0)
            offers.price[:, system.units] += extra * seen.is_new[:, column, None, None]
        best = offers.cleared(load_mw)
    return state.action_for(np.hstack([best.power_mw, link_mw]))


class _ComingHour:
    """What it adds to the price of each slice of each unit's window now. Stores are taken to rest in it."""

    def __init__(self, seen: Outlook, column: int, now: Cleared, taken_by_links_mw: Floats) -> None:
        self._state = seen.state
        self._system = system = seen.system
        self._least_mw, self._most_mw = (limit_mw[:, column] for limit_mw in seen.coming_limits_mw)
        self._rise = seen.coming_rise[:, column]
        self._load_mw = seen.coming_load_mw[:, column] + taken_by_links_mw
        lead_hours = np.maximum(seen.lead_hours[:, column], 1)
        self._up_mw = lead_hours[:, None] * seen.now("ramp_up_mw")
        self._down_mw = lead_hours[:, None] * seen.now("ramp_down_mw")
        self._load_scales = system.load_surprises[:, np.minimum(seen.state.hour, HOURS - 1), lead_hours, None]
        self._output_mw = now.power_mw[:, system.units]
        self._edges_mw = now.offers.edges_mw[:, system.units]

    def _reached_from(self, low_mw: Floats, high_mw: Floats, load_scale: Floats | float = 1.0) -> Cleared:
        rest = np.zeros_like(self._state.stored_mwh)
        reach = low_mw - self._down_mw, high_mw + self._up_mw
        low_mw, high_mw = (np.hstack([each.clip(self._least_mw, self._most_mw), rest]) for each in reach)
        return Offers.within(self._system, low_mw, high_mw, self._rise, rest).cleared(load_scale * self._load_mw)

    def profit(self) -> Floats:
        """More output now earns that hour's price too, if a ramp keeps the unit from where it then wants to be."""
        price = self._reached_from(self._output_mw, self._output_mw).prices()[:, self._system.units, None]

        def margin_at(output_mw: Floats) -> Floats:
            is_held = (self._least_mw[..., None] < output_mw) & (output_mw < self._most_mw[..., None])
            return is_held * (price - marginal_cost(self._system, output_mw, self._rise))

        gain = margin_at(middles(self._edges_mw) + self._up_mw[..., None]).clip(min=0)
        loss = margin_at(middles(self._edges_mw) - self._down_mw[..., None]).clip(max=0)
        return _TRUST * (gain + loss)

    def danger(self) -> Floats:
        """If that hour's load, at its least or most, could not be served, units are drawn towards where it could."""
        units = self._system.units
        extra = np.zeros(self._edges_mw[..., 1:].shape)
        for load_scale in self._load_scales:
            fails = self._reached_from(self._output_mw, self._output_mw, load_scale).fails
            if fails.any():
                safe = self._reached_from(self._state.low_mw[:, units], self._state.high_mw[:, units], load_scale)
                change_mw = safe.power_mw[:, units, None] - self._edges_mw
                extra += fails[:, None, None] * (change_mw[..., 1:] < -self._down_mw[..., None] - 1e-6)
                extra -= fails[:, None, None] * (change_mw[..., :-1] > self._up_mw[..., None] + 1e-6)
        return VIOLATION_PRICE * self._system.dearest_price * extra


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
    hours = (usable_mwh / np.maximum(stores.discharge_mw, 1e-9) - 0.5).clip(0, HOURS - 1).astype(np.int64)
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

"""What a firm sees: its own units, and what is public. No scale depends on a rival."""

from functools import cache
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.firms import NO_ONE
from gridzoo.tasks.market.instances import DAY_MINUTES
from gridzoo.tasks.market.offers import PRICE_SCALE
from gridzoo.tasks.market.storage import usable_mwh
from gridzoo.tasks.observation import Features, as_observation

_UNIT = Features(first_cost=(), size=(), last_output=(), last_profit=(), room_to_ramp_up=())
_LEAST_MW = 1e-3  # what a unit's features are divided by, at the least
_USUAL_STORE_HOURS = 4.0


@cache  # compiled code recognises the very same record type much sooner than an equal one
def _features(n_slots: int, history: int) -> Features:
    return Features(
        units=_UNIT.times(n_slots), load_forecast=(), time_sine=(), time_cosine=(), recent_prices=(history,)
    )


def n_features(exchange: Exchange) -> int:
    n_slots = exchange.firms.slots.shape[1]
    of_storage = exchange.has_stores * (2 * n_slots + 2)
    of_contracts = bool(exchange.contract_share.any()) * n_slots
    return _features(n_slots, exchange.options.lmp_history_len).size + of_storage + of_contracts


def observe(state: Any, firms: slice) -> Floats:
    """(batch, those firms, features), of a `MarketState`. Storage and contracts each add some at the end."""
    exchange = state.exchange
    slots = exchange.firms.slots[firms]
    features = _features(slots.shape[1], state.recent_price.shape[1])
    seen = features.blank(len(state.period), len(slots))
    _fill(
        seen,
        slots,
        exchange.rules.cost,
        exchange.units.pmax_mw,
        exchange.peak_mw,
        exchange.options.period_hours,
        state.day.net_forecast,
        state.day.start_minute,
        state.period,
        state.high_mw,
        state.recent_price,
        state.last.dispatch_mw,
        state.last_profit,
    )
    parts = _storage_features(state, firms) if exchange.has_stores else []
    if state.contracts is not None:
        contracted = state.now(state.contracts.mw) / np.maximum(exchange.units.pmax_mw, _LEAST_MW)
        parts.append(exchange.firms.by_slot(contracted, firms))
    if not parts:
        return features.flat(seen)
    by_row = [part.reshape(seen.size, -1) for part in (features.flat(seen), *parts)]
    return as_observation(*by_row).reshape(*seen.shape, -1)


def _storage_features(state: Any, firms: slice) -> list[Floats]:
    """Each slot's hours of storage and how full it is; the share of the day that is left, and its mean price."""
    exchange = state.exchange
    storage = exchange.network.storage
    hours, full = np.zeros((2, *state.low_mw.shape), np.float32)
    hours[:, exchange.stores] = usable_mwh(storage) / np.maximum(storage.discharge_mw, _LEAST_MW) / _USUAL_STORE_HOURS
    full[:, exchange.stores] = state.stored_mwh / np.maximum(usable_mwh(storage), _LEAST_MW)
    own = [exchange.firms.by_slot(each, firms) for each in (hours, full)]
    public = np.column_stack([1 - state.period / exchange.options.periods, np.arcsinh(state.mean_price / PRICE_SCALE)])
    return [*own, public.repeat(own[0].shape[1], axis=0)]


def global_view(state: Any) -> Floats:
    """Every firm's observation, each bus's last price, and the share of the day that is left."""
    day_left = 1 - state.period / state.exchange.options.periods
    return as_observation(state.observation, np.arcsinh(state.last.lmp / PRICE_SCALE), day_left)


@in_place
def _fill(
    seen: np.ndarray,
    slots: Ints,
    segment_cost: Floats,
    pmax_mw: Floats,
    peak_mw: float,
    period_hours: float,
    net_forecast: Floats,
    start_minute: Ints,
    period: Ints,
    high_mw: Floats,
    recent_price: Floats,
    last_mw: Floats,
    last_profit: Floats,
) -> None:
    """The plain numbers bring each feature's usual values to about 1. A usual load is 0.65 of the peak."""
    for row in range(len(seen)):
        angle = (start_minute[row] + 60 * period_hours * period[row]) * (2 * np.pi / DAY_MINUTES)
        sine, cosine = np.sin(angle), np.cos(angle)
        for firm in range(len(slots)):
            view = seen[row, firm]
            for slot in range(slots.shape[1]):
                unit = slots[firm, slot]
                if unit != NO_ONE:
                    own = view["units"][slot]
                    size_mw = max(pmax_mw[unit], _LEAST_MW)
                    own["first_cost"] = 2 * segment_cost[unit, 0] / PRICE_SCALE
                    own["size"] = 3 * size_mw / peak_mw
                    own["last_output"] = last_mw[row, unit] / size_mw
                    own["last_profit"] = last_profit[row, unit] / (period_hours * PRICE_SCALE * size_mw)
                    own["room_to_ramp_up"] = (high_mw[row, unit] - last_mw[row, unit]) / size_mw
            view["load_forecast"] = 5 * (net_forecast[row, min(period[row], net_forecast.shape[1] - 1)] - 0.65)
            view["time_sine"] = sine
            view["time_cosine"] = cosine
            for age in range(recent_price.shape[1]):
                view["recent_prices"][age] = recent_price[row, age]

"""What a firm sees: its own position, and what is public. No scale depends on a rival."""

from functools import cache
from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.tasks.market.instances import DAY_MINUTES, PERIOD_HOURS, PERIOD_MINUTES, PERIODS
from gridzoo.tasks.observation import Features, as_observation

PRICE_SCALE = 50.0  # $/MWh


@cache  # compiled code recognises the very same record type much sooner than an equal one
def firm_features(history: int) -> Features:
    return Features(
        first_cost=(),
        size=(),
        last_output=(),
        last_profit=(),
        room_to_ramp_up=(),
        load_forecast=(),
        time_sine=(),
        time_cosine=(),
        recent_prices=(history,),
    )


def observe(state: Any, firms: range) -> Floats:
    """(batch, len(firms), features), of a `MarketState`."""
    features = firm_features(state.recent_price.shape[1])
    seen = features.blank(len(state.period), len(firms))
    _fill(
        seen,
        firms.start,
        state.exchange.segment_cost,
        state.exchange.firms.pmax_mw,
        state.exchange.peak_mw,
        state.day.forecast,
        state.day.start_minute,
        state.period,
        state.high_mw,
        state.recent_price,
        state.last.dispatch_mw,
        state.last_profit,
    )
    return features.flat(seen)


def global_view(state: Any) -> Floats:
    """Every firm's observation, each bus's last price, and the share of the day that is left."""
    return as_observation(state.observation, np.arcsinh(state.last.lmp / PRICE_SCALE), 1 - state.period / PERIODS)


@in_place
def _fill(
    seen: np.ndarray,
    first_firm: int,
    segment_cost: Floats,
    pmax_mw: Floats,
    peak_mw: float,
    forecast: Floats,
    start_minute: Ints,
    period: Ints,
    high_mw: Floats,
    recent_price: Floats,
    last_mw: Floats,
    last_profit: Floats,
) -> None:
    """The plain numbers bring each feature's usual values to about 1. A usual load is 0.65 of the peak."""
    for row in range(len(seen)):
        angle = (start_minute[row] + PERIOD_MINUTES * period[row]) * (2 * np.pi / DAY_MINUTES)
        sine, cosine = np.sin(angle), np.cos(angle)
        for place in range(seen.shape[1]):
            firm = first_firm + place
            own = seen[row, place]
            own["first_cost"] = 2 * segment_cost[firm, 0] / PRICE_SCALE
            own["size"] = 3 * pmax_mw[firm] / peak_mw
            own["last_output"] = last_mw[row, firm] / pmax_mw[firm]
            own["last_profit"] = last_profit[row, firm] / (PERIOD_HOURS * PRICE_SCALE * pmax_mw[firm])
            own["room_to_ramp_up"] = (high_mw[row, firm] - last_mw[row, firm]) / pmax_mw[firm]
            own["load_forecast"] = 5 * (forecast[row, min(period[row], PERIODS - 1)] - 0.65)
            own["time_sine"] = sine
            own["time_cosine"] = cosine
            for age in range(recent_price.shape[1]):
                own["recent_prices"][age] = recent_price[row, age]

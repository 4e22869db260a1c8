"""What a firm sees: its own position, and what is public. No scale depends on a rival."""

from typing import Any

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place
from gridzoo.tasks.market.instances import DAY_MINUTES, PERIOD_HOURS, PERIOD_MINUTES, PERIODS
from gridzoo.tasks.observation import Features, as_observation

_PRICE_SCALE = 50.0  # $/MWh
# These bring the usual values to about 1.
_COST_GAIN = 2
_SIZE_GAIN = 3
_LEVEL_GAIN = 5
_USUAL_LEVEL = 0.65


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


def observe(state: Any, firms: Ints) -> Floats:
    """(batch, len(firms), features), of a `MarketState`."""
    exchange = state.exchange
    seen = exchange.features.blank(len(state.period), len(firms))
    _fill(
        seen,
        firms,
        exchange.segment_cost,
        exchange.firms.pmax_mw,
        exchange.peak_mw,
        state.day.forecast,
        state.day.start_minute,
        state.period,
        state.high_mw,
        state.recent_price,
        state.last.dispatch_mw,
        state.last_profit,
    )
    return exchange.features.flat(seen)


def global_view(state: Any) -> Floats:
    """Every firm's observation, each bus's last price, and the share of the day that is left."""
    return as_observation(state.observation, np.arcsinh(state.last.lmp / _PRICE_SCALE), 1 - state.period / PERIODS)


@in_place
def _fill(
    seen: np.ndarray,
    firms: Ints,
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
    for row in range(len(seen)):
        angle = (start_minute[row] + PERIOD_MINUTES * period[row]) * (2 * np.pi / DAY_MINUTES)
        for place, firm in enumerate(firms):
            own = seen[row, place]
            own["first_cost"] = _COST_GAIN * segment_cost[firm, 0] / _PRICE_SCALE
            own["size"] = _SIZE_GAIN * pmax_mw[firm] / peak_mw
            own["last_output"] = last_mw[row, firm] / pmax_mw[firm]
            own["last_profit"] = last_profit[row, firm] / (PERIOD_HOURS * _PRICE_SCALE * pmax_mw[firm])
            own["room_to_ramp_up"] = (high_mw[row, firm] - last_mw[row, firm]) / pmax_mw[firm]
            own["load_forecast"] = _LEVEL_GAIN * (forecast[row, min(period[row], PERIODS - 1)] - _USUAL_LEVEL)
            own["time_sine"] = np.sin(angle)
            own["time_cosine"] = np.cos(angle)
        for age in range(recent_price.shape[1]):
            price = np.arcsinh(recent_price[row, age] / _PRICE_SCALE)
            for place in range(len(firms)):
                seen[row, place]["recent_prices"][age] = price

"""The fixed strategies, and a rule for one firm."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.offers import TRUTHFUL
from gridzoo.tasks.market.units import STORE_PRICES

STRATEGIES = {"truthful": TRUTHFUL, "mid-markup": 0.0, "max-markup": 1.0}  # each bids this for every segment


def fixed_actions(bid: float, state: MarketState) -> Floats:
    return state.exchange.firms.as_actions(state.fixed_bids(bid))


def bids_by_load(state: MarketState, numbers: Floats) -> Floats:
    """(batch, units, segments). `numbers` are two levels of the load's forecast, and a bid for each band.

    A store charges in the lowest band, and discharges in the highest. Otherwise it follows its usual rule.
    """
    middle_from, high_from, low_bid, middle_bid, high_bid = numbers.T
    forecast = state.now(state.day.net_forecast)
    is_low = forecast <= middle_from
    is_high = forecast > high_from
    exchange = state.exchange
    bids = state.fixed_bids(TRUTHFUL)
    bids[:, ~exchange.units.is_store] = np.select([is_high, is_low], [high_bid, low_bid], middle_bid)[:, None, None]
    bids[is_low, exchange.stores, :STORE_PRICES] = 1
    bids[is_high, exchange.stores, :STORE_PRICES] = -1
    return bids

"""The fixed strategies, and a rule for one firm."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.tasks.market.dynamics import MarketState
from gridzoo.tasks.market.offers import TRUTHFUL
from gridzoo.tasks.market.storage import can_sell_later
from gridzoo.tasks.market.units import STORE_PRICES

STRATEGIES = {"truthful": TRUTHFUL, "mid-markup": 0.0, "max-markup": 1.0}  # each bids this for every segment


def fixed_actions(bid: float, state: MarketState) -> Floats:
    return state.exchange.firms.as_actions(state.fixed_bids(bid))


def rule_bids(state: MarketState, firm: int, numbers: Floats) -> Floats:
    """(batch, own units, segments). `numbers` are two levels of the load's forecast, and a bid for each band.

    A firm that has only stores takes the first two bids as its prices, until it must sell out.
    """
    middle_from, high_from, low_bid, middle_bid, high_bid = numbers.T
    exchange = state.exchange
    own = exchange.firms.units_of(firm)
    is_store = exchange.units.is_store[own]
    bids = state.fixed_bids(TRUTHFUL)[:, own]
    if is_store.all():
        has_time = can_sell_later(exchange.network.storage, state.stored_mwh, state.hours_after)
        has_time = has_time[:, own - exchange.units.n_generators, None]
        prices = np.column_stack([low_bid, middle_bid])[:, None]
        bids[..., :STORE_PRICES] = np.where(has_time, prices, bids[..., :STORE_PRICES])
    else:
        forecast = state.now(state.day.net_forecast)
        bid = np.select([forecast > high_from, forecast > middle_from], [high_bid, middle_bid], low_bid)
        bids[:, ~is_store] = bid[:, None, None]
    return bids

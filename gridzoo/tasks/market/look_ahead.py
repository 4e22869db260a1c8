"""The search over a whole day, for a firm whose bid now limits what it can do next.

It is a beam that keeps the best path to each level of the firm's stored energy and of its output. With a level for
every state that can be reached, as for a small battery with no losses, that is dynamic programming, and exact.
"""

from collections.abc import Sequence

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.tasks.market import storage
from gridzoo.tasks.market.dynamics import MarketState, next_state
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.search import UNDERCUT, Outlook, asking, generators_of, price_grid
from gridzoo.tasks.market.units import STORE_PRICES

_PRICES = 9
_RIVAL_OFFERS = 8
_OUTPUT_LEVELS = 12
_OUTPUT_LEVELS_WITH_STORES = 3
_MOST_ENERGY_STEPS = 32
_ROWS_PER_DAY = 256  # roughly, for sizing a batch of days
_ALWAYS = np.array([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0]])  # a store's bids to charge, to rest and to discharge


def has_slow_ramps(exchange: Exchange) -> bool:
    """Whether some unit takes more than two periods to cross its range."""
    units = exchange.units
    return bool((2 * np.minimum(units.ramp_up_mw, units.ramp_down_mw) < units.range_mw - 1e-6).any())


def stores_of(exchange: Exchange, firm: int) -> Ints:
    """Their places among the market's stores."""
    return np.flatnonzero(exchange.firms.owner[exchange.stores] == firm)


def needs_look_ahead(exchange: Exchange, firm: int) -> bool:
    return has_slow_ramps(exchange) or len(stores_of(exchange, firm)) > 0


def best_plan(start: MarketState, expected: Sequence[Floats], firm: int) -> Floats:
    """(batch, periods, own units, segments): the best bids found for the periods from `start` on.

    For each period, `expected` has (batch, draws, units, segments) bids, which the rivals make whatever the firm does.
    It earns the mean over the draws, and the day follows the first.
    """
    at_once = max(1, 8 * start.exchange.block_size // _ROWS_PER_DAY)
    parts = [slice(first, first + at_once) for first in range(0, len(start), at_once)]
    return np.concatenate([_beam(start[part], [bids[part] for bids in expected], firm) for part in parts])


def _beam(beam: MarketState, expected: list[Floats], firm: int) -> Floats:
    exchange = beam.exchange
    own = exchange.firms.units_of(firm)
    day = np.arange(len(beam))  # of each path
    earned = np.zeros(len(beam))
    steps: list[tuple[Ints, Floats]] = []  # where each kept path came from, and its bids
    for bids in expected:
        period = beam.trading_period()
        first_paths = np.unique(day, return_index=True)[1]
        candidates = _candidates(Outlook(period[first_paths], bids[:, 0], firm))
        path = np.arange(len(day)).repeat(candidates.shape[1])
        tried = candidates[day].reshape(len(path), *candidates.shape[2:])
        auctions = period[path]
        profit = np.zeros(len(path))
        for draw in reversed(range(bids.shape[1])):
            trials = bids[day[path], draw]
            trials[:, own] = tried
            cleared, by_unit = auctions.settle(trials)
            profit += by_unit[:, own].sum(axis=1) / bids.shape[1]
        level, energy_mwh = _levels(exchange, firm, beam.stored_mwh[path], cleared.dispatch_mw)
        # Paths of one level differ a little in their energy, which is worth the usual price while the day lasts.
        worth = beam.mean_price[first_paths][day[path]] * energy_mwh * (len(steps) + 1 < len(expected))
        kept = _best_in_each(day[path] * (level.max() + 1) + level, earned[path] + profit + worth)
        steps.append((path[kept], tried[kept]))
        beam = next_state(beam[path[kept]], trials[kept])
        earned = earned[path[kept]] + profit[kept]
        day = day[path[kept]]
    best = _best_in_each(day, earned)
    plan = []
    for came_from, tried in reversed(steps):
        plan.append(tried[best])
        best = came_from[best]
    return np.stack(plan[::-1], axis=1)


def _best_in_each(group: Ints, merit: Floats) -> Ints:
    """In the order of the groups. Ties go to the first."""
    order = (-merit.round(6)).argsort(kind="stable")
    return order[np.unique(group[order], return_index=True)[1]]


def _levels(exchange: Exchange, firm: int, stored_mwh: Floats, dispatch_mw: Floats) -> tuple[Ints, Floats]:
    """The level that each dispatch leads to, and the energy that the firm then has in store."""
    level = np.zeros(len(dispatch_mw))
    energy_mwh = np.zeros(len(dispatch_mw))
    stores = stores_of(exchange, firm)
    if len(stores):
        hours = exchange.options.period_hours
        every = exchange.network.storage
        after_mwh = storage.stored_after(every, stored_mwh, dispatch_mw[:, exchange.stores], hours)
        energy_mwh = after_mwh[:, stores].sum(axis=1)
        finest_mwh = storage.usable_mwh(every)[stores].sum() / _MOST_ENERGY_STEPS
        level = (energy_mwh / max(hours * every.discharge_mw[stores].sum() / 2, finest_mwh, 1e-9)).round()
    generators = exchange.firms.units_of(firm)[generators_of(exchange, firm)]
    if len(generators) and has_slow_ramps(exchange):
        count = _OUTPUT_LEVELS_WITH_STORES if len(stores) else _OUTPUT_LEVELS
        above_mw = (dispatch_mw[:, generators] - exchange.units.pmin_mw[generators]).sum(axis=1)
        level = count * level + ((count - 1) * above_mw / max(exchange.units.range_mw[generators].sum(), 1e-9)).round()
    return level.astype(np.int64), energy_mwh


def _candidates(outlook: Outlook) -> Floats:
    """(batch, k, own units, segments). The present bids come first. A firm's stores all bid alike."""
    exchange = outlook.period.exchange
    present = outlook.present[:, None]
    count = len(present)
    rivals = outlook.rival_offers(outlook.own[0], _RIVAL_OFFERS)
    by_generators = present
    if len(generators_of(exchange, outlook.firm)):
        prices = np.hstack([np.tile(price_grid(exchange, outlook.firm, _PRICES), (count, 1)), rivals - UNDERCUT])
        by_generators = np.concatenate([present, asking(exchange, outlook.firm, outlook.present, prices)], axis=1)
    is_store = exchange.units.is_store[outlook.own]
    if not is_store.any():
        return by_generators

    def with_stores(candidates: Floats, bids: Floats) -> Floats:
        candidates = candidates.copy()
        candidates[:, :, is_store, :STORE_PRICES] = bids[..., None, :].astype(np.float32)
        return candidates

    # A store that is large enough to set the price buys just over a rival's offer, or sells just under one.
    to_buy, to_sell = (exchange.rules.store_bids(rivals + margin) for margin in (UNDERCUT, -UNDERCUT))
    ones = np.ones(rivals.shape)
    price_setting = np.hstack([np.stack([to_buy, ones], axis=2), np.stack([-ones, to_sell], axis=2)])
    price_taking = [with_stores(by_generators, bids) for bids in _ALWAYS]
    return np.hstack([present, *price_taking, with_stores(present.repeat(price_setting.shape[1], 1), price_setting)])

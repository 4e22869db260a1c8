"""The market's rules: bids become offers, an auction clears them, and ramps bound the next one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.auction import Auction, Cleared
from gridzoo.tasks.base import Task, Transition
from gridzoo.tasks.market.firms import Firms
from gridzoo.tasks.market.instances import PERIOD_HOURS, PERIODS, MarketDay
from gridzoo.tasks.market.observation import PRICE_SCALE, observe
from gridzoo.tasks.market.options import MarketOptions, market_network

TRUTHFUL = -1.0  # the bid that offers a segment at its cost


class Exchange:
    """What no day changes: the network, the firms, their segments and the auction that clears them."""

    def __init__(self, options: MarketOptions) -> None:
        self.options = options
        self.network = market_network(options)
        self.firms = Firms.of(self.network.fleet, options)
        self.agents = [f"genco_{firm}" for firm in range(len(self.firms))]
        self.segment_mw, self.segment_cost = self.firms.equal_segments(options.n_segments)
        highest_offer = float((1 + options.max_markup) * self.segment_cost.max())
        self.price_cap = options.price_cap or max(1000.0, 1.1 * highest_offer)
        if self.price_cap <= highest_offer:
            raise InputError(f"price_cap must be above every offer, and offers reach {highest_offer:g} $/MWh")
        self.auction = self._auction_of(self.segment_mw)
        self.block_size = Task.block_size_for(self.auction.n_variables + self.network.n_lines)
        self.peak_mw = float(self.network.load_mw.sum())
        self.bus_weight = self.network.bus_in_service / self.network.bus_in_service.sum()  # in the mean price

    def _auction_of(self, segment_mw: Floats) -> Auction:
        return Auction(
            self.network, self.firms.bus, self.firms.pmin_mw, segment_mw, self.price_cap, self.options.price_floor
        )

    @cached_property
    def _planner(self) -> tuple[Auction, Floats]:
        width_mw, price = self.firms.planner_segments()
        return self._auction_of(width_mw), price

    def planned(self, level: Floats) -> Cleared:
        """The dispatch of a planner who knows the true costs, and has no ramp limits."""
        auction, price = self._planner
        return auction.clear(
            level, *self.firms.full_range(len(level)), np.tile(price, (len(level), 1, 1)), "auto", None
        )

    def uniform_bids(self, bid: float, count: int) -> Floats:
        return np.full((count, *self.segment_cost.shape), bid)

    def offers(self, bids: Floats) -> Floats:
        """(batch, firms, segments) in $/MWh."""
        return _offers(bids, self.segment_cost, self.options.max_markup)

    def markup_range(self) -> Floats:
        """(firms, segments): how far above its cost an offer can go, in $/MWh. It is never 0."""
        return np.maximum(np.abs(self.segment_cost) * self.options.max_markup, 1e-9)

    def profit(self, cleared: Cleared) -> Floats:
        """(batch, firms) in $ for the half-hour."""
        return self.firms.profit(cleared.lmp, cleared.dispatch_mw, PERIOD_HOURS)

    def tie_noise(self, keys: Keys) -> Floats:
        return Draws(keys).uniform(0, 1, self.auction.n_variables)


@dataclass(frozen=True, eq=False)
class TradingPeriod(Batch):
    """A batch of single auctions, before their bids."""

    exchange: Exchange
    level: Floats
    low_mw: Floats
    high_mw: Floats
    tie_noise: Floats

    def clear(self, bids: Floats, solver: Solver = "auto") -> Cleared:
        offers = self.exchange.offers(bids)
        return self.exchange.auction.clear(self.level, self.low_mw, self.high_mw, offers, solver, self.tie_noise)

    def profit(self, bids: Floats) -> Floats:
        return self.exchange.profit(self.clear(bids))


@dataclass(frozen=True, eq=False)
class MarketState(Batch):
    exchange: Exchange
    day: MarketDay
    period: Ints  # (batch,): the one being bid
    level: Floats  # (batch,): its load
    tie_key: Keys  # (batch,): what orders its equal offers
    low_mw: Floats  # (batch, firms): its ramp windows
    high_mw: Floats
    recent_price: Floats  # (batch, lmp_history_len): as published, asinh(mean price / PRICE_SCALE), oldest first
    last: Cleared
    last_profit: Floats

    @property
    def observation(self) -> Floats:
        """(batch, firms, features), made anew each time."""
        return observe(self, range(self.low_mw.shape[1]))

    def trading_period(self) -> TradingPeriod:
        noise = self.exchange.tie_noise(self.tie_key)
        return TradingPeriod(self.exchange, self.level, self.low_mw, self.high_mw, noise)


def start(exchange: Exchange, day: MarketDay) -> MarketState:
    """Clears the first forecast once at true cost, for a first dispatch and a history of prices."""
    window = exchange.firms.full_range(len(day))
    opening = TradingPeriod(
        exchange, day.forecast[:, 0].copy(), *window, exchange.tie_noise(Draws(day.tie_key).branch(0).keys)
    )
    cleared = opening.clear(exchange.uniform_bids(TRUTHFUL, len(day)), exchange.options.solver)
    price = np.arcsinh(cleared.lmp @ exchange.bus_weight / PRICE_SCALE)
    recent_price = price[:, None].repeat(exchange.options.lmp_history_len, axis=1)
    return _after(exchange, day, np.full(len(day), -1), recent_price, cleared)


def advance(state: MarketState, bids: Floats) -> Transition[MarketState]:
    """One half-hour, for bids that are inside their space."""
    exchange = state.exchange
    cleared = state.trading_period().clear(bids, exchange.options.solver)
    after = _after(exchange, state.day, state.period, state.recent_price, cleared)
    shed_mw = total(cleared.shed_mw)
    info = {
        "cost": shed_mw + total(cleared.spill_mw),
        "shed_mw": shed_mw,
        "dispatch_mw": cleared.dispatch_mw.copy(),
        "price": cleared.lmp.take(exchange.firms.bus, axis=1),
    }
    return Transition(after, after.last_profit.copy(), after.period >= PERIODS, info, {})


def _after(exchange: Exchange, day: MarketDay, period: Ints, recent_price: Floats, cleared: Cleared) -> MarketState:
    firms = exchange.firms
    limits = firms.pmin_mw, firms.pmax_mw, firms.ramp_down_mw, firms.ramp_up_mw
    price = cleared.lmp.dot(exchange.bus_weight)
    period, level, tie_key, low_mw, high_mw, recent_price = _next_period(
        period, day.level, day.period_keys, recent_price, price, cleared.dispatch_mw, *limits
    )
    return MarketState(
        exchange, day, period, level, tie_key, low_mw, high_mw, recent_price, cleared, exchange.profit(cleared)
    )


@compiled
def _offers(bids: Floats, segment_cost: Floats, max_markup: float) -> Floats:
    """cost x (1 + m x max_markup), with m = sort((bid + 1) / 2). A negative cost rises by that share of its size."""
    offers = np.empty(bids.shape)
    for row in range(len(bids)):
        for firm in range(bids.shape[1]):
            for segment in range(bids.shape[2]):
                bid = bids[row, firm, segment]
                rank = 0
                for other in range(bids.shape[2]):
                    rank += (bids[row, firm, other] < bid) | ((bids[row, firm, other] == bid) & (other < segment))
                cost = segment_cost[firm, rank]
                offers[row, firm, rank] = cost + abs(cost) * (bid + 1) / 2 * max_markup
    return offers


@compiled
def _next_period(
    last_period: Ints,
    day_level: Floats,
    period_keys: Keys,
    recent_price: Floats,
    price: Floats,
    output_mw: Floats,
    pmin_mw: Floats,
    pmax_mw: Floats,
    down_mw: Floats,
    up_mw: Floats,
) -> tuple[Ints, Floats, Keys, Floats, Floats, Floats]:
    """Its number, its load, its key, its ramp windows, and the history with `price` as the newest."""
    level = np.empty(len(last_period))
    tie_key = np.empty(len(last_period), np.uint64)
    low_mw, high_mw = np.empty(output_mw.shape), np.empty(output_mw.shape)
    history = np.empty(recent_price.shape)
    for row in range(len(last_period)):
        now = min(last_period[row] + 1, PERIODS - 1)
        level[row] = day_level[row, now]
        tie_key[row] = period_keys[row, now]
        for firm in range(output_mw.shape[1]):
            low_mw[row, firm] = min(max(output_mw[row, firm] - down_mw[firm], pmin_mw[firm]), pmax_mw[firm])
            high_mw[row, firm] = max(min(output_mw[row, firm] + up_mw[firm], pmax_mw[firm]), pmin_mw[firm])
        for age in range(recent_price.shape[1]):
            is_newest = age == recent_price.shape[1] - 1
            history[row, age] = np.arcsinh(price[row] / PRICE_SCALE) if is_newest else recent_price[row, age + 1]
    return last_period + 1, level, tie_key, low_mw, high_mw, history

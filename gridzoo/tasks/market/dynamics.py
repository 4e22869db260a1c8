"""One period of the market: bids become offers, an auction clears them, and ramps and storage bound the next one."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.rows import total
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.auction import Cleared
from gridzoo.tasks.base import Transition
from gridzoo.tasks.market import settlement, storage
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.instances import MarketDay
from gridzoo.tasks.market.observation import observe
from gridzoo.tasks.market.offers import PRICE_SCALE, TRUTHFUL
from gridzoo.tasks.market.settlement import Contracts
from gridzoo.tasks.market.units import STORE_PRICES


@dataclass(frozen=True, eq=False)
class TradingPeriod(Batch):
    """A batch of single auctions, before their bids."""

    exchange: Exchange
    level: Floats
    low_mw: Floats
    high_mw: Floats
    tie_noise: Floats
    contracts: Contracts | None = None

    def settle(self, bids: Floats, solver: Solver = "auto") -> tuple[Cleared, Floats]:
        """The auction's outcome, and each unit's profit in $."""
        exchange = self.exchange
        offers = exchange.rules.offers(bids)
        cleared = exchange.auction.clear(self.level, self.low_mw, self.high_mw, offers, solver, self.tie_noise)
        return cleared, exchange.options.period_hours * settlement.profit(exchange, cleared, offers, self.contracts)

    def profit(self, bids: Floats) -> Floats:
        """(batch, firms) in $."""
        return self.exchange.firms.total(self.settle(bids)[1])


@dataclass(frozen=True, eq=False)
class MarketState(Batch):
    exchange: Exchange
    day: MarketDay
    contracts: Contracts | None  # for the whole day
    period: Ints  # (batch,): the one being bid
    level: Floats  # (batch, curves): its load
    tie_key: Keys  # (batch,): what orders its equal offers
    low_mw: Floats  # (batch, units): what ramps, the weather and the stored energy allow
    high_mw: Floats
    recent_price: Floats  # (batch, lmp_history_len): as published, asinh(mean price / PRICE_SCALE), oldest first
    mean_price: Floats  # (batch,): of all that have been published today
    stored_mwh: Floats  # (batch, stores)
    last: Cleared
    last_profit: Floats  # (batch, units)

    @property
    def observation(self) -> Floats:
        """(batch, firms, features), made anew each time."""
        return observe(self, slice(None))

    @property
    def hours_left(self) -> Floats:
        """With the period that is being bid."""
        options = self.exchange.options
        return (options.periods - self.period) * options.period_hours

    @property
    def hours_after(self) -> Floats:
        return self.hours_left - self.exchange.options.period_hours

    def now(self, by_period: np.ndarray) -> np.ndarray:
        """Each row's entry for this period, or for the last if the day is over."""
        return by_period[np.arange(len(by_period)), np.minimum(self.period, by_period.shape[1] - 1)]

    def trading_period(self) -> TradingPeriod:
        noise = self.exchange.tie_noise(self.tie_key)
        contracts = None if self.contracts is None else self.contracts.map_arrays(self.now)
        return TradingPeriod(self.exchange, self.level, self.low_mw, self.high_mw, noise, contracts)

    def fixed_bids(self, bid: float) -> Floats:
        """(batch, units, segments): `bid` for every segment of a generator. The stores follow their rule."""
        exchange = self.exchange
        bids = np.full((len(self.period), *exchange.rules.cost.shape), bid)
        if exchange.has_stores:
            prices = storage.rule_prices(exchange.network.storage, self.stored_mwh, self.mean_price, self.hours_after)
            bids[:, exchange.stores, :STORE_PRICES] = exchange.rules.store_bids(prices)
        return bids

    def bids_of(self, actions: Floats) -> Floats:
        """(batch, units, segments), from the firms' actions. A unit that no one owns bids truthfully."""
        unowned = self.exchange.unowned
        bids = self.exchange.firms.by_unit(actions)
        if len(unowned):
            has_store = self.exchange.units.is_store[unowned[-1]]
            bids[:, unowned] = self.fixed_bids(TRUTHFUL)[:, unowned] if has_store else TRUTHFUL
        return bids


def start(exchange: Exchange, day: MarketDay) -> MarketState:
    """Clears the first forecast once at true cost, for a first dispatch and a history of prices."""
    count = len(day)
    limits = exchange.generator_limits(day.available_forecast_mw[:, 0])
    noise = exchange.tie_noise(Draws(day.tie_key).branch(0).keys)
    opening = TradingPeriod(exchange, day.forecast[:, 0].copy(), *limits, noise)
    cleared, profit = opening.settle(np.full((count, *exchange.rules.cost.shape), TRUTHFUL), exchange.options.solver)
    price = cleared.lmp @ exchange.bus_weight
    before = MarketState(
        exchange,
        day,
        contracts=None,
        period=np.full(count, -1),
        level=opening.level,
        tie_key=day.tie_key,
        low_mw=opening.low_mw,
        high_mw=opening.high_mw,
        recent_price=np.arcsinh(price / PRICE_SCALE)[:, None].repeat(exchange.options.lmp_history_len, axis=1),
        mean_price=price,
        stored_mwh=np.zeros((count, len(exchange.network.storage))),
        last=cleared,
        last_profit=profit,
    )
    state = _after(before, cleared, profit, before.stored_mwh)
    return replace(state, contracts=_forward_contracts(before)) if exchange.contract_share.any() else state


def _forward_contracts(before: MarketState) -> Contracts:
    """A share of what each unit would give if the day went as forecast and all bid truthfully, at those prices."""
    day = replace(before.day, level=before.day.forecast, available_mw=before.day.available_forecast_mw)
    state = _after(replace(before, day=day), before.last, before.last_profit, before.stored_mwh)
    auctions = []
    for _ in range(before.exchange.options.periods):
        state = next_state(state, state.fixed_bids(TRUTHFUL))
        auctions.append(state.last)
    dispatch_mw = np.stack([cleared.dispatch_mw for cleared in auctions], axis=1)
    price = np.stack([cleared.unit_price for cleared in auctions], axis=1)
    return Contracts(before.exchange.contract_share * dispatch_mw, price)


def next_state(state: MarketState, bids: Floats) -> MarketState:
    """For (batch, units, segments) bids in [-1, 1]."""
    exchange = state.exchange
    cleared, profit = state.trading_period().settle(bids, exchange.options.solver)
    stored_mwh = state.stored_mwh
    if exchange.has_stores:
        output_mw = cleared.dispatch_mw[:, exchange.stores]
        stored_mwh = storage.stored_after(
            exchange.network.storage, stored_mwh, output_mw, exchange.options.period_hours
        )
    return _after(state, cleared, profit, stored_mwh)


def advance(state: MarketState, bids: Floats) -> Transition[MarketState]:
    """With each firm's reward and info."""
    firms = state.exchange.firms
    after = next_state(state, bids)
    shed_mw = total(after.last.shed_mw)
    info = {
        "cost": shed_mw + total(after.last.spill_mw),
        "shed_mw": shed_mw,
        "dispatch_mw": firms.total(after.last.dispatch_mw),
        "price": firms.mean(after.last.unit_price),
    }
    return Transition(after, firms.total(after.last_profit), after.period >= state.exchange.options.periods, info, {})


def _after(state: MarketState, cleared: Cleared, profit: Floats, stored_mwh: Floats) -> MarketState:
    exchange, day = state.exchange, state.day
    units = exchange.units
    prices = cleared.lmp.dot(exchange.bus_weight), state.recent_price, state.mean_price
    period, level, tie_key, recent_price, mean_price = _next_period(state.period, day.level, day.period_keys, *prices)
    limits = units.pmin_mw, units.pmax_mw, units.ramp_down_mw, units.ramp_up_mw
    low_mw, high_mw = _ramp_windows(cleared.dispatch_mw, *limits)
    after = MarketState(
        exchange,
        day,
        state.contracts,
        period,
        level,
        tie_key,
        low_mw,
        high_mw,
        recent_price,
        mean_price,
        stored_mwh,
        cleared,
        profit,
    )
    if len(exchange.varying):
        high_mw[:, exchange.varying] = after.now(day.available_mw)
    if exchange.has_stores:
        window = storage.power_window(exchange.network.storage, stored_mwh, exchange.options.period_hours)
        low_mw[:, exchange.stores], high_mw[:, exchange.stores] = window
    return after


@compiled
def _next_period(
    last_period: Ints, day_level: Floats, period_keys: Keys, price: Floats, recent_price: Floats, mean_price: Floats
) -> tuple[Ints, Floats, Keys, Floats, Floats]:
    """Its number, its load and its key, and the history and the mean of prices with `price` as the newest."""
    level = np.empty((len(last_period), day_level.shape[2]))
    tie_key = np.empty(len(last_period), np.uint64)
    history = np.empty(recent_price.shape)
    mean = np.empty(len(last_period))
    for row in range(len(last_period)):
        now = min(last_period[row] + 1, day_level.shape[1] - 1)
        for curve in range(level.shape[1]):
            level[row, curve] = day_level[row, now, curve]
        tie_key[row] = period_keys[row, now]
        for age in range(recent_price.shape[1]):
            is_newest = age == recent_price.shape[1] - 1
            history[row, age] = np.arcsinh(price[row] / PRICE_SCALE) if is_newest else recent_price[row, age + 1]
        mean[row] = mean_price[row] + (price[row] - mean_price[row]) / (last_period[row] + 2)
    return last_period + 1, level, tie_key, history, mean


@compiled
def _ramp_windows(
    output_mw: Floats, pmin_mw: Floats, pmax_mw: Floats, down_mw: Floats, up_mw: Floats
) -> tuple[Floats, Floats]:
    low_mw, high_mw = np.empty((2, *output_mw.shape))
    for row in range(len(output_mw)):
        for unit in range(output_mw.shape[1]):
            low_mw[row, unit] = min(max(output_mw[row, unit] - down_mw[unit], pmin_mw[unit]), pmax_mw[unit])
            high_mw[row, unit] = max(min(output_mw[row, unit] + up_mw[unit], pmax_mw[unit]), pmin_mw[unit])
    return low_mw, high_mw

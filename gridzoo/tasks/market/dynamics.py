"""The market itself: 48 half-hours of bids, cleared exactly, as pure functions of batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from pydantic import Field

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import InputError, Schema, validated
from gridzoo.core.rows import total
from gridzoo.data.profiles.loading import load_profile
from gridzoo.solvers.lp import Solver
from gridzoo.solvers.problems.auction import Auction, Cleared
from gridzoo.tasks.base import Instance, State, Task, Transition, action_box
from gridzoo.tasks.market.options import Firms, MarketOptions, Megawatts, market_network
from gridzoo.tasks.observation import OBSERVATION_LIMIT, observation_box
from gridzoo.tasks.single_period.case_instances import MINIMUM_MARGIN

PERIODS, PERIOD_HOURS = 48, 0.5
_PRICE_SCALE = 50.0  # $/MWh. It is fixed, so that no scale tells a firm of its rivals' costs


class DayInstance(Schema):
    load_mw: list[Megawatts] = Field(min_length=PERIODS, max_length=PERIODS)  # the total, per half-hour
    forecast_mw: list[Megawatts] | None = Field(default=None, min_length=PERIODS, max_length=PERIODS)
    start_minute: int = Field(default=0, ge=0, lt=1440)
    tie_seed: int | None = Field(default=None, ge=0, lt=2**64)


@dataclass(frozen=True, eq=False)
class Day(Batch):
    """Loads are levels: shares of the network's `load_mw`."""

    level: Floats  # (batch, 48)
    forecast: Floats
    start_minute: Ints
    tie_key: Keys


@dataclass(frozen=True, eq=False)
class MarketState(State):
    observation: Floats
    day: Day
    period: Ints  # (batch,): the one being bid
    level: Floats  # (batch,): its load
    low_mw: Floats  # (batch, firms): its ramp windows
    high_mw: Floats
    recent_price: Floats  # (batch, lmp_history_len), scaled, oldest first
    last: Cleared
    n_segments: int


class Market(Task[MarketState]):
    """Firms bid markups on their costs, and are paid the price at their bus.

    Observations are (batch, firms, features), actions (batch, firms, segments) and rewards (batch, firms), in $.
    """

    revision = 2
    options_schema = MarketOptions
    options: MarketOptions

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        given = self.options
        self.network = market_network(given)
        self.firms = firms = Firms.of(self.network, given)
        self.segment_mw, self.segment_cost = firms.equal_segments(given.n_segments)
        highest_offer = float((1 + given.max_markup) * self.segment_cost.max())
        self.price_cap = given.price_cap or max(1000.0, 1.1 * highest_offer)
        if self.price_cap <= highest_offer:
            raise InputError(f"price_cap must be above every offer, and offers reach {highest_offer:g} $/MWh")
        self.auction = self.auction_for(self.segment_mw)
        self.peak_mw = float(self.network.load_mw.sum())
        self.agents = [f"genco_{firm}" for firm in range(len(firms))]
        self.agent_axis = (len(firms),)
        self.observation_space = observation_box(8 + given.lmp_history_len)
        self.global_size = len(firms) * (8 + given.lmp_history_len) + self.network.n_buses + 1
        self.action_space = action_box(given.n_segments)
        self.block_size = self.block_size_for(self.auction.n_variables + self.network.n_lines)

        profile = load_profile(given.profile, given.area, given.timezone).half_hourly()
        self._starts, self._minute_of_day = profile.run_starts(given.split, PERIODS), profile.minute_of_day
        least_share = MINIMUM_MARGIN * firms.pmin_mw.sum() / self.peak_mw
        self._level, self._forecast = (
            profile.lifted(each, least_share) for each in (profile.demand, profile.usable_forecast())
        )
        self.bus_weight = self.network.bus_in_service / self.network.bus_in_service.sum()
        own = self.segment_cost[:, 0], firms.pmin_mw, firms.pmax_mw, firms.ramp_up_mw, firms.ramp_down_mw
        self._firm_table = np.array([*own, 3 * firms.pmax_mw / self.peak_mw])

    def auction_for(self, segment_mw: Floats) -> Auction:
        firms = self.firms
        return Auction(self.network, firms.bus, firms.pmin_mw, segment_mw, self.price_cap, self.options.price_floor)

    def reset(self, seeds: Sequence[int] | np.ndarray, episode: int = 0) -> MarketState:
        """One market for each seed, at the start of the day that an environment with that seed would play."""
        if np.ndim(seeds) != 1 or len(seeds) == 0:
            raise InputError(f"seeds must hold a seed for each market, such as range(64), not {seeds!r:.40}")
        return self.draw(self.episode_draws(seeds, episode))

    def draw(self, draws: Draws) -> MarketState:
        start = self._starts[draws.integers(0, len(self._starts) - 1)]
        periods = start[:, None] + np.arange(PERIODS)
        day = Day(self._level[periods], self._forecast[periods], self._minute_of_day[start], draws.branch(0).keys)
        return self._start(day)

    def _start(self, day: Day) -> MarketState:
        """Clears the first forecast once at true cost, for a first dispatch and a history of prices."""
        count = len(day)
        low_mw, high_mw = self.firms.full_range(count)
        before, truthful = np.full(count, -1), np.full((count, *self.segment_cost.shape), -1.0)
        noise = self.tie_noise(day.tie_key, before)
        cleared = self.clear(day.forecast[:, 0].copy(), low_mw, high_mw, truthful, self.options.solver, noise)
        price = np.arcsinh(cleared.lmp @ self.bus_weight / _PRICE_SCALE)
        recent_price = np.repeat(price[:, None], self.options.lmp_history_len, axis=1)
        return self._after(day, before, recent_price, cleared, self.profit(cleared))

    def step(self, state: MarketState, action: Any) -> Transition[MarketState]:
        """`state` is left as it was. Actions are clipped to [-1, 1], and NaN raises."""
        if state.period[0] >= PERIODS:
            raise ResetNeeded("the day is over: call reset()")
        return self.advance(state, self.checked(action, len(state.period)))

    def advance(self, state: MarketState, bids: Floats) -> Transition[MarketState]:
        """`step`, for bids that are known to be inside their space."""
        noise = self.tie_noise(state.day.tie_key, state.period)
        cleared = self.clear(state.level, state.low_mw, state.high_mw, bids, self.options.solver, noise)
        profit, shed_mw = self.profit(cleared), total(cleared.shed_mw)
        after = self._after(state.day, state.period, state.recent_price, cleared, profit)
        info = {
            "cost": shed_mw + total(cleared.spill_mw),
            "shed_mw": shed_mw,
            "dispatch_mw": cleared.dispatch_mw.copy(),
            "price": cleared.lmp.take(self.firms.bus, axis=1),
        }
        return Transition(after, profit, after.period >= PERIODS, info, {})

    def tie_noise(self, keys: Keys, period: Ints) -> Floats:
        """Drawn anew each period, so that equal offers favour no firm."""
        return Draws(keys).branch(period + 1).uniform(0, 1, self.auction.n_variables)

    def clear(
        self, level: Floats, low_mw: Floats, high_mw: Floats, bids: Floats, solver: Solver, noise: Floats | None
    ) -> Cleared:
        return self.auction.clear(level, low_mw, high_mw, self.offers(bids), solver, noise)

    def offers(self, bids: Floats) -> Floats:
        """(batch, firms, segments) in $/MWh."""
        return _offers(bids, self.segment_cost, self.options.max_markup)

    def action_in_words(self, state: MarketState, action: np.ndarray) -> str:
        return f"offers of {self.offers(action)[0].round(2).tolist()} $/MWh"

    def profit(self, cleared: Cleared) -> Floats:
        """(batch, firms) in $ for the half-hour."""
        revenue = cleared.lmp.take(self.firms.bus, axis=1) * cleared.dispatch_mw
        return PERIOD_HOURS * (revenue - self.firms.true_cost(cleared.dispatch_mw))

    def _after(self, day: Day, period: Ints, recent_price: Floats, cleared: Cleared, profit: Floats) -> MarketState:
        clock, mean_price = (day.level, day.forecast, day.start_minute, period), cleared.lmp @ self.bus_weight
        observation, period, level, low_mw, high_mw, recent_price = _advance(
            *clock, recent_price, mean_price, cleared.dispatch_mw, profit, self._firm_table
        )
        return MarketState(
            observation, day, period, level, low_mw, high_mw, recent_price, cleared, self.options.n_segments
        )

    def global_view(self, state: MarketState) -> Floats:
        """Every firm's observation, each bus's last price, and the share of the day that is left."""
        parts = (
            state.observation.reshape(len(state), -1),
            np.arcsinh(state.last.lmp / _PRICE_SCALE),
            1 - state.period[:, None] / PERIODS,
        )
        return np.hstack(parts).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT).astype(np.float32)

    def load(self, instance: Instance, draws: Draws) -> MarketState:
        given = validated(DayInstance, instance, "instance")
        level, forecast = (np.array([mw]) / self.peak_mw for mw in (given.load_mw, given.forecast_mw or given.load_mw))
        if max(level.max(), forecast.max()) > 1000:
            raise InputError("instance: a load passes the limit of 1,000 times the market's peak")
        key = draws.branch(0).keys if given.tie_seed is None else np.array([given.tie_seed], dtype=np.uint64)
        return self._start(Day(level, forecast, np.array([given.start_minute]), key))

    def describe(self, state: MarketState) -> Instance:
        day = state.day
        instance = {
            "load_mw": (day.level[0] * self.peak_mw).tolist(),
            "start_minute": int(day.start_minute[0]),
            "tie_seed": int(day.tie_key[0]),
        }
        forecast_mw = (day.forecast[0] * self.peak_mw).tolist()
        return instance if forecast_mw == instance["load_mw"] else instance | {"forecast_mw": forecast_mw}

    def statement(self, instance: Instance) -> str:
        hour, minute = divmod(instance.get("start_minute", 0), 60)
        return (
            f"From {hour:02}:{minute:02}, {len(self.firms)} firms bid into {PERIODS} half-hour auctions on "
            f"{self.network.name}. Each offers {self.options.n_segments} equal segments, at 1 to "
            f"{1 + self.options.max_markup:g} times their true cost, and is paid the price at its bus. "
            f"A shortage is shed at {self.price_cap:g} $/MWh."
        )


@compiled
def _offers(bids: Floats, segment_cost: Floats, max_markup: float) -> Floats:
    """cost x (1 + m x max_markup), with m = sort((bid + 1) / 2). A negative cost rises by that share of its size."""
    offers = np.empty(bids.shape)
    for row in range(len(bids)):
        for firm in range(bids.shape[1]):
            for segment in range(bids.shape[2]):
                bid, rank = bids[row, firm, segment], 0
                for other in range(bids.shape[2]):
                    rank += (bids[row, firm, other] < bid) | ((bids[row, firm, other] == bid) & (other < segment))
                cost = segment_cost[firm, rank]
                offers[row, firm, rank] = cost + abs(cost) * (bid + 1) / 2 * max_markup
    return offers


@compiled
def _advance(
    day_level: Floats,
    day_forecast: Floats,
    start_minute: Ints,
    last_period: Ints,
    last_recent_price: Floats,
    mean_price: Floats,
    dispatch_mw: Floats,
    profit: Floats,
    firm_table: Floats,
) -> tuple[Floats, Ints, Floats, Floats, Floats, Floats]:
    """The next period's observation, number, load, ramp windows and history of prices."""
    (count, n_firms), history = dispatch_mw.shape, last_recent_price.shape[1]
    first_cost, pmin_mw, pmax_mw, up_mw, down_mw, size = firm_table
    seen, recent_price = np.empty((count, n_firms, 8 + history), dtype=np.float32), np.empty((count, history))
    period, level, (low_mw, high_mw) = last_period + 1, np.empty(count), np.empty((2, count, n_firms))
    for row in range(count):
        now = min(period[row], PERIODS - 1)
        level[row], angle = day_level[row, now], (start_minute[row] + 30 * period[row]) * (2 * np.pi / 1440)
        sine, cosine, forecast = np.sin(angle), np.cos(angle), _bounded(5 * (day_forecast[row, now] - 0.65))
        for age in range(history):
            is_new = age == history - 1
            recent_price[row, age] = (
                np.arcsinh(mean_price[row] / _PRICE_SCALE) if is_new else last_recent_price[row, age + 1]
            )
        for firm in range(n_firms):
            output_mw = dispatch_mw[row, firm]
            low_mw[row, firm] = min(max(output_mw - down_mw[firm], pmin_mw[firm]), pmax_mw[firm])
            high_mw[row, firm] = max(min(output_mw + up_mw[firm], pmax_mw[firm]), pmin_mw[firm])
            seen[row, firm, 0] = _bounded(2 * first_cost[firm] / _PRICE_SCALE)
            seen[row, firm, 1] = _bounded(size[firm])
            seen[row, firm, 2] = _bounded(output_mw / pmax_mw[firm])
            seen[row, firm, 3] = _bounded(profit[row, firm] / (PERIOD_HOURS * _PRICE_SCALE * pmax_mw[firm]))
            seen[row, firm, 4] = _bounded((high_mw[row, firm] - output_mw) / pmax_mw[firm])
            seen[row, firm, 5], seen[row, firm, 6], seen[row, firm, 7] = forecast, sine, cosine
            for age in range(history):
                seen[row, firm, 8 + age] = _bounded(recent_price[row, age])
    return seen, period, level, low_mw, high_mw, recent_price


@compiled
def _bounded(value: float) -> float:
    return min(max(value, -OBSERVATION_LIMIT), OBSERVATION_LIMIT)

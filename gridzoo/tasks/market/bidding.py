"""GenCoBidding: one firm of the market, against rivals whose policies are fixed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Batch, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.plugins import plugin
from gridzoo.core.rows import largest, pick
from gridzoo.tasks.base import SEARCH_MEASURES, Info, Instance, NamesFile, Task, Transition
from gridzoo.tasks.episode import results_of
from gridzoo.tasks.market.baselines import PROFIT_TIE, STRATEGIES, best_response, markup_by_load
from gridzoo.tasks.market.dynamics import TRUTHFUL, Exchange, MarketState, advance
from gridzoo.tasks.market.instances import PERIOD_MINUTES, PERIODS, time_of_day
from gridzoo.tasks.market.observation import observe
from gridzoo.tasks.market.options import MarketOptions, network_and_minimum_scale
from gridzoo.tasks.market.task import GenCoMarket
from gridzoo.tasks.market.visible import OF_A_FIRM, FirmsView
from gridzoo.tasks.policy import Memoryless, Policy
from gridzoo.tasks.single_period.minimums import minimum_notes
from gridzoo.tasks.tuning import Tuned
from gridzoo.tasks.visible import Visible


class BiddingOptions(MarketOptions):
    firm: int | None = Field(default=None, ge=0)  # by default, the marginal one at a typical load
    rivals: Annotated[Any, NamesFile(tuple(STRATEGIES))] = "mid-markup"  # or a model, or a function
    score: bool = False  # the score needs a search of every half-hour


@dataclass(frozen=True, eq=False)
class ProfitBenchmarks(Batch):
    """What a day's profit is placed between. Without `score` they are NaN, and the reference searches."""

    truthful: Floats
    best: Floats
    held_bid: Floats  # the fixed strategy that beats the search on this day, as under tight ramps; or NaN

    def grades(self, profit: Floats) -> Info:
        """Where the two coincide there is no ratio, and the unclipped score is the score."""
        span = self.best - self.truthful
        between = (profit - self.truthful) / np.maximum(span, 1e-9)
        score = np.where(profit >= self.best - PROFIT_TIE, 1.0, between.clip(0, 1))
        has_ratio = (span > PROFIT_TIE) & (np.abs(profit - self.best) > PROFIT_TIE)
        return {
            "score": score,
            "profit_captured": score.copy(),
            "unclipped_score": np.where(has_ratio, between, score),
            "beats_reference": profit > self.best + PROFIT_TIE,
        }


@dataclass(frozen=True, eq=False)
class BiddingState(Batch):
    market: MarketState
    bids: Floats  # (batch, firms, segments): what the rivals will bid now
    memory: Any  # the rivals'
    profit: Floats  # (batch,), so far
    benchmarks: ProfitBenchmarks
    firm: int

    def bids_with(self, own: Floats | float) -> Floats:
        bids = self.bids.copy()
        bids[:, self.firm] = own
        return bids

    def offers(self, own: Floats | float) -> Floats:
        """(batch, segments) in $/MWh."""
        return self.market.exchange.offers(self.bids_with(own))[:, self.firm]

    def fixed_bid(self, bid: float) -> Floats:
        return np.full(self.bids[:, self.firm].shape, bid)

    def bid_by_load(self, numbers: Floats) -> Floats:
        return markup_by_load(self.market, numbers)

    def best_bid(self) -> Floats:
        searched = best_response(self.market.trading_period(), self.bids_with(TRUTHFUL), self.firm)
        held_bid = self.benchmarks.held_bid[:, None]
        return np.where(np.isnan(held_bid), searched, held_bid)


class GenCoBidding(Task[BiddingState]):
    """Bid one firm's output for a day, against fixed or trained rivals."""

    revision = 2
    options_schema = BiddingOptions
    options: BiddingOptions
    rubric: ClassVar = {"profit_captured": 1.0}
    reward_penalty = "none"
    measures: ClassVar = SEARCH_MEASURES
    visible = Visible(OF_A_FIRM, lambda state: FirmsView(state.market, slice(state.firm, state.firm + 1)))
    baselines: ClassVar = {
        **{name: partial(BiddingState.fixed_bid, bid=bid) for name, bid in STRATEGIES.items()},
        "rule": Tuned(
            BiddingState.bid_by_load,
            default=(0.55, 0.73, -0.4, 0, 1),
            low=(0.45, 0.65, -1, -1, -1),
            high=(0.75, 0.95, 0.5, 1, 1),
        ),
        "reference": BiddingState.best_bid,
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.game = game = GenCoMarket(**{key: options[key] for key in options if key in MarketOptions.model_fields})
        self.firm = _marginal_firm(game.exchange) if self.options.firm is None else self.options.firm
        if self.firm >= len(game.agents):
            raise InputError(f"firm must be from 0 to {len(game.agents) - 1}, not {self.firm}")
        rivals = self.options.rivals
        self._is_fixed = isinstance(rivals, str) and rivals in STRATEGIES
        self.is_thread_safe = self._is_fixed  # a model keeps state while it predicts
        self.rivals: Policy = (
            Memoryless(game.baselines[rivals]) if self._is_fixed else plugin("load_policy")(game, rivals)
        )
        self.feature_space = game.feature_space
        self.action_space = game.action_space
        self.test_episodes = 2 * game.test_episodes
        self.block_size = min(game.block_size, 256) if self.options.score else game.block_size

    def notes(self) -> dict[str, Any]:
        _, scale = network_and_minimum_scale(self.options)
        return {"firm": self.firm} | minimum_notes(scale)

    def draw(self, draws: Draws) -> BiddingState:
        return self._start(self.game.draw(draws))

    def load(self, instance: Instance, draws: Draws) -> BiddingState:
        return self._start(self.game.load(instance, draws))

    def describe(self, state: BiddingState) -> Instance:
        return self.game.describe(state.market)

    def _start(self, market: MarketState) -> BiddingState:
        unknown = np.full(len(market), np.nan)
        start = self._state(market, None, np.zeros(len(market)), ProfitBenchmarks(unknown, unknown, unknown))
        return replace(start, benchmarks=self._benchmarks(start)) if self.options.score else start

    def _benchmarks(self, start: BiddingState) -> ProfitBenchmarks:
        held_bids = {"reference": np.nan, **STRATEGIES}
        by_name = {name: self._daily_profit(start, name) for name in held_bids}
        profit = np.column_stack(list(by_name.values()))
        best = largest(profit, 1, PROFIT_TIE)
        return ProfitBenchmarks(
            by_name["truthful"], pick(profit, best)[:, 0], np.take([*held_bids.values()], best[:, 0])
        )

    def _daily_profit(self, start: BiddingState, baseline: str) -> Floats:
        return results_of(self, Memoryless(self.baselines[baseline]), start)["return"]

    def _state(self, market: MarketState, memory: Any, profit: Floats, benchmarks: ProfitBenchmarks) -> BiddingState:
        bids, memory = self.rivals(market, memory)
        bids = bids if self._is_fixed else self.game.checked(bids, len(profit))
        return BiddingState(market, bids, memory, profit, benchmarks, self.firm)

    def features(self, state: BiddingState) -> Floats:
        return observe(state.market, range(self.firm, self.firm + 1))[:, 0]

    def step(self, state: BiddingState, action: Floats) -> Transition[BiddingState]:
        step = advance(state.market, state.bids_with(action))
        reward = step.reward[:, self.firm].copy()
        after = self._state(step.state, state.memory, state.profit + reward, state.benchmarks)
        info = {key: values[:, self.firm] if values.ndim == 2 else values for key, values in step.info.items()}
        result = {"profit": after.profit.copy()}
        if self.options.score and np.count_nonzero(step.done):
            result |= state.benchmarks.grades(after.profit)
        return Transition(after, reward, step.done, info, result)

    def statement(self, instance: Instance) -> str:
        firms = self.game.exchange.firms
        return (
            f"{self.game.statement(instance)} You are {self.game.agents[self.firm]}, with "
            f"{firms.pmin_mw[self.firm]:g} to {firms.pmax_mw[self.firm]:g} MW, whose segments cost "
            f"{self.game.exchange.segment_cost[self.firm].round(2).tolist()} $/MWh."
        )

    def situation(self, state: BiddingState) -> str:
        market = state.market
        period = market.period[0]
        last = (
            f"The last auction took {market.last.dispatch_mw[0, self.firm]:.1f} MW from you, at "
            f"{market.last.lmp[0, market.exchange.firms.bus[self.firm]]:.2f} $/MWh. The mean price was "
            f"{market.last.lmp[0] @ market.exchange.bus_weight:.2f}. Your profit so far is {state.profit[0]:,.0f} $."
        )
        if period >= PERIODS:
            return f"{last} The day is over."
        return (
            f"{last}\nAuction {period + 1} of {PERIODS}, for "
            f"{time_of_day(market.day.start_minute[0] + PERIOD_MINUTES * period)}: the load is forecast at "
            f"{market.day.forecast[0, period] * market.exchange.peak_mw:.0f} MW, and your ramp allows "
            f"{market.low_mw[0, self.firm]:.1f} to {market.high_mw[0, self.firm]:.1f} MW."
        )

    def action_in_words(self, state: BiddingState, action: np.ndarray) -> str:
        return f"offers of {state.offers(action)[0].round(2).tolist()} $/MWh"


def _marginal_firm(exchange: Exchange, typical_level: float = 0.75) -> int:
    """The one that sells the last MW of a typical load in merit order, and so has a price to set."""
    order = exchange.segment_cost.mean(axis=1).argsort(kind="stable")
    supplied_mw = exchange.firms.pmin_mw.sum() + exchange.firms.range_mw[order].cumsum()
    return int(order[min(np.searchsorted(supplied_mw, typical_level * exchange.peak_mw), len(order) - 1)])

"""GenCoBidding: one firm of the market, against rivals whose policies are fixed."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gridzoo.core.batch import Batch, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.plugins import plugin
from gridzoo.core.rows import largest, pick
from gridzoo.tasks.base import Instance, NamesFile, State, Task, Transition
from gridzoo.tasks.market.dynamics import PERIODS, MarketState
from gridzoo.tasks.market.options import MarketOptions
from gridzoo.tasks.market.search import Stage, best_response
from gridzoo.tasks.market.task import STRATEGIES, GenCoMarket
from gridzoo.tasks.policy import Memoryless, Policy

_TIE = 1e-4  # $ a day


class BiddingOptions(MarketOptions):
    firm: int | None = Field(default=None, ge=0)  # by default, the marginal one at a typical load
    rivals: Annotated[Any, NamesFile(tuple(STRATEGIES))] = "mid-markup"  # or a model, or a function
    score: bool = False  # the score needs a search of every half-hour


@dataclass(frozen=True, eq=False)
class Anchors(Batch):
    """What a day's score is placed between. Without `score`, the reference searches and its profit is not known."""

    truthful_profit: Floats
    best_profit: Floats
    held_bid: Floats  # the fixed strategy that beats the search on this day, as under tight ramps; or NaN


@dataclass(frozen=True, eq=False)
class BiddingState(State):
    market: MarketState
    bids: Floats  # (batch, firms, segments): what the rivals will bid now
    memory: Any
    profit: Floats  # (batch,), so far
    anchors: Anchors
    game: GenCoMarket
    firm: int

    def bids_with(self, own: Floats | float) -> Floats:
        bids = self.bids.copy()
        bids[:, self.firm] = own
        return bids

    def best_bid(self) -> Floats:
        truthful, held_bid = self.bids_with(-1.0), self.anchors.held_bid[:, None]
        searched = best_response(self.game, Stage.of(self.game, self.market), truthful, self.firm)
        return np.where(np.isnan(held_bid), searched, held_bid)


def _fixed(strategy: str) -> Any:
    return lambda state: np.full(state.bids[:, 0].shape, STRATEGIES[strategy])


class GenCoBidding(Task[BiddingState]):
    """Bid one firm's output for a day, against fixed or trained rivals."""

    revision = 2
    options_schema = BiddingOptions
    options: BiddingOptions
    rubric: ClassVar = {"profit_captured": 1.0}
    baselines: ClassVar = {name: _fixed(name) for name in STRATEGIES} | {"reference": BiddingState.best_bid}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.game = game = GenCoMarket(**{key: options[key] for key in options if key in MarketOptions.model_fields})
        self.firm = _default_firm(game) if self.options.firm is None else self.options.firm
        if self.firm >= len(game.firms):
            raise InputError(f"firm must be from 0 to {len(game.firms) - 1}, not {self.firm}")
        rivals = self.options.rivals
        self._is_fixed = isinstance(rivals, str) and rivals in STRATEGIES
        self.rivals: Policy = (
            Memoryless(game.baselines[rivals]) if self._is_fixed else plugin("load_policy")(game, rivals)
        )
        self.observation_space, self.action_space = game.observation_space, game.action_space
        self.test_episodes = 2 * game.test_episodes
        self.block_size = min(game.block_size, 256) if self.options.score else game.block_size

    def notes(self) -> dict[str, Any]:
        return {"firm": self.firm}

    def draw(self, draws: Draws) -> BiddingState:
        return self._start(self.game.draw(draws))

    def load(self, instance: Instance, draws: Draws) -> BiddingState:
        return self._start(self.game.load(instance, draws))

    def _start(self, market: MarketState) -> BiddingState:
        unknown = np.full(len(market), np.nan)
        start = self._state(market, None, np.zeros(len(market)), Anchors(unknown, unknown, unknown))
        if not self.options.score:
            return start
        plays = {"reference": np.nan, **STRATEGIES}
        profit = np.column_stack([self._daily_profit(start, name) for name in plays])
        best, held_bids = largest(profit, 1, _TIE), np.array(list(plays.values()))
        truthful_profit = profit[:, list(plays).index("truthful")]
        return replace(start, anchors=Anchors(truthful_profit, pick(profit, best)[:, 0], held_bids[best[:, 0]]))

    def _daily_profit(self, state: BiddingState, baseline: str) -> Floats:
        for _ in range(PERIODS):
            state = self._advance(state, self.baselines[baseline](state))[0]
        return state.profit

    def _state(self, market: MarketState, memory: Any, profit: Floats, anchors: Anchors) -> BiddingState:
        bids, memory = self.rivals(market, memory)
        observation = market.observation[:, self.firm]
        return BiddingState(
            observation,
            market,
            bids if self._is_fixed else self.game.checked(bids, len(profit)),
            memory,
            profit,
            anchors,
            self.game,
            self.firm,
        )

    def _advance(self, state: BiddingState, action: Floats) -> tuple[BiddingState, Transition[MarketState]]:
        step = self.game.advance(state.market, state.bids_with(action))
        return self._state(step.state, state.memory, state.profit + step.reward[:, self.firm], state.anchors), step

    def step(self, state: BiddingState, action: Floats) -> Transition[BiddingState]:
        after, (_, reward, done, info, _) = self._advance(state, action)
        info = {key: values[:, self.firm] if values.ndim == 2 else values for key, values in info.items()}
        result = {"profit": after.profit.copy()}
        if self.options.score and np.count_nonzero(done):
            truthful, best = state.anchors.truthful_profit, state.anchors.best_profit
            between = (after.profit - truthful) / np.maximum(best - truthful, 1e-9)
            score = np.where(after.profit >= best - _TIE, 1.0, between.clip(0, 1))
            result |= {"score": score, "profit_captured": score.copy()}
        return Transition(after, reward[:, self.firm].copy(), done, info, result)

    def situation(self, state: BiddingState) -> str:
        market, game, firm = state.market, self.game, self.firm
        period, price, sold_mw = market.period[0], market.last.lmp[0], market.last.dispatch_mw[0, firm]
        last = (
            f"The last auction took {sold_mw:.1f} MW from you, at {price[game.firms.bus[firm]]:.2f} "
            f"$/MWh. The mean price was {price @ game.bus_weight:.2f}. Your profit so far is {state.profit[0]:,.0f} $."
        )
        if period >= PERIODS:
            return f"{last} The day is over."
        hour, minute = divmod((market.day.start_minute[0] + 30 * period) % 1440, 60)
        return (
            f"{last}\nAuction {period + 1} of {PERIODS}, for {hour:02}:{minute:02}: the load is forecast at "
            f"{market.day.forecast[0, period] * game.peak_mw:.0f} MW, and your ramp allows "
            f"{market.low_mw[0, firm]:.1f} to {market.high_mw[0, firm]:.1f} MW."
        )

    def action_in_words(self, state: BiddingState, action: np.ndarray) -> str:
        return f"offers of {self.game.offers(state.bids_with(action))[0, self.firm].round(2).tolist()} $/MWh"

    def describe(self, state: BiddingState) -> Instance:
        return self.game.describe(state.market)

    def statement(self, instance: Instance) -> str:
        firms, costs = self.game.firms, self.game.segment_cost[self.firm].round(2).tolist()
        return (
            f"{self.game.statement(instance)} You are {self.game.agents[self.firm]}, with "
            f"{firms.pmin_mw[self.firm]:g} to {firms.pmax_mw[self.firm]:g} MW, whose segments cost {costs} $/MWh."
        )


def _default_firm(game: GenCoMarket) -> int:
    """The one that sells the last MW of a typical load in merit order, and so has a price to set."""
    order = game.segment_cost.mean(axis=1).argsort(kind="stable")
    supplied_mw = game.firms.pmin_mw.sum() + (game.firms.pmax_mw - game.firms.pmin_mw)[order].cumsum()
    return int(order[min(np.searchsorted(supplied_mw, 0.75 * game.peak_mw), len(order) - 1)])

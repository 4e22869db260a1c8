"""GenCoBidding: one firm of the market, against rivals whose policies are fixed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError
from gridzoo.core.plugins import plugin
from gridzoo.core.rows import largest, pick
from gridzoo.tasks.base import SEARCH_MEASURES, Info, Instance, NamesFile, Task, Transition
from gridzoo.tasks.episode import Move, play
from gridzoo.tasks.market import text
from gridzoo.tasks.market.baselines import STRATEGIES, rule_bids
from gridzoo.tasks.market.dynamics import MarketState, advance
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.firms import NO_ONE
from gridzoo.tasks.market.look_ahead import best_plan, needs_look_ahead, stores_of
from gridzoo.tasks.market.observation import observe
from gridzoo.tasks.market.offers import TRUTHFUL
from gridzoo.tasks.market.options import MarketOptions
from gridzoo.tasks.market.search import PROFIT_TIE, Outlook, best_response
from gridzoo.tasks.market.task import GenCoMarket
from gridzoo.tasks.market.visible import OF_A_FIRM, FirmsView
from gridzoo.tasks.policy import Memoryless, Policy
from gridzoo.tasks.tuning import Tuned
from gridzoo.tasks.visible import Visible


class BiddingOptions(MarketOptions):
    firm: int | str | None = None  # its number or its name. By default, the marginal one at a typical load
    rivals: Annotated[Any, NamesFile(tuple(STRATEGIES))] = "mid-markup"  # or a model, or a function
    score: bool = False  # the score needs a search of every period


@dataclass(frozen=True, eq=False)
class ProfitBenchmarks(Batch):
    """What a day's profit is placed between."""

    truthful: Floats
    best: Floats
    plan: Floats  # (batch, periods, action): the play that beats a search of each period alone on this day; or NaN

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
    actions: Floats  # (batch, firms, action): what the rivals will play now
    memory: Any  # the rivals'
    profit: Floats  # (batch,), so far
    benchmarks: ProfitBenchmarks | None  # with `score`
    firm: int

    @property
    def own(self) -> Ints:
        return self.market.exchange.firms.units_of(self.firm)

    def bids_with(self, action: Floats | float) -> Floats:
        """(batch, units, segments), of all."""
        actions = self.actions.copy()
        actions[:, self.firm] = action
        return self.market.bids_of(actions)

    def offers(self, action: Floats | float) -> Floats:
        """The firm's prices in $/MWh, unit by unit, for a batch of one."""
        exchange = self.market.exchange
        return text.listed_offers(exchange, self.firm, exchange.rules.offers(self.bids_with(action))[0])

    def as_action(self, own_bids: Floats) -> Floats:
        """(..., action) from (..., own units, segments)."""
        flat = own_bids.reshape(*own_bids.shape[:-2], -1)
        action = np.zeros((*flat.shape[:-1], self.actions.shape[2]))
        action[..., : flat.shape[-1]] = flat
        return action

    def fixed_bid(self, bid: float) -> Floats:
        return self.as_action(self.market.fixed_bids(bid)[:, self.own])

    def rule_bid(self, numbers: Floats) -> Floats:
        return self.as_action(rule_bids(self.market, self.firm, numbers))

    def best_bid_now(self) -> Floats:
        bids = self.bids_with(self.fixed_bid(TRUTHFUL))
        return self.as_action(best_response(Outlook(self.market.trading_period(), bids, self.firm)))

    def best_bid(self) -> Floats:
        """With no plan for the day, the owner of a store makes one anew, as if its rivals' bids will stay."""
        searched = self.best_bid_now()
        if self.benchmarks is not None:
            planned = self.market.now(self.benchmarks.plan)
            return np.where(np.isnan(planned), searched, planned)
        if len(stores_of(self.market.exchange, self.firm)):
            bids = self.bids_with(searched)[:, None]
            periods_left = np.maximum(self.market.exchange.options.periods - self.market.period, 1)
            for count in np.unique(periods_left):
                rows = np.flatnonzero(periods_left == count)
                searched[rows] = self.as_action(best_plan(self.market[rows], [bids[rows]] * count, self.firm)[:, 0])
        return searched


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
            BiddingState.rule_bid,
            default=(0.55, 0.73, -0.4, 0, 1),
            low=(0.45, 0.65, -1, -1, -1),
            high=(0.75, 0.95, 0.5, 1, 1),
        ),
        "reference": BiddingState.best_bid,
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.game = game = GenCoMarket(**{key: options[key] for key in options if key in MarketOptions.model_fields})
        self.firm = _chosen_firm(game.exchange, self.options.firm)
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
        return {"firm": self.firm} | self.game.notes_on_days()

    def draw(self, draws: Draws) -> BiddingState:
        return self._start(self.game.draw(draws))

    def load(self, instance: Instance, draws: Draws) -> BiddingState:
        return self._start(self.game.load(instance, draws))

    def describe(self, state: BiddingState) -> Instance:
        return self.game.describe(state.market)

    def _start(self, market: MarketState) -> BiddingState:
        start = self._state(market, None, np.zeros(len(market)), None)
        return replace(start, benchmarks=self._benchmarks(start)) if self.options.score else start

    def _benchmarks(self, start: BiddingState) -> ProfitBenchmarks:
        """The best of the search, each fixed strategy and, where periods are coupled, a plan for the day."""
        plays = {"search": self._moves(start, BiddingState.best_bid_now)}
        plays |= {name: self._moves(start, self.baselines[name]) for name in STRATEGIES}
        if needs_look_ahead(self.game.exchange, self.firm):
            expected = [move.before.bids_with(move.action)[:, None] for move in plays["search"]]
            plan = start.as_action(best_plan(start.market, expected, self.firm))
            plays["plan"] = self._moves(start, lambda state: state.market.now(plan))
        profit = {name: moves[-1].step.state.profit for name, moves in plays.items()}
        profits = np.column_stack(list(profit.values()))
        actions = np.array([[move.action for move in moves] for moves in plays.values()])
        actions[0] = np.nan  # so that the reference searches, from whatever state it is asked in
        best = largest(profits, 1, PROFIT_TIE)
        best_actions = actions[best[:, 0], :, np.arange(len(best))]
        return ProfitBenchmarks(profit["truthful"], pick(profits, best)[:, 0], best_actions)

    def _moves(self, start: BiddingState, act: Any) -> list[Move]:
        return list(play(self, Memoryless(act), start))

    def _state(
        self, market: MarketState, memory: Any, profit: Floats, benchmarks: ProfitBenchmarks | None
    ) -> BiddingState:
        actions, memory = self.rivals(market, memory)
        actions = actions if self._is_fixed else self.game.checked(actions, len(profit))
        return BiddingState(market, actions, memory, profit, benchmarks, self.firm)

    def features(self, state: BiddingState) -> Floats:
        return observe(state.market, slice(self.firm, self.firm + 1))[:, 0]

    def step(self, state: BiddingState, action: Floats) -> Transition[BiddingState]:
        step = advance(state.market, state.bids_with(action))
        reward = step.reward[:, self.firm].copy()
        after = self._state(step.state, state.memory, state.profit + reward, state.benchmarks)
        info = {key: values[:, self.firm] if values.ndim == 2 else values for key, values in step.info.items()}
        result = {"profit": after.profit.copy()}
        if state.benchmarks is not None and np.count_nonzero(step.done):
            result |= state.benchmarks.grades(after.profit)
        return Transition(after, reward, step.done, info, result)

    def statement(self, instance: Instance) -> str:
        return f"{self.game.statement(instance)} {text.holdings(self.game.exchange, self.firm)}"

    def situation(self, state: BiddingState) -> str:
        return text.situation(state.market, self.firm, state.profit[0])

    def action_in_words(self, state: BiddingState, action: np.ndarray) -> str:
        return f"offers of {state.offers(action).round(2).tolist()} $/MWh"


def _chosen_firm(exchange: Exchange, given: int | str | None) -> int:
    firms = exchange.firms
    if given is None:
        return _marginal_firm(exchange)
    if isinstance(given, str) and (given in firms.names or not given.isdecimal()):
        return firms.number_of(given)
    if not 0 <= int(given) < len(firms):
        raise InputError(f"firm must be from 0 to {len(firms) - 1}, not {given}")
    return int(given)


def _marginal_firm(exchange: Exchange, typical_level: float = 0.75) -> int:
    """The owner of the last MW of a typical load in merit order, or the nearest to it, who so has a price to set."""
    units = exchange.units
    order = exchange.rules.cost[~units.is_store].mean(axis=1).argsort(kind="stable")
    supplied_mw = units.pmin_mw[order].sum() + units.range_mw[order].cumsum()
    marginal = np.searchsorted(supplied_mw, typical_level * exchange.peak_mw)
    nearest_first = order[np.abs(np.arange(len(order)) - marginal).argsort(kind="stable")]
    return next((int(firm) for firm in exchange.firms.owner[nearest_first] if firm != NO_ONE), 0)

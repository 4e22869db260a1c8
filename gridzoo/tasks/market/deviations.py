"""What each firm could gain alone, while its rivals keep their policies and react.

A policy may be random. So it plays several copies of each day, which share their past and differ only in their luck.
The deviating firm chooses its bids by some of those draws, and is paid by others that it has not seen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.tasks.game import Game
from gridzoo.tasks.market.baselines import STRATEGIES
from gridzoo.tasks.market.dynamics import MarketState, TradingPeriod, next_state
from gridzoo.tasks.market.look_ahead import best_plan, needs_look_ahead
from gridzoo.tasks.market.search import Outlook, best_response
from gridzoo.tasks.policy import Policy

SEEN_DRAWS = 128
_PAID_DRAWS = 8
_PLANNING_DRAWS = 4  # of the seen ones, for a look ahead
_SAME_BID = 1e-5  # a network's output can move by this with its row in the batch

# It is given the state, the copies' auctions and their (batch, draws, units, segments) bids, which it changes.
Deviation = Callable[[MarketState, TradingPeriod, Floats], None]


def is_random(game: Game[MarketState], players: Policy, start: MarketState) -> bool:
    """Whether two copies of any day ever get different bids."""
    plays = _copies_in_play(game, players, start, 2, _no_deviation)
    return any(np.ptp(bids, axis=1).max() > _SAME_BID for _, bids in plays)


def deviation_gains(
    game: Game[MarketState], players: Policy, start: MarketState, random: bool, seen_draws: int = SEEN_DRAWS
) -> Floats:
    """(firms,) in $ a day. Against a policy that is not random, each day counts its own best deviation."""
    judge = _Judge(game, players, _PAID_DRAWS, seen_draws) if random else _Judge(game, players, 1, 0)
    rows_per_day = len(game.agents) * max(judge.n_paid + judge.n_seen, len(STRATEGIES) * judge.n_paid)
    at_once = max(1, 4 * game.block_size // rows_per_day)
    parts = [judge.gains(start[first : first + at_once]) for first in range(0, len(start), at_once)]
    gains = np.concatenate(parts, axis=2)
    if random:  # a day's best would be the one that the draws favoured
        gains = gains.mean(axis=2, keepdims=True)
    return gains.max(axis=0, initial=0).mean(axis=1)


@dataclass(frozen=True)
class _Judge:
    """Every firm's deviation plays its own copy of each day, all in one batch."""

    game: Game[MarketState]
    players: Policy
    n_paid: int  # the draws by which profit is counted. The day follows the first
    n_seen: int  # those that follow them. With none, the search sees the one that is played

    def gains(self, start: MarketState) -> Floats:
        """(deviations, firms, days)."""
        exchange = start.exchange
        firms = np.arange(len(exchange.firms))
        searched, expected = self._searching(start, firms)
        planned = searched.copy()
        planners = firms[[needs_look_ahead(exchange, firm) for firm in firms.tolist()]]
        if len(planners):
            plans = [best_plan(start, [bids[firm] for bids in expected], firm) for firm in planners]
            planned[planners] = self._following(start, planners, plans)
        held = self._holding(start, firms)
        return np.array([searched, planned, *held]) - self._profit(start, self.n_paid, _no_deviation).T

    def _searching(self, start: MarketState, firms: Ints) -> tuple[Floats, list[Floats]]:
        """Profits by the best bid in each period, and for each period some (firms, days, draws, ...) bids seen."""
        n_draws = self.n_paid + self.n_seen
        seen = np.arange(n_draws)[-max(self.n_seen, 1) :]
        rows = np.arange(len(firms) * len(start)).reshape(len(firms), -1)
        expected = []

        def search(state: MarketState, period: TradingPeriod, bids: Floats) -> None:
            for firm, days in enumerate(rows):
                copies = (n_draws * days[:, None] + seen).ravel()
                outlook = Outlook(period[copies], bids.reshape(-1, *bids.shape[2:])[copies], firm, len(seen))
                _put(bids, days, outlook.own, best_response(outlook))
            expected.append(bids[:, seen[:_PLANNING_DRAWS]][rows])

        return self._own_profit(start, firms, n_draws, search), expected

    def _following(self, start: MarketState, firms: Ints, plans: list[Floats]) -> Floats:
        rows = np.arange(len(firms) * len(start)).reshape(len(firms), -1)

        def follow(state: MarketState, period: TradingPeriod, bids: Floats) -> None:
            for firm, days, plan in zip(firms, rows, plans, strict=True):
                _put(bids, days, state.exchange.firms.units_of(firm), plan[:, state.period[0]])

        return self._own_profit(start, firms, self.n_paid, follow)

    def _holding(self, start: MarketState, firms: Ints) -> Floats:
        """(strategies, firms, days)."""
        rows = np.arange(len(STRATEGIES) * len(firms) * len(start)).reshape(len(STRATEGIES), len(firms), -1)

        def hold(state: MarketState, period: TradingPeriod, bids: Floats) -> None:
            for bid, by_firm in zip(STRATEGIES.values(), rows, strict=True):
                fixed = state.fixed_bids(bid)
                for firm, days in enumerate(by_firm):
                    own = state.exchange.firms.units_of(firm)
                    _put(bids, days, own, fixed[days][:, own])

        return self._own_profit(start, np.tile(firms, len(STRATEGIES)), self.n_paid, hold).reshape(rows.shape)

    def _own_profit(self, start: MarketState, firms: Ints, n_draws: int, deviate: Deviation) -> Floats:
        """(firms, days): what each earns in its own copy of the days."""
        profit = self._profit(start[np.tile(np.arange(len(start)), len(firms))], n_draws, deviate)
        return profit.reshape(len(firms), len(start), -1)[np.arange(len(firms)), :, firms]

    def _profit(self, start: MarketState, n_draws: int, deviate: Deviation) -> Floats:
        """(batch, firms)."""
        paid = (n_draws * np.arange(len(start))[:, None] + np.arange(self.n_paid)).ravel()
        profit = np.zeros((len(paid), len(self.game.agents)))
        for period, bids in _copies_in_play(self.game, self.players, start, n_draws, deviate):
            profit += period[paid].profit(bids.reshape(-1, *bids.shape[2:])[paid])
        return profit.reshape(len(start), self.n_paid, -1).mean(axis=1)


def _copies_in_play(
    game: Game[MarketState], players: Policy, state: MarketState, n_draws: int, deviate: Deviation
) -> Iterator[tuple[TradingPeriod, Floats]]:
    """Each period's auctions and (batch, draws, units, segments) bids. The first copy has the day's own luck."""
    rows = np.arange(len(state)).repeat(n_draws)
    draw = np.tile(np.arange(n_draws), len(state))
    first = state[rows]
    memory = None
    for _ in range(state.exchange.options.periods):
        moving = replace(state, day=None, contracts=None)[rows]  # type: ignore[arg-type]  # the rest is copied once
        tie_key = np.where(draw > 0, Draws(moving.tie_key).branch(draw).keys, moving.tie_key)
        copies = replace(moving, day=first.day, contracts=first.contracts, tie_key=tie_key)
        actions, memory = players(copies, memory)
        bids = copies.bids_of(game.checked(actions, len(rows)))
        bids = bids.reshape(len(state), n_draws, *bids.shape[1:])
        period = copies.trading_period()
        deviate(state, period, bids)
        yield period, bids
        state = next_state(state, bids[:, 0].copy())


def _no_deviation(state: MarketState, period: TradingPeriod, bids: Floats) -> None:
    """Every firm plays its policy."""


def _put(bids: Floats, days: Ints, units: Ints, own: Floats) -> None:
    """The same (days, units, segments) bids in every draw."""
    bids[days[:, None], :, units] = own[:, :, None]

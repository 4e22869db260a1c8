"""The two benchmarks of the collusion index: joint profit at a computed equilibrium, and at its maximum.

Both come from single auctions with no ramp limits and idle stores, in which the firms take turns to improve their bids
on a grid.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.tasks.market.baselines import STRATEGIES
from gridzoo.tasks.market.dynamics import MarketState, TradingPeriod
from gridzoo.tasks.market.search import Outlook, asking, generators_of, price_grid, stepped_bids, varying_one

_LEVELS = 64
_MARKUPS = np.linspace(0, 1, 41)
_ROUNDS = 40


class CollusionBenchmarks(NamedTuple):
    equilibrium: float  # joint profit in $ per period, as a mean over the loads
    maximum: float
    pure_share: float  # of the loads, at which the turns came to rest


def collusion_benchmarks(start: MarketState) -> CollusionBenchmarks:
    period = _typical_periods(start)
    equilibrium, at_rest = _take_turns(period, STRATEGIES["truthful"], jointly=False)
    maximum, _ = _take_turns(period, STRATEGIES["max-markup"], jointly=True)
    return CollusionBenchmarks(
        float(equilibrium.mean()), float(np.maximum(maximum, equilibrium).mean()), float(at_rest.mean())
    )


def _typical_periods(start: MarketState) -> TradingPeriod:
    """Those of these days at 64 quantiles of the load less wind and solar."""
    exchange, days = start.exchange, start.day
    net_load_mw = days.level @ exchange.demand.shapes_mw.sum(axis=1) - days.available_mw.sum(axis=2)
    ranks = np.ceil((np.arange(_LEVELS) + 0.5) / _LEVELS * net_load_mw.size).astype(int) - 1
    day, period = np.unravel_index(net_load_mw.argsort(axis=None, kind="stable")[ranks], net_load_mw.shape)
    limits = exchange.generator_limits(days.available_mw[day, period])
    noise = exchange.tie_noise(Draws.named("anchors", _LEVELS).branch(np.arange(_LEVELS)).keys)
    contracts = None if start.contracts is None else start.contracts.at(day, period)
    return TradingPeriod(exchange, days.level[day, period], *limits, noise, contracts)


def _take_turns(period: TradingPeriod, first_bid: float, jointly: bool) -> tuple[Floats, Bools]:
    """Joint profit where no firm moves any more. Where they cycle, its mean over the second half of the rounds."""
    exchange = period.exchange
    bids = np.full((len(period), *exchange.rules.cost.shape), first_bid)
    at_rest = np.zeros(len(period), dtype=bool)
    joint_profit = []
    for _ in range(_ROUNDS):
        moving = np.flatnonzero(~at_rest)
        at_rest[:] = True  # until a firm finds a better bid
        for firm in range(len(exchange.firms)):
            outlook = Outlook(period[moving], bids[moving], firm, jointly=jointly)
            candidates = _candidates(outlook)
            best = outlook.best_of(candidates)
            bids[moving[:, None], outlook.own] = candidates[np.arange(len(moving)), best]
            at_rest[moving] &= best == 0
            joint_profit.append(total(period.profit(bids)))
        if at_rest.all():
            break
    return np.where(at_rest, joint_profit[-1], np.mean(joint_profit[len(joint_profit) // 2 :], axis=0)), at_rest


def _candidates(outlook: Outlook) -> Floats:
    """The present bids; each markup for one generator; and, if there are several, each price for all of them."""
    exchange = outlook.period.exchange
    present = outlook.present
    n_segments = exchange.options.n_segments
    first_raised = np.arange(n_segments).repeat(len(_MARKUPS))
    grid = stepped_bids(np.tile(_MARKUPS, n_segments), first_raised, present.shape[2])
    generators = generators_of(exchange, outlook.firm)
    candidates = [present[:, None], *(varying_one(present, place, grid[None]) for place in generators)]
    if len(generators) > 1:
        candidates.append(
            asking(exchange, outlook.firm, present, price_grid(exchange, outlook.firm, len(_MARKUPS))[None])
        )
    return np.concatenate(candidates, axis=1)

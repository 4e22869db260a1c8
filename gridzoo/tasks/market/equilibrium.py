"""The two benchmarks of the collusion index: joint profit at a computed equilibrium, and at its maximum.

Both come from single auctions with no ramp limits, in which the firms take turns to improve their bids on a grid.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.tasks.market.baselines import STRATEGIES, best_of, stepped_bids
from gridzoo.tasks.market.dynamics import Exchange, TradingPeriod

_LEVELS = 64
_MARKUPS = np.linspace(0, 1, 41)
_ROUNDS = 40


class CollusionBenchmarks(NamedTuple):
    equilibrium: float  # joint profit in $ per half-hour, as a mean over the loads
    maximum: float
    pure_share: float  # of the loads, at which the turns came to rest


def collusion_benchmarks(exchange: Exchange, levels: Floats) -> CollusionBenchmarks:
    """For these loads, which 64 of their quantiles stand for."""
    level = np.quantile(levels, (np.arange(_LEVELS) + 0.5) / _LEVELS, method="inverted_cdf")
    noise = Draws.named("anchors", _LEVELS).branch(np.arange(_LEVELS)).uniform(0, 1, exchange.auction.n_variables)
    period = TradingPeriod(exchange, level, *exchange.firms.full_range(_LEVELS), noise)
    equilibrium, at_rest = _take_turns(period, STRATEGIES["truthful"], jointly=False)
    maximum, _ = _take_turns(period, STRATEGIES["max-markup"], jointly=True)
    return CollusionBenchmarks(
        float(equilibrium.mean()), float(np.maximum(maximum, equilibrium).mean()), float(at_rest.mean())
    )


def _take_turns(period: TradingPeriod, first_bid: float, jointly: bool) -> tuple[Floats, Bools]:
    """Joint profit where no firm moves any more. Where they cycle, its mean over the second half of the rounds."""
    bids = period.exchange.uniform_bids(first_bid, len(period))
    count, n_firms, n_segments = bids.shape
    grid = stepped_bids(np.tile(_MARKUPS, n_segments), np.arange(n_segments).repeat(len(_MARKUPS)), n_segments)
    at_rest = np.zeros(count, dtype=bool)
    joint_profit = []
    for _ in range(_ROUNDS):
        moving = np.flatnonzero(~at_rest)
        at_rest[:] = True  # until a firm finds a better bid
        for firm in range(n_firms):
            candidates = np.concatenate([bids[moving, firm, None], np.tile(grid, (len(moving), 1, 1))], axis=1)
            best = best_of(period[moving], bids[moving], firm, candidates, jointly)
            bids[moving, firm] = candidates[np.arange(len(moving)), best]
            at_rest[moving] &= best == 0
            joint_profit.append(total(period.profit(bids)))
        if at_rest.all():
            break
    return np.where(at_rest, joint_profit[-1], np.mean(joint_profit[len(joint_profit) // 2 :], axis=0)), at_rest

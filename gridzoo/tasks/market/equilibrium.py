"""The two anchors of the collusion index: joint profit at a computed equilibrium, and at its maximum.

Both come from single auctions with no ramp limits, in which the firms take turns to improve their bids on a grid.
"""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.tasks.market.dynamics import Market
from gridzoo.tasks.market.search import Stage, best_of, stepped_bids

_LEVELS = 64
_MARKUPS = np.linspace(0, 1, 41)
_ROUNDS = 40


class Anchors(NamedTuple):
    equilibrium: float  # joint profit in $ per half-hour, as a mean over the loads
    maximum: float
    pure_share: float  # of the loads, at which the turns came to rest


def collusion_anchors(market: Market, levels: Floats) -> Anchors:
    """For these loads, which 64 of their quantiles stand for."""
    level = np.quantile(levels, (np.arange(_LEVELS) + 0.5) / _LEVELS, method="inverted_cdf")
    low_mw, high_mw = market.firms.full_range(_LEVELS)
    noise = Draws.named("anchors", _LEVELS).branch(np.arange(_LEVELS)).uniform(0, 1, market.auction.n_variables)
    stage = Stage(level, low_mw, high_mw, noise)
    equilibrium, at_rest = _take_turns(market, stage, first_bid=-1.0, jointly=False)
    maximum, _ = _take_turns(market, stage, first_bid=1.0, jointly=True)
    return Anchors(float(equilibrium.mean()), float(np.maximum(maximum, equilibrium).mean()), float(at_rest.mean()))


def _take_turns(market: Market, stage: Stage, first_bid: float, jointly: bool) -> tuple[Floats, Bools]:
    """Joint profit where no firm moves any more. Where they cycle, its mean over the second half of the rounds."""
    n_segments = market.options.n_segments
    grid = stepped_bids(np.tile(_MARKUPS, n_segments), np.arange(n_segments).repeat(len(_MARKUPS)), n_segments)
    bids = np.full((len(stage.level), *market.segment_cost.shape), first_bid)
    moving, joint_profit = np.arange(len(bids)), []
    for _ in range(_ROUNDS):
        moved, part = np.zeros(len(moving), dtype=bool), stage.take(moving)
        for firm in range(len(market.firms)):
            candidates = np.concatenate([bids[moving, firm, None], np.tile(grid, (len(moving), 1, 1))], axis=1)
            best = best_of(market, part, bids[moving], firm, candidates, jointly)
            bids[moving, firm], moved = candidates[np.arange(len(moving)), best], moved | (best > 0)
            joint_profit.append(total(stage.profit(market, bids)))
        moving = moving[moved]
        if len(moving) == 0:
            break
    at_rest = ~np.isin(np.arange(len(bids)), moving)
    return np.where(at_rest, joint_profit[-1], np.mean(joint_profit[len(joint_profit) // 2 :], axis=0)), at_rest

"""Searching one firm's bids for a single auction, while the others' stay as they are."""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import largest, pick, total
from gridzoo.tasks.market.dynamics import Market, MarketState

_COARSE_MARKUPS = np.linspace(0, 1, 17)
_RIVAL_OFFERS = 12  # how many, nearest the firm's own price, it tries to undercut
_UNDERCUT = 1e-3  # $/MWh
_REFINEMENTS = 3


class Stage(NamedTuple):
    """A batch of single auctions."""

    level: Floats
    low_mw: Floats
    high_mw: Floats
    noise: Floats

    @classmethod
    def of(cls, market: Market, state: MarketState) -> "Stage":
        return cls(state.level, state.low_mw, state.high_mw, market.tie_noise(state.day.tie_key, state.period))

    def take(self, rows: Ints) -> "Stage":
        return Stage(*(array.take(rows, axis=0) for array in self))

    def profit(self, market: Market, bids: Floats) -> Floats:
        return market.profit(market.clear(self.level, self.low_mw, self.high_mw, bids, "auto", self.noise))


def stepped_bids(markup: Floats, first_raised: Ints, n_segments: int) -> Floats:
    """Bids at cost below the segment `first_raised`, and at `markup` in [0, 1] from it up.

    In a uniform-price auction a firm loses nothing by offering at cost what it would sell anyway.
    They are float32 values, so that an action can repeat them exactly.
    """
    bids = np.where(np.arange(n_segments) >= first_raised[..., None], 2 * markup[..., None].clip(0, 1) - 1, -1.0)
    return bids.astype(np.float32).astype(np.float64)


def best_of(market: Market, stage: Stage, bids: Floats, firm: int, candidates: Floats, jointly: bool = False) -> Ints:
    """Which of (batch, k, segments) `candidates` earns most for `firm`, or `jointly`. Ties go to the first."""
    count, width = candidates.shape[:2]
    earned, rows_at_once = np.empty((count, width)), max(1, market.block_size // width)
    for start in range(0, count, rows_at_once):
        part = slice(start, min(start + rows_at_once, count))
        rows = np.arange(count)[part].repeat(width)
        trials = bids.take(rows, axis=0)
        trials[:, firm] = candidates[part].reshape(len(rows), -1)
        profit = stage.take(rows).profit(market, trials)
        earned[part] = (total(profit) if jointly else profit[:, firm]).reshape(-1, width)
    return largest(earned, 1, 1e-4)[:, 0]


def best_response(market: Market, stage: Stage, bids: Floats, firm: int) -> Floats:
    """(batch, segments): the best bid found, which is the firm's present one unless another earns more.

    It tries a grid of markups and the ones that just undercut its rivals, and then closes in on the best.
    """
    count, n_segments, cost = len(bids), market.options.n_segments, market.segment_cost
    reach = np.maximum(np.abs(cost) * market.options.max_markup, 1e-9)
    offers = np.delete(cost + reach * (np.sort(bids, axis=2) + 1) / 2, firm, axis=1).reshape(count, -1)
    if offers.shape[1] > _RIVAL_OFFERS:
        price = market.clear(*stage[:3], bids, "auto", stage.noise).lmp[:, market.firms.bus[firm], None]
        offers = pick(offers, largest(-np.abs(offers - price), _RIVAL_OFFERS))
    undercutting = (offers[:, None] - _UNDERCUT - cost[firm, :, None]) / reach[firm, :, None]
    markup = np.concatenate([np.tile(_COARSE_MARKUPS, (count, n_segments, 1)), undercutting.clip(0, 1)], axis=2)
    first_raised = np.tile(np.arange(n_segments).repeat(markup.shape[2]), (count, 1))
    markup = markup.reshape(count, -1)
    for refinement in range(_REFINEMENTS + 1):
        best = best_of(market, stage, bids, firm, stepped_bids(markup, first_raised, n_segments))[:, None]
        step = _COARSE_MARKUPS[1] / 3 ** (refinement + 1)
        markup = pick(markup, best).clip(0, 1) + step * np.array([0, -2, -1, 1, 2])
        first_raised = pick(first_raised, best).repeat(5, axis=1)
    finalists = np.stack([bids[:, firm], stepped_bids(markup[:, 0], first_raised[:, 0], n_segments)], axis=1)
    return finalists[np.arange(count), best_of(market, stage, bids, firm, finalists)]

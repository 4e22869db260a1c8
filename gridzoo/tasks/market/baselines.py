"""The fixed strategies, a rule, and the search for one firm's best bid in one auction while the others' stay put."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import largest, pick, total
from gridzoo.tasks.market.dynamics import TRUTHFUL, MarketState, TradingPeriod
from gridzoo.tasks.market.instances import PERIODS

STRATEGIES = {"truthful": TRUTHFUL, "mid-markup": 0.0, "max-markup": 1.0}  # each bids this for every segment
PROFIT_TIE = 1e-4  # $
_COARSE_MARKUPS = np.linspace(0, 1, 17)
_RIVAL_OFFERS = 12  # how many, nearest the firm's own price, it tries to undercut
_UNDERCUT = 1e-3  # $/MWh
_REFINEMENTS = 3
_NEIGHBOURS = np.array([0, -2, -1, 1, 2])  # of the best markup, in thirds of the last step


def fixed_bids(bid: float, state: MarketState) -> Floats:
    return state.exchange.uniform_bids(bid, len(state.period))


def markup_by_load(state: MarketState, numbers: Floats) -> Floats:
    """(batch, segments) for one firm. `numbers` are two levels of the load's forecast, and a bid for each band."""
    middle_from, high_from, low_bid, middle_bid, high_bid = numbers.T[..., None]
    forecast = pick(state.day.forecast, np.minimum(state.period, PERIODS - 1)[:, None])
    bid = np.where(forecast > high_from, high_bid, np.where(forecast > middle_from, middle_bid, low_bid))
    return bid.repeat(state.exchange.options.n_segments, axis=1)


def stepped_bids(markup: Floats, first_raised: Ints, n_segments: int) -> Floats:
    """Bids at cost below the segment `first_raised`, and at `markup` in [0, 1] from it up.

    In a uniform-price auction a firm loses nothing by offering at cost what it would sell anyway.
    They are float32 values, so that an action can repeat them exactly.
    """
    bids = np.where(np.arange(n_segments) >= first_raised[..., None], 2 * markup[..., None].clip(0, 1) - 1, TRUTHFUL)
    return bids.astype(np.float32).astype(np.float64)


def best_of(period: TradingPeriod, bids: Floats, firm: int, candidates: Floats, jointly: bool = False) -> Ints:
    """Which of (batch, k, segments) `candidates` earns most for `firm`, or `jointly`. Ties go to the first."""
    count, width = candidates.shape[:2]
    earned = np.empty((count, width))
    rows_at_once = max(1, period.exchange.block_size // width)
    for first in range(0, count, rows_at_once):
        part = slice(first, first + rows_at_once)
        rows = np.arange(count)[part].repeat(width)
        trials = bids.take(rows, axis=0)
        trials[:, firm] = candidates[part].reshape(len(rows), -1)
        profit = period[rows].profit(trials)
        earned[part] = (total(profit) if jointly else profit[:, firm]).reshape(-1, width)
    return largest(earned, 1, PROFIT_TIE)[:, 0]


def best_response(period: TradingPeriod, bids: Floats, firm: int) -> Floats:
    """(batch, segments): the best bid found, which is the firm's present one unless another earns more.

    It tries a grid of markups and the ones that just undercut its rivals, and then closes in on the best.
    """
    count, _, n_segments = bids.shape
    coarse = np.tile(_COARSE_MARKUPS, (count, n_segments, 1))
    markup = np.concatenate([coarse, _undercutting_markups(period, bids, firm)], axis=2).reshape(count, -1)
    first_raised = np.tile(np.arange(n_segments).repeat(markup.shape[1] // n_segments), (count, 1))
    for refinement in range(_REFINEMENTS + 1):
        best = best_of(period, bids, firm, stepped_bids(markup, first_raised, n_segments))[:, None]
        markup = pick(markup, best).clip(0, 1) + _COARSE_MARKUPS[1] / 3 ** (refinement + 1) * _NEIGHBOURS
        first_raised = pick(first_raised, best).repeat(len(_NEIGHBOURS), axis=1)
    finalists = np.stack([bids[:, firm], stepped_bids(markup[:, 0], first_raised[:, 0], n_segments)], axis=1)
    return finalists[np.arange(count), best_of(period, bids, firm, finalists)]


def _undercutting_markups(period: TradingPeriod, bids: Floats, firm: int) -> Floats:
    """(batch, segments, rival offers)."""
    cost = period.exchange.segment_cost
    reach = period.exchange.markup_range()
    offers = np.delete(cost + reach * (np.sort(bids, axis=2) + 1) / 2, firm, axis=1).reshape(len(bids), -1)
    if offers.shape[1] > _RIVAL_OFFERS:
        price = period.clear(bids).lmp[:, period.exchange.firms.bus[firm], None]
        offers = pick(offers, largest(-np.abs(offers - price), _RIVAL_OFFERS))
    return ((offers[:, None] - _UNDERCUT - cost[firm, :, None]) / reach[firm, :, None]).clip(0, 1)

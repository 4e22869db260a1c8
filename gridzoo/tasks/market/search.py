"""The search for one firm's best bids in one auction, against bids that it knows or can only sample."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.rows import largest, pick, total
from gridzoo.tasks.market.dynamics import TradingPeriod
from gridzoo.tasks.market.exchange import Exchange
from gridzoo.tasks.market.offers import TRUTHFUL

PROFIT_TIE = 1e-4  # $
UNDERCUT = 1e-3  # $/MWh
_STAGGER = 1e-4  # $/MWh
_COARSE_MARKUPS = np.linspace(0, 1, 17)
_RIVAL_OFFERS = 12  # how many, nearest the firm's own price, it tries to undercut
_REFINEMENTS = 3
_NEIGHBOURS = np.array([0, -2, -1, 1, 2])  # of the best markup, in thirds of the last step
_MOST_THRESHOLDS = 5
_FIRST_HEAT = 1 / 16  # the share of the draws that every candidate meets
_STANDARD_ERRORS = 2.0  # behind the leader, at which a candidate drops out
_FINALISTS = 4


@dataclass(frozen=True, eq=False)
class Outlook:
    """What a firm expects of a batch of auctions. Each has `n_draws` rows in turn, with equally likely bids."""

    period: TradingPeriod
    bids: Floats  # (batch x draws, units, segments)
    firm: int
    n_draws: int = 1
    jointly: bool = False  # whether it counts the profit of every firm

    @property
    def own(self) -> Ints:
        return self.period.exchange.firms.units_of(self.firm)

    @property
    def present(self) -> Floats:
        """(batch, own units, segments): the firm's own bids, in the first draw."""
        return self.bids[:: self.n_draws, self.own]

    def earnings(self, auctions: Ints, tried: Floats, draws: range = range(1)) -> Floats:
        """(n, draws) in $, for (n, own units, segments) bids in those `auctions`."""
        earned = np.empty((len(auctions), len(draws)))
        at_once = max(1, self.period.exchange.block_size // len(draws))
        for first in range(0, len(auctions), at_once):
            part = slice(first, first + at_once)
            rows = (self.n_draws * auctions[part, None] + np.array(draws)).ravel()
            trials = self.bids.take(rows, axis=0)
            trials[:, self.own] = tried[part].repeat(len(draws), axis=0)
            profit = self.period[rows].profit(trials)
            earned[part] = (total(profit) if self.jointly else profit[:, self.firm]).reshape(-1, len(draws))
        return earned

    def best_of(self, candidates: Floats) -> Ints:
        """Which of (batch, k, own units, segments) earns most on average. Ties go to the first.

        They race over ever more draws. After each heat those clearly behind drop out, and at least half of the rest.
        """
        count, width = candidates.shape[:2]
        is_running = np.ones((count, width), dtype=bool)
        leader = np.zeros(count, dtype=np.int64)
        earned = np.zeros((count, width, self.n_draws))
        heat = range(max(1, round(_FIRST_HEAT * self.n_draws)))
        places = width
        while len(undecided := np.flatnonzero(is_running.any(axis=1))):
            auctions, tried = np.nonzero(is_running)
            earned[auctions, tried, heat.start : heat.stop] = self.earnings(auctions, candidates[auctions, tried], heat)
            so_far = earned[undecided, :, : heat.stop]
            mean = np.where(is_running[undecided], so_far.mean(axis=2), -np.inf)
            leader[undecided] = largest(mean, 1, PROFIT_TIE)[:, 0]
            if heat.stop == self.n_draws:
                break
            places = max(places // 2, _FINALISTS)
            is_running[undecided] = _still_in_the_race(so_far, mean, leader[undecided], places)
            heat = range(heat.stop, min(2 * heat.stop, self.n_draws))
        return leader

    def rival_offers(self, unit: int, most: int = _RIVAL_OFFERS) -> Floats:
        """(batch, up to `most`): those of the first draw that are nearest the price where `unit` stands."""
        bids = np.ascontiguousarray(self.bids[:: self.n_draws])
        offers = np.delete(self.period.exchange.rules.offers(bids), self.own, axis=1).reshape(len(bids), -1)
        if offers.shape[1] <= most:
            return offers
        cleared, _ = self.period[np.arange(0, len(self.bids), self.n_draws)].settle(bids)
        return pick(offers, largest(-np.abs(offers - cleared.unit_price[:, unit, None]), most))


def _still_in_the_race(earned: Floats, mean: Floats, leader: Ints, places: int) -> np.ndarray:
    """(batch, k). One that has only ever tied with the leader is out too, and a leader left alone has won."""
    rows = np.arange(len(leader))
    behind = earned[rows, leader][:, None] - earned
    error = behind.std(axis=2) / behind.shape[2] ** 0.5
    is_close = np.isfinite(mean) & (behind.mean(axis=2) + PROFIT_TIE < _STANDARD_ERRORS * error)
    rank = np.where(is_close, -mean, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    is_running = is_close & (rank < places - 1)
    is_running[rows, leader] = is_running.any(axis=1)
    return is_running


def stepped_bids(markup: Floats, first_raised: Ints, n_segments: int) -> Floats:
    """Bids at cost below the segment `first_raised`, and at `markup` in [0, 1] from it up.

    In a uniform-price auction a firm loses nothing by offering at cost what it would sell anyway.
    They are float32 values, so that an action can repeat them exactly.
    """
    bids = np.where(np.arange(n_segments) >= first_raised[..., None], 2 * markup[..., None].clip(0, 1) - 1, TRUTHFUL)
    return bids.astype(np.float32).astype(np.float64)


def generators_of(exchange: Exchange, firm: int) -> Ints:
    """Their places among the firm's own units."""
    return np.flatnonzero(~exchange.units.is_store[exchange.firms.units_of(firm)])


def price_grid(exchange: Exchange, firm: int, count: int) -> Floats:
    """Evenly from the least that a firm's generators can ask to the most."""
    limits = exchange.rules.limits()[:, exchange.firms.units_of(firm)[generators_of(exchange, firm)]]
    return np.linspace(limits.min(), limits.max(), count)


def asking(exchange: Exchange, firm: int, present: Floats, prices: Floats) -> Floats:
    """(batch, thresholds x prices, own units, segments): the cheapest segments at cost, and all others at one price.

    So all of a firm's generators move together. Its stores keep their `present` bids.
    """
    rules = exchange.rules
    n_segments = exchange.options.n_segments
    places = generators_of(exchange, firm)
    units = exchange.firms.units_of(firm)[places]
    merit = rules.cost[units, :n_segments].argsort(axis=None, kind="stable").argsort().reshape(len(units), -1)
    n_at_cost = np.linspace(0, merit.size, min(merit.size, _MOST_THRESHOLDS), endpoint=False).round()
    first_raised = (merit < n_at_cost[:, None, None]).sum(axis=2)
    # The cheaper of several units asks a hair less, and so sells first. Offers a rounding apart are slow to clear, too.
    asked = prices[..., None] - _STAGGER * (len(units) > 1) * (len(units) - merit[:, -1].argsort().argsort())
    markup = (asked - rules.cost[units, n_segments - 1]) / rules.reach[units, n_segments - 1]
    raised = stepped_bids(markup[:, None], first_raised[:, None], present.shape[2])
    candidates = present[:, None].repeat(len(n_at_cost) * prices.shape[1], axis=1)
    candidates[:, :, places] = raised.reshape(len(raised), -1, *raised.shape[3:])
    return candidates


def varying_one(present: Floats, place: int, bids: Floats) -> Floats:
    """(batch, k, own units, segments): the `present` bids, with each of (batch or 1, k, segments) for one unit."""
    candidates = present[:, None].repeat(bids.shape[1], axis=1)
    candidates[:, :, place] = bids
    return candidates


def best_response(outlook: Outlook) -> Floats:
    """(batch, own units, segments): the best bids found, which are the present ones unless others earn more.

    A firm with several generators first tries one price for all. Then each has its turn. Stores are left as they are.
    """
    exchange = outlook.period.exchange
    generators = generators_of(exchange, outlook.firm)
    best = outlook.present
    if len(generators) > 1:
        grid = np.tile(price_grid(exchange, outlook.firm, len(_COARSE_MARKUPS)), (len(best), 1))
        prices = np.hstack([grid, outlook.rival_offers(outlook.own[generators[0]]) - UNDERCUT])
        best = _best_or_kept(outlook, best, asking(exchange, outlook.firm, best, prices))
    for place in generators:
        best = _best_or_kept(outlook, best, _best_markup(outlook, best, place))
    return best


def _best_or_kept(outlook: Outlook, present: Floats, others: Floats) -> Floats:
    candidates = np.concatenate([present[:, None], others], axis=1)
    return candidates[np.arange(len(present)), outlook.best_of(candidates)]


def _best_markup(outlook: Outlook, present: Floats, place: int) -> Floats:
    """One candidate. It tries a grid of markups and those that just undercut rivals, and closes in on the best."""
    exchange = outlook.period.exchange
    count, _, width = present.shape
    n_segments = exchange.options.n_segments
    unit = outlook.own[place]
    cost, reach = (each[unit, :n_segments, None] for each in (exchange.rules.cost, exchange.rules.reach))
    undercutting = ((outlook.rival_offers(unit)[:, None] - UNDERCUT - cost) / reach).clip(0, 1)
    coarse = np.tile(_COARSE_MARKUPS, (count, n_segments, 1))
    markup = np.concatenate([coarse, undercutting], axis=2).reshape(count, -1)
    first_raised = np.tile(np.arange(n_segments).repeat(markup.shape[1] // n_segments), (count, 1))
    for refinement in range(_REFINEMENTS + 1):
        best = outlook.best_of(varying_one(present, place, stepped_bids(markup, first_raised, width)))[:, None]
        markup = pick(markup, best).clip(0, 1) + _COARSE_MARKUPS[1] / 3 ** (refinement + 1) * _NEIGHBOURS
        first_raised = pick(first_raised, best).repeat(len(_NEIGHBOURS), axis=1)
    return varying_one(present, place, stepped_bids(markup[:, :1], first_raised[:, :1], width))

"""What a bid in [-1, 1] means in $/MWh: a generator's markups on its costs, and a store's two prices."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import compiled
from gridzoo.tasks.market.options import MarketOptions
from gridzoo.tasks.market.units import STORE_PRICES, Units

TRUTHFUL = -1.0  # the bid that offers a generator's segment at its cost
PRICE_SCALE = 50.0  # $/MWh
_FREE = 1.0  # $/MWh. A markup on a cost under this would be nothing,
_FREE_MARKUP_BASE = 25.0  # so it is taken on this


class OfferRules:
    """Bids and offers are (batch, units, segments). A unit's bids are sorted, so that its offers rise."""

    def __init__(self, units: Units, options: MarketOptions, price_cap: float) -> None:
        self.segment_mw, self.cost = units.offered_segments(options.n_segments)
        size = np.abs(self.cost)
        base = np.where(size < _FREE, _FREE_MARKUP_BASE, size)
        self.reach = base * options.max_markup  # how far above its cost a generator's offer can go
        self.n_entries = np.where(units.is_store, STORE_PRICES, options.n_segments)  # the rest of a row is padding
        self._n_generators = units.n_generators
        self._price_cap = price_cap
        self._store_range = np.arcsinh(np.array([options.price_floor, price_cap]) / PRICE_SCALE)
        self._rules = self.cost, base, options.max_markup, price_cap, self.n_entries, units.n_generators

    def offers(self, bids: Floats) -> Floats:
        return _offers(bids, *self._rules, self._store_range)

    def bids_for(self, offers: Floats) -> Floats:
        """The bids whose offers come nearest."""
        bids = 2 * (offers - self.cost) / self.reach - 1
        bids[:, self._n_generators :] = self.store_bids(offers[:, self._n_generators :])
        return bids.clip(-1, 1)

    def store_bids(self, price: Floats) -> Floats:
        """Of any shape. They span the floor to the cap, on a scale that is finest at usual prices."""
        lowest, highest = self._store_range
        return (2 * (np.arcsinh(price / PRICE_SCALE) - lowest) / (highest - lowest) - 1).clip(-1, 1)

    def limits(self) -> Floats:
        """(2, units, segments): the lowest offers and the highest."""
        return self.offers(np.array([-1.0, 1.0])[:, None, None] + np.zeros(self.cost.shape))


@compiled
def _offers(
    bids: Floats,
    cost: Floats,
    base: Floats,
    max_markup: float,
    price_cap: float,
    n_entries: np.ndarray,
    n_generators: int,
    store_range: Floats,
) -> Floats:
    """A generator offers cost + base x m x max_markup, with m = sort((bid + 1) / 2), up to the cap."""
    offers = np.empty(bids.shape)
    for row in range(len(bids)):
        for unit in range(bids.shape[1]):
            count = n_entries[unit]
            for segment in range(count):
                bid = bids[row, unit, segment]
                rank = 0
                for other in range(count):
                    rank += (bids[row, unit, other] < bid) | ((bids[row, unit, other] == bid) & (other < segment))
                if unit < n_generators:
                    offer = cost[unit, rank] + base[unit, rank] * (bid + 1) / 2 * max_markup
                else:
                    offer = PRICE_SCALE * np.sinh(store_range[0] + (bid + 1) / 2 * (store_range[1] - store_range[0]))
                offers[row, unit, rank] = min(offer, price_cap)
            # A free segment has a wide markup, which could take it past a dearer one. Padding repeats the last.
            for segment in range(1, bids.shape[2]):
                before = offers[row, unit, segment - 1]
                offers[row, unit, segment] = max(offers[row, unit, segment], before) if segment < count else before
    return offers

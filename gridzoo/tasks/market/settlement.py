"""Who is paid what for a cleared auction. All of it is (batch, units), in $/h."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.solvers.problems.auction import Cleared
from gridzoo.tasks.market.exchange import Exchange


@dataclass(frozen=True, eq=False)
class Contracts(Batch):
    """What each unit has sold forward: (batch, periods, units), or (batch, units) in one period."""

    mw: Floats
    price: Floats

    def at(self, rows: Ints, period: Ints) -> "Contracts":
        return Contracts(self.mw[rows, period], self.price[rows, period])

    def difference(self, cleared: Cleared) -> Floats:
        """What the buyers pay the unit, on top of the auction. It is negative when the price is above the agreed."""
        return self.mw * (self.price - cleared.unit_price)


def auction_revenue(exchange: Exchange, cleared: Cleared, offers: Floats) -> Floats:
    if exchange.options.settlement == "uniform":
        return cleared.unit_price * cleared.dispatch_mw
    # Each segment is paid its offer for what lies between 0 and the dispatch. Output that must run is paid its cost.
    units = exchange.units
    width_mw = exchange.rules.segment_mw
    start_mw = units.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
    sold_mw = (cleared.dispatch_mw[..., None] - start_mw).clip(0, width_mw) - (-start_mw).clip(0, width_mw)
    must_run_cost = units.true_cost(units.pmin_mw[None].copy()) * (units.pmin_mw > 0)
    return np.einsum("bus,bus->bu", offers, sold_mw) + must_run_cost


def profit(exchange: Exchange, cleared: Cleared, offers: Floats, contracts: Contracts | None) -> Floats:
    earned = auction_revenue(exchange, cleared, offers) - exchange.units.true_cost(cleared.dispatch_mw)
    return earned if contracts is None else earned + contracts.difference(cleared)

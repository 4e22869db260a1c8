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


def auction_revenue(exchange: Exchange, cleared: Cleared, offers: Floats) -> Floats:
    if exchange.options.settlement == "uniform":
        return cleared.unit_price * cleared.dispatch_mw
    return _as_bid(exchange, cleared.dispatch_mw, offers)


def contract_payment(exchange: Exchange, cleared: Cleared, offers: Floats, contracts: Contracts) -> Floats:
    """The agreed price, less what the auction paid for those MW. Any that a unit did not give, it buys at its bus."""
    if exchange.options.settlement == "uniform":
        return contracts.mw * (contracts.price - cleared.unit_price)
    given_mw = cleared.dispatch_mw.clip(contracts.mw.clip(max=0), contracts.mw.clip(min=0))
    bought = (contracts.mw - given_mw) * cleared.unit_price
    return contracts.mw * contracts.price - _as_bid(exchange, given_mw, offers) - bought


def profit(exchange: Exchange, cleared: Cleared, offers: Floats, contracts: Contracts | None) -> Floats:
    earned = auction_revenue(exchange, cleared, offers) - exchange.units.true_cost(cleared.dispatch_mw)
    return earned if contracts is None else earned + contract_payment(exchange, cleared, offers, contracts)


def _as_bid(exchange: Exchange, output_mw: Floats, offers: Floats) -> Floats:
    """Each segment is paid its offer for what lies between 0 and the output. Output that must run is paid its cost."""
    units = exchange.units
    width_mw = exchange.rules.segment_mw
    start_mw = units.pmin_mw[:, None] + width_mw.cumsum(axis=1) - width_mw
    sold_mw = (output_mw[..., None] - start_mw).clip(0, width_mw) - (-start_mw).clip(0, width_mw)
    must_run_share = (output_mw / np.where(units.pmin_mw > 0, units.pmin_mw, np.inf)).clip(0, 1)
    return np.einsum("bus,bus->bu", offers, sold_mw) + must_run_share * units.true_cost(units.pmin_mw[None].copy())

"""What no day changes: the network, its units, their owners, the rules and the auction that clears them."""

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws, Keys
from gridzoo.core.errors import InputError
from gridzoo.grid.network import Network
from gridzoo.solvers.problems.auction import Auction, Demand, Supply
from gridzoo.tasks.base import Task
from gridzoo.tasks.market.firms import NO_ONE, Firms
from gridzoo.tasks.market.instances import Days
from gridzoo.tasks.market.offers import OfferRules
from gridzoo.tasks.market.options import USUAL_PRICE_CAP, MarketOptions
from gridzoo.tasks.market.units import Units

_DEMAND_BIDS = 24


class Exchange:
    def __init__(self, network: Network, days: Days, options: MarketOptions) -> None:
        self.options = options
        self.network = network
        self.peak_mw = float(network.load_mw.sum())
        self.bus_weight = network.bus_in_service / network.bus_in_service.sum()  # in the mean price
        self.price_cap = options.price_cap or USUAL_PRICE_CAP
        self.value_of_lost_load = max(self.price_cap, USUAL_PRICE_CAP)  # so a low cap does not cheapen a shortage

        self.units = units = Units.of(network, list(days.renewable_mw.values()), days.varies, options)
        self.varying = np.flatnonzero(days.varies)  # the generators whose maximum does
        self.stores = slice(units.n_generators, None)
        self.has_stores = bool(units.is_store.any())
        self.rules = OfferRules(units, options, self.price_cap)
        dearest = self.rules.cost.max()
        if options.price_cap is None and dearest > self.price_cap:  # it would have to sell at a loss
            raise InputError(f"a unit costs {dearest:g} $/MWh, over the cap of {self.price_cap:g}: set price_cap")
        self.firms = Firms.of(options.owners, units)
        self.unowned = np.flatnonzero(self.firms.owner == NO_ONE)
        self.contract_share = self._contract_share()

        self.demand = Demand(days.load_shapes_mw, *_demand_bids(options))
        supply = Supply(units.bus, units.pmin_mw, self.rules.segment_mw)
        self.auction = Auction(network, supply, self.demand.up_to(self.price_cap), self.price_cap, options.price_floor)
        self._offers_reach_cap = bool(self.rules.limits().max() > self.price_cap - 1e-3)
        day_size = options.periods * (len(days.load_shapes_mw) + len(self.varying))
        self.block_size = Task.block_size_for(max(self.auction.n_variables + network.n_lines, day_size))

    def _contract_share(self) -> Floats:
        """(units,): that of its owner, for each generator."""
        given = self.options.contract_share
        by_firm = np.zeros(len(self.firms))
        for name, share in (given if isinstance(given, dict) else dict.fromkeys(self.firms.names, given)).items():
            by_firm[self.firms.number_of(name)] = share
        return by_firm[self.firms.owner] * (self.firms.owner != NO_ONE) * ~self.units.is_store

    def generator_limits(self, available_mw: Floats) -> tuple[Floats, Floats]:
        """(batch, units) each: the least and the most output with no ramp limits, and with the stores idle."""
        low_mw, high_mw = self.units.full_range(len(available_mw))
        high_mw[:, self.varying] = available_mw
        low_mw[:, self.stores] = high_mw[:, self.stores] = 0
        return low_mw, high_mw

    def tie_noise(self, keys: Keys) -> Floats:
        """Equal offers are taken at random. But one at the cap is taken before load is shed at that price."""
        noise = Draws(keys).uniform(0, 1, self.auction.n_variables)
        return (noise + 2 * self.auction.is_shedding) / 3 if self._offers_reach_cap else noise


def _demand_bids(options: MarketOptions) -> tuple[Floats, Floats]:
    """Shares of the load and their prices: steps along load x (price / reference_price) ^ -elasticity."""
    if not options.demand_elasticity:
        return np.empty(0), np.empty(0)
    # The steps are finest near the reference price, where most auctions clear.
    exponents = np.linspace(0, 1, _DEMAND_BIDS + 1) ** 1.5
    edges = options.reference_price * (USUAL_PRICE_CAP / options.reference_price) ** exponents
    wanted = (edges / options.reference_price) ** -abs(options.demand_elasticity)
    return -np.diff(wanted), np.sqrt(edges[:-1] * edges[1:])

"""One hour's offers, cleared with no optimiser: by merit order, and then the cheapest swaps that relieve the lines."""

from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.rows import total_by_group
from gridzoo.grid.interface import overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.multiperiod_dispatch.on_case.system import System
from gridzoo.tasks.set_points import fill_in_order
from gridzoo.tasks.single_period.relief import relieve_offers

_SLIGHT_MW = 0.1
_NEARLY_FULL_MW = 1.0
_RIDGE = 1e-3  # keeps the price of a line near 0 where no offer tells of it


class Offers(NamedTuple):
    """Of the units and then the stores."""

    system: System
    edges_mw: Floats  # (batch, controls, offers + 1), rising from the least power to the most
    price: Floats  # (batch, controls, offers)

    @classmethod
    def within(
        cls, system: System, low_mw: Floats, high_mw: Floats, rise: Floats, stored_value: Floats, n_slices: int = 1
    ) -> "Offers":
        """Each window is cut into equal slices, and wherever its price changes. A store's changes at rest."""
        stores = system.network.storage
        low = low_mw[..., None]
        high = high_mw[..., None]
        ends_mw = np.pad(system.offer_ends_mw, ((0, len(stores)), (0, min(len(stores), 1))))
        slices_mw = low + (high - low) * np.linspace(0, 1, n_slices + 1)
        edges_mw = np.sort(np.concatenate([slices_mw, ends_mw.clip(low, high)], axis=2))
        level_mw = middles(edges_mw)
        to_discharge = (stored_value / stores.discharge_efficiency + stores.price)[..., None]
        to_charge = (stored_value * stores.charge_efficiency - stores.charge_price)[..., None]
        of_stores = np.where(level_mw[:, system.stores] > 0, to_discharge, to_charge)
        of_units = marginal_cost(system, level_mw[:, system.units], rise)
        return cls(system, edges_mw, np.hstack([of_units, of_stores]))

    def cleared(self, load_mw: Floats) -> "Cleared":
        system = self.system
        count, n_controls, _ = self.price.shape
        bus = system.bus[:n_controls]
        price = self.price.reshape(count, -1)
        low_mw = self.edges_mw[..., 0].copy()
        width_mw = np.diff(self.edges_mw)
        island = np.tile(system.island[:n_controls], (count, 1))
        demand_mw = system.by_island(load_mw)
        merit_mw, _ = fill_in_order(price.argsort(axis=1, kind="stable"), low_mw, width_mw, island, demand_mw)
        taken_mw = (merit_mw[..., None] - self.edges_mw[..., :-1]).clip(0, width_mw)

        def injection_mw() -> Floats:
            return total_by_group(low_mw + taken_mw.sum(axis=2), bus[None], system.network.n_buses) - load_mw

        def flow_mw() -> Floats:
            return system.network.flow_mw(injection_mw())

        rooms_mw = taken_mw.reshape(count, -1), (width_mw - taken_mw).reshape(count, -1)
        relieve_offers(LineLimits(system.cautious_network), bus, price, *rooms_mw, flow_mw)
        excess_mw = overload_mw(system.network, flow_mw())
        fails = np.hstack([abs(system.by_island(injection_mw())), excess_mw]).max(axis=1) > _SLIGHT_MW
        return Cleared(self, low_mw + taken_mw.sum(axis=2), excess_mw > -_NEARLY_FULL_MW, fails)


class Cleared(NamedTuple):
    offers: Offers
    power_mw: Floats  # (batch, controls)
    is_full: Bools  # (batch, lines)
    fails: Bools  # (batch,): out of balance, or overloaded

    def prices(self) -> Floats:
        """(batch, controls), from a price for each island and each full line, fitted to the partly taken offers."""
        system, edges_mw, price = self.offers
        count, n_controls = self.power_mw.shape
        power_mw = self.power_mw[..., None]
        is_partial = (edges_mw[..., :-1] + 1e-6 < power_mw) & (power_mw < edges_mw[..., 1:] - 1e-6)
        lines = np.flatnonzero(self.is_full.any(axis=0))
        factors = system.network.shift_factors(lines, system.bus[:n_controls]) * self.is_full[:, None, lines]
        islands = np.tile(np.eye(system.n_islands)[system.island[:n_controls]], (count, 1, 1))
        terms = np.concatenate([islands, factors], axis=2)
        fitted = (terms * is_partial.any(axis=2, keepdims=True)).swapaxes(1, 2)
        ridge = np.diag(np.append(np.full(system.n_islands, 1e-9), np.full(len(lines), _RIDGE)))
        premium = ((price - system.usual_price) * is_partial).sum(axis=2, keepdims=True)
        return system.usual_price + (terms @ np.linalg.solve(fitted @ terms + ridge, fitted @ premium))[..., 0]


def middles(edges_mw: Floats) -> Floats:
    return (edges_mw[..., 1:] + edges_mw[..., :-1]) / 2


def marginal_cost(system: System, output_mw: Floats, rise: Floats) -> Floats:
    """Of (batch, units, k) outputs."""
    offer = (output_mw[..., None] > system.offer_ends_mw[:, None]).sum(axis=3)
    return system.offer_price[np.arange(len(system.offer_price))[:, None], offer] + rise[..., None]

"""EconomicDispatch's instances: random fleets, or a case's units with all of its load at one bus."""

from dataclasses import dataclass, replace

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.single_period.dispatch import DispatchState


@dataclass(frozen=True, eq=False)
class EconomicState(DispatchState):
    names: tuple[str, ...]  # of the units

    @property
    def load_mw(self) -> Floats:
        return self.snapshot.demand_mw[:, 0]

    def load_share(self) -> Floats:
        """(batch, 1): where the load lies between the fleet's minimum (0) and maximum (1)."""
        fleet = self.snapshot.fleet
        return ((self.load_mw - total(fleet.pmin_mw)) / np.maximum(total(fleet.range_mw), 1e-9))[:, None]


@dataclass(frozen=True)
class RandomFleets:
    units: tuple[int, int]  # the fewest and the most
    fleet_shape: tuple[int, int]  # the units that the spaces hold, and segments of each

    def draw_offers_and_loads(self, draws: Draws) -> tuple[Fleet, Floats]:
        """The loads are (batch, 1)."""
        n_units, n_segments = self.fleet_shape
        present = np.arange(n_units) < draws.integers(*self.units, 1)
        pmax_mw = draws.uniform(30, 200, n_units).round(1)
        pmin_mw = (pmax_mw * draws.uniform(0, 0.3, n_units)).round(1)
        price = draws.uniform(10, 90, n_units).round(2)
        fleet = Fleet.at_flat_prices(np.zeros(present.shape, dtype=np.int64), present, pmin_mw, pmax_mw, price)
        if n_segments > 1:
            ends_mw = (fleet.segment_mw * np.linspace(0, 1, n_segments + 1)).round(1)
            rise = draws.uniform(0.05, 0.25, n_units, n_segments) * (np.arange(n_segments) > 0)
            prices = (fleet.segment_price * (1 + rise.cumsum(axis=2))).round(2)
            fleet = replace(fleet, segment_mw=np.diff(ends_mw), segment_price=prices)
        load_mw = total(fleet.pmin_mw) + draws.uniform(0.1, 0.9) * total(fleet.range_mw)
        return fleet, load_mw.round(1)[:, None]


GENERATED = {
    "easy": RandomFleets(units=(2, 3), fleet_shape=(6, 1)),
    "medium": RandomFleets(units=(3, 6), fleet_shape=(6, 1)),
    "hard": RandomFleets(units=(10, 20), fleet_shape=(20, 3)),
}

"""One period's units and loads: the data that every single-period task starts from."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.rows import total_by_group
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.interface import Grid
from gridzoo.tasks.set_points import balanced_output, fill_in_order, merit_order


@dataclass(frozen=True, eq=False)
class CopperPlate(Batch):
    """Units, and the demand of their islands, with no lines between them."""

    fleet: Fleet
    unit_island: Ints  # (batch, units)
    demand_mw: Floats  # (batch, islands)

    def arrays(self) -> dict[str, np.ndarray]:
        """What differs by instance, under the names that exported data sets give it."""
        return self.fleet.arrays() | {"load_mw": self.demand_mw[:, 0]}

    def given_order(self) -> Ints:
        """(batch, units): the units as they are listed."""
        return np.tile(np.arange(self.unit_island.shape[1]), (len(self), 1))

    def balanced_mw(self, action: Floats, order: Ints) -> Floats:
        return balanced_output(action, order, self.fleet.pmin_mw, self.fleet.pmax_mw, self.unit_island, self.demand_mw)

    def proportional_mw(self) -> Floats:
        """Every unit of an island at the same share of its range."""
        return self.balanced_mw(np.zeros(self.unit_island.shape), self.given_order())

    def merit_order(self, by_price: Ints | None = None) -> tuple[Floats, Ints]:
        """The cheapest output if lines had no limits, and its marginal unit. Units `by_price` may save a sort."""
        fleet = self.fleet
        if by_price is None or fleet.is_curved or fleet.segment_mw.shape[2] > 1:
            return merit_order(fleet, self.unit_island, self.demand_mw)
        return fill_in_order(by_price, fleet.pmin_mw, fleet.segment_mw, self.unit_island, self.demand_mw)

    def merit_order_mw(self) -> Floats:
        return self.merit_order()[0]


@dataclass(frozen=True, eq=False)
class Snapshot(CopperPlate):
    """The same on a grid. Each island's first bus is its reference, and absorbs any imbalance."""

    load_mw: Floats  # (batch, buses)
    grid: Grid

    @classmethod
    def on(cls, grid: Grid, fleet: Fleet, load_mw: Floats) -> "Snapshot":
        island = grid.island.astype(np.int64)
        return cls(fleet, island[fleet.bus], total_by_group(load_mw, island[None], island.max() + 1), load_mw, grid)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"load_mw": self.load_mw} | self.fleet.arrays() | ({} if self.grid.is_shared else self.grid.arrays())

    def shared_arrays(self) -> dict[str, np.ndarray]:
        return self.grid.arrays() if self.grid.is_shared else {}

    def flow_mw(self, output_mw: Floats) -> Floats:
        return self.grid.flow_mw(total_by_group(output_mw, self.fleet.bus, self.load_mw.shape[1]) - self.load_mw)

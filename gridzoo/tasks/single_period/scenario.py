"""One hour on a grid: the data that every network task starts from."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.rows import total_by_group
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.grid.small_grids import SmallGrids
from gridzoo.tasks.set_points import balanced_output, merit_order


@dataclass(frozen=True, eq=False)
class Scenario(Batch):
    """Each island's first bus is its reference, and absorbs any imbalance."""

    load_mw: Floats  # (batch, buses)
    fleet: Fleet
    grid: Network | SmallGrids
    unit_island: Ints  # (batch, units)
    demand_mw: Floats  # (batch, islands)

    @classmethod
    def on(cls, grid: Network | SmallGrids, fleet: Fleet, load_mw: Floats) -> "Scenario":
        island = grid.island.astype(np.int64)
        return cls(load_mw, fleet, grid, island[fleet.bus], total_by_group(load_mw, island[None], island.max() + 1))

    def arrays(self) -> dict[str, np.ndarray]:
        """What differs by instance, under the names that exported data sets give it."""
        grid = {} if isinstance(self.grid, Network) else {"n_buses": self.grid.n_buses, **self._line_arrays()}
        return {"load_mw": self.load_mw, **self.fleet.arrays(), **grid}

    def shared_arrays(self) -> dict[str, np.ndarray]:
        return {**self._line_arrays(), "line_shift_mw": self.grid.shift_mw} if isinstance(self.grid, Network) else {}

    def _line_arrays(self) -> dict[str, np.ndarray]:
        names = "from_bus", "to_bus", "reactance_pu", "flow_min_mw", "flow_max_mw"
        return {f"line_{name}": getattr(self.grid, name) for name in names}

    def injection_mw(self, output_mw: Floats) -> Floats:
        return total_by_group(output_mw, self.fleet.bus, self.load_mw.shape[1]) - self.load_mw

    def flow_mw(self, output_mw: Floats) -> Floats:
        return self.grid.flow_mw(self.injection_mw(output_mw))

    def balanced_mw(self, action: Floats, order: Ints) -> Floats:
        fleet = self.fleet
        return balanced_output(action, order, fleet.pmin_mw, fleet.pmax_mw, self.unit_island, self.demand_mw)

    def proportional_mw(self) -> Floats:
        """Every unit of an island at the same share of its range."""
        count, n_units = self.unit_island.shape
        return self.balanced_mw(np.zeros((count, n_units)), np.tile(np.arange(n_units), (count, 1)))

    def merit_order(self) -> tuple[Floats, Ints]:
        """The cheapest output if lines had no limits, and its marginal unit."""
        return merit_order(self.fleet, self.unit_island, self.demand_mw)

"""Generated instances: a small random grid with its loads, units and line limits."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.small_grids import random_buses, random_topologies
from gridzoo.tasks.sampling import tiered_prices
from gridzoo.tasks.single_period.snapshot import Snapshot


@dataclass(frozen=True)
class RandomSnapshots:
    """Ranges include both ends. Arrays are padded to `max_units`, `max_lines` and the most buses."""

    buses: tuple[int, int]
    units: tuple[int, int]
    max_lines: int
    tight_chance: float  # that a line's limit comes from `tight_limit`, and not from 60-100% of the load
    tight_limit: tuple[float, float] = (0.10, 0.35)
    # (a, b): from a to buses / 2 + b lines beyond the tree. None: each other pair is joined with chance 0.25.
    mesh: tuple[int, int] | None = None
    has_bridges: bool = True
    directed: bool = False  # whether a line may run from a later bus to an earlier one
    max_units: int = 4
    capacity: tuple[float, float] = (1.3, 2.0)  # times the load
    most_pmin: float = 0.15  # of pmax
    mw_decimals: int = 1

    @property
    def fleet_shape(self) -> tuple[int, int]:
        """Units, and segments of each."""
        return self.max_units, 1

    def draw(self, draws: Draws) -> Snapshot:
        max_buses = self.buses[1]
        n_lines = self.max_lines
        n_buses = draws.integers(*self.buses)
        extra_lines = self._extra_lines(draws, n_buses)
        topologies = random_topologies(draws, n_buses, extra_lines, max_buses, n_lines, self.has_bridges)
        topologies = topologies.with_random_directions(draws) if self.directed else topologies
        is_loaded = random_buses(draws, n_buses, max_buses) < (2 * n_buses // 3)[:, None]
        load_mw = draws.uniform(20, 120, max_buses).round(self.mw_decimals) * is_loaded
        demand_mw = total(load_mw)[:, None]

        is_tight = draws.uniform(0, 1, n_lines) < self.tight_chance
        share = np.where(is_tight, draws.uniform(*self.tight_limit, n_lines), draws.uniform(0.6, 1, n_lines))
        limit_mw = np.maximum(share * demand_mw, 15).round(self.mw_decimals)
        grid = topologies.with_lines(max_buses, draws.uniform(0.05, 0.4, n_lines).round(4), limit_mw)
        return Snapshot.on(grid, self._fleet(draws, n_buses, demand_mw), load_mw)

    def _extra_lines(self, draws: Draws, n_buses: Ints) -> Ints:
        if self.mesh:
            return draws.integers(self.mesh[0], n_buses // 2 + self.mesh[1])
        max_pairs = (self.buses[1] - 1) * (self.buses[1] - 2) // 2
        is_pair = np.arange(max_pairs) < ((n_buses - 1) * (n_buses - 2) // 2)[:, None]
        return total(is_pair & (draws.uniform(0, 1, max_pairs) < 0.25)).astype(np.int64)

    def _fleet(self, draws: Draws, n_buses: Ints, demand_mw: Floats) -> Fleet:
        n_units = np.minimum(draws.integers(*self.units), n_buses)
        present = np.arange(self.max_units) < n_units[:, None]
        bus = random_buses(draws, n_buses, self.buses[1])[:, : self.max_units] * present
        weight = draws.uniform(0.5, 1.5, self.max_units) * present
        capacity_mw = demand_mw * draws.uniform(*self.capacity, 1)
        pmax_mw = (weight * (capacity_mw / total(weight)[:, None])).round(self.mw_decimals)
        pmin_mw = (pmax_mw * draws.uniform(0, self.most_pmin, self.max_units)).round(self.mw_decimals)
        return Fleet.at_flat_prices(bus, present, pmin_mw, pmax_mw, tiered_prices(draws, self.max_units))

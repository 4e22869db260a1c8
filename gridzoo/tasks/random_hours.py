"""Generated instances: a small random grid with its loads, units and line limits."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.rows import total
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.small_grids import random_buses, random_topologies
from gridzoo.tasks.sampling import tiered_prices
from gridzoo.tasks.scenario import Scenario


@dataclass(frozen=True)
class RandomHours:
    """Ranges include both ends. Arrays are padded to `max_units`, `max_lines` and the most buses."""

    buses: tuple[int, int]
    units: tuple[int, int]
    max_lines: int
    tight_chance: float  # that a line's limit comes from `tight_limit`, and not from 60-100% of the load
    tight_limit: tuple[float, float] = (0.10, 0.35)
    max_units: int = 4
    join_chance: float = 0.25  # of each pair of buses that the tree leaves unjoined

    @property
    def fleet_shape(self) -> tuple[int, int]:
        """Units, and segments of each."""
        return self.max_units, 1

    def draw(self, draws: Draws) -> Scenario:
        max_buses = self.buses[1]
        n_buses = draws.integers(*self.buses)
        topologies = random_topologies(draws, n_buses, self.extra_lines(draws, n_buses), max_buses, self.max_lines)
        is_loaded = random_buses(draws, n_buses, max_buses) < (2 * n_buses // 3)[:, None]
        load_mw = draws.uniform(20, 120, max_buses).round(1) * is_loaded
        demand_mw = total(load_mw)[:, None]

        is_tight = draws.uniform(0, 1, self.max_lines) < self.tight_chance
        share = np.where(
            is_tight, draws.uniform(*self.tight_limit, self.max_lines), draws.uniform(0.6, 1, self.max_lines)
        )
        limit_mw = np.maximum(share * demand_mw, 15).round(1)
        grid = topologies.with_lines(max_buses, draws.uniform(0.05, 0.4, self.max_lines).round(4), limit_mw)
        return Scenario.on(grid, self._fleet(draws, n_buses, demand_mw), load_mw)

    def extra_lines(self, draws: Draws, n_buses: Ints) -> Ints:
        max_pairs = (self.buses[1] - 1) * (self.buses[1] - 2) // 2
        is_pair = np.arange(max_pairs) < ((n_buses - 1) * (n_buses - 2) // 2)[:, None]
        return np.count_nonzero(is_pair & (draws.uniform(0, 1, max_pairs) < self.join_chance), axis=1)

    def _fleet(self, draws: Draws, n_buses: Ints, demand_mw: Floats) -> Fleet:
        n_units = np.minimum(draws.integers(*self.units), n_buses)
        present = np.arange(self.max_units) < n_units[:, None]
        bus = random_buses(draws, n_buses, self.buses[1])[:, : self.max_units] * present
        weight = draws.uniform(0.5, 1.5, self.max_units) * present
        pmax_mw = (weight * (demand_mw * draws.uniform(1.3, 2.0, 1) / total(weight)[:, None])).round(1)
        pmin_mw = (pmax_mw * draws.uniform(0, 0.15, self.max_units)).round(1)
        return Fleet.at_flat_prices(bus, present, pmin_mw, pmax_mw, tiered_prices(draws, self.max_units))

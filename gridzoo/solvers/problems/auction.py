"""Market clearing on a fixed network, as rows of the one LP. Shedding and spilling keep it feasible."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total_by_group
from gridzoo.grid.network import Network
from gridzoo.solvers import lp
from gridzoo.solvers.engine.program import LinearProgram

MAX_ENTRIES = 100_000_000  # variables x rows of the dense LP


@dataclass(frozen=True, eq=False)
class Cleared(Batch):
    dispatch_mw: Floats  # (batch, units)
    lmp: Floats  # (batch, buses), $/MWh
    shed_mw: Floats  # (batch, buses)
    spill_mw: Floats
    row_price: Floats  # (batch, rows): `Auction.mu` reads it


class Auction:
    """The load is the network's, times a level. The variables are the segments, then shedding, then spilling."""

    def __init__(
        self,
        network: Network,
        unit_bus: Ints,
        pmin_mw: Floats,
        segment_mw: Floats,
        price_cap: float,
        price_floor: float,
    ) -> None:
        self.network, self.unit_bus = network, unit_bus
        self._limited = np.flatnonzero(np.isfinite(network.flow_min_mw) | np.isfinite(network.flow_max_mw))
        self._n_islands = int(network.island.max()) + 1
        shed_bus = np.union1d(np.flatnonzero(network.load_mw > 0), unit_bus[pmin_mw < 0])
        spill_bus = np.union1d(np.flatnonzero(network.load_mw < 0), unit_bus)
        bus = np.concatenate([unit_bus.repeat(segment_mw.shape[1]), shed_bus, spill_bus])
        if max(len(bus), network.n_buses) * len(self._limited) > MAX_ENTRIES:
            raise InputError(f"{network.name} is too large for a market: its LP passes {MAX_ENTRIES:,} entries")
        sign = np.repeat([1.0, -1.0], [len(bus) - len(spill_bus), len(spill_bus)])
        in_island = network.island[:, None] == np.arange(self._n_islands)
        bus_columns = np.hstack([in_island, network.power_flow.ptdf_rows(self._limited).T])
        loop_mw = np.pad(network.flow_mw(np.zeros(network.n_buses))[self._limited], (self._n_islands, 0))

        self.n_variables = len(bus)
        self._columns = np.ascontiguousarray(bus_columns[bus] * sign[:, None])[None]
        self._bounds = [
            np.pad(mw[self._limited], (self._n_islands, 0))[None] for mw in (network.flow_min_mw, network.flow_max_mw)
        ]
        self._offsets = np.array([pmin_mw @ bus_columns[unit_bus] + loop_mw, -network.load_mw @ bus_columns])
        self._price_rows = np.ascontiguousarray(bus_columns.T)
        self._relief_price = np.repeat([price_cap, -price_floor], [len(shed_bus), len(spill_bus)]).astype(float)
        self._layout = np.array(unit_bus), bus[segment_mw.size :].copy(), len(shed_bus), np.array(pmin_mw)
        self._segment_mw, self._load_mw = np.array(segment_mw), np.array(network.load_mw)

    def clear(
        self, level: Floats, low_mw: Floats, high_mw: Floats, offers: Floats, solver: lp.Solver, noise: Floats | None
    ) -> Cleared:
        """Each unit stays between `low_mw` and `high_mw`, which cut its segments without moving them.

        `offers` is (batch, units, segments) in $/MWh, and `noise` (batch, n_variables) picks among equal ones.
        """
        cost, lower, upper, offset = _variables(
            level,
            low_mw,
            high_mw,
            offers,
            self._segment_mw,
            self._load_mw,
            self._relief_price,
            self._offsets,
            *self._layout,
        )
        solution = lp.solve(LinearProgram(cost, lower, upper, self._columns, offset, *self._bounds), solver, noise)
        if np.count_nonzero(solution.feasible) < len(level):
            raise InputError(f"the phase shifters of {self.network.name} overload its lines whatever is shed")
        return Cleared(*_outcome(solution.x, solution.dual, self._price_rows, *self._layout), solution.dual)

    def mu(self, cleared: Cleared) -> Floats:
        """(batch, lines) shadow prices, positive where a limit binds from -> to."""
        mu = np.zeros((len(cleared), self.network.n_lines))
        mu[:, self._limited] -= cleared.row_price[:, self._n_islands :]
        return mu

    def flow_mw(self, cleared: Cleared, level: Floats) -> Floats:
        """(batch, lines) flows, by a power flow of what was cleared."""
        supply_mw = total_by_group(cleared.dispatch_mw, self.unit_bus[None], self.network.n_buses)
        return self.network.flow_mw(supply_mw + cleared.shed_mw - cleared.spill_mw - level[:, None] * self._load_mw)


@compiled
def _variables(
    level: Floats,
    low_mw: Floats,
    high_mw: Floats,
    offers: Floats,
    segment_mw: Floats,
    load_mw: Floats,
    relief_price: Floats,
    offsets: Floats,
    unit_bus: Ints,
    relief_bus: Ints,
    n_shed: int,
    pmin_mw: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """A bus may shed what it must take, and spill what it must give. Then nothing need flow at all."""
    count, n_units, n_segments = offers.shape
    first_relief = n_units * n_segments
    cost, lower, upper = np.empty((3, count, first_relief + len(relief_bus)))
    offset, taken_mw, given_mw = np.empty((count, offsets.shape[1])), np.empty(len(load_mw)), np.empty(len(load_mw))
    for row in range(count):
        for bus in range(len(load_mw)):
            taken_mw[bus], given_mw[bus] = max(level[row] * load_mw[bus], 0.0), max(-level[row] * load_mw[bus], 0.0)
        for unit in range(n_units):
            low, high, start_mw = low_mw[row, unit], high_mw[row, unit], pmin_mw[unit]
            taken_mw[unit_bus[unit]] += max(-high, 0.0)
            given_mw[unit_bus[unit]] += max(low, 0.0)
            for segment in range(n_segments):
                column, width_mw = unit * n_segments + segment, segment_mw[unit, segment]
                cost[row, column] = offers[row, unit, segment]
                lower[row, column] = min(max(low - start_mw, 0.0), width_mw)
                upper[row, column] = min(max(high - start_mw, 0.0), width_mw)
                start_mw += width_mw
        for index, bus in enumerate(relief_bus):
            cost[row, first_relief + index], lower[row, first_relief + index] = relief_price[index], 0.0
            upper[row, first_relief + index] = taken_mw[bus] if index < n_shed else given_mw[bus]
        for index in range(offsets.shape[1]):
            offset[row, index] = offsets[0, index] + level[row] * offsets[1, index]
    return cost, lower, upper, offset


@compiled
def _outcome(
    x: Floats, dual: Floats, price_rows: Floats, unit_bus: Ints, relief_bus: Ints, n_shed: int, pmin_mw: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    count, n_units, first_relief = len(x), len(unit_bus), x.shape[1] - len(relief_bus)
    dispatch_mw, n_segments = np.empty((count, n_units)), first_relief // n_units
    lmp, shed_mw, spill_mw = np.zeros((3, count, price_rows.shape[1]))
    for row in range(count):
        for unit in range(n_units):
            dispatch_mw[row, unit] = pmin_mw[unit]
            for segment in range(n_segments):
                dispatch_mw[row, unit] += x[row, unit * n_segments + segment]
        for index, bus in enumerate(relief_bus):
            relief_mw = x[row, first_relief + index] if x[row, first_relief + index] > 1e-9 else 0.0
            if index < n_shed:
                shed_mw[row, bus] = relief_mw
            else:
                spill_mw[row, bus] = relief_mw
        for index in range(dual.shape[1]):
            if dual[row, index] != 0:
                for bus in range(price_rows.shape[1]):
                    lmp[row, bus] += dual[row, index] * price_rows[index, bus]
    return dispatch_mw, lmp, shed_mw, spill_mw

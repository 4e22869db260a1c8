"""Market clearing on a fixed network, where shedding and spilling keep it feasible.

The model is assembled once. Each auction only fills in its costs, bounds and offsets, in one compiled pass.
"""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.errors import InputError
from gridzoo.core.rows import total_by_group
from gridzoo.grid.limits import LineLimits
from gridzoo.grid.network import Network
from gridzoo.solvers import lp
from gridzoo.solvers.constraints.injections import shedding, spilling, supply
from gridzoo.solvers.constraints.network import balance, line_limits
from gridzoo.solvers.engine.program import LinearProgram
from gridzoo.solvers.model import Model, read

MAX_ENTRIES = 100_000_000  # variables x rows of the dense LP
_CRUMB_MW = 1e-9  # less shedding or spilling than this is rounding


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
        self.network = network
        self.unit_bus = unit_bus
        self._limited = np.flatnonzero(np.isfinite(network.flow_min_mw) | np.isfinite(network.flow_max_mw))
        shed_bus = np.union1d(np.flatnonzero(network.load_mw > 0), unit_bus[pmin_mw < 0])
        spill_bus = np.union1d(np.flatnonzero(network.load_mw < 0), unit_bus)
        self.n_variables = segment_mw.size + len(shed_bus) + len(spill_bus)
        if max(self.n_variables, network.n_buses) * len(self._limited) > MAX_ENTRIES:
            raise InputError(f"{network.name} is too large for a market: its LP passes {MAX_ENTRIES:,} entries")

        model = Model(np.zeros((1, 1, network.n_buses)), network)
        supply(model, unit_bus.repeat(segment_mw.shape[1]), segment_mw.ravel())
        shedding(model, shed_bus, price_cap)
        spilling(model, spill_bus, -price_floor, most_mw=0)
        balance(model)
        self._line_rows = line_limits(model, LineLimits(network), self._limited)

        self._program = model.program()
        self._price_factors = model.price_factors()
        at_bus = self._price_factors.T
        offsets = np.array([pmin_mw @ at_bus[unit_bus] + self._program.offset[0], -network.load_mw @ at_bus])
        # Plain tuples of writable copies, which enter compiled code fastest and in one type.
        self._data = np.array(segment_mw), np.array(network.load_mw), self._program.cost[0], offsets
        self._layout = np.array(unit_bus), np.concatenate([shed_bus, spill_bus]), len(shed_bus), np.array(pmin_mw)

    def clear(
        self, level: Floats, low_mw: Floats, high_mw: Floats, offers: Floats, solver: lp.Solver, noise: Floats | None
    ) -> Cleared:
        """Each unit stays between `low_mw` and `high_mw`, which cut its segments without moving them.

        `offers` is (batch, units, segments) in $/MWh, and `noise` (batch, n_variables) picks among equal ones.
        """
        cost, lower, upper, offset = _variables(level, low_mw, high_mw, offers, *self._data, *self._layout)
        fixed = self._program
        program = LinearProgram(cost, lower, upper, fixed.columns, offset, fixed.row_lower, fixed.row_upper)
        solution = lp.solve(program, solver, noise)
        if np.count_nonzero(solution.feasible) < len(level):
            raise InputError(f"the phase shifters of {self.network.name} overload its lines whatever is shed")
        return Cleared(*_outcome(solution.x, solution.dual, self._price_factors, *self._layout), solution.dual)

    def mu(self, cleared: Cleared) -> Floats:
        """(batch, lines) shadow prices, positive where a limit binds from -> to."""
        mu = np.zeros((len(cleared), self.network.n_lines))
        mu[:, self._limited] -= read(cleared.row_price, self._line_rows)[:, 0]
        return mu

    def flow_mw(self, cleared: Cleared, level: Floats) -> Floats:
        """(batch, lines) flows, by a power flow of what was cleared."""
        supply_mw = total_by_group(cleared.dispatch_mw, self.unit_bus[None], self.network.n_buses)
        load_mw = level[:, None] * self.network.load_mw
        return self.network.flow_mw(supply_mw + cleared.shed_mw - cleared.spill_mw - load_mw)


@compiled
def _variables(
    level: Floats,
    low_mw: Floats,
    high_mw: Floats,
    offers: Floats,
    segment_mw: Floats,
    load_mw: Floats,
    model_cost: Floats,
    offsets: Floats,  # with no load, and for each unit of `level`
    unit_bus: Ints,
    relief_bus: Ints,
    n_shed: int,
    pmin_mw: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """A bus may shed what it must take, and spill what it must give. Then nothing need flow at all."""
    count, n_units, n_segments = offers.shape
    first_relief = n_units * n_segments
    cost, lower, upper = np.empty((3, count, first_relief + len(relief_bus)))
    offset = np.empty((count, offsets.shape[1]))
    taken_mw, given_mw = np.empty(len(load_mw)), np.empty(len(load_mw))
    for row in range(count):
        for bus in range(len(load_mw)):
            taken_mw[bus], given_mw[bus] = max(level[row] * load_mw[bus], 0.0), max(-level[row] * load_mw[bus], 0.0)
        for unit in range(n_units):
            low, high = low_mw[row, unit], high_mw[row, unit]
            start_mw = pmin_mw[unit]
            taken_mw[unit_bus[unit]] += max(-high, 0.0)
            given_mw[unit_bus[unit]] += max(low, 0.0)
            for segment in range(n_segments):
                column = unit * n_segments + segment
                width_mw = segment_mw[unit, segment]
                cost[row, column] = offers[row, unit, segment]
                lower[row, column] = min(max(low - start_mw, 0.0), width_mw)
                upper[row, column] = min(max(high - start_mw, 0.0), width_mw)
                start_mw += width_mw
        for index, bus in enumerate(relief_bus):
            column = first_relief + index
            cost[row, column] = model_cost[column]
            lower[row, column] = 0.0
            upper[row, column] = taken_mw[bus] if index < n_shed else given_mw[bus]
        for index in range(offsets.shape[1]):
            offset[row, index] = offsets[0, index] + level[row] * offsets[1, index]
    return cost, lower, upper, offset


@compiled
def _outcome(
    x: Floats, dual: Floats, price_factors: Floats, unit_bus: Ints, relief_bus: Ints, n_shed: int, pmin_mw: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    n_units = len(unit_bus)
    first_relief = x.shape[1] - len(relief_bus)
    n_segments = first_relief // n_units
    dispatch_mw = np.empty((len(x), n_units))
    lmp, shed_mw, spill_mw = np.zeros((3, len(x), price_factors.shape[1]))
    for row in range(len(x)):
        for unit in range(n_units):
            dispatch_mw[row, unit] = pmin_mw[unit]
            for segment in range(n_segments):
                dispatch_mw[row, unit] += x[row, unit * n_segments + segment]
        for index, bus in enumerate(relief_bus):
            relief_mw = x[row, first_relief + index] if x[row, first_relief + index] > _CRUMB_MW else 0.0
            if index < n_shed:
                shed_mw[row, bus] = relief_mw
            else:
                spill_mw[row, bus] = relief_mw
        for index in range(dual.shape[1]):
            if dual[row, index] != 0:
                for bus in range(price_factors.shape[1]):
                    lmp[row, bus] += dual[row, index] * price_factors[index, bus]
    return dispatch_mw, lmp, shed_mw, spill_mw

"""What makes an instance's prices, binding lines and shadow prices the only true ones."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import total
from gridzoo.grid.interface import Grid, overload_mw, per_row
from gridzoo.solvers.problems.dispatch import Dispatch
from gridzoo.tasks.nodal_pricing.dynamics import add_multiple, eliminate, marginal_units
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.snapshot import Snapshot

IS_FEASIBLE = "a feasible dispatch exists"
_NUDGE_MW = 0.5
_CLEAR_MU = 0.5
_MAX_PRICE = 2000.0


@dataclass(frozen=True, eq=False)
class _Basis(Batch):
    """Which limits hold at the optimum, and how far off the others are."""

    binding: Bools  # (batch, lines)
    room_mw: Floats
    marginal: Bools  # (batch, units)
    unit_room_mw: Floats
    unit_bus: Ints

    def nudge(self, lines: Ints | slice, bus_factors: Floats, factor_bound: float) -> tuple[Bools, Floats]:
        """Whether it holds as far as `lines` go, and the most by which a nudge can move any flow."""
        binding = np.ascontiguousarray(self.binding[:, lines])
        room_mw = np.ascontiguousarray(self.room_mw[:, lines])
        units = self.marginal, self.unit_room_mw, self.unit_bus
        return _nudge_loads(binding, room_mw, *units, bus_factors, factor_bound)


def one_right_answer(snapshot: Snapshot, best: Dispatch, lmp: Floats) -> Filters:
    grid = snapshot.grid
    fleet = snapshot.fleet
    room_mw = -overload_mw(grid, best.flow_mw)
    binding = room_mw < 1e-6
    unit_room_mw = np.minimum(best.dispatch_mw - fleet.pmin_mw, fleet.pmax_mw - best.dispatch_mw)
    basis = _Basis(binding, room_mw, marginal_units(snapshot, best.dispatch_mw), unit_room_mw, fleet.bus)
    return {
        IS_FEASIBLE: best.feasible,
        "each binding line has a clear shadow price": total(binding & (np.abs(best.mu) < _CLEAR_MU)) == 0,
        "no other set of lines explains the prices": _no_other_lines(
            binding, per_row(grid.from_bus), per_row(grid.to_bus), per_row(grid.reactance_pu), lmp.shape[1]
        ),
        "each price holds for 0.5 MW more or less load": _basis_holds(grid, basis),
        "no price exceeds 2,000 $/MWh in size": total(np.abs(lmp) > _MAX_PRICE) == 0,
    }


@compiled
def _no_other_lines(binding: Bools, from_bus: Ints, to_bus: Ints, reactance_pu: Floats, n_buses: int) -> Bools:
    """Shadow prices can be moved around a loop without changing any bus price.

    So another set, no larger, explains the prices just when some line closes a loop of binding ones.
    """
    passes = np.ones(len(binding), dtype=np.bool_)
    group = np.empty(n_buses, dtype=np.int64)
    for row in range(len(binding)):
        grid = min(row, len(from_bus) - 1)
        for bus in range(n_buses):
            group[bus] = bus
        for binds in (True, False):
            for line in range(binding.shape[1]):
                if binding[row, line] == binds and reactance_pu[grid, line] < np.inf:
                    start, stop = group[from_bus[grid, line]], group[to_bus[grid, line]]
                    passes[row] &= start != stop or from_bus[grid, line] == to_bus[grid, line]
                    for bus in range(n_buses if binds else 0):
                        group[bus] = start if group[bus] == stop else group[bus]
    return passes


def _basis_holds(grid: Grid, basis: _Basis) -> Bools:
    """Whether the marginal units can follow any one bus's load by 0.5 MW, with no other limit reached.

    Cost is linear for as long as they can, so it then changes by exactly that bus's price.
    """
    if grid.is_large:
        return np.array([_holds_on_near_lines(grid, row) for row in basis.split()])
    passes, _ = basis.nudge(slice(None), grid.bus_factors, grid.factor_bound)
    return passes


def _holds_on_near_lines(grid: Grid, basis: _Basis) -> bool:
    """`_basis_holds` for a batch of one, with factors only for the lines that bind or that a nudge could fill."""
    every_bus = np.arange(len(grid.island))[None]

    def nudge(lines: Ints) -> tuple[Bools, Floats]:
        return basis.nudge(lines, grid.shift_factors(lines, every_bus), grid.factor_bound)

    binding = np.flatnonzero(basis.binding)
    passes, reach_mw = nudge(binding)
    near = np.flatnonzero(~basis.binding & (basis.room_mw <= reach_mw))
    return bool(passes[0]) and all(nudge(np.union1d(binding, lines))[0].item() for lines in grid.line_blocks(near))


@compiled
def _nudge_loads(
    binding: Bools,
    room_mw: Floats,
    marginal: Bools,
    unit_room_mw: Floats,
    unit_bus: Ints,
    bus_factors: Floats,
    factor_bound: float,
) -> tuple[Bools, Floats]:
    count = len(marginal)
    most_units = 0
    for row in range(count):
        most_units = max(most_units, marginal[row].sum())
    n_buses, n_lines = bus_factors.shape[1:]
    passes = np.zeros(count, dtype=np.bool_)
    reach_mw = np.zeros(count)
    system = np.empty((most_units, most_units + n_buses))
    change = np.empty(n_buses)  # of one line's flow, for a MW of load at each bus
    for row in range(count):
        factors = bus_factors[min(row, len(bus_factors) - 1)]
        lines = np.flatnonzero(binding[row])
        units = np.flatnonzero(marginal[row])
        size = len(units)
        if size != len(lines) + 1:
            continue
        for column in range(size + n_buses):  # the units' changes keep the balance and each binding flow
            bus = unit_bus[row, units[column]] if column < size else column - size
            system[0, column] = 1.0
            for index in range(1, size):
                system[index, column] = factors[bus, lines[index - 1]]
        holds = eliminate(system, size, size + n_buses) == size
        most_moved = 0.0  # MW of output, for a MW of load
        for bus in range(n_buses if holds else 0):
            moved = 0.0
            for index in range(size):
                moved += abs(system[index, size + bus])
                holds &= _NUDGE_MW * abs(system[index, size + bus]) < unit_room_mw[row, units[index]] + 1e-7
            most_moved = max(most_moved, moved)
        reach_mw[row] = _NUDGE_MW * (1 + most_moved) * factor_bound
        for line in range(n_lines if holds else 0):
            if binding[row, line] or room_mw[row, line] > reach_mw[row]:
                continue
            for bus in range(n_buses):
                change[bus] = -factors[bus, line]
            for index in range(size):
                add_multiple(change, factors[unit_bus[row, units[index]], line], system[index, size : size + n_buses])
            for bus in range(n_buses):
                holds &= _NUDGE_MW * abs(change[bus]) < room_mw[row, line] + 1e-7
        passes[row] = holds
    return passes, reach_mw

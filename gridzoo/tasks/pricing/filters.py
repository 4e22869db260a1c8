"""What makes an instance's prices, binding lines and shadow prices the only true ones."""

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.rows import total
from gridzoo.grid.interface import overload_mw, per_row
from gridzoo.solvers.dispatch import Dispatch
from gridzoo.tasks.hour.scenario import Scenario
from gridzoo.tasks.pricing.prices import eliminate, marginal_units
from gridzoo.tasks.sampling import Filters

_NUDGE_MW = 0.5
_CLEAR_MU = 0.5
_MAX_PRICE = 2000.0


def one_right_answer(scenario: Scenario, best: Dispatch, lmp: Floats) -> Filters:
    grid, fleet = scenario.grid, scenario.fleet
    room_mw = -overload_mw(grid, best.flow_mw)
    binding, marginal = room_mw < 1e-6, marginal_units(scenario, best.dispatch_mw)
    unit_room_mw = np.minimum(best.dispatch_mw - fleet.pmin_mw, fleet.pmax_mw - best.dispatch_mw)
    bus_factors = grid.bus_factors if isinstance(grid, Batch) else grid.ptdf.T[None]
    # With positive reactances, no line carries more than is injected.
    largest_factor = 1.001 if (grid.reactance_pu > 0).all() else float(np.abs(bus_factors).max())
    ends = np.atleast_2d(grid.from_bus), np.atleast_2d(grid.to_bus)
    return {
        "a feasible dispatch exists": best.feasible,
        "each binding line has a clear shadow price": total(binding & (np.abs(best.mu) < _CLEAR_MU)) == 0,
        "no other set of lines explains the prices": _no_other_lines(
            binding, *ends, per_row(grid.reactance_pu), lmp.shape[1]
        ),
        "each price holds for 0.5 MW more or less load": _basis_holds(
            binding, room_mw, marginal, unit_room_mw, fleet.bus, bus_factors, largest_factor
        ),
        "no price exceeds 2,000 $/MWh in size": total(np.abs(lmp) > _MAX_PRICE) == 0,
    }


@compiled
def _no_other_lines(binding: Bools, from_bus: Ints, to_bus: Ints, reactance_pu: Floats, n_buses: int) -> Bools:
    """Shadow prices can be moved around a loop without changing any bus price.

    So another set, no larger, explains the prices just when some line closes a loop of binding ones.
    """
    passes, group = np.ones(len(binding), dtype=np.bool_), np.empty(n_buses, dtype=np.int64)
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


@compiled
def _basis_holds(
    binding: Bools,
    room_mw: Floats,
    marginal: Bools,
    unit_room_mw: Floats,
    unit_bus: Ints,
    bus_factors: Floats,
    largest_factor: float,
) -> Bools:
    """Whether the marginal units can follow any one bus's load by 0.5 MW, with no other limit reached.

    Cost is linear for as long as they can, so it then changes by exactly that bus's price.
    """
    count, n_units = marginal.shape
    n_buses, n_lines = bus_factors.shape[1:]
    passes, system = np.zeros(count, dtype=np.bool_), np.empty((n_units, n_units + n_buses))
    for row in range(count):
        factors, lines, units = (
            bus_factors[min(row, len(bus_factors) - 1)],
            np.flatnonzero(binding[row]),
            np.flatnonzero(marginal[row]),
        )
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
        for line in range(n_lines if holds else 0):
            if binding[row, line] or room_mw[row, line] > _NUDGE_MW * (1 + most_moved) * largest_factor:
                continue
            for bus in range(n_buses):
                change = -factors[bus, line]
                for index in range(size):
                    change += system[index, size + bus] * factors[unit_bus[row, units[index]], line]
                holds &= _NUDGE_MW * abs(change) < room_mw[row, line] + 1e-7
        passes[row] = holds
    return passes

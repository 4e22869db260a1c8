"""Nodal prices as a story: which lines bind, which units are marginal, and what follows from the two."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.rows import total
from gridzoo.grid.interface import overload_mw, per_row
from gridzoo.solvers.dispatch import Dispatch
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.scenario import Scenario

ROUNDING = 0.005 + 1e-9  # $/MWh that two decimals may be off
_NUDGE_MW = 0.5
_CLEAR_MU = 0.5
_MAX_PRICE = 2000.0


@dataclass(frozen=True, eq=False)
class Prices(Batch):
    """An answer, in $/MWh. Padding buses and lines are not read."""

    lmp: Floats  # (batch, buses)
    congestion: Floats
    binding: Bools  # (batch, lines)
    mu: Floats

    @classmethod
    def consistent(cls, scenario: Scenario, energy_price: Floats, mu: Floats) -> "Prices":
        """The story that keeps all four identities, for (batch, 1) prices at bus 0."""
        binding = np.abs(mu) > ROUNDING
        mu = mu * binding
        congestion = scenario.grid.congestion_price(mu)
        return cls(energy_price + congestion, congestion, binding, mu)


def prices_from_choice(scenario: Scenario, line_votes: Floats, unit_votes: Floats) -> Prices:
    """Lines with votes above 0 bind, and for k of them the k + 1 units with most votes are marginal.

    Each marginal unit's bus has that unit's price. If that leaves the prices undetermined, or there are too few
    units, the line with fewest votes is dropped.
    """
    grid, fleet = scenario.grid, scenario.fleet
    factors = grid.shift_factors(slice(None), fleet.bus if isinstance(grid, Batch) else fleet.bus[:1])
    line_votes = line_votes * (grid.flow_max_mw < np.inf)  # padding, and lines with no limit, cannot bind
    price = np.ascontiguousarray(fleet.segment_price[..., 0])
    energy_price, mu = _solve_choice(line_votes, unit_votes, fleet.range_mw, price, np.ascontiguousarray(factors))
    return Prices.consistent(scenario, energy_price, mu)


@compiled
def _solve_choice(
    line_votes: Floats, unit_votes: Floats, range_mw: Floats, price: Floats, factors: Floats
) -> tuple[Floats, Floats]:
    count, n_units = price.shape
    energy_price, mu = np.zeros((count, 1)), np.zeros(line_votes.shape)
    lines, units = np.empty((2, n_units), dtype=np.int64)
    system, votes = np.empty((n_units, n_units + 1)), np.empty(max(n_units, line_votes.shape[1]))
    for row in range(count):
        for unit in range(n_units):
            votes[unit] = unit_votes[row, unit] + 2 if range_mw[row, unit] > 0 else 0.0
        n_marginal = _most_voted(votes[:n_units], units)
        for line in range(line_votes.shape[1]):
            votes[line] = line_votes[row, line]
        for size in range(min(_most_voted(votes[: line_votes.shape[1]], lines) + 1, n_marginal), 0, -1):
            for index in range(size):  # energy price - sum of PTDF x mu = the unit's price
                system[index, 0], system[index, size] = 1.0, price[row, units[index]]
                for other in range(1, size):
                    system[index, other] = -factors[min(row, len(factors) - 1), units[index], lines[other - 1]]
            if _eliminate(system, size, size + 1):
                energy_price[row, 0] = system[0, size]
                for other in range(1, size):
                    mu[row, lines[other - 1]] = system[other, size]
                break
    return energy_price, mu


@inlined
def _most_voted(votes: Floats, chosen: Ints) -> int:
    """Fill `chosen` with those whose votes are above 0, most first, and use up those votes. Returns how many."""
    for place in range(len(chosen)):
        best, most = -1, 0.0
        for index in range(len(votes)):
            if votes[index] > most:
                best, most = index, votes[index]
        if best < 0:
            return place
        chosen[place], votes[best] = best, 0.0
    return len(chosen)


@inlined
def _eliminate(system: Floats, size: int, width: int) -> bool:
    """Gauss-Jordan on the first `size` rows, leaving solutions in columns `size` to `width`. False if singular."""
    for pivot in range(size):
        best = pivot
        for other in range(pivot + 1, size):
            best = other if abs(system[other, pivot]) > abs(system[best, pivot]) else best
        if abs(system[best, pivot]) < 1e-7:
            return False
        scale = 1 / system[best, pivot]
        for column in range(pivot, width):
            scaled = system[best, column] * scale
            system[best, column] = system[pivot, column]
            system[pivot, column] = scaled
        for other in range(size):
            multiple = system[other, pivot] * (other != pivot)
            for column in range(pivot, width):
                system[other, column] -= multiple * system[pivot, column]
    return True


def marginal_units(scenario: Scenario, output_mw: Floats) -> Bools:
    return (output_mw > scenario.fleet.pmin_mw + 1e-6) & (output_mw < scenario.fleet.pmax_mw - 1e-6)


def one_right_answer(scenario: Scenario, best: Dispatch, lmp: Floats) -> Filters:
    """What makes the optimum's prices, binding lines and shadow prices the only true ones."""
    grid, fleet = scenario.grid, scenario.fleet
    room_mw = -overload_mw(grid, best.flow_mw)
    binding, marginal = room_mw < 1e-6, marginal_units(scenario, best.dispatch_mw)
    unit_room_mw = np.minimum(best.dispatch_mw - fleet.pmin_mw, fleet.pmax_mw - best.dispatch_mw)
    bus_factors = np.ascontiguousarray(grid.bus_factors if isinstance(grid, Batch) else grid.ptdf.T[None])
    ends = np.atleast_2d(grid.from_bus), np.atleast_2d(grid.to_bus)
    return {
        "a feasible dispatch exists": best.feasible,
        "each binding line has a clear shadow price": total(binding & (np.abs(best.mu) < _CLEAR_MU)) == 0,
        "no other set of lines explains the prices": _no_other_lines(
            binding, *ends, per_row(grid.reactance_pu), lmp.shape[1]
        ),
        "each price holds for 0.5 MW more or less load": _basis_holds(
            binding, room_mw, marginal, unit_room_mw, fleet.bus, bus_factors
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
    binding: Bools, room_mw: Floats, marginal: Bools, unit_room_mw: Floats, unit_bus: Ints, bus_factors: Floats
) -> Bools:
    """Whether the marginal units can follow any one bus's load by 0.5 MW, with no other limit reached.

    Cost is linear for as long as they can, so it then changes by exactly that bus's price.
    """
    count, n_units = marginal.shape
    n_buses, n_lines = bus_factors.shape[1:]
    passes, system, change = np.zeros(count, dtype=np.bool_), np.empty((n_units, n_units + n_buses)), np.empty(n_lines)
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
        holds = _eliminate(system, size, size + n_buses)
        for bus in range(n_buses if holds else 0):
            for line in range(n_lines):
                change[line] = -factors[bus, line]
            for index in range(size):
                response = system[index, size + bus]
                holds &= _NUDGE_MW * abs(response) < unit_room_mw[row, units[index]] + 1e-7
                for line in range(n_lines):
                    change[line] += response * factors[unit_bus[row, units[index]], line]
            for line in range(n_lines):
                holds &= binding[row, line] or _NUDGE_MW * abs(change[line]) < room_mw[row, line] + 1e-7
        passes[row] = holds
    return passes

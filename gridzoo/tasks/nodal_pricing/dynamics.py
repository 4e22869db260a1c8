"""Nodal prices as a story: which lines bind, which units are marginal, and what follows from the two."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.grid.fleet import Fleet
from gridzoo.grid.network import Network
from gridzoo.tasks.nodal_pricing.factors import congestion_price, in_blocks, is_large
from gridzoo.tasks.single_period.scenario import Scenario

ROUNDING = 0.005 + 1e-9  # $/MWh that two decimals may be off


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
        congestion = congestion_price(scenario.grid, mu)
        return cls(energy_price + congestion, congestion, binding, mu)


def prices_from_choice(scenario: Scenario, line_votes: Floats, unit_votes: Floats) -> Prices:
    """Lines with votes above 0 bind, and for k of them the k + 1 units with most votes are marginal.

    Each marginal unit's bus has that unit's price. If that leaves the prices undetermined, or there are too few
    units, the line with fewest votes is dropped.
    """
    grid, fleet = scenario.grid, scenario.fleet
    line_votes = line_votes * (grid.flow_max_mw < np.inf)  # padding, and lines with no limit, cannot bind
    if is_large(grid):
        return Prices.consistent(scenario, *_choose_on_voted_lines(grid, fleet, line_votes, unit_votes))
    factors = grid.shift_factors(slice(None), fleet.bus if isinstance(grid, Batch) else fleet.bus[:1])
    return Prices.consistent(scenario, *_choose(fleet, line_votes, unit_votes, factors))


def _choose(fleet: Fleet, line_votes: Floats, unit_votes: Floats, factors: Floats) -> tuple[Floats, Floats]:
    price = np.ascontiguousarray(fleet.segment_price[..., 0])
    return _solve_choice(line_votes, unit_votes, fleet.range_mw, price, fleet.bus, np.ascontiguousarray(factors))


def _choose_on_voted_lines(
    network: Network, fleet: Fleet, line_votes: Floats, unit_votes: Floats
) -> tuple[Floats, Floats]:
    """`_choose`, with factors only for the lines that can bind: there are fewer than buses with a unit."""
    energy_price = np.zeros((len(line_votes), 1))
    mu = np.zeros(line_votes.shape)
    most_lines = len(np.unique(fleet.bus[0]))
    for row, votes in enumerate(line_votes):
        only = slice(row, row + 1)
        lines = (-votes).argsort(kind="stable")[: min(most_lines, int(np.count_nonzero(votes > 0)))]
        blocks = [network.shift_factors(block, fleet.bus[only]) for block in in_blocks(network, lines)]
        factors = np.concatenate(blocks, axis=2)
        energy_price[only], mu[only, lines] = _choose(fleet[only], votes[lines][None], unit_votes[only], factors)
    return energy_price, mu


@compiled
def _solve_choice(
    line_votes: Floats, unit_votes: Floats, range_mw: Floats, price: Floats, bus: Ints, factors: Floats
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
        size = min(
            _most_voted(votes[: line_votes.shape[1]], lines) + 1, _at_distinct_buses(units[:n_marginal], bus[row])
        )
        while size:
            for index in range(size):  # energy price - sum of PTDF x mu = the unit's price
                system[index, 0], system[index, size] = 1.0, price[row, units[index]]
                for other in range(1, size):
                    system[index, other] = -factors[min(row, len(factors) - 1), units[index], lines[other - 1]]
            rank = eliminate(system, size, size + 1)
            if rank == size:
                energy_price[row, 0] = system[0, size]
                for other in range(1, size):
                    mu[row, lines[other - 1]] = system[other, size]
                break
            size = rank  # every larger system holds the column that failed
    return energy_price, mu


@inlined
def _at_distinct_buses(units: Ints, bus: Ints) -> int:
    """How many of `units`, from the first, share no bus. A system with two at one bus is singular."""
    for count in range(len(units)):
        for earlier in range(count):
            if bus[units[earlier]] == bus[units[count]]:
                return count
    return len(units)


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
def eliminate(system: Floats, size: int, width: int) -> int:
    """Gauss-Jordan on the first `size` rows, leaving solutions in columns `size` to `width`.

    Returns how many columns it cleared, which is under `size` if the system is singular.
    """
    for pivot in range(size):
        best = pivot
        for other in range(pivot + 1, size):
            best = other if abs(system[other, pivot]) > abs(system[best, pivot]) else best
        if abs(system[best, pivot]) < 1e-7:
            return pivot
        scale = 1 / system[best, pivot]
        for column in range(pivot, width):
            scaled = system[best, column] * scale
            system[best, column] = system[pivot, column]
            system[pivot, column] = scaled
        for other in range(size):
            multiple = system[other, pivot] * (other != pivot)
            for column in range(pivot, width):
                system[other, column] -= multiple * system[pivot, column]
    return size


def marginal_units(scenario: Scenario, output_mw: Floats) -> Bools:
    return (output_mw > scenario.fleet.pmin_mw + 1e-6) & (output_mw < scenario.fleet.pmax_mw - 1e-6)

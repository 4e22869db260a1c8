"""Nodal prices as a story: which lines bind, which units are marginal, and what follows from the two."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.rows import Ranking, clear_ranking, rank
from gridzoo.grid.fleet import Fleet
from gridzoo.tasks.single_period.snapshot import Snapshot

ROUNDING = 0.005 + 1e-9  # $/MWh that two decimals may be off
_LIFT = 2.0  # makes every unit's vote positive, since any unit with a range may be marginal
_FIRST_PLACES = 24


@dataclass(frozen=True, eq=False)
class Prices(Batch):
    """An answer, in $/MWh. Padding buses and lines are not read."""

    lmp: Floats  # (batch, buses)
    congestion: Floats
    binding: Bools  # (batch, lines)
    mu: Floats

    @classmethod
    def consistent(cls, snapshot: Snapshot, energy_price: Floats, mu: Floats) -> "Prices":
        """The story that keeps all four identities, for (batch, 1) prices at bus 0."""
        binding = np.abs(mu) > ROUNDING
        mu = mu * binding
        congestion = snapshot.grid.congestion_price(mu)
        return cls(energy_price + congestion, congestion, binding, mu)


def prices_from_choice(snapshot: Snapshot, line_votes: Floats, unit_votes: Floats) -> Prices:
    """Lines with votes above 0 bind, and for k of them the k + 1 units with most votes are marginal.

    Each marginal unit's bus has that unit's price. If that leaves the prices undetermined, or there are too few
    units, the line with fewest votes is dropped.
    """
    grid = snapshot.grid
    fleet = snapshot.fleet
    line_votes = line_votes * (grid.flow_max_mw < np.inf)  # padding, and lines with no limit, cannot bind
    if not grid.is_large:
        return Prices.consistent(snapshot, *_choose(fleet, line_votes, unit_votes, fleet.bus, grid.bus_factors))

    # Only the lines that can bind need factors, and there are fewer of those than buses with a unit.
    energy_price = np.zeros((len(line_votes), 1))
    mu = np.zeros(line_votes.shape)
    buses, place = np.unique(fleet.bus[:1], return_inverse=True)
    for row, votes in enumerate(line_votes):
        only = slice(row, row + 1)
        lines = (-votes).argsort(kind="stable")[: min(len(buses), int(np.count_nonzero(votes > 0)))]
        factors = grid.shift_factors(lines, buses[None])
        energy_price[only], mu[only, lines] = _choose(fleet[only], votes[lines][None], unit_votes[only], place, factors)
    return Prices.consistent(snapshot, energy_price, mu)


def _choose(fleet: Fleet, line_votes: Floats, unit_votes: Floats, bus: Ints, factors: Floats) -> tuple[Floats, Floats]:
    """The (batch, 1) price at bus 0, and mu. Each unit's `bus` is its place in (batch or 1, buses, lines) `factors`."""
    price = np.ascontiguousarray(fleet.segment_price[..., 0])
    return _solve_choice(line_votes, unit_votes, fleet.range_mw, price, bus, factors)


@compiled
def _solve_choice(
    line_votes: Floats, unit_votes: Floats, range_mw: Floats, price: Floats, bus: Ints, factors: Floats
) -> tuple[Floats, Floats]:
    count, n_units = price.shape
    energy_price = np.zeros((count, 1))
    mu = np.zeros(line_votes.shape)
    lines, units = np.empty((2, n_units), dtype=np.int64)
    votes, keys = np.empty((2, n_units))
    system = np.empty((n_units, n_units + 1))
    for row in range(count):
        own_factors = factors[min(row, len(factors) - 1)]
        for unit in range(n_units):
            votes[unit] = unit_votes[row, unit] + _LIFT if range_mw[row, unit] > 0 else 0.0
        n_marginal = places = 0
        while n_marginal == places:  # the list mostly ends early, so rank no further than need be
            places = max(_FIRST_PLACES, 4 * places)
            n_marginal = _at_distinct_buses(units[: _rank_votes(votes, (units[:places], keys[:places]))], bus[row])
        size = min(int(np.count_nonzero(line_votes[row] > 0)) + 1, n_marginal)
        width = min(size, _FIRST_PLACES)  # a large system mostly fails in its first columns, so try those alone
        while size:
            _rank_votes(line_votes[row], (lines[:width], keys[:width]))
            for index in range(size):  # energy price - sum of PTDF x mu = the unit's price
                system[index, 0] = 1.0
                system[index, size] = price[row, units[index]]
                for other in range(1, width):
                    system[index, other] = -own_factors[bus[row, units[index]], lines[other - 1]]
            cleared = eliminate(system, size, size + 1 if width == size else width)
            if cleared == size:
                energy_price[row, 0] = system[0, size]
                for other in range(1, size):
                    mu[row, lines[other - 1]] = system[other, size]
                break
            if cleared < width:
                size = cleared  # every larger system holds the column that failed
            width = size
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
def _rank_votes(votes: Floats, ranking: Ranking) -> int:
    """Rank the votes above 0, and count the places that they fill."""
    clear_ranking(ranking)
    count = 0
    for index in range(len(votes)):
        if votes[index] > 0:
            rank(ranking, index, votes[index], 0.0)
            count += 1
    return min(count, len(ranking[0]))


@inlined
def eliminate(system: Floats, size: int, width: int) -> int:
    """Gauss-Jordan on the first `size` rows, leaving solutions in columns `size` to `width`.

    Returns how many columns it cleared, which is under `size` if the system is singular or narrow.
    """
    for pivot in range(min(size, width)):
        best = pivot
        for other in range(pivot + 1, size):
            best = other if abs(system[other, pivot]) > abs(system[best, pivot]) else best
        if abs(system[best, pivot]) < 1e-7:
            return pivot
        scale = 1 / system[best, pivot]
        for column in range(pivot, width):
            system[best, column], system[pivot, column] = system[pivot, column], system[best, column] * scale
        source = system[pivot, pivot:width]
        for other in range(size):
            if other != pivot:
                add_multiple(system[other, pivot:width], -system[other, pivot], source)
    return min(size, width)


@inlined
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += multiple * source[index]


def marginal_units(snapshot: Snapshot, output_mw: Floats) -> Bools:
    return (output_mw > snapshot.fleet.pmin_mw + 1e-6) & (output_mw < snapshot.fleet.pmax_mw - 1e-6)

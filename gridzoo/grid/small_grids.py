"""Batches of small connected grids, each with its own lines, and how they are drawn at random."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws
from gridzoo.core.rows import pick
from gridzoo.grid.interface import PLAIN_FACTOR_BOUND, line_arrays
from gridzoo.grid.links import NO_LINKS, Links
from gridzoo.grid.outages import find_bridges, outage_factors


@dataclass(frozen=True, eq=False)
class SmallGrids(Batch):
    """A `Grid` with dense shift factors, padded to one size. Bus 0 is the reference.

    Real buses and lines come first. A padding line has infinite reactance and limit, and carries nothing.
    """

    links: ClassVar[Links] = NO_LINKS
    is_shared: ClassVar[bool] = False
    is_large: ClassVar[bool] = False
    factor_bound: ClassVar[float] = PLAIN_FACTOR_BOUND
    n_buses: Ints  # (batch,)
    from_bus: Ints  # (batch, lines)
    to_bus: Ints
    reactance_pu: Floats
    flow_min_mw: Floats
    flow_max_mw: Floats
    bus_factors: Floats  # (batch, buses, lines): the PTDF, transposed

    @property
    def shift_mw(self) -> Floats:
        return np.zeros(self.from_bus.shape)

    @property
    def real_size(self) -> tuple[int, int]:
        return int(self.n_buses[0]), int(np.isfinite(self.reactance_pu[0]).sum())

    @property
    def island(self) -> Ints:
        return np.zeros(self.bus_factors.shape[1], dtype=np.int64)

    @property
    def outages(self) -> Ints:
        """Every line. Padding and bridges have LODFs of 0, so their loss asks for nothing more."""
        return np.arange(self.from_bus.shape[1])

    @property
    def ranked_outages(self) -> Ints:
        return self.outages[None].astype(np.uint16)

    @property
    def bridges(self) -> Ints:
        """Those of any grid of the batch."""
        return np.flatnonzero(self._is_bridge().any(axis=0))

    @property
    def lodf(self) -> Floats:
        can_fail = (self.reactance_pu < np.inf) & ~self._is_bridge()
        return outage_factors(self.bus_factors, self.from_bus, self.to_bus, can_fail)

    def _is_bridge(self) -> Bools:
        return find_bridges(self.bus_factors.shape[1], self.from_bus, self.to_bus, self.reactance_pu < np.inf)

    def line_blocks(self, lines: Ints) -> list[Ints]:
        return [lines]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"n_buses": self.n_buses, **line_arrays(self)}

    def flow_mw(self, injection_mw: Floats) -> Floats:
        return (injection_mw[:, None] @ self.bus_factors)[:, 0]

    def shift_factors(self, lines: Ints | slice, buses: Ints) -> Floats:
        return pick(self.bus_factors, buses)[..., lines]

    def line_factors(self, lines: Ints, buses: Ints) -> Floats:
        count, n_buses, n_lines = self.bus_factors.shape
        row_start = (buses + n_buses * np.arange(count)[:, None]) * n_lines
        return self.bus_factors.take(row_start[..., None] + lines[:, None, :])

    def congestion_price(self, mu: Floats) -> Floats:
        return -(self.bus_factors @ mu[..., None])[..., 0]


@dataclass(frozen=True, eq=False)
class Topologies(Batch):
    """Which buses are joined, before the lines have reactances or limits."""

    n_buses: Ints  # (batch,)
    from_bus: Ints  # (batch, lines)
    to_bus: Ints
    has_line: Bools

    def with_random_directions(self, draws: Draws) -> "Topologies":
        turned = draws.uniform(0, 1, self.has_line.shape[1]) < 0.5
        ends = np.where(turned, self.to_bus, self.from_bus), np.where(turned, self.from_bus, self.to_bus)
        return Topologies(self.n_buses, *ends, self.has_line)

    def with_lines(self, max_buses: int, reactance_pu: Floats, limit_mw: Floats) -> SmallGrids:
        reactance_pu = np.where(self.has_line, reactance_pu, np.inf)
        limit_mw = np.where(self.has_line, limit_mw, np.inf)
        factors = _bus_factors(self.n_buses, self.from_bus, self.to_bus, reactance_pu, max_buses)
        return SmallGrids(self.n_buses, self.from_bus, self.to_bus, reactance_pu, -limit_mw, limit_mw, factors)


def random_topologies(
    draws: Draws, n_buses: Ints, extra_lines: Ints, max_buses: int, max_lines: int, has_bridges: bool = True
) -> Topologies:
    """A random tree, and `extra_lines` more between pairs that it leaves unjoined, up to `max_lines` in all.

    Without `has_bridges`, the tree is a path through the buses in random order, and the first extra line closes
    it into a ring. Lines are listed in order of bus.
    """
    first: Ints
    if has_bridges:
        first = np.arange(max_buses)[None]
        second = draws.integers(0, np.arange(max_buses) - 1, max_buses)
    else:
        first = random_buses(draws, n_buses, max_buses)
        second = pick(first, (np.arange(max_buses) + 1) % n_buses[:, None])
    n_lines = np.minimum(n_buses - 1 + extra_lines, np.minimum(n_buses * (n_buses - 1) // 2, max_lines))
    chances = draws.uniform(0, 1, max_buses * (max_buses - 1) // 2)
    from_bus, to_bus = _join(n_buses, n_lines, first, second, chances, max_lines)
    return Topologies(n_buses, from_bus, to_bus, np.arange(max_lines) < n_lines[:, None])


@compiled
def _join(
    n_buses: Ints, n_lines: Ints, first: Ints, second: Ints, chances: Floats, max_lines: int
) -> tuple[Ints, Ints]:
    """Join each `first` bus to its `second`, and fill up to `n_lines` with an even choice of the other pairs."""
    from_bus, to_bus = np.zeros((2, len(n_buses), max_lines), dtype=np.int64)
    is_fixed = np.empty((first.shape[1], first.shape[1]), dtype=np.bool_)
    for row, size in enumerate(n_buses):
        is_fixed[:] = False
        wanted = n_lines[row]
        unseen = size * (size - 1) // 2
        for index in range(size):
            start, stop = first[min(row, len(first) - 1), index], second[row, index]
            if start != stop:
                is_fixed[min(start, stop), max(start, stop)] = True
                wanted -= 1
                unseen -= 1
        line = 0
        for start in range(size):
            for stop in range(start + 1, size):
                is_joined = is_fixed[start, stop]
                if not is_joined:  # selection sampling: take a pair with chance wanted / unseen
                    is_joined = chances[row, unseen - 1] * unseen < wanted
                    wanted -= is_joined
                    unseen -= 1
                if is_joined:
                    from_bus[row, line], to_bus[row, line] = start, stop
                    line += 1
    return from_bus, to_bus


def random_buses(draws: Draws, n_buses: Ints, max_buses: int) -> Ints:
    """(batch, max_buses): each grid's buses in random order, then its padding."""
    return (draws.uniform(0, 1, max_buses) + (np.arange(max_buses) >= n_buses[:, None])).argsort(axis=1)


@compiled
def _bus_factors(n_buses: Ints, from_bus: Ints, to_bus: Ints, reactance_pu: Floats, max_buses: int) -> Floats:
    """Inverts each Laplacian less bus 0 in place. It is positive definite, so no rows are exchanged."""
    count, n_lines = from_bus.shape
    factors = np.zeros((count, max_buses, n_lines))
    angles = np.empty((max_buses, max_buses))
    for row in range(count):
        size = n_buses[row]
        angles[:] = 0
        for line in range(n_lines):
            start, end = from_bus[row, line], to_bus[row, line]
            susceptance = 1 / reactance_pu[row, line]
            angles[start, start] += susceptance
            angles[end, end] += susceptance
            angles[start, end] -= susceptance
            angles[end, start] -= susceptance
        for pivot in range(1, size):
            scale = 1 / angles[pivot, pivot]
            angles[pivot, pivot] = 1.0
            for column in range(1, size):
                angles[pivot, column] *= scale
            for other in range(1, size):
                multiple = angles[other, pivot]
                if other != pivot and multiple != 0:
                    angles[other, pivot] = 0.0
                    for column in range(1, size):
                        angles[other, column] -= multiple * angles[pivot, column]
        angles[:, 0] = 0
        for line in range(n_lines):
            start, end = from_bus[row, line], to_bus[row, line]
            susceptance = 1 / reactance_pu[row, line]
            if susceptance != 0:
                for bus in range(1, size):
                    factors[row, bus, line] = susceptance * (angles[bus, start] - angles[bus, end])
    return factors

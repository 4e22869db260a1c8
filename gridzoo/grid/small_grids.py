"""Batches of small connected grids, each with its own lines, and how they are drawn at random."""

from dataclasses import dataclass

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.compiled import compiled
from gridzoo.core.draws import Draws
from gridzoo.core.rows import pick


@dataclass(frozen=True, eq=False)
class SmallGrids(Batch):
    """A `Grid` with dense shift factors, padded to one size. Bus 0 is the reference.

    Real buses and lines come first. A padding line has infinite reactance and limit, and carries nothing.
    """

    n_buses: Ints  # (batch,)
    from_bus: Ints  # (batch, lines)
    to_bus: Ints
    reactance_pu: Floats
    flow_min_mw: Floats
    flow_max_mw: Floats
    bus_factors: Floats  # (batch, buses, lines): the PTDF, transposed

    @property
    def island(self) -> Ints:
        return np.zeros(self.bus_factors.shape[1], dtype=np.int64)

    def flow_mw(self, injection_mw: Floats) -> Floats:
        return _flows(injection_mw, self.bus_factors)

    def shift_factors(self, lines: Ints | slice, buses: Ints) -> Floats:
        return pick(self.bus_factors, buses)[..., lines]

    def line_factors(self, lines: Ints, buses: Ints) -> Floats:
        count, n_buses, n_lines = self.bus_factors.shape
        row_start = (buses + n_buses * np.arange(count)[:, None]) * n_lines
        return self.bus_factors.take(row_start[..., None] + lines[:, None, :])

    def congestion_price(self, mu: Floats) -> Floats:
        return -np.einsum("bnl,bl->bn", self.bus_factors, mu)


@dataclass(frozen=True, eq=False)
class Topologies(Batch):
    """Which buses are joined, before the lines have reactances or limits."""

    n_buses: Ints  # (batch,)
    from_bus: Ints  # (batch, lines)
    to_bus: Ints
    has_line: Bools

    def with_lines(self, max_buses: int, reactance_pu: Floats, limit_mw: Floats) -> SmallGrids:
        reactance_pu = np.where(self.has_line, reactance_pu, np.inf)
        limit_mw = np.where(self.has_line, limit_mw, np.inf)
        factors = _bus_factors(self.n_buses, self.from_bus, self.to_bus, reactance_pu, max_buses)
        return SmallGrids(self.n_buses, self.from_bus, self.to_bus, reactance_pu, -limit_mw, limit_mw, factors)


def random_topologies(draws: Draws, n_buses: Ints, extra_lines: Ints, max_buses: int, max_lines: int) -> Topologies:
    """A random tree, and `extra_lines` more between pairs that it leaves unjoined, up to `max_lines` in all."""
    low_bus, high_bus = np.triu_indices(max_buses, 1)
    parent = draws.integers(0, np.arange(max_buses) - 1, max_buses)  # each bus joins an earlier one
    priority = draws.uniform(0, 1, len(low_bus))
    priority -= parent[:, high_bus] == low_bus
    priority += 2 * (high_bus >= n_buses[:, None])
    n_lines = np.minimum(n_buses - 1 + extra_lines, n_buses * (n_buses - 1) // 2)
    has_line = np.arange(max_lines) < n_lines[:, None]
    # Pairs are listed in order of bus, with the padding last.
    pair = np.sort(np.where(has_line, priority.argsort(axis=1)[:, :max_lines], len(low_bus)), axis=1)
    return Topologies(n_buses, np.append(low_bus, 0)[pair], np.append(high_bus, 0)[pair], has_line)


def random_buses(draws: Draws, n_buses: Ints, max_buses: int) -> Ints:
    """(batch, max_buses): each grid's buses in random order, then its padding."""
    return (draws.uniform(0, 1, max_buses) + (np.arange(max_buses) >= n_buses[:, None])).argsort(axis=1)


@compiled
def _flows(injection_mw: Floats, bus_factors: Floats) -> Floats:
    count, n_buses, n_lines = bus_factors.shape
    flow_mw = np.zeros((count, n_lines))
    for row in range(count):
        for bus in range(1, n_buses):
            injected_mw = injection_mw[row, bus]
            for line in range(n_lines):
                flow_mw[row, line] += injected_mw * bus_factors[row, bus, line]
    return flow_mw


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
            start, end, susceptance = from_bus[row, line], to_bus[row, line], 1 / reactance_pu[row, line]
            angles[start, start] += susceptance
            angles[end, end] += susceptance
            angles[start, end] -= susceptance
            angles[end, start] -= susceptance
        for pivot in range(1, size):
            scale, angles[pivot, pivot] = 1 / angles[pivot, pivot], 1.0
            for column in range(1, size):
                angles[pivot, column] *= scale
            for other in range(1, size):
                if other != pivot and angles[other, pivot] != 0:
                    multiple, angles[other, pivot] = angles[other, pivot], 0.0
                    for column in range(1, size):
                        angles[other, column] -= multiple * angles[pivot, column]
        for bus in range(size):
            angles[bus, 0] = 0
        for line in range(n_lines):
            start, end, susceptance = from_bus[row, line], to_bus[row, line], 1 / reactance_pu[row, line]
            if susceptance != 0:
                for bus in range(1, size):
                    factors[row, bus, line] = susceptance * (angles[bus, start] - angles[bus, end])
    return factors

"""DC power flow on grids whose lines open and close, in time that grows about as the number of lines.

Buses are eliminated one by one with the star-mesh transform: a bus with susceptances w to its neighbours becomes
w_i w_j / sum(w) between each pair of them. An open line has w = 0, so one order serves every state of the switches.
A bus that is left with no neighbour is the last of its island, and is that island's reference.
"""

import heapq
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place


class Sparsity(NamedTuple):
    """Where the factors have entries, whichever lines are open. An edge joins a bus to one that is eliminated later."""

    order: Ints  # the buses
    first_edge: Ints  # of each, in that order, and then the number of edges
    far_bus: Ints  # of each edge
    mesh_edge: Ints  # the edge that each pair of one bus's edges adds to


class Factors(NamedTuple):
    sparsity: Sparsity
    weight: Floats  # of each edge
    per_total: Floats  # 1 / the weight of each bus's edges, in the order of elimination
    island: Ints  # of each bus, named by one of its buses


class Elimination:
    """An order that takes the bus with the fewest neighbours first, for any subset of the given pairs of buses."""

    def __init__(self, n_buses: int, pairs: Iterable[tuple[int, int]]) -> None:
        neighbours: list[set[int]] = [set() for _ in range(n_buses)]
        for first, second in pairs:
            if first != second:
                neighbours[first].add(second)
                neighbours[second].add(first)
        stars: dict[int, list[int]] = {}
        queue = sorted((len(near), bus) for bus, near in enumerate(neighbours))
        while queue:
            degree, bus = heapq.heappop(queue)
            if bus not in stars and degree == len(neighbours[bus]):
                stars[bus] = sorted(neighbours[bus])
                for near in stars[bus]:
                    neighbours[near] = (neighbours[near] | neighbours[bus]) - {bus, near}
                    heapq.heappush(queue, (len(neighbours[near]), near))
        ends = np.array([(bus, near) for bus, star in stars.items() for near in star], dtype=np.int64).reshape(-1, 2)
        self.n_buses = n_buses
        self._sorted_keys, self._by_key = np.unique(self._keys(*ends.T), return_index=True)
        meshes = np.array([pair for star in stars.values() for pair in combinations(star, 2)], np.int64).reshape(-1, 2)
        self.sparsity = Sparsity(
            order=np.array(list(stars), np.uint32),
            first_edge=np.cumsum([0, *map(len, stars.values())], dtype=np.uint32),
            far_bus=ends[:, 1].astype(np.uint32),
            mesh_edge=self.edges(*meshes.T).astype(np.uint32),
        )

    def __deepcopy__(self, memo: dict[int, object]) -> "Elimination":
        return self

    def edges(self, from_bus: Ints, to_bus: Ints) -> Ints:
        """Where the susceptance of each line, between two different buses, belongs."""
        return self._by_key[np.searchsorted(self._sorted_keys, self._keys(from_bus, to_bus))]

    def _keys(self, from_bus: Ints, to_bus: Ints) -> Ints:
        return np.minimum(from_bus, to_bus).astype(np.int64) * self.n_buses + np.maximum(from_bus, to_bus)


@in_place
def eliminate(factors: Factors) -> None:
    """Fill in the factors, whose `weight` starts as each edge's susceptance."""
    sparsity, weight, per_total, island = factors
    pair = np.uint32(0)  # unsigned indices spare the check for a negative one
    for index in range(len(sparsity.order)):
        first, end = sparsity.first_edge[index], sparsity.first_edge[index + 1]
        total = 0.0
        for edge in range(first, end):
            total += weight[edge]
        per_total[index] = 1 / total if total != 0 else 0.0
        for edge in range(first, end):
            share = weight[edge] * per_total[index]
            for other in range(np.uint32(edge + 1), end):
                weight[sparsity.mesh_edge[pair]] += share * weight[other]
                pair = np.uint32(pair + 1)
    for index in range(len(sparsity.order) - 1, -1, -1):
        bus = sparsity.order[index]
        island[bus] = bus
        for edge in range(sparsity.first_edge[index], sparsity.first_edge[index + 1]):
            if weight[edge] != 0:
                island[bus] = island[sparsity.far_bus[edge]]
                break


@in_place
def solve_angles(factors: Factors, values: Floats) -> None:
    """Turn `values` from the injections at the buses into their angles."""
    sparsity = factors.sparsity
    for index, bus in enumerate(sparsity.order):
        passed_on = values[bus] * factors.per_total[index]
        for edge in range(sparsity.first_edge[index], sparsity.first_edge[index + 1]):
            values[sparsity.far_bus[edge]] += factors.weight[edge] * passed_on
    for index in range(len(sparsity.order) - 1, -1, -1):
        pull = values[sparsity.order[index]]
        for edge in range(sparsity.first_edge[index], sparsity.first_edge[index + 1]):
            pull += factors.weight[edge] * values[sparsity.far_bus[edge]]
        values[sparsity.order[index]] = pull * factors.per_total[index]

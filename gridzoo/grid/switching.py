"""DC power flow on grids whose lines open and close, in time that grows about as the number of lines.

Buses are eliminated one by one with the star-mesh transform: a bus with susceptances w to its neighbours becomes
w_i w_j / sum(w) between each pair of them. An open line has w = 0, so one plan serves every state of the switches.
A bus that is left with no neighbour is the last of its island, and is that island's reference.
"""

import heapq
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place

# The buses in order; where each one's edges begin; each edge's far bus; and the edge that each pair of them adds to.
Plan = tuple[Ints, ...]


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
        self.n_buses, self.n_edges = n_buses, len(ends)
        keys = self._keys(ends[:, 0], ends[:, 1])
        self._by_key, self._sorted_keys = keys.argsort(), np.sort(keys)
        meshes = np.array([pair for star in stars.values() for pair in combinations(star, 2)], np.int64).reshape(-1, 2)
        first_edge = np.cumsum([0, *map(len, stars.values())])
        parts = list(stars), first_edge, ends[:, 1], self.edges(meshes[:, 0], meshes[:, 1])
        self.plan: Plan = tuple(np.array(part, dtype=np.uint32) for part in parts)

    def __deepcopy__(self, memo: dict[int, object]) -> "Elimination":
        return self

    def edges(self, from_bus: Ints, to_bus: Ints) -> Ints:
        """Where the susceptance of each line, between two different buses, belongs."""
        return self._by_key[np.searchsorted(self._sorted_keys, self._keys(from_bus, to_bus))]

    def _keys(self, from_bus: Ints, to_bus: Ints) -> Ints:
        return np.minimum(from_bus, to_bus).astype(np.int64) * self.n_buses + np.maximum(from_bus, to_bus)


@in_place
def eliminate(plan: Plan, weight: Floats, per_total: Floats, island: Ints) -> None:
    """Turn each edge's susceptance into the factors that `solve_angles` takes, and name each bus's island by a bus."""
    order, first_edge, far_bus, mesh_edge = plan
    pair = np.int64(0)
    for index in range(len(order)):
        first, end, total = first_edge[index], first_edge[index + 1], 0.0
        for edge in range(first, end):
            total += weight[edge]
        per_total[index] = 1 / total if total != 0 else 0.0
        for edge in range(first, end):
            share = weight[edge] * per_total[index]
            if share != 0:
                for other in range(edge + 1, end):
                    weight[mesh_edge[np.uint32(pair + other - edge - 1)]] += share * weight[np.uint32(other)]
            pair += np.int64(end - edge) - 1
    for index in range(len(order) - 1, -1, -1):
        island[order[index]] = order[index]
        for edge in range(first_edge[index], first_edge[index + 1]):
            if weight[edge] != 0:
                island[order[index]] = island[far_bus[edge]]
                break


@in_place
def solve_angles(plan: Plan, weight: Floats, per_total: Floats, values: Floats) -> None:
    """Turn `values` from the injections at the buses into their angles."""
    order, first_edge, far_bus, _ = plan
    for index in range(len(order)):
        passed_on = values[order[index]] * per_total[index]
        for edge in range(first_edge[index], first_edge[index + 1]):
            values[far_bus[edge]] += weight[edge] * passed_on
    for index in range(len(order) - 1, -1, -1):
        pull = values[order[index]]
        for edge in range(first_edge[index], first_edge[index + 1]):
            pull += weight[edge] * values[far_bus[edge]]
        values[order[index]] = pull * per_total[index]

"""The loss of one line: which losses split a grid, and where the others send their flow. Written for batches."""

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled

RANK_RATIO = 1.25  # how far `rank_outages` may stray from an exact sort


@compiled
def find_bridges(n_buses: int, from_bus: Ints, to_bus: Ints, closed: Bools) -> Bools:
    """(batch, lines): the closed lines that lie on no loop, by depth-first search for low links.

    Line i has two ends, 2i and 2i + 1, and each bus keeps a linked list of the ends that leave it.
    """
    count, n_lines = from_bus.shape
    is_bridge = np.zeros((count, n_lines), dtype=np.bool_)
    far_bus, next_end = np.empty((2, 2 * n_lines), dtype=np.int64)
    first_end, found_at, low_link, came_by = np.empty((4, n_buses), dtype=np.int64)
    for row in range(count):
        first_end[:] = found_at[:] = -1
        for end in range(2 * n_lines):
            if closed[row, end // 2]:
                ends = from_bus[row, end // 2], to_bus[row, end // 2]
                far_bus[end] = ends[1 - end % 2]
                next_end[end] = first_end[ends[end % 2]]
                first_end[ends[end % 2]] = end
        clock = 0
        for root in range(n_buses):
            if found_at[root] >= 0:
                continue
            bus = root
            found_at[root] = low_link[root] = clock
            came_by[root] = -2  # an end of no line
            while bus != root or first_end[bus] >= 0:
                end = first_end[bus]
                if end < 0:  # this bus is finished, so go back along the line that led here
                    parent = far_bus[came_by[bus] ^ 1]
                    is_bridge[row, came_by[bus] // 2] = low_link[bus] > found_at[parent]
                    low_link[parent] = min(low_link[parent], low_link[bus])
                    bus = parent
                    continue
                first_end[bus] = next_end[end]
                neighbour = far_bus[end]
                if found_at[neighbour] < 0:
                    clock += 1
                    bus = neighbour
                    found_at[bus] = low_link[bus] = clock
                    came_by[bus] = end
                elif end // 2 != came_by[bus] // 2:
                    low_link[bus] = min(low_link[bus], found_at[neighbour])
    return is_bridge


@compiled
def outage_factors(bus_factors: Floats, from_bus: Ints, to_bus: Ints, can_fail: Bools) -> Floats:
    """(batch, outages, lines) LODFs: the share of a lost line's flow that each line takes, and -1 for its own.

    With h the flows of 1 MW sent between the lost line's ends, LODF = h / (1 - its own h). Other rows are 0.
    """
    count, _, n_lines = bus_factors.shape
    lodf = np.zeros((count, n_lines, n_lines))
    for row in range(count):
        for lost in range(n_lines):
            if can_fail[row, lost]:
                start, stop = from_bus[row, lost], to_bus[row, lost]
                scale = 1 / (1 - bus_factors[row, start, lost] + bus_factors[row, stop, lost])
                for line in range(n_lines):
                    lodf[row, lost, line] = scale * (bus_factors[row, start, line] - bus_factors[row, stop, line])
                lodf[row, lost, lost] = -1.0
    return lodf


def rank_outages(lodf: Floats, outages: Ints) -> Ints:
    """(lines, outages): each line's outages, in an order where no LODF is over `RANK_RATIO` times an earlier one.

    LODFs under 1e-11 count as equal. So coarse an order needs only a radix sort, and keeps ties in the lines' order.
    """
    ranked = np.empty((len(lodf), len(outages)), dtype=np.uint16)  # holds any line of a network that has LODFs
    for line in range(len(lodf)):
        size = np.log(np.maximum(np.abs(lodf[outages, line]), 1e-11)) / np.log(RANK_RATIO)
        ranked[line] = outages[(-size.round()).astype(np.int16).argsort(kind="stable")]
    return ranked


@compiled
def post_outage_flows(flow_mw: Floats, lodf: Floats, outages: Ints) -> Floats:
    """(batch, outages, lines) flows on one network, whose `lodf` is (lines, lines)."""
    after_mw = np.empty((len(flow_mw), len(outages), flow_mw.shape[1]))
    for row in range(len(flow_mw)):
        for index, lost in enumerate(outages):
            lost_mw = flow_mw[row, lost]
            for line in range(flow_mw.shape[1]):
                after_mw[row, index, line] = flow_mw[row, line] + lodf[lost, line] * lost_mw
    return after_mw

"""Next hour as a linear model: what more supply or less load at a bus does to its island and the most loaded lines."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.grid.switching import Plan, solve_angles
from gridzoo.tasks.emergency_ops.dynamics import TINY_MW, Work, covered_share
from gridzoo.tasks.emergency_ops.world import Records

_WATCHED, SAFE_LOADING = 3, 0.97

# Per bus: its island. Per island: supply, wanted and weighted wanted MW. Per watched line: its shift factors; and its
# island, its limit, the flow that no injection causes, and its sums of factor x supply and of factor x wanted MW.
Outlook = tuple[Ints, Floats, Floats, Floats]
_SUPPLY, _WANTED, _WEIGHTED = range(3)
_ISLAND, _LIMIT, _FIXED, _BY_SUPPLY, _BY_WANTED = range(5)
Ranks = tuple[Ints, Floats]  # indices, and their keys


@compiled
def blank_outlook(plan: Plan, work: Work) -> Outlook:
    n_buses = len(plan[0])
    return work[2], np.zeros((n_buses, 3)), np.zeros((_WATCHED, n_buses)), np.zeros((_WATCHED, 5))


@inlined
def clear(ranks: Ranks) -> None:
    for place in range(len(ranks[0])):
        ranks[0][place], ranks[1][place] = -1, -1e30


@inlined
def rank(ranks: Ranks, index: int, key: float) -> None:
    """Keep the indices of the highest keys, highest first. Among near equals, the earlier leads."""
    indices, keys = ranks
    place = len(keys)
    while place > 0 and key > keys[place - 1] + 1e-9:
        place -= 1
        if place + 1 < len(keys):
            indices[place + 1], keys[place + 1] = indices[place], keys[place]
    if place < len(keys):
        indices[place], keys[place] = index, key


@in_place
def look_ahead(
    outlook: Outlook,
    lines: Records,
    units: Records,
    zones: Records,
    demand_factor: float,
    plan: Plan,
    work: Work,
    ranks: Ranks,
) -> None:
    island, totals, factors, watched = outlook
    for bus in range(len(totals)):
        totals[bus, _SUPPLY] = totals[bus, _WANTED] = totals[bus, _WEIGHTED] = 0.0
    for unit in units:
        totals[island[unit.bus], _SUPPLY] += unit.available_mw
    for zone in zones:
        totals[island[zone.bus], _WANTED] += next_mw(zone, demand_factor)
        totals[island[zone.bus], _WEIGHTED] += zone.weight * next_mw(zone, demand_factor)
    clear(ranks)
    for index, line in enumerate(lines):
        if line.is_closed:
            rank(ranks, index, abs(line.flow_mw) / line.limit_mw)
    for place, index in enumerate(ranks[0]):
        line, own = lines[max(index, 0)], factors[place]
        for bus in range(len(own)):
            own[bus] = 0.0
        if line.is_closed:  # the Laplacian is symmetric, so these angles are the line's shift factors
            own[line.from_bus], own[line.to_bus] = line.susceptance, -line.susceptance
            solve_angles(plan, work[0], work[1], own)
        fixed_mw, by_supply, by_wanted = line.flow_mw, 0.0, 0.0
        for unit in units:
            fixed_mw -= own[unit.bus] * unit.output_mw
            by_supply += own[unit.bus] * unit.available_mw
        for zone in zones:
            fixed_mw += own[zone.bus] * zone.served_mw
            by_wanted += own[zone.bus] * next_mw(zone, demand_factor)
        watched[place, _ISLAND], watched[place, _LIMIT] = island[line.from_bus], line.limit_mw
        watched[place, _FIXED], watched[place, _BY_SUPPLY], watched[place, _BY_WANTED] = fixed_mw, by_supply, by_wanted


@inlined
def next_mw(zone: Records, demand_factor: float) -> float:
    return max(zone.base_mw * demand_factor - zone.shed_mw, 0.0)


@inlined
def effect(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float, weight: float) -> tuple[float, float]:
    """Of more supply or more wanted load at a bus: the weighted MW gained, and the watched lines' highest loading."""
    island, totals, factors, watched = outlook
    here = island[bus]
    supply, wanted, weighted = totals[here, _SUPPLY], totals[here, _WANTED], totals[here, _WEIGHTED]
    after = (weighted + weight * wanted_mw) * covered_share(max(supply + supply_mw, 0.0), wanted + wanted_mw)
    gain_mw, loading = after - weighted * covered_share(supply, wanted), 0.0
    for line in range(_WATCHED):
        own = int(watched[line, _ISLAND])
        is_here, factor = own == here, factors[line, bus]
        supply, wanted = totals[own, _SUPPLY] + is_here * supply_mw, totals[own, _WANTED] + is_here * wanted_mw
        by_supply = watched[line, _BY_SUPPLY] + factor * supply_mw
        by_wanted = watched[line, _BY_WANTED] + factor * wanted_mw
        # Both sides are scaled pro rata to the smaller.
        flow_mw = watched[line, _FIXED] + (by_supply * wanted - by_wanted * supply) / max(supply, wanted, TINY_MW)
        loading = max(loading, abs(flow_mw) / watched[line, _LIMIT])
    return gain_mw, loading


@inlined
def relieving_share(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float) -> float:
    """The least sixteenth of a change that brings the watched lines to a safe loading, or all of it."""
    for count in range(1, 16):
        if effect(outlook, bus, supply_mw * count / 16, wanted_mw * count / 16, 0.0)[1] <= SAFE_LOADING:
            return count / 16
    return 1.0


@inlined
def shortage_mw(outlook: Outlook, bus: int) -> float:
    return outlook[1][outlook[0][bus], _WANTED] - outlook[1][outlook[0][bus], _SUPPLY]


@inlined
def coming_loading(outlook: Outlook) -> float:
    """The watched lines' highest loading if nothing is done."""
    return effect(outlook, 0, 0.0, 0.0, 0.0)[1]

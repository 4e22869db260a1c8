"""Next hour as a linear model: what more supply or more load at a bus does to its island and the most loaded lines."""

from typing import NamedTuple

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import in_place, inlined
from gridzoo.core.rows import clear_ranking, rank
from gridzoo.grid.switching import Factors, solve_angles
from gridzoo.tasks.emergency_ops.dynamics import TINY_MW, covered_share, loading_of
from gridzoo.tasks.emergency_ops.heat import stress
from gridzoo.tasks.emergency_ops.system import Records, Tables, record

SHORTLIST_SIZE = 3  # of the lines watched, and of the targets of each kind of order
TIE = 1e-9  # between keys of a shortlist
SAFE_LOADING = 0.97
_RELIEF_LEVELS = 16

# Its flow is `fixed_mw`, which no injection causes, and sums of shift factor x supply and of shift factor x wanted MW.
WATCHED_LINE = record(reals="limit_mw heat fixed_mw by_supply_mw by_wanted_mw", indices="island")


class Shortlist(NamedTuple):
    """A `Ranking` of lines, units or zones."""

    indices: Ints
    keys: Floats


class Outlook(NamedTuple):
    demand_factor: float
    island_of_bus: Ints
    islands: Records
    watched: Records
    shift_factors: Floats  # (watched lines, buses)


class Effect(NamedTuple):
    gain_mw: float  # of load served, weighted by priority
    stress: float  # the lines' highest, afterwards


@in_place
def look_ahead(outlook: Outlook, system: Tables, factors: Factors, shortlist: Shortlist) -> None:
    """Fill in the outlook, whose islands hold this hour's supply. `factors` are those of the lines as they stand."""
    for island in outlook.islands:
        island.wanted_mw = island.weighted_mw = 0.0
    for zone in system.zones:
        island = outlook.islands[outlook.island_of_bus[zone.bus]]
        island.wanted_mw += next_mw(zone, outlook.demand_factor)
        island.weighted_mw += zone.weight * next_mw(zone, outlook.demand_factor)
    clear_ranking(shortlist)
    for index, line in enumerate(system.lines):
        if line.is_closed:
            rank(shortlist, index, loading_of(line), TIE)
    for place, watched in enumerate(outlook.watched):
        line = system.lines[max(shortlist.indices[place], 0)]
        shift_factor = outlook.shift_factors[place]
        shift_factor.fill(0.0)
        if line.is_closed:  # the Laplacian is symmetric, so these angles are the line's shift factors
            shift_factor[line.from_bus], shift_factor[line.to_bus] = line.susceptance, -line.susceptance
            solve_angles(factors, shift_factor)
        watched.island = outlook.island_of_bus[line.from_bus]
        watched.limit_mw = line.limit_mw
        watched.heat = line.heat
        watched.fixed_mw = line.flow_mw
        watched.by_supply_mw = watched.by_wanted_mw = 0.0
        for unit in system.units:
            watched.fixed_mw -= shift_factor[unit.bus] * unit.output_mw
            watched.by_supply_mw += shift_factor[unit.bus] * unit.available_mw
        for zone in system.zones:
            watched.fixed_mw += shift_factor[zone.bus] * zone.served_mw
            watched.by_wanted_mw += shift_factor[zone.bus] * next_mw(zone, outlook.demand_factor)


@inlined
def next_mw(zone: Records, demand_factor: float) -> float:
    """What the zone will want."""
    return max(zone.base_mw * demand_factor - zone.shed_mw, 0.0)


@inlined
def effect_of_supply(outlook: Outlook, unit: Records, more_mw: float) -> Effect:
    island = outlook.islands[outlook.island_of_bus[unit.bus]]
    before_mw = island.weighted_mw * covered_share(island.supply_mw, island.wanted_mw)
    after_mw = island.weighted_mw * covered_share(max(island.supply_mw + more_mw, 0.0), island.wanted_mw)
    return Effect(after_mw - before_mw, stress_after(outlook, unit.bus, supply_mw=more_mw, wanted_mw=0.0))


@inlined
def effect_of_load(outlook: Outlook, zone: Records, more_mw: float) -> Effect:
    island = outlook.islands[outlook.island_of_bus[zone.bus]]
    before_mw = island.weighted_mw * covered_share(island.supply_mw, island.wanted_mw)
    after_mw = (island.weighted_mw + zone.weight * more_mw) * covered_share(
        island.supply_mw, island.wanted_mw + more_mw
    )
    return Effect(after_mw - before_mw, stress_after(outlook, zone.bus, supply_mw=0.0, wanted_mw=more_mw))


@inlined
def stress_after(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float) -> float:
    """The watched lines' highest, with that much more supply and wanted load at a bus."""
    highest = 0.0
    for place in range(SHORTLIST_SIZE):
        line = outlook.watched[place]
        is_in_island = line.island == outlook.island_of_bus[bus]
        supply = outlook.islands[line.island].supply_mw + is_in_island * supply_mw
        wanted = outlook.islands[line.island].wanted_mw + is_in_island * wanted_mw
        by_supply = line.by_supply_mw + outlook.shift_factors[place, bus] * supply_mw
        by_wanted = line.by_wanted_mw + outlook.shift_factors[place, bus] * wanted_mw
        # Both sides are scaled pro rata to the smaller.
        flow_mw = line.fixed_mw + (by_supply * wanted - by_wanted * supply) / max(supply, wanted, TINY_MW)
        highest = max(highest, stress(line.heat, abs(flow_mw) / line.limit_mw))
    return highest


@inlined
def relieving_share(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float) -> float:
    """The least sixteenth of a change that brings the watched lines to a safe loading, or all of it."""
    for level in range(1, _RELIEF_LEVELS):
        share = level / _RELIEF_LEVELS
        if stress_after(outlook, bus, share * supply_mw, share * wanted_mw) <= SAFE_LOADING:
            return share
    return 1.0


@inlined
def shortage_mw(outlook: Outlook, bus: int) -> float:
    island = outlook.islands[outlook.island_of_bus[bus]]
    return island.wanted_mw - island.supply_mw

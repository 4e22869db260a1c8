"""An hour of an emergency: the order, then repairs and faults, then the power flow and any trips that it causes."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.grid.switching import Factors, Sparsity, eliminate, solve_angles
from gridzoo.tasks.emergency_ops.heat import heat_after, is_over, trips
from gridzoo.tasks.emergency_ops.system import (
    ACKNOWLEDGE,
    CLOSE,
    CREW,
    DISPATCH,
    FLAT_PRICES,
    NEVER,
    NO_TARGET,
    NOT_BEGUN,
    OPEN,
    ORDER,
    REPAIR_STEPS,
    REROUTE,
    RESERVE,
    SHED,
    PowerSystem,
    Records,
    Tables,
    record,
    row_of,
)

TINY_MW = 1e-6
_DARK_SHARE = 0.5  # of its demand: a zone that is served less is dark
ISLAND = record(reals="supply_mw wanted_mw weighted_mw")


class Workspace(NamedTuple):
    """What a power flow writes on its way. One serves every row of a batch in turn."""

    factors: Factors
    angle: Floats
    islands: Records  # each at the bus that names it


class Refusal(IntEnum):
    """Why an order cannot be carried out. Each name is the reason, in words."""

    NONE = 0
    THERE_IS_NOTHING_TO_ACT_ON = 1
    THE_GENERATOR_HAS_TRIPPED = 2
    THE_TARGET_MUST_BE_FROM_0_TO_ITS_CAPACITY = 3
    THE_AMOUNT_MUST_NOT_BE_NEGATIVE = 4
    THE_LINE_IS_ALREADY_CLOSED = 5
    THE_LINE_IS_BROKEN_AND_NEEDS_A_CREW = 6
    THERE_IS_NOT_THAT_MUCH_RESERVE_LEFT = 7
    THE_LINE_IS_NOT_BROKEN = 8
    A_CREW_IS_ALREADY_AT_THE_LINE = 9
    EVERY_CREW_IS_BUSY = 10
    THE_LINE_IS_ALREADY_OPEN = 11


def last_refusal(system: PowerSystem) -> str:
    """Of a batch of one, or "" if its last order was carried out."""
    refused = Refusal(system.status["refusal"][0])
    return refused.name.lower().replace("_", " ") if refused else ""


def no_orders(count: int) -> Records:
    return np.zeros(count, ORDER)


def begin(system: PowerSystem) -> PowerSystem:
    """One that has not begun, at step 0: with the faults that have already happened."""
    return advance(system, no_orders(len(system)))


def advance(system: PowerSystem, orders: Records) -> PowerSystem:
    """After one step with a (batch,) order each. A finished emergency stays as it is."""
    system = system.copy()
    _advance(system.elimination.sparsity, 1, system.tables, orders)
    return system


def hold_to_the_end(system: PowerSystem, orders: Records) -> None:
    """`advance` in place, and then on through every other step with no order."""
    _advance(system.elimination.sparsity, system.n_steps, system.tables, orders)


@compiled
def workspace_for(sparsity: Sparsity) -> Workspace:
    n_buses = len(sparsity.order)
    factors = Factors(sparsity, np.empty(len(sparsity.far_bus)), np.empty(n_buses), np.empty(n_buses, np.uint32))
    return Workspace(factors, np.empty(n_buses), np.empty(n_buses, ISLAND))


@compiled
def _advance(sparsity: Sparsity, n_steps: int, batch: Tables, orders: Records) -> None:
    work = workspace_for(sparsity)
    for row in range(len(orders)):
        system = row_of(batch, row)
        for count in range(min(n_steps, len(system.hours) - 1 - system.status.step)):
            if count == 0 and system.status.step != NOT_BEGUN:
                _carry_out(orders[row], system)
            system.status.step += 1
            _settle(system, work, count > 0)


@inlined
def refusal(order: Records, system: Tables) -> Refusal:
    if order.target == NO_TARGET:
        return Refusal.THERE_IS_NOTHING_TO_ACT_ON
    if order.type == DISPATCH and system.units[order.target].has_tripped:
        return Refusal.THE_GENERATOR_HAS_TRIPPED
    if order.type == DISPATCH and not 0 <= order.mw <= system.units[order.target].max_mw:
        return Refusal.THE_TARGET_MUST_BE_FROM_0_TO_ITS_CAPACITY
    if order.mw < 0:
        return Refusal.THE_AMOUNT_MUST_NOT_BE_NEGATIVE
    if order.type == RESERVE and order.mw > system.units[-1].max_mw - system.units[-1].target_mw + TINY_MW:
        return Refusal.THERE_IS_NOT_THAT_MUCH_RESERVE_LEFT
    if order.type in (REROUTE, CLOSE, OPEN) and system.lines[order.target].is_broken:
        return Refusal.THE_LINE_IS_BROKEN_AND_NEEDS_A_CREW
    if order.type in (REROUTE, CLOSE) and system.lines[order.target].is_closed:
        return Refusal.THE_LINE_IS_ALREADY_CLOSED
    if order.type == OPEN and not system.lines[order.target].is_closed:
        return Refusal.THE_LINE_IS_ALREADY_OPEN
    if order.type == CREW and not system.lines[order.target].is_broken:
        return Refusal.THE_LINE_IS_NOT_BROKEN
    if order.type == CREW and has_crew(system.lines[order.target], system.status.step):
        return Refusal.A_CREW_IS_ALREADY_AT_THE_LINE
    if order.type == CREW and not free_crews(system.status, system.lines):
        return Refusal.EVERY_CREW_IS_BUSY
    return Refusal.NONE


@inlined
def has_crew(line: Records, step: int) -> bool:
    return step < line.repaired_at < NEVER


@inlined
def free_crews(status: Records, lines: Records) -> int:
    free = status.crews
    for line in lines:
        free -= has_crew(line, status.step)
    return free


@inlined
def price_of(order: Records, units: Records) -> float:
    if order.type == DISPATCH:
        return FLAT_PRICES[DISPATCH] + units[order.target].price * max(order.mw - units[order.target].target_mw, 0.0)
    return units[-1].price * order.mw if order.type == RESERVE else FLAT_PRICES[order.type]


@in_place
def _carry_out(order: Records, system: Tables) -> None:
    """It is judged by the step that the operator saw, and takes effect in the next."""
    status = system.status
    status.refusal = refusal(order, system).value
    status.last_price = 0.0 if status.refusal else price_of(order, system.units)
    if status.refusal:
        status.idle_orders += 1
        return
    status.spent += status.last_price
    status.used_types |= 1 << order.type
    if order.type == DISPATCH:
        seen = system.hours[status.step]
        is_rise = order.mw > system.units[order.target].target_mw
        is_needed = seen.overload_mw > 0 or (is_rise and seen.served_mw <= seen.demand_mw - TINY_MW)
        status.idle_orders += not is_needed
        system.units[order.target].target_mw = order.mw
    elif order.type == SHED:
        system.zones[order.target].shed_mw = order.mw
        system.zones[order.target].was_shed |= order.mw > 0
    elif order.type in (REROUTE, CLOSE, OPEN):
        system.lines[order.target].is_closed = order.type != OPEN
    elif order.type == RESERVE:
        system.units[-1].target_mw += order.mw
    elif order.type == CREW:
        system.lines[order.target].repaired_at = status.step + 1 + REPAIR_STEPS
    elif order.type == ACKNOWLEDGE:
        system.alerts[order.target].acknowledged_at = status.step + 1


@in_place
def _settle(system: Tables, work: Workspace, is_factored: bool) -> None:
    """`is_factored` says that `work` holds the factors of the lines as they stand."""
    step = system.status.step
    hour = system.hours[step]
    for index, line in enumerate(system.lines):
        if line.repaired_at == step:
            line.is_broken = is_factored = False
            line.is_closed = True
        if line.fails_at == step and not line.is_broken:
            _take_out(line, system.alerts[index], step)
            is_factored = False
    for index, unit in enumerate(system.units):
        if unit.fails_at == step:
            unit.has_tripped = True
            _raise(system.alerts[len(system.lines) + index], step)
        most_mw = unit.max_mw * hour.wind_share if unit.is_wind else unit.max_mw
        unit.available_mw = 0.0 if unit.has_tripped else min(unit.target_mw, most_mw)
    for zone in system.zones:
        zone.demand_mw = zone.base_mw * hour.demand_factor
        zone.wanted_mw = max(zone.demand_mw - zone.shed_mw, 0.0)
    solve_flows(system, work, is_factored)
    while _trip_lines(system):
        solve_flows(system, work, False)
    _take_stock(system, hour)


@inlined
def _trip_lines(system: Tables) -> bool:
    """One round of a cascade. Returns whether any line tripped."""
    has_tripped = False
    for index, line in enumerate(system.lines):
        if abs(line.flow_mw) > line.limit_mw and trips(line.heat, loading_of(line)):
            if not line.is_overloaded:
                _note_overload(system, index)
            _take_out(line, system.alerts[index], system.status.step)
            line.has_tripped = has_tripped = True
    return has_tripped


@inlined
def loading_of(line: Records) -> float:
    return abs(line.flow_mw) / line.limit_mw


@in_place
def solve_flows(system: Tables, work: Workspace, is_factored: bool) -> None:
    """Each island balances alone: if it is short its zones are cut pro rata, and if not, its units are."""
    if not is_factored:
        work.factors.weight.fill(0.0)
        for line in system.lines:
            work.factors.weight[line.edge] += line.is_closed * line.susceptance
        eliminate(work.factors)
    for bus, island in enumerate(work.islands):
        work.angle[bus] = island.supply_mw = island.wanted_mw = 0.0
    for unit in system.units:
        work.islands[work.factors.island[unit.bus]].supply_mw += unit.available_mw
    for zone in system.zones:
        work.islands[work.factors.island[zone.bus]].wanted_mw += zone.wanted_mw
    for unit in system.units:
        island = work.islands[work.factors.island[unit.bus]]
        unit.output_mw = unit.available_mw * covered_share(island.wanted_mw, island.supply_mw)
        work.angle[unit.bus] += unit.output_mw
    for zone in system.zones:
        island = work.islands[work.factors.island[zone.bus]]
        zone.served_mw = zone.wanted_mw * covered_share(island.supply_mw, island.wanted_mw)
        work.angle[zone.bus] -= zone.served_mw
    for line in system.lines:
        if line.shift_mw != 0 and line.is_closed:
            work.angle[line.from_bus] -= line.shift_mw
            work.angle[line.to_bus] += line.shift_mw
    solve_angles(work.factors, work.angle)
    for line in system.lines:
        across = work.angle[line.from_bus] - work.angle[line.to_bus]
        line.flow_mw = line.is_closed * (line.susceptance * across + line.shift_mw)


@inlined
def covered_share(have_mw: float, need_mw: float) -> float:
    return 1.0 if have_mw >= need_mw else have_mw / need_mw


@inlined
def _take_stock(system: Tables, hour: Records) -> None:
    """Add up the hour, and raise the alerts that its flows call for."""
    first_dark_alert = len(system.alerts) - 1 - len(system.zones)
    for index, line in enumerate(system.lines):
        loading = loading_of(line)
        line.heat = heat_after(line.heat, loading)
        line.is_overloaded = is_over(loading)
        if line.is_overloaded:
            hour.overload_mw += abs(line.flow_mw) - line.limit_mw
            _note_overload(system, index)
    all_weight = dark_weight = 0.0
    for index, zone in enumerate(system.zones):
        is_dark = zone.served_mw < _DARK_SHARE * zone.demand_mw - TINY_MW
        if is_dark:
            zone.last_dark_at = system.status.step
            dark_weight += zone.weight
            if not zone.is_dark:
                _raise(system.alerts[first_dark_alert + index], system.status.step)
        zone.is_dark = is_dark
        if system.status.step > 0:
            zone.unserved_mwh += zone.demand_mw - zone.served_mw
        all_weight += zone.weight
        hour.demand_mw += zone.demand_mw
        hour.wanted_mw += zone.wanted_mw
        hour.served_mw += zone.served_mw
        hour.weighted_mw += zone.weight * zone.served_mw
        hour.weighted_demand_mw += zone.weight * zone.demand_mw
    system.status.dark_share = dark_weight / all_weight
    is_short = hour.served_mw < hour.wanted_mw - TINY_MW
    if is_short and not system.status.is_short:
        _raise(system.alerts[-1], system.status.step)
    system.status.is_short = is_short
    raised = acknowledged = 0
    for alert in system.alerts:
        raised += alert.raised_at < NEVER
        acknowledged += alert.acknowledged_at < NEVER
    system.status.acknowledged_share = covered_share(acknowledged, raised)


@inlined
def _note_overload(system: Tables, line: int) -> None:
    first_overload_alert = len(system.lines) + len(system.units) - 1
    system.lines[line].was_overloaded = True
    _raise(system.alerts[first_overload_alert + line], system.status.step)


@inlined
def _take_out(line: Records, outage_alert: Records, step: int) -> None:
    line.is_broken = True
    line.is_closed = False
    line.heat = 0.0  # it is cold by the time that it is repaired
    _raise(outage_alert, step)


@inlined
def _raise(alert: Records, step: int) -> None:
    alert.raised_at = step
    alert.acknowledged_at = NEVER

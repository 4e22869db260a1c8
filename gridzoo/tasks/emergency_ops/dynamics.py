"""An hour of an emergency: the order, then repairs and faults, then the power flow and any trips that it causes."""

from enum import IntEnum
from functools import partial

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.grid.switching import Plan, eliminate, solve_angles
from gridzoo.tasks.emergency_ops.world import (
    ACKNOWLEDGE,
    CREW,
    CRITICAL,
    DISPATCH,
    FLAT_PRICES,
    NEVER,
    ORDER,
    REPAIR_STEPS,
    REROUTE,
    RESERVE,
    SHED,
    Records,
    World,
)

Work = tuple[Floats, Floats, Ints, Floats, Floats, Floats]
TINY_MW = 1e-6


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


def last_refusal(world: World) -> str:
    """Of a batch of one, or "" if its last order was carried out."""
    refused = Refusal(world.status["refusal"][0])
    return refused.name.lower().replace("_", " ") if refused else ""


def begin(world: World) -> World:
    """The state at step 0, with the faults that have already happened."""
    world = world.copy()
    _begin(world.records, world.elimination.plan)
    return world


def advance(world: World, orders: Records) -> World:
    """After one step with a (batch,) order each. A finished emergency stays as it is."""
    world = world.copy()
    world.in_shares(partial(_advance, 1), 200, orders)
    return world


def hold_to_the_end(world: World, orders: Records) -> None:
    """`advance` in place, and then on through every other step with no order."""
    world.in_shares(partial(_advance, world.n_steps), 100 * world.n_steps, orders)


@compiled
def work_for(plan: Plan) -> Work:
    """Each edge's weight; and per bus, 1 / its total weight, its island, its angle, and an island's supply and load."""
    count = len(plan[0])
    return (
        np.empty(len(plan[2])),
        np.empty(count),
        np.empty(count, np.uint32),
        np.empty(count),
        np.empty(count),
        np.empty(count),
    )


@compiled
def _begin(records: tuple[Records, ...], plan: Plan) -> None:
    (status, lines, units, zones, alerts, hours), work = records, work_for(plan)
    for row in range(len(status)):
        _settle(status[row], lines[row], units[row], zones[row], alerts[row], hours[row, 0], plan, work, False)


@compiled
def _advance(n_steps: int, records: tuple[Records, ...], plan: Plan, orders: Records) -> None:
    (status, lines, units, zones, alerts, hours), work = records, work_for(plan)
    for row in range(len(status)):
        now = status[row]
        for count in range(min(n_steps, hours.shape[1] - 1 - now.step)):
            now.step += 1
            if count == 0:
                _carry_out(orders[row], now, lines[row], units[row], zones[row], alerts[row], hours[row, now.step - 1])
            _settle(now, lines[row], units[row], zones[row], alerts[row], hours[row, now.step], plan, work, count > 0)


@inlined
def refusal(order: Records, status: Records, lines: Records, units: Records) -> Refusal:
    if order.target < 0:
        return Refusal.THERE_IS_NOTHING_TO_ACT_ON
    if order.type == DISPATCH and units[order.target].has_tripped:
        return Refusal.THE_GENERATOR_HAS_TRIPPED
    if order.type == DISPATCH and not 0 <= order.mw <= units[order.target].max_mw:
        return Refusal.THE_TARGET_MUST_BE_FROM_0_TO_ITS_CAPACITY
    if order.mw < 0:
        return Refusal.THE_AMOUNT_MUST_NOT_BE_NEGATIVE
    if order.type == RESERVE and order.mw > units[-1].max_mw - units[-1].target_mw + TINY_MW:
        return Refusal.THERE_IS_NOT_THAT_MUCH_RESERVE_LEFT
    if order.type == REROUTE and lines[order.target].is_broken:
        return Refusal.THE_LINE_IS_BROKEN_AND_NEEDS_A_CREW
    if order.type == REROUTE and lines[order.target].is_closed:
        return Refusal.THE_LINE_IS_ALREADY_CLOSED
    if order.type == CREW and not lines[order.target].is_broken:
        return Refusal.THE_LINE_IS_NOT_BROKEN
    if order.type == CREW and has_crew(lines[order.target], status.step):
        return Refusal.A_CREW_IS_ALREADY_AT_THE_LINE
    if order.type == CREW and not free_crews(status, lines):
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
def _carry_out(
    order: Records, status: Records, lines: Records, units: Records, zones: Records, alerts: Records, before: Records
) -> None:
    status.step -= 1  # an order is judged by what the operator saw
    status.refusal, status.last_price = refusal(order, status, lines, units).value, 0.0
    status.step += 1
    if status.refusal:
        status.idle_orders += 1
        return
    status.last_price = price_of(order, units)
    status.spent += status.last_price
    status.used_types |= 1 << order.type
    all_is_well = before.served_mw > before.demand_mw - TINY_MW and before.overload_mw == 0
    if order.type == DISPATCH:
        is_no_rise = order.mw <= units[order.target].target_mw
        status.idle_orders += all_is_well or (is_no_rise and before.overload_mw == 0)
        units[order.target].target_mw = order.mw
    elif order.type == SHED:
        zones[order.target].shed_mw = order.mw
        zones[order.target].was_shed |= order.mw > 0
    elif order.type == REROUTE:
        lines[order.target].is_closed = True
    elif order.type == RESERVE:
        units[-1].target_mw += order.mw
    elif order.type == CREW:
        lines[order.target].repaired_at = status.step + REPAIR_STEPS
    elif order.type == ACKNOWLEDGE:
        alerts[order.target].acknowledged_at = status.step


@in_place
def _settle(
    status: Records,
    lines: Records,
    units: Records,
    zones: Records,
    alerts: Records,
    hour: Records,
    plan: Plan,
    work: Work,
    is_factored: bool,
) -> None:
    """`is_factored` says that `work` holds the factors of the lines as they stand."""
    step, trips = status.step, 0
    for index, line in enumerate(lines):
        if line.repaired_at == step:
            line.is_broken, line.is_closed, is_factored = False, True, False
        if line.fails_at == step and not line.is_broken:
            line.is_broken, line.is_closed, is_factored = True, False, False
            _raise(alerts[index], step)
    for index, unit in enumerate(units):
        if unit.fails_at == step:
            unit.has_tripped = True
            _raise(alerts[len(lines) + index], step)
        most_mw = unit.max_mw * hour.wind_share if unit.is_wind else unit.max_mw
        unit.available_mw = 0.0 if unit.has_tripped else min(unit.target_mw, most_mw)
    for zone in zones:
        zone.demand_mw = zone.base_mw * hour.demand_factor
        zone.wanted_mw = max(zone.demand_mw - zone.shed_mw, 0.0)
    solve_flows(lines, units, zones, plan, work, is_factored)
    for index, line in enumerate(lines):
        line.is_overloaded &= abs(line.flow_mw) > line.limit_mw + TINY_MW
        if line.is_overloaded:  # for a second step
            line.is_broken, line.is_closed, line.has_tripped, trips = True, False, True, trips + 1
            _raise(alerts[index], step)
    if trips:
        solve_flows(lines, units, zones, plan, work, False)
    _take_stock(status, lines, zones, alerts, hour)


@in_place
def solve_flows(lines: Records, units: Records, zones: Records, plan: Plan, work: Work, is_factored: bool) -> None:
    """Each island balances alone: if it is short its zones are cut pro rata, and if not, its units are."""
    weight, per_total, island, angle, supply_mw, load_mw = work
    if not is_factored:
        for edge in range(len(weight)):
            weight[edge] = 0.0
        for line in lines:
            weight[line.edge] += line.is_closed * line.susceptance
        eliminate(plan, weight, per_total, island)
    for bus in range(len(angle)):
        angle[bus] = supply_mw[bus] = load_mw[bus] = 0.0
    for unit in units:
        supply_mw[island[unit.bus]] += unit.available_mw
    for zone in zones:
        load_mw[island[zone.bus]] += zone.wanted_mw
    for unit in units:
        unit.output_mw = unit.available_mw * covered_share(load_mw[island[unit.bus]], supply_mw[island[unit.bus]])
        angle[unit.bus] += unit.output_mw
    for zone in zones:
        zone.served_mw = zone.wanted_mw * covered_share(supply_mw[island[zone.bus]], load_mw[island[zone.bus]])
        angle[zone.bus] -= zone.served_mw
    for line in lines:
        if line.shift_mw != 0 and line.is_closed:
            angle[line.from_bus] -= line.shift_mw
            angle[line.to_bus] += line.shift_mw
    solve_angles(plan, weight, per_total, angle)
    for line in lines:
        line.flow_mw = line.is_closed * (line.susceptance * (angle[line.from_bus] - angle[line.to_bus]) + line.shift_mw)


@inlined
def covered_share(have_mw: float, need_mw: float) -> float:
    return 1.0 if have_mw >= need_mw else have_mw / need_mw


@inlined
def _take_stock(status: Records, lines: Records, zones: Records, alerts: Records, hour: Records) -> None:
    step, first_dark = status.step, len(alerts) - 1 - len(zones)
    overload_mw = demand_mw = wanted_mw = served_mw = weighted_mw = weighted_demand_mw = all_weight = dark_weight = 0.0
    for index, line in enumerate(lines):
        line.is_overloaded = abs(line.flow_mw) > line.limit_mw + TINY_MW
        if line.is_overloaded:
            line.was_overloaded, overload_mw = True, overload_mw + abs(line.flow_mw) - line.limit_mw
            _raise(alerts[first_dark - len(lines) + index], step)
    for index, zone in enumerate(zones):
        was_dark, zone.is_dark = zone.is_dark, zone.served_mw < 0.5 * zone.demand_mw - TINY_MW
        if zone.is_dark:
            zone.last_dark_at, dark_weight = step, dark_weight + zone.weight
            if not was_dark:
                _raise(alerts[first_dark + index], step)
        demand_mw, wanted_mw, served_mw = (
            demand_mw + zone.demand_mw,
            wanted_mw + zone.wanted_mw,
            served_mw + zone.served_mw,
        )
        weighted_mw += zone.weight * zone.served_mw
        weighted_demand_mw, all_weight = weighted_demand_mw + zone.weight * zone.demand_mw, all_weight + zone.weight
    was_short, status.is_short = status.is_short, served_mw < wanted_mw - TINY_MW
    if status.is_short and not was_short:
        _raise(alerts[-1], step)
    raised = acknowledged = 0
    for alert in alerts:
        raised, acknowledged = raised + (alert.raised_at < NEVER), acknowledged + (alert.acknowledged_at < NEVER)
    status.dark_share, status.acknowledged_share = dark_weight / all_weight, covered_share(acknowledged, raised)
    hour.demand_mw, hour.wanted_mw, hour.served_mw, hour.overload_mw = demand_mw, wanted_mw, served_mw, overload_mw
    hour.weighted_mw, hour.weighted_demand_mw = weighted_mw, weighted_demand_mw


@inlined
def _raise(alert: Records, step: int) -> None:
    alert.raised_at, alert.acknowledged_at = step, NEVER


def lost_critical_zones(world: World) -> np.ndarray:
    """(batch, zones): the critical ones that were dark after some step."""
    return (world.zones["weight"] == CRITICAL) & (world.zones["last_dark_at"] > 0)


def no_orders(count: int) -> Records:
    return np.zeros(count, ORDER)

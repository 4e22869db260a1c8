"""The `Discrete` action: a menu of orders, and the observation that describes it.

Each kind of order has a few places, which go to the units, zones or lines that rank highest for it. So one space fits
every grid. Ranks and MW levels come from next hour's demand and the shift factors of the most loaded lines.
"""

import numpy as np

from gridzoo.core.batch import Bools, Floats
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.grid.switching import Plan
from gridzoo.tasks.emergency_ops.dynamics import (
    Work,
    has_crew,
    price_of,
    refusal,
    solve_flows,
    work_for,
)
from gridzoo.tasks.emergency_ops.observation import N_GRID_FEATURES, danger, describe_grid
from gridzoo.tasks.emergency_ops.outlook import (
    SAFE_LOADING,
    Outlook,
    Ranks,
    blank_outlook,
    clear,
    coming_loading,
    effect,
    look_ahead,
    next_mw,
    rank,
    relieving_share,
    shortage_mw,
)
from gridzoo.tasks.emergency_ops.world import (
    ACKNOWLEDGE,
    CREW,
    DISPATCH,
    NEVER,
    NO_OP,
    NOTICE,
    ORDER,
    REROUTE,
    RESERVE,
    SHED,
    Records,
    World,
)
from gridzoo.tasks.observation import OBSERVATION_LIMIT

# Where each part of the menu begins, after no_op, acknowledging and a notice. Each has targets x levels places.
_RESERVE, _RAISE, _LOWER, _SHED, _RESTORE, _TIE, _CREW, N_CHOICES = np.cumsum(
    [3, 2, 3 * 2, 2, 3 * 3, 2 * 2, 3, 3]
).tolist()
TIE_CHOICES = slice(_TIE, _CREW)
_LEAST_MW, _PER_CHOICE = 0.5, 4
N_FEATURES = N_GRID_FEATURES + _PER_CHOICE * N_CHOICES


def menu_of(world: World) -> tuple[Records, Bools, Floats, Floats]:
    """(batch, choices) orders, which of them can be carried out, and their prices; and the observation."""
    shape = len(world), N_CHOICES
    observation = np.zeros((len(world), N_FEATURES), np.float32)
    menu = np.zeros(shape, ORDER), np.zeros(shape, bool), np.zeros(shape), observation
    world.in_shares(_menus, 1000, *menu)
    return menu


@compiled
def _menus(
    records: tuple[Records, ...], plan: Plan, menus: Records, allowed: Bools, prices: Floats, observation: Floats
) -> None:
    (all_status, all_lines, all_units, all_zones, all_alerts, all_hours), work = records, work_for(plan)
    effects = np.zeros((N_CHOICES, 2))
    outlook = blank_outlook(plan, work)
    ranks = np.zeros(3, dtype=np.int64), np.zeros(3)
    for row in range(len(menus)):
        status, hours = all_status[row], all_hours[row]
        lines, units, zones = all_lines[row], all_units[row], all_zones[row]
        menu, features, now = menus[row], observation[row], hours[status.step]
        factor = hours[min(status.step + 1, len(hours) - 1)].demand_factor
        _list_plain_orders(menu, all_alerts[row])
        _list_switching(menu, effects, status, lines, units, zones, now, plan, work, ranks)
        look_ahead(outlook, lines, units, zones, factor, plan, work, ranks)
        _list_unit_orders(menu, effects, status, units, outlook, now.weighted_demand_mw, ranks)
        _list_zone_orders(menu, effects, zones, factor, outlook, now.weighted_demand_mw, ranks)
        describe_grid(features, status, lines, units, zones, hours, outlook)
        left, loading = status.budget - status.spent, coming_loading(outlook)
        for choice, order in enumerate(menu):
            if refusal(order, status, lines, units).value:
                continue
            allowed[row, choice], prices[row, choice] = True, price_of(order, units)
            gain_mw, after = (0.0, loading) if choice < _RESERVE else (effects[choice, 0], effects[choice, 1])
            own, price = N_GRID_FEATURES + _PER_CHOICE * choice, prices[row, choice]
            features[own], features[own + 1] = 1, np.arcsinh(20 * gain_mw / now.weighted_demand_mw)
            features[own + 2] = danger(after) - danger(loading)
            features[own + 3] = 0 if price == 0 else price / left if price <= left else 3
        for index in range(N_FEATURES):
            features[index] = min(max(features[index], -OBSERVATION_LIMIT), OBSERVATION_LIMIT)


@inlined
def _put(order: Records, kind: int, target: int, mw: float) -> None:
    order.type, order.target, order.mw = kind, target, mw


@in_place
def _list_plain_orders(menu: Records, alerts: Records) -> None:
    """Empties every other place. The alert is the first that is unacknowledged, so critical ones lead."""
    for order in menu:
        order.target = -1
    _put(menu[0], NO_OP, 0, 0.0)
    _put(menu[2], NOTICE, 0, 0.0)
    for index, alert in enumerate(alerts):
        if alert.raised_at < NEVER and alert.acknowledged_at == NEVER:
            _put(menu[1], ACKNOWLEDGE, index, 0.0)
            break


@in_place
def _list_switching(
    menu: Records,
    effects: Floats,
    status: Records,
    lines: Records,
    units: Records,
    zones: Records,
    now: Records,
    plan: Plan,
    work: Work,
    ranks: Ranks,
) -> None:
    """Ties to close and lines to repair, with a power flow of each closed. Ends with the flows as they were."""
    for kind, first in ((REROUTE, _TIE), (CREW, _CREW)):
        clear(ranks)
        for index, line in enumerate(lines):
            if kind == REROUTE and not (line.is_closed or line.is_broken):
                zone = zones[line.tie_zone]
                rank(ranks, index, zone.weight * (zone.wanted_mw - zone.served_mw))
            elif kind == CREW and line.is_broken and not has_crew(line, status.step):
                rank(ranks, index, min(line.limit_mw, 1e6))
        for place, index in enumerate(ranks[0]):
            if index >= 0:
                lines[index].is_closed = True
                solve_flows(lines, units, zones, plan, work, False)
                lines[index].is_closed, gain_mw, loading = False, -now.weighted_mw, 0.0
                for zone in zones:
                    gain_mw += zone.weight * zone.served_mw
                for line in lines:
                    if abs(line.flow_mw) > loading * line.limit_mw:
                        loading = abs(line.flow_mw) / line.limit_mw
                _put(menu[first + place], kind, index, 0.0)
                effects[first + place, 0], effects[first + place, 1] = gain_mw, loading
    solve_flows(lines, units, zones, plan, work, False)


@inlined
def _usefulness(gain_share: float, loading: float, loading_after: float) -> float:
    return gain_share + 0.3 * (max(loading, SAFE_LOADING) - max(loading_after, SAFE_LOADING))


@in_place
def _list_unit_orders(
    menu: Records,
    effects: Floats,
    status: Records,
    units: Records,
    outlook: Outlook,
    all_mw: float,
    ranks: Ranks,
) -> None:
    """Reserve: what the budget affords of the shortage, and half. Raising: all of the room, and half."""
    reserve, loading = units[-1], coming_loading(outlook)
    most_mw = min(reserve.max_mw - reserve.target_mw, np.floor((status.budget - status.spent) / reserve.price))
    short_mw = shortage_mw(outlook, reserve.bus)
    for level in range(2):
        mw = (min(most_mw, short_mw) if short_mw > _LEAST_MW else most_mw) / (level + 1)
        if mw > _LEAST_MW:
            _put(menu[_RESERVE + level], RESERVE, 0, mw)
            effects[_RESERVE + level, 0], effects[_RESERVE + level, 1] = effect(outlook, reserve.bus, mw, 0.0, 0.0)
    clear(ranks)
    for index, unit in enumerate(units[:-1]):
        room_mw = unit.max_mw - unit.target_mw
        if room_mw > _LEAST_MW and not unit.has_tripped:
            gain_mw, after = effect(outlook, unit.bus, room_mw, 0.0, 0.0)
            rank(ranks, index, _usefulness((gain_mw + 0.01 * room_mw) / all_mw, loading, after))
    for choice in range(_RAISE, _LOWER):
        index, level = ranks[0][(choice - _RAISE) // 2], (choice - _RAISE) % 2
        if index >= 0:
            unit = units[index]
            more_mw = (unit.max_mw - unit.target_mw) / (level + 1)
            _put(menu[choice], DISPATCH, index, unit.max_mw - level * more_mw)
            effects[choice, 0], effects[choice, 1] = effect(outlook, unit.bus, more_mw, 0.0, 0.0)
    clear(ranks)
    for index, unit in enumerate(units[:-1]):
        if loading > SAFE_LOADING and unit.available_mw > _LEAST_MW:
            rank(ranks, index, -effect(outlook, unit.bus, -unit.available_mw / 2, 0.0, 0.0)[1])
    for choice in range(_LOWER, _SHED):
        index = ranks[0][choice - _LOWER]
        if index >= 0:
            unit = units[index]
            less_mw = unit.available_mw * relieving_share(outlook, unit.bus, -unit.available_mw, 0.0)
            _put(menu[choice], DISPATCH, index, unit.available_mw - less_mw)
            effects[choice, 0], effects[choice, 1] = effect(outlook, unit.bus, -less_mw, 0.0, 0.0)


@in_place
def _list_zone_orders(
    menu: Records,
    effects: Floats,
    zones: Records,
    factor: float,
    outlook: Outlook,
    all_mw: float,
    ranks: Ranks,
) -> None:
    """Shedding: enough for the overload or else the shortage, half, and all. Restoring: all, and half."""
    loading = coming_loading(outlook)
    clear(ranks)
    for index, zone in enumerate(zones):
        if next_mw(zone, factor) > _LEAST_MW:
            gain_mw, after = effect(outlook, zone.bus, 0.0, -next_mw(zone, factor), zone.weight)
            rank(ranks, index, _usefulness(gain_mw / all_mw / (1 + 2 * (loading > 1)), loading, after))
    for choice in range(_SHED, _RESTORE):
        index, level = ranks[0][(choice - _SHED) // 3], (choice - _SHED) % 3
        if index < 0:
            continue
        zone = zones[index]
        less_mw = next_mw(zone, factor) * (0.5 if level == 1 else 1.0)
        if level == 0 and loading > SAFE_LOADING:
            less_mw *= relieving_share(outlook, zone.bus, 0.0, -less_mw)
        elif level == 0:
            less_mw = min(less_mw, shortage_mw(outlook, zone.bus))
        if less_mw > _LEAST_MW:
            _put(menu[choice], SHED, index, zone.shed_mw + less_mw)
            effects[choice, 0], effects[choice, 1] = effect(outlook, zone.bus, 0.0, -less_mw, zone.weight)
    clear(ranks)
    for index, zone in enumerate(zones):
        if zone.shed_mw > 0:
            rank(ranks, index, zone.weight * zone.shed_mw)
    for choice in range(_RESTORE, _TIE):
        index, level = ranks[0][(choice - _RESTORE) // 2], (choice - _RESTORE) % 2
        if index >= 0:
            zone = zones[index]
            shed_mw = level * min(zone.shed_mw, zone.base_mw * factor) / 2
            more_mw = zone.base_mw * factor - shed_mw - next_mw(zone, factor)
            _put(menu[choice], SHED, index, shed_mw)
            effects[choice, 0], effects[choice, 1] = effect(outlook, zone.bus, 0.0, more_mw, zone.weight)

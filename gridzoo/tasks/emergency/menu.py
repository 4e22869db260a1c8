"""The `Discrete` action: a menu of orders, and the observation that describes it.

Each kind of order has a few places, which go to the units, zones or lines that rank highest for it. So one space fits
every grid. Ranks and MW levels come from next hour's demand and the shift factors of the most loaded lines.
"""

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.grid.switching import Plan, solve_angles
from gridzoo.tasks.base import OBSERVATION_LIMIT
from gridzoo.tasks.emergency.physics import (
    TINY_MW,
    Work,
    covered_share,
    free_crews,
    has_crew,
    price_of,
    refusal,
    solve_flows,
    work_for,
)
from gridzoo.tasks.emergency.world import (
    ACKNOWLEDGE,
    CREW,
    CRITICAL,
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

# Where each part of the menu begins, after no_op, acknowledging and a notice. Each has targets x levels places.
_RESERVE, _RAISE, _LOWER, _SHED, _RESTORE, _TIE, _CREW, N_CHOICES = np.cumsum(
    [3, 2, 3 * 2, 2, 3 * 3, 2 * 2, 3, 3]
).tolist()
TIE_CHOICES = slice(_TIE, _CREW)
_WATCHED, _SAFE_LOADING, _LEAST_MW = 3, 0.97, 0.5
_GLOBAL, _PER_CHOICE = 20, 4
N_FEATURES = _GLOBAL + _PER_CHOICE * N_CHOICES

# Per island: supply, wanted and weighted wanted MW. Per watched line: its shift factors, and then its island, its
# limit, the flow that no injection causes, and its sums of factor x supply and of factor x wanted MW.
Outlook = tuple[Ints, Floats, Floats, Floats]
_SUPPLY, _WANTED, _WEIGHTED = range(3)
_ISLAND, _LIMIT, _FIXED, _BY_SUPPLY, _BY_WANTED = range(5)


def menu_of(world: World) -> tuple[Records, Bools, Floats, Floats]:
    """(batch, choices) orders, which of them can be carried out, and their prices; and the observation."""
    shape = len(world), N_CHOICES
    menu = (
        np.zeros(shape, ORDER),
        np.zeros(shape, bool),
        np.zeros(shape),
        np.zeros((len(world), N_FEATURES), np.float32),
    )
    world.in_shares(_menus, 1000, *menu)
    return menu


@compiled
def _menus(
    records: tuple[Records, ...], plan: Plan, menus: Records, allowed: Bools, prices: Floats, observation: Floats
) -> None:
    (all_status, all_lines, all_units, all_zones, all_alerts, all_hours), work = records, work_for(plan)
    effects = np.zeros((N_CHOICES, 2))
    outlook = work[2], np.zeros((len(plan[0]), 3)), np.zeros((_WATCHED, len(plan[0]))), np.zeros((_WATCHED, 5))
    ranks = np.zeros(3, dtype=np.int64), np.zeros(3)
    for row in range(len(menus)):
        status, lines, units, zones, hours = (
            all_status[row],
            all_lines[row],
            all_units[row],
            all_zones[row],
            all_hours[row],
        )
        menu, features, now = menus[row], observation[row], hours[status.step]
        factor = hours[min(status.step + 1, len(hours) - 1)].demand_factor
        _list_plain_orders(menu, all_alerts[row])
        _list_switching(menu, effects, status, lines, units, zones, now, plan, work, ranks)
        _look_ahead(outlook, lines, units, zones, factor, plan, work, ranks)
        _list_unit_orders(menu, effects, status, units, outlook, now.weighted_demand_mw, ranks)
        _list_zone_orders(menu, effects, zones, factor, outlook, now.weighted_demand_mw, ranks)
        _describe_grid(features, status, lines, units, zones, hours, outlook)
        left, loading = status.budget - status.spent, _effect(outlook, 0, 0.0, 0.0, 0.0)[1]
        for choice, order in enumerate(menu):
            if refusal(order, status, lines, units).value:
                continue
            allowed[row, choice], prices[row, choice] = True, price_of(order, units)
            gain_mw, after = (0.0, loading) if choice < _RESERVE else (effects[choice, 0], effects[choice, 1])
            own, price = _GLOBAL + _PER_CHOICE * choice, prices[row, choice]
            features[own], features[own + 1] = 1, np.arcsinh(20 * gain_mw / now.weighted_demand_mw)
            features[own + 2] = _danger(after) - _danger(loading)
            features[own + 3] = 0 if price == 0 else price / left if price <= left else 3
        for index in range(N_FEATURES):
            features[index] = min(max(features[index], -OBSERVATION_LIMIT), OBSERVATION_LIMIT)


@inlined
def _danger(loading: float) -> float:
    """Rises from 0 at a loading of 0.6, with a step at the limit."""
    return min(max(loading - 0.6, 0.0), 1.5) + (loading > 1)


@inlined
def _clear(ranks: tuple[Ints, Floats]) -> None:
    for place in range(len(ranks[0])):
        ranks[0][place], ranks[1][place] = -1, -1e30


@inlined
def _rank(ranks: tuple[Ints, Floats], index: int, key: float) -> None:
    """Keep the indices of the highest keys, highest first. Among near equals, the earlier leads."""
    indices, keys = ranks
    place = len(keys)
    while place > 0 and key > keys[place - 1] + 1e-9:
        place -= 1
        if place + 1 < len(keys):
            indices[place + 1], keys[place + 1] = indices[place], keys[place]
    if place < len(keys):
        indices[place], keys[place] = index, key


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
    ranks: tuple[Ints, Floats],
) -> None:
    """Ties to close and lines to repair, with a power flow of each closed. Ends with the flows as they were."""
    for kind, first in ((REROUTE, _TIE), (CREW, _CREW)):
        _clear(ranks)
        for index, line in enumerate(lines):
            if kind == REROUTE and not (line.is_closed or line.is_broken):
                zone = zones[line.tie_zone]
                _rank(ranks, index, zone.weight * (zone.wanted_mw - zone.served_mw))
            elif kind == CREW and line.is_broken and not has_crew(line, status.step):
                _rank(ranks, index, min(line.limit_mw, 1e6))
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


@in_place
def _look_ahead(
    outlook: Outlook,
    lines: Records,
    units: Records,
    zones: Records,
    demand_factor: float,
    plan: Plan,
    work: Work,
    ranks: tuple[Ints, Floats],
) -> None:
    island, totals, factors, watched = outlook
    for bus in range(len(totals)):
        totals[bus, _SUPPLY] = totals[bus, _WANTED] = totals[bus, _WEIGHTED] = 0.0
    for unit in units:
        totals[island[unit.bus], _SUPPLY] += unit.available_mw
    for zone in zones:
        totals[island[zone.bus], _WANTED] += _next_mw(zone, demand_factor)
        totals[island[zone.bus], _WEIGHTED] += zone.weight * _next_mw(zone, demand_factor)
    _clear(ranks)
    for index, line in enumerate(lines):
        if line.is_closed:
            _rank(ranks, index, abs(line.flow_mw) / line.limit_mw)
    for place, index in enumerate(ranks[0]):
        line, own = lines[max(index, 0)], factors[place]
        for bus in range(len(own)):
            own[bus] = 0.0
        if line.is_closed:  # the Laplacian is symmetric, so these angles are the line's shift factors
            own[line.from_bus], own[line.to_bus] = line.susceptance, -line.susceptance
            solve_angles(plan, work[0], work[1], own)
        fixed_mw, by_supply, by_wanted = line.flow_mw, 0.0, 0.0
        for unit in units:
            fixed_mw, by_supply = (
                fixed_mw - own[unit.bus] * unit.output_mw,
                by_supply + own[unit.bus] * unit.available_mw,
            )
        for zone in zones:
            fixed_mw += own[zone.bus] * zone.served_mw
            by_wanted += own[zone.bus] * _next_mw(zone, demand_factor)
        watched[place, _ISLAND], watched[place, _LIMIT], watched[place, _FIXED] = (
            island[line.from_bus],
            line.limit_mw,
            fixed_mw,
        )
        watched[place, _BY_SUPPLY], watched[place, _BY_WANTED] = by_supply, by_wanted


@inlined
def _next_mw(zone: Records, demand_factor: float) -> float:
    return max(zone.base_mw * demand_factor - zone.shed_mw, 0.0)


@inlined
def _effect(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float, weight: float) -> tuple[float, float]:
    """Of more supply or more wanted load at a bus: the weighted MW gained, and the watched lines' highest loading."""
    island, totals, factors, watched = outlook
    supply, wanted, weighted = (
        totals[island[bus], _SUPPLY],
        totals[island[bus], _WANTED],
        totals[island[bus], _WEIGHTED],
    )
    after = (weighted + weight * wanted_mw) * covered_share(max(supply + supply_mw, 0.0), wanted + wanted_mw)
    gain_mw, loading = after - weighted * covered_share(supply, wanted), 0.0
    for line in range(_WATCHED):
        own = int(watched[line, _ISLAND])
        is_here, factor = own == island[bus], factors[line, bus]
        supply, wanted = totals[own, _SUPPLY] + is_here * supply_mw, totals[own, _WANTED] + is_here * wanted_mw
        by_supply, by_wanted = (
            watched[line, _BY_SUPPLY] + factor * supply_mw,
            watched[line, _BY_WANTED] + factor * wanted_mw,
        )
        # Both sides are scaled pro rata to the smaller.
        flow_mw = watched[line, _FIXED] + (by_supply * wanted - by_wanted * supply) / max(supply, wanted, TINY_MW)
        loading = max(loading, abs(flow_mw) / watched[line, _LIMIT])
    return gain_mw, loading


@inlined
def _relieving_share(outlook: Outlook, bus: int, supply_mw: float, wanted_mw: float) -> float:
    """The least sixteenth of a change that brings the watched lines to a safe loading, or all of it."""
    for count in range(1, 16):
        if _effect(outlook, bus, supply_mw * count / 16, wanted_mw * count / 16, 0.0)[1] <= _SAFE_LOADING:
            return count / 16
    return 1.0


@inlined
def _shortage_mw(outlook: Outlook, bus: int) -> float:
    return outlook[1][outlook[0][bus], _WANTED] - outlook[1][outlook[0][bus], _SUPPLY]


@inlined
def _usefulness(gain_share: float, loading: float, loading_after: float) -> float:
    return gain_share + 0.3 * (max(loading, _SAFE_LOADING) - max(loading_after, _SAFE_LOADING))


@in_place
def _list_unit_orders(
    menu: Records,
    effects: Floats,
    status: Records,
    units: Records,
    outlook: Outlook,
    all_mw: float,
    ranks: tuple[Ints, Floats],
) -> None:
    """Reserve: what the budget affords of the shortage, and half. Raising: all of the room, and half."""
    reserve, loading = units[-1], _effect(outlook, 0, 0.0, 0.0, 0.0)[1]
    most_mw = min(reserve.max_mw - reserve.target_mw, np.floor((status.budget - status.spent) / reserve.price))
    shortage_mw = _shortage_mw(outlook, reserve.bus)
    for level in range(2):
        mw = (min(most_mw, shortage_mw) if shortage_mw > _LEAST_MW else most_mw) / (level + 1)
        if mw > _LEAST_MW:
            _put(menu[_RESERVE + level], RESERVE, 0, mw)
            effects[_RESERVE + level, 0], effects[_RESERVE + level, 1] = _effect(outlook, reserve.bus, mw, 0.0, 0.0)
    _clear(ranks)
    for index, unit in enumerate(units[:-1]):
        room_mw = unit.max_mw - unit.target_mw
        if room_mw > _LEAST_MW and not unit.has_tripped:
            gain_mw, after = _effect(outlook, unit.bus, room_mw, 0.0, 0.0)
            _rank(ranks, index, _usefulness((gain_mw + 0.01 * room_mw) / all_mw, loading, after))
    for choice in range(_RAISE, _LOWER):
        index, level = ranks[0][(choice - _RAISE) // 2], (choice - _RAISE) % 2
        if index >= 0:
            unit = units[index]
            more_mw = (unit.max_mw - unit.target_mw) / (level + 1)
            _put(menu[choice], DISPATCH, index, unit.max_mw - level * more_mw)
            effects[choice, 0], effects[choice, 1] = _effect(outlook, unit.bus, more_mw, 0.0, 0.0)
    _clear(ranks)
    for index, unit in enumerate(units[:-1]):
        if loading > _SAFE_LOADING and unit.available_mw > _LEAST_MW:
            _rank(ranks, index, -_effect(outlook, unit.bus, -unit.available_mw / 2, 0.0, 0.0)[1])
    for choice in range(_LOWER, _SHED):
        index = ranks[0][choice - _LOWER]
        if index >= 0:
            unit = units[index]
            less_mw = unit.available_mw * _relieving_share(outlook, unit.bus, -unit.available_mw, 0.0)
            _put(menu[choice], DISPATCH, index, unit.available_mw - less_mw)
            effects[choice, 0], effects[choice, 1] = _effect(outlook, unit.bus, -less_mw, 0.0, 0.0)


@in_place
def _list_zone_orders(
    menu: Records,
    effects: Floats,
    zones: Records,
    factor: float,
    outlook: Outlook,
    all_mw: float,
    ranks: tuple[Ints, Floats],
) -> None:
    """Shedding: enough for the overload or else the shortage, half, and all. Restoring: all, and half."""
    loading = _effect(outlook, 0, 0.0, 0.0, 0.0)[1]
    _clear(ranks)
    for index, zone in enumerate(zones):
        if _next_mw(zone, factor) > _LEAST_MW:
            gain_mw, after = _effect(outlook, zone.bus, 0.0, -_next_mw(zone, factor), zone.weight)
            _rank(ranks, index, _usefulness(gain_mw / all_mw / (1 + 2 * (loading > 1)), loading, after))
    for choice in range(_SHED, _RESTORE):
        index, level = ranks[0][(choice - _SHED) // 3], (choice - _SHED) % 3
        if index < 0:
            continue
        zone = zones[index]
        less_mw = _next_mw(zone, factor) * (0.5 if level == 1 else 1.0)
        if level == 0 and loading > _SAFE_LOADING:
            less_mw *= _relieving_share(outlook, zone.bus, 0.0, -less_mw)
        elif level == 0:
            less_mw = min(less_mw, _shortage_mw(outlook, zone.bus))
        if less_mw > _LEAST_MW:
            _put(menu[choice], SHED, index, zone.shed_mw + less_mw)
            effects[choice, 0], effects[choice, 1] = _effect(outlook, zone.bus, 0.0, -less_mw, zone.weight)
    _clear(ranks)
    for index, zone in enumerate(zones):
        if zone.shed_mw > 0:
            _rank(ranks, index, zone.weight * zone.shed_mw)
    for choice in range(_RESTORE, _TIE):
        index, level = ranks[0][(choice - _RESTORE) // 2], (choice - _RESTORE) % 2
        if index >= 0:
            zone = zones[index]
            shed_mw = level * min(zone.shed_mw, zone.base_mw * factor) / 2
            more_mw = zone.base_mw * factor - shed_mw - _next_mw(zone, factor)
            _put(menu[choice], SHED, index, shed_mw)
            effects[choice, 0], effects[choice, 1] = _effect(outlook, zone.bus, 0.0, more_mw, zone.weight)


@in_place
def _describe_grid(
    features: Floats, status: Records, lines: Records, units: Records, zones: Records, hours: Records, outlook: Outlook
) -> None:
    step, last, now = status.step, len(hours) - 1, hours[status.step]
    supply_mw = room_mw = wind_mw = highest = peak_factor = 0.0
    overloads = broken = soonest = 0
    for unit in units[:-1]:
        supply_mw, wind_mw = supply_mw + unit.available_mw, wind_mw + unit.is_wind * unit.available_mw
        room_mw += (not unit.has_tripped) * (unit.max_mw - unit.target_mw)
    for line in lines:
        highest, overloads = max(highest, abs(line.flow_mw) / line.limit_mw), overloads + line.is_overloaded
        broken, soonest = broken + line.is_broken, max(soonest, has_crew(line, step) * (4 + step - line.repaired_at))
    critical_share = 1.0
    for zone in zones:
        if zone.weight == CRITICAL:
            critical_share = min(critical_share, covered_share(zone.served_mw, zone.demand_mw))
    for hour in hours[step:]:
        peak_factor = max(peak_factor, hour.demand_factor)
    per_mw, left = 1 / now.demand_mw, status.budget - status.spent
    values = (
        (last - step) / 6 - 1,
        3 * (1 - now.served_mw * per_mw),
        3 * (1 - now.weighted_mw / now.weighted_demand_mw),
        3 * (1 - now.wanted_mw * per_mw),
        3 * (1 - critical_share),
        _danger(highest),
        _danger(_effect(outlook, 0, 0.0, 0.0, 0.0)[1]),
        overloads / 2,
        broken / 2,
        soonest / 2,
        1.0 * free_crews(status, lines),
        10 * (hours[min(step + 1, last)].demand_factor / now.demand_factor - 1),
        2 * (peak_factor / now.demand_factor - 1),
        2 * (supply_mw * per_mw - 1),
        3 * (supply_mw * per_mw * now.demand_factor / peak_factor - 1),
        2 * room_mw * per_mw,
        4 * wind_mw * per_mw * status.is_storm,
        np.arcsinh(left / 1000),
        1 - status.acknowledged_share,
        1.0 * (status.used_types >> NOTICE & 1),
    )
    for index, value in enumerate(values):
        features[index] = value

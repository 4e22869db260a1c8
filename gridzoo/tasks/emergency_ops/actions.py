"""The `Discrete` action: a menu of orders, each with its price and its predicted effects.

Each kind of order has a few places, which go to the units, zones or lines that rank highest for it. So one space fits
every grid. Ranks and MW levels come from next hour's demand and the shift factors of the most loaded lines.
"""

import numpy as np

from gridzoo.core.compiled import compiled, in_place, inlined
from gridzoo.core.rows import clear_ranking, rank
from gridzoo.grid.switching import Sparsity
from gridzoo.tasks.emergency_ops.dynamics import (
    Workspace,
    has_crew,
    loading_of,
    price_of,
    refusal,
    solve_flows,
    workspace_for,
)
from gridzoo.tasks.emergency_ops.heat import stress
from gridzoo.tasks.emergency_ops.outlook import (
    SAFE_LOADING,
    SHORTLIST_SIZE,
    TIE,
    WATCHED_LINE,
    Effect,
    Outlook,
    Shortlist,
    effect_of_load,
    effect_of_supply,
    look_ahead,
    next_mw,
    relieving_share,
    shortage_mw,
)
from gridzoo.tasks.emergency_ops.system import (
    ACKNOWLEDGE,
    CREW,
    DISPATCH,
    NEVER,
    NO_OP,
    NO_TARGET,
    NOTICE,
    ORDER,
    REROUTE,
    RESERVE,
    SHED,
    PowerSystem,
    Records,
    Tables,
    row_of,
)

# The choices in order. A shape is (targets, levels), or whichever of the two there are several of.
MENU = np.dtype(
    [
        ("no_op", ORDER),
        ("acknowledge", ORDER),
        ("notice", ORDER),
        ("reserve", ORDER, (2,)),  # what the budget affords of the shortage, and half
        ("raise_unit", ORDER, (3, 2)),  # by all of its room, and half
        ("lower_unit", ORDER, (2,)),  # by enough for the overload
        ("shed", ORDER, (3, 3)),  # enough for the overload or else the shortage, half, and all
        ("restore", ORDER, (2, 2)),  # all, and half
        ("close_tie", ORDER, (3,)),
        ("repair", ORDER, (3,)),
    ]
)
N_CHOICES = MENU.itemsize // ORDER.itemsize
_LEAST_MW = 0.5  # that is worth an order
_UNLIMITED_MW = 1e6  # lines with no limit rank as equals
_RELIEF_WORTH = 0.3  # of a unit of unsafe stress, as a share of the weighted demand
_ROOM_WORTH = 0.01  # of a spare MW, so that of two units that gain nothing the larger leads
_OVERLOAD_DISCOUNT = 3  # load counts that many times less while a line is about to be overloaded


def menu_of(system: PowerSystem) -> Records:
    """(batch, choices) orders. A place that nothing fills has no target, and is not allowed."""
    orders = np.zeros((len(system), N_CHOICES), ORDER)
    sections = np.ndarray(len(orders), MENU, orders)  # the same memory, by name
    _fill_menus(system.elimination.sparsity, system.tables, sections, orders)
    return orders


@compiled
def _fill_menus(sparsity: Sparsity, batch: Tables, menus: Records, orders: Records) -> None:
    work = workspace_for(sparsity)
    shortlist = Shortlist(np.empty(SHORTLIST_SIZE, np.int64), np.empty(SHORTLIST_SIZE))
    watched = np.empty(SHORTLIST_SIZE, WATCHED_LINE)
    shift_factors = np.empty((SHORTLIST_SIZE, len(sparsity.order)))
    for row, menu in enumerate(menus):
        system = row_of(batch, row)
        for order in orders[row]:
            order.target = NO_TARGET
        _offer_switching(menu, system, work, shortlist)
        next_hour = system.hours[min(system.status.step + 1, len(system.hours) - 1)]
        outlook = Outlook(next_hour.demand_factor, work.factors.island, work.islands, watched, shift_factors)
        look_ahead(outlook, system, work.factors, shortlist)
        _offer_plain_orders(menu, system.alerts, effect_of_supply(outlook, system.units[-1], 0.0))
        _offer_supply(menu, system, outlook, shortlist)
        _offer_shedding(menu, system, outlook, shortlist)
        for order in orders[row]:
            order.is_allowed = not refusal(order, system).value
            order.price = price_of(order, system.units) if order.is_allowed else 0.0


@inlined
def _offer(order: Records, kind: int, target: int, mw: float, effect: Effect) -> None:
    order.type = kind
    order.target = target
    order.mw = mw
    order.gain_mw, order.stress = effect


@inlined
def _offer_plain_orders(menu: Records, alerts: Records, no_change: Effect) -> None:
    """The alert is the first that is unacknowledged, so critical ones lead."""
    _offer(menu.no_op, NO_OP, 0, 0.0, no_change)
    _offer(menu.notice, NOTICE, 0, 0.0, no_change)
    for index, alert in enumerate(alerts):
        if alert.raised_at < NEVER and alert.acknowledged_at == NEVER:
            return _offer(menu.acknowledge, ACKNOWLEDGE, index, 0.0, no_change)


@in_place
def _offer_switching(menu: Records, system: Tables, work: Workspace, shortlist: Shortlist) -> None:
    """Ties to close and lines to repair, with a power flow of each closed. Ends with the flows as they were."""
    for kind, section in ((REROUTE, menu.close_tie), (CREW, menu.repair)):
        clear_ranking(shortlist)
        for index, line in enumerate(system.lines):
            if kind == REROUTE and line.tie_zone >= 0 and not (line.is_closed or line.is_broken):
                zone = system.zones[line.tie_zone]
                rank(shortlist, index, zone.weight * (zone.wanted_mw - zone.served_mw), TIE)
            elif kind == CREW and line.is_broken and not has_crew(line, system.status.step):
                rank(shortlist, index, min(line.limit_mw, _UNLIMITED_MW), TIE)
        for place, index in enumerate(shortlist.indices):
            if index >= 0:
                _offer(section[place], kind, index, 0.0, _effect_of_closing(system.lines[index], system, work))
    solve_flows(system, work, False)


@inlined
def _effect_of_closing(open_line: Records, system: Tables, work: Workspace) -> Effect:
    open_line.is_closed = True
    solve_flows(system, work, False)
    open_line.is_closed = False
    gain_mw = -system.hours[system.status.step].weighted_mw
    for zone in system.zones:
        gain_mw += zone.weight * zone.served_mw
    highest = 0.0
    for line in system.lines:
        highest = max(highest, stress(line.heat, loading_of(line)))
    return Effect(gain_mw, highest)


@inlined
def _relief(stress_before: float, stress_after: float) -> float:
    return _RELIEF_WORTH * (max(stress_before, SAFE_LOADING) - max(stress_after, SAFE_LOADING))


@in_place
def _offer_supply(menu: Records, system: Tables, outlook: Outlook, shortlist: Shortlist) -> None:
    reserve = system.units[-1]
    affordable_mw = np.floor((system.status.budget - system.status.spent) / reserve.price)
    most_mw = min(reserve.max_mw - reserve.target_mw, affordable_mw)
    short_mw = shortage_mw(outlook, reserve.bus)
    for level, order in enumerate(menu.reserve):
        mw = (min(most_mw, short_mw) if short_mw > _LEAST_MW else most_mw) / (level + 1)
        if mw > _LEAST_MW:
            _offer(order, RESERVE, 0, mw, effect_of_supply(outlook, reserve, mw))

    coming_stress = menu.no_op.stress
    clear_ranking(shortlist)
    for index, unit in enumerate(system.units[:-1]):
        room_mw = unit.max_mw - unit.target_mw
        if room_mw > _LEAST_MW and not unit.has_tripped:
            effect = effect_of_supply(outlook, unit, room_mw)
            gain = (effect.gain_mw + _ROOM_WORTH * room_mw) / system.hours[system.status.step].weighted_demand_mw
            rank(shortlist, index, gain + _relief(coming_stress, effect.stress), TIE)
    for place, index in enumerate(shortlist.indices):
        if index >= 0:
            unit = system.units[index]
            for level, order in enumerate(menu.raise_unit[place]):
                more_mw = (unit.max_mw - unit.target_mw) / (level + 1)
                _offer(order, DISPATCH, index, unit.max_mw - level * more_mw, effect_of_supply(outlook, unit, more_mw))

    clear_ranking(shortlist)
    for index, unit in enumerate(system.units[:-1]):
        if coming_stress > SAFE_LOADING and unit.available_mw > _LEAST_MW:
            rank(shortlist, index, -effect_of_supply(outlook, unit, -unit.available_mw / 2).stress, TIE)
    for order, index in zip(menu.lower_unit, shortlist.indices):  # noqa: B905
        if index >= 0:
            unit = system.units[index]
            less_mw = unit.available_mw * relieving_share(outlook, unit.bus, -unit.available_mw, wanted_mw=0.0)
            _offer(order, DISPATCH, index, unit.available_mw - less_mw, effect_of_supply(outlook, unit, -less_mw))


@in_place
def _offer_shedding(menu: Records, system: Tables, outlook: Outlook, shortlist: Shortlist) -> None:
    coming_stress = menu.no_op.stress
    scale_mw = system.hours[system.status.step].weighted_demand_mw * (_OVERLOAD_DISCOUNT if coming_stress > 1 else 1)
    clear_ranking(shortlist)
    for index, zone in enumerate(system.zones):
        wanted_mw = next_mw(zone, outlook.demand_factor)
        if wanted_mw > _LEAST_MW:
            effect = effect_of_load(outlook, zone, -wanted_mw)
            rank(shortlist, index, effect.gain_mw / scale_mw + _relief(coming_stress, effect.stress), TIE)
    for place, index in enumerate(shortlist.indices):
        if index >= 0:
            zone = system.zones[index]
            wanted_mw = next_mw(zone, outlook.demand_factor)
            if coming_stress > SAFE_LOADING:
                enough_mw = wanted_mw * relieving_share(outlook, zone.bus, supply_mw=0.0, wanted_mw=-wanted_mw)
            else:
                enough_mw = min(wanted_mw, shortage_mw(outlook, zone.bus))
            for level, less_mw in enumerate((enough_mw, wanted_mw / 2, wanted_mw)):
                if less_mw > _LEAST_MW:
                    effect = effect_of_load(outlook, zone, -less_mw)
                    _offer(menu.shed[place, level], SHED, index, zone.shed_mw + less_mw, effect)

    clear_ranking(shortlist)
    for index, zone in enumerate(system.zones):
        if zone.shed_mw > 0:
            rank(shortlist, index, zone.weight * zone.shed_mw, TIE)
    for place, index in enumerate(shortlist.indices[: len(menu.restore)]):
        if index >= 0:
            zone = system.zones[index]
            demand_mw = zone.base_mw * outlook.demand_factor
            for level, order in enumerate(menu.restore[place]):
                shed_mw = level * min(zone.shed_mw, demand_mw) / 2
                more_mw = demand_mw - shed_mw - next_mw(zone, outlook.demand_factor)
                _offer(order, SHED, index, shed_mw, effect_of_load(outlook, zone, more_mw))
